"""Matrix factorisation of implicit feedback, with settings that follow the data."""

from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from recsys.arrays import Bools, Floats, Ints, compiled, products_in_blocks, row_products, rows_among
from recsys.collaborative.factors import Recipe, factorise, fold_in, transposed, whiten
from recsys.collaborative.ranks import discounts
from recsys.model import Model, ModelSettings, Reason
from recsys.profiles import Interactions, Profile
from recsys.sieve import Sieve
from recsys.sparse import Rows, kept_starts, owners, read_only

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


@dataclass(slots=True)
class Taste:
    """A user among the factors: `vector` is the sum of their items' vectors, each times its pull."""

    items: Ints
    vector: Floats
    pulls: Floats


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
    rows: NDArray[np.int32]  # of each item; the last row stands for all that nobody likes, and for newer ones
    vectors: NDArray[np.float32]  # whitened, which changes no score and makes the fold-in cheap
    scales: NDArray[np.float32]  # vectors * scales has the true lengths and angles
    norms: NDArray[np.float32]  # NaN for an item without an opinion
    trust: NDArray[np.float32]

    @classmethod
    def fit(cls, data: Interactions, settings: AlsSettings) -> Self:
        fans = np.bincount(data.items[data.strengths > 0], minlength=data.item_count)
        rows, fans = rows_among(np.flatnonzero(fans)), fans[fans > 0]
        by_user = _strengths(data, rows)
        recipe = _first_guess(by_user, fans, settings)
        if not len(fans):
            return cls(
                recipe,
                rows,
                np.zeros((1, 0), np.float32),
                np.zeros(0, np.float32),
                *np.full((2, 1), np.nan, np.float32),
            )
        if settings.regularisation is None:
            recipe = replace(recipe, regularisation=_best_regularisation(by_user, len(fans), recipe))
        vectors, scales = whiten(factorise(by_user, transposed(by_user, len(fans)), recipe), recipe.regularisation)
        vectors, fans = np.pad(vectors, [(0, 1), (0, 0)]), np.append(fans, 0)
        norms = np.linalg.norm(vectors * scales, axis=1)
        norms[norms <= FAINTEST_ITEM * norms.max()] = np.nan  # such a vector is rounding noise
        return cls(recipe, rows, vectors, scales, norms, (fans / (fans + HALF_TRUSTED)).astype(np.float32))

    def personalise(self, profile: Profile) -> Taste | None:
        items, rows, strengths = _usable(profile.items, profile.strengths, self.rows, self.norms)
        if not len(items):
            return None
        return Taste(items, *fold_in(self.vectors, rows, strengths, self.recipe.alpha))

    def score(self, state: Taste, items: Ints) -> Floats:
        scores = row_products(self.vectors, rows := self._rows(items), state.vector)
        scores += self._blanks.take(rows)
        return scores

    def candidates(self, state: Taste, items: Ints, n: int) -> Ints:
        return self._sieve.best(state.vector, items, n)

    def explain(self, state: Taste, item: int) -> list[Reason]:
        parts = state.pulls * (self.vectors[self._rows(state.items)] @ self.vectors[self.rows[item]])
        return [Reason("item", part, own) for part, own in zip(parts.tolist(), state.items.tolist(), strict=True)]

    def similar_between(self, anchors: Ints, items: Ints) -> Floats:
        own, rows = self._rows(anchors), self._rows(items)
        if np.isnan(self.norms[own]).all():
            return super().similar_between(anchors, items)
        directions = self.vectors[own] * self.scales**2 / self.norms[own, None]
        if len(anchors) == 1:
            likeness = row_products(self.vectors, rows, directions[0])[None]
        else:
            likeness = products_in_blocks(directions, self.vectors.__getitem__, rows)
        likeness *= self.trust[rows] / self.norms[rows]
        return likeness

    @cached_property
    def _sieve(self) -> Sieve:
        items = np.flatnonzero(self.norms[self.rows] > 0)
        return Sieve.of(self.vectors, items, self.rows[items])

    @cached_property
    def _blanks(self) -> Floats:
        return np.where(self.norms > 0, np.float32(0), np.float32(np.nan))

    def _rows(self, items: Ints) -> Ints:
        return self.rows.take(items, mode="clip")


