"""Interests indexed by their terms, so that an article meets only those that share one with it."""

import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import Self

import numpy as np
from numpy.typing import NDArray

from recsys.arrays import Floats, Ints, compiled
from recsys.content.segments import places_in
from recsys.content.terms import hashes_of
from recsys.content.texts import Texts
from recsys.routing.index import Matches
from recsys.routing.interest_vectors import Vectors, score_items, stems
from recsys.routing.interests import Interest
from recsys.sparse import Rows, owners, spans

_SHARD = 16_384  # interests: bounds the work of a merge, and lets a slot be two bytes
_MERGE_RATIO = 4

Keys = NDArray[np.uint64]
Found = tuple[Ints, Ints, Floats]


class InterestIndex:
    """Changes go into a small new shard, and shards of like size are merged.

    >>> from recsys.content.documents import Document
    >>> from recsys.content.texts import NO_TEXTS
    >>> index = InterestIndex()
    >>> index.update({7: Interest({"mars": 1.0}, 0.3), 8: Interest({"venus": 1.0}, 0.3)})
    >>> index.match(Vectors.of([Document(text="Life on Mars?")], NO_TEXTS))[0].alerts.tolist()
    [7]
    """

    def __init__(self) -> None:
        self._shards: list[_Shard] = []
        self._lock = threading.Lock()

    def __bool__(self) -> bool:
        return bool(self._shards)

    def update(self, interests: Mapping[int, Interest | None]) -> None:
        """Add or replace these alerts' interests; None removes one. A match sees all of the change or none of it."""
        changed = np.array(sorted(interests), np.int64)
        kept = [(alert, interest) for alert in changed.tolist() if (interest := interests[alert]) and interest.terms]
        added = [_Shard.of(dict(kept[first : first + _SHARD])) for first in range(0, len(kept), _SHARD)]
        with self._lock:
            for shard in self._shards:
                shard.remove(changed)
            shards: list[_Shard] = []
            for shard in filter(len, [*self._shards, *added]):
                shards.append(_Shard.merged([shard]) if 2 * len(shard) < len(shard.alerts) else shard)
                while len(shards) > 1 and len(shards[-2]) <= min(
                    _MERGE_RATIO * len(shards[-1]), _SHARD - len(shards[-1])
                ):
                    shards[-2:] = [_Shard.merged(shards[-2:])]
            self._shards = shards

    def match(self, vectors: Vectors) -> list[Matches]:
        """For each article, not stemmed, the alerts for which it has a positive score that reaches the threshold."""
        rows, alerts, scores = self._ask_shards(vectors, lambda shard, keys: shard.match(keys, vectors.rows))
        order = np.lexsort((alerts, rows))
        bounds = rows[order].searchsorted(np.arange(len(vectors.rows) + 1))
        return [Matches(alerts[order[first:end]], scores[order[first:end]]) for first, end in pairwise(bounds)]

    def weights(self, vectors: Vectors, alerts: Ints) -> Rows:
        """A row for each of these alerts, which ascend: its weights for the vectors' columns."""
        return Rows.of(*self._ask_shards(vectors, lambda shard, keys: shard.weights_of(keys, alerts)), len(alerts))

    def _ask_shards(self, vectors: Vectors, ask: Callable[["_Shard", Keys], Found]) -> Found:
        """A shard is asked once for each of its languages, with the keys of the vectors' columns."""
        found: list[Found] = [(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0))]
        with self._lock:
            for language in set().union(*(shard.languages for shard in self._shards)):
                keys = _keys(stems(vectors.terms, language), language)
                found += [ask(shard, keys) for shard in self._shards if language in shard.languages]
        rows, columns, values = map(np.concatenate, zip(*found, strict=True))
        return rows, columns, values


def scores_of_items(interest: Interest, texts: Texts, items: Ints) -> Floats:
    """What `match` would score these stored items; 0 for one without text. Approximate if the collection is stemmed."""
    return score_items(interest.terms, interest.stemming, texts, items)


def _keys(terms: Sequence[str], language: str | None) -> Keys:
    return np.bitwise_xor(hashes_of(terms), hashes_of([repr(language)]))


