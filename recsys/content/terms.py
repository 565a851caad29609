"""What filters learn from: a document's words and fields, as numbered terms."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from itertools import count
from typing import Self

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from recsys.arrays import Ints, compiled
from recsys.content.documents import Document
from recsys.content.words import lone_characters, plain_text, split_reply, stem, words

ONCE = 2
"""The amount of one occurrence. Amounts are bytes: a quoted word adds 1, and 0 means "there, but not learned from"."""


class Field(IntEnum):
    WORD = 0  # of the title or the text; a stem, if stemming is on
    TITLE = 1  # a word of the title, which is a WORD as well
    AUTHOR = 2
    TAG = 3
    ATTRIBUTE = 4  # a name with one of its values


_PREFIXES = {chr(one): "" if one in (Field.WORD, Field.ATTRIBUTE) else f"{one.name.lower()}: " for one in Field}

STEM = "\x00"
"""A term is a word as it stands, or else begins with the character whose code is its field. So a stem has this one."""

_AMOUNTS = (0, ONCE, 1)  # of what is not learned from, of the document's own terms, and of those that it quotes
_AT_ONCE = 1_000_000  # occurrences


def terms_of(document: Document, stemming: bool) -> dict[str, int]:
    """Each term with its amount."""
    terms, _, _, amounts = analyse([document], stemming)
    return dict(zip(terms, amounts.tolist(), strict=True))


def _occurrences(document: Document, stemming: bool) -> tuple[list[str], ...]:
    """For each of `_AMOUNTS`. Every word of the title and the text is there, as `Texts.holding` needs."""
    text = plain_text(document)
    title, own, quoted, unlearned = map(words, (document.title, *split_reply(text)))
    unlearned += lone_characters(document.title) + lone_characters(text)
    if stemming:
        unlearned += title + own + quoted
        title, own, quoted = ([STEM + word for word in stem(part, document.language)] for part in (title, own, quoted))
    fields = [chr(Field.TITLE) + word.removeprefix(STEM) for word in title]
    fields += [chr(Field.AUTHOR) + _label(author) for author in document.authors]
    fields += [chr(Field.TAG) + _label(tag) for tag in document.tags]
    for name, given in document.attributes.items():
        values = given if isinstance(given, list | tuple) else [given]
        fields += [f"{chr(Field.ATTRIBUTE)}{_label(name)}: {_label(value)}" for value in values if _is_plain(value)]
    return unlearned, title + own + fields, quoted


def _is_plain(value: object) -> bool:
    return isinstance(value, int | float) or (isinstance(value, str) and 0 < len(value) <= 200)


def _label(value: object) -> str:
    """Names keep their punctuation, so that C, C++ and C# stay three tags."""
    text = f"{value:.15g}" if isinstance(value, float) else str(value)
    return " ".join(text.encode(errors="replace").decode().casefold().split())


def readable(term: str) -> str:
    """
    >>> readable(chr(Field.AUTHOR) + "le guin")
    'author: le guin'
    """
    return _PREFIXES[term[0]] + term[1:] if term[0] in _PREFIXES else term


