"""NewsWeeder's tf-idf filter: a prototype for each level of rating."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from recsys.content.filters import Linear
from recsys.content.rating_filters import Levels, RatingFilter
from recsys.content.terms import Field
from recsys.model import ModelSettings
from recsys.profiles import Interactions, Profile

_LEAST_COUNT = 3
_COMMONEST = 300
_COMMONEST_SHARE = 0.02  # of a small vocabulary
_SMALL_COLLECTION = 100  # below which no word is too rare
_LEAST_SPREAD = 0.01


@dataclass(frozen=True)
class Prototypes(RatingFilter):
    """A linear regression from an item's cosines with the mean tf-idf of each level of rating to its own rating.

    After Lang (1995), "NewsWeeder: learning to filter netnews". It has no opinion for a reader who has judged no item
    with text.
    """

    name: ClassVar[str] = "prototypes"
    Settings: ClassVar[type[ModelSettings]] = ModelSettings

    usable: NDArray[np.bool_]  # for each term of the fit; the last entry stands for all newer ones

    @classmethod
    def fit(cls, data: Interactions, settings: Any) -> Self:
        texts = data.texts
        usable = (texts.term_totals >= _LEAST_COUNT) | (texts.document_count < _SMALL_COLLECTION)
        words = np.flatnonzero(texts.term_totals >= _LEAST_COUNT)
        words = words[texts.fields(words) == Field.WORD]
        commonest = min(_COMMONEST, int(_COMMONEST_SHARE * len(words)))
        usable[words[np.argsort(-texts.totals(words), kind="stable")[:commonest]]] = False
        return cls(texts, data.weighting.steps, usable)

    def personalise(self, profile: Profile) -> Linear | None:
        if (examples := self.examples(profile)) is None:
            return None
        levels = Levels.of(examples, self.ratings(examples))
        terms, matrix = self.texts.rows(examples.items, "tfidf").compact()
        rows, values = matrix.entry_rows, matrix.values * self.usable.take(terms, mode="clip").take(matrix.columns)
        sums = levels.totals(rows, matrix.columns, values, len(terms))
        products = np.column_stack([np.bincount(rows, values * level.take(matrix.columns)) for level in sums])
        squares = np.square(sums, dtype=np.float64).sum(axis=1)

        # Each example is taken out of its own level's sum.
        own = (levels.of_example[:, None] == np.arange(len(levels))) * np.bincount(rows, values**2)[:, None]
        rest = np.where(own > 0, squares - 2 * products + own, squares)
        cosines = (products - own) / np.sqrt(rest.clip(min=1e-4))
        slopes, intercept = levels.regress(cosines, _LEAST_SPREAD)
        return Linear(terms, slopes / np.sqrt(squares.clip(min=1e-4)) @ sums, bias=intercept)
