"""Keeping from a parser the HTML that would take it too much time or memory."""

import re
from collections import Counter

MAX_NESTING = 2000
MAX_TAGS = 40_000

_MOST_COPIED, _ELEMENT_COST = 50_000_000, 50  # in characters
_NEEDS_NO_END = {"br", "hr", "img", "wbr", "col", "source", "input", "meta", "link", "p", "li", "tr", "td", "th"}
_TAG = re.compile(r"<(/?)([a-zA-Z][^\s/<>]*+)")
_REST_OF_TAG = r"""(?:=\s*+"[^"]*+|=\s*+'[^']*+|[^>=]++|=)*+"""
_FORMATTING_TAG = re.compile(
    r"<(?:(a)|b|big|code|em|font|i|nobr|s|small|strike|strong|tt|u)(?=[\s/>])" + _REST_OF_TAG, re.IGNORECASE
)
_OPENING_TAG, _NAME = re.compile("<[a-zA-Z]" + _REST_OF_TAG), re.compile(r"""[^\s/"']++""")
QUOTED_VALUE = re.compile(r"""=\s*+(?:"[^"]*+"|'[^']*+')""")
_MOST_COMPARED, _LONG_TAG = 200_000_000, 500
_WHOLE_TAG = re.compile(r"<[a-zA-Z/!][^<>]*+>")


def parsable(html: str, base_url: str | None = None) -> str:
    """An HTML parser's time grows with the square of the depth, so absurd markup keeps only its text."""
    unclosed: Counter[str] = Counter()
    depth = count = 0
    for count, found in enumerate(_TAG.finditer(html), 1):
        name = found[2].lower()
        if name not in _NEEDS_NO_END:
            step = -min(unclosed[name], 1) if found[1] else 1
            unclosed[name] += step
            depth += step
        # The depth is only an estimate, which the count backs up.
        if depth > MAX_NESTING or count > MAX_TAGS:
            return only_text(html)
    is_light = count * (_reopened(html) + len(base_url or "")) <= _MOST_COPIED and _compared(html) <= _MOST_COMPARED
    return html if is_light else only_text(html)


def _compared(html: str) -> int:
    """At most, as a parser compares each attribute's name with the tag's others."""
    if len(html) ** 2 <= 4 * _MOST_COMPARED:
        return 0
    return sum(
        len(_NAME.findall(QUOTED_VALUE.sub(" ", tag))) ** 2
        for tag in _OPENING_TAG.findall(html)
        if len(tag) > _LONG_TAG
    )


def _reopened(html: str) -> int:
    """The most that a parser could copy at one tag: it reopens formatting that was left open, in each later block.

    HTML's parsing rules keep one link for that, and three of each other kind of tag.
    """
    link, others = 0, Counter[str]()
    for found in _FORMATTING_TAG.finditer(html):
        if found[1]:
            link = max(link, len(found[0]))
        else:
            others[found[0]] += 1
    return link + sum((_ELEMENT_COST + len(tag)) * min(count, 3) for tag, count in others.items())


def only_text(html: str) -> str:
    return _WHOLE_TAG.sub(" ", html).replace("<", "&lt;")
