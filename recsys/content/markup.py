"""What a reader sees of HTML, and telling HTML from text that only speaks of it."""

import html as entities
import re
from html.entities import html5
from itertools import islice

from selectolax.lexbor import LexborHTMLParser

from recsys.content.markup_limits import QUOTED_VALUE, parsable

MAX_ELEMENTS = 20_000
"""HTML is read up to this many elements, since parsing time grows with the square of their nesting."""

_INVISIBLE = "title script style template noscript noembed noframes svg iframe xml"
_BLOCKS = (
    "address article aside blockquote br button caption center dd details dialog div dl dt fieldset figcaption figure "
    "footer form h1 h2 h3 h4 h5 h6 header hgroup hr img label legend li main menu nav ol option p pre search section "
    "summary table td th ul"
)
_INLINE = "a abbr b cite code em font i mark s small span strong sub sup u"

INVISIBLE = frozenset(_INVISIBLE.split())
BLOCKS = frozenset(_BLOCKS.split())
"""The elements that part words."""

_DISPLAY = re.compile(r"(?:^|;)\s*+display\s*+:\s*+(\w*)")
_OPENING_TAG = re.compile("<[A-Za-z]")
_REFERENCE = re.compile(r"&(#\d{1,8}|#[xX][0-9a-fA-F]{1,8}|\w{1,32});")
_REFERENCE_IN_WORD = re.compile(r"&(?<=\w&)#?\w{1,32};")

_KNOWN = "|".join(f"{_INVISIBLE} {_BLOCKS} {_INLINE} html head body meta link picture video audio".split())
_ATTRIBUTES = r"(?:\s++[\w:-]++[^<>=]*+=[^<>]*+|\s*+/?)"
_FIRST_TAG = re.compile(
    rf"[\s\ufeff]*+(?:<(?:\?xml|!--)[^<>]*+>\s*+)*+<(?:!doctype html|(?:{_KNOWN}){_ATTRIBUTES}>)", re.IGNORECASE
)
_UNENDED_TAG = re.compile(r"<[A-Za-z][^<>]*+(?:<|\Z)")
_PICTURE_BEFORE_PROSE = re.compile(r"<img\s[^<>]*+>\w", re.IGNORECASE)
_MENTION = re.compile(r"\s*+<\w++ ?/?>[ ,:]")
_END_TAG = re.compile(r"(?:</[\w:]++>|<!--[^<>]*+>)\s*+")
_LAST_LEFT_OPEN = re.compile(
    rf"<(?:(?:br|hr|img){_ATTRIBUTES}>\s*+|(?:br|div|li|p|span|td){_ATTRIBUTES}>[^<\n]++\s*+)", re.IGNORECASE
)
_BREAK_IN_PROSE = re.compile(r"(?<=[\w.!?:)])<(?:br ?/?>|(?:p|ul|ol|div)[ >](?=.*</))", re.IGNORECASE | re.DOTALL)
_INLINE_TAG = re.compile(rf"<(/?)({_INLINE.replace(' ', '|')}){_ATTRIBUTES}>", re.IGNORECASE)


def is_markup(text: str) -> bool:
    """Whether it is plainly HTML: it begins and ends as HTML does, or its first tag is a break that touches a word.

    >>> is_markup("<p>Oak table</p>"), is_markup("Oak table.<br>Seats six"), is_markup("Write <p>Oak table</p>")
    (True, True, False)
    """
    return (first := text.find("<")) >= 0 and _looks_like_markup(text, first) and not _would_lose_words(text)


def _would_lose_words(text: str) -> bool:
    """Prose that mentions `<script>`, or has `a<b`, leaves open what would swallow the rest."""
    lowered = text.lower()
    if "</script" in lowered:  # whose code can hold anything
        return False
    bare = QUOTED_VALUE.sub(" ", lowered)
    is_open = any(bare.rfind(f"<{name}>") > bare.rfind(f"</{name}") for name in INVISIBLE)
    return is_open or bool(_UNENDED_TAG.search(bare))


def _looks_like_markup(text: str, first: int) -> bool:
    if not _FIRST_TAG.match(text):
        return text.find("\n", 0, first) < 0 and bool(_BREAK_IN_PROSE.match(text, first))
    if _PICTURE_BEFORE_PROSE.match(text, first):
        return True
    last = text.rfind("<")
    return bool(_END_TAG.fullmatch(text, last) or (_LAST_LEFT_OPEN.fullmatch(text, last) and not _MENTION.match(text)))


def as_read(text: str) -> str:
    """An item's `text`, which may have been filled with HTML, or with HTML that has lost its tags.

    >>> as_read("<p>Fish &amp; chips</p>"), as_read("Caf&eacute; &amp; bar"), as_read("Write &amp; for it")
    ('Fish & chips', 'Café & bar', 'Write &amp; for it')
    """
    if is_markup(text):
        return visible_text(parsable(text))
    return expand_references(text) if "&" in text and "<" not in text and _REFERENCE_IN_WORD.search(text) else text


def plain_title(title: str) -> str:
    """Without references and pairs of tags such as `<em>`. Any other tag shows that the title speaks of markup.

    >>> plain_title("A <em>new</em> Q&amp;A"), plain_title("Why <div> soup hurts")
    ('A new Q&A', 'Why <div> soup hurts')
    """
    if "<" in title:
        opened: list[str] = []
        for is_end, name in _INLINE_TAG.findall(title):
            if not is_end:
                opened.append(name.lower())
            elif not opened or opened.pop() != name.lower():
                return title
        bare = _INLINE_TAG.sub("", title)
        if opened or _OPENING_TAG.search(bare) or not bare.strip():
            return title
        title = bare
    return expand_references(title) if "&" in title else title


def expand_references(text: str) -> str:
    """Unlike `html.unescape`, leaves alone what lacks a semicolon, as in the URL `?a=1&copy=2`."""
    return _REFERENCE.sub(
        lambda found: entities.unescape(found[0]) if found[1][0] == "#" else html5.get(f"{found[1]};", found[0]), text
    )


def visible_text(html: str) -> str:
    """What a browser would show, with a line for each block."""
    excess = next(islice(_OPENING_TAG.finditer(html), MAX_ELEMENTS, None), None)
    page = _parsed_without_hidden(html[: excess.start() if excess else None])
    for node in reversed(page.css(_INVISIBLE.replace(" ", ","))):
        node.decompose()
    for node in page.css(_BLOCKS.replace(" ", ",")):
        node.insert_before("\n")
        node.insert_after("\n")
    return page.body.text().strip() if page.body else ""


def without_hidden(html: str) -> str:
    """Less the elements that an attribute hides. The rest is not made safe."""
    lowered = html.lower()
    if "hidden" not in lowered and "display" not in lowered:
        return html
    return _parsed_without_hidden(html).html or ""


def _parsed_without_hidden(html: str) -> LexborHTMLParser:
    # In a page's head, a parser would let the content of <noscript> out into the body.
    page = LexborHTMLParser("<!doctype html><body>" + html)
    for node in reversed(page.css("[hidden], [style]:not([hidden])")):
        given = node.attributes
        is_undisplayed = _DISPLAY.findall((given.get("style") or "").lower())[-1:] == ["none"]
        is_hidden = is_undisplayed or given.get("hidden", "until-found") != "until-found"
        if is_hidden and node.tag not in ("html", "body"):  # a whole page is hidden only until it has loaded
            node.decompose()
    return page
