"""Which of an article's words made it match an interest."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from itertools import repeat

import numpy as np

from recsys.arrays import Floats, Ints, compiled
from recsys.routing.interest_vectors import TITLE, Vectors, is_word, numbered, stems
from recsys.routing.interests import Interest

MOST_WORDS = 5


def best_words(vectors: Vectors, asked: Sequence[tuple[int, Interest]]) -> list[list[str]]:
    """For each row and interest, the words that added most to the score, the best first, as `words` spells them."""
    by_interest = defaultdict(list)
    for place, (_, interest) in enumerate(asked):
        by_interest[id(interest)].append(place)
    numbers, words = numbered([term.removeprefix(TITLE) if is_word(term) else "" for term in vectors.terms])
    words[words == numbers.get("")] = -1
    stemmed = cache(lambda language: numbered(stems(vectors.terms, language)))
    rows, best = np.array([row for row, _ in asked], np.int64), np.full((len(asked), MOST_WORDS), -1)
    for places in by_interest.values():
        interest = asked[places[0]][1]
        known, roots = stemmed(interest.stemming)
        weights = np.zeros(len(known) + 1)  # the last is for the terms that no article has
        weights[list(map(known.get, interest.terms, repeat(-1)))] = list(interest.terms.values())
        _fill_best(vectors.rows.arrays, words, roots, weights, rows, np.array(places), best)
    spellings = list(numbers)
    return [[spellings[word] for word in own if word >= 0] for own in best.tolist()]


@compiled
def _fill_best(
    table: tuple[Ints, Ints, Floats], words: Ints, roots: Ints, weights: Floats, rows: Ints, places: Ints, best: Ints
) -> None:
    """`words` and `roots` are by column. A word's part is the sum of those in the title and in the text."""
    starts, columns, values = table
    parts = np.zeros(len(words))
    for place in places:
        held = [
            entry
            for entry in range(starts[rows[place]], starts[rows[place] + 1])
            if weights[roots[columns[entry]]] and words[columns[entry]] >= 0
        ]
        for entry in held:
            parts[words[columns[entry]]] += values[entry] * weights[roots[columns[entry]]]
        for rank in range(MOST_WORDS):
            most = 0.0
            for entry in held:
                if parts[words[columns[entry]]] > most:
                    most, best[place, rank] = parts[words[columns[entry]]], words[columns[entry]]
            if most:
                parts[best[place, rank]] = 0
        for entry in held:
            parts[words[columns[entry]]] = 0
