"""The clique's inner loops. Unsigned indices spare numba its check for negative ones."""

import numpy as np

from recsys.arrays import Floats, Ints, add_to_row, compiled, prefetch

RowArrays = tuple[Ints, Ints, Floats]
Limits = tuple[int, int, int, float, float]
"""The clique's size, S_min, the most comparisons, the shrinkage and the scale's neutral point."""

_SUMS = 8
"""What a correlation needs of the pairs (x, y): their number, and the sums of x, y, xx, yy and xy. Two are padding."""

_AHEAD = 128  # entries of the next item that are fetched meanwhile


@compiled
def find_clique(
    items: Ints, ratings: Floats, own: int, means: Floats, by_item: RowArrays, settings: Limits, weights: Floats
) -> tuple[int, Ints]:
    """Fill in the weight of each rater but `own`. Returns how many ratings were compared, and the members."""
    size, min_common, max_comparisons, shrinkage, neutral = settings
    items, ratings = _comparable(items, ratings, means, by_item[0], max_comparisons)
    nearest, members = np.zeros(size), np.empty(size, np.int64)
    if len(items):
        sums = np.zeros((len(weights), _SUMS), np.float32)
        _add_up_pairs(items, ratings, neutral, by_item, sums)
        if own >= 0:
            sums[own] = 0
        _correlate(sums, ratings.min() < ratings.max(), shrinkage, weights)
        s_min = min(min_common, max(len(items) // 3, 2), len(items))
        for rater in range(len(weights)):
            if weights[rater] > nearest[size - 1] and sums[rater, 0] >= s_min:
                _insert(nearest, members, weights[rater], rater)
    return len(items), members[nearest > 0]


@compiled
def _comparable(items: Ints, ratings: Floats, means: Floats, starts: Ints, budget: int) -> tuple[Ints, Floats]:
    """The user's ratings of items that others have rated: all, or as many of the newest as the budget allows."""
    kept_items, kept_ratings, first = np.empty_like(items), np.empty_like(ratings), len(items)
    for at in range(len(items) - 1, -1, -1):
        if items[at] < len(means) and not np.isnan(ratings[at] + means[items[at]]):
            budget -= starts[items[at] + 1] - starts[items[at]]
            if budget < 0 and first < len(items):
                break
            first -= 1
            kept_items[first], kept_ratings[first] = items[at], ratings[at]
    return kept_items[first:], kept_ratings[first:]


@compiled
def _insert(nearest: Floats, holders: Ints, near: float, holder: int) -> None:
    """Put a value into a descending list, after its equals, and drop the last."""
    place = len(nearest) - 1
    while place > 0 and nearest[place - 1] < near:
        nearest[place], holders[place] = nearest[place - 1], holders[place - 1]
        place -= 1
    nearest[place], holders[place] = near, holder


@compiled
def _add_up_pairs(items: Ints, ratings: Floats, origin: float, by_item: RowArrays, sums: Floats) -> None:
    """For each rater, add up the pairs of the user's rating and theirs, both measured from `origin`."""
    starts, raters, theirs = by_item
    zero, one, offset = np.float32(0), np.float32(1), np.float32(origin)
    for at in range(len(items)):
        x, ahead = np.float32(ratings[at]) - offset, starts[items[min(at + 1, len(items) - 1)]]
        for entry in range(ahead, ahead + _AHEAD, 16):
            prefetch(raters, entry)
            prefetch(theirs, entry)
        for entry in range(np.uint64(starts[items[at]]), np.uint64(starts[items[at] + 1])):
            y = theirs[entry] - offset
            add_to_row(sums, raters[entry], (one, x, y, x * x, y * y, x * y, zero, zero))


@compiled
def _correlate(sums: Floats, centred: bool, shrinkage: float, weights: Floats) -> None:
    """Each rater's shrunk correlation, or 0 unless positive: about the pairs' means if `centred`, else the origin."""
    flat = sums.reshape(-1)  # with a known stride, and no check for a division by 0, the loop is vectorised
    for rater in range(len(sums)):
        n = np.float64(flat[_SUMS * rater])
        x, y = np.float64(flat[_SUMS * rater + 1]) * centred, np.float64(flat[_SUMS * rater + 2]) * centred
        xx, yy, xy = n * flat[_SUMS * rater + 3], n * flat[_SUMS * rater + 4], n * flat[_SUMS * rater + 5]
        spread, covariance = (xx - x * x) * (yy - y * y), xy - x * y
        varies = (xx - x * x > 1e-5 * xx) & (yy - y * y > 1e-5 * yy)  # and not by rounding alone
        weight = np.divide(max(covariance, 0.0) * n, np.sqrt(abs(spread)) * (n + shrinkage) + 1e-300)
        weights[rater] = weight if varies else 0.0


@compiled
def ask_nearest(
    items: Ints, size: int, nearness: Floats, weights: Floats, means: Floats, by_item: RowArrays, sums: Floats
) -> None:
    """Over each item's `size` nearest raters, add up the weights, and the weighted deviations from their means."""
    starts, raters, ratings = by_item
    nearest, entries = np.empty(size), np.empty(size, np.int64)
    for at in range(len(items)):
        for place in range(size):
            nearest[place] = 0
        for entry in range(starts[items[at]], starts[items[at] + 1]):
            near = nearness[np.uint32(raters[entry])]
            if near > nearest[size - 1]:
                _insert(nearest, entries, near, entry)
        for place in range(size):
            if nearest[place] > 0:
                chosen = entries[place]
                rater = raters[chosen]
                sums[0, at] += weights[rater]
                sums[1, at] += weights[rater] * (ratings[chosen] - means[rater])
