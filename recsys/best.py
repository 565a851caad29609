"""Finding the few best of many scores. NaN is left out, and the earlier place wins a tie."""

import numpy as np

from recsys.arrays import Floats, Ints, compiled, row_product, vectorised

_NOWHERE = 2**62


def best_places(scores: Floats, n: int) -> Ints:
    """Where the n highest scores are, highest first.

    >>> best_places(np.array([1.0, np.nan, 3.0, 1.0, 0.5]), 2).tolist()
    [2, 0]
    """
    return _best_places(np.ascontiguousarray(scores), None, min(n, len(scores)))


def top_items(scores: Floats, items: Ints, n: int) -> Ints:
    """The n of `items` that score highest, in their own order. One past the end of `scores` is left out."""
    places = _best_places(scores, items.astype(np.int64, copy=False), min(n, len(items)))
    places.sort()
    return items[places]


def top_products(table: Floats, lengths: Floats, rows: Ints, vector: Floats, items: Ints, n: int) -> Ints:
    """`top_items` by the product of each item's row with the vector. `rows` is as from `rows_among`.

    A row that is too short to win at any angle is not read. In a large catalogue, that is most rows.
    """
    places = _best_products(table, lengths, rows, vector, items.astype(np.int64, copy=False), min(n, len(items)))
    places.sort()
    return items[places]


@compiled
def _best_places(scores: Floats, items: Ints | None, n: int) -> Ints:
    heap, places = _empty_heap(n)
    worst, is_full = -np.inf if n else np.nan, False
    for place in range(len(scores) if items is None else len(items)):
        item = np.uint64(place if items is None else items[place])
        if item < len(scores) and (scores[item] > worst if is_full else scores[item] >= worst):
            _replace_worst(heap, places, n, np.float64(scores[item]), place)
            worst, is_full = heap[0], places[0] != _NOWHERE
    return _best_first(heap, places)


@vectorised
def _best_products(table: Floats, lengths: Floats, rows: Ints, vector: Floats, items: Ints, n: int) -> Ints:
    heap, places = _empty_heap(n)
    worst, reach = -np.inf if n else np.nan, 1e-30
    for value in vector:
        reach += value * value
    reach = 1.001 * np.sqrt(reach)
    for place in range(len(items)):
        row = np.uint64(rows[np.uint64(min(items[place], len(rows) - 1))])
        if lengths[row] * reach > worst:
            product = row_product(table, row, vector)
            if product > worst:
                _replace_worst(heap, places, n, np.float64(product), place)
                worst = heap[0]
    return _best_first(heap, places)


@compiled
def _empty_heap(n: int) -> tuple[Floats, Ints]:
    """Its worst entry is the first."""
    heap, places = np.empty(n), np.empty(n, np.int64)
    for at in range(n):
        heap[at], places[at] = -np.inf, _NOWHERE
    return heap, places


@compiled
def _replace_worst(heap: Floats, places: Ints, size: int, score: float, place: int) -> None:
    at, child = 0, 1
    while child < size:
        other = min(child + 1, size - 1)
        child += (heap[other] < heap[child]) | ((heap[other] == heap[child]) & (places[other] > places[child]))
        if score < heap[child] or (score == heap[child] and place >= places[child]):
            break
        heap[at], places[at] = heap[child], places[child]
        at, child = child, 2 * child + 1
    heap[at], places[at] = score, place


@compiled
def _best_first(heap: Floats, places: Ints) -> Ints:
    count = len(heap)
    for size in range(len(heap) - 1, -1, -1):
        worst = places[0]
        _replace_worst(heap, places, size, heap[size], places[size])
        places[size], count = worst, count - (worst == _NOWHERE)
    return places[:count]
