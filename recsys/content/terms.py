"""What filters learn from: a document's words and fields, as numbered terms."""

import secrets
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from itertools import chain, count
from typing import Self

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from recsys.arrays import Ints, compiled
from recsys.content.documents import Document
from recsys.content.markup import plain_title
from recsys.content.words import lined_words, lone_characters, plain_text, split_reply, stem, words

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
_AT_ONCE = 8_000_000  # bytes
_NEXT_IN_BUCKET, _FIRST_LETTER, _LAST_ENTRY = range(3)  # what is known of a term
_NEW_LINE = ord("\n")
_MIXER = np.uint64(0x9E3779B97F4A7C15)
_SEED = secrets.randbits(62)  # so that no text can be written to fill one bucket


def terms_of(document: Document, stemming: bool) -> dict[str, int]:
    """Each term with its amount."""
    terms, _, _, amounts = analyse([document], stemming)
    return dict(zip(terms, amounts.tolist(), strict=True))


def _occurrences(document: Document, stemming: bool) -> tuple[bytes, ...]:
    """For each of `_AMOUNTS`, a term to a line. Every word of the title and the text is there, for `Texts.holding`."""
    own, quoted, signature = split_reply(text := plain_text(document))
    heading = plain_title(document.title)
    title, unlearned = words(heading), words(signature) + lone_characters(heading) + lone_characters(text)
    if stemming:
        parts = title, words(own), words(quoted)
        unlearned += chain(*parts)
        title, *stems = ([STEM + word for word in stem(part, document.language)] for part in parts)
        own_lines, quoted_lines = map(_lined, stems)
    else:
        own_lines, quoted_lines = lined_words(own), lined_words(quoted)
    fields = [chr(Field.TITLE) + word.removeprefix(STEM) for word in title]
    fields += [chr(Field.AUTHOR) + _label(author) for author in document.authors]
    fields += [chr(Field.TAG) + _label(tag) for tag in document.tags]
    for name, given in document.attributes.items():
        values = given if isinstance(given, list | tuple) else [given]
        fields += [f"{chr(Field.ATTRIBUTE)}{_label(name)}: {_label(value)}" for value in values if _is_plain(value)]
    return _lined(unlearned), b"\n".join((_lined(title), own_lines, _lined(fields))), quoted_lines


def _lined(terms: Iterable[str]) -> bytes:
    return "\n".join(terms).encode()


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
    blocks = [(np.zeros(1, np.int64), np.empty(0, np.int32), np.empty(0, np.uint8))]
    for parts in _in_blocks(documents, stemming):
        lines = np.frombuffer(b"\n".join([*parts, b""]), np.uint8)
        ends = np.array([len(part) + 1 for part in parts]).cumsum()
        most = len(lines) // 2 + 1
        spelled, sizes = np.empty(len(lines), np.uint8), np.zeros(len(parts) // len(_AMOUNTS), np.int64)
        terms, amounts = np.empty(most, np.int32), np.empty(most, np.uint8)
        size, length = _add_up(lines, ends, _SEED, spelled, sizes, terms, amounts)
        found = str(spelled[:length].data, "utf-8").split("\n")[:-1]
        renumbered = np.fromiter(map(numbers.__getitem__, found), np.int32, len(found))
        blocks.append((sizes, renumbered.take(terms[:size]), amounts[:size].copy()))
    sizes, columns, amounts = map(np.concatenate, zip(*blocks, strict=True))
    return list(numbers), sizes.cumsum(), columns, amounts


def _in_blocks(documents: Iterable[Document], stemming: bool) -> Iterator[list[bytes]]:
    block: list[bytes] = []
    length = 0
    for document in documents:
        block += (parts := _occurrences(document, stemming))
        if (length := length + sum(map(len, parts))) >= _AT_ONCE:
            yield block
            block, length = [], 0
    if block:
        yield block


@compiled
def _add_up(
    lines: Ints, ends: Ints, seed: int, spelled: Ints, sizes: Ints, terms: Ints, amounts: Ints
) -> tuple[int, int]:
    """An entry for each distinct term of each document. Terms are numbered, and spelled out, as they first occur.

    Returns how many entries and letters there are.
    """
    newest = np.zeros(len(lines) // 16 + 1, np.int32)  # the term in each bucket, counted from 1
    known = np.empty((len(terms) + 1, 3), np.int32)
    count, size, length, at = 0, 0, 0, 0
    for part in range(len(ends)):
        if part % len(_AMOUNTS) == 0:
            first = size
        while at < ends[part]:
            # The line is copied behind the known terms, and stays there if it is new.
            end, key = length, np.uint64(seed)
            while lines[np.uint64(at)] != _NEW_LINE:
                spelled[np.uint64(end)] = letter = lines[np.uint64(at)]
                key, end, at = (key ^ np.uint64(letter)) * _MIXER, end + 1, at + 1
                key ^= key >> np.uint64(29)
            at += 1
            if end == length:
                continue
            spelled[end] = _NEW_LINE

            bucket = (key >> np.uint64(32)) * np.uint64(len(newest)) >> np.uint64(32)
            term = newest[bucket]
            while term:
                same, shift = length, known[term, _FIRST_LETTER] - length
                while same <= end and spelled[np.uint64(same)] == spelled[np.uint64(same + shift)]:
                    same += 1
                if same > end:
                    break
                term = known[term, _NEXT_IN_BUCKET]
            if not term:
                term = count = count + 1
                known[term, _NEXT_IN_BUCKET], newest[bucket] = newest[bucket], term
                known[term, _FIRST_LETTER], known[term, _LAST_ENTRY], length = length, -1, end + 1

            if known[term, _LAST_ENTRY] < first:
                terms[size], amounts[size], known[term, _LAST_ENTRY], size = term - 1, 0, size, size + 1
            entry = known[term, _LAST_ENTRY]
            amounts[entry] = min(amounts[entry] + _AMOUNTS[part % len(_AMOUNTS)], 255)
        sizes[part // len(_AMOUNTS)] = size - first
    return size, length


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
