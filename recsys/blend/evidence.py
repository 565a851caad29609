"""What the scorers say of a user and some items, as features on scales that hold from one user to the next."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import accumulate
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from recsys.arrays import Bools, Floats, Ints, pick
from recsys.best import best_places, top_items
from recsys.blend.item_map import ItemMap, describe_by_topics, history_of
from recsys.blend.kernels import add_facts, gather, joined, leading, nearness, standardise
from recsys.blend.kindred import Kindred
from recsys.blend.network import ABSENT
from recsys.blend.trends import Trends
from recsys.collaborative.item_links import LinkModel, interest_in
from recsys.content.filters import TextModel
from recsys.content.segments import places_in
from recsys.content.texts import Texts
from recsys.model import Model
from recsys.profiles import Profile

CROWD, TEXT, HABIT = "popular", "latent", "repeat"
KINDRED, LATELY, NEAREST = LIKENESSES = "kindred-words", "recent-words", "nearest-words"

_FAVOURITES, _RECENT_ITEMS, _NEAR_ITEMS = 40, 10, 100
_TRENDING = 12
_BORROWED, _HABITUAL = 3, 4  # put these scores on about the scale of a standardised one


@dataclass(frozen=True)
class Recipe:
    """Which scorers are asked, and their weights in the plain sum that the network and the trees correct."""

    tallied: dict[str, list[float]]  # scorers that rate every item at once, with a weight for each of their rows
    pulls: dict[str, float]  # those that rate only the candidates
    for_new_items: dict[str, float]  # in place of `pulls`, for items that had no feedback at the fit

    def by_text(self, table: Floats) -> Floats:
        """From rows of features, the measured text scores, which items without feedback get, or NaN."""
        scores = table[:, self.columns[TEXT].start]
        return np.where(scores == ABSENT, np.float32(np.nan), scores)

    def with_pull(self, name: str, pull: float) -> Self:
        return replace(self, pulls=self.pulls | {name: pull})

    @cached_property
    def weights(self) -> NDArray[np.float32]:
        return np.array([weight for row in self.tallied.values() for weight in row], np.float32)

    @cached_property
    def columns(self) -> dict[str, slice]:
        """Each scorer's place in a row of features.

        A row has the tallies over their tops, the item's and the user's facts, the pulls, the raw tallies, and the
        nearness on the map and by topics.
        """
        columns, at = {}, 0
        for name, rows in self.tallied.items():
            columns[name], at = slice(at, at + len(rows)), at + len(rows)
        others = enumerate(self.pulls | self.for_new_items, at + Trends.WIDTH)
        return columns | {name: slice(at, at + 1) for at, name in others}

    @cached_property
    def raw(self) -> int:
        """The column of the first raw tally."""
        return len(self.weights) + Trends.WIDTH + len(self.pulls | self.for_new_items)


@dataclass(frozen=True)
class Panel:
    scorers: dict[str, Model[Any]]
    trends: Trends
    texts: Texts
    yardstick: NDArray[np.int64]  # items against whose scores each user's scores are measured
    kindred: Kindred
    item_map: ItemMap | None = None  # only where there is a network to read it
    compares_topics: bool = False  # likewise, and only if the texts have topics

    def with_texts(self, texts: Texts) -> Self:
        return replace(self, texts=texts, scorers={name: one.with_texts(texts) for name, one in self.scorers.items()})


@dataclass(frozen=True)
class Features:
    """A row for each item, and the plain sum in parts: the tallies' together, and each other scorer's."""

    table: Floats
    crowd: Floats
    parts: dict[str, Floats]
    is_known: Bools
    is_old: Bools  # whether the item had feedback at the fit

    @property
    def plain_sum(self) -> Floats:
        return sum(self.parts.values(), self.crowd)


class Evidence:
    """`extras` are pulls for this user alone, of which the network and the trees know nothing."""

    def __init__(self, panel: Panel, recipe: Recipe, profile: Profile, extras: dict[str, float] | None = None) -> None:
        self.panel, self.recipe, self.profile, self.extras = panel, recipe, profile, extras or {}
        self._states: dict[str, Any] = {}
        trends, self._tallies = panel.trends, [rows for name in recipe.tallied for rows in self._tally(name)]
        self._firsts = list(accumulate(map(len, self._tallies[:-1]), initial=0))
        self._leaders: Ints | None = None
        if len(recipe.weights) == len(trends.popularity):  # nothing personal is tallied
            self._tops, self.rough, self._leaders = trends.for_everybody(recipe.weights)
        else:
            self._tops, self.rough = trends.add_up(self._tallies, recipe.weights, profile.items)

    def state(self, name: str) -> Any:
        if name not in self._states:
            self._states[name] = self.panel.scorers[name].personalise(self.profile)
        return self._states[name]

    def shortlist(self, items: Ints, n: int) -> Ints:
        """The n best of `items` by the tallies, with the best by their text and by habit. Ascending.

        Those that the user has only viewed would crowd out the others, so the best and the latest of them come on top.
        """
        items = items.astype(np.int64, copy=False)
        if self.profile.acted.all():
            return self._best(items, n)
        places = places_in(items, self.profile.items[~self.profile.acted])
        viewed = items[places := places[places >= 0]]
        best = joined(top_items(self.rough, np.sort(viewed), n // 4), viewed[-(n // 4) :])
        return joined(self._best(np.delete(items, places), n), best)

    def _best(self, items: Ints, n: int) -> Ints:
        found = leading(self.rough, items, n, self._leaders)
        if len(found) == n:  # whoever comes back after a while should meet what is new, whatever the sum says
            found = joined(found, self.panel.trends.trending(items, _TRENDING))
        asked = {*self.recipe.pulls, *self.extras, *(self.recipe.for_new_items if len(found) < n else ())}
        for name in (TEXT, HABIT):
            if name in asked:
                found = joined(found, self.best_by(name, items, max(n // 2, n - len(found))))
        return found

    def best_by(self, name: str, items: Ints, n: int) -> Ints:
        if not len(items) or (state := self.state(name)) is None:
            return items[:0]
        model = self.panel.scorers[name]
        own = model.candidates(state, items, n)
        return own[best_places(model.score(state, own), n)]

    def features(self, items: Ints) -> Features:
        recipe, trends, items = self.recipe, self.panel.trends, items.astype(np.int64, copy=False)
        panel, mapped = self.panel, recipe.raw + len(self._tops)
        width = mapped + ItemMap.WIDTH * (bool(panel.item_map) + panel.compares_topics)
        table = np.full((len(items), width), ABSENT, np.float32)
        for rows, first in zip(self._tallies, self._firsts, strict=True):
            gather(rows, trends.places, items, first, recipe.raw, self._tops, table)
        add_facts(self._tops, self.rough, trends.facts, trends.of_user(self.profile), items, table)
        if panel.item_map:
            panel.item_map.describe(self._history, items, table, mapped)
        if panel.compares_topics:
            describe_by_topics(panel.texts, self._history, items, table, width - ItemMap.WIDTH)
        is_old = table[:, len(self._tops)] > 0
        parts, is_known = {}, is_old.copy()
        asked = recipe.pulls | ({} if is_old.all() else recipe.for_new_items)
        for name in asked | self.extras:
            scores = self._measured(name, items)
            pulls: Floats | np.float32 = np.float32(recipe.pulls.get(name, np.nan))
            if recipe.for_new_items and name != HABIT:
                pulls = np.where(is_old, pulls, np.float32(recipe.for_new_items.get(name, np.nan)))
            has_opinion = (part := scores * pulls) == part
            if name in asked:
                np.copyto(table[:, recipe.columns[name].start], scores, where=has_opinion)
            parts[name], is_known = np.where(has_opinion, part, np.float32(0)), is_known | has_opinion
            if name in self.extras:
                parts[name] += np.nan_to_num(scores) * np.float32(self.extras[name])
                is_known |= scores == scores
        return Features(table, np.where(is_old, pick(self.rough, items), np.float32(0)), parts, is_known, is_old)

    @cached_property
    def _history(self) -> Ints:
        return history_of(self.profile)

    def _tally(self, name: str) -> list[Floats]:
        model, trends = self.panel.scorers[name], self.panel.trends
        if not isinstance(model, LinkModel):
            is_only_now = len(self.recipe.tallied[name]) == len(trends.popularity)
            return [trends.narrow_popularity, *([] if is_only_now else [trends.around_last_visit(self.profile)])]
        if (state := self.state(name)) is None:
            return [np.zeros((model.ways, len(trends.columns)), np.float32)]
        return [trends.narrow(model.tally(state.items, state.weights))]

    def _measured(self, name: str, items: Ints) -> Floats:
        score: Callable[[Ints], Floats]
        if name == KINDRED:
            return self._borrowed(items)
        if name in LIKENESSES:
            score = partial(self._nearness, *self._anchors(name))
        elif (state := self.state(name)) is not None:
            score = partial(self.panel.scorers[name].score, state)
        else:
            return np.full(len(items), np.nan, np.float32)
        if name == HABIT:
            return _HABITUAL * np.log1p(score(items))
        is_of_text = name in LIKENESSES or isinstance(self.panel.scorers[name], TextModel)
        yardstick = self.panel.yardstick if is_of_text else self._favourites
        standardise(scores := score(np.concatenate([items, yardstick])).astype(np.float32), len(items))
        return scores[: len(items)]

    @cached_property
    def _favourites(self) -> Ints:
        """The best by the tallies, of all that the user doesn't have."""
        rough = self.rough.copy()
        rough[self.profile.items[self.profile.items < len(rough)]] = np.nan
        return top_items(rough, np.arange(len(rough)), _FAVOURITES)

    def _borrowed(self, items: Ints) -> Floats:
        scores, texts = np.full(len(items), np.nan, np.float32), self.panel.texts
        asked = texts.has_text(items)
        if KINDRED not in self.recipe.pulls:
            asked &= pick(self.panel.trends.trust, items, 0) == 0
        scores[asked] = _BORROWED * self.panel.kindred.borrow(texts, self.rough, items[asked])
        return scores

    def _anchors(self, name: str) -> tuple[Ints, Floats]:
        """The user's items whose words count, and how much."""
        count, fading = (_RECENT_ITEMS, 0.8) if name == LATELY else (_NEAR_ITEMS, 1.0)
        interest = interest_in(self.profile)[-count:]
        return self.profile.items[-count:], interest * fading ** np.arange(len(interest))[::-1]

    def _nearness(self, anchors: Ints, weights: Floats, items: Ints) -> Floats:
        texts = self.panel.texts
        rows = texts.rows(np.concatenate([anchors, items]), "tfidf")
        return nearness(rows.arrays, weights.astype(np.float32), texts.term_count)
