"""What the filters that predict ratings share: ratings for all examples, their levels, and the regressions."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from recsys.arrays import Bools, Floats, Ints
from recsys.cholesky import solve
from recsys.content.filters import Examples, Linear, LinearModel
from recsys.weighting import LIKED, STEP_STRENGTHS

_PRIOR_RATINGS = 100
_PRIOR_SLOPE = 0.5


@dataclass(frozen=True)
class RatingFilter(LinearModel):
    """A filter whose score is the rating that it expects, before that is clipped to the scale."""

    steps: tuple[float, ...]  # `Weighting.steps`

    def ratings(self, examples: Examples) -> Floats:
        """Each example's rating, or else the one that would say the same as the events do."""
        strengths = np.where(examples.liked, np.maximum(examples.strengths, LIKED), examples.strengths)
        stated = ~np.isnan(examples.ratings) & ((examples.ratings >= self.steps[1]) == (strengths >= 0))
        return np.where(stated, examples.ratings, np.interp(strengths, STEP_STRENGTHS, self.steps))

    def predict(self, state: Linear, items: Ints) -> Floats:
        return self.score(state, items).clip(self.steps[0], self.steps[-1])


@dataclass(frozen=True)
class Levels:
    """A reader's examples in up to five levels of rating, numbered from 0: on a scale of 1..5, one for each star."""

    of_example: Ints
    sizes: Ints
    ratings: Floats  # of each example
    own: Bools  # the examples that are not background

    @classmethod
    def of(cls, examples: Examples, ratings: Floats) -> Self:
        rounded = np.floor(examples.strengths + 0.5)
        steps = np.where(examples.liked, rounded.clip(1, 2), rounded.clip(-2, 0))
        sizes = np.bincount(steps := (steps + 2).astype(np.int64))
        return cls(((sizes > 0).cumsum() - 1)[steps], sizes[sizes > 0], ratings, ~examples.background)

    def __len__(self) -> int:
        return len(self.sizes)

    def totals(self, rows: Ints, columns: Ints, values: Floats | None, width: int) -> Floats:
        """Levels by columns: the sums of the entries of a matrix that has a row for each example."""
        sums = np.bincount(self.of_example[rows] * width + columns, values, len(self) * width)
        return sums.reshape(len(self), width).astype(np.float32)

    def regress(self, similarities: Floats, least_spread: float) -> tuple[Floats, float]:
        """The slopes and the intercept that turn similarities, examples by levels, into ratings.

        No example may have helped to define the level that it is compared with, or it would look too much like it.
        A few ratings can't settle five slopes, so these are drawn towards "like a level, rated like that level".
        """
        centred, mean = similarities - similarities.mean(axis=0), self.ratings.mean()
        spread = max(float(centred.std()), least_spread)
        means = np.bincount(self.of_example, self.ratings) / self.sizes
        slopes = _PRIOR_SLOPE * (means - mean) * self.sizes / self.sizes.sum() / spread
        if self.own.all():  # the background's ratings are assumed, and nothing to fit to
            slopes += ridge(centred, self.ratings - mean - centred @ slopes, _PRIOR_RATINGS * spread**2)
        return slopes, float((self.ratings - similarities @ slopes)[self.own].mean())


def ridge(inputs: Floats, targets: Floats, penalty: float) -> Floats:
    return solve(inputs.T @ inputs + penalty * np.eye(inputs.shape[1]), inputs.T @ targets)
