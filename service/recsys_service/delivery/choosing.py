"""Which entries of an inbox a channel sends next."""

import math
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import Any

from recsys_profiles.channels import Channel
from recsys_profiles.inboxes import Entry
from recsys_service.alerts.inbox import with_items
from recsys_service.callers import OPERATOR
from recsys_service.delivery.base import ChannelSpec, Row
from recsys_service.fields import MAX_BATCH_ROWS, now_microseconds
from recsys_service.list_options import RankOptions
from recsys_service.service import Service

_AT_ONCE = 50


def unconsidered(service: Service, channel: Channel) -> Iterator[Entry]:
    """Those that the channel `carried` along from another channel or inbox, and those beyond its `place`."""
    inboxes, fields = service.store.inboxes, channel.fields
    carried = [
        entry for entry in inboxes.get(channel.user, fields.get("carried", [])) if entry.serial <= fields["place"]
    ]
    return chain(carried, inboxes.oldest_first(channel.user, fields["place"]))


def sendable(service: Service, channel: Channel, entries: Sequence[Entry]) -> list[Row]:
    """An item that has expired meanwhile stays in the inbox, but is no news."""
    now = now_microseconds()
    return [row for row in with_items(service, channel.user, entries) if row[1].get("expires", math.inf) > now]


def choose(service: Service, channel: Channel, spec: ChannelSpec) -> dict[str, Any]:
    """The changes that move the channel on, and make what it is to send `pending`. Empty if nothing is new."""
    most = None if spec.days else _AT_ONCE + len(channel.fields.get("carried", ()))
    if not (entries := list(islice(unconsidered(service, channel), most))):
        return {}
    place = max(channel.fields["place"], entries[-1].serial)
    if wanted := set(spec.alerts):
        entries = [entry for entry in entries if wanted.intersection(entry.alerts)]
    if spec.days:
        entries = sorted((entry for entry, _ in sendable(service, channel, entries)), key=lambda one: -one.score)
    if spec.per_day:
        entries = _best(service, channel.user, entries, spec.per_day * spec.days)
    return {"place": place, "carried": None, "pending": [entry.item for entry in entries] or None}


def _best(service: Service, user: str, entries: list[Entry], n: int) -> list[Entry]:
    """`entries` are in order of score. Boolean matches often tie, and then the user's own ranking decides."""
    if len(entries) <= n or entries[n].score != (bar := entries[n - 1].score):
        return entries[:n]
    from recsys_service.lists import rank  # loads the models' code

    tied = {entry.item: entry for entry in reversed(entries) if entry.score == bar}
    ranked = rank(service, user, RankOptions(items=list(tied)[:MAX_BATCH_ROWS]), OPERATOR)["items"]
    return ([entry for entry in entries if entry.score > bar] + [tied[row["id"]] for row in ranked])[:n]
