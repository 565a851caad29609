"""Item factors by alternating least squares, and the fold-in that places a user among them."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from recsys.arrays import Bools, Floats, Ints, prefetch_row, vectorised
from recsys.profiles import Interactions
from recsys.sparse import Rows, kept_starts, read_only

FAINTEST_AXIS = 1e-4
"""An axis that regularisation has shrunk below this share of the strongest is dropped, which speeds up serving."""

_STEPS = 3  # of conjugate gradients, for each vector in each iteration
_AHEAD = 8
_CACHED = 1000  # so many vectors are still at hand in a row's next step


@dataclass(frozen=True)
class Recipe:
    factors: int
    alpha: float
    regularisation: float
    iterations: int
    seed: int


@dataclass(frozen=True)
class Taste:
    """A user among the factors: `vector` is the sum of their items' vectors, each times its pull."""

    vector: Floats
    items: Ints
    pulls: Floats


def both_ways(data: Interactions, keep: Bools) -> tuple[Rows, Rows]:
    """The strengths of these rows, by user and by item. Users who have none are left out."""
    starts, items, strengths = np.unique(kept_starts(data.starts, keep)), data.items[keep], data.strengths[keep]
    users = np.arange(len(starts) - 1, dtype=np.int32).repeat(np.diff(starts))
    return Rows(*map(read_only, (starts, items, strengths))), Rows.of(items, users, strengths, data.item_count)


def factorise(by_user: Rows, by_item: Rows, recipe: Recipe) -> Floats:
    """The item factors Y of Hu, Koren and Volinsky (2008), by conjugate gradients (Takács, Pilászy and Tikk 2011)."""
    random = np.random.default_rng(recipe.seed)
    users, items = (random.random((len(side), recipe.factors), np.float32) / 100 for side in (by_user, by_item))
    for _ in range(recipe.iterations):
        users = _improved(users, by_user, items, recipe)
        items = _improved(items, by_item, users, recipe)
    return items.astype(np.float64)


def _improved(vectors: Floats, strengths: Rows, others: Floats, recipe: Recipe) -> Floats:
    """Solved in the basis that whitens the others, where a step costs a row its entries and not the factors squared."""
    spreads, axes = np.linalg.eigh((others.T @ others).astype(np.float64))
    scales = np.sqrt(spreads.clip(min=1e-7 * spreads[-1]) + recipe.regularisation)  # the least are rounding noise
    whitening = (axes / scales).astype(np.float32)
    vectors = vectors @ (axes * scales).astype(np.float32)
    _descend(*strengths.arrays, np.float32(recipe.alpha), others @ whitening, vectors)
    return vectors @ whitening.T


@vectorised
def _descend(
    starts: Ints, columns: Ints, strengths: Floats, alpha: np.float32, others: Floats, vectors: Floats
) -> None:
    """Move each row's vector towards the one that `fold_in` would give."""
    width, zero = vectors.shape[1], np.float32(0)
    rest, direction, product = np.empty(width, np.float32), np.empty(width, np.float32), np.empty(width, np.float32)
    for row in range(len(vectors)):
        error = zero
        for k in range(width):
            direction[k] = vectors[row, k]
        for step in range(_STEPS + 1):  # the first only finds what the present vector leaves of the targets
            for k in range(width):
                product[k] = direction[k]
            _add_pulls(columns, strengths, starts[row], starts[row + 1], alpha, step == 0, others, direction, product)
            if step:
                curvature = zero
                for k in range(width):
                    curvature += direction[k] * product[k]
                length = error / curvature
                for k in range(width):
                    vectors[row, k] += length * direction[k]
                    rest[k] -= length * product[k]
            else:
                for k in range(width):
                    rest[k] = -product[k]
            last_error, error = error, zero
            for k in range(width):
                error += rest[k] * rest[k]
            if error < 1e-20:
                break
            kept = error / last_error if step else zero
            for k in range(width):
                direction[k] = rest[k] + kept * direction[k]


@vectorised
def _add_pulls(
    columns: Ints,
    strengths: Floats,
    first: int,
    end: int,
    alpha: np.float32,
    aims: bool,
    others: Floats,
    vector: Floats,
    total: Floats,
) -> None:
    """Each entry's other times its weighted product with the vector, less its target if it `aims`. Two at a time."""
    zero, one = np.float32(0), np.float32(1)
    for left in range(first, end, 2):
        right = min(left + 1, end - 1)
        if aims or end - first > _CACHED:
            for coming in range(left + _AHEAD, min(left + _AHEAD + 2, len(columns))):
                prefetch_row(others, columns[coming])
        a, b, along_a, along_b = np.uint32(columns[left]), np.uint32(columns[right]), zero, zero
        for k in range(len(vector)):
            along_a += others[a, k] * vector[k]
            along_b += others[b, k] * vector[k]
        extra_a, extra_b = alpha * abs(strengths[left]), alpha * abs(strengths[right])
        pull_a = extra_a * along_a - (one + extra_a) * np.float32(aims & (strengths[left] > 0))
        pull_b = extra_b * along_b - (one + extra_b) * np.float32(aims & (strengths[right] > 0))
        pull_b *= np.float32(right > left)
        for k in range(len(vector)):
            total[k] += pull_a * others[a, k] + pull_b * others[b, k]


def whiten(factors: Floats, regularisation: float) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """The factors in the basis where Y'Y + regularisation * I is the identity, and what each axis was divided by."""
    spreads, axes = np.linalg.eigh(factors.T @ factors)
    kept = spreads > FAINTEST_AXIS * spreads[-1]
    scales = np.sqrt(spreads[kept] + regularisation)
    return (factors @ (axes[:, kept] / scales)).astype(np.float32), scales.astype(np.float32)


def fold_in(vectors: Floats, items: Ints, strengths: Floats, alpha: float) -> Taste:
    """The exact least-squares user for whitened vectors, solved over their items or the axes, whichever are fewer."""
    rows, extra = vectors[items], alpha * np.abs(strengths)
    targets = (1 + extra) * (strengths > 0)
    weighted = rows.T * extra
    if len(items) <= vectors.shape[1]:
        pulls = _solve_plus_identity((rows @ weighted).T, targets)
        return Taste(pulls @ rows, items, pulls)
    vector = _solve_plus_identity(weighted @ rows, targets @ rows)
    return Taste(vector, items, targets - vector @ weighted)


def _solve_plus_identity(matrix: Floats, targets: Floats) -> Floats:
    return np.linalg.solve(matrix + np.eye(len(matrix)), targets).astype(np.float32)
