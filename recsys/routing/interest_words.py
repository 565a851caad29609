"""Which of an article's words made it match an interest."""

from collections.abc import Sequence
from itertools import count

import numpy as np

from recsys.arrays import Floats, Ints, compiled
from recsys.routing.interest_index import InterestIndex
from recsys.routing.interest_vectors import TITLE, Vectors, is_word
from recsys.sparse import grouped

MOST_WORDS = 5


def best_words(vectors: Vectors, index: InterestIndex, asked: Sequence[tuple[int, int]]) -> list[list[str]]:
    """For each row and alert, the words that added most to the score, the best first, as `words` spells them."""
    rows, alerts = np.array(list(zip(*asked, strict=True)), np.int64).reshape(2, -1)
    alerts, places = np.unique(alerts, return_inverse=True)
    weights, best = index.weights(vectors, alerts), np.full((len(rows), MOST_WORDS), -1)
    _fill_best(vectors.rows.arrays, _words(vectors.terms), weights.arrays, grouped(places, len(alerts)), rows, best)
    return [list(filter(None, own)) for own in np.array([*vectors.terms, None], object)[best].tolist()]


def _words(terms: Sequence[str]) -> Ints:
    """The column of each term's word, which for one of the title is another. -1 for a term that is no word."""
    columns, words = dict(zip(terms, count())), np.arange(len(terms))
    for column in np.flatnonzero(np.array(terms, "U1") < " ").tolist():
        words[column] = columns[terms[column].removeprefix(TITLE)] if is_word(terms[column]) else -1
    return words


@compiled
def _fill_best(
    table: tuple[Ints, Ints, Floats],
    words: Ints,
    interests: tuple[Ints, Ints, Floats],
    by_interest: tuple[Ints, Ints],
    rows: Ints,
    best: Ints,
) -> None:
    """A word's part is the sum of those in the title and in the text."""
    (starts, columns, values), (own_starts, own_columns, own_weights), (firsts, places) = table, interests, by_interest
    weights, parts, held = np.zeros(len(words), np.float32), np.zeros(len(words)), np.empty(len(words) + 1, np.int64)
    for interest in range(len(firsts) - 1):
        for entry in range(own_starts[interest], own_starts[interest + 1]):
            weights[own_columns[entry]] = own_weights[entry] if words[own_columns[entry]] >= 0 else 0
        for place in places[firsts[interest] : firsts[interest + 1]]:
            size = 0
            for entry in range(np.uint64(starts[rows[place]]), np.uint64(starts[rows[place] + 1])):
                held[size] = entry  # and kept only if it has a weight: a branch here would be mispredicted
                size += weights[np.uint32(columns[entry])] != 0
            for at in range(size):
                column = columns[held[at]]
                parts[words[column]] += values[held[at]] * weights[column]
                held[at] = words[column]
            for rank in range(MOST_WORDS):
                most = 0.0
                for at in range(size):
                    if parts[held[at]] > most:
                        most, best[place, rank] = parts[held[at]], held[at]
                if most:
                    parts[best[place, rank]] = 0
            for at in range(size):
                parts[held[at]] = 0
        for entry in range(own_starts[interest], own_starts[interest + 1]):
            weights[own_columns[entry]] = 0
