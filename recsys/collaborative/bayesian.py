"""Bayesian matrix factorisation of ratings, with the user folded in from their live profile."""

import math
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from recsys.arrays import Bools, Floats, Ints, pick, row_products, rows_among, solve
from recsys.best import best_places
from recsys.collaborative.bayesian_tables import BayesianSettings, Items, Users, learn
from recsys.collaborative.days import Ratings, opens_day
from recsys.collaborative.gibbs import MOST_WEIGHT, USER_NOISE_PRIOR
from recsys.collaborative.traits import contents
from recsys.content.filters import EXACT_UP_TO
from recsys.content.texts import Texts
from recsys.model import Model, ModelSettings, Reason
from recsys.profiles import Interactions, Profile
from recsys.scale import Scale
from recsys.sparse import kept_starts, owners

MOST_RATINGS = 3000  # of one user, the newest, that a request reads

HALF_LIFE = 50
"""In a user's present bias, the day of a rating counts half once this many ratings have followed it."""

_RECENCY = 0.5 ** (np.arange(MOST_RATINGS)[::-1] / HALF_LIFE)


@dataclass(frozen=True)
class Rater:
    """`vector` is `baseline` plus the inverse of `precision` times the sum of their items' vectors times `pulls`."""

    vector: Floats
    baseline: Floats
    precision: Floats
    items: Ints
    pulls: Floats


