"""Perceptron ranking (Crammer and Singer 2001) with a product of two kernels, and no Gram matrix."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recsys.arrays import Floats, Ints, prefetch, prefetch_row, vectorised

RUN = 8
"""A user's examples are visited in runs of this many, which share one sweep over all pairs of features."""

_AHEAD = 6


@dataclass(frozen=True)
class Kernel:
    """K(a, b) = identity * [a = b] + features[a] . features[b]"""

    identity: float
    features: NDArray[np.float32]


@dataclass(frozen=True)
class Examples:
    """Each has a different pair of a user and an item."""

    users: Ints
    items: Ints
    levels: Ints  # from 0
    offsets: Floats  # a fixed part of each one's score


def shuffled_visits(users: Ints, passes: int, random: np.random.Generator) -> Ints:
    """Every example once a pass, in random runs of one user's."""
    grouped = np.argsort(random.random(len(users)) + users).astype(np.int32)
    runs = np.append(grouped, np.full(-len(users) % RUN, -1, np.int32)).reshape(-1, RUN)
    visits = np.empty((passes, len(users)), np.int32)
    for own in visits:
        shuffled = runs[random.permutation(len(runs))]
        own[:] = shuffled[shuffled >= 0]
    return visits.ravel()


def learn(
    examples: Examples, visits: Ints, kernels: tuple[Kernel, Kernel], thresholds: Floats, margin: float, step: float = 1
) -> tuple[Floats, Floats]:
    """The examples' weights and the thresholds, each averaged over all visits.

    F(u, i) is the sum over the examples of weight * K(u, their user) * K(i, their item). A visit finds the thresholds
    that F fails to clear by the margin on the right side. Each of them moves away by `step`, and adds 1 to the
    example's weight if F is too low, or -1 if it is too high.
    """
    users, items = kernels
    # numba compiles for one set of types, whatever the caller holds.
    whole, single = (
        (visits, examples.users, examples.items, examples.levels),
        (examples.offsets, users.features, items.features),
    )
    arguments: list[Any] = [np.require(part, np.int32, ("C", "W")) for part in whole]
    arguments += [np.require(part, np.float32, ("C", "W")) for part in single]
    arguments += [np.array(thresholds, np.float64), tuple(map(float, (users.identity, items.identity, margin, step)))]
    return _learn(*arguments)


@vectorised
def _dot(left: Floats, right: Floats) -> float:
    total = np.float32(0)
    for at in range(len(left)):
        total += left[at] * right[at]
    return float(total)


@vectorised
def _add(total: Floats, factor: float, vector: Floats) -> None:
    single = np.float32(factor)
    for at in range(len(total)):
        total[at] += single * vector[at]


@vectorised
def _learn(
    visits: Ints,
    users: Ints,
    items: Ints,
    levels: Ints,
    offsets: Floats,
    user_features: Floats,
    item_features: Floats,
    thresholds: Floats,
    constants: tuple[float, float, float, float],
) -> tuple[Floats, Floats]:
    """The product of the kernels has four terms, and each keeps its own sum over the examples."""
    user_identity, item_identity, margin, step = constants
    user_width, item_width = user_features.shape[1], item_features.shape[1]
    joint = np.zeros((user_width, item_width), np.float32)
    of_users = np.zeros((len(user_features), item_width), np.float32)
    of_items = np.zeros((len(item_features), user_width), np.float32)
    weights = np.zeros((len(users), 2), np.float32)  # as they are, and averaged
    run = np.zeros((2, item_width), np.float32)
    taste, gathered, mean_thresholds = run[0], run[1], thresholds.copy()
    visit = 0
    while visit < len(visits):
        user = users[visits[visit]]
        person = user_features[user]
        own_kernel = user_identity + _dot(person, person)
        run.fill(0)
        _add(taste, user_identity, of_users[user])
        for feature in range(user_width):
            _add(taste, person[feature], joint[feature])
        while visit < len(visits) and users[visits[visit]] == user:
            example, remaining = visits[visit], 1 - visit / len(visits)
            soon, later = visits[min(visit + _AHEAD, len(visits) - 1)], visits[min(visit + 2 * _AHEAD, len(visits) - 1)]
            prefetch(users, later)
            prefetch(items, later)
            prefetch(levels, later)
            prefetch(offsets, later)
            prefetch(weights, 2 * later)
            prefetch_row(item_features, items[soon])
            prefetch_row(of_items, items[soon])
            item = items[example]
            thing, fans = item_features[item], of_items[item]
            score = offsets[example] + _dot(taste, thing)
            score += item_identity * (_dot(person, fans) + user_identity * weights[example, 0])
            change = 0.0
            for at in range(len(thresholds)):
                side = 1.0 if levels[example] > at else -1.0
                push = side * (side * (score - thresholds[at]) <= margin)
                change += push
                thresholds[at] -= step * push
                mean_thresholds[at] -= step * push * remaining
            if change:
                weights[example, 0] += change
                weights[example, 1] += change * remaining
                _add(taste, change * own_kernel, thing)
                _add(gathered, change, thing)
                _add(fans, change, person)
            visit += 1
        _add(of_users[user], 1.0, gathered)
        for feature in range(user_width):
            _add(joint[feature], person[feature], gathered)
    return weights[:, 1], mean_thresholds