@compiled
def _usable(items: Ints, strengths: Floats, rows: Ints, norms: Floats) -> tuple[Ints, Ints, Floats]:
    """The newest opinions on items that the model knows, with their rows. None of them, unless one is a like."""
    own_items, own_rows, own_strengths = np.empty_like(items), np.empty_like(items), np.empty_like(strengths)
    first, has_like = len(items), False
    for at in range(len(items) - 1, -1, -1):
        row = rows[min(items[at], len(rows) - 1)]
        if norms[row] > 0 and strengths[at] != 0 and len(items) - first < MOST_OPINIONS:
            first, has_like = first - 1, has_like or strengths[at] > 0
            own_items[first], own_rows[first], own_strengths[first] = items[at], row, strengths[at]
    first = first if has_like else len(items)
    return own_items[first:], own_rows[first:], own_strengths[first:]


def _strengths(data: Interactions, rows: Ints) -> Rows:
    """By user, for those who have any. An item that nobody likes would only get factors of 0, and is left out."""
    columns = rows.take(data.items, mode="clip")
    keep = (data.strengths != 0) & (columns < rows[-1])
    return Rows(*map(read_only, (np.unique(kept_starts(data.starts, keep)), columns[keep], data.strengths[keep])))


def _first_guess(by_user: Rows, fans: Ints, settings: AlsSettings) -> Recipe:
    """More items need more factors, sparser data more confidence, and better-known items more regularisation."""
    liked, items, users = by_user.where(by_user.values > 0), max(len(fans), 1), len(by_user)
    likes = len(liked.values)
    factors = min(items ** (2 / 3) / 4, 256, MOST_CELLS / items, (MOST_WORK / (users + items)) ** 0.5)
    typical = float(liked.values.mean()) if likes else 1.0
    alpha = settings.alpha or float(np.clip(np.sqrt(users * items / max(likes, 1)) / 2, 1, 30)) / typical
    usual_fans = np.median(fans[liked.columns], overwrite_input=True) if likes else 1
    regularisation = settings.regularisation or alpha * typical * float(np.sqrt(usual_fans / 2))
    return Recipe(
        settings.factors or 8 * max(round(factors / 8), 1), alpha, regularisation, settings.iterations, settings.seed
    )


def _best_regularisation(by_user: Rows, item_count: int, guess: Recipe) -> float:
    """Double or halve the guess for as long as that ranks held-out likes higher."""
    hide = _held_out(by_user, guess.seed)
    known, hidden = by_user.where(~hide), by_user.where(hide)
    questions = [(*known.row(user), hidden.row(user)[0]) for user in np.flatnonzero(np.diff(hidden.starts)).tolist()]
    if len(questions) < FEWEST_JUDGES:
        return guess.regularisation
    by_item = transposed(known, item_count)

    @cache
    def gain(step: int) -> float:
        trial = replace(guess, regularisation=guess.regularisation * 2.0**step, iterations=TRIAL_ITERATIONS)
        vectors, _ = whiten(factorise(known, by_item, trial), trial.regularisation)
        if np.square(vectors).sum() < FADED:
            return 0.0
        blocks = (questions[at : at + _JUDGES_AT_ONCE] for at in range(0, len(questions), _JUDGES_AT_ONCE))
        return sum(_gain(vectors, trial.alpha, block) for block in blocks) * CAUTION**step

    step, direction = 0, -1 if gain(-1) >= gain(0) else 1
    while abs(step) < MOST_STEPS and gain(step + direction) >= gain(step):
        step += direction
    return guess.regularisation * 2.0**step


def _held_out(by_user: Rows, seed: int) -> Bools:
    """Some of the likes of some users, each of whom keeps their first."""
    random, users = np.random.default_rng(seed), owners(by_user.starts)
    likes = np.flatnonzero(by_user.values > 0)
    later = likes[1:][np.diff(users[likes]) == 0]
    drawn = later[random.random(len(later)) < HELD_OUT_SHARE]
    judges = random.permutation(np.unique(users[drawn]))[:MOST_JUDGES]
    hide = np.zeros(len(users), np.bool_)
    hide[drawn[np.isin(users[drawn], judges)]] = True
    return hide


def _gain(vectors: Floats, alpha: float, questions: list[Question]) -> float:
    """The sum of their normalised discounted cumulative gains, over the whole catalogue."""
    tastes = np.array([fold_in(vectors, items, strengths, alpha)[0] for items, strengths, _ in questions])
    total = 0.0
    for scores, (known, _, wanted) in zip(tastes @ vectors.T, questions, strict=True):
        scores[known] = -np.inf
        total += float(discounts(scores, wanted).sum() / np.sum(1 / np.log2(np.arange(len(wanted)) + 2)))
    return total
