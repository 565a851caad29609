"""All items' content, analysed once for every model that learns from it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from recsys.arrays import Bools, Floats, Ints
from recsys.content.documents import Document
from recsys.content.segments import Segment, places_in
from recsys.content.terms import ONCE, Field, Vocabulary, analyse, hashes_of, readable, terms_of
from recsys.content.topics import SAMPLE, UNIT, Topics
from recsys.content.words import words
from recsys.sparse import Rows, read_only, spans

TermWeighting = Literal["count", "presence", "share", "tfidf"]
"""What a term is worth in an item: its count, 1, its count over the item's length, or its unit-length tf-idf."""

_COUNTS = np.arange(256, dtype=np.float32) / ONCE
_DAMPED = np.minimum(_COUNTS, 1 + np.log(_COUNTS.clip(min=1)))
_WORTH = {"count": _COUNTS, "presence": np.sign(_COUNTS), "share": _COUNTS, "tfidf": _DAMPED}
_NO_IDFS = read_only(np.ones(1, np.float32))

_STOP_SHARE = 0.1
_STOP_FLOOR = 100  # in a small collection, a word that many items have may well be a subject
_MERGE_RATIO = 4
_BLOCK = 4096


@dataclass(frozen=True)
class Texts:
    """Terms and items are numbers. Methods accept those that are newer than the statistics, and unknown items.

    >>> texts = Texts.fit([Document("Mars"), Document(text="Life on Mars?")])
    >>> texts.with_documents({0: Document("Venus"), 5: Document("MARS")}).holding("mars").tolist()
    [1, 5]
    """

    stemming: bool
    document_count: int  # that had any terms at the fit
    document_frequencies: NDArray[np.int32]  # at the fit; the last entry, 0, stands for all newer terms
    term_totals: NDArray[np.float32]  # the sum of each term's counts, likewise
    idfs: NDArray[np.float32]  # likewise; 0 for a stop word
    lsa: Topics
    segments: tuple[Segment, ...]  # the fit's, then ever smaller ones; an item's last version counts

    @classmethod
    def fit(cls, documents: Iterable[Document], stemming: bool = False) -> Self:
        """The documents are those of the items 0, 1, 2 and so on."""
        found, starts, terms, amounts = analyse(documents, stemming)
        vocabulary, count = Vocabulary.of(found, 0), int(np.count_nonzero(np.diff(starts)))
        frequencies, totals = np.zeros(len(found) + 1, np.int32), np.zeros(len(found) + 1, np.float32)
        np.add.at(frequencies, terms[amounts > 0], np.int32(1))
        np.add.at(totals, terms, _COUNTS[amounts])
        idfs = np.log((count + 3) / frequencies.clip(min=2)).astype(np.float32)
        common = np.flatnonzero(frequencies > _STOP_SHARE * count + _STOP_FLOOR)
        idfs[common[vocabulary.fields[common] <= Field.TITLE]] = 0
        texts = cls(stemming, count, frequencies, totals, read_only(idfs), Topics.none(), ())
        written = np.flatnonzero(np.diff(starts))
        sample_starts, entries = spans(starts, np.sort(np.random.default_rng(0).permutation(written)[:SAMPLE]))
        sample, _ = texts._tfidf(sample_starts, terms[entries], amounts[entries])
        texts = replace(texts, lsa=Topics.fit(sample, len(found)))
        segment = texts._segment(vocabulary, np.arange(len(starts) - 1), starts, terms, amounts)
        return replace(texts, segments=(segment,))

    def with_documents(self, documents: Mapping[int, Document]) -> Self:
        """These items added or replaced, and weighed by the statistics of the fit."""
        if not documents:
            return self
        items = sorted(documents)
        found, starts, terms, amounts = analyse((documents[item] for item in items), self.stemming)
        numbers = self.numbers(found)
        new = np.flatnonzero(numbers < 0)
        numbers[new] = self.term_count + np.arange(len(new))
        vocabulary = Vocabulary.of([found[at] for at in new], self.term_count)
        segments = [*self.segments, self._segment(vocabulary, np.array(items), starts, numbers[terms], amounts)]
        while len(segments) > 2 and len(segments[-2].items) < _MERGE_RATIO * len(segments[-1].items):
            segments[-2:] = [segments[-2].followed_by(segments[-1])]
        return replace(self, segments=tuple(segments))

    @cached_property
    def item_count(self) -> int:
        return max((int(part.items[-1]) + 1 for part in self.segments if len(part.items)), default=0)

    @cached_property
    def changed(self) -> Ints:
        """The items, ascending, that have been added or replaced since the fit."""
        return np.unique(np.concatenate([np.empty(0, np.int64), *(part.items for part in self.segments[1:])]))

    @cached_property
    def entry_count(self) -> int:
        """The sum of all terms' frequencies."""
        return int(self.document_frequencies.sum())

    @property
    def term_count(self) -> int:
        return self.segments[-1].vocabulary.end

    def numbers(self, terms: Sequence[str]) -> NDArray[np.int32]:
        """The number of each term, such as a word from `words`, or -1."""
        hashes = hashes_of(terms)
        numbers: NDArray[np.int32] = np.max([part.vocabulary.find(hashes) for part in self.segments], axis=0)
        return numbers

    def phrase_terms(self, phrase: str, language: str = "") -> Ints:
        """The known terms under which filters learn a phrase's words: its stems, if stemming is on."""
        found = terms_of(Document(text=" ".join(words(phrase)), language=language), self.stemming)
        numbers = self.numbers([term for term, amount in found.items() if amount])
        return numbers[numbers >= 0]

    def readable(self, term: int) -> str:
        """Such as "orbit", "title: orbit" or "author: le guin"."""
        return readable(next(part.vocabulary for part in self.segments if term < part.vocabulary.end).term(term))

    def readables(self, terms: Ints) -> list[str]:
        spelled = np.empty(len(terms), object)
        for part in self.segments:
            own = part.vocabulary.places_of_own(terms)
            spelled[own] = part.vocabulary.terms(terms[own])
        return list(map(readable, spelled))

    def fields(self, terms: Ints) -> NDArray[np.uint8]:
        """Each term's `Field`."""
        known = self.segments[0].vocabulary.fields
        fields = known.take(terms, mode="clip") if len(known) else np.zeros(len(terms), np.uint8)
        for part in self.segments[1:]:
            own = part.vocabulary.places_of_own(terms)
            fields[own] = part.vocabulary.fields[terms[own] - part.vocabulary.first]
        return fields

    def frequencies(self, terms: Ints) -> Ints:
        return self.document_frequencies.take(terms, mode="clip")

    def totals(self, terms: Ints) -> Floats:
        return self.term_totals.take(terms, mode="clip")

    def idf(self, terms: Ints) -> Floats:
        return self.idfs.take(terms, mode="clip")

    def is_stop(self, terms: Ints) -> Bools:
        stop: Bools = self.idf(terms) == 0
        return stop

    def holding(self, phrase: str) -> Ints:
        """The items, ascending, that have all of the phrase's words anywhere in their title and text."""
        terms, items = self.numbers(words(phrase)), np.empty(0, np.int64)
        for part in self.segments if len(terms) else ():
            items = np.append(items[places_in(part.items, items) < 0], part.holding(terms))
        return np.sort(items)

    def has_text(self, items: Ints) -> Bools:
        """Whether each item has any term to learn from, stop words aside."""
        return self._gather("scales", items) > 0

    def lengths(self, items: Ints) -> Floats:
        """The sum of each item's counts, stop words included."""
        return self._gather("lengths", items)

    def topics(self, items: Ints) -> Floats:
        """A unit vector for each item, or zeros."""
        return self._gather("topics", items) * np.float32(1 / UNIT)

    def rows(self, items: Ints, weighting: TermWeighting = "count") -> Rows:
        """A row of terms for each item, in no order. A quoted word counts a half. Only tf-idf drops stop words."""
        worth, idfs = _WORTH[weighting], self.idfs if weighting == "tfidf" else _NO_IDFS
        located = list(self._locate(items))
        pieces = [part.weighed(rows, worth, _factors(part, weighting, rows), idfs) for part, _, rows in located]
        if len(pieces[0]) == len(items):
            return pieces[0]
        sizes = np.concatenate([[0], *(np.diff(piece.starts) for piece in pieces), [0]])
        rows = np.full(len(items), len(sizes) - 2)  # an empty one, for unknown items
        rows[np.concatenate([places for _, places, _ in located])] = np.arange(len(sizes) - 2)
        starts, entries = spans(sizes.cumsum(), rows)
        terms, values = zip(*((piece.columns, piece.values) for piece in pieces), strict=True)
        return Rows(starts, np.concatenate(terms)[entries], np.concatenate(values)[entries])

    def presence(self, items: Ints, terms: Ints) -> Floats:
        """Items by terms, which ascend: 1 where the item has the term."""
        held = np.zeros((len(items), len(terms)), np.float32)
        if held.size:
            rows = self.rows(items, "presence")
            places = places_in(terms, rows.columns)
            held[rows.entry_rows[places >= 0], places[places >= 0]] = 1
        return held

    def score(
        self, terms: Ints, weights: Floats, items: Ints | None = None, weighting: TermWeighting = "tfidf"
    ) -> Floats:
        """`rows(items, weighting)` times the weights of these distinct terms. NaN for an item without text.

        With no `items`, all are scored through the index, which is the fast way where the terms are few.
        """
        weights = (weights * self.idf(terms) if weighting == "tfidf" else weights).astype(np.float32)
        if items is None:
            sums = [part.all_sums(terms, weights, _WORTH[weighting]) for part in self.segments]
            for part, own in zip(self.segments, sums, strict=True):
                own *= _factors(part, weighting, slice(None))
            return self._for_all(sums, np.nan)
        scores = np.full(len(items), np.nan, np.float32)
        (dense := np.zeros(self.term_count, np.float32)).put(terms, weights)
        for part, places, rows in self._locate(items):
            scores[places] = part.sums(rows, dense, _WORTH[weighting]) * _factors(part, weighting, rows)
        return scores

    def topic_score(self, weights: Floats, items: Ints) -> Floats:
        """`topics(items)` times the weights."""
        scores, weights = np.zeros(len(items), np.float32), (weights / UNIT).astype(np.float32)
        for part, places, rows in self._locate(items):
            scores[places] = part.topic_sums(rows, weights)
        return scores

    def rough_topic_score(self, weights: Floats) -> Floats:
        """Nearly `topic_score`, for all items, from their codes."""
        tables = self.lsa.codebooks @ weights.astype(np.float32)
        return self._for_all([part.code_sums(tables) for part in self.segments], 0)

    def _for_all(self, by_segment: list[Floats], missing: float) -> Floats:
        """From a value for each row of each segment to one for each item."""
        values = by_segment[0]
        if unfitted := self.item_count - len(values):
            values = np.concatenate([values, np.full(unfitted, missing, np.float32)])
        for part, own in zip(self.segments[1:], by_segment[1:], strict=True):
            values[part.span] = own
        return values

    def _locate(self, items: Ints) -> Iterator[tuple[Segment, Any, Ints]]:
        """Segments, each with the places in `items` of those whose last version it holds, and their rows."""
        if len(self.segments) == 1 and not np.count_nonzero(items >= self.item_count):
            yield self.segments[0], slice(None), items.astype(np.int64)
            return
        places = np.arange(len(items))
        for part in reversed(self.segments):
            rows = part.rows(items)
            here = rows >= 0
            if here.all():
                yield part, places, rows
                return
            if here.any() or part is self.segments[0]:
                yield part, places[here], rows[here]
                places, items = places[~here], items[~here]

    def _gather(self, name: str, items: Ints) -> Floats:
        like = getattr(self.segments[0], name)
        values = np.zeros((len(items), *like.shape[1:]), np.float32)
        for part, places, rows in self._locate(items):
            values[places] = getattr(part, name).take(rows, axis=0)
        return values

    def _tfidf(self, starts: Any, terms: Any, amounts: Any) -> tuple[Rows, Floats]:
        values = _DAMPED[amounts] * self.idf(terms)
        norms = np.sqrt(Rows(starts, terms, values**2).sums())
        scales = 1 / np.where(norms > 0, norms, np.nan)
        return Rows(starts, terms, values * np.nan_to_num(scales).repeat(np.diff(starts))), scales

    def _segment(self, vocabulary: Vocabulary, items: Ints, starts: Ints, terms: Ints, amounts: Ints) -> Segment:
        blocks = []
        for first in range(0, len(items) or 1, _BLOCK):
            own = starts[first : first + _BLOCK + 1]
            block: Any = own - own[0], terms[own[0] : own[-1]], amounts[own[0] : own[-1]]
            vectors, scales = self._tfidf(*block)
            topics = self.lsa.project(vectors)
            blocks.append((replace(vectors, values=_COUNTS[block[2]]).sums(), scales, topics, self.lsa.encode(topics)))
        return Segment.of(vocabulary, items, starts, terms, amounts, *map(np.concatenate, zip(*blocks, strict=True)))


def _factors(part: Segment, weighting: TermWeighting, rows: Ints | slice) -> Floats:
    scales = part.scales[rows]
    if weighting == "tfidf":
        return scales
    return np.sign(scales) / part.lengths[rows] if weighting == "share" else np.sign(scales)


NO_TEXTS = Texts.fit([])
