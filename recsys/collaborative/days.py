"""Ratings in order of time, and the bias of each day on which a user gave some (Koren 2009)."""

from dataclasses import dataclass

import numpy as np

from recsys.arrays import Bools, Floats, Ints, compiled
from recsys.collaborative.popular import DAY


@dataclass(frozen=True)
class Ratings:
    """User after user, oldest first. Every user and every item has one."""

    starts: Ints
    users: Ints
    items: Ints
    values: Floats
    times: Floats


@compiled
def opens_day(times: Floats) -> Bools:
    """Whether each rating is the first of its day. Those without a time share one day."""
    opens, before = np.empty(len(times), np.bool_), np.nan
    for at in range(len(times)):
        day = -np.inf if np.isnan(times[at]) else np.floor(times[at] / DAY)
        opens[at], before = day != before, day
    return opens


class Days:
    """A bias for each day on which a user rated."""

    def __init__(self, ratings: Ratings, random: np.random.Generator) -> None:
        self.opens = opens_day(ratings.times)
        self.opens[ratings.starts[:-1]] = True
        self.ratings, self.random, self.variance, self.count = ratings, random, 0.03, int(self.opens.sum())

    def draw(self, user_weights: Floats, item_weights: Floats, errors: Floats, values: Floats) -> None:
        """`values` are the ratings less their days' biases, and `errors` what the vectors leave of those."""
        given = self.ratings.users, self.ratings.items, self.ratings.values, self.opens
        biases = self.random.standard_normal(self.count)
        _draw_days(*given, user_weights, item_weights, self.variance, errors, biases, values)
        self.variance = float((0.01 + biases @ biases / 2) / self.random.gamma(1 + self.count / 2))


@compiled
def _draw_days(
    users: Ints,
    items: Ints,
    ratings: Floats,
    opens: Bools,
    user_weights: Floats,
    item_weights: Floats,
    variance: float,
    errors: Floats,
    biases: Floats,
    values: Floats,
) -> None:
    """`biases` comes holding standard normal numbers."""
    end = 0
    for day in range(len(biases)):
        first, precision, total = end, 1 / variance, 0.0
        while end == first or (end < len(opens) and not opens[end]):
            weight = user_weights[users[end]] * item_weights[items[end]]
            precision, total = precision + weight, total + weight * (errors[end] + ratings[end] - values[end])
            end += 1
        biases[day] = total / precision + biases[day] / np.sqrt(precision)
        for at in range(first, end):
            values[at] = ratings[at] - biases[day]
