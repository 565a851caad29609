"""Moving what channels have yet to send: to another channel, user or store, where entries may have other serials."""

import time
from collections.abc import Iterable, Mapping, Sequence, Set
from itertools import product, takewhile
from typing import Any

from recsys_profiles.channels import Channel
from recsys_profiles.inboxes import Entry
from recsys_service.delivery.channels import at_rest
from recsys_service.delivery.choosing import unconsidered
from recsys_service.delivery.digests import Digest
from recsys_service.delivery.kinds import spec_of
from recsys_service.delivery.sending import is_stopped, schedule
from recsys_service.service import Service


def hand_over_channels(service: Service, user: str, heir: str | None, renamed: Mapping[str, str]) -> None:
    """Take the channels from a user who is about to go. `heir` must have been given the inbox. It can be repeated."""
    channels = service.store.channels
    heirs_own = {one.id for one in channels.of([heir])} if heir else set()
    for channel in channels.of([user]):
        if heir is None:
            channels.remove(channel)
            continue
        with at_rest(service, channel.id):
            if current := channels.get(user, channel.id):
                spec = current.fields["spec"]
                alerts, spec["alerts"] = spec["alerts"], [renamed.get(name, name) for name in spec["alerts"]]
                if twin := _twin(current, [one for one in channels.of([heir]) if one.id in heirs_own]):
                    _widen(service, twin, spec["alerts"])
                    _carry(service, twin, _found_by(alerts, _unsent(service, current)))
                    channels.remove(current)
                else:
                    restore_channel(service, portable(service, current) | {"user": heir})
    channels.news.remove(user)
    if heir and channels.of([heir]):
        channels.news.hasten([heir], time.time())


def _twin(channel: Channel, others: Sequence[Channel]) -> Channel | None:
    """A working digest that would mail an alert of this one's to the same address at the same time."""
    if "held" in channel.fields or not isinstance(own := spec_of(channel), Digest):
        return None
    for other in others:
        if other.id == channel.id or "held" in other.fields or is_stopped(other):
            continue
        if isinstance(spec := spec_of(other), Digest) and spec.terms == own.terms and spec.overlaps(own.alerts):
            return other
    return None


def _widen(service: Service, channel: Channel, alerts: Sequence[str]) -> None:
    if isinstance(spec := spec_of(channel), Digest) and not spec.covers(alerts):
        joined = sorted({*spec.alerts, *alerts}) if alerts else []
        change_digest(service, channel, spec.model_copy(update={"alerts": joined}))


def skip_mailed(service: Service, user: str, other: str) -> None:
    """Have the user's digests pass over what the other user's have already mailed to the same address."""
    for (channel, address), (sender, mailed_to) in product(_digests(service, user), _digests(service, other)):
        if address == mailed_to and channel.id != sender.id and not spec_of(sender).per_day:  # which leaves some out
            _skip(service, channel, _dealt_with(service, sender))


def _digests(service: Service, user: str) -> list[tuple[Channel, str]]:
    """Each with its address."""
    channels = service.store.channels.of([user])
    return [(one, spec.address.lower()) for one in channels if isinstance(spec := spec_of(one), Digest)]


def _dealt_with(service: Service, channel: Channel) -> set[str]:
    fields = channel.fields
    entries = service.store.inboxes.newest_first(channel.user, fields["place"] + 1)
    met = _found_by(fields["spec"]["alerts"], takewhile(lambda one: one.time >= fields["created"], entries))
    return {one.item for one in met}.difference(fields.get("pending", ()), fields.get("carried", ()))


def _skip(service: Service, channel: Channel, items: Set[str]) -> None:
    with at_rest(service, channel.id):
        current = service.store.channels.get(channel.user, channel.id)
        if not current or not items or current.fields.get("held") == "unsubscribed":
            return
        entries = list(unconsidered(service, current))
        changes = {
            "place": max([current.fields["place"], *(one.serial for one in entries)]),
            "carried": [one.item for one in entries if one.item not in items] or None,
            "pending": [item for item in current.fields.get("pending", ()) if item not in items] or None,
        }
        service.store.channels.amend(current, changes)


def _found_by(alerts: Sequence[str], entries: Iterable[Entry]) -> list[Entry]:
    """As in a channel's `alerts`, none means all."""
    names = set(alerts)
    return [one for one in entries if not names or not names.isdisjoint(one.alerts)]


def pass_on(service: Service, source: Channel, target: Channel, alerts: Set[str], its_own: Set[str]) -> None:
    """Have `target` send what `source` has yet to of these alerts, but for what it has met through `its_own`."""
    with at_rest(service, source.id):
        if giver := service.store.channels.get(source.user, source.id):
            unsent = (one for one in _unsent(service, giver) if its_own.isdisjoint(one.alerts))
            _carry(service, target, [one for one in unsent if not alerts.isdisjoint(one.alerts)])


def _unsent(service: Service, channel: Channel) -> list[Entry]:
    return [
        *service.store.inboxes.get(channel.user, channel.fields.get("pending", [])),
        *unconsidered(service, channel),
    ]


def _carry(service: Service, channel: Channel, entries: Sequence[Entry]) -> None:
    with at_rest(service, channel.id):
        if taker := service.store.channels.get(channel.user, channel.id):
            pending = set(taker.fields.get("pending", ()))
            new = (one.item for one in entries if one.item not in pending)
            carried = list(dict.fromkeys([*taker.fields.get("carried", ()), *new]))
            service.store.channels.amend(taker, {"carried": carried or None})
            schedule(service, taker, time.time())


def change_digest(service: Service, channel: Channel, spec: Digest) -> None:
    """What it was about to send for other alerts alone is dropped."""
    with at_rest(service, channel.id):
        if current := service.store.channels.get(channel.user, channel.id):
            entries = service.store.inboxes.get(current.user, current.fields.get("pending", []))
            pending = [one.item for one in _found_by(spec.alerts, entries)]
            changes: dict[str, Any] = {"spec": spec.model_dump(), "pending": pending or None}
            if spec.terms != Digest.model_validate(current.fields["spec"]).terms:
                changes |= {"round": spec.next_round(time.time())}
            if changed := service.store.channels.amend(current, changes):
                schedule(service, changed, time.time())


def restore_channel(service: Service, exported: dict[str, Any]) -> None:
    """Call it once the user's inbox is whole."""
    store, user = service.store, exported["user"]
    channel = Channel(user, exported["id"], exported["fields"] | {"place": store.inboxes.counts(user)[0]})
    store.users.change([(user, {})])
    store.channels.add(channel)
    schedule(service, channel, time.time())


def portable(service: Service, channel: Channel) -> dict[str, Any]:
    fields = {name: value for name, value in channel.fields.items() if name not in ("place", "carried")}
    if fields.get("held") != "unsubscribed" and (carried := [entry.item for entry in unconsidered(service, channel)]):
        fields["carried"] = carried
    return {"user": channel.user, "id": channel.id, "fields": fields}
