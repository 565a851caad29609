"""Taking every item that arrives to the inboxes of those whose alerts it matches."""

import threading
import time
import zlib
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence, Set
from itertools import chain
from typing import Any

from recsys_profiles.inboxes import Entry
from recsys_service.alerts.arrivals import Arrivals
from recsys_service.alerts.learning import relearn_stale
from recsys_service.following import CONTENT
from recsys_service.inputs import ItemInput
from recsys_service.service import Service

MOST_WORDS = 20
CLAIM_SECONDS = 15
GAP_SECONDS = 0.25
_AT_ONCE = 200
_READ = (*CONTENT, "groups", "audiences", "hidden", "deleted", "expires", "lapsed", "archived", "story")

Found = tuple[str, list[str], float]
"""An alert's name, the words that made it match, and its score."""


def route_pending(service: Service, stopping: threading.Event | None = None) -> None:
    """Follow the log of changed items, a stretch at a time. Any number of workers can do so at once.

    A stretch that was cut short is done again, and an inbox takes an item once. A user's own changes are learned first.
    A training leaves every profile to be learned again, which takes long, so that fills the gaps between stretches.
    """
    while not (stopping and stopping.is_set()):
        changed, trained = service.store.alerts.stale()
        relearn_stale(service, changed)
        if not _route_a_stretch(service) and not relearn_stale(service, trained, GAP_SECONDS):
            return


def _route_a_stretch(service: Service) -> bool:
    """False if there was none."""
    store = service.store
    if not service.matcher.catch_up().unrouted:
        return False
    if not (stretch := store.alerts.claim_routing(time.time(), CLAIM_SECONDS, _AT_ONCE)):
        return False
    changes = store.items.changed_since(stretch[0], _AT_ONCE).items()
    revisions = {item: revision for item, revision in changes if revision <= stretch[1]}
    ids = store.items.names.of(list(revisions))
    rows = zip(ids, revisions.values(), store.items.read(ids, _READ), strict=True)
    _route(service, [row for row in rows if not row[2].get("archived")])
    store.alerts.note_routed(*stretch)
    return True


def try_routing(service: Service, items: Sequence[ItemInput]) -> list[dict[str, Any]]:
    """The matches that these items would have. Nothing is stored or delivered."""
    rows = [{name: value for name, value in item.changes().items() if value is not None} for item in items]
    batches = (Arrivals(service, rows[at : at + _AT_ONCE]) for at in range(0, len(rows), _AT_ONCE))
    return [
        {"item": item.id, "user": alert.user, "alert": alert.name, "score": score}
        for item, matches in zip(items, chain.from_iterable(map(service.matcher.match, batches)), strict=True)
        for _, alert, score in matches
    ]


def _route(service: Service, rows: Sequence[tuple[str, int, dict[str, Any]]]) -> None:
    """An alert that ends meanwhile may live on as a merged user's, so the items are then matched again."""
    matcher, arrivals, met = service.matcher, Arrivals(service, [fields for _, _, fields in rows]), set[int]()
    while found := [
        (place, match)
        for place, own in enumerate(matcher.match(arrivals))
        for match in own
        if match[1].since < rows[place][1] and match[0] not in met
    ]:
        words_of = matcher.words(arrivals, [(place, match[0]) for place, match in found])
        ended = matcher.ended(alerts := {match[0] for _, match in found})
        by_user: defaultdict[tuple[str, str], list[Found]] = defaultdict(list)
        for (place, (number, alert, score)), words in zip(found, words_of, strict=True):
            if number not in ended:
                by_user[rows[place][0], alert.user].append((alert.name, words, score))
        _deliver(service, by_user, {item: _story(fields) for item, _, fields in rows if "story" in fields})
        if not matcher.ended(alerts):
            return
        met |= alerts


def _story(fields: dict[str, Any]) -> str:
    """With the title, since a link can be used again, and to miss an article is worse than to get it twice."""
    return f"{fields['story']}{zlib.crc32(fields.get('title', '').casefold().encode()):x}"


def _deliver(service: Service, by_user: Mapping[tuple[str, str], Sequence[Found]], stories: Mapping[str, str]) -> None:
    entries, now = defaultdict(list), round(time.time(), 3)
    for (item, user), own in by_user.items():
        entries[user].append(as_entry(item, own, now))
    if users := service.store.inboxes.deliver(entries, stories):
        service.store.agenda("deliveries").hasten(users, now)
        service.wake("deliver")


def as_entry(item: str, found: Sequence[Found], now: float) -> Entry:
    names, words, total = [], [], 0.0
    for name, own_words, score in found:
        names.append(name)
        words += own_words
        total += score
    return Entry(item, sorted(names), list(dict.fromkeys(words))[:MOST_WORDS], round(total, 4), now)


def match_again(service: Service, user: str, names: Set[str], rows: Sequence[dict[str, Any]]) -> Iterator[list[Found]]:
    """For each stored item, what these of the user's alerts find in it."""
    for start in range(0, len(rows), _AT_ONCE):
        arrivals = Arrivals(service, rows[start : start + _AT_ONCE])
        for place, matches in enumerate(service.matcher.match(arrivals)):
            own = [match for match in matches if match[1].user == user and match[1].name in names]
            words_of = service.matcher.words(arrivals, [(place, match[0]) for match in own])
            yield [(alert.name, words, score) for (_, alert, score), words in zip(own, words_of, strict=True)]
