"""Measuring models through the ranking path, against feedback that they were not fitted on."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from recsys.arrays import Floats, Ints
from recsys.catalogue import Catalogue
from recsys.dataset import Dataset
from recsys.evaluation import measures
from recsys.evaluation.measures import Estimate
from recsys.model import Model
from recsys.profiles import Profile
from recsys.ranking.recommender import AUTO, Recommender, Request
from recsys.weighting import LIKED

MAX_USERS = 2000


@dataclass(frozen=True)
class Judge:
    """A user as they were known, and what they went on to do."""

    profile: Profile
    liked: Ints  # only those that a list could have held
    rated: Ints
    ratings: Floats


@dataclass(frozen=True)
class Panel:
    """The users on whom every model is measured: those with known feedback who went on to like or rate something."""

    known: Dataset
    judges: list[Judge]
    catalogue: Catalogue

    @classmethod
    def of(cls, known: Dataset, hidden: Dataset, max_users: int = MAX_USERS, seed: int = 0) -> Self:
        """`known` and `hidden` number their users and items alike, as `Dataset.where` leaves them."""
        judges: list[Judge] = []
        returning = np.flatnonzero((np.diff(known.starts) > 0) & (np.diff(hidden.starts) > 0))
        only_views = not (known.interactions.acted.any() or hidden.interactions.acted.any())
        for user in np.random.default_rng(seed).permutation(returning).tolist():
            if len(judges) == max_users:
                break
            before, after = known.profile(user), hidden.profile(user)
            liked = (only_views | (after.strengths >= LIKED)) & ~np.isin(after.items, before.items[before.acted])
            rated = ~np.isnan(after.ratings) & ~np.isin(after.items, before.items[~np.isnan(before.ratings)])
            if liked.any() or rated.any():
                judges.append(Judge(before, after.items[liked], after.items[rated], after.ratings[rated]))
        return cls(known, judges, Catalogue(map(str, range(known.item_count))))

    def measure(self, models: Mapping[str, Model[Any]], name: str, n: int = 10) -> dict[str, Estimate]:
        """A measure that nobody can be judged on is left out."""
        recommender = Recommender(self.catalogue, models)
        found = self._lists(recommender, Request(n=n, model=name))
        if name == AUTO or type(models[name]).predict is not Model.predict:
            found |= self._ratings(recommender, name)
        return {measure: found[measure] for measure in measures.LABELS if measure in found}

    def hears_from(self, models: Mapping[str, Model[Any]], name: str) -> bool:
        """Whether the model has an opinion for anybody. If not, all its lists are what fills in for it."""
        recommender, request = Recommender(self.catalogue, models), Request(n=1, model=name)
        profiles = (judge.profile for judge in self.judges if models[name].personalise(judge.profile) is not None)
        return any(recommender.recommend(profile, request).model == name for profile in profiles)

    def _lists(self, recommender: Recommender, request: Request) -> dict[str, Estimate]:
        if not (judges := [judge for judge in self.judges if len(judge.liked)]):
            return {}
        lists, hits = np.full((len(judges), request.n), -1), np.zeros((len(judges), request.n), np.bool_)
        for row, judge in enumerate(judges):
            items = recommender.recommend(judge.profile, request).ranking.items
            lists[row, : len(items)] = items
            hits[row] = np.isin(lists[row], judge.liked)
        by_user = measures.accuracy(hits, np.array([len(judge.liked) for judge in judges]))
        everybody = np.count_nonzero(np.diff(self.known.starts)) + 1
        audiences = np.bincount(self.known.interactions.items, minlength=self.known.item_count) + 1
        bits, filled = np.log2(everybody / audiences[lists]), lists >= 0
        return {measure: measures.mean(values) for measure, values in by_user.items()} | {
            "coverage": measures.coverage(lists, self.known.item_count),
            "novelty": measures.mean((bits * filled).sum(axis=1) / filled.sum(axis=1).clip(min=1), np.log2(everybody)),
        }

    def _ratings(self, recommender: Recommender, name: str) -> dict[str, Estimate]:
        judges = [judge for judge in self.judges if len(judge.rated)]
        errors = [recommender.predict(judge.profile, judge.rated, name) - judge.ratings for judge in judges]
        if not (errors := [given for own in errors if len(given := own[~np.isnan(own)].astype(np.float64))]):
            return {}
        squares, counts = np.array([own @ own for own in errors]), np.array([len(own) for own in errors])
        scale = self.known.weighting.scale
        return {"rmse": measures.root_mean_square(squares, counts, scale.high - scale.low)}


def measure(
    models: Mapping[str, Model[Any]],
    known: Dataset,
    hidden: Dataset,
    names: Iterable[str] | None = None,
    n: int = 10,
    max_users: int = MAX_USERS,
    seed: int = 0,
) -> dict[str, dict[str, Estimate]]:
    """By model and by measure, for `names`, or else for `auto` and each model that has an opinion for anybody."""
    panel = Panel.of(known, hidden, max_users, seed)
    if names is None:
        names = [AUTO, *(name for name in models if name != AUTO and panel.hears_from(models, name))]
    return {name: panel.measure(models, name, n) for name in names}
