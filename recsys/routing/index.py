"""The index of alerts: an article's keys select the few that could match, and only those are checked."""

import threading
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np

from recsys.arrays import Bools, Floats, Ints, compiled
from recsys.content.documents import Document
from recsys.routing.articles import Article, Needs, Table, brief, bucket_of, slot_of
from recsys.routing.programs import run, workspace
from recsys.routing.query import HEADER, Compiled, is_current, needs_of

_MERGE_RATIO = 8
_SOUGHT_BUCKETS = 2**17
_NEVER = np.iinfo(np.int64).max


class Matches(NamedTuple):
    """The alerts that one article matches, with its score for each."""

    alerts: Ints  # ascending
    scores: Floats


class _Shelf:
    """Compiled queries, a row each, filed under their triggers. Nothing in it changes but when a row was removed."""

    def __init__(self, alerts: Ints, sizes: Ints, code: Ints) -> None:
        self.alerts, self.code, self.starts = alerts, code, np.append(0, sizes.cumsum())
        headers = code[self.starts[:-1]].view(HEADER)
        self.needs: list[int] = np.unique(headers["needs"]).tolist()
        self.unusual = np.flatnonzero(headers["needs"])
        self.step_ends = self.starts[:-1] + 1 + headers["steps"]
        self.buckets, self.postings = _file(code, self.starts, self.step_ends)
        self.by_alert = alerts.argsort()
        self.removed, self.size = np.full(len(alerts), _NEVER), len(alerts)

    @classmethod
    def of(cls, queries: Mapping[int, bytes]) -> Self:
        sizes = np.fromiter(map(len, queries.values()), np.int64, len(queries)) // 8
        code = np.frombuffer(bytearray().join(queries.values()), "<i8")
        return cls(np.fromiter(queries, np.int64, len(queries)), sizes, code)

    @classmethod
    def merged(cls, shelves: Sequence[Self]) -> Self:
        kept = []
        for shelf in shelves:
            live, sizes = shelf.removed == _NEVER, np.diff(shelf.starts)
            code = shelf.code if live.all() else shelf.code[live.repeat(sizes)]
            kept.append((shelf.alerts[live], sizes[live], code))
        return cls(*map(np.concatenate, zip(*kept, strict=True)))

    def remove(self, alerts: Ints, revision: int) -> None:
        self.removed[rows := self._rows_of(alerts)] = revision
        self.size -= len(rows)

    def queries(self, alerts: Ints) -> dict[int, Compiled]:
        starts = self.starts[rows := self._rows_of(alerts)]
        columns = self.alerts[rows], starts + 1, self.step_ends[rows], self.code[starts].view(HEADER)["needs"]
        found = zip(*(column.tolist() for column in columns), strict=True)
        return {alert: Compiled(self.code[first:end], needs_of(needs)) for alert, first, end, needs in found}

    def _rows_of(self, alerts: Ints) -> Ints:
        """Of those that are here and have not been removed."""
        rows = self.by_alert.take(self.alerts.searchsorted(alerts, sorter=self.by_alert), mode="clip")
        return rows[(self.alerts[rows] == alerts) & (self.removed[rows] == _NEVER)]  # type: ignore[no-any-return]

    def match(self, table: Table, revision: int) -> tuple[Ints, Floats]:
        rows = _candidates(self.buckets, self.postings, table.slots, table.keys)
        rows.sort()
        rows, scores = _check(rows, self.code, self.starts, self.step_ends, self.removed, revision, *table[:2])
        return self.alerts[rows], scores


