"""A query as 64-bit numbers, and the one matcher that runs them for alerts, highlights and search.

The steps come in postfix order. A step packs its kind, field, count, parameter and boost, and a term's keys follow it.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from recsys.arrays import Floats, Ints
from recsys.content.words import stem
from recsys.routing.articles import CASED, FIELD_SHIFT, PLAIN, brief, key_of, slot_of
from recsys.routing.syntax import MAX_PHRASE, MAX_WORDS
from recsys.routing.tree import FIELDS, Group, Node, Term

_TERM, _GROUP, _NOT = range(3)
_TITLE_OR_TEXT = len(FIELDS)
_BOOST_UNIT = 1000
_LOWEST_SCORE, _HIGHEST_SCORE = 1e-6, 1e6


def keys_of(term: Term, language: str) -> list[int]:
    form = CASED if term.keep_case else PLAIN
    return [
        key_of(stem([word], language)[0], language) if language and term.takes_stem(word) else key_of(word, form)
        for word in term.words
    ]


def steps(node: Node, language: str) -> Iterator[int]:
    boost = round(node.boost * _BOOST_UNIT) << 32
    if isinstance(node, Term):
        field = FIELDS.index(node.field) if node.field else _TITLE_OR_TEXT
        yield _TERM | field << 2 | len(node.words) << 5 | node.slop << 16 | boost
        yield from keys_of(node, language)
    elif isinstance(node, Group):
        for part in node.parts:
            yield from steps(part, language)
        yield _GROUP | len(node.parts) << 5 | node.least << 16 | boost
    else:
        yield from steps(node.part, language)
        yield _NOT | boost


@brief
def _unpacked(step: Any) -> tuple[int, int, int, int, float]:
    return step & 3, step >> 2 & 7, step >> 5 & 2047, step >> 16 & 65535, (step >> 32) / _BOOST_UNIT


@brief
def workspace() -> tuple[Floats, Ints]:
    """The `stack` and the `cursors`, with room for any query."""
    return np.empty(MAX_WORDS), np.empty(MAX_PHRASE, np.int64)


@brief
def _rewind(program: Ints, at: int, slots: Ints, cursors: Ints) -> bool:
    """Point a cursor at the first entry of each word of the term at `at`. False if the article lacks one."""
    for word in range(_unpacked(program[at])[2]):
        cursors[word] = slots[slot_of(slots, program[at + 1 + word]), 1]
        if not cursors[word]:
            return False
    return True


@brief
def _advance(program: Ints, at: int, entries: Ints, cursors: Ints) -> bool:
    """Move the cursors on to the term's next occurrence: there, word i is from start + i to start + i + slop."""
    _, field, count, slop, _ = _unpacked(program[at])
    first, last = (0, 1) if field == _TITLE_OR_TEXT else (field, field)
    start, word = (first << FIELD_SHIFT) - count - slop, 0
    while word < count:
        earliest = max(start + word, first << FIELD_SHIFT)
        for other in range(word):
            if program[at + 1 + other] == program[at + 1 + word]:  # a repeated word needs a place of its own
                earliest = max(earliest, entries[cursors[other], 0] + 1)
        while cursors[word] and entries[cursors[word], 0] < earliest:
            cursors[word] = entries[cursors[word], 1]
        if not cursors[word] or entries[cursors[word], 0] >> FIELD_SHIFT > last:
            return False
        needed = entries[cursors[word], 0] - word - slop
        word = 0 if needed > start and word else word + 1
        start = max(start, needed)
    return True


@brief
def run(program: Ints, at: int, end: int, slots: Ints, entries: Ints, stack: Floats, cursors: Ints) -> float:
    """The score of the steps from `at` up to `end`, which is 0 if the article does not match."""
    height = 0
    while at < end:
        kind, _, count, least, boost = _unpacked(program[at])
        if kind == _TERM:
            score = 1.0 if _rewind(program, at, slots, cursors) and _advance(program, at, entries, cursors) else 0.0
            at += count
        elif kind == _NOT:
            height -= 1
            score = 0.0 if stack[height] else 1.0
        else:
            height -= count
            matched, product, best = 0, 1.0, 0.0
            for part in range(height, height + count):
                matched, product, best = (
                    matched + (stack[part] > 0),
                    _bounded(product * stack[part]),
                    max(best, stack[part]),
                )
            score = 0.0 if matched < least else product if least == count else best
        stack[height] = _bounded(score * boost)
        height, at = height + 1, at + 1
    return float(stack[0])


@brief
def _bounded(score: float) -> float:
    return min(max(score, _LOWEST_SCORE), _HIGHEST_SCORE) if score else 0.0


@brief
def score_of(program: Ints, slots: Ints, entries: Ints) -> float:
    stack, cursors = workspace()
    return run(program, 0, len(program), slots, entries, stack, cursors)


@brief
def _causes(program: Ints, slots: Ints, entries: Ints, stack: Floats, cursors: Ints) -> Ints:
    """Where the terms are whose presence would be a cause of the match."""
    terms, count = np.empty(len(program), np.int64), 0
    wanted = np.empty(len(program), np.int8)  # for each term, 1 if it counts when its part matches, -1 when it fails
    firsts, height, at = np.empty(len(program), np.int64), 0, 0  # the first term of each part that is still open
    while at < len(program):
        kind, _, size, _, _ = _unpacked(program[at])
        if kind == _TERM:
            terms[count], wanted[count], firsts[height] = at, 1, count
            count, height, at = count + 1, height + 1, at + size
        elif kind == _NOT:
            for term in range(firsts[height - 1], count):
                wanted[term] = -wanted[term]
        else:
            height -= size - 1
            score = run(program, terms[firsts[height - 1]], at + 1, slots, entries, stack, cursors)
            for term in range(firsts[height - 1], count):
                if (wanted[term] > 0) != (score > 0):
                    wanted[term] = 0
        at += 1
    return terms[:count][wanted[:count] > 0]


@brief
def matched_places(program: Ints, slots: Ints, entries: Ints, most: int) -> Ints:
    """The first occurrences in the title and the text of each term that made the article match.

    There is a row for each word: its field, its place there, and whether it is the last of its occurrence.
    """
    stack, cursors = workspace()
    found, count = np.empty((most * len(program), 3), np.int64), 0
    for at in _causes(program, slots, entries, stack, cursors):
        _, field, size, _, _ = _unpacked(program[at])
        if 1 < field < _TITLE_OR_TEXT or not _rewind(program, at, slots, cursors):
            continue
        for _ in range(most):
            if not _advance(program, at, entries, cursors):
                break
            for word in range(size):
                found[count, 0], found[count, 1] = divmod(entries[cursors[word], 0], 1 << FIELD_SHIFT)
                found[count, 2], count = word == size - 1, count + 1
            cursors[0] = entries[cursors[0], 1]
    return found[:count]
