"""Bayesian matrix factorisation of ratings, with the user folded in from their live profile."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from recsys.arrays import Floats, Ints, pick, row_products, rows_among
from recsys.best import best_places
from recsys.cholesky import solve
from recsys.collaborative.bayesian_rater import Rater, place_rater
from recsys.collaborative.bayesian_tables import BayesianSettings, Items, Users, learn
from recsys.collaborative.days import Ratings
from recsys.collaborative.traits import contents
from recsys.content.filters import EXACT_UP_TO
from recsys.content.texts import Texts
from recsys.model import Model, ModelSettings, Reason
from recsys.profiles import Interactions, Profile
from recsys.scale import Scale
from recsys.sparse import kept_starts, owners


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
        return place_rater(profile, self.items, self.users, self.mean, self.spread)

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
