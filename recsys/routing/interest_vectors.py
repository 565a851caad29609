"""Articles as interests see them: tf-idf vectors over terms that are strings."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from recsys.arrays import Floats, Ints
from recsys.content.documents import Document
from recsys.content.terms import ONCE, STEM, Field, analyse
from recsys.content.texts import Texts
from recsys.content.words import stem
from recsys.sparse import Rows, spans

TITLE = chr(Field.TITLE)

_STOP_IDF = 1.0  # a word that is all over the collection still counts where a user has asked for it
_LAST_FIELD = chr(max(Field))
_BLOCK = 20_000


@dataclass(frozen=True)
class Vectors:
    """A row for each document. Column c is `terms[c]`, which `frequencies[c]` of the collection's articles have."""

    terms: list[str]
    frequencies: Ints
    rows: Rows

    @classmethod
    def of(cls, documents: Sequence[Document], texts: Texts) -> Self:
        """Unstemmed, and weighed as `texts` weighs its items: at unit length, stop words aside."""
        terms, starts, columns, amounts = analyse(documents, stemming=False)
        counts = amounts / np.float32(ONCE)
        rows = Rows(starts, columns, np.minimum(counts, 1 + np.log(counts.clip(min=1))))
        numbers, entry_rows = np.zeros(len(terms), np.int64), rows.entry_rows
        idfs = np.zeros(len(columns), np.float32)
        languages = [document.language if texts.stemming else "" for document in documents]
        for language in dict.fromkeys(languages):
            entries = np.array([own == language for own in languages])[entry_rows]
            used = np.flatnonzero(np.bincount(columns[entries]))
            numbers[used] = collection_numbers([terms[column] for column in used.tolist()], texts, language)
            idfs[entries] = texts.idf(numbers)[columns[entries]]
        lengths = np.sqrt(np.bincount(entry_rows, (rows.values * idfs) ** 2, len(documents)))
        values = rows.values * np.where(idfs > 0, idfs, _STOP_IDF) / np.where(lengths > 0, lengths, np.inf)[entry_rows]
        kept = np.flatnonzero(values)
        rows = Rows(kept.searchsorted(starts), columns[kept], values[kept].astype(np.float32))
        return cls(terms, texts.frequencies(numbers), rows)

    def stemmed(self, language: str | None) -> Self:
        """A stem has the sum of its words' values, and the frequency of the commonest."""
        if language is None:
            return self
        numbers, merged = numbered(stems(self.terms, language))
        frequencies = np.zeros(len(numbers), np.int32)
        np.maximum.at(frequencies, merged, self.frequencies)
        cells, places = np.unique(self.rows.entry_rows << 32 | merged[self.rows.columns], return_inverse=True)
        values = np.bincount(places, self.rows.values).astype(np.float32)
        rows = Rows.of(cells >> 32, cells & 0xFFFFFFFF, values, len(self.rows))
        return type(self)(list(numbers), frequencies, rows)

    def only(self, rows: Ints) -> Self:
        starts, entries = spans(self.rows.starts, rows)
        return replace(self, rows=Rows(starts, self.rows.columns[entries], self.rows.values[entries]))


def numbered(terms: Sequence[str]) -> tuple[dict[str, int], Ints]:
    """A number for each distinct term, and the terms as those numbers."""
    numbers: dict[str, int] = {}
    return numbers, np.array([numbers.setdefault(term, len(numbers)) for term in terms], np.int64)


def is_word(term: str) -> bool:
    """Whether it is a word of the text or the title, rather than an author, a tag or an attribute."""
    return term[0] > _LAST_FIELD or term[0] == TITLE


def stems(terms: Sequence[str], language: str | None, mark: str = "") -> list[str]:
    """The terms with their words stemmed. `mark` goes before those of the text."""
    if language is None:
        return list(terms)
    pairs = zip(terms, stem([term.removeprefix(TITLE) for term in terms], language), strict=True)
    return [
        mark + (root or term) if term[0] > _LAST_FIELD else TITLE + root if term[0] == TITLE else term
        for term, root in pairs
    ]


def collection_numbers(terms: Sequence[str], texts: Texts, language: str) -> Ints:
    """The numbers under which `texts` has the statistics of these unstemmed terms, known or not."""
    numbers = texts.numbers(stems(terms, language, STEM) if texts.stemming else terms)
    return np.where(numbers < 0, texts.term_count, numbers)


def score_items(terms: Mapping[str, float], stemming: str | None, texts: Texts, items: Ints) -> Floats:
    """The stored items' scores. Where the collection is stemmed, a word stands for all that have its stem."""
    numbers: Ints
    names, weights = list(terms), np.fromiter(terms.values(), np.float32, len(terms))
    if stemming is not None and not texts.stemming:
        numbers, names = _terms_held(texts, items)
        weights = np.array([terms.get(root, 0) for root in stems(names, stemming)], np.float32)
    elif stemming is not None:
        numbers = texts.numbers([STEM + name if name[0] > _LAST_FIELD else name for name in names])
    else:
        numbers = texts.numbers(stems(names, "en", STEM) if texts.stemming else names)
    used = (numbers >= 0) & (weights != 0)
    numbers, places = np.unique(numbers[used], return_inverse=True)
    if texts.is_stop(numbers).any():
        texts = replace(texts, idfs=np.where(texts.idfs > 0, texts.idfs, np.float32(_STOP_IDF)))
    scores = texts.score(numbers, np.bincount(places, weights[used]).astype(np.float32), items)
    return np.minimum(np.nan_to_num(scores), 1)


def _terms_held(texts: Texts, items: Ints) -> tuple[Ints, list[str]]:
    held = np.zeros(texts.term_count, np.bool_)
    for first in range(0, len(items), _BLOCK):
        held[texts.rows(items[first : first + _BLOCK]).columns] = True
    names: list[str] = []
    for vocabulary in (part.vocabulary for part in texts.segments):
        starts, letters = spans(vocabulary.ends, np.flatnonzero(held[vocabulary.first : vocabulary.end]))
        names += np.insert(vocabulary.letters[letters], starts[1:], ord("\n")).tobytes().decode().split("\n")[:-1]
    return np.flatnonzero(held), names