class AlertIndex:
    """Each update adds a shelf, and small shelves merge into larger ones. A match sees an update whole or not at all.

    >>> from recsys.routing.query import parse_query
    >>> index = AlertIndex()
    >>> index.update({7: parse_query("mars^2 OR venus").compiled(), 3: parse_query("NOT life").compiled()})
    >>> index.match([Document("Mars")])
    [Matches(alerts=array([3, 7]), scores=array([1., 2.]))]
    """

    def __init__(self) -> None:
        self._state: tuple[int, Sequence[_Shelf], Needs] = 0, (), Needs()
        self._updating = threading.Lock()
        # Where the keys fall of queries with prefixes, case or stems. A removed query's marks only cost a little time.
        self._sought = np.zeros(_SOUGHT_BUCKETS, np.bool_)

    def __len__(self) -> int:
        return sum(shelf.size for shelf in self._state[1])

    def update(self, queries: Mapping[int, bytes | None]) -> None:
        """Set each alert's `Query.compiled`, which must be current. None removes the alert."""
        added = {alert: blob for alert, blob in queries.items() if blob is not None}
        if not all(map(is_current, added.values())):
            raise ValueError("a query was compiled by another release")
        new, changed = [_Shelf.of(added)] if added else [], np.sort(np.fromiter(queries, np.int64, len(queries)))
        with self._updating:
            revision, old = self._state[0] + 1, self._state[1]
            for shelf in old:
                shelf.remove(changed, revision)
            for shelf in new:
                _mark(shelf.code, shelf.starts, shelf.unusual, self._sought)
            shelves = _tidied([shelf for shelf in (*old, *new) if shelf.size])
            self._state = revision, shelves, needs_of(*{needs for shelf in shelves for needs in shelf.needs})

    def match(self, documents: Sequence[Document]) -> list[Matches]:
        revision, shelves, needs = self._state
        if not shelves:
            return [Matches(np.empty(0, np.int64), np.empty(0)) for _ in documents]
        matches = []
        for document in documents:
            table = Article(document).tabulate(needs, self._sought)
            alerts, scores = map(np.concatenate, zip(*(shelf.match(table, revision) for shelf in shelves), strict=True))
            order = alerts.argsort()
            matches.append(Matches(alerts[order], scores[order]))
        return matches

    def queries(self, alerts: Collection[int]) -> dict[int, Compiled]:
        """Of those of the alerts that have one."""
        wanted = np.fromiter(alerts, np.int64, len(alerts))
        with self._updating:
            return {alert: own for shelf in self._state[1] for alert, own in shelf.queries(wanted).items()}


def _tidied(shelves: list[_Shelf]) -> list[_Shelf]:
    first = len(shelves) - 1
    while first > 0 and shelves[first - 1].size < _MERGE_RATIO * sum(shelf.size for shelf in shelves[first:]):
        first -= 1
    if first < len(shelves) - 1:
        shelves[first:] = [_Shelf.merged(shelves[first:])]
    return [shelf if 2 * shelf.size > len(shelf.alerts) else _Shelf.merged([shelf]) for shelf in shelves]


@compiled
def _file(code: Ints, starts: Ints, step_ends: Ints) -> tuple[Ints, Ints]:
    """Where each bucket starts, and the postings: a trigger's two keys and its row."""
    total, count = 0, 1024
    for row in range(len(step_ends)):
        total += (starts[row + 1] - step_ends[row]) // 2
    while count < total:
        count *= 2
    buckets, postings = np.zeros(count + 1, np.int32), np.empty((total, 3), np.int64)
    for row in range(len(step_ends)):
        for at in range(step_ends[row], starts[row + 1], 2):
            buckets[bucket_of(code[at], count)] += 1
    for bucket in range(count):
        buckets[bucket + 1] += buckets[bucket]
    for row in range(len(step_ends)):
        for at in range(step_ends[row], starts[row + 1], 2):
            bucket = bucket_of(code[at], count)
            buckets[bucket] -= 1
            place = buckets[bucket]
            postings[place, 0], postings[place, 1], postings[place, 2] = code[at], code[at + 1], row
    return buckets, postings


@compiled
def _mark(code: Ints, starts: Ints, rows: Ints, sought: Bools) -> None:
    for row in rows:
        for at in range(starts[row], starts[row + 1]):
            sought[bucket_of(code[at], len(sought))] = True


@brief
def _candidates(buckets: Ints, postings: Ints, slots: Ints, keys: Ints) -> Ints:
    room = 0
    for key in keys:
        bucket = bucket_of(key, len(buckets) - 1)
        room += buckets[bucket + 1] - buckets[bucket]
    rows, count = np.empty(room, np.int32), 0
    for key in keys:
        bucket = bucket_of(key, len(buckets) - 1)
        for at in range(buckets[bucket], buckets[bucket + 1]):
            if postings[at, 0] == key and slots[slot_of(slots, postings[at, 1]), 1]:
                rows[count] = postings[at, 2]
                count += 1
    return rows[:count]


@brief
def _check(
    rows: Ints, code: Ints, starts: Ints, step_ends: Ints, removed: Ints, revision: int, slots: Ints, entries: Ints
) -> tuple[Ints, Floats]:
    """Those of the ascending rows that match, once each, and their scores."""
    stack, cursors = workspace()
    scores, count, last = np.empty(len(rows)), 0, -1
    for row in rows:
        if row != last and removed[row] > revision:
            rows[count], scores[count] = row, run(code, starts[row] + 1, step_ends[row], slots, entries, stack, cursors)
            count += scores[count] > 0
        last = row
    return rows[:count], scores[:count]
