"""Array types, and the few helpers that all models share."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic
from numpy.typing import NDArray

Ints = NDArray[np.integer[Any]]
Floats = NDArray[np.floating[Any]]
Bools = NDArray[np.bool_]

_BLOCK = 4096
_RUN = np.uint64(128)

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function) -> Function:
    """Compile with numba, keep the result on disk, and run without the GIL.

    Each numpy function and array expression in a kernel is compiled too, which a new installation has to wait for.
    """
    return cast(Function, numba.njit(cache=True, nogil=True)(function))


def vectorised(function: Function) -> Function:
    """`compiled`, but free to reorder sums of floats, which lets them use vector instructions."""
    return cast(Function, numba.njit(cache=True, nogil=True, fastmath={"reassoc", "contract"})(function))


@intrinsic  # type: ignore[untyped-decorator]
def add_to_row(_: Any, table: Any, row: Any, values: Any) -> Any:
    """In a kernel, `table[row] += values` as one vector instruction, which numba doesn't find by itself.

    The table must be C-contiguous, and the values a tuple of its type and width.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        kind = ir.VectorType(context.get_value_type(table.dtype), values.count)
        vector = ir.Constant(kind, None)
        for lane in range(values.count):
            vector = builder.insert_element(vector, builder.extract_value(arguments[2], lane), ir.IntType(32)(lane))
        rows = builder.bitcast(context.make_array(table)(context, builder, arguments[0]).data, kind.as_pointer())
        place = builder.gep(rows, [arguments[1]])
        builder.store(builder.fadd(builder.load(place, align=4), vector), place, align=4)

    return numba.void(table, row, values), generate


@intrinsic  # type: ignore[untyped-decorator]
def prefetch(_: Any, array: Any, place: Any) -> Any:
    """In a kernel, start fetching this element of a C-contiguous array, counted flat. Any place is harmless."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = builder.gep(context.make_array(array)(context, builder, arguments[0]).data, [arguments[1]])
        byte, word = ir.IntType(8).as_pointer(), ir.IntType(32)
        fetch = builder.module.declare_intrinsic(
            "llvm.prefetch", [byte], ir.FunctionType(ir.VoidType(), [byte, *[word] * 3])
        )
        builder.call(fetch, [builder.bitcast(address, byte), word(0), word(3), word(1)])  # to read, to keep, data

    return numba.void(array, numba.int64), generate


@intrinsic  # type: ignore[untyped-decorator]
def count_bits(_: Any, word: Any) -> Any:
    """In a kernel, how many bits of a 64-bit word are set."""
    return numba.int64(numba.uint64), lambda context, builder, signature, arguments: builder.ctpop(arguments[0])


@compiled
def prefetch_row(table: Floats, row: int) -> None:
    """The same for a whole row of single-precision numbers."""
    for column in range(0, table.shape[1] + 15, 16):
        prefetch(table, row * table.shape[1] + min(column, table.shape[1] - 1))


def unit_rows(vectors: Floats) -> Floats:
    """Each at length 1, unless it is all zeros."""
    unit: Floats = vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1e-6)
    return unit


def rows_among(known: Ints) -> NDArray[np.int32]:
    """Each item's place among the `known`, which ascend. All others get one more row, which a clipped `take` finds.

    >>> rows_among(np.array([0, 2])).take([0, 1, 2, 9], mode="clip")
    array([0, 2, 1, 2], dtype=int32)
    """
    rows = np.full(known.max(initial=0) + 2, len(known), np.int32)
    rows[known] = np.arange(len(known))
    return rows


@vectorised
def row_product(table: Floats, row: np.uint64, vector: Floats) -> np.float32:
    total = np.float32(0)
    for column in range(len(vector)):
        total += table[row, column] * vector[column]
    return total


def row_products(table: Floats, rows: Ints, vector: Floats) -> Floats:
    """`table[rows] @ vector`, but row by row: a matrix product would round a result according to its place."""
    _multiply_rows(table, rows, vector, products := np.empty(len(rows), np.float32))
    return products


@compiled
def _multiply_rows(table: Floats, rows: Ints, vector: Floats, products: Floats) -> None:
    for at in range(len(rows)):
        is_repeated = at > 0 and rows[at] == rows[at - 1]  # one row often stands for most items
        products[at] = products[at - 1] if is_repeated else row_product(table, np.uint64(rows[at]), vector)


def products_in_blocks(vectors: Floats, rows_of: Callable[[Ints], Floats], items: Ints) -> Floats:
    """`vectors @ rows_of(items).T`, without holding the rows of a whole catalogue."""
    products = np.empty((len(vectors), len(items)), np.float32)
    for block in (slice(first, first + _BLOCK) for first in range(0, len(items), _BLOCK)):
        np.matmul(vectors, rows_of(items[block]).T, out=products[:, block])
    return products


@compiled
def true_places(mask: Bools) -> Ints:
    """`np.flatnonzero`, but several times as fast where nearly all are true, as the items that a list may hold are."""
    places, count = np.empty(len(mask), np.int64), np.uint64(0)
    for first in range(np.uint64(0), np.uint64(len(mask)), _RUN):
        size, is_whole = min(_RUN, np.uint64(len(mask)) - first), True
        for at in range(size):
            is_whole &= mask[first + at]
        if is_whole:
            for at in range(size):
                places[count + at] = first + at
            count += size
        else:
            for at in range(first, first + size):
                places[count] = at
                count += np.uint64(mask[at])
    return places[:count]


def pick(values: Floats, items: Ints, missing: float = np.nan) -> Floats:
    """`values[items]`, with `missing` for the items that arrived after `values` was computed.

    >>> pick(np.array([0.5, 2.0]), np.array([1, 7]))
    array([ 2., nan], dtype=float32)
    """
    try:
        return values.take(items).astype(np.float32, copy=False)
    except IndexError:
        picked, is_known = np.full(len(items), missing, np.float32), items < len(values)
        picked[is_known] = values.take(items[is_known])
        return picked
