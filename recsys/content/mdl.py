"""NewsWeeder's filter by minimum description length."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar, Self, cast

import numpy as np

from recsys.arrays import Floats, Ints
from recsys.best import best_places
from recsys.content.evidence import collection_shares, trust
from recsys.content.filters import Linear
from recsys.content.rating_filters import Levels, RatingFilter
from recsys.content.texts import Texts
from recsys.model import ModelSettings, Reason
from recsys.profiles import Interactions, Profile
from recsys.sparse import Rows

_LEAST_SAVING = 0.1 * math.log(2)  # lengths of codes are in nats throughout
_PRIOR_ARTICLES = 30
_LEAST_SPREAD = 0.001
_SHORTLIST = 200
_BLOCK = 256


@dataclass(frozen=True)
class Code:
    """An article of length l lacks a word with probability exp(-(fixed + per_word * l))."""

    fixed: Floats
    per_word: Floats

    @classmethod
    def of(cls, holders: Floats, articles: Any, length: Any, correlations: Floats) -> Self:
        """For words that `holders` of so many articles have, whose lengths add up to `length`."""
        fixed = (correlations - 1) * np.log1p(-holders / articles)
        per_word = -correlations * np.log1p(-holders / np.maximum(length, articles))
        return cls(fixed.astype(np.float32, copy=False), per_word.astype(np.float32, copy=False))

    def at(self, words: Ints) -> "Code":
        return Code(self.fixed.take(words, -1, mode="clip"), self.per_word.take(words, -1, mode="clip"))

    def lacking(self, lengths: Floats | float) -> Floats:
        """What it costs to say that an article lacks each word."""
        return self.fixed + self.per_word * lengths

    def having(self, lengths: Floats | float) -> Floats:
        """What it costs to say that it has the word."""
        return cast(Floats, -np.log(-np.expm1(-self.lacking(lengths))))


@dataclass(frozen=True, kw_only=True)
class Codes(Linear):
    """The linear part is only a likeness of the score, for finding candidates and naming the strongest words."""

    levels: Code  # levels by terms
    trusted: Floats  # each term's `trust`
    slopes: Floats


@dataclass(frozen=True)
class Mdl(RatingFilter):
    """A linear regression from how briefly each level of rating encodes an item's words to the item's rating.

    After Lang (1995), "NewsWeeder: learning to filter netnews". It has no opinion for a reader who has judged no item
    with text.
    """

    name: ClassVar[str] = "mdl"
    Settings: ClassVar[type[ModelSettings]] = ModelSettings

    correlations: Floats  # of each term's presence with length; the last entry stands for all newer terms
    collection: Code  # likewise
    lacking_all: tuple[float, ...]  # the sums of its two parts over all words
    mean_length: float

    @classmethod
    def fit(cls, data: Interactions, settings: Any) -> Self:
        texts = data.texts
        correlations, mean_length = _length_correlations(texts)
        terms = np.arange(len(correlations))
        code = Code.of(collection_shares(texts, terms), 1, mean_length, correlations)
        lacking_all = tuple(float(part[~texts.is_stop(terms)].sum()) for part in (code.fixed, code.per_word))
        return cls(texts, data.weighting.steps, correlations, code, lacking_all, mean_length)

    def personalise(self, profile: Profile) -> Codes | None:
        if (examples := self.examples(profile)) is None:
            return None
        levels, lengths = Levels.of(examples, self.ratings(examples)), self.texts.lengths(examples.items)
        terms, matrix = self.texts.rows(examples.items, "tfidf").compact()
        rows, words, shared = matrix.entry_rows, matrix.columns, self.collection.at(terms)
        seen, correlations = levels.totals(rows, words, None, len(terms)), self.correlations.take(terms, mode="clip")
        sizes, spans = np.array([levels.sizes, np.bincount(levels.of_example, lengths)], np.float32)[:, :, None]
        holders = seen + _PRIOR_ARTICLES * collection_shares(self.texts, terms)
        articles, length = sizes + _PRIOR_ARTICLES, spans + _PRIOR_ARTICLES * self.mean_length
        code = Code.of(holders, articles, length, correlations)

        # A word has parameters of its own for each level only if they shorten the code of the examples.
        at_own_level = Code(code.fixed.ravel(), code.per_word.ravel()).at(levels.of_example[rows] * len(terms) + words)
        savings = np.bincount(
            words, _surcharge(shared.at(words), lengths[rows]) - _surcharge(at_own_level, lengths[rows])
        )
        savings += ((shared.fixed - code.fixed) * sizes + (shared.per_word - code.per_word) * spans).sum(axis=0)
        support = np.bincount(words[levels.own[rows]], minlength=len(terms)) * (savings > _LEAST_SAVING)

        # The regression sees each example as the levels would have encoded it had they never met it.
        others = support[words] - levels.own[rows]
        costs, entries = self._costs(matrix, shared.at(words), lengths), np.flatnonzero(others > 0)
        rows, words = rows[entries], words[entries]
        out = levels.of_example[rows] == np.arange(len(levels))[:, None]
        without = Code.of(holders[:, words] - out, articles - out, length - out * lengths[rows], correlations[words])
        saved = (shared.at(words).having(lengths[rows]) - without.having(lengths[rows])) * trust(others[entries])
        similarities = _by_article(rows, _shares_of_cost(rows, saved, costs), len(costs))
        slopes, intercept = levels.regress(similarities.T, _LEAST_SPREAD)

        chosen = np.flatnonzero(support)
        code, terms, trusted = code.at(chosen), terms[chosen], trust(support[chosen])
        weights = slopes @ (shared.at(chosen).having(self.mean_length) - code.having(self.mean_length))
        weights *= trusted / self.texts.idf(terms)
        return Codes(terms, weights, bias=intercept, levels=code, trusted=trusted, slopes=slopes)

    def score(self, state: Linear, items: Ints) -> Floats:
        codes, scores = cast(Codes, state), np.full(len(items), np.nan, np.float32)
        written = np.flatnonzero(self.texts.has_text(items))
        for first in range(0, len(written), _BLOCK):
            block = written[first : first + _BLOCK]
            rows, _, parts = self._parts(codes, items[block])
            scores[block] = codes.bias + np.bincount(rows, parts, len(block))
        return scores

    def candidates(self, state: Linear, items: Ints, n: int) -> Ints:
        """Encoding an item takes logarithms for every word, so the linear likeness cuts the shortlist further."""
        items, wanted = super().candidates(state, items, n), _SHORTLIST + 4 * n
        return items if len(items) <= wanted else items[np.sort(best_places(super().score(state, items), wanted))]

    def explain_each(self, state: Linear, items: Ints) -> list[list[Reason]]:
        each = (self._parts(cast(Codes, state), own)[1:] for own in items[:, None])
        return [self.word_reasons(terms, parts, state.bias + parts.sum()) for terms, parts in each]

    def _parts(self, codes: Codes, items: Ints) -> tuple[Ints, Ints, Floats]:
        """For each chosen word of each item: the item's place, the term, and its part in the score."""
        matrix, lengths = self.texts.rows(items, "tfidf"), self.texts.lengths(items)
        shared, places = self.collection.at(matrix.columns), np.full(self.texts.term_count, -1, np.int32)
        places[codes.terms] = np.arange(len(codes.terms))
        entries = np.flatnonzero(places.take(matrix.columns) >= 0)
        rows, terms = matrix.entry_rows[entries], matrix.columns[entries]
        saved = shared.at(entries).having(lengths[rows]) - codes.levels.at(places[terms]).having(lengths[rows])
        shares = _shares_of_cost(rows, saved * codes.trusted[places[terms]], self._costs(matrix, shared, lengths))
        return rows, terms, (codes.slopes[:, None] * shares).sum(axis=0)

    def _costs(self, matrix: Rows, shared: Code, lengths: Floats) -> Floats:
        """The length of each article's code, given the collection's parameters for each entry."""
        (fixed, per_word), rows = self.lacking_all, matrix.entry_rows
        return fixed + per_word * lengths + np.bincount(rows, _surcharge(shared, lengths[rows]), len(lengths))


