"""Which items are over: old news, and products that are no longer sold."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from recsys.arrays import Floats, Ints, pick
from recsys.collaborative.popular import is_ordinary
from recsys.dataset import Dataset
from recsys.profiles import NOBODY, Profile
from recsys.sparse import read_only

OVER = 1 / 3
"""The liveliness up to which an item is over."""

_TRIAL_PERIODS = np.linspace(0.6, 1, 11)[:-1]  # where they begin, as shares of the feedback
_SHORTEST_PERIOD = 3 * 3600  # a shorter one may be part of an import, whose order is no age
_PRIOR_ENTRIES = 5
_FEWEST_USERS = 20  # fewer show their own routines, not what is over
_LATEST_ITEMS = 3


def liveliness(data: Dataset) -> NDArray[np.float32] | None:
    """For each item, how much of its share of all feedback it is likely to get now, up to 1. None if no item is over.

    That is what items got in recent periods if they had been silent for as long. Silence is counted in the site's
    entries, so that a quiet month ages nothing. An item with no feedback has been silent since it was published.
    """
    rows = data.interactions  # one for each user and item, so that nobody's second thoughts pass for a crowd
    if np.count_nonzero(np.diff(rows.starts)) < _FEWEST_USERS:
        return None
    times = np.fmax(rows.times, -np.inf)
    entries = np.flatnonzero(is_ordinary(rows.users))
    entries = entries[times[entries].argsort(kind="stable")]
    times, items = times[entries], rows.items[entries]
    if not (trials := list(_trials(times, items, data.item_count))):
        return None
    from scipy.optimize import isotonic_regression

    silences, got, due = np.concatenate(trials, axis=1)
    silences, groups = np.unique(silences, return_inverse=True)
    got, due = np.bincount(groups, got), np.bincount(groups, due)
    runs = isotonic_regression(got / due, weights=due, increasing=False).blocks
    got, due = np.add.reduceat([got, due], runs[:-1], axis=1) + _PRIOR_ENTRIES
    kept = np.minimum.accumulate((got / due).clip(max=1))
    if kept[-1] > OVER:
        return None
    latest = _latest(times, items, data.item_count)
    if data.published is not None:
        latest = np.where(np.isnan(latest) & np.isfinite(data.published), data.published, latest)
    now = _entries_since(latest, times)
    return read_only(np.interp(now, silences, kept.repeat(np.diff(runs))).astype(np.float32))


def revivals(liveliness: Floats, profile: Profile, fitted_at: float) -> float:
    """The share of the latest items that were chosen although they are over, as a season's first buyers do.

    A basket or a visitor's items have no times, and count as chosen now.
    """
    latest = slice(-_LATEST_ITEMS, None)
    items, times, strengths = profile.items[latest], profile.times[latest], profile.strengths[latest]
    is_now = (times > fitted_at) | (np.isnan(times) & (profile.key == NOBODY))
    return np.count_nonzero(is_now & (strengths > 0) & (pick(liveliness, items, 1) <= OVER)) / max(len(items), 1)


def _trials(times: Floats, items: Ints, item_count: int) -> Iterator[Floats]:
    """For each period, the items known before it: their silence, their entries in it, and their due by their past."""
    starts = times.searchsorted(times[(_TRIAL_PERIODS * len(times)).astype(int)])
    for start, end in pairwise([*starts.tolist(), len(times)]):
        if start == 0 or times[end - 1] - times[start] < _SHORTEST_PERIOD:
            continue
        earlier, later = (np.bincount(part, minlength=item_count) for part in (items[:start], items[start:end]))
        known = np.flatnonzero(earlier)
        if (got := later[known]).any():
            silences = _entries_since(_latest(times[:start], items[:start], item_count)[known], times[:start])
            yield np.array([silences, got, earlier[known] * got.sum() / start])


def _latest(times: Floats, items: Ints, item_count: int) -> Floats:
    """NaN for an item with no entry."""
    np.fmax.at(latest := np.full(item_count, np.nan), items, times)
    return latest


def _entries_since(moments: Floats, times: Floats) -> Ints:
    """0 for NaN, which sorts last."""
    return len(times) - times.searchsorted(moments, "right")
