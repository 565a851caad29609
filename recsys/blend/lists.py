"""What the blend learns from: the candidates for many questions, with their grades."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from recsys.arrays import Bools, Floats, Ints
from recsys.blend.kernels import gains

_USUAL_ROWS, _LEAST_CHANCE = 25, 0.12


@dataclass(frozen=True)
class Lists:
    """Question after question. The loss is the cross-entropy of a softmax over each one's rows (Cao et al. 2007)."""

    features: Floats
    grades: Floats  # from 0 to 1; each question has one above 0
    scores: Floats
    is_old: Bools
    sizes: Ints  # this and the rest are by question
    weights: Floats
    users: Ints

    @cached_property
    def starts(self) -> Ints:
        return np.append(0, self.sizes.cumsum())

    @cached_property
    def wanted(self) -> Floats:
        """A question with many answers counts for more, but not in proportion."""
        say: Floats = self.weights / self.weights.mean() / np.sqrt(self.sums(self.grades))
        return self.grades * say.repeat(self.sizes)

    def sums(self, values: Floats | Ints) -> Any:
        return np.add.reduceat(values, self.starts[:-1])

    def chances(self, scores: Floats) -> Floats:
        odds = np.exp(scores - np.maximum.reduceat(scores, self.starts[:-1]).repeat(self.sizes))
        return np.asarray(odds / self.sums(odds).repeat(self.sizes))

    def loss(self, scores: Floats) -> float:
        return float(self.losses(scores).sum())

    def losses(self, scores: Floats) -> Floats:
        return np.asarray(-self.sums(self.wanted * np.log(self.chances(scores) + 1e-30)))

    def gain(self, scores: Floats) -> float:
        return float(self.gains(scores).sum())

    def gains(self, scores: Floats) -> Floats:
        return np.asarray(self.weights * gains(scores.astype(np.float32, copy=False), self.grades, self.starts))

    def as_log_odds(self) -> tuple[Self, float]:
        """With the scores times the factor that fits best, and that factor."""
        from scipy.optimize import minimize_scalar

        found = minimize_scalar(lambda by: self.loss(by * self.scores), bounds=(0.1, 20), options={"xatol": 0.05})
        return replace(self, scores=self.scores * np.float32(found.x)), float(found.x)

    def folds(self, count: int) -> Ints:
        """For each row, which of `count` groups its user is in."""
        return np.asarray(np.unique(self.users, return_inverse=True)[1] % count).repeat(self.sizes)

    def where(self, rows: Bools) -> Self:
        sizes = self.sums(rows.astype(np.int64))
        by_question = sizes[sizes > 0], self.weights[sizes > 0], self.users[sizes > 0]
        return type(self)(self.features[rows], self.grades[rows], self.scores[rows], self.is_old[rows], *by_question)

    def thinned(self, among: Bools, seed: int) -> Self:
        """Unlikely candidates teach little, so a few stand for them all. The scores must be log-odds."""
        chances = np.where(self.grades > 0, 1, (_USUAL_ROWS * self.chances(self.scores)).clip(_LEAST_CHANCE, 1))
        is_drawn = np.random.default_rng(seed).random(len(chances)) < chances
        return replace(self, scores=self.scores - np.log(chances, dtype=np.float32)).where(among & is_drawn)
