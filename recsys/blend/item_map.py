"""How near items lie to a user's history: on a map of the company that they keep in histories, and by their topics."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from recsys.arrays import Floats, Ints, vectorised
from recsys.collaborative.item_links import interest_in
from recsys.collaborative.sequence import Sequence
from recsys.content.texts import Texts
from recsys.profiles import Profile
from recsys.sparse import read_only

_DIMENSIONS, _ROUNDS = 32, 3
_HISTORY, _LAST_FEW = 100, 5
_FADING = read_only(np.exp2(-np.arange(_HISTORY) / np.array([[1.0], [4.0], [50.0]])).astype(np.float32))


@dataclass(frozen=True)
class ItemMap:
    """Unlike a tally, a cosine says nothing of popularity, and is known for items that were never seen together."""

    WIDTH: ClassVar[int] = len(_FADING) + 1

    directions: NDArray[np.float32]  # of length 1, or 0 for an item without links

    @classmethod
    def fit(cls, sequence: Sequence) -> Self:
        """From the links' leading singular vectors but the first, which is popularity."""
        from scipy.sparse import csr_array
        from sklearn.utils.extmath import randomized_svd

        shape = (len(sequence.is_linked),) * 2
        directions = np.zeros((shape[0], _DIMENSIONS), np.float32)
        if np.count_nonzero(sequence.is_linked) > 2 * _DIMENSIONS:
            after, before = (csr_array(way.arrays[::-1], shape) for way in (sequence.after, sequence.before))
            _, sizes, axes = randomized_svd(links := after + before, _DIMENSIONS + 1, n_iter=_ROUNDS, random_state=0)
            places = links @ axes[1:].T / np.sqrt(sizes[1:].clip(min=1e-6))
            directions[:] = places / np.linalg.norm(places, axis=1, keepdims=True).clip(min=1e-9)
        return cls(read_only(directions))

    def describe(self, history: Ints, items: Ints, table: Floats, first: int) -> None:
        """Fill `WIDTH` columns: the items' mean cosines with the history, from short memory to long, and their highest
        with its last few items.
        """
        _describe(self.directions, history, _FADING, items, table, first)


def describe_by_topics(texts: Texts, history: Ints, items: Ints, table: Floats, first: int) -> None:
    """As `ItemMap.describe`. It finds a taste for a genre or a period at a small part of a text filter's cost."""
    directions, places = read_only(texts.topics(np.append(history, items))), np.arange(len(history) + len(items))
    _describe(directions, places[: len(history)], _FADING, places[len(history) :], table, first)


def history_of(profile: Profile) -> Ints:
    """The items that others are compared with, newest first."""
    return profile.items[interest_in(profile) > 0][: -_HISTORY - 1 : -1].astype(np.int64)


@vectorised
def _describe(directions: Floats, newest_first: Ints, fading: Floats, items: Ints, table: Floats, first: int) -> None:
    ways, size = len(fading), directions.shape[1]
    aims, totals = np.zeros((ways + _LAST_FEW, size), np.float32), np.full(ways, 1e-9, np.float32)
    for back, own in enumerate(newest_first):
        for way in range(ways):
            weight = fading[way, back]
            totals[way] += weight
            for axis in range(size if own < len(directions) and weight > 1e-3 else 0):
                aims[way, axis] += weight * directions[own, axis]
        for axis in range(size if back < _LAST_FEW and own < len(directions) else 0):
            aims[ways + back, axis] = directions[own, axis]
    for at, item in enumerate(items):
        for column in range(first, first + ways + 1):
            table[at, column] = 0
        for aim in range(len(aims) if item < len(directions) else 0):
            cosine = np.float32(0)
            for axis in range(size):
                cosine += aims[aim, axis] * directions[item, axis]
            if aim < ways:
                table[at, first + aim] = cosine / totals[aim]
            else:
                table[at, first + ways] = max(table[at, first + ways], cosine)
