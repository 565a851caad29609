"""Matrix factorisation of implicit feedback, with settings that follow the data."""

from dataclasses import dataclass, replace
from functools import cache
from typing import ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from recsys.arrays import Bools, Floats, Ints, pick
from recsys.collaborative.factors import Recipe, Taste, both_ways, factorise, fold_in, whiten
from recsys.collaborative.ranks import discounts
from recsys.model import Model, ModelSettings, Reason
from recsys.profiles import Interactions, Profile
from recsys.sparse import kept_starts

HALF_TRUSTED = 5
"""The cosine with an item that this many users like counts half."""

FAINTEST_ITEM = 1e-4
MOST_CELLS = 2**26  # of item factors, which every serving process maps
MOST_WORK = 1.7e9  # users and items times the factors squared, to which a fit's time is proportional
FEWEST_JUDGES, MOST_JUDGES = 100, 1000
HELD_OUT_SHARE = 0.2
TRIAL_ITERATIONS = 5
MOST_STEPS = 3
MOST_OPINIONS = 3000  # of one user, the newest, that a request reads
_JUDGES_AT_ONCE = 50

FADED = 0.05
"""Vectors this small are on their way to 0, however well they rank after a trial's few iterations."""

CAUTION = 1.01
"""Of two trials that are this close, the more regularised one wins."""

Question = tuple[Ints, Floats, Ints]
"""A user's known items, their strengths, and the held-out likes."""


class AlsSettings(ModelSettings):
    """What is left unset is found from the data."""

    factors: int | None = Field(None, ge=1, le=1024)
    alpha: float | None = Field(None, gt=0, allow_inf_nan=False, description="Confidence per unit of strength")
    regularisation: float | None = Field(None, gt=0, allow_inf_nan=False)
    iterations: int = Field(12, ge=1)
    seed: int = Field(0, ge=0)


@dataclass(frozen=True)
class Als(Model[Taste]):
    """Alternating least squares (Hu, Koren and Volinsky 2008), with the user folded in from their live profile.

    score(i) = x . y(i), where x and y minimise the sum over all users and items of
    (1 + alpha * |strength|) * ([strength > 0] - x . y) ** 2, plus regularisation * (|x| ** 2 + |y| ** 2)

    An item that nobody likes gets no opinion, and neither does a user who likes no item that the model knows.
    """

    name: ClassVar[str] = "als"
    Settings: ClassVar[type[ModelSettings]] = AlsSettings

    recipe: Recipe
    vectors: NDArray[np.float32]  # whitened, which changes no score and makes the fold-in cheap
    scales: NDArray[np.float32]  # vectors * scales has the true lengths and angles
    norms: NDArray[np.float32]  # NaN for an item without an opinion
    trust: NDArray[np.float32]

    @classmethod
    def fit(cls, data: Interactions, settings: AlsSettings) -> Self:
        fans = np.bincount(data.items[data.strengths > 0], minlength=data.item_count)
        recipe = _first_guess(data, fans, settings)
        if not fans.any():
            return cls(recipe, np.zeros((0, 0), np.float32), *np.zeros((3, 0), np.float32))
        if settings.regularisation is None:
            recipe = replace(recipe, regularisation=_best_regularisation(data, recipe))
        vectors, scales = whiten(factorise(*both_ways(data, data.strengths != 0), recipe), recipe.regularisation)
        norms = np.linalg.norm(vectors * scales, axis=1)
        norms[(fans == 0) | (norms <= FAINTEST_ITEM * norms.max())] = np.nan  # such a vector is rounding noise
        return cls(recipe, vectors, scales, norms, (fans / (fans + HALF_TRUSTED)).astype(np.float32))

    def personalise(self, profile: Profile) -> Taste | None:
        usable = ((profile.strengths != 0) & (pick(self.norms, profile.items) > 0)).nonzero()[0][-MOST_OPINIONS:]
        strengths = profile.strengths[usable]
        if not (strengths > 0).any():
            return None
        return fold_in(self.vectors, profile.items[usable], strengths, self.recipe.alpha)

    def score(self, state: Taste, items: Ints) -> Floats:
        return self._products(state.vector, items)

    def explain(self, state: Taste, item: int) -> list[Reason]:
        parts = state.pulls * (self.vectors[state.items] @ self.vectors[item])
        return [Reason("item", part, own) for part, own in zip(parts.tolist(), state.items.tolist(), strict=True)]

    def similar(self, item: int, items: Ints) -> Floats:
        if item >= len(self.norms) or np.isnan(self.norms[item]):
            return super().similar(item, items)
        direction = self.vectors[item] * self.scales**2 / self.norms[item]
        return self._products(direction, items) * pick(self.trust / self.norms, items)

    def _products(self, vector: Floats, items: Ints) -> Floats:
        """Row by row: a matrix product would round an item's result differently according to its place."""
        if len(items) < len(self.vectors) // 4:
            products = np.vecdot(self.vectors.take(items, axis=0, mode="clip"), vector)
        else:
            products = pick(np.vecdot(self.vectors, vector), items)
        return np.where(pick(self.norms, items) > 0, products, np.nan)


