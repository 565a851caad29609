"""The plainest prediction of a rating: the mean of all ratings, plus the user's bias, plus the item's."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from recsys.arrays import Floats, Ints, pick
from recsys.profiles import Interactions, Profile
from recsys.scale import Scale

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
        from scipy.sparse import csr_array

        rated = ~np.isnan(data.ratings)
        if not rated.any():
            return cls(None, np.zeros(data.item_count, np.float32), data.scale)
        mean, shape = float(data.ratings.mean(dtype=np.float64, where=rated)), (data.user_count, data.item_count)
        matrix = csr_array((np.where(rated, data.ratings - np.float64(mean), 0), data.items, data.starts), shape)
        every_user, every_item = np.ones(data.user_count), np.ones(data.item_count)
        user_sums, item_sums = matrix @ every_item, every_user @ matrix
        matrix.data[:] = rated
        user_counts, item_counts = matrix @ every_item + DAMPING, every_user @ matrix + DAMPING
        of_users = np.zeros(data.user_count)
        for _ in range(PASSES):
            of_items = (item_sums - of_users @ matrix) / item_counts
            of_users = (user_sums - matrix @ of_items) / user_counts
        return cls(mean, of_items.astype(np.float32), data.scale)

    def level(self, profile: Profile) -> float:
        """What the user would give an average item: the mean plus their bias. NaN if there is no rating to go by."""
        rated = ~np.isnan(profile.ratings)
        adjusted = profile.ratings[rated] - pick(self.of_items, profile.items[rated], 0)
        total = float(adjusted.sum(dtype=np.float64))
        if self.mean is None:
            return total / len(adjusted) if len(adjusted) else np.nan
        return (total + DAMPING * self.mean) / (len(adjusted) + DAMPING)

    def predict(self, level: float, items: Ints, offsets: Floats | float = 0.0) -> Floats:
        ratings: Floats = level + pick(self.of_items, items, 0) + offsets
        return ratings.clip(self.scale.low, self.scale.high).astype(np.float32)


def damped_means(groups: Ints, values: Floats, group_count: int) -> Floats:
    return np.bincount(groups, values, group_count) / (np.bincount(groups, minlength=group_count) + DAMPING)
