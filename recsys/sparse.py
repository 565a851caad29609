"""A sparse matrix of plain arrays, which a snapshot can store and which needs no scipy."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from recsys.arrays import Bools, Floats, Ints, compiled

_PLACE = 2**32 - 1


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
    packed = _sorted_with_places(rows)
    starts = packed.searchsorted(np.arange(row_count + 1) << 32)
    packed &= _PLACE
    return starts, packed


def _sorted_with_places(numbers: Ints) -> NDArray[np.int64]:
    """Each number above its place. Sorting these is several times as fast as `argsort` or `np.unique`."""
    packed = numbers.astype(np.int64)
    packed <<= 32
    packed |= np.arange(len(numbers), dtype=np.uint32)
    packed.sort()
    return packed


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
        return cls(
            read_only(starts), read_only(columns[order].astype(np.int32)), read_only(values[order].astype(np.float32))
        )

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
        return np.arange(len(self)).repeat(np.diff(self.starts))

    def where(self, keep: Bools) -> "Rows":
        """The same rows, with only these entries."""
        starts = read_only(kept_starts(self.starts, keep))
        return Rows(starts, read_only(self.columns[keep]), read_only(self.values[keep]))

    def sums(self) -> NDArray[np.float32]:
        return np.bincount(self.entry_rows, self.values, len(self)).astype(np.float32)

    def compact(self) -> tuple[NDArray[np.int32], "Rows"]:
        """The columns that are used, ascending, and the same matrix with only those."""
        packed = _sorted_with_places(self.columns)
        columns, firsts = (packed >> 32).astype(np.int32), np.ones(len(packed), np.bool_)
        firsts[1:] = columns[1:] != columns[:-1]
        places = np.empty(len(packed), np.int32)
        places[packed & _PLACE] = firsts.cumsum(dtype=np.int32) - 1
        return columns.compress(firsts), Rows(self.starts, places, self.values)

    def weighted_sum(self, weights: Floats) -> tuple[NDArray[np.int32], NDArray[np.float32]]:
        """The sum of the rows, each times its weight: the columns that are used, and their values."""
        columns, matrix = self.compact()
        sums = np.bincount(matrix.columns, self.values * weights.repeat(np.diff(self.starts)))
        return columns, sums.astype(np.float32)


@compiled
def _column(starts: Ints, columns: Ints, values: Floats, column: int, rows: Ints) -> NDArray[np.float32]:
    found = np.zeros(len(rows), np.float32)
    for at in range(len(rows)):
        for entry in range(np.uint64(starts[rows[at]]), np.uint64(starts[rows[at] + 1])):
            if columns[entry] == column:
                found[at] += values[entry]
    return found
