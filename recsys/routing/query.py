"""Boolean queries, and the form in which they are stored.

That form is 64-bit numbers: a header, the program's steps, and then the two keys of each trigger.
"""

import re
import struct
import unicodedata
import zlib
from dataclasses import dataclass
from functools import cached_property, lru_cache, reduce
from itertools import chain
from operator import or_
from typing import NamedTuple

import numpy as np
import Stemmer

from recsys.arrays import Ints
from recsys.content.words import stemmer_for
from recsys.errors import InvalidInput
from recsys.routing.articles import Article, Needs
from recsys.routing.programs import score_of, steps
from recsys.routing.syntax import parse_tree
from recsys.routing.tree import Node, all_terms, written
from recsys.routing.triggers import triggers_of

_FORMAT = 2
"""Raise it with any change to words, keys, steps or triggers."""

VERSION = zlib.crc32(f"{_FORMAT} {unicodedata.unidata_version} {Stemmer.version()}".encode()) & 0xFFFF
HEADER = np.dtype([("version", "<u2"), ("steps", "<u2"), ("needs", "<u4")])
_HEADER_LAYOUT = "<HHI"
_CASED, _PREFIXES, _CASED_PREFIXES = 1, 2, 4


@dataclass(frozen=True)
class Query:
    tree: Node
    stemming: str = ""

    def __str__(self) -> str:
        return written(self.tree)

    @cached_property
    def needs(self) -> Needs:
        return needs_of(self._packed_needs())

    @cached_property
    def program(self) -> Ints:
        return np.fromiter(steps(self.tree, self.stemming), np.int64)

    def score(self, article: Article) -> float:
        """0 if the article does not match."""
        table = article.table(self.needs)
        return score_of(self.program, table.slots, table.entries)

    def compiled(self) -> bytes:
        numbers = list(steps(self.tree, self.stemming))
        header = VERSION, len(numbers), self._packed_needs()
        numbers += chain.from_iterable(triggers_of(self.tree, self.stemming).keys)
        return struct.pack(f"{_HEADER_LAYOUT}{len(numbers)}q", *header, *numbers)

    def _packed_needs(self) -> int:
        packed = int.from_bytes(self.stemming.encode(), "little") << 8
        for term in all_terms(self.tree):
            packed |= _CASED * term.keep_case
            if "*" in "".join(term.words):
                packed |= _CASED_PREFIXES if term.keep_case else _PREFIXES
        return packed


class Compiled(NamedTuple):
    """What it takes to run a query, with no parsing."""

    program: Ints
    needs: Needs


@lru_cache
def needs_of(*packed: int) -> Needs:
    """All that the queries with these headers need."""
    languages = frozenset((needs >> 8).to_bytes(3, "little").rstrip(b"\0").decode() for needs in packed) - {""}
    flags = reduce(or_, packed, 0)
    return Needs(bool(flags & _CASED), 2 if flags & _CASED_PREFIXES else 1 if flags & _PREFIXES else 0, languages)


def parse_query(text: str, stemming: str | None = None) -> Query:
    """`stemming` is a language's code, such as "en" or "pt-BR".

    >>> print(parse_query('Café title:(astro* OR "Near Words"~3) NOT =WHO'))
    cafe AND (title:astro* OR title:"near words"~3) AND NOT =WHO
    """
    return Query(parse_tree(text), _language(stemming) if stemming else "")


def _language(stemming: str) -> str:
    code = re.fullmatch(r"([a-z]{2,3})([-_].*)?", stemming.lower())
    if not code or not stemmer_for(code[1]):
        raise InvalidInput(f"there is no stemmer for {stemming[:40]!r}; give a code such as en or de", field="stemming")
    return code[1]


def is_current(blob: bytes) -> bool:
    """Whether this release can use a stored `Query.compiled`. If not, parse the query's text again."""
    return len(blob) >= 40 and len(blob) % 8 == 0 and int.from_bytes(blob[:2], "little") == VERSION
