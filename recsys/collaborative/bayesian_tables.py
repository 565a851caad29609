"""What Bayesian matrix factorisation learns each night: a table of the items, and what to expect of a user."""

from dataclasses import dataclass

import numpy as np
from pydantic import Field
from threadpoolctl import threadpool_limits

from recsys.arrays import Floats, Ints
from recsys.collaborative.days import Ratings
from recsys.collaborative.gibbs import sample
from recsys.collaborative.traits import Traits, eras, habits
from recsys.model import ModelSettings

FEWEST_SWEEPS, MOST_SWEEPS = 60, 150
WORK = 20_000_000  # sweeps times ratings: small data can afford a longer chain, and gains more from it

CAUTION = 2.0
"""A score lies this many standard deviations of what is unknown about the item below the predicted rating."""


class BayesianSettings(ModelSettings):
    """What is left unset is found from the data."""

    factors: int | None = Field(None, ge=1, le=128)
    effort: float = Field(1, gt=0, le=100, description="Training takes time in proportion to this")
    seed: int = Field(0, ge=0, lt=2**32)


@dataclass(frozen=True)
class Items:
    """A row for each item with a rating, and a last one for any other, to which its content adds."""

    rows: Ints  # of each item; the last entry stands for all newer items
    biases: Floats
    vectors: Floats  # 1, which meets the user's bias, then the factors
    variances: Floats  # of `vectors`
    precisions: Floats  # of the noise in the item's ratings
    cautions: Floats
    hints: Floats  # what having rated the item at all adds to a user's prior mean
    terms: Ints
    content_slopes: Floats  # of the bias and the factors: a row for each of `terms`, then for each leading topic
    usual_content: Floats  # what content adds on average


@dataclass(frozen=True)
class Users:
    """What is expected of a user before the values of their ratings are seen."""

    mean: Floats
    count_slope: Floats  # times the logarithm of the number of ratings
    fewest: int  # the slope holds between these numbers
    most: int
    precision: Floats
    day_variance: float


def learn(
    ratings: Ratings, rows: Ints, terms: Ints, content: Floats, settings: BayesianSettings
) -> tuple[Items, Users]:
    given, received = np.diff(ratings.starts), np.bincount(ratings.items)
    density = len(ratings.values) / (len(given) + len(received))
    # Denser ratings can tell more factors apart. With the bias, a multiple of 8 fills the processor's registers.
    factors = settings.factors or 8 * int(np.clip(round(density**0.5 / 3), 1, 4)) - 1
    usual_sweeps = min(max(WORK / len(ratings.values), FEWEST_SWEEPS), MOST_SWEEPS)
    sweeps = max(round(usual_sweeps * settings.effort), 4)
    user_habits, item_habits, loadings = habits(ratings, settings.seed)
    user_traits = Traits.of(np.log(given), user_habits)
    item_traits = Traits.of(content, np.log(received), np.log(received) ** 2, eras(ratings), item_habits)
    with threadpool_limits(1, "blas"):  # the products are too small to share out
        found = sample(ratings, user_traits.table, item_traits.table, factors + 1, sweeps, settings.seed)

    user_mean, user_slopes = user_traits.unscaled(found.user_slopes)
    # An unrated item is taken to be like the least rated ones, but for its content.
    obscure = received <= np.quantile(received, 0.25)
    content_slopes = item_traits.unscaled(found.item_slopes)[1][: content.shape[1]].astype(np.float32)
    usual_content = content[obscure].mean(axis=0) @ content_slopes
    unrated = item_traits.table[obscure].mean(axis=0) @ found.item_slopes - usual_content
    vectors = np.vstack([found.means, unrated]).astype(np.float32)
    variances = found.variances.astype(np.float32)
    doubts = np.sqrt(variances.sum(axis=1))
    biases = vectors[:, 0].copy()
    vectors[:, 0], variances[:, 0] = 1, 0
    items = Items(
        rows,
        biases,
        vectors,
        variances,
        found.precisions,
        CAUTION * np.append(doubts, found.item_doubt).astype(np.float32),
        (loadings @ user_slopes[1:]).astype(np.float32),
        terms,
        content_slopes,
        usual_content,
    )
    precision = np.linalg.inv(found.user_covariance)
    return items, Users(user_mean, user_slopes[0], int(given.min()), int(given.max()), precision, found.day_variance)
