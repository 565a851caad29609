"""Feedback with equal times, or none, is taken in order of arrival. From a sorted export, that order means nothing."""

import numpy as np

from recsys.arrays import Bools, Ints
from recsys.dataset import Dataset

_PAIRS_AN_ENTRY, _MOST_PAIRS = 10, 500_000
_TIED_SHARE = 0.1  # of the pairs in a history: with fewer, times decide nearly all of its order
_FEWEST_MEETINGS, _AGREEMENT = 20, 0.97
_SCRAMBLE = np.uint64(0x9E3779B97F4A7C15)


def is_sorted_by_item(data: Dataset) -> bool:
    """Whether any two items that a user has at the same time come in one order for everybody, by id, title or price.

    People keep to an order only in part: with the episodes of a series, but not between series, or with the news of
    different days, but not of one day. So it must hold both for entries that lie anywhere and for neighbours.
    """
    random, size = np.random.default_rng(0), len(data.users)
    ones = random.integers(size or 1, size=min(_PAIRS_AN_ENTRY * size, _MOST_PAIRS))
    firsts, ends = data.starts[data.users[ones]], data.starts[data.users[ones] + 1]
    anywhere, neighbours = random.integers(firsts, ends), np.minimum(ones + 1, ends - 1)
    if np.count_nonzero(_are_tied(data, ones, anywhere)) < _TIED_SHARE * np.count_nonzero(ones != anywhere):
        return False
    return _keep_one_order(data, ones, anywhere) and _keep_one_order(data, ones, neighbours)


def shuffled(data: Dataset) -> Dataset:
    """Each user's items arrive in a random order. What they did with one item keeps its order."""
    seeds = np.random.default_rng(0).integers(2**64, size=len(data.keys), dtype=np.uint64)
    ranks = (data.feedback.item.astype(np.uint64) + seeds[data.users]) * _SCRAMBLE
    return data.rearranged(np.lexsort(((ranks ^ ranks >> np.uint64(32)) * _SCRAMBLE, data.users)))


def _are_tied(data: Dataset, ones: Ints, others: Ints) -> Bools:
    own, theirs = (np.nan_to_num(data.feedback.time[entries], nan=-np.inf) for entries in (ones, others))
    return np.asarray((own == theirs) & (data.feedback.item[ones] != data.feedback.item[others]))


def _keep_one_order(data: Dataset, ones: Ints, others: Ints) -> bool:
    """Of these pairs of entries, the tied ones, wherever two users have the same two items."""
    tied = _are_tied(data, ones, others)
    earlier, later = (data.feedback.item[end(ones, others)[tied]].astype(np.int64) for end in (np.minimum, np.maximum))
    pairs, users = np.minimum(earlier, later) << 32 | np.maximum(earlier, later), data.users[ones[tied]]
    order = np.lexsort((users, pairs))
    are_meetings = (np.diff(pairs[order]) == 0) & (np.diff(users[order]) != 0)
    agree = np.diff(earlier[order])[are_meetings] == 0
    return len(agree) >= _FEWEST_MEETINGS and bool(agree.mean() >= _AGREEMENT)
