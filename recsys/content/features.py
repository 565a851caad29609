"""A linear model for each user, over tags, attributes and people."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from recsys.arrays import Bools, Ints
from recsys.content.filters import Linear
from recsys.content.rating_filters import RatingFilter, ridge
from recsys.content.terms import Field
from recsys.model import ModelSettings
from recsys.profiles import Interactions, Profile

_PEOPLE = ("author: ", "authors: ", "director: ", "directors: ")
_MOST_LABELS = 200
_PENALTY = 10
_PRIOR_RATINGS = 1


@dataclass(frozen=True)
class Features(RatingFilter):
    """A ridge regression on an item's tags and attributes, and on the user's mean rating of its authors or directors.

    After Alspector, Kolcz and Karunanithi (1998), "Comparing feature-based and clique-based user models for movie
    selection". It has no opinion for a user who has judged no item that has any of these.
    """

    name: ClassVar[str] = "features"
    Settings: ClassVar[type[ModelSettings]] = ModelSettings

    @classmethod
    def fit(cls, data: Interactions, settings: Any) -> Self:
        return cls(data.texts, data.weighting.steps)

    def personalise(self, profile: Profile) -> Linear | None:
        if (examples := self.examples(profile)) is None:
            return None
        terms, matrix = self.texts.rows(examples.items, "presence").compact()
        rows, columns, own = matrix.entry_rows, matrix.columns, ~examples.background
        met = np.bincount(columns[own[rows]], minlength=len(terms))
        described = np.flatnonzero((met > 0) & (self.texts.fields(terms) >= Field.AUTHOR))
        if not len(described):
            return None
        is_person = self._are_people(terms[described])
        people, labels = described[is_person], described[~is_person]
        labels = labels[np.argsort(-met[labels], kind="stable")[:_MOST_LABELS]]
        ratings = self.ratings(examples)
        deviations = ratings - ratings.mean()

        places = np.full(len(terms), -1)
        places[labels] = np.arange(len(labels))
        inputs, labelled = np.zeros((len(examples), len(labels) + 1)), places[columns] >= 0
        inputs[rows[labelled], places[columns[labelled]]] = 1

        # An example's people are judged by their other items, as those of an item yet to be rated will be.
        credited = np.isin(columns, people)
        rows, columns = rows[credited], columns[credited]
        sums = np.bincount(columns, deviations[rows], len(terms))
        counts = np.bincount(columns, minlength=len(terms)) + _PRIOR_RATINGS
        inputs[:, -1] = np.bincount(rows, (sums[columns] - deviations[rows]) / (counts[columns] - 1), len(examples))

        centred = inputs - inputs.mean(axis=0)
        slopes = ridge(centred, deviations - centred[:, -1], _PENALTY)
        slopes[-1] = max(slopes[-1] + 1, 0)  # drawn towards 1: a person's mean counts in full until shown wrong
        weights = np.append(slopes[:-1], slopes[-1] * sums[people] / counts[people])
        return Linear(terms[np.append(labels, people)], weights, "presence", (ratings - inputs @ slopes)[own].mean())

    def _are_people(self, terms: Ints) -> Bools:
        return np.array([term.startswith(_PEOPLE) for term in self.texts.readables(terms)])
