"""Feedback with equal times, or none, is taken in order of arrival. From a sorted export, that order means nothing."""

import numpy as np

from recsys.arrays import Bools, Ints
from recsys.dataset import Dataset

_PAIRS_AN_ENTRY, _MOST_PAIRS = 10, 500_000
_TIED_SHARE = 0.1  # of the pairs in a history: with fewer, times decide nearly all of its order
_FEWEST_MEETINGS, _SAME_ORDER, _SAME_SUCCESSOR = 20, 0.9, 0.5
_SCRAMBLE = np.uint64(0x9E3779B97F4A7C15)


def is_sorted_by_item(data: Dataset) -> bool:
    """Whether neighbours with the same time come in one order for everybody, as by id, title or price.

    So do the episodes of a series. But there an item mostly has one successor, and in sorted rows it has many.
    """
    random, size = np.random.default_rng(0), len(data.users)
    ones = random.integers(size or 1, size=min(_PAIRS_AN_ENTRY * size, _MOST_PAIRS))
    firsts, ends = data.starts[data.users[ones]], data.starts[data.users[ones] + 1]
    anywhere, neighbours = random.integers(firsts, ends), np.minimum(ones + 1, ends - 1)
    if np.count_nonzero(_are_tied(data, ones, anywhere)) < _TIED_SHARE * np.count_nonzero(ones != anywhere):
        return False
    tied = np.unique(ones[_are_tied(data, ones, neighbours)])
    users, (before, after) = data.users[tied], data.feedback.item[[tied, tied + 1]].astype(np.int64)
    pairs = np.minimum(before, after) << 32 | np.maximum(before, after)
    return _agreement(users, pairs, before) >= _SAME_ORDER and _agreement(users, before, after) < _SAME_SUCCESSOR


def shuffled(data: Dataset) -> Dataset:
    """Each user's items arrive in a random order. What they did with one item keeps its order."""
    seeds = np.random.default_rng(0).integers(2**64, size=len(data.keys), dtype=np.uint64)
    ranks = (data.feedback.item.astype(np.uint64) + seeds[data.users]) * _SCRAMBLE
    return data.rearranged(np.lexsort(((ranks ^ ranks >> np.uint64(32)) * _SCRAMBLE, data.users)))


def _are_tied(data: Dataset, ones: Ints, others: Ints) -> Bools:
    items = data.feedback.item
    return np.asarray((data.times(ones) == data.times(others)) & (items[ones] != items[others]))


def _agreement(users: Ints, questions: Ints, answers: Ints) -> float:
    """How often two users who meet the same question give the same answer. NaN if too few do."""
    order = np.argsort(questions, kind="stable")
    are_meetings = (np.diff(questions[order]) == 0) & (np.diff(users[order]) != 0)
    agree = np.diff(answers[order])[are_meetings] == 0
    return float(agree.mean()) if len(agree) >= _FEWEST_MEETINGS else np.nan
