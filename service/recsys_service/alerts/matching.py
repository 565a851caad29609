"""Every alert, indexed in this process's memory, and kept current from the log of their changes."""

import math
import sys
import threading
import time
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass
from typing import Any, NamedTuple

from recsys.catalogue import Item, Selection
from recsys.content.documents import Document
from recsys.ranking.conditions import parse_condition
from recsys.routing.index import AlertIndex, Matches
from recsys.routing.interest_index import InterestIndex
from recsys.routing.interests import Interest
from recsys.routing.query import is_current, parse_query
from recsys_profiles.alerts import RoutingState, StoredAlert
from recsys_service import declared
from recsys_service.alerts.arrivals import Arrivals
from recsys_service.alerts.highlighting import words_of_matches
from recsys_service.alerts.specs import has_profile
from recsys_service.service import Service

_CHUNK = 20_000


@dataclass(frozen=True, slots=True)
class Limits:
    selection: Selection
    languages: tuple[str, ...]
    authors: frozenset[str]

    @classmethod
    def of(cls, fields: Mapping[str, Any]) -> "Limits | None":
        if fields.keys().isdisjoint(("groups", "tags", "filter", "languages", "authors")):
            return None
        condition = parse_condition(fields["filter"]) if fields.get("filter") else None
        selection = Selection(tuple(fields.get("groups", ())), tuple(fields.get("tags", ())), condition=condition)
        languages = tuple(_tag(language) for language in fields.get("languages", ()))
        return cls(selection, languages, frozenset(author.casefold() for author in fields.get("authors", ())))

    def admit(self, document: Document | Item) -> bool:
        """But for `selection`."""
        by_author = not self.authors or not self.authors.isdisjoint(map(str.casefold, document.authors))
        return by_author and (not self.languages or _tag(document.language).startswith(self.languages))


def _tag(language: str) -> str:
    """So that `en` covers `en-GB`, but not `enm`."""
    return language.casefold().replace("_", "-") + "-"


class Standing(NamedTuple):
    """What routing needs of an alert beyond its place in the indexes."""

    user: str
    name: str
    since: int
    needs_both: bool  # a query and a profile
    limits: Limits | None


Match = tuple[int, Standing, float]
"""An alert's number, the alert, and the score."""


class Matcher:
    def __init__(self, service: Service) -> None:
        self._service, self._lock = service, threading.Lock()
        self._revision: int
        self._start(None)

    def match(self, arrivals: Arrivals) -> list[list[Match]]:
        """For each item, the alerts that it matches, of users who may see it."""
        self.catch_up()
        now, alerts = time.time(), self._alerts
        found: list[list[Match]] = []
        by_query = self._queries.match(arrivals.documents)
        by_profile = self._interests.match(arrivals.vectors) if self._interests else None
        for place, (row, own) in enumerate(zip(arrivals.rows, by_query, strict=True)):
            if row.get("hidden") or row.get("deleted") or "lapsed" in row or row.get("expires", math.inf) <= now * 1e6:
                found.append([])
                continue
            matches = _as_matches(own, alerts)
            if by_profile is None:
                matches = [match for match in matches if not match[1].needs_both]
            else:
                queried = {number for number, alert, _ in matches if alert.needs_both}
                matches = [match for match in matches if match[0] not in queried]
                alike = _as_matches(by_profile[place], alerts)
                matches += [match for match in alike if not match[1].needs_both or match[0] in queried]
            matches = [
                match
                for match in matches
                if not (limits := match[1].limits)
                or (
                    limits.admit(arrivals.documents[place]) and arrivals.catalogue.allowed(limits.selection, now)[place]
                )
            ]
            found.append(self._visible(row["audiences"], matches) if row.get("audiences") else matches)
        return found

    def ended(self, alerts: Set[int]) -> set[int]:
        """Those that have been deleted, paused or moved to another user."""
        self.catch_up()
        with self._lock:
            return {number for number in alerts if number not in self._alerts}

    def words(self, arrivals: Arrivals, matches: Sequence[tuple[int, int]]) -> list[list[str]]:
        """What made each item, by its place, match an alert."""
        queries = self._queries.queries({alert for _, alert in matches})
        return words_of_matches(arrivals, queries, self._interests, matches)

    def catch_up(self) -> RoutingState:
        store = self._service.store.alerts
        with self._lock:
            state = store.state()
            if state.store != self._store or state.revision < self._revision:
                self._start(state.store)
            while self._revision < state.revision and (changes := store.changed_since(self._revision, _CHUNK)):
                self._apply(list(changes), store.read(list(changes)))
                self._revision = max(changes.values())
        return state

    def _start(self, store: object) -> None:
        self._store, self._revision = store, 0
        self._queries, self._interests = AlertIndex(), InterestIndex()
        self._alerts: dict[int, Standing] = {}

    def _apply(self, numbers: list[int], alerts: list[StoredAlert]) -> None:
        gone = [number for number in numbers if self._alerts.pop(number, None)]
        queries: dict[int, bytes | None] = dict.fromkeys(gone)
        interests: dict[int, Interest | None] = dict.fromkeys(gone if self._interests else ())
        for alert in alerts:
            if (fields := alert.fields).get("paused"):
                continue
            if query := _current_query(alert):
                queries[alert.number] = query
            if interest := _current_interest(alert):
                interests[alert.number] = interest
            needs_both = bool(query) and has_profile(fields)
            owner = sys.intern(fields["user"]), fields["name"]
            self._alerts[alert.number] = Standing(*owner, fields["since"], needs_both, Limits.of(fields))
        self._queries.update(queries)
        if interests:
            self._interests.update(interests)

    def _visible(self, audiences: Sequence[str], matches: list[Match]) -> list[Match]:
        users = list({alert.user for _, alert, _ in matches})
        profiles = zip(users, self._service.store.users.declared(users), strict=True)
        members = {user for user, own in profiles if not set(audiences).isdisjoint(declared.audiences(own))}
        return [match for match in matches if match[1].user in members]


def _current_query(alert: StoredAlert) -> bytes | None:
    """Compiled anew if another release stored it."""
    if not alert.query or is_current(alert.query):
        return alert.query
    return parse_query(alert.fields["query"], alert.fields.get("stemming")).compiled()


def _current_interest(alert: StoredAlert) -> Interest | None:
    return Interest(**alert.interest) if alert.interest and has_profile(alert.fields) else None


def _as_matches(found: Matches, alerts: Mapping[int, Standing]) -> list[Match]:
    pairs = zip(found.alerts.tolist(), found.scores.tolist(), strict=True)
    return [(number, alert, score) for number, score in pairs if (alert := alerts.get(number))]
