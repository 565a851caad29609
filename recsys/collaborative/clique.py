"""Collaborative filtering by a clique of like-minded raters."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from recsys.arrays import Floats, Ints, pick
from recsys.best import top_items
from recsys.collaborative.biases import Biases
from recsys.collaborative.pearson import ask_nearest, find_clique
from recsys.model import Model, ModelSettings, Reason
from recsys.profiles import Interactions, Profile
from recsys.sparse import Rows, add_rows, owners, read_only, spans


class CliqueSettings(ModelSettings):
    size: int = Field(40, ge=1, le=1000, description="Members of a clique, and raters behind a prediction")
    min_common: int = Field(10, ge=2, description="S_min: items in common with a member, for long profiles")
    shrinkage: float = Field(50.0, ge=0, description="A correlation over this many items counts half")
    prior_weight: float = Field(0.7, gt=0, description="What the crowd counts for, beside the neighbours")
    max_neighbours: int = Field(50_000, ge=1, description="Only this many users, the busiest, can be neighbours")
    max_comparisons: int = Field(2_000_000, ge=1, description="Ratings of others that are read to find one clique")


@dataclass(slots=True)
class Neighbourhood:
    """A user's place among the raters."""

    profile: Profile
    weights: Floats  # for each possible neighbour, the shrunk correlation; 0 unless that is positive
    members: Ints  # the clique
    scores: Floats | None = None  # of all items, once they have been asked for


@dataclass(frozen=True)
class Clique(Model[Neighbourhood]):
    """Pearson correlation between users (Resnick et al. 1994; Alspector, Kolcz and Karunanithi 1998).

    Over the n items that the user and v have both rated, w(v) = Pearson's r * n / (n + shrinkage). The clique is the
    `size` users of the highest positive w among those with n >= S_min. With p for `prior_weight`:

    rating(i) = user's mean + (sum of w(v) * (v's rating of i - v's mean) + p * bias of i) / (sum of w(v) + p)
    score(i) = (sum of w(v) * v's strength for i + p * everybody's mean strength for i) / (sum of w(v) + p)

    The rating's sums run over the members who rated i, made up to `size` with its nearest other raters, and a mean is
    a `Biases.level`. The score's run over the whole clique, where a member who has not rated i has strength 0: it
    takes many members to lift an item. Ratings that are all equal have no Pearson's r, so they are correlated about
    the scale's neutral point (Shardanand and Maes 1995). A user with no rating of a known item gets no opinion.
    """

    name: ClassVar[str] = "clique"
    Settings: ClassVar[type[ModelSettings]] = CliqueSettings

    settings: CliqueSettings
    keys: NDArray[np.int64]  # of the possible neighbours, ascending; a neighbour's number is their place here
    levels: NDArray[np.float32]  # each neighbour's `Biases.level`
    raters: Rows  # item -> neighbours, with their ratings
    strengths: Rows  # neighbour -> rated items, with their strengths
    mean_strengths: NDArray[np.float32]  # NaN for an item that nobody has rated
    neutral: float
    biases: Biases

    @classmethod
    def fit(cls, data: Interactions, settings: CliqueSettings) -> Self:
        data = data.where(~np.isnan(data.ratings))
        biases, counts = Biases.fit(data), np.diff(data.starts)
        raters = np.flatnonzero(counts)
        mean_strengths = np.bincount(data.items, data.strengths, data.item_count) / max(len(raters), 1)
        mean_strengths[np.bincount(data.items, minlength=data.item_count) == 0] = np.nan
        if len(raters) > settings.max_neighbours:
            raters = np.argsort(-counts, kind="stable")[: settings.max_neighbours]
        chosen = raters[np.argsort(data.keys[raters])]
        starts, kept = spans(data.starts, chosen)
        items = read_only(data.items.take(kept))
        return cls(
            settings,
            data.keys[chosen],
            read_only(biases.levels(data)[chosen]),
            Rows.of(items, owners(starts), data.ratings.take(kept), data.item_count),
            Rows(read_only(starts), items, read_only(data.strengths.take(kept))),
            read_only(mean_strengths.astype(np.float32)),
            data.weighting.neutral,
            biases,
        )

    def personalise(self, profile: Profile) -> Neighbourhood | None:
        given, weights = self.settings, np.empty(len(self.keys), np.float32)
        limits = given.size, given.min_common, given.max_comparisons, float(given.shrinkage), float(self.neutral)
        place = int(self.keys.searchsorted(profile.key))
        own = place if place < len(self.keys) and self.keys[place] == profile.key else -1
        compared, members = find_clique(
            profile.items, profile.ratings, own, self.mean_strengths, self.raters.arrays, limits, weights
        )
        return Neighbourhood(profile, weights, members) if compared else None

    def score(self, state: Neighbourhood, items: Ints) -> Floats:
        return pick(self._scores(state), items)

    def candidates(self, state: Neighbourhood, items: Ints, n: int) -> Ints:
        return top_items(self._scores(state), items, n)

    def _scores(self, state: Neighbourhood) -> Floats:
        if state.scores is None:
            totals = self.settings.prior_weight * self.mean_strengths
            add_rows(state.members, state.weights[state.members], self.strengths.arrays, totals)
            state.scores = totals / self._total_weight(state)
        return state.scores

    def explain(self, state: Neighbourhood, item: int) -> list[Reason]:
        total = self._total_weight(state)
        reasons = [Reason("popularity", self.settings.prior_weight * float(self.mean_strengths[item]) / total)]
        votes = state.weights[state.members] * self.strengths.column(item, state.members) / total
        for side in (votes[votes > 0], votes[votes < 0]):
            if len(side):
                reasons.append(Reason("neighbours", float(side.sum()), count=len(side)))
        return reasons

    def predict(self, state: Neighbourhood, items: Ints) -> Floats:
        nearness = state.weights.astype(np.float64)
        nearness[state.members] += 1  # no weight is above 1, so members come first
        known = np.flatnonzero(items < len(self.raters))
        asked = items[known].astype(np.int32)
        weights, deviations = sums = np.zeros((2, len(asked)))
        ask_nearest(asked, self.settings.size, nearness, state.weights, self.levels, self.raters.arrays, sums)
        offsets = np.zeros(len(items))
        offsets[known] = (deviations - weights * self.biases.of_items[asked]) / (weights + self.settings.prior_weight)
        return self.biases.predict(self.biases.level(state.profile), items, offsets)

    def _total_weight(self, state: Neighbourhood) -> float:
        return float(sum(state.weights[state.members].tolist())) + self.settings.prior_weight
