"""From scores to an order."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

import numpy as np

from recsys.arrays import Floats, Ints
from recsys.best import best_places
from recsys.model import Reason


@dataclass(slots=True)
class Scorer:
    """A model made ready for one request, or a rule that stands in for one."""

    name: str
    score: Callable[[Ints], Floats]
    explain: Callable[[Ints], list[list[Reason]]] = lambda items: [[] for _ in items]
    candidates: Callable[[Ints, int], Ints] = lambda items, n: items
    link: Callable[[int], str] = lambda cause: "It goes with"  # the words before an item that is given as a reason


@dataclass(slots=True)
class Ranking:
    """Items, best first, each with its score and the scorer that placed it."""

    items: list[int] = field(default_factory=list)
    scores: list[float] = field(default_factory=list)
    scorers: list[Scorer] = field(default_factory=list)

    def take(self, places: list[int]) -> "Ranking":
        if places == list(range(len(self.items))):
            return self
        return Ranking(*([column[place] for place in places] for column in (self.items, self.scores, self.scorers)))  # type: ignore[arg-type]


def order(scorers: Iterable[Scorer], items: Ints, n: int) -> Ranking:
    """The n best of `items`, which ascend, by the first scorer. Those it has no opinion on follow, by the next."""
    ranking = Ranking()
    for scorer in scorers:
        asked = scorer.candidates(items, n - len(ranking.items)) if n < len(items) else items
        places = best_places(scores := scorer.score(asked), n - len(ranking.items))
        if len(places):
            best, placed = scores[places], asked[places]
            if ranking.scores and (top := float(best[0])) >= ranking.scores[-1]:
                best = best.astype(np.float64) + (ranking.scores[-1] - top - 1)  # scores never rise down a list
            ranking.items += placed.tolist()
            ranking.scores += best.tolist()
            ranking.scorers += [scorer] * len(places)
            if len(ranking.items) < n:
                items = np.delete(items, items.searchsorted(placed))
        if len(ranking.items) == n or not len(items):
            break
    return ranking


def diversify(ranking: Ranking, among: Callable[[Ints], Callable[[int], Floats]], diversity: float, n: int) -> Ranking:
    """Maximal marginal relevance (Carbonell and Goldstein 1998): trade score against likeness to earlier picks."""
    if not ranking.items:
        return ranking
    items, scores = np.array(ranking.items), np.array(ranking.scores)
    relevance = (1 - diversity) * (scores - scores.min()) / (np.ptp(scores) or 1)
    similar, likeness, places = among(items), np.zeros(len(items)), []
    for _ in range(min(n, len(items))):
        places.append(place := int(np.argmax(relevance - diversity * likeness)))
        relevance[place] = -np.inf
        if len(places) < n:
            likeness = np.fmax(likeness, similar(place))
    return ranking.take(places)
