"""What item-to-item models share: each item of a history lends its weight to the items that it is linked with."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from recsys.arrays import Bools, Floats, Ints, compiled, pick
from recsys.best import top_items
from recsys.model import Model, Reason
from recsys.profiles import Interactions, Opinions, Profile
from recsys.sparse import add_rows
from recsys.weighting import LIKED

MAX_HISTORY = 1000
"""Only a user's newest items count, so that a bot costs no more than a keen person, in training or in a request."""

FAINTEST = 0.02
_LUKEWARM = 0.3


@dataclass(slots=True)
class History:
    """The user's items that count, oldest first, with a row of weights for each way of weighing them."""

    items: Ints
    weights: Floats
    scores: Floats | None = None  # of all items, once they have been asked for


@dataclass(frozen=True)
class LinkModel(Model[History]):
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

    def reweigh(self, weights: Floats, times: Floats) -> None:
        """A model can change the weights by the items' times."""

    def personalise(self, profile: Profile) -> History | None:
        places, weights = _weigh(profile.items, interest_in(profile), self.is_linked, _fading(self.half_lives))
        if not len(places):
            return None
        self.reweigh(weights, profile.times.take(places))
        return History(profile.items.take(places), weights)

    def score(self, state: History, items: Ints) -> Floats:
        return pick(self._scores(state), items)

    def candidates(self, state: History, items: Ints, n: int) -> Ints:
        return top_items(self._scores(state), items, n)

    def _scores(self, state: History) -> Floats:
        if state.scores is None:
            state.scores = self.tally(state.items, state.weights[:1])[0]
            state.scores += self._blanks
        return state.scores

    @cached_property
    def _blanks(self) -> Floats:
        return np.where(self.is_linked, np.float32(0), np.float32(np.nan))

    def explain(self, state: History, item: int) -> list[Reason]:
        parts = (state.weights[0] * self.links_to(item, state.items)).tolist()
        return [Reason("item", part, own) for own, part in zip(state.items.tolist(), parts, strict=True) if part]


@cache
def _fading(half_lives: tuple[float, ...]) -> Floats:
    """For each half-life, what is left of an item so many places back."""
    fading = np.exp2(-np.arange(MAX_HISTORY) / np.array(half_lives)[:, None])
    return np.where(fading < FAINTEST, 0, fading).astype(np.float32)


@compiled
def _weigh(items: Ints, interest: Floats, is_linked: Bools, fading: Floats) -> tuple[Ints, Floats]:
    """The places of the usable items among the newest, and their weights."""
    places, count = np.empty(min(len(items), MAX_HISTORY), np.int64), 0
    for place in range(len(items) - len(places), len(items)):
        if interest[place] > 0 and items[place] < len(is_linked) and is_linked[items[place]]:
            places[count], count = place, count + 1
    weights = np.empty((len(fading), count), np.float32)
    for way in range(len(fading)):
        for at in range(count):
            weights[way, at] = fading[way, count - 1 - at] * interest[places[at]]
    return places[:count], weights


def interest_in(opinions: Opinions) -> NDArray[np.float32]:
    """1 for a liked item. A view or a low rating counts a little, since it still shows what draws the user."""
    _fill_interest(opinions.strengths, opinions.ratings, interest := np.empty(len(opinions.items), np.float32))
    return interest


@compiled
def _fill_interest(strengths: Floats, ratings: Floats, interest: Floats) -> None:
    for at in range(len(interest)):
        is_shunned = strengths[at] < 0 and np.isnan(ratings[at])
        interest[at] = 1 if strengths[at] >= LIKED else 0 if is_shunned else _LUKEWARM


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
    for way in range(len(weights)):
        add_rows(items, weights[way], links, totals[way])
