"""What the crowd has done with each item, and when."""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from recsys.arrays import Floats, Ints, compiled
from recsys.best import best_places
from recsys.blend.kernels import leading, mix
from recsys.collaborative.popular import DAY, present
from recsys.profiles import Interactions, Profile
from recsys.sparse import Rows, read_only
from recsys.weighting import LIKED

HALF_LIVES = (np.inf, 30.0, 7.0, 1.0)  # in days
_THIS_WEEK = HALF_LIVES.index(7.0)
SITTING = 3600.0
"""A pause of more seconds than this ends a visit."""

_HALF_TRUSTED = 3
_RECENT = 5
_LEADERS, _SHARED_LEADERS = 64, 300
_LUKEWARM = 0.3
_MOST_VOTES = 3_000_000  # that are sorted into periods; of more, a sample
_PERIODS, _VOTES_A_PERIOD, _ITEMS_A_PERIOD = 256, 300, 400
_REACHES = (1.0, 6.0, 30.0, -4.0)  # how many periods later, or earlier, a vote counts half


@dataclass(frozen=True)
class Trends:
    """Each number is on a scale that stays the same from the hold-out's fit to the full one."""

    WIDTH: ClassVar[int] = 18  # an item's nine facts, a user's six, two that compare them, and the tallies' sum

    popularity: NDArray[np.float32]  # a row for each half-life, and one among returning users; 1 for the top item
    facts: NDArray[np.float32]  # a row for each item, which starts with its trust and ends with its feedback's age
    trust: NDArray[np.float32]  # from 0 for an item with no feedback, towards 1
    present: float
    period_ends: NDArray[np.float64]  # the past, cut into periods with equally much feedback
    past: Rows  # for each period and each reach, what was popular then

    @property
    def size(self) -> int:
        return len(self.trust)

    @cached_property
    def columns(self) -> Ints:
        """The items that the tallies hold. Where most have no feedback, as with articles, one stands for all those."""
        rated = np.flatnonzero(self.trust)
        return np.append(rated, self.trust.argmin()) if 2 * len(rated) < self.size else np.arange(self.size)

    @cached_property
    def places(self) -> Ints:
        """Each item's place among the `columns`."""
        places = np.full(self.size, len(self.columns) - 1)
        places[self.columns] = np.arange(len(self.columns))
        return places

    def narrow(self, rows: Floats) -> Floats:
        return rows if len(self.columns) == self.size else rows.take(self.columns, axis=-1)

    def widen(self, row: Floats) -> Floats:
        return row if len(self.columns) == self.size else row.take(self.places)

    @classmethod
    def fit(cls, data: Interactions) -> Self:
        now = present(data)
        sums = _sum_up(data.starts, data.items, data.times, data.strengths, now, data.item_count).T
        (counts, liked, lately, liked_lately, returns, ages, oldest), votes = sums[:7], sums[7:]

        def share(part: Floats, whole: Floats) -> Floats:
            return np.asarray((part + _HALF_TRUSTED * part.sum() / max(whole.sum(), 1e-30)) / (whole + _HALF_TRUSTED))

        popularity = votes / votes.max(axis=1, keepdims=True, initial=1e-30)
        # The item's share of the newer votes, over its share of the older ones.
        shares = [(row + 1) / max(row.sum(), 1) for row in votes[: len(HALF_LIVES)]]
        rises = [newer / older for older, newer in pairwise(shares)]
        days = np.rint([oldest, ages / counts.clip(min=1)])  # finer, they would tell the trees which item it is
        trust = trust_in_items(data)
        facts = [trust, share(liked, counts), share(liked_lately, lately), share(returns, counts), *rises, *days]
        # Items without feedback get zeros, as those do that come after the fit, so that the trees treat both alike.
        return cls(_stored(popularity), _stored(np.where(counts > 0, facts, 0).T), trust, now, *_periods(data))

    @cached_property
    def narrow_popularity(self) -> Floats:
        return self.narrow(self.popularity).copy()

    @cached_property
    def narrow_trust(self) -> Floats:
        """NaN for an item with no feedback."""
        return self.narrow(np.where(self.trust > 0, self.trust, np.float32(np.nan)))

    @cached_property
    def _this_week(self) -> Ints:
        return best_places(self.popularity[_THIS_WEEK], _LEADERS)

    def trending(self, items: Ints, n: int) -> Ints:
        """This week's n most popular of `items`, which ascend."""
        return leading(self.popularity[_THIS_WEEK], items, n, self._this_week)

    def add_up(self, tallies: list[Floats], weights: Floats, seen: Ints) -> tuple[Floats, Floats]:
        """Each row's top among the items not `seen`, and each item's weighted sum of the rows over their tops."""
        tops, sums, first = np.empty_like(weights), np.zeros(len(self.columns), np.float32), 0
        is_open = np.full(len(sums), -1, np.int32)
        is_open[self.places[seen[seen < self.size]]] = 0
        for rows in tallies:
            mix(rows, is_open, first, weights, tops, sums)
            first += len(rows)
        sums *= self.narrow_trust
        return tops, self.widen(sums)

    def for_everybody(self, weights: Floats) -> tuple[Floats, Floats, Ints]:
        """`add_up` of popularity alone, and the items that lead by it. It is kept, and must not be changed."""
        if (key := weights.tobytes()) not in self._sums:
            tops, sums = self.add_up([self.narrow_popularity], weights, self.columns[:0])
            self._sums[key] = tops, sums, best_places(sums, _SHARED_LEADERS)
        return self._sums[key]

    @cached_property
    def _sums(self) -> dict[bytes, tuple[Floats, Floats, Ints]]:
        return {}

    def around_last_visit(self, profile: Profile) -> Floats:
        """For each reach, what was popular after the user's last visit, or before it."""
        rows = np.zeros((len(self.past) // (len(self.period_ends) + 1), len(self.columns)), np.float32)
        period = int(self.period_ends.searchsorted(profile.times[-1] if len(profile.items) else np.inf))
        _spread(self.past.arrays, period * len(rows), self.places, rows)
        return rows

    def of_user(self, profile: Profile) -> Floats:
        return _describe(profile.items, profile.times, self.popularity[0], self.present)


def trust_in_items(data: Interactions) -> NDArray[np.float32]:
    counts = np.bincount(data.items, minlength=data.item_count)
    return _stored(counts / (counts + _HALF_TRUSTED))


@compiled
def _sum_up(starts: Ints, items: Ints, times: Floats, strengths: Floats, now: float, item_count: int) -> Floats:
    """For each item: its rows, the liked ones, both of those lately, those of returning users, the sum and the highest
    of their ages, and then its votes, for each half-life and of returning users lately.
    """
    sums = np.zeros((item_count, 8 + len(HALF_LIVES)))
    for user in range(len(starts) - 1):
        for row in range(starts[user], starts[user + 1]):
            own, age = sums[items[row]], (now - times[row]) / DAY if now > times[row] else 0.0
            is_liked, is_return = 1.0 * (strengths[row] >= LIKED), 1.0 * (times[row] > times[starts[user]] + DAY)
            lately, vote = 2 ** (-age / HALF_LIVES[1]), max(is_liked, _LUKEWARM * (strengths[row] > 0))
            for at, part in enumerate((1.0, is_liked, lately, is_liked * lately, is_return, age)):
                own[at] += part
            own[6] = max(own[6], age)
            for at, half_life in enumerate(HALF_LIVES):
                own[7 + at] += vote * 2 ** (-age / half_life)
            own[-1] += vote * lately * is_return
    return sums


def _periods(data: Interactions) -> tuple[NDArray[np.float64], Rows]:
    step = 1 + len(data.items) // _MOST_VOTES
    dated = np.flatnonzero(~np.isnan(data.times[::step]) & (data.strengths[::step] > 0)) * step
    times, votes = data.times[dated], np.where(data.strengths[dated] >= LIKED, 1, _LUKEWARM)
    count = min(_PERIODS, len(times) // _VOTES_A_PERIOD)
    ends = np.unique(np.quantile(times, np.arange(1, count) / count)) if count > 1 else np.empty(0)
    voted, by_period = Rows.of(ends.searchsorted(times), data.items[dated], votes, len(ends) + 1).compact()
    rows, items, shares = [], [], []
    for way, reach in enumerate(_REACHES):
        totals = np.zeros(len(voted))
        for period in range(len(by_period))[:: -1 if reach > 0 else 1]:
            totals = totals * np.exp2(-1 / abs(reach)) + np.bincount(*by_period.row(period), len(voted))
            best = np.flatnonzero(totals)
            best = best[best_places(totals[best], _ITEMS_A_PERIOD)]
            rows.append(np.full(len(best), period * len(_REACHES) + way))
            items.append(voted[best])
            shares.append(totals[best] / totals.sum())
    rows_count = len(by_period) * len(_REACHES)
    return read_only(ends), Rows.of(np.concatenate(rows), np.concatenate(items), np.concatenate(shares), rows_count)


@compiled
def _spread(matrix: tuple[Ints, Ints, Floats], first: int, places: Ints, rows: Floats) -> None:
    starts, items, values = matrix
    for row in range(len(rows)):
        for entry in range(starts[first + row], starts[first + row + 1]):
            rows[row, places[items[entry]]] = values[entry]


@compiled
def _describe(items: Ints, times: Floats, popularity: Floats, now: float) -> Floats:
    """The history's length, the days since its end, its last items' fame, its visits, and the last visit's length and
    the pause before its last item.
    """
    facts = np.zeros(6, np.float32)
    facts[0] = len(items)
    if len(items) and now > times[-1]:
        facts[1] = np.rint((now - times[-1]) / DAY)
    for item in items[-_RECENT:]:
        facts[2] += popularity[item] / min(len(items), _RECENT) if item < len(popularity) else 0
    for at in range(1, len(items)):
        pause = times[at] - times[at - 1]
        facts[3] += pause > SITTING
        facts[4] = 0 if pause > SITTING else facts[4] + 1
        facts[5] = math.log1p(pause) if pause > 0 else 0
    return facts


def _stored(array: Floats) -> NDArray[np.float32]:
    return read_only(np.array(array, np.float32, order="C"))