def analyse(
    documents: Iterable[Document], stemming: bool
) -> tuple[list[str], NDArray[np.int64], NDArray[np.int32], NDArray[np.uint8]]:
    """The terms that occur, where each document's entries start, and each entry's term and amount."""
    numbers: dict[str, int] = defaultdict(count().__next__)
    met: list[int] = []
    ends, blocks = [0], []

    def add_up() -> None:
        sizes = np.zeros(len(ends) // len(_AMOUNTS), np.int64)
        terms, amounts = np.empty(len(met), np.int32), np.empty(len(met), np.uint8)
        given = np.fromiter(met, np.int32, len(met)), np.array(ends), len(numbers)
        size = _add_up(*given, sizes, terms, amounts) if met else 0  # importing `NO_TEXTS` must run no kernel
        blocks.append((sizes, terms[:size].copy(), amounts[:size].copy()))
        del met[:], ends[1:]

    for document in documents:
        for terms in _occurrences(document, stemming):
            met += map(numbers.__getitem__, terms)
            ends.append(len(met))
        if len(met) >= _AT_ONCE:
            add_up()
    add_up()
    sizes, columns, amounts = map(np.concatenate, zip(*blocks, strict=True))
    return list(numbers), np.append(0, sizes.cumsum()), columns, amounts


@compiled
def _add_up(met: Ints, ends: Ints, term_count: int, sizes: Ints, terms: Ints, amounts: Ints) -> int:
    """An entry for each distinct term of each document, in the order in which they first occur. Returns how many."""
    entries, size = np.zeros(term_count, np.int64), 0  # each term's last, counted from 1
    for document in range(len(sizes)):
        first = size
        for part, amount in enumerate(_AMOUNTS, len(_AMOUNTS) * document):
            for term in met[ends[part] : ends[part + 1]]:
                if entries[term] <= first:
                    terms[size], amounts[size], size = term, 0, size + 1
                    entries[term] = size
                amounts[entries[term] - 1] = min(amounts[entries[term] - 1] + amount, 255)
        sizes[document] = size - first
    return size


def hashes_of(terms: Sequence[str]) -> NDArray[np.uint64]:
    return np.fromiter(map(xxh3_64_intdigest, map(str.encode, terms)), np.uint64, len(terms))


@dataclass(frozen=True)
class Vocabulary:
    """The terms numbered from `first` on, as arrays that processes can share."""

    first: int
    letters: NDArray[np.uint8]
    ends: NDArray[np.int64]
    hashes: NDArray[np.uint64]  # ascending
    numbers: NDArray[np.int32]  # of each hash

    @classmethod
    def of(cls, terms: Sequence[str], first: int) -> Self:
        encoded, hashes = [term.encode() for term in terms], hashes_of(terms)
        order, ends = hashes.argsort(), np.cumsum([0, *map(len, encoded)])
        return cls(
            first, np.frombuffer(b"".join(encoded), np.uint8), ends, hashes[order], (order + first).astype(np.int32)
        )

    def followed_by(self, newer: Self) -> Self:
        hashes = np.concatenate([self.hashes, newer.hashes])
        order, numbers = hashes.argsort(kind="stable"), np.concatenate([self.numbers, newer.numbers])
        ends = np.concatenate([self.ends, newer.ends[1:] + self.ends[-1]])
        return type(self)(self.first, np.append(self.letters, newer.letters), ends, hashes[order], numbers[order])

    @property
    def end(self) -> int:
        return self.first + len(self.hashes)

    def find(self, hashes: NDArray[np.uint64]) -> Ints:
        """Each one's number, or -1."""
        if not len(self.hashes):
            return np.full(len(hashes), -1, np.int32)
        places = self.hashes.searchsorted(hashes).clip(max=len(self.hashes) - 1)
        return np.where(self.hashes[places] == hashes, self.numbers[places], -1)

    def places_of_own(self, numbers: Ints) -> Ints:
        return ((numbers >= self.first) & (numbers < self.end)).nonzero()[0]

    def term(self, number: int) -> str:
        return self.letters[self.ends[number - self.first] : self.ends[number - self.first + 1]].tobytes().decode()

    def terms(self, numbers: Ints) -> list[str]:
        places, letters = numbers - self.first, self.letters.data
        spans = zip(self.ends[places].tolist(), self.ends[places + 1].tolist(), strict=True)
        return [str(letters[start:end], "utf-8") for start, end in spans]

    def initials(self, numbers: Ints) -> NDArray[np.uint8]:
        return self.letters[self.ends[numbers - self.first]]

    @cached_property
    def fields(self) -> NDArray[np.uint8]:
        """Each term's `Field`, from the term `first` on."""
        initials = self.initials(np.arange(self.first, self.end))
        return np.where(initials > max(Field), 0, initials)
