"""Finding the rows of a large table that have the highest products with a vector, while reading little of it."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from recsys.arrays import Bools, Floats, Ints, compiled, row_product, vectorised
from recsys.best import best_first, empty_heap, replace_worst

_LANES = 32  # a multiple of this many numbers is summed with no scalar remainder
_ROW_STEPS, _VECTOR_STEPS = 127, 16_000  # 1,024 of their products still fit in 32 bits
_ROUNDING = 0.002  # of a row's length: more than the vector's steps and single precision can add


@dataclass(frozen=True)
class Sieve:
    """A copy of the rows in bytes, longest first. Its result is exact.

    The search ends at the first row that is too short to win at any angle. A row's true numbers are read only if its
    rough product, with all that rounding can have cost it, could win.
    """

    table: Floats
    end: int  # past the highest item
    items: Ints  # this and the rest are in the copy's order
    rows: Ints
    rough: NDArray[np.int8]
    sizes: Floats  # each row's length, the size of its steps, and the length of its error

    @classmethod
    def of(cls, table: Floats, items: Ints, rows: Ints) -> Self:
        """Each of `items` has one of the table's `rows`. No other item is ever found."""
        lengths = np.sqrt(np.vecdot(table, table))[rows]
        order, sizes = np.argsort(-lengths), np.empty((len(rows), 3), np.float32)
        rough, sizes[:, 0] = np.zeros((len(rows), -(-table.shape[1] // _LANES) * _LANES), np.int8), lengths[order]
        _round_rows(table, rows := rows[order], rough, sizes)
        return cls(table, int(items.max(initial=-1)) + 1, items[order], rows, rough, sizes)

    def best(self, vector: Floats, items: Ints, n: int) -> Ints:
        """The n best of `items`, ascending. The lower item wins a tie."""
        own = self.table, self.items, self.rows, self.rough, self.sizes
        found = _search(*own, vector, _as_mask(items.astype(np.int64, copy=False), self.end), min(n, len(items)))
        found.sort()
        return found


@vectorised
def _round_rows(table: Floats, rows: Ints, rough: Ints, sizes: Floats) -> None:
    for at in range(len(rows)):
        sizes[at, 1], error = _round(table[rows[at]], _ROW_STEPS, rough[at])
        sizes[at, 2] = error + _ROUNDING * sizes[at, 0]


@vectorised
def _round(numbers: Floats, steps: int, whole: Ints) -> tuple[float, float]:
    """Returns the size of a step, and the length of the error."""
    top, squares = 1e-30, 0.0
    for number in numbers:
        top = max(top, abs(number))
    step = top / steps
    for at in range(len(numbers)):
        whole[at] = rounded = np.rint(numbers[at] / step)
        squares += (numbers[at] - rounded * step) ** 2
    return step, np.sqrt(squares)


@compiled
def _as_mask(items: Ints, end: int) -> Bools:
    mask = np.zeros(end + 1, np.bool_)
    for item in items:
        mask[np.uint64(min(item, end))] = True
    return mask


@compiled
def _rough_product(rough: Ints, row: np.uint64, vector: Ints) -> np.int32:
    total = np.int32(0)
    for column in range(len(vector)):
        total = np.int32(total + np.int32(np.int32(rough[row, column]) * np.int32(vector[column])))
    return total


@vectorised
def _search(
    table: Floats, items: Ints, rows: Ints, rough: Ints, sizes: Floats, vector: Floats, allowed: Bools, n: int
) -> Ints:
    heap, found = empty_heap(n)
    whole, squares = np.zeros(rough.shape[1], np.int16), 1e-60
    for number in vector:
        squares += np.float64(number) ** 2
    step, reach = _round(vector, _VECTOR_STEPS, whole)[0], 1.001 * np.sqrt(squares)
    for at in range(np.uint64(len(items) if n else 0)):
        if sizes[at, 0] * reach < heap[0]:
            break
        item = int(items[at])
        if not allowed[np.uint64(item)]:
            continue
        if _rough_product(rough, np.uint64(at), whole) * step * sizes[at, 1] + sizes[at, 2] * reach >= heap[0]:
            product = np.float64(row_product(table, np.uint64(rows[at]), vector))
            if product > heap[0] or (product == heap[0] and item < found[0]):
                replace_worst(heap, found, n, product, item)
    return best_first(heap, found)
