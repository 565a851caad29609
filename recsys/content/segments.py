"""A batch of analysed items, indexed by item and by term."""

from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from recsys.arrays import Floats, Ints, compiled, prefetch, vectorised
from recsys.content.terms import Vocabulary
from recsys.content.topics import CODEBOOKS
from recsys.sparse import Rows, read_only, spans

_AHEAD = 8  # rows, which lie too far apart for the processor to guess the next


@dataclass(frozen=True)
class Segment:
    """Row r is the item `items[r]`, and has the entries from `starts[r]` up to `starts[r + 1]`."""

    vocabulary: Vocabulary  # the terms that no earlier segment has
    items: NDArray[np.int64]  # ascending
    starts: NDArray[np.int64]
    terms: NDArray[np.int32]
    amounts: NDArray[np.uint8]
    lengths: NDArray[np.float32]  # how many words
    scales: NDArray[np.float32]  # what gives the row's tf-idf unit length; NaN if it has nothing to learn from
    topics: NDArray[np.int16]
    codes: NDArray[np.uint8]
    indexed: NDArray[np.int32]  # the terms that occur, ascending
    posting_starts: NDArray[np.int64]
    posting_rows: NDArray[np.int32]
    posting_amounts: NDArray[np.uint8]

    def __post_init__(self) -> None:
        for field in fields(self)[1:]:
            read_only(getattr(self, field.name))

    @classmethod
    def of(cls, vocabulary: Vocabulary, items: Any, starts: Any, terms: Any, amounts: Any, *by_row: Any) -> Self:
        # Sorting packed numbers in place is several times as fast as sorting by a key.
        postings = terms.astype(np.uint64)
        postings <<= 28
        postings |= np.repeat(np.arange(len(items), dtype=np.uint32), np.diff(starts))
        postings <<= 8
        postings |= amounts
        postings.sort()
        posting_amounts = postings.astype(np.uint8)
        postings >>= 8
        rows = postings.astype(np.int32) & (2**28 - 1)
        postings >>= 28
        firsts = np.flatnonzero(np.append(len(postings) > 0, postings[1:] != postings[:-1]))
        index = postings[firsts].astype(np.int32), np.append(firsts, len(postings)), rows, posting_amounts
        return cls(vocabulary, items, starts, terms, amounts, *by_row, *index)  # type: ignore[call-arg]

    def followed_by(self, newer: Self) -> Self:
        """Both in one, where the newer version of an item replaces the older."""

        def both(name: str) -> Any:
            return np.concatenate([getattr(self, name), getattr(newer, name)])

        items, from_end = np.unique(both("items")[::-1], return_index=True)
        rows = len(self.items) + len(newer.items) - 1 - from_end
        starts, entries = spans(np.append(self.starts, newer.starts[1:] + self.starts[-1]), rows)
        by_row = (both(name)[rows] for name in ("lengths", "scales", "topics", "codes"))
        vocabulary = self.vocabulary.followed_by(newer.vocabulary)
        return self.of(vocabulary, items, starts, both("terms")[entries], both("amounts")[entries], *by_row)

    @property
    def span(self) -> Ints | slice:
        """`items`, as a slice if that is possible."""
        if len(self.items) and self.items[-1] - self.items[0] == len(self.items) - 1:
            return slice(int(self.items[0]), int(self.items[-1]) + 1)
        return self.items

    def rows(self, items: Ints) -> Ints:
        """Each item's row, or -1."""
        if isinstance(span := self.span, slice):
            rows: Ints = items - self.items[0]
            rows[rows.view(np.uint64) >= span.stop - span.start] = -1  # unsigned, those below 0 are too large as well
            return rows
        return places_in(self.items, items)

    def holding(self, terms: Ints) -> Ints:
        """The items that have all of these terms."""
        places = places_in(self.indexed, terms)
        if (places < 0).any():
            return self.items[:0]
        rows, *others = sorted((self.posting_rows[slice(*self.posting_starts[at : at + 2])] for at in places), key=len)
        for other in others:
            rows = rows[places_in(other, rows) >= 0]
        return self.items[rows]

    def weighed(self, rows: Ints, worth: Floats, factors: Floats, idfs: Floats) -> Rows:
        """These rows' entries, where `worth[amount] * factor * idfs[term]` is above 0. The last idf stands for more."""
        size = int((self.starts[rows + 1] - self.starts[rows]).sum())
        starts, terms, values = np.zeros(len(rows) + 1, np.int64), np.empty(size, np.int32), np.empty(size, np.float32)
        _weigh_rows(self.starts, self.terms, self.amounts, rows, worth, factors, idfs, (starts, terms, values))
        return Rows(starts, terms[: starts[-1]], values[: starts[-1]])

    def sums(self, rows: Ints, weights: Floats, worth: Floats) -> Floats:
        """For each row, the sum over its entries of `weights[term] * worth[amount]`."""
        sums = np.empty(len(rows), np.float32)
        _sum_rows(self.starts, self.terms, self.amounts, rows, weights, worth, sums)
        return sums

    def all_sums(self, terms: Ints, weights: Floats, worth: Floats) -> Floats:
        """The same for every row, from the postings of a few terms, with a weight for each."""
        sums, places = np.zeros(len(self.items), np.float32), places_in(self.indexed, terms)
        _sum_postings(self.posting_starts, self.posting_rows, self.posting_amounts, places, weights, worth, sums)
        return sums

    def topic_sums(self, rows: Ints, weights: Floats) -> Floats:
        sums = np.empty(len(rows), np.float32)
        _sum_topics(self.topics, rows, weights, sums)
        return sums

    def code_sums(self, tables: Floats) -> Floats:
        """For every row, the sum of what the tables have under its codes."""
        sums = np.empty(len(self.items), np.float32)
        _sum_codes(self.codes, tables, sums)
        return sums


