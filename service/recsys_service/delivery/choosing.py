"""Which entries of an inbox a channel sends next."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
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
    rows = [row for row in with_items(service, channel.user, entries) if row[1].get("expires", math.inf) > now]
    return _narrowed(service, channel.user, rows, set(names)) if (names := channel.fields["spec"]["alerts"]) else rows


def _narrowed(service: Service, user: str, rows: list[Row], names: set[str]) -> list[Row]:
    """The names, words and scores of the user's other alerts are not for this channel's receiver."""
    if not (shared := [place for place, (entry, _) in enumerate(rows) if not names.issuperset(entry.alerts)]):
        return rows
    from recsys_service.alerts.routing import as_entry, match_again  # loads the models' code

    for place, found in zip(shared, match_again(service, user, names, [rows[at][1] for at in shared]), strict=True):
        entry, fields = rows[place]
        own = [name for name in entry.alerts if name in names]
        anew = as_entry(entry.item, [one for one in found if one[0] in own], entry.time)
        score = anew.score if anew.alerts else entry.score / len(entry.alerts)  # the alert or the item has changed
        rows[place] = replace(entry, alerts=own, words=anew.words, score=score), fields
    return rows


def choose(service: Service, channel: Channel, spec: ChannelSpec, now: float) -> dict[str, Any]:
    """The changes that move the channel on, and make what it is to send `pending`."""
    most = None if spec.days else _AT_ONCE + len(channel.fields.get("carried", ()))
    entries, noted = list(islice(unconsidered(service, channel), most)), {"chosen": now} if spec.per_day else {}
    if not entries:
        return noted
    items = select(service, channel, spec, entries, channel.fields.get("chosen", now), now)
    return {
        "place": max(channel.fields["place"], entries[-1].serial),
        "carried": None,
        "pending": items or None,
    } | noted


def select(
    service: Service, channel: Channel, spec: ChannelSpec, entries: list[Entry], since: float, now: float
) -> list[str]:
    """The items to send, in order. With `per_day`, each round `since` then has its share: an outage leaves several."""
    if wanted := set(spec.alerts):
        entries = [entry for entry in entries if wanted.intersection(entry.alerts)]
    if spec.days:
        entries = sorted((entry for entry, _ in sendable(service, channel, entries)), key=lambda one: -one.score)
    if spec.per_day:
        rounds, most = _by_round(spec, entries, since, now), spec.per_day * spec.days
        entries = [entry for own in rounds for entry in _best(service, channel.user, own, most)]
        entries.sort(key=lambda one: -one.score)
    return [entry.item for entry in entries]


def _by_round(spec: ChannelSpec, entries: list[Entry], since: float, now: float) -> Iterable[list[Entry]]:
    """What has come after the last round was due still counts as part of it."""
    ends = [spec.next_round(max(entry.time, since)) or now for entry in entries]
    last, rounds = max((end for end in ends if end <= now), default=now), defaultdict(list)
    for entry, end in zip(entries, ends, strict=True):
        rounds[min(end, last)].append(entry)
    return rounds.values()


def _best(service: Service, user: str, entries: list[Entry], n: int) -> list[Entry]:
    """`entries` are in order of score. Boolean matches often tie, and then the user's own ranking decides."""
    if len(entries) <= n or entries[n].score != (bar := entries[n - 1].score):
        return entries[:n]
    from recsys_service.lists import rank  # loads the models' code

    tied = {entry.item: entry for entry in reversed(entries) if entry.score == bar}
    ranked = rank(service, user, RankOptions(items=list(tied)[:MAX_BATCH_ROWS]), OPERATOR)["items"]
    return ([entry for entry in entries if entry.score > bar] + [tied[row["id"]] for row in ranked])[:n]
