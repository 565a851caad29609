"""Feedback as ordered levels."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from recsys.arrays import Floats, Ints
from recsys.profiles import Interactions, Opinions
from recsys.weighting import LIKED, STEP_STRENGTHS

FEWEST, MOST = 5, 11

SOFTNESS = 0.9
"""In margins: how gradually the predicted rating climbs past a threshold."""

_EVENT_BOUNDS = np.array([1e-6, LIKED, 2 * LIKED])


@dataclass(frozen=True)
class Levels:
    """Ratings, where most feedback is ratings that differ. Otherwise: unseen or disliked, glanced at, liked, loved."""

    ratings: NDArray[np.float32]  # of each level, ascending; empty where levels are not ratings
    anchors: NDArray[np.float64]  # `Weighting.steps`

    @classmethod
    def fit(cls, data: Interactions) -> Self:
        scale, given = data.scale, data.ratings[~np.isnan(data.ratings)]
        anchors = np.array(data.weighting.steps, np.float64)
        used = np.unique(given)
        if 2 * len(given) < len(data.ratings) or len(used) == 1:
            return cls(np.empty(0, np.float32), anchors)
        if len(used) > MOST:
            return cls(np.linspace(scale.low, scale.high, MOST, dtype=np.float32), anchors)
        grid, spacing = np.linspace(scale.low, scale.high, FEWEST, retstep=True)
        gaps = grid[(np.abs(grid[:, None] - used) > spacing / 2).all(1)]  # for ratings that nobody has given yet
        return cls(np.union1d(used, gaps).astype(np.float32), anchors)

    @property
    def are_ratings(self) -> bool:
        return len(self.ratings) > 0

    def __len__(self) -> int:
        return len(self.ratings) or len(_EVENT_BOUNDS) + 1

    def of(self, opinions: Opinions) -> Ints:
        """Among ratings, an event stands for the rating of the same strength."""
        if not self.are_ratings:
            return _EVENT_BOUNDS.searchsorted(opinions.strengths, "right")
        ratings, unrated = opinions.ratings, np.isnan(opinions.ratings)
        if unrated.any():
            ratings = np.where(unrated, np.interp(opinions.strengths, STEP_STRENGTHS, self.anchors), ratings)
        return ((self.ratings[1:] + self.ratings[:-1]) / 2).searchsorted(ratings)

    def expected(self, scores: Floats, thresholds: Floats) -> Floats:
        """The rating for each score: every threshold, passed softly, adds the step to the next level."""
        if not self.are_ratings:
            return np.full(len(scores), np.nan, np.float32)
        passed = (1 + np.tanh((scores[:, None] - thresholds) / (2 * SOFTNESS))) / 2
        ratings: Floats = self.ratings[0] + np.vecdot(passed, np.diff(self.ratings))
        return ratings.clip(self.ratings[0], self.ratings[-1]).astype(np.float32)
