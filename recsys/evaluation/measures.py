"""The measures, and their 95% confidence intervals. Users are the sample: each row of an argument is one user."""

import numpy as np

from recsys.arrays import Bools, Floats, Ints

Estimate = dict[str, float]
"""`value`, `low` and `high`."""

LABELS = {
    "ndcg": "NDCG",
    "precision": "precision",
    "recall": "recall",
    "map": "MAP",
    "mrr": "MRR",
    "rmse": "RMSE",
    "coverage": "coverage",
    "novelty": "novelty",
}


def accuracy(hits: Bools, wanted: Ints) -> dict[str, Floats]:
    """Each user's figures, as trec_eval defines them, from which places of their list hold one of the `wanted` items.

    >>> float(accuracy(np.array([[False, True, False]]), np.array([2]))["map"][0])
    0.25
    """
    n = hits.shape[1]
    places = np.arange(1, n + 1)
    gains = 1 / np.log2(places + 1)
    return {
        "ndcg": hits @ gains / gains.cumsum()[np.minimum(wanted, n) - 1],
        "precision": hits.sum(axis=1) / n,
        "recall": hits.sum(axis=1) / wanted,
        "map": (hits * hits.cumsum(axis=1) / places).sum(axis=1) / wanted,
        "mrr": (hits / places).max(axis=1),
    }


def mean(values: Floats, most: float = 1.0) -> Estimate:
    return _estimate(float(values.mean()), values, most)


def root_mean_square(squares: Floats, counts: Ints, most: float) -> Estimate:
    """Over all errors, given each user's sum of squares and count. One user's errors are not independent."""
    ratio = float(squares.sum() / counts.sum())
    squared = _estimate(ratio, (squares - ratio * counts) / counts.mean(), most**2)
    return {name: value**0.5 for name, value in squared.items()}


def coverage(lists: Ints, item_count: int) -> Estimate:
    """The share of items that are in any list, where -1 is an empty place. The interval is the jackknife's."""
    shown = np.bincount(lists[lists >= 0], minlength=item_count)
    alone = ((shown[lists] == 1) & (lists >= 0)).sum(axis=1)
    return _estimate(np.count_nonzero(shown) / item_count, (len(lists) - 1) * alone / item_count, 1.0)


def _estimate(value: float, influences: Floats, most: float) -> Estimate:
    """Student's interval, kept within 0 and `most`. One user says nothing of the spread, and gives the whole range."""
    count = len(influences)
    from scipy.special import stdtrit  # slow to load, and the API needs only this module's labels

    margin = stdtrit(count - 1, 0.975) * influences.std(ddof=1) / count**0.5 if count > 1 else np.inf
    low, high = max(value - margin, 0), min(value + margin, max(most, value))
    return {"value": float(value), "low": float(low), "high": float(high)}
