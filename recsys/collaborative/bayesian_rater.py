"""A user's place among the factors of `bayesian-mf`: a Bayesian linear regression on the items that they have rated."""

import math
from dataclasses import dataclass

import numpy as np

from recsys.arrays import Bools, Floats, Ints, compiled, vectorised
from recsys.cholesky import solve
from recsys.collaborative.bayesian_tables import Items, Users
from recsys.collaborative.days import opens_day
from recsys.collaborative.gibbs import MOST_WEIGHT, USER_NOISE_PRIOR
from recsys.profiles import Profile

MOST_RATINGS = 3000  # of one user, the newest, that a request reads

HALF_LIFE = 50
"""In a user's present bias, the day of a rating counts half once this many ratings have followed it."""

_RECENCY = 0.5 ** (np.arange(MOST_RATINGS)[::-1] / HALF_LIFE)


@dataclass(slots=True)
class Rater:
    """`vector` is `baseline` plus the inverse of `precision` times the sum of their items' vectors times `pulls`."""

    vector: Floats
    baseline: Floats
    precision: Floats
    items: Ints
    pulls: Floats


def place_rater(profile: Profile, items: Items, users: Users, mean: float, spread: float) -> Rater | None:
    """`mean` and `spread` standardise a rating."""
    used, rows = _usable(profile.items, profile.ratings, items.rows)
    if not (count := len(used)):
        return None
    baseline = users.mean + users.count_slope * math.log(min(max(count, users.fewest), users.most))
    vectors, weights, surprises, gram = _evidence(
        rows, profile.ratings.take(used), mean, spread, baseline,
        items.biases, items.vectors, items.variances, items.precisions, items.hints,
    )  # fmt: skip
    gram += (vectors.T * weights) @ vectors
    precision, pull, steadiness = _weigh_user(vectors, weights, surprises, gram, users.precision)
    if users.day_variance:
        opens, variance = opens_day(profile.times.take(used)), users.day_variance * steadiness
        offset, biases = _solve_with_days(vectors, weights, surprises, opens, precision, pull, variance)
        surprises -= biases
        baseline[0] += biases @ _RECENCY[-count:] / _RECENCY[-count:].sum()
    else:
        offset = solve(precision, pull)
    return Rater((baseline + offset).astype(np.float32), baseline, precision, profile.items[used], weights * surprises)


@compiled
def _usable(items: Ints, ratings: Floats, rows: Ints) -> tuple[Ints, Ints]:
    """The places of the newest ratings of items that had one at the fit, and those items' rows."""
    used, own, first = np.empty(len(items), np.int64), np.empty(len(items), np.int64), len(items)
    for at in range(len(items) - 1, -1, -1):
        row = rows[min(items[at], len(rows) - 1)]
        if row < rows[-1] and not np.isnan(ratings[at]) and len(items) - first < MOST_RATINGS:
            first -= 1
            used[first], own[first] = at, row
    return used[first:], own[first:]


@vectorised
def _evidence(
    rows: Ints,
    ratings: Floats,
    mean: float,
    spread: float,
    baseline: Floats,
    biases: Floats,
    table: Floats,
    variances: Floats,
    precisions: Floats,
    hints: Floats,
) -> tuple[Floats, Floats, Floats, Floats]:
    """Adds the hints to the baseline. Returns each rating's vector, weight and surprise, and a matrix of doubt.

    An item whose own vector is in doubt says less about the user's.
    """
    count, width = len(rows), len(baseline)
    vectors, weights, doubt = np.empty((count, width)), np.empty(count), np.zeros((width, width))
    surprises, share = np.empty(count), count**-0.5
    for at, row in enumerate(rows):
        weights[at] = precisions[row]
        for k in range(width):
            vectors[at, k] = table[row, k]
            baseline[k] += share * hints[row, k]
            doubt[k, k] += weights[at] * variances[row, k]
    for at, row in enumerate(rows):
        surprises[at] = (ratings[at] - mean) / spread - biases[row] - _product(vectors[at], baseline)
    return vectors, weights, surprises, doubt


@vectorised
def _weigh_user(
    vectors: Floats, weights: Floats, surprises: Floats, gram: Floats, prior: Floats
) -> tuple[Floats, Floats, float]:
    """Both sides of the equations for the user's offset from the baseline, and how steady a first fit finds them."""
    pull, misfit = np.zeros(len(gram)), 0.0
    for at in range(len(weights)):
        _add(pull, weights[at] * surprises[at], vectors[at])
    offset = solve(_plus(gram, 1.0, prior), pull)
    for at in range(len(weights)):
        misfit += weights[at] * (surprises[at] - _product(vectors[at], offset)) ** 2
    steadiness = min((USER_NOISE_PRIOR + len(weights)) / (USER_NOISE_PRIOR + misfit), MOST_WEIGHT)
    return _plus(gram, 1 / steadiness, prior), pull, steadiness


@vectorised
def _solve_with_days(
    vectors: Floats, weights: Floats, surprises: Floats, opens: Bools, precision: Floats, pull: Floats, variance: float
) -> tuple[Floats, Floats]:
    """The offset, and the bias of each rating's day, solved together by eliminating the days."""
    sums, totals, days = np.zeros((len(opens), len(pull))), np.zeros(len(opens)), 0
    for at in range(len(weights)):
        days += opens[at]
        _add(sums[days - 1], weights[at], vectors[at])
        totals[days - 1] += weights[at] * surprises[at]
    precision, pull, shares = precision.copy(), pull.copy(), np.empty(days)
    for day in range(days):
        shares[day] = 1 / (sums[day, 0] + 1 / variance)  # a vector starts with 1, so that is the sum of the weights
        _add(pull, -shares[day] * totals[day], sums[day])
        for k in range(len(pull)):
            _add(precision[k], -shares[day] * sums[day, k], sums[day])
    offset, biases, day = solve(precision, pull), np.empty(len(weights)), -1
    for at in range(len(weights)):
        day += opens[at]
        biases[at] = (totals[day] - _product(sums[day], offset)) * shares[day] if opens[at] else biases[at - 1]
    return offset, biases


@vectorised
def _product(one: Floats, other: Floats) -> float:
    total = 0.0
    for k in range(len(one)):
        total += one[k] * other[k]
    return total


@vectorised
def _add(total: Floats, factor: float, vector: Floats) -> None:
    for k in range(len(total)):
        total[k] += factor * vector[k]


@vectorised
def _plus(matrix: Floats, factor: float, other: Floats) -> Floats:
    total = matrix.copy()
    for k in range(len(total)):
        _add(total[k], factor, other[k])
    return total
