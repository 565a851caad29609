"""A weighted alert's profile and threshold, learned from words, examples and ratings."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from recsys.arrays import Bools, Floats, Ints
from recsys.content.documents import Document
from recsys.content.texts import Texts
from recsys.content.words import words as words_of
from recsys.errors import InvalidInput
from recsys.routing.interest_thresholds import best_threshold, starting_threshold
from recsys.routing.interest_vectors import TITLE, Vectors, collection_numbers, is_word, score_items, stems
from recsys.sparse import Rows

MAX_TERMS = 100
"""An interest has this many terms at most, unless the user has declared more."""

_UNWANTED_WEIGHT = 1.0
_UNWANTED_PRIOR = 10  # so that one unwanted article does not count as much as many
_WORDS_WEIGHT = 0.25  # about the length of the mean of many articles on one subject
_WORDS_PRIOR = 4  # so that the first wanted article does not drown the declared words
_WORDS_KEPT = 0.2  # ratings can weaken a declared word this far, and never turn it round
_SAMPLE = 1000

# Until there are statistics, a word's length is the best guess at the share of articles that have it (Zipf, 1935).
_SHARE_BY_LENGTH = np.array([0, 0.9, 0.9, 0.8, 0.4, 0.15, 0.05, 0.02])
_GUESS_WEIGHT = 20  # in articles
_COMMON_SHARE, _COMMON_FLOOR = 0.1, 100


@dataclass(frozen=True, slots=True)
class Interest:
    """An article matches if its score is positive and at least `threshold`.

    The score is the sum of the terms' weights times their values in the article's tf-idf vector, up to 1: a cosine.
    Terms are spelt as in `recsys.content.terms`, with words stemmed in the language `stemming`, if there is one.
    """

    terms: dict[str, float]
    threshold: float
    stemming: str | None = None
    is_secret: bool = field(default=False, repr=False)  # its terms come from a text that its owner may not read


def learn_interest(
    texts: Texts,
    *,
    words: Mapping[str, float] = {},
    examples: Sequence[Document] = (),
    judged: Sequence[tuple[Document, bool]] = (),
    threshold: float | None = None,
    stemming: str | None = None,
) -> Interest:
    """Rocchio's profile of the words, the examples and the rated articles, with the threshold that pays best.

    `threshold` is where it starts, and stays until something is rated. With nothing in favour, nothing matches.

    >>> from recsys.content.texts import NO_TEXTS
    >>> learn_interest(NO_TEXTS, words={"Orbits": 4, "football": -3}, threshold=0.1, stemming="en")
    Interest(terms={'orbit': 0.8, 'footbal': -0.6}, threshold=0.1, stemming='en')
    """
    vectors = Vectors.of([*examples, *(document for document, _ in judged)], texts).stemmed(stemming)
    verdicts = np.array([wanted for _, wanted in judged], np.bool_)
    return learn_from_vectors(texts, vectors, verdicts, _declared(words, texts, stemming), threshold, stemming)


def learn_from_vectors(
    texts: Texts,
    vectors: Vectors,
    verdicts: Bools,
    declared: Mapping[str, float],
    threshold: float | None = None,
    stemming: str | None = None,
) -> Interest:
    """`learn_interest` of articles that are analysed already: the examples, and then one for each verdict."""
    if threshold is not None and not 0 <= threshold <= 1:
        raise InvalidInput(f"A threshold is a similarity from 0 to 1, not {threshold}.", field="threshold")
    wanted = np.append(np.ones(len(vectors.rows) - len(verdicts), np.bool_), verdicts)
    names, rows, trust, asked = _candidates(vectors, wanted, declared, texts)
    sums = [rows[side].sum(axis=0) for side in (wanted, ~wanted)]
    weights = _profile(asked, trust, sums[0], wanted.sum(), sums[1], (~wanted).sum())
    if not (weights > 0).any():
        return Interest({}, 1.0 if threshold is None else threshold, stemming)
    terms = {names[at]: round(float(weights[at]), 6) for at in np.argsort(-weights, kind="stable") if weights[at]}
    if threshold is not None and not len(verdicts):
        return Interest(terms, threshold, stemming)
    background = score_items(terms, stemming, texts, _sample(texts))
    if threshold is None:
        threshold = starting_threshold(background, float(np.square(weights[asked == 0]).sum()))

    # An article flatters a profile that was made from it, so each is scored by the profile of the others.
    rated, yes = rows[len(rows) - len(verdicts) :], verdicts[:, None]
    others = _profile(
        asked, trust, sums[0] - rated * yes, wanted.sum() - yes, sums[1] - rated * ~yes, (~wanted).sum() - ~yes
    )
    telling = (others > 1e-6).any(axis=1)
    scores = (others * rated).sum(axis=1)
    return Interest(terms, best_threshold(threshold, scores[telling], verdicts[telling], background), stemming)


def _profile(
    asked: Floats, trust: Floats, wanted: Floats, wanted_count: Ints, unwanted: Floats, unwanted_count: Ints
) -> Floats:
    """Unit vectors along the last axis, from the sums of the wanted and of the unwanted articles."""
    liked = wanted / np.maximum(wanted_count + _WORDS_PRIOR * (asked > 0).any(), 1)
    disliked = _UNWANTED_WEIGHT * unwanted / (unwanted_count + _UNWANTED_PRIOR)
    weights, least = _WORDS_WEIGHT * asked + trust * (liked - disliked), _WORDS_KEPT * _WORDS_WEIGHT * asked
    weights = np.where(weights * least < least**2, least, weights)
    return np.asarray(weights / np.linalg.norm(weights, axis=-1, keepdims=True).clip(min=1e-9))


def _candidates(
    vectors: Vectors, wanted: Bools, declared: Mapping[str, float], texts: Texts
) -> tuple[list[str], Floats, Floats, Floats]:
    """The terms to keep, their values in each article, how far each is trusted, and their declared weights."""
    columns, rows = vectors.rows.compact()
    entry_rows = rows.entry_rows
    sums = [np.bincount(rows.columns, rows.values * side[entry_rows]).astype(float) for side in (wanted, ~wanted)]
    frequencies = vectors.frequencies[columns]
    strengths = np.abs(_profile(np.zeros(1), np.ones(1), sums[0], wanted.sum(), sums[1], (~wanted).sum()))
    strengths[frequencies > _COMMON_SHARE * texts.document_count + _COMMON_FLOOR] = 0
    strong = np.argsort(-strengths, kind="stable")[: 5 * MAX_TERMS]
    places = {vectors.terms[columns[at]]: at for at in strong[strengths[strong] > 0].tolist()}
    trust = dict(zip(places, _trust(list(places), frequencies[list(places.values())], texts), strict=True))
    learned = sorted((name for name in places if name not in declared), key=lambda n: -strengths[places[n]] * trust[n])
    names = [*declared, *learned[: max(MAX_TERMS - len(declared), MAX_TERMS // 5)]]
    if declared:
        places |= {
            name: at for at, column in enumerate(columns.tolist()) if (name := vectors.terms[column]) in declared
        }
    return (
        names,
        _dense(rows, [places.get(name, len(columns)) for name in names], len(columns)),
        np.array([trust.get(name, 1.0) for name in names]),
        np.array([declared.get(name, 0.0) for name in names]),
    )


def _dense(rows: Rows, columns: list[int], column_count: int) -> Floats:
    places, dense = np.full(column_count + 1, len(columns)), np.zeros((len(rows), len(columns) + 1))
    places[columns] = np.arange(len(columns))
    dense[rows.entry_rows, places[rows.columns]] = rows.values
    return dense[:, :-1]


def _trust(terms: Sequence[str], frequencies: Ints, texts: Texts) -> Floats:
    """Near 1 for a rare term, and near 0 for one that most articles have, or are guessed to."""
    lengths = [len(term.removeprefix(TITLE).encode()) if is_word(term) else 99 for term in terms]
    guesses = _SHARE_BY_LENGTH.take(np.array(lengths, np.int64), mode="clip")
    return np.asarray((1 - (frequencies + _GUESS_WEIGHT * guesses) / (texts.document_count + _GUESS_WEIGHT)) ** 2)


def _declared(words: Mapping[str, float], texts: Texts, stemming: str | None) -> dict[str, float]:
    """The user's words as a unit vector. A phrase shares its weight among its words, and the rare ones get most."""
    if not np.isfinite(list(words.values())).all():
        raise InvalidInput("A word's weight must be a finite number.", field="words")
    weights: dict[str, float] = {}
    largest = max(map(abs, words.values()), default=0) or 1
    for phrase, weight in words.items():
        parts = words_of(phrase)
        shares = _trust(parts, texts.frequencies(collection_numbers(parts, texts, stemming or "")), texts)
        for term, share in zip(stems(parts, stemming), (shares / np.linalg.norm(shares)).tolist(), strict=True):
            weights[term] = weights.get(term, 0.0) + weight / largest * share
    length = float(np.linalg.norm(list(weights.values())))
    return {term: weight / length for term, weight in weights.items() if abs(weight) > 1e-9}


def _sample(texts: Texts) -> Ints:
    """Items with text from all over the collection."""
    items = np.random.default_rng(0).choice(texts.item_count, min(texts.item_count, 4 * _SAMPLE), replace=False)
    return np.sort(items[texts.has_text(items)][:_SAMPLE])
