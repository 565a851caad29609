"""Ridge regression for each reader, over words and latent topics."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from recsys.arrays import Floats, Ints, vectorised
from recsys.collaborative.popular import DAY
from recsys.content.filters import Examples, Linear, LinearModel, Phrase
from recsys.content.segments import places_in
from recsys.model import ModelSettings
from recsys.profiles import Profile
from recsys.sparse import Rows

_PENALTY = 1.5
# Most unrated items are of no interest either, so a dislike says much less than a like.
_STRENGTHS, _TARGETS = (-2, 0, 1, 2, 4), (-0.02, 0, 1, 1.15, 1.3)
_HALF_LIFE, _LASTING = 40, 0.15  # in later likes, and what is left of the oldest
_BACKGROUND = 200
_DECLARED = 1.0  # what a declared phrase adds to the items that hold it, before any rating
_RELATED = 0.25  # and at most, through its words and again through its topics, to any item
_PHRASE_VALUE = 0.7  # of holding a phrase, as a feature: the larger, the sooner ratings revise it
_TOLERANCE = 0.02
_MAX_STEPS = 40


@dataclass(frozen=True)
class Latent(LinearModel):
    """The weights w that minimise |Xw - y|² + 1.5 |w - w₀|².

    A row of X is a rated item's tf-idf, its topics, and which declared phrases it holds. y is about 1 for a like and a
    little below 0 for a dislike, and w₀ comes from the declared phrases. It has no opinion for a reader who has
    neither rated an item with text nor declared a word that occurs.
    """

    name: ClassVar[str] = "latent"
    Settings: ClassVar[type[ModelSettings]] = ModelSettings

    def personalise(self, profile: Profile) -> Linear | None:
        # The background counts as uninteresting, so it must leave most of a small collection alone.
        most = min(_BACKGROUND, self.texts.document_count // 10)
        background = most if (profile.strengths > 0).any() else 0  # it would only blunt a lone dislike
        prior, examples = self._declared(profile), self.examples(profile, background)
        if examples is None or not examples.strengths.any():
            return prior
        return self._learn(examples, prior)

    def _declared(self, profile: Profile) -> Linear | None:
        phrases, terms, weights = [], [], []
        topics = np.zeros(self.texts.lsa.loadings.shape[1], np.float32)
        for text, sign in (dict.fromkeys(profile.likes, 1) | dict.fromkeys(profile.dislikes, -1)).items():
            holders, own = self.texts.holding(text), self.texts.phrase_terms(text)
            if len(holders) or len(own):
                phrases.append(Phrase(text, sign * _DECLARED, holders))
                terms.append(own)
                weights.append(_at_length(self.texts.idf(own), sign * _RELATED))
                topics += _at_length(weights[-1] @ self.texts.lsa.of_terms(own), _RELATED * self.texts.lsa.trust)
        return Linear(*_sum_of(terms, weights), topics=topics, phrases=tuple(phrases)) if phrases else None

    def _learn(self, examples: Examples, prior: Linear | None) -> Linear:
        targets = np.interp(examples.strengths, _STRENGTHS, _TARGETS).astype(np.float32)
        likes = np.flatnonzero(examples.strengths > 0)
        targets[likes] *= _fading(examples.times[likes])
        terms, words = self.texts.rows(examples.items, "tfidf").compact()
        stretch = np.float32(self.texts.lsa.trust**0.5)
        dense = topics = stretch * self.texts.topics(examples.items)
        if prior:
            given = ~examples.background  # only the reader can revise what the reader declared
            targets -= given * self.score(prior, examples.items)
            held = [given & (places_in(phrase.items, examples.items) >= 0) for phrase in prior.phrases]
            dense = np.hstack([topics, np.float32(_PHRASE_VALUE) * np.transpose(held)])
        weights = np.empty(len(terms), np.float32)

        def times_kernel(shares: Floats) -> Floats:
            product: Floats = dense @ (shares @ dense) + _PENALTY * shares
            _there_and_back(*words.arrays, shares, weights, product)
            return product

        # The weights are a mixture of the examples, so there is one unknown for each example, not for each word.
        shares = _solve(times_kernel, targets)
        times_kernel(shares)
        topic_weights, changes = np.split(shares @ dense, [topics.shape[1]])
        topic_weights *= stretch
        if not prior:
            return Linear(terms, weights, topics=topic_weights)
        phrases = zip(prior.phrases, changes.tolist(), strict=True)
        return Linear(
            *_sum_of([terms, prior.terms], [weights, prior.weights]),
            topics=topic_weights + prior.topics,
            phrases=tuple(replace(phrase, weight=phrase.weight + _PHRASE_VALUE * change) for phrase, change in phrases),
        )


def _fading(times: Floats) -> Floats:
    """Interests change. A like fades with those that came over a day after it, so a slow reader's are not forgotten."""
    times = np.fmax(times, -np.inf)
    return np.maximum(0.5 ** ((len(times) - times.searchsorted(times + DAY, "right")) / _HALF_LIFE), _LASTING)


def _at_length(vector: Floats, length: float) -> Floats:
    return vector * np.float32(length / (np.linalg.norm(vector) or 1))


def _sum_of(terms: list[Ints], weights: list[Floats]) -> tuple[Ints, Floats]:
    row = Rows(np.array([0, sum(map(len, terms))]), np.concatenate(terms), np.concatenate(weights))
    return row.weighted_sum(np.ones(1))


def _solve(times_matrix: Callable[[Floats], Floats], targets: Floats) -> Floats:
    """Conjugate gradients, whose cost grows with the examples' size and not with its square."""
    solution, rest, direction = np.zeros_like(targets), targets.copy(), targets.copy()
    error = first_error = rest @ rest
    for _ in range(_MAX_STEPS):
        if error <= _TOLERANCE**2 * first_error:
            break
        product = times_matrix(direction)
        step = error / (direction @ product)
        solution += step * direction
        rest -= step * product
        error, last_error = rest @ rest, error
        direction = rest + error / last_error * direction
    return solution


@vectorised
def _there_and_back(starts: Ints, columns: Ints, values: Floats, shares: Floats, weights: Floats, sums: Floats) -> None:
    """For a sparse matrix X: weights = Xᵀ shares, then sums += X weights."""
    weights.fill(0)
    for row in range(len(shares)):
        share = shares[row]
        for entry in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            weights[np.uint32(columns[entry])] += share * values[entry]
    for row in range(len(shares)):
        total = np.float32(0)
        for entry in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            total += values[entry] * weights[np.uint32(columns[entry])]
        sums[row] += total
