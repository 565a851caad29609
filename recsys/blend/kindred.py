"""An item borrows from the crowd's view of the items that are nearest to it in words."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from recsys.arrays import Floats, Ints
from recsys.best import top_items
from recsys.content.texts import Texts

_NEIGHBOURS, _TERMS = 30, 30


@dataclass(frozen=True)
class Kindred:
    """Neighbours are found when an item is first asked about, since it may have come after the fit."""

    lenders: Ints  # the items that have feedback

    @cached_property
    def _found(self) -> dict[tuple[int, float, float], tuple[Ints, Floats]]:
        return {}

    def borrow(self, texts: Texts, scores: Floats, items: Ints) -> Floats:
        """For each item, the mean of its neighbours' scores, weighed by their squared cosines."""
        if not len(items) or not len(self.lenders):
            return np.zeros(len(items), np.float32)
        marks = texts.lengths(items).tolist(), texts.topics(items).sum(axis=1).tolist()  # of the text's version
        versions = zip(items.tolist(), *marks, strict=True)
        found = [self._found.get(key) or self._found.setdefault(key, self._search(texts, key[0])) for key in versions]
        neighbours, weights = map(np.array, zip(*found, strict=True))
        return np.asarray((scores[neighbours] * weights).sum(axis=1))

    def _search(self, texts: Texts, item: int) -> tuple[Ints, Floats]:
        terms, values = texts.rows(np.array([item]), "tfidf").row(0)
        strong = np.argsort(-values, kind="stable")[:_TERMS]
        cosines = texts.score(terms[strong], values[strong])
        cosines[item : item + 1] = np.nan
        nearest = top_items(cosines, self.lenders, _NEIGHBOURS)
        squares = cosines[nearest] ** 2
        neighbours, weights = np.full(_NEIGHBOURS, self.lenders[0], np.int32), np.zeros(_NEIGHBOURS, np.float32)
        neighbours[: len(nearest)], weights[: len(nearest)] = nearest, squares / max(squares.sum(), 1e-9)
        return neighbours, weights
