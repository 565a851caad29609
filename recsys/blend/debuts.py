"""Items that are too new to have feedback. The tallies know nothing of them, yet on a news site they matter most."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from recsys.arrays import Floats, Ints
from recsys.collaborative.popular import DAY, is_ordinary
from recsys.content.segments import places_in
from recsys.content.texts import Texts
from recsys.dataset import Dataset
from recsys.sparse import read_only

_GRACE = 0.02  # of all feedback: an item that so much has passed by is no longer new
_TOGETHER = 600  # seconds


@dataclass(frozen=True)
class Debuts:
    """With z its measured text score, such an item rises by scale * (level * min(z, 1) + pull * z), if z is above 0.

    If more than `room` came together, as in an archive's import, they share the odds that so many would have had.
    """

    level: float = 0.0  # in log-odds, as is the pull
    pull: float = 0.0
    scale: float = 1.0
    room: float = 0  # 0 where new items don't rise
    earliest: float = -math.inf  # date that a new item can have
    items: Ints = field(default_factory=lambda: np.empty(0, np.int64))  # ascending
    dates: Floats = field(default_factory=lambda: np.empty(0))  # infinite for none

    def among(self, data: Dataset) -> Self:
        """With the items that wait for their first feedback. Their numbers tell the order in which they came."""
        if not self.room:
            return self
        times, touched, items = data.times(), data.feedback.item, np.arange(data.item_count)
        dates = np.full(len(items), np.nan) if data.published is None else data.published[items]
        lately = float(np.quantile(times[is_ordinary(data.users)], 1 - _GRACE, method="lower"))
        # A date after all feedback may be that of an import, which tells no age.
        is_waiting = (items > touched[times <= lately].max()) | ((lately < dates) & (dates <= times.max()))
        is_waiting[touched] = False
        empty = type(self)(self.level, self.pull, self.scale, self.room, lately - DAY)
        return empty.joined_by(items[is_waiting], dates[is_waiting], data.texts)

    def joined_by(self, items: Ints, dates: Floats, texts: Texts) -> Self:
        """Those that it has are judged again."""
        if not self.room:
            return self
        is_kept, is_new = ~np.isin(self.items, items), texts.has_text(items) & ~(dates < self.earliest)
        items, dates = np.append(self.items[is_kept], items[is_new]), np.append(self.dates[is_kept], dates[is_new])
        order = items.argsort()
        return replace(self, items=read_only(items[order]), dates=np.fmin(dates[order], np.inf))

    def lifts(self, items: Ints, by_text: Floats) -> Floats:
        places, fits = places_in(self.items, items), np.fmax(by_text, 0)
        lifts = self.level * fits.clip(max=1) + self.pull * fits
        lifts = np.fmax(lifts - self._crowding[places], np.fmin(lifts, 0))
        return np.where(places >= 0, self.scale * lifts, 0).astype(np.float32)

    @cached_property
    def _crowding(self) -> Floats:
        """What each loses in log-odds."""
        dates = np.sort(self.dates)
        counts = dates.searchsorted(self.dates + _TOGETHER, "right") - dates.searchsorted(self.dates - _TOGETHER)
        return np.log(np.fmax(counts / self.room, 1))


NO_DEBUTS = Debuts()