def _surcharge(code: Code, lengths: Floats) -> Floats:
    """How much more it costs to have a word than to lack it."""
    return code.having(lengths) - code.lacking(lengths)


def _by_article(rows: Ints, values: Floats, count: int) -> Floats:
    return np.array([np.bincount(rows, level, count) for level in values])


def _shares_of_cost(rows: Ints, saved: Floats, costs: Floats) -> Floats:
    """Levels by entries: what is saved, over the article's cost at the level.

    An article's shares add up to its similarity to the level: the collection's cost over the level's, less 1.
    """
    return saved / np.maximum(costs - _by_article(rows, saved, len(costs)), 1).take(rows, axis=1)


def _length_correlations(texts: Texts) -> tuple[Floats, float]:
    """Pearson's r between having each term and an article's length, but at least 0; and the mean length."""
    items = np.flatnonzero(texts.has_text(np.arange(texts.item_count)))
    lengths, size = texts.lengths(items).astype(np.float64), len(texts.document_frequencies)
    if not len(items):
        return np.zeros(size, np.float32), 1.0
    covariances, mean = np.zeros(size), float(lengths.mean())
    for first in range(0, len(items), _BLOCK):
        block = slice(first, first + _BLOCK)
        matrix = texts.rows(items[block], "presence")
        np.add.at(covariances, matrix.columns.clip(max=size - 1), (lengths[block] - mean)[matrix.entry_rows])
    shares = collection_shares(texts, np.arange(size))
    spreads = len(items) * np.sqrt(shares * (1 - shares)) * (lengths.std() or 1)
    return (covariances / spreads).clip(0, 1).astype(np.float32), mean
