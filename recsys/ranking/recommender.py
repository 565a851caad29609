"""The ranking path: which items may be shown, which models answer, and in what order."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from itertools import tee
from typing import Any, Literal

import numpy as np

from recsys.arrays import Floats, Ints, true_places
from recsys.catalogue import EVERYTHING, Catalogue, Selection
from recsys.content.texts import NO_TEXTS
from recsys.errors import InvalidInput
from recsys.model import Model, Reason
from recsys.profiles import Profile
from recsys.ranking.cursor import MAX_DEPTH, decode_cursor, encode_cursor
from recsys.ranking.duplicates import Duplicates
from recsys.ranking.ordering import Ranking, Scorer, diversify, order
from recsys.ranking.spreading import spread
from recsys.registry import MODELS
from recsys.weighting import LIKED

AUTO, NEWEST = "auto", "newest"
Seen = Literal["exclude", "include", "only"]

_LAST_RESORT = "popular"
_CONTEXT_SHARE = 2 / 3
_DIVERSITY_POOL = 5
_SPARE = 2
_LATELY_DISLIKED = 20


@dataclass(slots=True)  # not frozen, which is much slower to build
class Request:
    """What kind of list is wanted. Items are numbers in the catalogue."""

    n: int = 10
    model: str = AUTO
    selection: Selection = EVERYTHING
    seen: Seen = "exclude"
    exclude: Sequence[int] | Ints = ()
    context: tuple[int, ...] = ()
    sent: Sequence[int] = ()  # to the user outside this profile, so that their near-duplicates are folded
    diversity: float = 0.0
    pool: int = 0  # among how many of the best `diversity` chooses; 0 for a few times n
    fold: bool = True  # near-duplicates
    cursor: str | None = None
    backlogs: Mapping[str, float] = field(default_factory=dict)  # see `spread`

    def without(self, items: Sequence[int] | Ints) -> "Request":
        return replace(self, exclude=np.concatenate([self.exclude, items]).astype(np.int64)) if len(items) else self


@dataclass(slots=True)
class Page:
    model: str  # what placed the first item
    ranking: Ranking
    earlier: list[int] | None = None  # the items of the pages before it; None if no page follows

    @property
    def next(self) -> str | None:
        return None if self.earlier is None else encode_cursor([*self.earlier, *self.ranking.items])

    @property
    def is_full_of_opinions(self) -> bool:
        """If so, an item of which nothing is known yet could not enter it."""
        return self.earlier is not None and all(scorer.name != NEWEST for scorer in self.ranking.scorers)


def lately_disliked(profile: Profile) -> list[int]:
    """Their near-duplicates are unwanted too. Those of a liked item may be wanted, as another edition is."""
    disliked: list[int] = profile.items[profile.strengths < 0][-_LATELY_DISLIKED:].tolist()
    return disliked


def check_model(name: str) -> str:
    if name != AUTO and name not in MODELS:
        raise InvalidInput(f"there is no model {name!r}; there are {', '.join([AUTO, *MODELS])}", field="model")
    return name


@dataclass(frozen=True)
class Recommender:
    """Makes lists. Where a model has no opinion, popularity fills in, and after that the newest items."""

    catalogue: Catalogue
    models: Mapping[str, Model[Any]]
    duplicates: Duplicates = field(default=Duplicates(NO_TEXTS))

    def recommend(self, profile: Profile, request: Request) -> Page:
        scorers = self._scorers(profile, request.model)
        if request.context:
            scorers = self._in_context(scorers, request)
        return self.page(scorers, profile, request, request.context)

    def similar(self, item: int, profile: Profile, request: Request) -> Page:
        """Items like this one. The profile only says what to leave out."""

        def scorers() -> Iterator[Scorer]:
            for model in self._chosen(request.model):
                score, explain = partial(model.similar, item), partial(_likeness_to, model, item)
                yield Scorer(model.name, score, explain, partial(model.similar_candidates, item), _is_like)
                yield from (replace(one, link=_is_like) for one in self._personal([model], Profile.liking([item])))
            yield Scorer("tags", partial(self.catalogue.overlap, item))
            yield from self._fallbacks(profile)

        return self.page(scorers(), profile, request, (item, *request.context))

    def rank(self, profile: Profile, items: Ints, model: str = AUTO) -> Page:
        """All of these items, in the order that a list would give them. Numbers past the catalogue's end come last."""
        return self._named(order(self._scorers(profile, model), np.sort(items), len(items)), model)

    def predict(self, profile: Profile, items: Ints, model: str = AUTO) -> Floats:
        """The ratings that the user would give. NaN where nobody has rated anything."""
        ratings, unknown = np.full(len(items), np.nan, np.float32), np.arange(len(items))
        for name in dict.fromkeys([check_model(model), AUTO, _LAST_RESORT]):
            if len(unknown) and (predictor := self.models.get(name)):
                ratings[unknown] = predictor.predict_for(profile, items[unknown])
                unknown = np.isnan(ratings).nonzero()[0]
        return ratings

    def page(self, scorers: Iterator[Scorer], profile: Profile, request: Request, left_out: Sequence[int]) -> Page:
        """The best by these scorers, without the `left_out` items and their near-duplicates."""
        shown = decode_cursor(request.cursor).tolist() if request.cursor else []
        read = profile.items[profile.acted if request.seen == "exclude" else profile.strengths < 0]
        barred, catalogue = [read, shown, left_out, request.exclude], self.catalogue
        if has_companions := catalogue.has_companions:
            barred += catalogue.companions(shown, ("thread", "story")), catalogue.companions(read, ("story",))
        items, n = self._allowed(profile, request, barred), min(request.n, MAX_DEPTH - len(shown))

        def best(count: int) -> Ranking:
            nonlocal scorers
            scorers, again = tee(scorers)
            return order(again, items, count)

        def repeats(found: list[int]) -> set[int]:
            if not request.fold:
                return set()
            return self.duplicates.among(
                found, [*shown, *left_out, *request.sent, *lately_disliked(profile)], catalogue
            )

        wanted = (request.pool or min(n * _DIVERSITY_POOL, n + 500)) if request.diversity else n
        if has_companions or request.backlogs or self.duplicates.are_possible:
            spare = _SPARE + wanted // 16 if self.duplicates.are_likely else 0
            ranking = spread(best, wanted, catalogue, request.backlogs, repeats, spare)
        else:
            ranking = order(scorers, items, wanted)
        if request.diversity:
            ranking = diversify(ranking, self._likeness, request.diversity, n)
        has_more = len(items) > len(ranking.items) == n and len(shown) + n < MAX_DEPTH
        return self._named(ranking, request.model, shown if has_more else None)

    def _allowed(self, profile: Profile, request: Request, barred: Sequence[Sequence[int] | Ints]) -> Ints:
        selected = self.catalogue.allowed(request.selection, time.time())
        if request.seen == "only":
            selected = selected & np.isin(np.arange(len(selected)), profile.items[profile.acted])
        allowed = np.zeros(len(selected) + 1, np.bool_)  # the last stands for all items past the catalogue's end
        allowed[:-1] = selected
        for numbers in barred:
            if len(numbers):
                allowed.put(numbers, False, "clip")
        return true_places(allowed)

    def _chosen(self, name: str) -> list[Model[Any]]:
        return [self.models[name]] if check_model(name) in self.models else []

    def _scorers(self, profile: Profile, model: str) -> Iterator[Scorer]:
        yield from self._personal(self._chosen(model), profile)
        yield from self._fallbacks(profile)

    def _fallbacks(self, profile: Profile) -> Iterator[Scorer]:
        yield from self._personal(self._chosen(_LAST_RESORT), profile)
        yield Scorer(NEWEST, self.freshness)

    @staticmethod
    def _personal(models: Sequence[Model[Any]], profile: Profile) -> Iterator[Scorer]:
        for model in models:
            if (state := model.personalise(profile)) is not None:
                explain, link = partial(_reasons, model, state, profile), partial(_link, profile)
                yield Scorer(model.name, partial(model.score, state), explain, partial(model.candidates, state), link)

    def _in_context(self, scorers: Iterator[Scorer], request: Request) -> Iterator[Scorer]:
        """Mix what goes with the basket into the user's own scores, however long their history is."""
        personal, basket = next(scorers), Profile.liking(request.context)
        for context in self._personal(self._chosen(AUTO), basket):

            def score(items: Ints, context: Scorer = context) -> Floats:
                own = np.nan_to_num(_standardise(personal.score(items)))
                return _CONTEXT_SHARE * _standardise(context.score(items)) + (1 - _CONTEXT_SHARE) * own

            yield Scorer(context.name, score, context.explain, context.candidates)
            break
        yield personal
        yield from scorers

    def freshness(self, items: Ints) -> Floats:
        known = items < len(self.catalogue)
        scores = np.full(len(items), -1.0)
        scores[known] = np.arctan(self.catalogue.dates(items[known]) / 1e9) / np.pi + 0.5
        return scores

    def _likeness(self, items: Ints) -> Callable[[int], Floats]:
        """How alike the item at a place is to each of the others."""
        tables = [model.similar_between(items, items) for model in self._chosen(AUTO)]
        return lambda place: reduce(
            np.fmax, (one[place] for one in tables), self.catalogue.overlap(items[place], items)
        )

    @staticmethod
    def _named(ranking: Ranking, asked: str, earlier: list[int] | None = None) -> Page:
        return Page(ranking.scorers[0].name if ranking.items else asked, ranking, earlier)


def _reasons(model: Model[Any], state: Any, profile: Profile, items: Ints) -> list[list[Reason]]:
    """Being unlike something disliked can add to a score, but nobody would take it for a reason."""
    disliked = set(profile.items[profile.strengths < 0].tolist())
    return [[one for one in reasons if one.item not in disliked] for reasons in model.explain_each(state, items)]


def _link(profile: Profile, cause: int) -> str:
    own = profile.items == cause
    if (profile.strengths[own] >= LIKED).any():
        return "Because you liked"
    return "Because you looked at" if np.isnan(profile.ratings[own]).all() else "Because you rated"


def _is_like(cause: int) -> str:
    return "It is like"


def _likeness_to(model: Model[Any], cause: int, items: Ints) -> list[list[Reason]]:
    return [[Reason("item", likeness, cause)] for likeness in model.similar(cause, items).tolist()]


def _standardise(scores: Floats) -> Floats:
    given = scores[~np.isnan(scores)]
    return (scores - given.mean()) / (given.std() or 1) if len(given) else scores
