"""Items that are too new to have feedback. The tallies know nothing of them, yet on a news site they matter most."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from recsys.arrays import Floats, Ints
from recsys.collaborative.popular import is_ordinary
from recsys.content.segments import places_in
from recsys.content.texts import Texts
from recsys.dataset import Dataset
from recsys.sparse import read_only

_GRACE = 0.02  # of all feedback: an item that so much has passed by is no longer new


@dataclass(frozen=True)
class Debuts:
    """Such an item's score rises by level + pull * its measured text score."""

    level: float = 0.0
    pull: float = 0.0
    most: int = 0  # that count at once, or an archive's import would fill every list
    items: Ints = field(default_factory=lambda: np.empty(0, np.int64))  # ascending

    def among(self, data: Dataset) -> Self:
        """With the items that wait for their first feedback. Their numbers tell the order in which they came."""
        if not self.most:
            return self
        times, touched = data.times(), data.feedback.item
        lately = np.quantile(times[is_ordinary(data.users)], 1 - _GRACE, method="lower")
        waiting = np.setdiff1d(np.arange(touched[times <= lately].max() + 1, data.item_count), touched)
        return self._joined_by(waiting, data.texts)

    def with_arrivals(self, texts: Texts, first: int) -> Self:
        """With those from the number `first` on."""
        return self._joined_by(texts.changed[texts.changed >= first], texts) if self.most else self

    def lifts(self, items: Ints, by_text: Floats) -> Floats:
        is_lifted = (places_in(self.items, items) >= 0) & ~np.isnan(by_text)
        return np.where(is_lifted, self.level + self.pull * by_text, 0).astype(np.float32)

    def _joined_by(self, items: Ints, texts: Texts) -> Self:
        return replace(self, items=read_only(np.union1d(self.items, items[texts.has_text(items)])[-self.most :]))


NO_DEBUTS = Debuts()
