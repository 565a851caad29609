"""Which items are over: old news, and products that are no longer sold."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from recsys.arrays import Floats, Ints
from recsys.collaborative.popular import is_ordinary
from recsys.dataset import Dataset
from recsys.sparse import read_only

OVER = 1 / 3
"""The liveliness up to which an item is over."""

_TRIAL_PERIODS = np.linspace(0.6, 1, 11)[:-1]  # where they begin, as shares of the feedback
_PRIOR_ENTRIES = 5


def liveliness(data: Dataset) -> NDArray[np.float32] | None:
    """For each item, how much of its share of all feedback it is likely to get now, up to 1. None if no item is over.

    That is what items got in recent periods if they had been silent for as long. Silence is counted in the site's
    entries, so that a quiet month ages nothing. An item with no feedback has been silent since it was published.
    """
    from scipy.optimize import isotonic_regression

    rows = data.interactions  # one for each user and item, so that nobody's second thoughts pass for a crowd
    times = np.fmax(rows.times, -np.inf)
    entries = np.flatnonzero(is_ordinary(rows.users))
    entries = entries[times[entries].argsort(kind="stable")]
    times, items = times[entries], rows.items[entries]
    if not len(times) or not (trials := list(_trials(times, items, data.item_count))):
        return None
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


def _trials(times: Floats, items: Ints, item_count: int) -> Iterator[Floats]:
    """For each period, the items known before it: their silence, their entries in it, and their due by their past."""
    starts = times.searchsorted(times[(_TRIAL_PERIODS * len(times)).astype(int)])
    for start, end in pairwise([*starts.tolist(), len(times)]):
        earlier, later = (np.bincount(part, minlength=item_count) for part in (items[:start], items[start:end]))
        if (got := later[known := np.flatnonzero(earlier)]).any():
            silences = _entries_since(_latest(times[:start], items[:start], item_count)[known], times[:start])
            yield np.array([silences, got, earlier[known] * got.sum() / start])


def _latest(times: Floats, items: Ints, item_count: int) -> Floats:
    """NaN for an item with no entry."""
    np.fmax.at(latest := np.full(item_count, np.nan), items, times)
    return latest


def _entries_since(moments: Floats, times: Floats) -> Ints:
    """0 for NaN, which sorts last."""
    return len(times) - times.searchsorted(moments, "right")