def _first_guess(data: Interactions, fans: Ints, settings: AlsSettings) -> Recipe:
    """More items need more factors, sparser data more confidence, and better-known items more regularisation."""
    liked = data.strengths[data.strengths > 0]
    items, users = (
        max(int(np.count_nonzero(fans)), 1),
        len(np.unique(kept_starts(data.starts, data.strengths != 0))) - 1,
    )
    factors = min(items ** (2 / 3) / 4, 256, MOST_CELLS / max(data.item_count, 1), (MOST_WORK / (users + items)) ** 0.5)
    typical = float(liked.mean()) if len(liked) else 1.0
    alpha = settings.alpha or float(np.clip(np.sqrt(users * items / max(len(liked), 1)) / 2, 1, 30)) / typical
    usual_fans = np.median(fans[data.items[data.strengths > 0]]) if len(liked) else 1
    regularisation = settings.regularisation or alpha * typical * float(np.sqrt(usual_fans / 2))
    return Recipe(
        settings.factors or 8 * max(round(factors / 8), 1), alpha, regularisation, settings.iterations, settings.seed
    )


def _best_regularisation(data: Interactions, guess: Recipe) -> float:
    """Double or halve the guess for as long as that ranks held-out likes higher."""
    hide = _held_out(data, guess.seed)
    judges = np.unique(data.users[hide]).tolist()
    if len(judges) < FEWEST_JUDGES:
        return guess.regularisation
    questions = [_question(data, hide, user) for user in judges]
    known = both_ways(data, (data.strengths != 0) & ~hide)

    @cache
    def gain(step: int) -> float:
        trial = replace(guess, regularisation=guess.regularisation * 2.0**step, iterations=TRIAL_ITERATIONS)
        vectors, _ = whiten(factorise(*known, trial), trial.regularisation)
        if np.square(vectors).sum() < FADED:
            return 0.0
        blocks = (questions[at : at + _JUDGES_AT_ONCE] for at in range(0, len(questions), _JUDGES_AT_ONCE))
        return sum(_gain(vectors, trial.alpha, block) for block in blocks) * CAUTION**step

    step, direction = 0, -1 if gain(-1) >= gain(0) else 1
    while abs(step) < MOST_STEPS and gain(step + direction) >= gain(step):
        step += direction
    return guess.regularisation * 2.0**step


def _held_out(data: Interactions, seed: int) -> Bools:
    """Some of the likes of some users, each of whom keeps their first."""
    random = np.random.default_rng(seed)
    likes = np.flatnonzero(data.strengths > 0)
    later = likes[1:][np.diff(data.users[likes]) == 0]
    drawn = later[random.random(len(later)) < HELD_OUT_SHARE]
    judges = random.permutation(np.unique(data.users[drawn]))[:MOST_JUDGES]
    hide = np.zeros(len(data.items), np.bool_)
    hide[drawn[np.isin(data.users[drawn], judges)]] = True
    return hide


def _question(data: Interactions, hide: Bools, user: int) -> Question:
    own = slice(data.starts[user], data.starts[user + 1])
    return data.items[own][~hide[own]], data.strengths[own][~hide[own]], data.items[own][hide[own]]


def _gain(vectors: Floats, alpha: float, questions: list[Question]) -> float:
    """The sum of their normalised discounted cumulative gains, over the whole catalogue."""
    tastes = np.array([fold_in(vectors, items, strengths, alpha).vector for items, strengths, _ in questions])
    total = 0.0
    for scores, (known, _, wanted) in zip(tastes @ vectors.T, questions, strict=True):
        scores[known] = -np.inf
        total += float(discounts(scores, wanted).sum() / np.sum(1 / np.log2(np.arange(len(wanted)) + 2)))
    return total
