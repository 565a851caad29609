"""What item-to-item models share: each item of a history lends its weight to the items that it is linked with."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from recsys.arrays import Bools, Floats, Ints, compiled, pick
from recsys.model import Model, Reason
from recsys.profiles import Interactions, Opinions, Profile
from recsys.weighting import LIKED

MAX_HISTORY = 1000
"""Only a user's newest items count, so that a bot costs no more than a keen person, in training or in a request."""

FAINTEST = 0.02
_LUKEWARM = 0.3


@dataclass(frozen=True)
class Tallies:
    """The history, oldest first, and what it adds up to for every item: a row for each way of weighing it."""

    items: Ints
    weights: Floats
    totals: Floats


@dataclass(frozen=True)
class LinkModel(Model[Tallies]):
    """The first row of the tallies is the score. The others are further evidence for the blend."""

    half_lives: ClassVar[tuple[float, ...]]  # in items back from the newest

    is_linked: Bools  # for each item at the fit

    @property
    def ways(self) -> int:
        """How many rows its tallies have."""
        return len(self.half_lives)

    @abstractmethod
    def tally(self, items: Ints, weights: Floats) -> Floats: ...

    @abstractmethod
    def links_to(self, item: int, items: Ints) -> Floats:
        """What each of `items`, at a weight of 1, adds to the item's score."""

    def weigh(self, profile: Profile, usable: Bools) -> Floats:
        """For each half-life, what is left of each usable item among the newest."""
        return _fading(self.half_lives)[:, -np.count_nonzero(usable) :]

    def personalise(self, profile: Profile) -> Tallies | None:
        items, interest = profile.items[-MAX_HISTORY:], interest_in(profile)[-MAX_HISTORY:]
        usable = (interest > 0) & (items < len(self.is_linked))
        usable[usable] = self.is_linked[items[usable]]
        if not len(items := items[usable]):
            return None
        weights = self.weigh(profile, usable) * interest[usable]
        return Tallies(items, weights, self.tally(items, weights))

    def score(self, state: Tallies, items: Ints) -> Floats:
        return pick(np.where(self.is_linked, state.totals[0], np.nan), items)

    def explain(self, state: Tallies, item: int) -> list[Reason]:
        parts = (state.weights[0] * self.links_to(item, state.items)).tolist()
        return [Reason("item", part, own) for own, part in zip(state.items.tolist(), parts, strict=True) if part]


_FADING: dict[tuple[float, ...], Floats] = {}


def _fading(half_lives: tuple[float, ...]) -> Floats:
    if half_lives not in _FADING:
        fading = np.exp2(-np.arange(MAX_HISTORY)[::-1] / np.array(half_lives)[:, None])
        _FADING[half_lives] = np.where(fading < FAINTEST, 0, fading).astype(np.float32)
    return _FADING[half_lives]


def interest_in(opinions: Opinions) -> NDArray[np.float32]:
    """1 for a liked item. A view or a low rating counts a little, since it still shows what draws the user."""
    is_shunned = (opinions.strengths < 0) & np.isnan(opinions.ratings)
    return np.where(opinions.strengths >= LIKED, np.float32(1), np.float32(_LUKEWARM) * ~is_shunned)


def histories(data: Interactions) -> Interactions:
    """The rows that count."""
    keep = interest_in(data) > 0
    for user in np.flatnonzero(np.diff(data.starts) > MAX_HISTORY).tolist():
        own = keep[data.starts[user] : data.starts[user + 1]]
        own[np.flatnonzero(own)[:-MAX_HISTORY]] = False
    return data.where(keep)


def as_matrix(data: Interactions) -> Any:
    """Users by items, for scipy."""
    from scipy.sparse import csr_array

    return csr_array((interest_in(data), data.items.copy(), data.starts), shape=(data.user_count, data.item_count))


@compiled
def add_links(items: Ints, weights: Floats, links: tuple[Ints, Ints, Floats], totals: Floats) -> None:
    starts, columns, values = links
    for way in range(len(weights)):
        for at in range(len(items)):
            weight = weights[way, at]
            if weight > 0:
                for entry in range(np.uint64(starts[items[at]]), np.uint64(starts[items[at] + 1])):
                    totals[way, np.uint32(columns[entry])] += weight * values[entry]
