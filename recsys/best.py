"""Finding the few best of many scores. NaN is left out, and the earlier place wins a tie."""

import numpy as np

from recsys.arrays import Floats, Ints, compiled

_NOWHERE = 2**62
_BLOCK = 32  # places that are passed over together, if none of them can enter the heap


def best_places(scores: Floats, n: int) -> Ints:
    """Where the n highest scores are, highest first.

    >>> best_places(np.array([1.0, np.nan, 3.0, 1.0, 0.5]), 2).tolist()
    [2, 0]
    """
    return _best_places(np.ascontiguousarray(scores), None, min(n, len(scores)))


def top_items(scores: Floats, items: Ints, n: int) -> Ints:
    """The n of `items` that score highest. They must ascend, as the result does. One past `scores` is left out."""
    places = _best_places(scores, items.astype(np.int64, copy=False), min(n, len(items)))
    places.sort()
    return items[places]


@compiled
def first_among(wanted: Ints, items: Ints, n: int) -> Ints:
    """The first n of those `wanted` that are among `items`, which ascend.

    >>> first_among(np.array([9, 4, 7, 2]), np.array([2, 3, 7, 9]), 2).tolist()
    [9, 7]
    """
    found, count = np.empty(min(n, len(wanted)), np.int64), 0
    for item in wanted:
        if count == len(found):
            break
        place = np.searchsorted(items, item)
        if place < len(items) and items[place] == item:
            found[count], count = item, count + 1
    return found[:count]


@compiled
def _best_places(scores: Floats, items: Ints | None, n: int) -> Ints:
    heap, places = empty_heap(n)
    worst, is_full, count = -np.inf if n else np.nan, False, len(scores) if items is None else len(items)
    for first in range(0, count, _BLOCK):
        end = min(first + _BLOCK, count)
        low, high = (first, end) if items is None else (items[first], min(items[end - 1] + 1, len(scores)))
        if is_full and high - low < 4 * _BLOCK and not _any_above(scores, low, high, worst):
            continue
        for place in range(first, end):
            item = np.uint64(place if items is None else items[place])
            if item < len(scores) and (scores[item] > worst if is_full else scores[item] >= worst):
                replace_worst(heap, places, n, np.float64(scores[item]), place)
                worst, is_full = heap[0], places[0] != _NOWHERE
    return best_first(heap, places)


@compiled
def _any_above(scores: Floats, first: int, end: int, bound: float) -> bool:
    """With no early exit, the loop is vectorised."""
    found, own = np.int32(0), scores.dtype.type(bound)
    for at in range(np.uint64(first), np.uint64(end)):
        found = np.int32(found | np.int32(scores[at] > own))
    return bool(found)


@compiled
def empty_heap(n: int) -> tuple[Floats, Ints]:
    """Its worst entry is the first."""
    heap, places = np.empty(n), np.empty(n, np.int64)
    for at in range(n):
        heap[at], places[at] = -np.inf, _NOWHERE
    return heap, places


@compiled
def replace_worst(heap: Floats, places: Ints, size: int, score: float, place: int) -> None:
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
def best_first(heap: Floats, places: Ints) -> Ints:
    count = len(heap)
    for size in range(len(heap) - 1, -1, -1):
        worst = places[0]
        replace_worst(heap, places, size, heap[size], places[size])
        places[size], count = worst, count - (worst == _NOWHERE)
    return places[:count]
