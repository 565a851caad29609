"""Gibbs sampling for a factorisation of ratings whose priors are learned.

A user or an item is a vector: a bias, then factors. Ratings are standardised, so no constant depends on their scale.
"""

from dataclasses import dataclass
from typing import cast

import numba
import numpy as np

from recsys.arrays import Floats, Ints, prefetch_row
from recsys.cholesky import divide_by_root, divide_by_transposed_root, take_root
from recsys.collaborative.days import Days, Ratings
from recsys.sparse import grouped
from recsys.threads import on_all_cores

USER_NOISE_PRIOR, ITEM_NOISE_PRIOR = 8, 30
"""How many ratings it takes to half believe that a user, or an item, is more or less erratic than the others."""

MOST_WEIGHT, MOST_PRECISION = 4.0, 50.0
"""Ratings that never vary would otherwise count as free of noise, which single precision can't follow."""

FIRST_PRECISION = 10.0
BURN_IN = 0.2
_AHEAD = 16


@dataclass(frozen=True)
class Posterior:
    """Averages over the sweeps, on axes along which users' factors have a mean square of 1."""

    means: Floats  # of each item's vector
    variances: Floats
    precisions: Floats  # of the noise in each item's ratings
    user_slopes: Floats  # traits times slopes is the prior mean
    item_slopes: Floats
    user_covariance: Floats  # about the prior mean
    item_doubt: float  # how far an item's vector typically lies from its prior mean
    day_variance: float  # 0 if no rating has a time


def sample(ratings: Ratings, user_traits: Floats, item_traits: Floats, width: int, sweeps: int, seed: int) -> Posterior:
    random = np.random.default_rng(seed)
    item_starts, by_item = grouped(ratings.items, len(item_traits))
    users = _Side(ratings.starts, ratings.items, user_traits, width, USER_NOISE_PRIOR, random)
    items = _Side(item_starts, ratings.users[by_item], item_traits, width, ITEM_NOISE_PRIOR, random)
    days = None if np.isnan(ratings.times).all() else Days(ratings, random)
    values, item_values, errors = ratings.values.copy(), ratings.values[by_item], np.empty_like(ratings.values)
    precision, totals = 1.5, _Totals(items.counts)
    for sweep in range(sweeps):
        if sweep:  # the random start has nothing to teach
            items.draw_prior()
            users.draw_prior()
        items.draw_vectors(item_values, users, precision, errors)
        misfit = users.draw_vectors(values, items, precision, errors) / precision
        precision = min(random.gamma(1 + len(values) / 2) / (1 + misfit / 2), MOST_PRECISION)
        if days:
            days.draw(users.weights * np.float32(precision), items.weights, errors, values)
            values.take(by_item, out=item_values, mode="clip")
        if sweep >= BURN_IN * sweeps:
            totals.add(users, items, precision, days.variance if days else 0.0)
    return totals.posterior()


class _Side:
    """All users or all items. Their prior is a regression on their traits (Simm and others 2017)."""

    def __init__(
        self, starts: Ints, others: Ints, traits: Floats, width: int, noise_prior: int, random: np.random.Generator
    ) -> None:
        self.starts, self.others, self.counts = starts, others, np.diff(starts)
        self.traits, self.noise_prior, self.random = traits, noise_prior, random
        self.gram = traits.T.astype(np.float64) @ traits
        self.penalties = np.full(len(self.gram), 100.0)
        self.slopes: Floats = np.zeros((len(self.gram), width))
        self.precision: Floats = FIRST_PRECISION * np.eye(width)
        self.draws = self.means = 0.1 * random.standard_normal((len(traits), width), np.float32)
        self.weights = np.ones(len(traits), np.float32)

    def draw_prior(self) -> None:
        """The precision from a Wishart distribution, then the slopes, then how far each trait is to be trusted."""
        (count, width), normal = self.draws.shape, self.random.standard_normal
        gram = self.gram + np.diag(self.penalties)
        best = np.linalg.solve(gram, self.traits.T @ self.draws)
        rest = self.draws - self.traits @ best.astype(np.float32)
        scatter = rest.T @ rest + (best.T * self.penalties) @ best + np.eye(width)
        bartlett = np.tril(normal((width, width)), -1)
        np.fill_diagonal(bartlett, np.sqrt(self.random.chisquare(count + width - np.arange(width))))
        root = np.linalg.solve(np.linalg.cholesky(scatter).T, bartlett)
        self.precision = root @ root.T
        self.slopes = best + np.linalg.solve(np.linalg.cholesky(gram).T, normal(best.shape)) @ np.linalg.inv(root)
        self.penalties = self.random.gamma(1 + width / 2, 1 / (0.005 + np.square(self.slopes @ root).sum(axis=1) / 2))

    def draw_vectors(self, values: Floats, other: "_Side", precision: float, errors: Floats) -> float:
        """Draw each vector and its weight. Fills in `errors`, and returns their weighted sum of squares."""
        self.means = self.traits @ (self.slopes @ self.precision).astype(np.float32)
        self.draws = self.random.standard_normal(self.draws.shape, np.float32)
        shared = self.others, values, other.draws, other.weights * precision, self.precision.astype(np.float32)

        def draw(first: int, end: int) -> Floats:
            own = (part[first:end] for part in (self.weights, self.means, self.draws))
            return cast(Floats, _draw_rows(self.starts[first : end + 1], *shared, *own, errors))

        misfits = np.concatenate(on_all_cores(self.starts, draw))
        weights = self.random.chisquare(self.noise_prior + self.counts) / (self.noise_prior + misfits)
        self.weights = weights.clip(max=MOST_WEIGHT).astype(np.float32)
        return float(misfits @ self.weights)


