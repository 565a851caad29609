"""A step is what a user does with one item in one go, such as to view it, put it in the cart and buy it.

Feedback is hidden in whole steps, since the end of one is no news to a model that has seen its start.
"""

import numpy as np

from recsys.arrays import Ints
from recsys.blend.trends import SITTING
from recsys.dataset import Dataset


def in_steps(data: Dataset) -> tuple[Ints, Ints]:
    """The entries, user after user and each by time and arrival, and for each entry the last one of its step."""
    order = np.lexsort((data.times(), data.users))
    is_last, ends = np.ones(len(order), np.bool_), np.empty_like(order)
    times = data.feedback.time[order]
    is_pause = (np.diff(times) > SITTING) | np.diff(np.isnan(times))
    is_last[:-1] = (np.diff(data.users) != 0) | (np.diff(data.feedback.item[order]) != 0) | is_pause
    ends[order] = order[is_last].repeat(np.diff(np.flatnonzero(is_last), prepend=-1))
    return order, ends
