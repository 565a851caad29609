"""Moving what channels have yet to send: to another channel, user or store, where entries may have other serials."""

import time
from collections.abc import Mapping, Sequence, Set
from typing import Any

from recsys_profiles.channels import Channel
from recsys_profiles.inboxes import Entry
from recsys_service.delivery.base import ChannelSpec
from recsys_service.delivery.channels import at_rest
from recsys_service.delivery.choosing import unconsidered
from recsys_service.delivery.digests import Digest
from recsys_service.delivery.kinds import spec_of
from recsys_service.delivery.sending import is_stopped, schedule
from recsys_service.service import Service


def hand_over_channels(service: Service, user: str, heir: str | None, renamed: Mapping[str, str]) -> None:
    """Take the channels from a user who is about to go. `heir` must have been given the inbox. It can be repeated."""
    channels = service.store.channels
    heirs_own = channels.of([heir]) if heir else []
    for channel in channels.of([user]):
        if heir is None:
            channels.remove(channel)
            continue
        with at_rest(service, channel.id):
            if current := channels.get(user, channel.id):
                spec = current.fields["spec"]
                alerts, spec["alerts"] = set(spec["alerts"]), [renamed.get(name, name) for name in spec["alerts"]]
                if twin := _twin(current, heirs_own):
                    unsent = [one for one in _unsent(service, current) if not alerts or alerts.intersection(one.alerts)]
                    _carry(service, twin, unsent)
                    channels.remove(current)
                else:
                    restore_channel(service, portable(service, current) | {"user": heir})
    channels.news.remove(user)
    if heir and channels.of([heir]):
        channels.news.hasten([heir], time.time())


def _twin(channel: Channel, others: Sequence[Channel]) -> Channel | None:
    """A working digest that would repeat this one's every mail."""
    if "held" in channel.fields or not isinstance(own := spec_of(channel), Digest):
        return None
    for other in others:
        if other.id == channel.id or "held" in other.fields or is_stopped(other):
            continue
        if isinstance(spec := spec_of(other), Digest) and spec.terms == own.terms and spec.covers(own.alerts):
            return other
    return None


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
            carried = list(dict.fromkeys([*taker.fields.get("carried", ()), *(one.item for one in entries)]))
            service.store.channels.amend(taker, {"carried": carried or None})
            schedule(service, taker, time.time())


def change_channel(service: Service, channel: Channel, spec: ChannelSpec) -> None:
    """What it was about to send for other alerts alone is dropped."""
    with at_rest(service, channel.id):
        if current := service.store.channels.get(channel.user, channel.id):
            entries = service.store.inboxes.get(current.user, current.fields.get("pending", []))
            pending = [one.item for one in entries if not set(spec.alerts).isdisjoint(one.alerts)]
            changes: dict[str, Any] = {"spec": spec.model_dump(), "pending": pending or None}
            if isinstance(spec, Digest) and spec.terms != Digest.model_validate(current.fields["spec"]).terms:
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