class _Totals:
    """Ratings fix the factors only up to a change of axes, so each sweep is turned to match those before it."""

    def __init__(self, item_counts: Ints) -> None:
        self.item_counts, self.count = item_counts, 0
        self.sums: dict[str, Floats] = {}

    def add(self, users: _Side, items: _Side, precision: float, day_variance: float) -> None:
        factors, turn = users.draws[:, 1:], np.eye(users.draws.shape[1])
        turn[1:, 1:] = np.linalg.cholesky(factors.T @ factors / len(factors) + 1e-4 * turn[1:, 1:])
        if self.count:
            overlap = ((items.means @ turn).T * self.item_counts) @ self.sums["means"]
            left, _, right = np.linalg.svd(overlap[1:, 1:])
            turn[1:, 1:] = turn[1:, 1:] @ left @ right
        back, draws = np.linalg.inv(turn).T, items.draws @ turn
        parts = {
            "means": items.means @ turn,
            "draws": draws,
            "squares": draws**2,
            "precisions": items.weights * precision,
            "user_slopes": users.slopes @ back,
            "item_slopes": items.slopes @ turn,
            "user_covariance": back.T @ np.linalg.solve(users.precision, back),
            "item_doubt": np.sqrt(np.trace(turn.T @ np.linalg.solve(items.precision, turn))),
            "day_variance": np.array(day_variance),
        }
        self.sums = {name: self.sums.get(name, 0) + part for name, part in parts.items()}
        self.count += 1

    def posterior(self) -> Posterior:
        averages = {name: total / self.count for name, total in self.sums.items()}
        variances = (averages.pop("squares") - averages.pop("draws") ** 2).clip(min=0)
        item_doubt, day_variance = float(averages.pop("item_doubt")), float(averages.pop("day_variance"))
        return Posterior(**averages, variances=variances, item_doubt=item_doubt, day_variance=day_variance)


# Sums vectorise only if they may be reordered.
@numba.njit(cache=True, nogil=True, fastmath=True, error_model="numpy")  # type: ignore[untyped-decorator]
def _draw_rows(
    starts: Ints,
    others: Ints,
    values: Floats,
    other_vectors: Floats,
    other_weights: Floats,
    prior_precision: Floats,
    weights: Floats,
    means: Floats,
    draws: Floats,
    errors: Floats,
) -> Floats:
    """A Bayesian linear regression for each row. Returns their sums of squared errors times `other_weights`.

    `means` comes holding the prior's precision times its mean, and `draws` standard normal numbers.
    """
    width, longest = means.shape[1], 0
    for row in range(len(weights)):
        longest = max(longest, starts[row + 1] - starts[row])
    design, root = np.empty((longest, width), np.float32), np.empty((width, width), np.float32)
    misfits = np.empty(len(weights), np.float32)
    for row in range(len(weights)):
        first, count, mean, draw = starts[row], starts[row + 1] - starts[row], means[row], draws[row]
        for at in range(count):
            other = others[first + at]
            prefetch_row(other_vectors, others[min(first + at + _AHEAD, len(others) - 1)])
            scale = np.sqrt(other_weights[other] * weights[row])
            errors[first + at] = target = (values[first + at] - other_vectors[other, 0]) * scale
            for k in range(width):
                design[at, k] = other_vectors[other, k] * scale
            design[at, 0] = scale
            for k in range(width):
                mean[k] += design[at, k] * target
        np.dot(design[:count].T, design[:count], root)

        for i in range(width):
            root[i, i] *= np.float32(1.0001)  # so that rounding leaves the matrix positive definite
            for j in range(i + 1):
                root[i, j] += prior_precision[i, j]
        take_root(root)
        divide_by_root(root, mean)
        for k in range(width):
            draw[k] += mean[k]
        divide_by_transposed_root(root, mean)
        divide_by_transposed_root(root, draw)

        misfit = 0.0
        for at in range(count):
            rest = errors[first + at]
            for k in range(width):
                rest -= design[at, k] * draw[k]
            errors[first + at] = rest / design[at, 0]
            misfit += rest * rest
        misfits[row] = misfit / weights[row]
    return misfits