@dataclass(frozen=True)
class _Shard:
    """Slot s is `alerts[s]`. The postings of `keys[k]` are those from `starts[k]` up to `starts[k + 1]`."""

    alerts: Ints  # ascending
    thresholds: Floats  # infinite for one that was removed
    languages: frozenset[str | None]
    keys: Keys  # ascending
    starts: Ints
    slots: NDArray[np.uint16]
    weights: NDArray[np.float32]

    @classmethod
    def of(cls, interests: Mapping[int, Interest]) -> Self:
        """The alerts must be ascending."""
        each = interests.values()
        return cls._sorted(
            np.array(list(interests), np.int64),
            np.array([interest.threshold for interest in each], np.float64),
            frozenset(interest.stemming for interest in each),
            np.concatenate([_keys(list(interest.terms), interest.stemming) for interest in each]),
            np.arange(len(each)).repeat([len(interest.terms) for interest in each]),
            np.fromiter(chain.from_iterable(interest.terms.values() for interest in each), np.float32),
        )

    @classmethod
    def merged(cls, shards: Sequence[Self]) -> Self:
        """All in one, without what was removed."""
        alerts = np.sort(np.concatenate([shard.alerts[np.isfinite(shard.thresholds)] for shard in shards]))
        thresholds, postings = np.empty(len(alerts)), []
        for shard in shards:
            live, slots = np.isfinite(shard.thresholds), alerts.searchsorted(shard.alerts)
            thresholds[slots[live]], kept = shard.thresholds[live], live[shard.slots]
            keys = shard.keys.repeat(np.diff(shard.starts))
            postings.append((keys[kept], slots[shard.slots[kept]], shard.weights[kept]))
        languages = frozenset[str | None]().union(*(shard.languages for shard in shards))
        return cls._sorted(alerts, thresholds, languages, *map(np.concatenate, zip(*postings, strict=True)))

    @classmethod
    def _sorted(
        cls,
        alerts: Ints,
        thresholds: Floats,
        languages: frozenset[str | None],
        keys: Keys,
        slots: Ints,
        weights: NDArray[np.float32],
    ) -> Self:
        order = keys.argsort()
        keys = keys[order]
        starts = np.flatnonzero(np.r_[True, keys[1:] != keys[:-1], True]).astype(np.int32)
        return cls(
            alerts, thresholds, languages, keys[starts[:-1]], starts, slots[order].astype(np.uint16), weights[order]
        )

    def __len__(self) -> int:
        return int(np.count_nonzero(np.isfinite(self.thresholds)))

    def remove(self, alerts: Ints) -> None:
        slots = places_in(self.alerts, alerts)
        self.thresholds[slots[slots >= 0]] = np.inf

    def match(self, keys: Keys, rows: Rows) -> Found:
        """The row, the alert and the score of each match. `keys` are those of the rows' columns."""
        places = places_in(self.keys, keys)[rows.columns]
        found, scores = _match(rows.starts, places, rows.values, self.starts, self.slots, self.weights, self.thresholds)
        return found // len(self.alerts), self.alerts[found % len(self.alerts)], scores

    def weights_of(self, keys: Keys, alerts: Ints) -> Found:
        """Each posting of these alerts under these keys: the alert's place, the key's place and the weight."""
        asked = np.where(np.isfinite(self.thresholds), places_in(alerts, self.alerts), -1)
        places = places_in(self.keys, keys)
        columns = np.flatnonzero((places >= 0) & (asked >= 0).any())
        starts, postings = spans(self.starts, places[columns])
        kept = np.flatnonzero((asked >= 0)[self.slots[postings]])
        return asked[self.slots[postings[kept]]], columns[owners(starts)[kept]], self.weights[postings[kept]]


@compiled
def _match(
    row_starts: Ints, places: Ints, values: Floats, starts: Ints, slots: Ints, weights: Floats, thresholds: Floats
) -> tuple[Ints, Floats]:
    """Each match as row * slot count + slot, and its score."""
    size = len(thresholds)
    sums, seen, touched = np.zeros(size), np.zeros(size, np.uint8), np.empty(size + 1, np.uint16)
    found, scores = [0][:0], [0.0][:0]
    for row in range(len(row_starts) - 1):
        count = 0
        for entry in range(row_starts[row], row_starts[row + 1]):
            if places[entry] >= 0:
                value = np.float64(values[entry])
                for posting in range(np.uint64(starts[places[entry]]), np.uint64(starts[places[entry] + 1])):
                    slot = slots[posting]
                    sums[slot] += value * weights[posting]
                    touched[count] = slot
                    count += 1 - seen[slot]
                    seen[slot] = 1
        for slot in touched[:count]:
            score = min(sums[slot], 1.0)
            if score >= thresholds[slot] and score > 0:
                found.append(row * size + slot)
                scores.append(score)
            sums[slot], seen[slot] = 0, 0
    return np.array(found), np.array(scores)
