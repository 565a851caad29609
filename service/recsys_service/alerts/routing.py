"""Taking every item that arrives to the inboxes of those whose alerts it matches."""

import threading
import time
from collections import defaultdict
from collections.abc import Sequence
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
_READ = (*CONTENT, "groups", "audiences", "hidden", "deleted", "expires", "lapsed", "archived")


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
    store, arrivals, now = service.store, Arrivals(service, [fields for _, _, fields in rows]), round(time.time(), 3)
    by_item = service.matcher.without_ended(service.matcher.match(arrivals))
    found = [(place, match) for place, own in enumerate(by_item) for match in own if match[1].since < rows[place][1]]
    words_of = service.matcher.words(arrivals, [(place, match[0]) for place, match in found])
    by_user: defaultdict[tuple[int, str], list[tuple[str, list[str], float]]] = defaultdict(list)
    for (place, (_, alert, score)), words in zip(found, words_of, strict=True):
        by_user[place, alert.user].append((alert.name, words, score))
    entries = defaultdict(list)
    for (place, user), own in by_user.items():
        names, words, total = [], [], 0.0
        for name, own_words, score in own:
            names.append(name)
            words += own_words
            total += score
        words = list(dict.fromkeys(words))[:MOST_WORDS]
        entries[user].append(Entry(rows[place][0], sorted(names), words, round(total, 4), now))
    if users := store.inboxes.deliver(entries):
        store.agenda("deliveries").hasten(users, now)
        service.wake("deliver")
