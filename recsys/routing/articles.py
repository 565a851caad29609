"""An article as a table of keys, each with its positions. A key is the hash of a word, a prefix or two words in a row.

A word has a key in each form: plain, with its case, and as its stem in a language.
"""

from functools import cache, cached_property, lru_cache
from typing import Any, NamedTuple, cast

import numba
import numpy as np

from recsys.arrays import Bools, Function, Ints
from recsys.content.documents import Document
from recsys.content.markup import plain_title
from recsys.content.words import plain_text, stem
from recsys.routing.tokens import tag_token, tokens

PLAIN, CASED = "", "="
ALWAYS = 0
"""The key that every article has."""

FIELD_SHIFT = 40
"""A position is the field's number, shifted by this, plus the word's place in the field."""

_GAP = 1000  # between two authors, so that no phrase spans them
_NEXT_WORD, _NEXT_VALUE, _NEXT_FIELD, _NEXT_FORM = b" \n\t\f"
_FNV_BASIS, _FNV_PRIME, _GOLDEN = map(np.uint64, (0xCBF29CE484222325, 0x100000001B3, 0x9E3779B97F4A7C15))
_REMEMBERED_STEMS, _LONG_WORD = 50_000, 40
_PREFIX = 0x5BD1E9955BD1E995
_ANY_KEY = np.ones(1, np.bool_)


def brief(function: Function) -> Function:
    """Compile a kernel that keeps the GIL: it ends far sooner than a busy thread would hand the GIL back."""
    return cast(Function, numba.njit(cache=True)(function))


class Needs(NamedTuple):
    """Which keys some queries look for, besides those of plain words."""

    cased: bool = False
    prefixed_forms: int = 0  # none, the plain form, or the cased one too
    languages: frozenset[str] = frozenset()


class Table(NamedTuple):
    slots: Ints  # by `slot_of`: a key and its first entry
    entries: Ints  # a position and the key's next entry; entry 0 is the end
    keys: Ints


class Article:
    """A document, analysed once for any number of queries."""

    def __init__(self, document: Document) -> None:
        self.document, self.title, self.text = document, plain_title(document.title), plain_text(document)
        self._tables: dict[Needs, Table] = {}

    @cached_property
    def words(self) -> list[list[str]]:
        """Those of the title and of the text."""
        return [tokens(self.title), tokens(self.text)]

    @cached_property
    def cased_words(self) -> list[list[str]]:
        return [tokens(self.title, True), tokens(self.text, True)]

    def table(self, needs: Needs) -> Table:
        if needs not in self._tables:
            self._tables[needs] = self.tabulate(needs, _ANY_KEY)
        return self._tables[needs]

    def tabulate(self, needs: Needs, sought: Bools) -> Table:
        """All keys of plain words, and the others whose `bucket_of` is `sought`."""
        forms = {PLAIN: self._form(self.words, False)}
        if needs.cased:
            forms[CASED] = self._form(self.cased_words, True)
        for language in needs.languages:
            stem_of = _stems(language).__getitem__
            forms[language] = "\t".join(" ".join(map(stem_of, part)) for part in self.words) + "\f"
        letters = np.frombuffer("".join(forms.values()).encode(), np.uint8)
        return Table(*_tabulate(letters, _seeds(*forms), needs.prefixed_forms, sought))

    def _form(self, words: list[list[str]], keep_case: bool) -> str:
        authors = "\n".join(" ".join(tokens(author, keep_case)) for author in self.document.authors)
        tags = "\n".join(tag_token(tag, keep_case) for tag in self.document.tags)
        return "\t".join([*map(" ".join, words), authors, tags]) + "\f"


class _Stems(dict[str, str]):
    """Several times as fast as the stemmer's own cache."""

    def __init__(self, language: str) -> None:
        self._language = language

    def __missing__(self, word: str) -> str:
        found = stem([word], self._language)[0]
        if len(self) >= _REMEMBERED_STEMS:
            self.clear()
        if len(word) < _LONG_WORD:
            self[word] = found
        return found


_stems = cache(_Stems)


@lru_cache(maxsize=1024)  # a query's steps and its triggers both ask
def key_of(word: str, form: str) -> int:
    """A word that ends in * has the key of a prefix."""
    key = _hash(np.frombuffer(f"{form}:{word.removesuffix('*')}".encode(), np.uint8))
    return key ^ _PREFIX if word.endswith("*") else key


@lru_cache
def _seeds(*forms: str) -> Ints:
    return np.array([key_of("", form) for form in forms])


@brief
def _extended(key: Any, letter: Any) -> Any:
    return np.int64((np.uint64(key) ^ np.uint64(letter)) * _FNV_PRIME)


@brief
def _hash(letters: Ints) -> int:
    key: Any = np.int64(_FNV_BASIS)
    for letter in letters:
        key = _extended(key, letter)
    return int(key)


@brief
def pair_key(first: Any, second: Any) -> Any:
    return np.int64(np.uint64(first) * _GOLDEN + np.uint64(second))


@brief
def bucket_of(key: Any, count: int) -> Any:
    """One of `count`, which is a power of two."""
    return np.int64((np.uint64(key) * _GOLDEN) >> np.uint64(33)) & (count - 1)


@brief
def slot_of(slots: Ints, key: Any) -> Any:
    """Where the key is, or else an empty slot."""
    slot = bucket_of(key, len(slots))
    while slots[slot, 1] and slots[slot, 0] != key:
        slot = (slot + 1) & (len(slots) - 1)
    return slot


@brief
def _occurrences(letters: Ints, seeds: Ints, prefixed_forms: int, sought: Bools) -> Ints:
    """Rows of a position and a key, from row 1 on."""
    found = np.empty((2 * len(letters) + 2, 2), np.int64)
    found[1, 0], found[1, 1] = 0, ALWAYS
    count, form, position, length, key, previous = 2, 0, 0, 0, seeds[0], ALWAYS
    is_plain = True
    for letter in letters:
        if letter > _NEXT_WORD or letter not in (_NEXT_WORD, _NEXT_VALUE, _NEXT_FIELD, _NEXT_FORM):
            key, length = _extended(key, letter), length + 1
            if form < prefixed_forms and length > 1:
                found[count, 0], found[count, 1] = position, key ^ _PREFIX
                count += sought[bucket_of(key ^ _PREFIX, len(sought))]
            continue
        for own in (key, pair_key(previous, key)):
            found[count, 0], found[count, 1] = position, own
            count += is_plain or sought[bucket_of(own, len(sought))]
        if letter == _NEXT_FORM:
            form, position, is_plain = min(form + 1, len(seeds) - 1), 0, False
        elif letter == _NEXT_FIELD:
            position = ((position >> FIELD_SHIFT) + 1) << FIELD_SHIFT
        else:
            position += 1 if letter == _NEXT_WORD else _GAP
        previous, key, length = key, seeds[form], 0
    return found[:count]


@brief
def _tabulate(letters: Ints, seeds: Ints, prefixed_forms: int, sought: Bools) -> tuple[Ints, Ints, Ints]:
    entries, size, count = _occurrences(letters, seeds, prefixed_forms, sought), 8, 0
    while 2 * size < 3 * len(entries):
        size *= 2
    slots, keys = np.zeros((size, 2), np.int64), np.empty(len(entries), np.int64)
    for entry in range(len(entries) - 1, 0, -1):
        key = entries[entry, 1]
        slot = slot_of(slots, key)
        keys[count] = key
        count += slots[slot, 1] == 0
        entries[entry, 1] = slots[slot, 1]
        slots[slot, 0], slots[slot, 1] = key, entry
    return slots, entries, keys[:count]
