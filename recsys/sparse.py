"""A sparse matrix of plain arrays, which a snapshot can store and which needs no scipy."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from recsys.arrays import Bools, Floats, Ints, compiled, count_bits


def read_only(array: NDArray[Any]) -> NDArray[Any]:
    """Make an array what it will be in a loaded snapshot, so that numba compiles each kernel for one type only."""
    array.flags.writeable = False
    return array


def spans(starts: Ints, rows: Ints) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The starts of a matrix that has only these rows, and the entries that it takes from the whole."""
    firsts = starts[rows]
    sizes = starts[rows + 1] - firsts
    new_starts = np.append(0, sizes.cumsum())
    return new_starts, np.arange(new_starts[-1]) + (firsts - new_starts[:-1]).repeat(sizes)


def owners(starts: Ints) -> NDArray[np.int32]:
    """The row of each entry."""
    return np.arange(len(starts) - 1, dtype=np.int32).repeat(np.diff(starts))


def kept_starts(starts: Ints, keep: Bools) -> NDArray[np.int64]:
    """The starts of the same rows, with only these entries."""
    return np.flatnonzero(keep).searchsorted(starts)


def grouped(rows: Ints, row_count: int) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """For entries that belong to these rows: where each row starts, and the entries row after row, each in order.

    >>> grouped(np.array([2, 0, 2]), 3)
    (array([0, 1, 1, 3]), array([1, 0, 2]))
    """
    starts, order = np.zeros(row_count + 1, np.int64), np.empty(len(rows), np.int64)
    if len(rows):  # importing an empty matrix must run no kernel
        _group(np.require(rows, np.int32, ("C", "W")), starts, order)
    return starts, order


@compiled
def _group(rows: Ints, starts: Ints, order: Ints) -> None:
    for row in rows:
        starts[np.uint32(row)] += 1
    for row in range(1, len(starts)):
        starts[row] += starts[row - 1]
    for entry in range(len(rows) - 1, -1, -1):
        row = np.uint32(rows[entry])
        starts[row] -= 1
        order[np.uint64(starts[row])] = entry


@dataclass(frozen=True)
class Rows:
    """Row r has the entries from `starts[r]` up to `starts[r + 1]`, in the order in which they were given.

    >>> matrix = Rows.of(np.array([2, 0, 2]), np.array([7, 8, 9]), np.array([0.5, 1.0, 1.5]), row_count=3)
    >>> matrix.row(2)
    (array([7, 9], dtype=int32), array([0.5, 1.5], dtype=float32))
    """

    starts: NDArray[np.int64]
    columns: NDArray[np.int32]
    values: NDArray[np.float32]

    @classmethod
    def of(cls, rows: Ints, columns: Ints, values: Floats, row_count: int) -> Self:
        starts, order = grouped(rows, row_count)
        own_columns, own_values = columns.astype(np.int32, copy=False), values.astype(np.float32, copy=False)
        return cls(read_only(starts), read_only(own_columns.take(order)), read_only(own_values.take(order)))

    def __len__(self) -> int:
        return len(self.starts) - 1

    @property
    def arrays(self) -> tuple[Ints, Ints, Floats]:
        return self.starts, self.columns, self.values

    def row(self, row: int) -> tuple[Ints, Floats]:
        entries = slice(self.starts[row], self.starts[row + 1])
        return self.columns[entries], self.values[entries]

    def column(self, column: int, rows: Ints) -> NDArray[np.float32]:
        """What each of these rows has in one column."""
        return _column(self.starts, self.columns, self.values, int(column), rows.astype(np.int64))

    @property
    def entry_rows(self) -> Ints:
        return np.arange(len(self)).repeat(self.starts[1:] - self.starts[:-1])

    def where(self, keep: Bools) -> "Rows":
        """The same rows, with only these entries."""
        starts = read_only(kept_starts(self.starts, keep))
        return Rows(starts, read_only(self.columns[keep]), read_only(self.values[keep]))

    def sums(self) -> NDArray[np.float32]:
        return np.bincount(self.entry_rows, self.values, len(self)).astype(np.float32)

    def compact(self) -> tuple[NDArray[np.int32], "Rows"]:
        """The columns that are used, ascending, and the same matrix with only those."""
        used, places = np.empty((2, len(self.columns)), np.int32)
        count = _compact(self.columns, used, places) if len(places) else 0
        return used[:count], Rows(self.starts, places, self.values)

    def weighted_sum(self, weights: Floats) -> tuple[NDArray[np.int32], NDArray[np.float32]]:
        """The sum of the rows, each times its weight: the columns that are used, and their values."""
        columns, matrix = self.compact()
        return columns, matrix.column_sums(weights, len(columns)).astype(np.float32)

    def column_sums(self, weights: Floats | Bools, width: int) -> NDArray[np.float64]:
        """The same, with a value for every column."""
        add_rows(np.arange(len(weights)), weights.astype(np.float64), self.arrays, sums := np.zeros(width))
        return sums


@compiled
def add_rows(rows: Ints, weights: Floats, matrix: tuple[Ints, Ints, Floats], totals: Floats) -> None:
    """Add to the totals these rows of a matrix's `arrays`, each times its weight."""
    starts, columns, values = matrix
    for at in range(len(rows)):
        weight = weights[at]
        for entry in range(np.uint64(starts[rows[at]]), np.uint64(starts[rows[at] + 1] if weight else 0)):
            totals[np.uint32(columns[entry])] += weight * values[entry]


@compiled
def _compact(columns: Ints, used: Ints, places: Ints) -> int:
    """With a bit for each column, a column's place is the number of bits before its own. That needs no sorting."""
    last, one, six, low = 0, np.uint64(1), np.uint64(6), np.uint64(63)
    for at in range(len(columns)):
        last = max(last, columns[at])
    bits, before, count = np.zeros(last // 64 + 1, np.uint64), np.empty(last // 64 + 1, np.int32), 0
    for column in columns:
        bits[np.uint64(column) >> six] |= one << (np.uint64(column) & low)
    for word in range(len(bits)):
        before[word], count = count, count + count_bits(bits[word])
    for at, column in enumerate(columns):
        own = np.uint64(column) >> six
        place = before[own] + count_bits(bits[own] & ((one << (np.uint64(column) & low)) - one))
        places[at], used[np.uint64(place)] = place, column
    return count


@compiled
def _column(starts: Ints, columns: Ints, values: Floats, column: int, rows: Ints) -> NDArray[np.float32]:
    found = np.zeros(len(rows), np.float32)
    for at in range(len(rows)):
        for entry in range(np.uint64(starts[rows[at]]), np.uint64(starts[rows[at] + 1])):
            if columns[entry] == column:
                found[at] += values[entry]
    return found
