"""Links between items that meet in users' histories. Only each item's strongest are ever held."""

from dataclasses import dataclass

import numpy as np

from recsys.arrays import Floats, Ints, compiled, prefetch
from recsys.collaborative.item_links import MAX_HISTORY
from recsys.profiles import Interactions
from recsys.sparse import Rows, grouped, read_only
from recsys.threads import on_all_cores

MOST_LINKS = 10_000_000
"""In one table, which every serving process maps: in a larger catalogue, each item keeps fewer."""

FEWEST_EACH = 20
_AHEAD = 4
_FEW = 8  # one in so many

GAPS = np.arange(-MAX_HISTORY, MAX_HISTORY + 1)
"""How many places after one row of a history another can come."""


@dataclass(frozen=True)
class Pairing:
    """link(j, i) = sources[j] * targets[i] * the sum of weights[p] * weights[q] * closeness[the gap from p to q]

    The sum is over all rows p of j and q of i that are in one history.
    """

    weights: Floats  # of each row, above 0
    closeness: Floats  # for each of `GAPS`
    sources: Floats  # of each item
    targets: Floats


def affordable_links(data: Interactions, wanted: int) -> int:
    """How many links each item can keep."""
    items = int(np.count_nonzero(np.bincount(data.items)))
    return min(wanted, max(MOST_LINKS // max(items, 1), FEWEST_EACH))


def strongest_links(data: Interactions, pairing: Pairing, count: int, power: float = 1) -> Rows:
    """Up to `count` for each item, raised to `power`. No history may be longer than `MAX_HISTORY`."""
    item_starts, by_item = grouped(data.items, data.item_count)
    gaps, count = GAPS[pairing.closeness > 0], min(count, data.item_count)
    rooms = np.minimum(np.diff(item_starts) * len(gaps), count)
    factors = pairing.weights, pairing.closeness, pairing.sources, pairing.targets
    weights, closeness, sources, targets = (part.astype(np.float32, copy=False) for part in factors)
    histories, reach = (data.starts, data.users, data.items), (int(gaps[0]), int(gaps[-1]) + 1)
    sizes = np.zeros(data.item_count, np.int64)

    def link(first: int, end: int) -> tuple[Ints, Floats]:
        room, own = rooms[first:end].sum(), item_starts[first : end + 1]
        links = _, columns, values = sizes[first:end], np.empty(room, np.int32), np.empty(room, np.float32)
        used = _link(own, by_item, histories, reach, weights, closeness, sources[first:end], targets, count, links)
        return columns[:used], values[:used]

    columns, values = map(np.concatenate, zip(*on_all_cores(item_starts, link), strict=True))
    values **= power
    return Rows(*map(read_only, (np.append(0, sizes.cumsum()), columns, values)))


@compiled
def _link(
    item_starts: Ints,
    by_item: Ints,
    histories: tuple[Ints, Ints, Ints],
    reach: tuple[int, int],
    weights: Floats,
    closeness: Floats,
    sources: Floats,
    targets: Floats,
    count: int,
    links: tuple[Ints, Ints, Floats],
) -> int:
    """For the items of `item_starts` and `sources`. Returns how many links it has filled in."""
    (user_starts, users, items), (sizes, columns, values), top = histories, links, 0
    sums, met = np.zeros(len(targets), np.float32), np.empty(len(targets) + 1, np.uint32)
    for item in range(len(sources)):
        met_count, are_few_new = np.uint64(0), False
        for entry in range(item_starts[item], item_starts[item + 1]):
            row, coming = by_item[entry], by_item[min(entry + _AHEAD, len(by_item) - 1)]
            prefetch(users, coming)
            for near in (coming - 16, coming, coming + 16):
                prefetch(items, near)
                prefetch(weights, near)
            first, end = max(user_starts[users[row]], row + reach[0]), min(user_starts[users[row] + 1], row + reach[1])
            weight, before = weights[row], met_count
            for other in range(first, end):
                target = np.uint32(items[np.uint64(other)])
                part = weight * weights[np.uint64(other)] * closeness[np.uint64(other - row + MAX_HISTORY)]
                # While many targets are new, a branch would be mispredicted. After that, it is the quicker way.
                if not are_few_new:
                    met[met_count] = target
                    met_count += np.uint64((sums[target] == 0) & (part > 0))
                elif sums[target] == 0 and part > 0:
                    met[met_count], met_count = target, met_count + np.uint64(1)
                sums[target] += part
            are_few_new = _FEW * np.int64(met_count - before) < end - first

        # The row is a heap with its weakest link on top, which starts full of links of no strength.
        size = min(int(np.int64(met_count)), count)
        for at in range(top, top + size):
            values[at], columns[at] = -1, 0
        for target in met[:met_count]:
            value, sums[target] = sums[target] * targets[target] * sources[item], 0
            if value > values[top]:
                at = 0
                while 2 * at + 1 < size:
                    left, right = 2 * at + 1, min(2 * at + 2, size - 1)
                    child = right if values[np.uint64(top + right)] < values[np.uint64(top + left)] else left
                    if values[top + child] >= value:
                        break
                    values[top + at], columns[top + at], at = values[top + child], columns[top + child], child
                values[top + at], columns[top + at] = value, target
        sizes[item], top = size, top + size
    return top
