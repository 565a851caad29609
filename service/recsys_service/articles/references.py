"""A user's mutes and alerts, when a source that they name gives way to another."""

from collections.abc import Collection, Mapping
from typing import Any

from recsys_service.declared import as_changes, group_of, members
from recsys_service.interests import mute_id
from recsys_service.service import Service


def mutes_of_heirs(declared: Mapping[str, Any], heirs: Mapping[str, str]) -> dict[str, Any]:
    """The change to the profile that mutes each muted source's heir."""
    muted = (mute.get("source") for mute in members(declared, "mute").values())
    new = [{"source": heirs[source]} for source in muted if source in heirs]
    return as_changes(declared, "mute", {mute_id(mute): mute for mute in new})


def add_heirs_to_alerts(service: Service, user: str, heirs: Mapping[str, str]) -> None:
    _regroup(service, user, {group_of(old): [group_of(old), group_of(new)] for old, new in heirs.items()})


def forget_sources(service: Service, user: str, declared: Mapping[str, Any], gone: Collection[str]) -> None:
    """Call it last, once their heirs are named."""
    if doomed := [name for name, mute in members(declared, "mute").items() if mute.get("source") in gone]:
        service.store.users.amend(user, as_changes({}, "mute", dict.fromkeys(doomed)))
    _regroup(service, user, {group_of(source): [] for source in gone})


def _regroup(service: Service, user: str, replacements: Mapping[str, list[str]]) -> None:
    for alert in service.store.alerts.of(user) if replacements else ():
        old = alert.fields.get("groups", [])
        new = list(dict.fromkeys(one for group in old for one in replacements.get(group, [group])))
        if new and new != old:  # with none, it would be for all groups
            service.store.alerts.put([(alert.fields | {"groups": new}, alert.query)])
