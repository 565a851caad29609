"""The default model."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from recsys.arrays import Bools, Floats, Ints, pick
from recsys.blend.debuts import NO_DEBUTS, Debuts
from recsys.blend.evidence import CROWD, LIKENESSES, TEXT, Evidence, Features, Panel, Recipe
from recsys.blend.kernels import joined
from recsys.blend.neighbours import NO_NEIGHBOURS, Neighbours, likeness
from recsys.blend.network import Network
from recsys.blend.ratings import blend_ratings
from recsys.blend.reminders import NO_REMINDERS, Reminders
from recsys.blend.trees import Trees
from recsys.blend.turnover import OVER, revivals
from recsys.content.segments import places_in
from recsys.content.texts import Texts
from recsys.model import Model, ModelSettings, Reason
from recsys.profiles import Interactions, Profile
from recsys.sparse import Rows

CANDIDATES = 100
FREE_SHOWINGS = 2
_SINKING = 0.75  # what each further showing leaves of an item's lead
_VIEWED = "viewed"
_DECLARED_PULLS = {TEXT: 0.5}
_BY_ATTRIBUTES, _NEWCOMER_PULL, _NEWCOMER_ITEMS = "kernel-perceptron", 0.25, 3  # after so many, the pull has faded


def corrected(features: Features, network: Network | None, trees: Trees) -> Floats:
    """The network has learned too little of items without feedback to judge them."""
    scores = features.plain_sum + trees.run(features.table)
    return scores + features.is_old * network.run(features.table) if network else scores


@dataclass(frozen=True)
class Auto(Model[Evidence]):
    """Candidates from a weighted sum of cheap scorers, re-ranked by a network and trees. See docs/blend.md.

    A user with no feedback, declared words or attributes gets no opinion, and so does an item with no feedback or text.
    """

    name: ClassVar[str] = "auto"
    Settings: ClassVar[type[ModelSettings]] = ModelSettings

    panel: Panel
    recipe: Recipe
    trees: Trees
    rating_shares: dict[str, float]
    lead: float  # by how much a list's first item usually outscores the middle candidate
    rating_range: tuple[float, float]
    ignorers: NDArray[np.int64]  # users' keys, ascending
    ignored: Rows  # for each of those, the items that they keep passing over, and how often
    network: Network | None = None
    neighbours: Neighbours = NO_NEIGHBOURS
    reminders: Reminders = NO_REMINDERS
    liveliness: NDArray[np.float32] | None = None  # of each item, where some are over
    debuts: Debuts = NO_DEBUTS

    @classmethod
    def fit(cls, data: Interactions, settings: Any) -> Self:
        raise NotImplementedError("it is made of the other models, by recsys.training.train")

    def with_texts(self, texts: Texts) -> Self:
        return replace(self, panel=self.panel.with_texts(texts))

    def with_arrivals(self, items: Ints, dates: Floats) -> Self:
        """Of these items, whose texts it has been given, those that came after the fit, or just before, may be new."""
        is_later = (items >= self.panel.trends.size) | np.isin(items, self.debuts.items)
        return replace(self, debuts=self.debuts.joined_by(items[is_later], dates[is_later], self.panel.texts))

    def for_searching(self) -> Self:
        """People search for what they have viewed and for what is over, even where lists are done with those."""
        return replace(self, reminders=NO_REMINDERS, liveliness=None, debuts=NO_DEBUTS)

    def personalise(self, profile: Profile) -> Evidence | None:
        extras = _DECLARED_PULLS if profile.likes or profile.dislikes else {}
        if profile.attributes and (left := 1 - np.count_nonzero(profile.strengths > 0) / _NEWCOMER_ITEMS) > 0:
            extras = extras | {_BY_ATTRIBUTES: _NEWCOMER_PULL * left}
        if not extras and not len(profile.items):
            return None
        return Evidence(self.panel, self.recipe, profile, {name: pull * self.lead for name, pull in extras.items()})

    def candidates(self, state: Evidence, items: Ints, n: int) -> Ints:
        ignored, kept = self._passed_over(state.profile)
        return self.shortlist(state, items, max(CANDIDATES, n + n // 2) + len(ignored[kept < 0.5][:CANDIDATES]))

    def shortlist(self, state: Evidence, items: Ints, n: int) -> Ints:
        found = self._best_alive(state, items, n)
        if len(new := self.debuts.items):
            return joined(found, state.best_by(TEXT, new[places_in(items, new) >= 0], n // 4))
        return found

    def _best_alive(self, state: Evidence, items: Ints, n: int) -> Ints:
        if self.liveliness is None:
            return state.shortlist(items, n)
        alive = state.shortlist(items[pick(self.liveliness, items, 1) > OVER], n)
        is_enough = len(alive) >= n and not revivals(self.liveliness, state.profile, self.panel.trends.present)
        return alive if is_enough else joined(alive, state.shortlist(items, n))

    def score(self, state: Evidence, items: Ints) -> Floats:
        return self._score(state, items, state.features(items))

    def _score(self, state: Evidence, items: Ints, features: Features) -> Floats:
        return np.where(features.is_known, self.adjusted(state.profile, items, features), np.float32(np.nan))

    def adjusted(self, profile: Profile, items: Ints, features: Features) -> Floats:
        scores = corrected(features, self.network, self.trees)
        if len(self.debuts.items):
            scores = scores + self._lifts(items, features)
        if self.liveliness is not None:
            heed = 1 - revivals(self.liveliness, profile, self.panel.trends.present)
            scores = scores - 2 * self.lead * heed * (1 - pick(self.liveliness, items, 1))
        return scores - self._sunk(profile, items) + self.reminders.pulls(profile, items)

    def _lifts(self, items: Ints, features: Features) -> Floats:
        return self.debuts.lifts(items, self.recipe.by_text(features.table))

    def predict(self, state: Evidence, items: Ints) -> Floats:
        return self.predict_for(state.profile, items)

    def predict_for(self, profile: Profile, items: Ints) -> Floats:
        """Without the tallies, which only lists need."""
        scorers, shares = self.panel.scorers, self.rating_shares
        ratings = blend_ratings(self.panel, shares, lambda name: scorers[name].personalise(profile), items)
        return ratings.clip(*self.rating_range)

    def similar(self, item: int, items: Ints) -> Floats:
        stored = self.neighbours.likeness(item, items, self.panel.texts)
        return super().similar(item, items) if stored is None else stored

    def similar_between(self, anchors: Ints, items: Ints) -> Floats:
        return likeness(self.panel.scorers.__getitem__, self.panel.trends.trust, anchors, items)

    def similar_candidates(self, item: int, items: Ints, n: int) -> Ints:
        return self.neighbours.candidates(item, items, n, self.panel.texts)

    def explain(self, state: Evidence, item: int) -> list[Reason]:
        return self.explain_each(state, np.array([item]))[0]

    def explain_each(self, state: Evidence, items: Ints) -> list[list[Reason]]:
        """Each scorer's part, in the sum and in its corrections, shared among that scorer's own reasons."""
        features, recipe, width = state.features(items), self.recipe, len(self.recipe.weights)
        moves = np.array([self.trees.contributions(row) for row in features.table])
        if self.network:
            moves += self.network.contributions(features.table) * features.is_old[:, None]
        trust = pick(self.panel.trends.trust, items, 0)[:, None]
        moves[:, :width] += (
            moves[:, recipe.raw : recipe.raw + width] + features.table[:, :width] * recipe.weights * trust
        )
        parts = {name: moves[:, columns].sum(axis=1) for name, columns in recipe.columns.items()}
        for name, pulled in features.parts.items():
            parts[name] = parts.get(name, 0) + pulled
        if len(self.debuts.items):
            parts[TEXT] = parts[TEXT] + self._lifts(items, features)
        parts[_VIEWED] = np.zeros(len(items), np.float32) + self.reminders.pulls(state.profile, items)
        by_cause: list[dict[tuple[Any, ...], Reason]] = [{} for _ in items]
        for name, own_parts in parts.items():
            for place, reasons in self._own_reasons(state, name, items, own_parts > 0):
                own, share = by_cause[place], float(own_parts[place]) / (sum(one.weight for one in reasons) or 1)
                for one in reasons:
                    one.weight *= share
                    if (first := own.setdefault((one.kind, one.item, one.count, one.word), one)) is not one:
                        first.weight += one.weight
        return [
            [*own.values(), Reason("baseline", score - sum([one.weight for one in own.values()]))]
            for own, score in zip(by_cause, self._score(state, items, features).tolist(), strict=True)
        ]

    def _own_reasons(self, state: Evidence, name: str, items: Ints, asked: Bools) -> Iterator[tuple[int, list[Reason]]]:
        """The places of those asked about, each with what speaks for the item in this scorer's view."""
        if name == CROWD:
            yield from ((place, [Reason("popularity", 1)]) for place in np.flatnonzero(asked).tolist())
        elif name == _VIEWED:
            yield from ((place, [Reason("item", 1, int(items[place]))]) for place in np.flatnonzero(asked).tolist())
        elif name not in LIKENESSES and asked.any() and (own := state.state(name)) is not None:
            model = self.panel.scorers[name]
            places = np.flatnonzero(asked & ~np.isnan(model.score(own, items)))
            for place, reasons in zip(places.tolist(), model.explain_each(own, items[places]), strict=True):
                yield place, [one for one in reasons if one.weight > 0 and one.kind != "baseline"]

    def _passed_over(self, profile: Profile) -> tuple[Ints, Floats]:
        """The items that the user has been shown again and again and has still not touched, and what each keeps."""
        place = int(self.ignorers.searchsorted(profile.key)) if len(self.ignorers) else 0
        if place == len(self.ignorers) or self.ignorers[place] != profile.key:
            return self.ignored.columns[:0], self.ignored.values[:0]
        items, showings = self.ignored.row(place)
        untouched = ~np.isin(items, profile.items)
        return items[untouched], _SINKING ** (showings[untouched] - FREE_SHOWINGS)

    def _sunk(self, profile: Profile, items: Ints) -> Floats | float:
        ignored, kept = self._passed_over(profile)
        if not len(ignored):
            return 0
        places = ignored.searchsorted(items).clip(max=len(ignored) - 1)
        return np.where(ignored[places] == items, 2 * self.lead * (1 - kept[places]), 0).astype(np.float32)