@dataclass(frozen=True)
class BayesianMf(Model[Rater]):
    """Bayesian probabilistic matrix factorisation (Salakhutdinov and Mnih 2008), with priors learned from traits.

    rating(u, i) = mean + bias(u) + bias(u, day) + bias(i) + x(u) . y(i) + noise

    A user needs a rating of an item that had one at the fit. Other items are judged by their content; one without any
    gets a predicted rating and no score.
    """

    name: ClassVar[str] = "bayesian-mf"
    Settings: ClassVar[type[ModelSettings]] = BayesianSettings

    scale: Scale
    texts: Texts
    mean: float = 0.0
    spread: float = 1.0  # the unit of all that `items` and `users` hold
    items: Items | None = None  # None if nobody has rated anything
    users: Users | None = None

    @classmethod
    def fit(cls, data: Interactions, settings: BayesianSettings) -> Self:
        rated = ~np.isnan(data.ratings)
        if not rated.any():
            return cls(data.scale, data.texts)
        values = data.ratings[rated]
        mean = float(values.mean(dtype=np.float64))
        spread = max(float(values.std(dtype=np.float64)), (data.scale.high - data.scale.low) / 20)
        known = np.flatnonzero(np.bincount(data.items[rated]))
        rows = rows_among(known)
        starts = np.unique(kept_starts(data.starts, rated))
        users = owners(starts)
        values -= mean
        values /= spread
        ratings = Ratings(
            starts, users, rows[data.items[rated]], values, data.times if rated.all() else data.times[rated]
        )
        return cls(data.scale, data.texts, mean, spread, *learn(ratings, rows, *contents(data.texts, known), settings))

    def with_texts(self, texts: Texts) -> Self:
        return replace(self, texts=texts)

    def personalise(self, profile: Profile) -> Rater | None:
        if self.items is None or self.users is None:
            return None
        items, users, rows = self.items, self.users, self.items.rows.take(profile.items, mode="clip")
        used = ((rows < items.rows[-1]) & ~np.isnan(profile.ratings)).nonzero()[0][-MOST_RATINGS:]
        if not (count := len(used)):
            return None
        rows = rows[used]
        vectors, weights = items.vectors.take(rows, axis=0).astype(np.float64), items.precisions[rows]
        prior = users.mean + users.count_slope * math.log(min(max(count, users.fewest), users.most))
        prior += np.add.reduce(items.hints.take(rows, axis=0)) * count**-0.5
        surprises = (profile.ratings[used] - self.mean) / self.spread - items.biases[rows] - vectors @ prior

        # An item whose own vector is in doubt says less about the user's.
        weighted = vectors.T * weights
        gram, pull = weighted @ vectors, weighted @ surprises
        gram.ravel()[:: len(gram) + 1] += weights @ items.variances.take(rows, axis=0)
        errors = surprises - vectors @ solve(gram + users.precision, pull)
        steadiness = min((USER_NOISE_PRIOR + count) / (USER_NOISE_PRIOR + weights @ errors**2), MOST_WEIGHT)
        precision = gram + users.precision / steadiness

        if users.day_variance:
            opens = opens_day(profile.times[used])
            biases = _day_biases(weighted, surprises, opens, precision, users.day_variance * steadiness)
            surprises -= biases
            prior[0] += biases @ _RECENCY[-count:] / _RECENCY[-count:].sum()
        vector = prior + solve(precision, weighted @ surprises)
        return Rater(vector.astype(np.float32), prior, precision, profile.items[used], weights * surprises)

    def predict(self, state: Rater, items: Ints) -> Floats:
        return np.minimum(np.maximum(self._ratings(state, items, cautious=False), self.scale.low), self.scale.high)

    def score(self, state: Rater, items: Ints) -> Floats:
        return self._ratings(state, items, cautious=True)

    def candidates(self, state: Rater, items: Ints, n: int) -> Ints:
        """Where many items are judged by their content, the index finds the best of those."""
        assert self.items is not None
        if not self.texts.term_count:
            return items
        table, keep = self.items, self.items.rows.take(items, mode="clip") < self.items.rows[-1]
        if len(unrated := np.flatnonzero(~keep)) <= EXACT_UP_TO:
            return items
        words, topics = _content_weights(self.texts, table, np.append(np.float32(1), state.vector[1:]))
        rough = pick(self.texts.score(table.terms, words, None, "presence"), items[unrated])
        keep[unrated[best_places(rough + self.texts.topic_score(topics, items[unrated]), 2 * n)]] = True
        return items.compress(keep)

    def explain(self, state: Rater, item: int) -> list[Reason]:
        assert self.items is not None
        table, row = self.items, self.items.rows.take(item, mode="clip")
        vector, bias = table.vectors[row].astype(np.float64), float(table.biases[row])
        if row == table.rows[-1]:
            content = np.concatenate(
                [_content(self.texts, table, np.array([item]), axis) for axis in np.eye(len(vector))]
            )
            vector[1:], bias = vector[1:] + content[1:], bias + content[0]
        # How generous the user is lifts all items alike, so it is no reason for this one.
        factors = np.append(0, vector[1:])
        parts = state.pulls * (table.vectors[table.rows[state.items]] @ solve(state.precision, factors))
        level = self.mean + self.spread * (state.vector[0] + state.baseline @ factors)
        standing = self.spread * float(bias - table.cautions[row])
        reasons = [
            Reason("baseline", float(level)),
            Reason("baseline" if row == table.rows[-1] else "popularity", standing),
        ]
        own = zip((self.spread * parts).tolist(), state.items.tolist(), strict=True)
        return reasons + [Reason("item", part, cause) for part, cause in own]

    def _ratings(self, state: Rater, items: Ints, cautious: bool) -> Floats:
        assert self.items is not None
        table, rows = self.items, self.items.rows.take(items, mode="clip")
        ratings = row_products(table.vectors, rows, state.vector)
        ratings += table.biases.take(rows)
        if len(unrated := (rows == table.rows[-1]).nonzero()[0]):
            direction = state.vector.copy()
            direction[0] = 1
            missing = np.nan if cautious else table.usual_content @ direction
            content = _content(self.texts, table, items[unrated], direction) if self.texts.term_count else missing
            ratings[unrated] += np.where(np.isnan(content), missing, content)
        if cautious:
            ratings -= table.cautions.take(rows)
        return np.asarray(self.mean + self.spread * ratings, np.float32)


def _content(texts: Texts, table: Items, items: Ints, direction: Floats) -> Floats:
    """How far its content moves each item's bias and factors along the direction. NaN for an item without text."""
    words, topics = _content_weights(texts, table, direction)
    return texts.score(table.terms, words, items, "presence") + texts.topic_score(topics, items)


def _content_weights(texts: Texts, table: Items, direction: Floats) -> tuple[Floats, Floats]:
    """For the terms, and for all topics."""
    words, leading = np.split(table.content_slopes @ direction, [len(table.terms)])
    topics = np.zeros(texts.lsa.loadings.shape[1])
    topics[: len(leading)] = leading
    return words, topics


def _day_biases(weighted: Floats, surprises: Floats, opens: Bools, precision: Floats, variance: float) -> Floats:
    """The bias of each rating's day, solved together with the user's vector by eliminating the days."""
    firsts = opens.nonzero()[0]
    sums, totals = np.add.reduceat(weighted, firsts, axis=1), np.add.reduceat(weighted[0] * surprises, firsts)
    shares = 1 / (sums[0] + 1 / variance)
    shrunk = sums * shares
    vector = solve(precision - shrunk @ sums.T, weighted @ surprises - shrunk @ totals)
    return np.asarray(((totals - vector @ sums) * shares)[opens.cumsum() - 1])
