"""Small positive definite systems, such as a user's own part of a model comes from.

At their size a call to LAPACK costs more than the work, and may wake threads that fight with those of a training.
"""

import numpy as np

from recsys.arrays import Floats, vectorised

_LEAST_PIVOT = 1e-12  # as a share of its diagonal entry: below that, rounding has eaten it


@vectorised
def solve(matrix: Floats, targets: Floats) -> Floats:
    """In double precision.

    >>> solve(np.array([[4.0, 2], [2, 5]]), np.array([8.0, 12])).tolist()
    [1.0, 2.0]
    """
    root, solution = matrix.astype(np.float64), targets.astype(np.float64)
    take_root(root)
    divide_by_root(root, solution)
    divide_by_transposed_root(root, solution)
    return solution


@vectorised
def take_root(matrix: Floats) -> None:
    """Replace the lower triangle by that of L, where the matrix is L L'. L's diagonal is kept inverted."""
    for i in range(len(matrix)):
        for j in range(i + 1):
            rest = matrix[i, j]
            for k in range(j):
                rest -= matrix[i, k] * matrix[j, k]
            matrix[i, j] = rest * matrix[j, j] if j < i else 1 / np.sqrt(max(rest, _LEAST_PIVOT * matrix[i, i]))


@vectorised
def divide_by_root(root: Floats, vector: Floats) -> None:
    for i in range(len(vector)):
        rest = vector[i]
        for k in range(i):
            rest -= root[i, k] * vector[k]
        vector[i] = rest * root[i, i]


@vectorised
def divide_by_transposed_root(root: Floats, vector: Floats) -> None:
    for i in range(len(vector) - 1, -1, -1):
        vector[i] = last = vector[i] * root[i, i]
        for k in range(i):
            vector[k] -= root[i, k] * last
