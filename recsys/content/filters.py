"""What the models that learn from content share."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, Self

import numpy as np

from recsys.arrays import Bools, Floats, Ints, compiled, pick, products_in_blocks
from recsys.best import best_places
from recsys.content.segments import places_in
from recsys.content.texts import TermWeighting, Texts
from recsys.model import Model, Reason, State
from recsys.profiles import Interactions, Profile
from recsys.sparse import Rows, read_only
from recsys.weighting import LIKED

MAX_EXAMPLES = 1000
"""A filter learns from a reader's newest likes and newest dislikes, up to this many of each."""

EXACT_UP_TO = 5000
"""Among this many items, every one is scored."""

_FEW_ITEMS = 200  # reading so many items' own words is no slower than the index
_FEW_TIMES = 4  # items for each anchor, up to which an index of their own pays
_SHORTLIST = 1200
_SHORTLIST_WITH_TOPICS = 200
_WIDENING = 12
_STRONG_TERMS = 250
_POSTINGS_PER_ITEM = 1.0


@dataclass(frozen=True)
class Examples:
    """The items to learn from, oldest first, all with text. Any background comes last."""

    items: Ints
    strengths: Floats  # see `Weighting`; 0 for the background
    ratings: Floats  # NaN for none
    times: Floats  # NaN for none
    liked: Bools
    background: Bools  # drawn from the collection, to stand for the side on which the reader has said nothing

    def __len__(self) -> int:
        return len(self.items)


