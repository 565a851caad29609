"""The blend's inner loops."""

import numpy as np

from recsys.arrays import Floats, Ints, compiled
from recsys.best import first_among, top_items
from recsys.content.segments import places_in

_HALF_RANK = 4  # a place this far below the first is worth half as much


@compiled
def mix(tallies: Floats, is_open: Ints, first: int, weights: Floats, tops: Floats, rough: Floats) -> None:
    """Find each row's top among the items where `is_open` has all its bits set, and add up the rows over their tops.

    `first` is the first row's place in `weights` and `tops`.
    """
    for row in range(first, first + len(tallies)):
        values, top = tallies[row - first], np.int32(0)
        bits = values.view(np.int32)  # positive floats order as their bits do, and the integers' maximum is vectorised
        for item in range(len(rough)):
            top = max(top, np.int32(bits[item] & is_open[item]))
        tops.view(np.int32)[row] = top
        tops[row] = tops[row] if tops[row] > 1e-20 else 1
        weight = weights[row] / tops[row]
        for item in range(len(rough) if weight else 0):
            rough[item] += weight * values[item]


def leading(scores: Floats, items: Ints, n: int, leaders: Ints | None) -> Ints:
    """`top_items`, without a pass over the items if they hold n of the `leaders`, best first."""
    if leaders is not None and len(held := first_among(leaders, items, n)) == n:
        return np.sort(held)
    return top_items(scores, items, n)


def joined(ascending: Ints, others: Ints) -> Ints:
    """`np.union1d` for distinct `others`."""
    both = np.concatenate([ascending, others[places_in(ascending, others) < 0]])
    both.sort()
    return both


@compiled
def gather(tallies: Floats, places: Ints, items: Ints, first: int, raw: int, tops: Floats, table: Floats) -> None:
    """The items' tallies over their tops, from the column `first` on, and as they are, `raw` columns further."""
    for at in range(len(items)):
        for way in range(len(tallies)):
            tally = tallies[way, places[items[at]]] if items[at] < len(places) else 0
            table[at, first + way], table[at, first + raw + way] = tally / tops[first + way], tally


@compiled
def add_facts(tops: Floats, rough: Floats, facts: Floats, user: Floats, items: Ints, table: Floats) -> None:
    """The `Trends.WIDTH` columns that follow the tallies."""
    first = len(tops) + facts.shape[1]
    for at in range(len(items)):
        row, is_old = table[at], items[at] < len(facts)
        for fact in range(facts.shape[1]):
            row[len(tops) + fact] = facts[items[at], fact] if is_old else 0
        for fact in range(len(user)):
            row[first + fact] = user[fact]
        row[first + len(user)] = row[first - 1] - user[1]  # how long before the user's last visit the item had its day
        row[first + len(user) + 1] = row[0] * tops[0] / (user[2] + 1e-6)  # its fame beside that of their last items
        row[first + len(user) + 2] = rough[items[at]] if row[len(tops)] > 0 else 0


@compiled
def standardise(scores: Floats, first: int) -> None:
    """By the mean and the spread of the scores from `first` on."""
    count, total, squares = 0, 0.0, 0.0
    for score in scores[first:]:
        if not np.isnan(score):
            count, total, squares = count + 1, total + score, squares + np.float64(score) ** 2
    mean = total / max(count, 1)
    spread = np.sqrt(max(squares / max(count, 1) - mean * mean, 0.0))
    for at in range(len(scores)):
        scores[at] = (scores[at] - mean) / (spread if spread > 1e-6 else 1.0)


@compiled
def nearness(rows: tuple[Ints, Ints, Floats], weights: Floats, term_count: int) -> Floats:
    """The first rows are anchors, one for each weight. For each other row: sqrt(sum of weight * cosine ** 2)."""
    starts, terms, values = rows
    size = starts[len(weights)]
    newest, before, anchors = np.zeros(term_count, np.int32), np.empty(size, np.int32), np.empty(size, np.int32)
    for anchor in range(len(weights)):
        for entry in range(starts[anchor], starts[anchor + 1]):
            before[entry], anchors[entry], newest[terms[entry]] = newest[terms[entry]], anchor, entry + 1
    found, cosines = np.full(len(starts) - 1 - len(weights), np.nan, np.float32), np.empty(len(weights), np.float32)
    for at in range(len(found)):
        first, last, total = starts[len(weights) + at], starts[len(weights) + at + 1], 0.0
        cosines.fill(0)
        for entry in range(first, last):
            other = newest[terms[entry]]
            while other:
                cosines[anchors[other - 1]] += values[entry] * values[other - 1]
                other = before[other - 1]
        for anchor in range(len(weights)):
            total += weights[anchor] * cosines[anchor] ** 2
        if last > first:
            found[at] = np.sqrt(total)
    return found


@compiled
def gains(scores: Floats, grades: Floats, starts: Ints) -> Floats:
    """For each question, the discounted gain, over the length of its grades. Ties get the worst of their ranks."""
    found = np.zeros(len(starts) - 1)
    for question in range(len(found)):
        first, last, gain, squares = np.uint64(starts[question]), np.uint64(starts[question + 1]), 0.0, 1e-9
        for at in range(first, last):
            if grades[at] > 0:
                rank = 0
                for other in range(first, last):
                    rank += scores[other] >= scores[at]
                gain += grades[at] * _HALF_RANK / (_HALF_RANK + rank - 1)
                squares += grades[at] ** 2
        found[question] = gain / np.sqrt(squares)
    return found
