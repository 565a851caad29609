"""What people have liked lately."""

import math
import time
from dataclasses import dataclass
from itertools import pairwise
from typing import ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from recsys.arrays import Bools, Floats, Ints, pick
from recsys.best import top_items
from recsys.collaborative.biases import Biases
from recsys.collaborative.ranks import discounts
from recsys.model import Model, ModelSettings, Reason
from recsys.profiles import Interactions, Profile

DAY = 86_400.0
HALF_LIVES = (math.inf, 1024.0, 256.0, 64.0, 16.0, 4.0, 1.0)  # in days; no shorter, since one fit serves for a day
USUAL_HALF_LIFE = 30.0
LARGEST_VOTE = 2.0
LASTING_SHARE = 1e-4
"""The part of a vote that never decays, which keeps long-forgotten items in order."""

TRIAL_PERIODS = (0.85, 0.9, 0.95, 1.0)
"""Quantiles of the votes' times. Several periods keep one lucky day from deciding."""

FEWEST_JUDGES = 50
_OUTSIZED_SHARE, _OUTSIZED_TIMES = 0.05, 20  # of all rows, and of the middle user's


class PopularSettings(ModelSettings):
    half_life_days: float | None = Field(None, gt=0, allow_inf_nan=False, description="Unset: found from the data")


@dataclass(frozen=True)
class Popular(Model[Profile]):
    """The same list for everybody, and the fallback of all other models: it has an opinion on any user and item.

    score(i) = sum over users of min(strength, 2) * 0.5 ** (age / half-life), for strengths above 0

    Ratings are predicted from `Biases`.
    """

    name: ClassVar[str] = "popular"
    Settings: ClassVar[type[ModelSettings]] = PopularSettings

    scores: NDArray[np.float32]
    half_life_days: float | None  # None: no decay
    biases: Biases

    @classmethod
    def fit(cls, data: Interactions, settings: PopularSettings) -> Self:
        votes = data.where(data.strengths > 0)
        half_life = settings.half_life_days or _best_half_life(votes)
        scores = _tally(votes, _ages(votes), half_life).astype(np.float32)
        return cls(scores, half_life if math.isfinite(half_life) else None, Biases.fit(data))

    def personalise(self, profile: Profile) -> Profile:
        return profile

    def score(self, state: Profile, items: Ints) -> Floats:
        return pick(self.scores, items, 0)

    def candidates(self, state: Profile, items: Ints, n: int) -> Ints:
        """An item that came after the fit is behind all others."""
        return best if len(best := top_items(self.scores, items, n)) == n else items

    def explain(self, state: Profile, item: int) -> list[Reason]:
        return [Reason("popularity", float(self.score(state, np.array([item]))[0]))]

    def predict(self, state: Profile, items: Ints) -> Floats:
        return self.biases.predict(self.biases.level(state), items)


def present(data: Interactions) -> float:
    """A high quantile of the users' newest times, so that nobody's wrong clock sets it. NaN if nothing is dated."""
    newest = data.times[data.starts[1:][np.diff(data.starts) > 0] - 1]
    newest = newest[~np.isnan(newest)]
    if 2 * len(past := newest[newest < time.time() + DAY]) > len(newest):  # or else it is our own clock that is wrong
        newest = past
    return float(np.quantile(newest, 0.99, method="lower")) if len(newest) else math.nan


def is_ordinary(users: Ints) -> Bools:
    """For each row, whether its user has no outsized share. A crawler's burst must not pass for the latest weeks."""
    counts = np.bincount(users)
    usual = np.median(counts[counts > 0]) if np.count_nonzero(counts) >= FEWEST_JUDGES else np.inf
    return np.asarray(counts <= max(_OUTSIZED_SHARE * len(users), _OUTSIZED_TIMES * usual))[users]


def _ages(votes: Interactions) -> Floats:
    return np.maximum(present(votes) - votes.times, 0) / DAY


def _tally(votes: Interactions, ages: Floats, half_life: float) -> Floats:
    freshness = np.maximum(np.exp2(-ages / half_life), LASTING_SHARE)
    undated = np.isnan(ages)
    freshness[undated] = 1 if undated.all() else freshness[~undated].mean()
    weights = np.minimum(votes.strengths, LARGEST_VOTE) * freshness
    return np.asarray(np.bincount(votes.items, weights, votes.item_count), np.float64)


def _best_half_life(votes: Interactions) -> float:
    """The one under which earlier votes rank the next ones highest, with an equal say for each user."""
    times = votes.times[~np.isnan(votes.times) & is_ordinary(votes.users)]
    if not len(times):
        return math.inf
    gains, judges = np.zeros(len(HALF_LIVES)), 0
    for start, end in pairwise(np.quantile(times, TRIAL_PERIODS)):
        earlier, later = votes.where(~(votes.times > start)), votes.where((votes.times > start) & (votes.times <= end))
        ages, vote_counts = _ages(earlier), np.diff(later.starts)
        say = 1 / vote_counts[later.users]
        gains += [say @ discounts(_tally(earlier, ages, half_life), later.items) for half_life in HALF_LIVES]
        judges += int(np.count_nonzero(vote_counts))
    return HALF_LIVES[gains.argmax()] if judges >= FEWEST_JUDGES else USUAL_HALF_LIFE
