"""Which of an article's words made it match, and a passage that shows them."""

import re
from bisect import bisect
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import groupby, islice
from operator import itemgetter

import regex

from recsys.content.documents import Document
from recsys.content.markup import plain_title
from recsys.content.words import UNSPACED_LETTER, plain_text, words
from recsys.routing.articles import Article
from recsys.routing.programs import matched_places
from recsys.routing.query import Compiled, Query
from recsys.routing.tokens import first_character, joined

MAX_WORDS = 30
EXCERPT_LENGTH = 240

_OCCURRENCES = 20  # of each term that are looked at
_LEAD = 60
_LETTER = rf"[[\p{{L}}\p{{N}}\p{{M}}\xad\u200c\u200d\u2060]--{UNSPACED_LETTER}]"
_SPELLING, _IS_LETTER = regex.compile(_LETTER + "+", regex.V1), regex.compile(_LETTER, regex.V1).match
_NOT_ASCII = re.compile(r"(?<!\S)[!-~]*+[^\s!-~]\S*")


def matched_words(query: Query | Compiled, document: Document | Article) -> list[str]:
    """The spellings in the title and the text that made them match. Give an `Article` to analyse it only once.

    >>> from recsys.routing.query import parse_query
    >>> matched_words(parse_query("cafe (astro* OR (tea milk))"), Document("CAFÉ", "Tea for astronomers"))
    ['CAFÉ', 'astronomers']
    """
    article = document if isinstance(document, Article) else Article(document)
    table, found, places = article.table(query.needs), [], []
    for field, place, is_last in matched_places(query.program, table.slots, table.entries, _OCCURRENCES).tolist():
        places.append(place)
        if is_last:
            found += _spelled(article, field, places)
            places = []
    return list(dict.fromkeys(found))[:MAX_WORDS]


def _spelled(article: Article, field: int, places: list[int]) -> list[str]:
    text, cased = (article.title, article.text)[field], article.cased_words[field]
    if text.isascii():
        return [cased[place] for place in places]
    found = []
    for place in places:
        token = (cased if len(cased) == len(article.words[field]) else article.words[field])[place]
        found.append(token if place + 1 in places else first_character(token) or token)
    spellings = _spellings(text)
    return [spelling for word in joined(found).split() for spelling in spellings.get(word, [word])]


@lru_cache(maxsize=8)
def _spellings(text: str) -> dict[str, list[str]]:
    """How the words that are not plain ASCII are written."""
    found = defaultdict(list)
    for spelling in dict.fromkeys(_SPELLING.findall(" ".join(_NOT_ASCII.findall(text)))):
        for word in words(spelling, keep_case=True):
            found[word].append(spelling)
    return {word: own + [word] * any(_places(text, word)) for word, own in found.items()}


def _places(text: str, word: str) -> Iterator[tuple[int, int]]:
    """Where the word stands whole."""
    start, is_spaced = text.find(word) if word else -1, not first_character(word)
    while start >= 0:
        end = start + len(word)
        if not (is_spaced and ((start and _IS_LETTER(text, start - 1)) or _IS_LETTER(text, end))):
            yield start, end
        start = text.find(word, end)


def excerpt(document: Document | Article, words: Sequence[str]) -> list[tuple[str, bool]]:
    """The passage of the text with the most of these spellings, as runs that are marked or not. It is plain text.

    >>> excerpt(Document(text="Martial  art, for a start"), ["art"])
    [('Martial ', False), ('art', True), (', for a start', False)]
    """
    if isinstance(document, Article):
        text = document.text or document.title
    else:
        text = plain_text(document) or plain_title(document.title)
    text = " ".join(text.split())
    marks = sorted(mark for word in set(words) for mark in islice(_places(text, word), _OCCURRENCES))
    start, end = _passage(text, marks)
    runs, at = [("…" * (start > 0), False)], start
    for first, last in sorted(mark for word in set(words) for mark in _places(text[start:end], word)):
        if start + last > at:
            runs += [(text[at : start + first], False), (text[max(at, start + first) : start + last], True)]
            at = start + last
    runs.append((text[at:end] + "…" * (end < len(text)), False))
    groups = groupby((run for run in runs if run[0]), itemgetter(1))
    return [("".join(run for run, _ in group), is_marked) for is_marked, group in groups]


def _passage(text: str, marks: list[tuple[int, int]]) -> tuple[int, int]:
    def variety(at: int) -> int:
        beyond = bisect(marks, (marks[at][0] + EXCERPT_LENGTH - 2 * _LEAD, 0))
        return len({text[first:last] for first, last in marks[at:beyond]})

    first = marks[max(range(len(marks)), key=variety)][0] if marks else 0
    start = max(min(first - _LEAD, len(text) - EXCERPT_LENGTH), 0)
    start = start and (text.find(" ", start - 1, first) + 1 or start)
    end = start + EXCERPT_LENGTH
    return start, len(text) if end >= len(text) else max(text.rfind(" ", end - _LEAD // 2, end + 1), 0) or end
