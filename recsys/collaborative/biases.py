"""The plainest prediction of a rating: the mean of all ratings, plus the user's bias, plus the item's."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from recsys.arrays import Floats, Ints, compiled, pick, vectorised
from recsys.profiles import Interactions, Profile
from recsys.scale import Scale
from recsys.sparse import kept_starts

DAMPING = 3.0
"""Each bias is averaged with this many imaginary ratings that show none."""

PASSES = 6


@dataclass(frozen=True)
class Biases:
    """Fitted by alternating least squares (Koren 2010, "Factor in the neighbors", section 2.1)."""

    mean: float | None  # None if nobody has rated anything
    of_items: NDArray[np.float32]
    scale: Scale

    @classmethod
    def fit(cls, data: Interactions) -> Self:
        rated = ~np.isnan(data.ratings)
        if not rated.any():
            return cls(None, np.zeros(data.item_count, np.float32), data.scale)
        starts, items, ratings = data.starts, data.items, data.ratings
        if not rated.all():
            starts, items, ratings = kept_starts(starts, rated), items[rated], ratings[rated]
        mean, of_items = float(ratings.mean(dtype=np.float64)), np.zeros(data.item_count)
        _alternate(starts, items, ratings, mean, np.full(data.item_count, DAMPING), np.zeros_like(of_items), of_items)
        return cls(mean, of_items.astype(np.float32), data.scale)

    def level(self, profile: Profile) -> float:
        """What the user would give an average item: the mean plus their bias. NaN if there is no rating to go by."""
        rated = ~np.isnan(profile.ratings)
        adjusted = profile.ratings[rated] - pick(self.of_items, profile.items[rated], 0)
        total = float(adjusted.sum(dtype=np.float64))
        if self.mean is None:
            return total / len(adjusted) if len(adjusted) else np.nan
        return (total + DAMPING * self.mean) / (len(adjusted) + DAMPING)

    def levels(self, rated: Interactions) -> NDArray[np.float32]:
        """`level` for each user of the fit, from only their ratings."""
        levels, of_items = np.empty(rated.user_count, np.float32), self.of_items.astype(np.float64)
        _levels(rated.starts, rated.items, rated.ratings, self.mean or 0.0, of_items, levels)
        return levels

    def predict(self, level: float, items: Ints, offsets: Floats | float = 0.0) -> Floats:
        ratings: Floats = level + pick(self.of_items, items, 0) + offsets
        return ratings.clip(self.scale.low, self.scale.high).astype(np.float32)


@vectorised
def _alternate(
    starts: Ints, items: Ints, ratings: Floats, mean: float, counts: Floats, sums: Floats, of_items: Floats
) -> None:
    """Each pass finds a user's bias from the items' last ones, and at once adds what it leaves to their next."""
    for at in range(len(items)):
        counts[np.uint32(items[at])] += 1
    for done in range(PASSES):
        for user in range(len(starts) - 1):
            first, end = np.uint64(starts[user]), np.uint64(starts[user + 1])
            level = _level(items, ratings, first, end, mean, of_items) if done else mean
            for at in range(first, end):
                sums[np.uint32(items[at])] += ratings[at] - level
        for item in range(len(of_items)):
            of_items[item], sums[item] = sums[item] / counts[item], 0


@vectorised
def _level(items: Ints, ratings: Floats, first: np.uint64, end: np.uint64, mean: float, of_items: Floats) -> float:
    total = DAMPING * mean
    for at in range(first, end):
        total += ratings[at] - of_items[np.uint32(items[at])]
    return float(total / (end - first + DAMPING))


@compiled
def _levels(starts: Ints, items: Ints, ratings: Floats, mean: float, of_items: Floats, levels: Floats) -> None:
    for user in range(len(levels)):
        levels[user] = _level(items, ratings, np.uint64(starts[user]), np.uint64(starts[user + 1]), mean, of_items)