@dataclass(frozen=True)
class TextModel(Model[State]):
    """A subclass with more fields than `texts` overrides `fit`."""

    texts: Texts

    @classmethod
    def fit(cls, data: Interactions, settings: Any) -> Self:
        return cls(data.texts)

    def with_texts(self, texts: Texts) -> Self:
        return replace(self, texts=texts)

    def examples(self, profile: Profile, background: int = 100) -> Examples | None:
        """None if the reader has said nothing of any item that has text.

        An event that is not against an item is for it, and so is a rating from "liked" up. A mere glance counts only
        where nothing else is liked. If one side is empty, up to `background` other items take its place.
        """
        usable = self.texts.has_text(profile.items)
        opinions = profile.strengths, profile.ratings, profile.acted
        rows, liked, is_one_sided = _choose_examples(usable, *opinions, MAX_EXAMPLES)
        if not len(rows):
            return None
        items, strengths, ratings = profile.items[rows].astype(np.int64), profile.strengths[rows], profile.ratings[rows]
        if not (is_one_sided and background):
            return Examples(items, strengths, ratings, profile.times[rows], liked, np.zeros(len(rows), np.bool_))
        drawn = self.background(background, profile.items)
        return Examples(
            np.concatenate([items, drawn]),
            np.concatenate([strengths, np.zeros(len(drawn), np.float32)]),
            np.concatenate([ratings, np.full(len(drawn), np.nan, np.float32)]),
            np.concatenate([profile.times[rows], np.full(len(drawn), np.nan)]),
            np.concatenate([liked, np.full(len(drawn), not liked[0])]),
            np.arange(len(rows) + len(drawn)) >= len(rows),
        )

    def background(self, n: int, without: Ints) -> Ints:
        """Up to n items with text, from all over the collection, and the same ones until the next fit."""
        count = len(self.texts.segments[0].items) if self.texts.document_count else self.texts.item_count
        tries = min(count, 2 * n * count // (self.texts.document_count or count or 1))
        drawn = _drawn(count, tries)
        return drawn[self.texts.has_text(drawn) & (places_in(np.sort(without), drawn) < 0)][:n]

    def similar_between(self, anchors: Ints, items: Ints) -> Floats:
        """The mean of two cosines: of the items' tf-idf, and of their topics as far as those are trusted."""
        texts, own, trust = self.texts, self.texts.rows(anchors, "tfidf"), self.texts.lsa.trust
        if not len(own.columns):
            return super().similar_between(anchors, items)
        topics = trust * texts.topics(anchors)
        if len(anchors) == 1:
            sums = texts.topic_score(topics[0], items)[None]
        else:
            sums = products_in_blocks(topics, texts.topics, items)
        if len(anchors) > 1 and len(items) <= _FEW_TIMES * len(anchors):
            terms, theirs = texts.rows(items, "tfidf").compact()
            by_term = Rows.of(theirs.columns, theirs.entry_rows, theirs.values, len(terms))
            _add_pairs(own.starts, places_in(terms, own.columns), own.values, by_term.arrays, sums)
            sums[:, np.diff(theirs.starts) == 0] = np.nan
        else:
            is_few = len(items) <= _FEW_ITEMS + texts.item_count // 16
            for row, found in enumerate(sums):
                found += texts.score(*own.row(row), items) if is_few else pick(texts.score(*own.row(row)), items)
        sums[np.diff(own.starts) == 0] = np.nan
        sums /= 1 + trust
        return np.minimum(sums, 1, out=sums)

    def word_reasons(
        self, terms: Ints, parts: Floats, score: float, declared: Sequence[tuple[str, float]] = ()
    ) -> list[Reason]:
        """A reason for each word that has a part in the score, and a baseline for what they leave of it."""
        spelled = self.texts.readables(terms[parts != 0])
        weights = _added_up([*declared, *zip(spelled, parts[parts != 0].tolist(), strict=True)])
        reasons = [Reason("word", weight, None, None, word) for word, weight in weights.items()]
        return [*reasons, Reason("baseline", float(score) - sum(weights.values()))]


@dataclass(frozen=True)
class Phrase:
    """Something that a reader has declared, with what it adds to the score of the items that hold it."""

    text: str
    weight: float
    items: Ints


@dataclass(frozen=True)
class Linear:
    """A filter whose score is a weighted sum over an item's terms, and perhaps its topics and declared phrases."""

    terms: Ints  # distinct
    weights: Floats
    weighting: TermWeighting = "tfidf"
    bias: float = 0.0
    topics: Floats = field(default_factory=lambda: np.empty(0, np.float32))  # only with tf-idf
    phrases: tuple[Phrase, ...] = ()


@dataclass(frozen=True)
class LinearModel(TextModel[Linear]):
    """A subclass only has to `personalise`."""

    def score(self, state: Linear, items: Ints) -> Floats:
        scores = self.texts.score(state.terms, state.weights, items, state.weighting) + np.float32(state.bias)
        if len(state.topics):
            scores += self.texts.topic_score(state.topics, items)
        for phrase in state.phrases:
            scores[places_in(phrase.items, items) >= 0] += phrase.weight
        return scores

    def explain(self, state: Linear, item: int) -> list[Reason]:
        return self.explain_each(state, np.array([item]))[0]

    def explain_each(self, state: Linear, items: Ints) -> list[list[Reason]]:
        rows, dense = self.texts.rows(items, state.weighting), np.zeros(self.texts.term_count, np.float32)
        dense[state.terms] = state.weights
        explained = []
        for place, (item, score) in enumerate(zip(items.tolist(), self.score(state, items).tolist(), strict=True)):
            terms, values = rows.row(place)
            parts = values * dense[terms]
            if len(state.topics):  # an item's topics are the sum of its words', at unit length
                loadings = self.texts.lsa.of_terms(terms)
                parts += values * (loadings @ state.topics) / max(float(np.linalg.norm(values @ loadings)), 1e-6)
            declared = [(phrase.text, phrase.weight) for phrase in state.phrases if item in phrase.items]
            explained.append(self.word_reasons(terms, parts, score, declared))
        return explained

    def candidates(self, state: Linear, items: Ints, n: int) -> Ints:
        """The best by a rough score: the strongest terms, and the topics, first from their codes and then in full."""
        wanted = (_SHORTLIST_WITH_TOPICS if state.topics.any() else _SHORTLIST) + 4 * n
        if len(items) <= max(EXACT_UP_TO, 2 * wanted):
            return items
        power = np.abs(state.weights) * (self.texts.idf(state.terms) if state.weighting == "tfidf" else 1)
        strong = _largest(power, _STRONG_TERMS)
        postings = self.texts.frequencies(state.terms[strong]).cumsum()
        strong = strong[postings <= _POSTINGS_PER_ITEM * self.texts.item_count]
        rough = self.texts.score(state.terms[strong], state.weights[strong], None, state.weighting)
        for phrase in state.phrases:
            rough[phrase.items] += phrase.weight
        items = items[: items.searchsorted(items.dtype.type(len(rough)))]
        if not state.topics.any():
            return _about_the_best(rough, items, wanted)
        coded = self.texts.rough_topic_score(state.topics)
        coded += rough
        items = _about_the_best(coded, items, _WIDENING * wanted)
        rough[items] += self.texts.topic_score(state.topics, items)
        return _about_the_best(rough, items, wanted)

    def learned_words(self, state: Linear, n: int) -> list[tuple[str, float]]:
        """Up to n words that speak most for an item and n that speak most against, from the best to the worst."""
        weights = state.weights
        if len(state.topics):
            weights = weights + self.texts.lsa.of_terms(state.terms) @ state.topics
        places = np.union1d(_largest(weights, n), _largest(-weights, n))
        learned = [(self.texts.readable(state.terms[at]), float(weights[at])) for at in places]
        found = _added_up([*learned, *((phrase.text, phrase.weight) for phrase in state.phrases)])
        ranked = sorted(found.items(), key=lambda pair: -pair[1])
        return [pair for pair in ranked[:n] if pair[1] > 0] + [pair for pair in ranked[::-1][:n][::-1] if pair[1] < 0]


@compiled
def _choose_examples(
    usable: Bools, strengths: Floats, ratings: Floats, acted: Bools, most: int
) -> tuple[Ints, Bools, bool]:
    """Their rows, which of them are liked, and whether one side has none."""
    rows, liked = np.empty(len(usable), np.int64), np.empty(len(usable), np.bool_)
    for glances_count in (False, True):
        first, likes, others = len(usable), 0, 0
        for row in range(len(usable) - 1, -1, -1):
            strength, is_rated = strengths[row], not np.isnan(ratings[row])
            is_liked = strength >= LIKED if is_rated else strength > 0 and (acted[row] or glances_count)
            has_room = (likes if is_liked else others) < most
            if usable[row] and has_room and (is_liked or is_rated or strength < 0):
                first, likes, others = first - 1, likes + is_liked, others + (not is_liked)
                rows[first], liked[first] = row, is_liked
        if likes:
            break
    return rows[first:], liked[first:], likes == 0 or others == 0


@lru_cache(maxsize=16)
def _drawn(count: int, n: int) -> Ints:
    return read_only(np.random.default_rng(0).choice(count, n, replace=False))


@compiled
def _add_pairs(starts: Ints, terms: Ints, values: Floats, by_term: tuple[Ints, Ints, Floats], sums: Floats) -> None:
    """The product of two sparse matrices. A term of -1 is in no column."""
    term_starts, columns, theirs = by_term
    for row in range(len(sums)):
        for entry in range(starts[row], starts[row + 1]):
            if terms[entry] >= 0:
                for other in range(np.uint64(term_starts[terms[entry]]), np.uint64(term_starts[terms[entry] + 1])):
                    sums[row, np.uint32(columns[other])] += values[entry] * theirs[other]


def _about_the_best(scores: Floats, items: Ints, n: int) -> Ints:
    """From n / 2 to 2 n of the items, in their order, unless fewer have a score. A sample says where to cut."""
    step = 1 + n // 200
    if n < len(items) - step:
        cut = -np.partition(-scores[items[::step]], n // step)[n // step]
        if n // 2 <= len(found := _reaching(scores, items.astype(np.int64, copy=False), cut, 2 * n + 1)) <= 2 * n:
            return found
    return items[np.sort(best_places(scores[items], n))]


@compiled
def _reaching(scores: Floats, items: Ints, cut: float, most: int) -> Ints:
    found, count = np.empty(most, np.int64), 0
    for at in range(len(items)):
        if scores[np.uint64(items[at])] >= cut and count < most:
            found[count] = items[at]
            count += 1
    return found[:count]


def _largest(values: Floats, n: int) -> Ints:
    places = np.argpartition(-values, n)[:n] if n < len(values) else np.arange(len(values))
    return places[np.argsort(-values[places], kind="stable")]


def _added_up(pairs: list[tuple[str, float]]) -> dict[str, float]:
    totals: dict[str, float] = {}
    for word, weight in pairs:
        totals[word] = totals.get(word, 0.0) + weight
    return totals
