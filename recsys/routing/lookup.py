"""A query on the stored articles: their postings select those that could match, and give them BM25 scores."""

import weakref
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from recsys.arrays import Bools, Floats, Ints
from recsys.content.terms import ONCE, Field, Vocabulary
from recsys.content.texts import Texts
from recsys.content.words import lone_characters, stem
from recsys.routing.query import Query
from recsys.routing.tokens import first_character, tokens
from recsys.routing.tree import Node, Not, Term, wanted_terms

_K1, _B = 1.2, 0.75
_COUNTS = np.arange(256, dtype=np.float32).clip(min=1) / ONCE  # a word that filters don't learn from is still there
_KEY_BYTES = 24
_AUTHORS = "author"


class Candidates(NamedTuple):
    """The postings hold no positions and no case, so only its text can tell whether some item matches."""

    possible: Bools
    certain: Bools


class Lookup:
    """Results have an entry for each of `items`, which are also the collection that BM25 takes its statistics from."""

    def __init__(self, texts: Texts, query: Query, items: Ints) -> None:
        self._texts, self._query, self._items = texts, query, items

    def candidates(self) -> Candidates:
        return self._candidates(self._query.tree)

    def bm25(self, places: Ints) -> Floats:
        """For these places. A phrase counts as often as its rarest word, and a word of the title counts twice."""
        lengths = self._texts.lengths(self._items)
        saturation = _K1 * (1 - _B + _B * lengths[places] / (lengths.mean() if lengths.any() else 1))
        scores = np.zeros(len(saturation), np.float32)
        for term in wanted_terms(self._query.tree):
            counts = self._counts(term)
            holders, counts = np.count_nonzero(counts > 0), counts[places]
            if term.field in ("", "title") and len(term.words) == 1:
                counts += (counts > 0) * self._learned_counts(term.words[0])[places]
            idf = np.log1p((len(lengths) - holders + 0.5) / (holders + 0.5))
            scores += term.boost * idf * counts * (_K1 + 1) / (counts + saturation)
        return scores

    def _candidates(self, node: Node) -> Candidates:
        if isinstance(node, Term):
            possible = self._counts(node) > 0
            is_plain = len(node.words) == 1 and not node.field and not node.keep_case
            is_known = is_plain and len(node.words[0].encode()) < _KEY_BYTES // 2 and not first_character(node.words[0])
            return Candidates(possible, possible & is_known)
        if isinstance(node, Not):
            part = self._candidates(node.part)
            return Candidates(~part.certain, ~part.possible)
        met = np.zeros((2, len(self._items)), np.int16)
        for child in node.parts:
            met += self._candidates(child)
        return Candidates(*(met >= node.least))

    def _counts(self, term: Term) -> Floats:
        """How often each item has the term, at most."""
        counts = None
        for word in term.words:
            for plain in [word] if not term.keep_case else _without_case(word, term.field):
                if (terms := self._terms(term, plain)) is not None:
                    counts = self._sums(terms) if counts is None else np.minimum(counts, self._sums(terms))
        return np.ones(len(self._items), np.float32) if counts is None else counts

    def _terms(self, term: Term, word: str) -> Ints | None:
        """The stored terms that stand for this word, or None if the postings can't tell."""
        start, is_prefix = word.removesuffix("*"), word.endswith("*")
        vocabularies = [part.vocabulary for part in self._texts.segments]
        if term.field == "author":
            return np.concatenate([_derived(own, _AUTHORS).terms_under(start, is_prefix) for own in vocabularies])
        if self._query.stemming and term.takes_stem(word):
            language = self._query.stemming
            return np.concatenate(
                [_derived(own, language).terms_under(stem([word], language)[0]) for own in vocabularies]
            )
        if term.field == "tag":
            start = chr(Field.TAG) + start.replace("\N{NO-BREAK SPACE}", " ")
        elif is_prefix and first_character(start):
            if lone_characters(start) != [start]:
                return None
            is_prefix = False
        elif term.field == "title" and not self._texts.stemming:
            start = chr(Field.TITLE) + start
        if is_prefix:
            return np.concatenate([_beginning_with(own, start.encode()) for own in vocabularies])
        return self._texts.numbers([start])

    def _learned_counts(self, word: str) -> Floats:
        """The word in titles and, where filters learn stems and so nothing counts the word itself, its stem."""
        if not self._texts.stemming:
            return self._sums(self._texts.numbers([chr(Field.TITLE) + word]))
        return self._sums(self._texts.phrase_terms(word))

    def _sums(self, terms: Ints) -> Floats:
        sums = np.zeros(max(self._texts.item_count, self._items.max(initial=0) + 1), np.float32)
        for part in self._texts.segments:
            sums[part.span] = part.all_sums(terms, np.ones(len(terms), np.float32), _COUNTS)
        return sums[self._items]


def _without_case(word: str, field: str) -> list[str]:
    plain = [word.casefold()] if field == "tag" else tokens(word)[:1]
    return [own.removesuffix("*") + "*" * word.endswith("*") for own in plain]


def _beginning_with(vocabulary: Vocabulary, start: bytes) -> Ints:
    places = np.flatnonzero(np.diff(vocabulary.ends) >= len(start))
    for at, letter in enumerate(start):
        places = places[vocabulary.letters[vocabulary.ends[places] + at] == letter]
    return places + vocabulary.first


class _Derived(NamedTuple):
    """A vocabulary's terms under other keys: words under their stems, or authors under the words of their names."""

    keys: NDArray[np.bytes_]  # ascending, and cut short
    terms: Ints

    def terms_under(self, key: str, is_prefix: bool = False) -> Ints:
        bounds = np.array([key.encode(), key.encode() + b"\xff" * is_prefix], self.keys.dtype)
        return self.terms[self.keys.searchsorted(bounds[0]) : self.keys.searchsorted(bounds[1], "right")]


_DERIVED: dict[tuple[int, str], _Derived] = {}


def _derived(vocabulary: Vocabulary, kind: str) -> _Derived:
    """`kind` is a language, or `_AUTHORS`. The result is kept for as long as the vocabulary is."""
    if (name := (id(vocabulary), kind)) not in _DERIVED:
        found = np.fromiter(_keyed_terms(vocabulary, kind), [("key", f"S{_KEY_BYTES}"), ("term", np.int32)])
        order = found["key"].argsort()
        _DERIVED[name] = _Derived(found["key"][order], found["term"][order])
        weakref.finalize(vocabulary, _DERIVED.pop, name, None)
    return _DERIVED[name]


def _keyed_terms(vocabulary: Vocabulary, kind: str) -> Iterator[tuple[bytes, int]]:
    numbers = np.arange(vocabulary.first, vocabulary.end)
    initials = vocabulary.initials(numbers)
    if kind == _AUTHORS:
        for number in numbers[initials == Field.AUTHOR].tolist():
            yield from ((word.encode(), number) for word in set(tokens(vocabulary.term(number))))
    else:
        words = numbers[initials > max(Field)].tolist()
        yield from zip(map(str.encode, stem(list(map(vocabulary.term, words)), kind)), words, strict=True)
