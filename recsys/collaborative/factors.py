"""Item factors by alternating least squares, and the fold-in that places a user among them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from recsys.arrays import Floats, Ints, prefetch_row, row_product, vectorised
from recsys.cholesky import solve
from recsys.sparse import Rows, owners
from recsys.threads import on_all_cores

FAINTEST_AXIS = 1e-4
"""An axis that regularisation has shrunk below this share of the strongest is dropped, which speeds up serving."""

_STEPS = 3  # of conjugate gradients, for each vector in each iteration
_AHEAD = 8
_LEAST_EXTRA = np.float32(1e-30)  # confidence, which must not round to 0
_CACHED = 1000  # so many vectors are still at hand in a row's next step


@dataclass(frozen=True)
class Recipe:
    factors: int
    alpha: float
    regularisation: float
    iterations: int
    seed: int


def transposed(by_user: Rows, item_count: int) -> Rows:
    return Rows.of(by_user.columns, owners(by_user.starts), by_user.values, item_count)


def factorise(by_user: Rows, by_item: Rows, recipe: Recipe) -> Floats:
    """The item factors Y of Hu, Koren and Volinsky (2008), by conjugate gradients (Takács, Pilászy and Tikk 2011)."""
    random = np.random.default_rng(recipe.seed)
    of_users, of_items = (
        _Side(rows, random.random((len(rows), recipe.factors), np.float32) / 100) for rows in (by_user, by_item)
    )
    with threadpool_limits(1, "blas"):  # its threads would spin while ours work
        for _ in range(recipe.iterations):
            of_users.improve(of_items, recipe)
            of_items.improve(of_users, recipe)
    return of_items.vectors @ of_items.basis


class _Side:
    """All users or all items. Their factors are `vectors` times `basis`."""

    def __init__(self, strengths: Rows, factors: Floats) -> None:
        self.strengths, self.vectors, self.basis = strengths, factors, np.eye(factors.shape[1])

    def improve(self, other: "_Side", recipe: Recipe) -> None:
        """In the basis that whitens the others, a step costs a row its entries and not the factors squared."""
        gram = sum(other.in_stretches(lambda rows: other.vectors[rows].T @ other.vectors[rows]))
        spreads, axes = np.linalg.eigh(other.basis.T @ gram @ other.basis)
        scales = np.sqrt(spreads.clip(min=1e-7 * spreads[-1]) + recipe.regularisation)  # the least are rounding noise
        turn, self.basis = (self.basis @ (axes * scales)).astype(np.float32), (axes / scales).T
        whitening, whitened = (other.basis @ self.basis.T).astype(np.float32), np.empty_like(other.vectors)
        other.in_stretches(lambda rows: np.matmul(other.vectors[rows], whitening, out=whitened[rows]))
        (starts, columns, values), alpha = self.strengths.arrays, np.float32(recipe.alpha)

        def descend(first: int, end: int) -> None:
            self.vectors[first:end] = self.vectors[first:end] @ turn
            _descend(starts[first : end + 1], columns, values, alpha, whitened, self.vectors[first:end])

        on_all_cores(starts, descend)

    def in_stretches(self, work: Callable[[slice], Floats]) -> list[Floats]:
        """For work that costs every row the same."""
        return on_all_cores(np.arange(len(self.vectors) + 1), lambda first, end: work(slice(first, end)))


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


def fold_in(vectors: Floats, rows: Ints, strengths: Floats, alpha: float) -> tuple[Floats, Floats]:
    """The exact least-squares user for these rows of the whitened vectors, and what each of those counts for in it.

    It is solved over the items or the axes, whichever are fewer. No strength may be 0.
    """
    weighted, roots = _weighted(vectors, rows, strengths, np.float32(alpha))
    over_items = len(rows) <= vectors.shape[1]
    gram = weighted @ weighted.T if over_items else weighted.T @ weighted
    return _fold_in(weighted, roots, strengths, gram, over_items)


@vectorised
def _weighted(vectors: Floats, rows: Ints, strengths: Floats, alpha: np.float32) -> tuple[Floats, Floats]:
    """Each row times the root of its extra confidence, and those roots."""
    weighted, roots = np.empty((len(rows), vectors.shape[1]), np.float32), np.empty(len(rows), np.float32)
    for at in range(len(rows)):
        prefetch_row(vectors, rows[min(at + _AHEAD, len(rows) - 1)])
        roots[at] = root = np.sqrt(max(alpha * abs(strengths[at]), _LEAST_EXTRA))
        for k in range(vectors.shape[1]):
            weighted[at, k] = root * vectors[np.uint64(rows[at]), k]
    return weighted, roots


@vectorised
def _fold_in(
    weighted: Floats, roots: Floats, strengths: Floats, gram: Floats, over_items: bool
) -> tuple[Floats, Floats]:
    pulls = np.empty(len(roots), np.float32)  # of the weighted rows, until the end
    for at in range(len(roots)):
        pulls[at] = roots[at] + 1 / roots[at] if strengths[at] > 0 else 0
    for k in range(len(gram)):
        gram[k, k] += 1
    if over_items:
        pulls = solve(gram, pulls).astype(np.float32)
        vector = _sum_of_rows(weighted, pulls)
    else:
        vector = solve(gram, _sum_of_rows(weighted, pulls)).astype(np.float32)
        for at in range(len(roots)):
            pulls[at] -= row_product(weighted, np.uint64(at), vector)
    for at in range(len(roots)):
        pulls[at] *= roots[at]
    return vector, pulls


@vectorised
def _sum_of_rows(table: Floats, weights: Floats) -> Floats:
    total = np.zeros(table.shape[1], np.float32)
    for at in range(len(weights)):
        for k in range(len(total)):
            total[k] += weights[at] * table[at, k]
    return total