def places_in(ascending: Ints, wanted: Ints) -> Ints:
    """Where each wanted number is, or -1."""
    if not len(ascending):
        return np.full(len(wanted), -1)
    places = ascending.searchsorted(wanted.astype(ascending.dtype, copy=False))
    return np.where(ascending.take(places, mode="clip") == wanted, places, -1)


@compiled
def _fetch_ahead(starts: Ints, terms: Ints, amounts: Ints, rows: Ints, at: int) -> None:
    if at + _AHEAD < len(rows):
        prefetch(starts, rows[at + _AHEAD])
        row = rows[at + _AHEAD // 2]
        for entry in range(starts[row], min(starts[row + 1], starts[row] + 256), 16):
            prefetch(terms, entry)
            prefetch(amounts, entry)


@compiled
def _weigh_rows(
    starts: Ints,
    terms: Ints,
    amounts: Ints,
    rows: Ints,
    worth: Floats,
    factors: Floats,
    idfs: Floats,
    found: tuple[Ints, Ints, Floats],
) -> None:
    (new_starts, new_terms, values), size, last = found, np.uint64(0), np.uint32(len(idfs) - 1)
    for at in range(len(rows)):
        _fetch_ahead(starts, terms, amounts, rows, at)
        factor = factors[at]
        for entry in range(np.uint64(starts[rows[at]]), np.uint64(starts[rows[at] + 1])):
            value = worth[amounts[entry]] * factor * idfs[min(np.uint32(terms[entry]), last)]
            new_terms[size], values[size] = terms[entry], value
            size += np.uint64(value > 0)
        new_starts[at + 1] = size


@vectorised
def _sum_rows(
    starts: Ints, terms: Ints, amounts: Ints, rows: Ints, weights: Floats, worth: Floats, sums: Floats
) -> None:
    for at in range(len(rows)):
        _fetch_ahead(starts, terms, amounts, rows, at)
        total = np.float32(0)
        for entry in range(np.uint64(starts[rows[at]]), np.uint64(starts[rows[at] + 1])):
            total += weights[np.uint32(terms[entry])] * worth[amounts[entry]]
        sums[at] = total


@compiled
def _sum_postings(
    starts: Ints, rows: Ints, amounts: Ints, places: Ints, weights: Floats, worth: Floats, sums: Floats
) -> None:
    for at in range(len(places)):
        if places[at] >= 0:
            weight = weights[at]
            for entry in range(np.uint64(starts[places[at]]), np.uint64(starts[places[at] + 1])):
                sums[np.uint32(rows[entry])] += weight * worth[amounts[entry]]


@compiled
def _sum_codes(codes: Ints, tables: Floats, sums: Floats) -> None:
    for row in range(len(sums)):
        total = np.float32(0)
        for level in range(CODEBOOKS):
            total += tables[level, codes[row, level]]
        sums[row] = total


@vectorised
def _sum_topics(topics: Ints, rows: Ints, weights: Floats, sums: Floats) -> None:
    for at in range(len(rows)):
        ahead = rows[min(at + 2 * _AHEAD, len(rows) - 1)] * topics.shape[1]
        for column in range(0, topics.shape[1] + 1, 32):
            prefetch(topics, ahead + column)
        total, row = np.float32(0), topics[rows[at]]
        for topic in range(len(weights)):
            total += weights[topic] * row[topic]
        sums[at] = total
