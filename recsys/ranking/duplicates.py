"""Finding items whose texts are nearly the same, such as one story slightly reworded."""

import re
from collections.abc import Sequence
from functools import cached_property
from itertools import compress

import numpy as np

from recsys.arrays import Bools, Floats, Ints, compiled
from recsys.catalogue import Catalogue
from recsys.content.terms import Field
from recsys.content.texts import Texts

_SHORTEST = 20  # in words, a title's counting twice
_FEWEST_WORDS, _MOST_WORDS = 12, 300  # distinct ones, stop words aside; the first so many are compared
_SHARED_WORDS = 0.7  # by idf, of the mean of the two texts
_SHARED_ORDER = 0.4  # of the shared words, those that follow the same word in both
_RARE_WORDS = 4  # a template or a shop's boilerplate has none
_RARE_ITEMS, _RARE_SHARE = 10, 0.01
_HASHES, _SHARED_HASHES = 16, 3
_FACTORS = ((np.arange(1, _HASHES + 1) ** 3 * 0x9E3779B1 >> 3) | 1).astype(np.uint32)
_NUMBER = re.compile(r"\d+")


class Duplicates:
    """Two texts are nearly the same if they share most of their words, some rare ones among them, in much one order.

    Short texts never are, nor are items whose titles have different numbers, as models and episodes do.
    """

    def __init__(self, texts: Texts) -> None:
        self.texts = texts
        self._too_plain: set[int] = set()  # long, but found to have too few distinct words

    @cached_property
    def _is_long(self) -> bytes:
        is_long = np.zeros(self.texts.item_count, np.bool_)
        for part in self.texts.segments:
            is_long[part.span] = part.lengths >= _SHORTEST
        return is_long.tobytes()

    @cached_property
    def are_possible(self) -> bool:
        return 1 in self._is_long

    @cached_property
    def are_likely(self) -> bool:
        return 10 * self._is_long.count(1) > len(self._is_long)

    def rehearse(self, catalogue: Catalogue) -> None:
        """Compile what `among` needs, once there is a text that could need it."""
        if (item := self._is_long.find(1)) >= 0:
            self.among([item], [item], catalogue)

    def among(self, items: Sequence[int], shown: Sequence[int], catalogue: Catalogue) -> set[int]:
        """Those of `items` that repeat one before them, or one that has been `shown`."""
        is_long, too_plain, texts = self._is_long, self._too_plain, self.texts
        new, old = (
            [item for item in part if item < len(is_long) and is_long[item] and item not in too_plain]
            for part in (items, shown)
        )
        if not new or len(both := old + new) < 2:
            return set()
        starts, terms, counts = texts.rows(np.array(both), "count").arrays
        # A word that is only quoted counts a half, and a reply is no copy of what it quotes.
        weights = texts.idf(terms) * ((texts.fields(terms) == Field.WORD.value) & (counts >= 1))
        is_rare = texts.frequencies(terms) <= max(_RARE_ITEMS, _RARE_SHARE * texts.document_count)
        numbers = (_NUMBER.findall(catalogue[item].title or "") for item in both)
        marks = np.array([hash(frozenset(found)) if found else 0 for found in numbers], np.int64)
        entries, ends = np.empty(len(terms), np.int64), np.zeros(len(both) + 1, np.int64)
        sketches, repeats = np.full((len(both), _HASHES), 0xFFFFFFFF, np.uint32), np.zeros(len(both), np.bool_)
        _sketch(starts, terms, weights, entries, ends, sketches)
        has_enough = ends[1:] - ends[:-1] >= _FEWEST_WORDS
        _mark_repeats(entries, ends, sketches, has_enough, marks, len(old), terms, weights, is_rare, repeats)
        too_plain.update(compress(both, (~has_enough).tolist()))
        return set(compress(both, repeats.tolist()))


@compiled
def _sketch(starts: Ints, terms: Ints, weights: Floats, entries: Ints, ends: Ints, sketches: Ints) -> None:
    """Fill in each row's entries that count, and their MinHash (Broder 1997)."""
    for row in range(len(sketches)):
        end = ends[row]
        for entry in range(starts[row], starts[row + 1]):
            if weights[entry] > 0 and end - ends[row] < _MOST_WORDS:
                entries[end], end = entry, end + 1
                mixed = np.uint32((terms[entry] + 1) * 0x9E3779B97F4A7C1 >> 24)
                for at in range(_HASHES):
                    sketches[row, at] = min(sketches[row, at], np.uint32(mixed * _FACTORS[at]))
        ends[row + 1] = end


@compiled
def _mark_repeats(
    entries: Ints,
    ends: Ints,
    sketches: Ints,
    has_enough: Bools,
    marks: Ints,
    settled: int,
    terms: Ints,
    weights: Floats,
    is_rare: Bools,
    repeats: Bools,
) -> None:
    """The rows that repeat an earlier one. The sketches pick the pairs that are worth comparing word by word."""
    for row in range(settled, len(marks)):
        for other in range(row if has_enough[row] else 0):
            agreed = 0
            for at in range(_HASHES):
                agreed += sketches[row, at] == sketches[other, at]
            if agreed < _SHARED_HASHES or repeats[other] or not has_enough[other]:
                continue
            own, theirs = entries[ends[row] : ends[row + 1]], entries[ends[other] : ends[other + 1]]
            may_match = marks[row] == marks[other] or marks[row] == 0 or marks[other] == 0
            if may_match and _are_alike(own, theirs, terms, weights, is_rare):
                repeats[row] = True
                break


@compiled
def _are_alike(own: Ints, theirs: Ints, terms: Ints, weights: Floats, is_rare: Bools) -> bool:
    """A text's entries are in the order in which its words first occur."""
    slots, total = np.zeros(1024, np.int32), 0.0  # an open-addressed table of places in `theirs`, counted from 1
    for place in range(len(theirs)):
        slot = terms[theirs[place]] * 40503 & 1023
        while slots[slot]:
            slot = (slot + 1) & 1023
        slots[slot], total = place + 1, total + weights[theirs[place]]
    weight, shared, rare, in_order, before = 0.0, 0, 0, 0, 0
    for entry in own:
        slot, total = terms[entry] * 40503 & 1023, total + weights[entry]
        while slots[slot] and terms[theirs[slots[slot] - 1]] != terms[entry]:
            slot = (slot + 1) & 1023
        if slots[slot]:
            weight, shared, rare = weight + weights[entry], shared + 1, rare + is_rare[entry]
            in_order, before = in_order + (0 < slots[slot] - before <= 2), slots[slot]
    return weight >= _SHARED_WORDS * total / 2 and rare >= _RARE_WORDS and in_order >= _SHARED_ORDER * shared
