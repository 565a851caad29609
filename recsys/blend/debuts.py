"""Items that are too new to have feedback. The tallies know nothing of them, yet on a news site they matter most."""

import math
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from recsys.arrays import Floats, Ints
from recsys.collaborative.popular import DAY, is_ordinary
from recsys.content.segments import places_in
from recsys.content.texts import Texts
from recsys.dataset import Dataset
from recsys.sparse import read_only

_GRACE = 0.02  # of all feedback: an item that so much has passed by is no longer new


@dataclass(frozen=True)
class Debuts:
    """Such an item's score rises by scale * (level + pull * its measured text score).

    Past `room` items, as after an archive's import, they share the odds that so many would have had.
    """

    level: float = 0.0  # in log-odds, as is the pull
    pull: float = 0.0
    scale: float = 1.0
    room: int = 0  # 0 where new items don't rise
    earliest: float = -math.inf  # date that a new item can have
    items: Ints = field(default_factory=lambda: np.empty(0, np.int64))  # ascending

    def among(self, data: Dataset) -> Self:
        """With the items that wait for their first feedback. Their numbers tell the order in which they came."""
        if not self.room:
            return self
        times, touched = data.times(), data.feedback.item
        lately = float(np.quantile(times[is_ordinary(data.users)], 1 - _GRACE, method="lower"))
        waiting = np.setdiff1d(np.arange(touched[times <= lately].max() + 1, data.item_count), touched)
        dates = np.full(len(waiting), np.nan) if data.published is None else data.published[waiting]
        return replace(self, earliest=lately - DAY).joined_by(waiting, dates, data.texts)

    def joined_by(self, items: Ints, dates: Floats, texts: Texts) -> Self:
        if not self.room:
            return self
        is_new = texts.has_text(items) & ~(dates < self.earliest)
        return replace(self, items=read_only(np.union1d(np.setdiff1d(self.items, items), items[is_new])))

    def lifts(self, items: Ints, by_text: Floats) -> Floats:
        is_lifted = (places_in(self.items, items) >= 0) & ~np.isnan(by_text)
        level = self.level - (math.log(len(self.items) / self.room) if 0 < self.room < len(self.items) else 0)
        return np.where(is_lifted, self.scale * (level + self.pull * by_text), 0).astype(np.float32)


NO_DEBUTS = Debuts()
