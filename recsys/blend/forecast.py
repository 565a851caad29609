"""What follows a history, by vectors that are learned to foretell it (after He and McAuley 2016, "Fossil")."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from recsys.arrays import Floats, Ints, compiled, vectorised
from recsys.best import best_places
from recsys.blend.adam import AdamW
from recsys.collaborative.item_links import histories
from recsys.profiles import Interactions
from recsys.sparse import read_only

_DIMENSIONS = 64
_MOST_ITEMS, _FEWEST_ROWS = 4000, 5
_MEMORIES = ((0.5, 0.4, 4), (0.3, 0.8, 15), (0.1, 0.97, 60))  # the newest item's weight, the fading, and the length
_FADING = read_only(
    np.array([[first * fade**back * (back < size) for back in range(60)] for first, fade, size in _MEMORIES], "f")
)
_BATCH, _PASSES, _MOST_STEPS = 512, 6, 1500
_RATE, _DECAY, _FLOOR, _FORGOTTEN = 0.015, 0.4, 1e-3, 0.3
_NEXT = 0.55  # the chance that the very next item is asked for, and not a later one


@dataclass(frozen=True)
class Forecast:
    """A tally adds up what each item of a history says by itself. These vectors are fitted together, so that ten items
    which say the same don't count tenfold. Only the best-known items have any.
    """

    WIDTH: ClassVar[int] = len(_MEMORIES) + 2

    places: NDArray[np.int32]  # each item's row below, or -1
    causes: NDArray[np.float32]  # for each memory, what an item of a history points to
    effects: NDArray[np.float32]
    log_shares: NDArray[np.float32]

    @classmethod
    def fit(cls, data: Interactions) -> Self:
        """By a softmax among the items that a batch asks for, which stand for all by their popularity."""
        data, random = histories(data), np.random.default_rng(0)
        counts = np.bincount(data.items, minlength=data.item_count)
        known = best_places(np.where(counts >= _FEWEST_ROWS, counts, np.nan), _MOST_ITEMS)
        places = np.full(data.item_count, -1, np.int32)
        places[known] = np.arange(len(known))
        rows, firsts = places[data.items], data.starts[data.users]
        foretold = np.flatnonzero((rows >= 0) & (np.arange(len(rows)) > firsts))
        weights = random.normal(0, 0.05, (len(_MEMORIES) + 1, len(known), _DIMENSIONS)).astype(np.float32)
        causes, effects, slopes = weights[:-1], weights[-1], np.zeros_like(weights)
        steps = min(_PASSES * len(foretold) // _BATCH, _MOST_STEPS)
        adam = AdamW(weights.ravel(), steps, _RATE, _DECAY, _FLOOR)
        for _ in range(steps):
            wanted = random.choice(foretold, _BATCH)
            ends = np.maximum(wanted + 1 - random.geometric(_NEXT, _BATCH), firsts[wanted] + 1)
            spans = np.c_[firsts[wanted], ends]
            among, answers, times = np.unique(rows[wanted], return_inverse=True, return_counts=True)
            is_kept = random.random((_BATCH, _FADING.shape[1]), np.float32) > _FORGOTTEN
            strengths, aims = is_kept / np.float32(1 - _FORGOTTEN), np.zeros((_BATCH, _DIMENSIONS), np.float32)
            _carry(causes, rows, spans, _FADING, strengths, aims, False)
            errors = np.exp((aims @ (offered := effects[among]).T).clip(-40, 40)) * times.astype(np.float32)
            _strike_out_own(rows, spans, among, len(known), errors)
            errors /= errors.sum(axis=1, keepdims=True)
            errors[np.arange(_BATCH), answers] -= 1
            slopes.fill(0)
            slopes[-1, among] = errors.T @ aims
            _carry(slopes[:-1], rows, spans, _FADING, strengths, errors @ offered, True)
            adam.step(slopes.ravel())
        log_shares = np.log(counts[known] / max(len(rows), 1), dtype=np.float32)
        return cls(*map(read_only, (places, causes.copy(), effects.copy(), log_shares)))

    def describe(self, history: Ints, items: Ints, table: Floats, first: int) -> None:
        """Fill `WIDTH` columns: by how much each memory raises the items' log-odds, all together, and those odds."""
        _describe(self.places, self.causes, self.effects, self.log_shares, _FADING, history, items, table, first)


@vectorised
def _carry(
    causes: Floats, rows: Ints, spans: Ints, fading: Floats, strengths: Floats, aims: Floats, back: bool
) -> None:
    """Add the causes of each span's last rows to its aim, or else `back` from the aim to the causes."""
    for at in range(len(spans)):
        for age in range(min(spans[at, 1] - spans[at, 0], fading.shape[1])):
            row = rows[spans[at, 1] - 1 - age]
            for way in range(len(fading) if row >= 0 else 0):
                weight, cause, aim = fading[way, age] * strengths[at, age], causes[way, row], aims[at]
                source, target = (aim, cause) if back else (cause, aim)
                for axis in range(_DIMENSIONS if weight else 0):
                    target[axis] += weight * source[axis]


@compiled
def _strike_out_own(rows: Ints, spans: Ints, among: Ints, row_count: int, odds: Floats) -> None:
    """What a user has can't come next, and the vectors would spend themselves on learning that."""
    columns = np.full(row_count + 1, -1, np.int32)
    for column, row in enumerate(among):
        columns[row + 1] = column
    for at in range(len(spans)):
        for entry in range(spans[at, 0], spans[at, 1]):
            column = columns[rows[entry] + 1]
            if column >= 0:
                odds[at, column] = 0


@vectorised
def _describe(
    places: Ints,
    causes: Floats,
    effects: Floats,
    log_shares: Floats,
    fading: Floats,
    newest_first: Ints,
    items: Ints,
    table: Floats,
    first: int,
) -> None:
    ways = len(fading)
    aims = np.zeros((ways, _DIMENSIONS), np.float32)
    for age, own in enumerate(newest_first[: fading.shape[1]]):
        for way in range(ways if own < len(places) and places[own] >= 0 else 0):
            for axis in range(_DIMENSIONS if fading[way, age] else 0):
                aims[way, axis] += fading[way, age] * causes[way, places[own], axis]
    for at, item in enumerate(items):
        row = places[item] if item < len(places) else -1
        if row >= 0:
            total = np.float32(0)
            for way in range(ways):
                part = np.float32(0)
                for axis in range(_DIMENSIONS):
                    part += aims[way, axis] * effects[row, axis]
                table[at, first + way], total = part, total + part
            table[at, first + ways], table[at, first + ways + 1] = total, np.exp(total + log_shares[row])
