"""How alike two items are to the blend, and each item's nearest, found at night so that no request need compare all."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np

from recsys.arrays import Floats, Ints, compiled, pick
from recsys.best import best_places, first_among
from recsys.blend.evidence import TEXT
from recsys.content.segments import places_in
from recsys.content.texts import Texts
from recsys.model import Model
from recsys.sparse import Rows, read_only

BY_CROWD = "als"
KEPT = 64
MOST_PAIRS = 1_000_000_000
"""In a larger catalogue, only the best-known items and then the newest get neighbours."""

_PAIRS_AT_ONCE = 2**23
_MOST_CROWD_SHARE = 0.9

Found = tuple[Ints, Ints, Floats]
"""Anchors, their neighbours, and how alike they are."""


def likeness(scorer: Callable[[str], Model[Any]], trust: Floats, anchors: Ints, items: Ints) -> Floats:
    """A row for each anchor: by who likes them, as far as the crowd knows both items, and by their words."""
    by_crowd, by_words = (scorer(name).similar_between(anchors, items) for name in (BY_CROWD, TEXT))
    _mix(by_crowd, by_words, _MOST_CROWD_SHARE * np.sqrt(pick(trust, anchors, 0)), np.sqrt(pick(trust, items, 0)))
    return by_crowd


@compiled
def _mix(by_crowd: Floats, by_words: Floats, of_rows: Floats, of_columns: Floats) -> None:
    for row in range(len(of_rows)):
        crowds, words, of_row = by_crowd[row], by_words[row], of_rows[row]
        for at in range(len(of_columns)):
            crowd, share = np.float32(0) if np.isnan(crowds[at]) else crowds[at], of_row * of_columns[at]
            mixed = share * crowd + (np.float32(1) - share) * words[at]
            crowds[at] = crowds[at] if np.isnan(mixed) else mixed


def searches(scorer: Callable[[str], Model[Any]], trust: Floats) -> list[Callable[[], Found]]:
    """The work of finding the neighbours, in parts that threads can share."""
    items = np.arange(len(trust))
    anchors = np.sort(np.argsort(trust, kind="stable")[::-1][: MOST_PAIRS // max(len(items), 1)])

    def search(own: Ints) -> Found:
        table = likeness(scorer, trust, own, items)
        table[np.arange(len(own)), own] = np.nan
        nearest = [best_places(row, KEPT) for row in table]
        rows, columns = np.arange(len(own)).repeat([len(one) for one in nearest]), np.concatenate(nearest)
        return own[rows], columns, table[rows, columns]

    size = max(_PAIRS_AT_ONCE // max(len(items), 1), 1)
    return [partial(search, anchors[first : first + size]) for first in range(0, len(anchors), size)]


@dataclass(frozen=True)
class Neighbours:
    """What is stored holds for as long as neither item's text changes."""

    nearest: Rows  # for each item, the nearest first

    @classmethod
    def of(cls, found: list[Found], item_count: int) -> Self:
        anchors, items, values = map(np.concatenate, zip((np.empty(0, np.int64),) * 3, *found, strict=True))
        return cls(Rows.of(anchors, items, values, item_count))

    def candidates(self, item: int, items: Ints, n: int, texts: Texts) -> Ints:
        """Those of `items`, which ascend, among which the n nearest must be."""
        near, _ = self._row(item, texts)
        if len(changed := texts.changed):
            near, changed = read_only(near[places_in(changed, near) < 0]), changed[places_in(items, changed) >= 0]
        if len(held := first_among(near, items, n)) < n:
            return items
        found = np.concatenate([held, changed])
        found.sort()
        return found

    def likeness(self, item: int, items: Ints, texts: Texts) -> Floats | None:
        """None unless it is stored for all of them."""
        near, values = self._row(item, texts)
        if len(items) > len(near) or (len(texts.changed) and (places_in(texts.changed, items) >= 0).any()):
            return None
        places = (items[:, None] == near).nonzero()[1]
        return values[places] if len(places) == len(items) else None

    def _row(self, item: int, texts: Texts) -> tuple[Ints, Floats]:
        if item >= len(self.nearest) or (len(texts.changed) and item in texts.changed):
            return self.nearest.columns[:0], self.nearest.values[:0]
        return self.nearest.row(item)


NO_NEIGHBOURS = Neighbours.of([], 0)
