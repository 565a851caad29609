"""Strangers' HTML and links, made safe to store and show."""

import html as entities
import re
from collections import Counter
from urllib.parse import quote, urljoin, urlsplit

import nh3

MAX_URL_LENGTH = 8192
MAX_NESTING = 2000
MAX_TAGS = 40_000
MAX_GROWTH = 20

_FREE_GROWTH = 10_000  # characters
_MOST_COPIED, _ELEMENT_COST = 50_000_000, 50  # in characters

_FORMULAS = "math semantics mrow mi mn mo mtext msub msup msubsup mfrac msqrt mroot mover munder mstyle mtable mtr mtd"
_TAGS = nh3.ALLOWED_TAGS | {*_FORMULAS.split(), "audio", "video", "source", "picture", "section", "tfoot"}
_ATTRIBUTES = nh3.ALLOWED_ATTRIBUTES | {
    "*": {"lang", "dir", "title"},
    "audio": {"src", "controls"},
    "video": {"src", "controls", "poster", "width", "height"},
    "source": {"src", "type"},
}
_DROPPED_WITH_CONTENT = {"script", "style", "title", "template", "iframe", "select", "textarea", "button"}
_LINK_ATTRIBUTES = {"href", "src", "cite", "poster"}
_NEEDS_NO_END = {"br", "hr", "img", "wbr", "col", "source", "input", "meta", "link", "p", "li", "tr", "td", "th"}
_TAG = re.compile(r"<(/?)([a-zA-Z][^\s/<>]*+)")
_FORMATTING_TAG = re.compile(
    r"""<(?:(a)|b|big|code|em|font|i|nobr|s|small|strike|strong|tt|u)(?=[\s/>])(?:=\s*+"[^"]*+|=\s*+'[^']*+|[^>])*+""",
    re.IGNORECASE,
)
_WHOLE_TAG = re.compile(r"<[a-zA-Z/!][^<>]*+>")
_BREAK = re.compile(r"<(?=/?(?:br|p|div|li|tr|td|h[1-6]|blockquote)\b)", re.IGNORECASE)
_INVALID = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def clean_html(html: str, base_url: str | None = None) -> str:
    """Keeps text, structure and media. Links become absolute, or are dropped where there is no base for them."""

    def checked(tag: str, attribute: str, value: str) -> str | None:
        is_mail = attribute == "href" and value.lower().startswith("mailto:")
        return web_url(value, base_url) if attribute in _LINK_ATTRIBUTES and not is_mail else value

    cleaned = nh3.clean(
        _parsable(html, base_url),
        tags=_TAGS,
        clean_content_tags=_DROPPED_WITH_CONTENT,
        attributes=_ATTRIBUTES,
        attribute_filter=checked,
        url_schemes={"http", "https", "mailto"},
    ).strip()
    return cleaned if len(cleaned) <= MAX_GROWTH * len(html) + _FREE_GROWTH else clean_html(_only_text(html))


def plain_line(html: str) -> str:
    """The words of some HTML, on one line."""
    escaped = _WHOLE_TAG.sub("", _BREAK.sub(" <", _without_attributes(html)))
    return " ".join(entities.unescape(escaped).split())


def _without_attributes(html: str) -> str:
    return nh3.clean(_parsable(html), tags=_TAGS, clean_content_tags=_DROPPED_WITH_CONTENT, attributes={"*": set()})


def valid_text(text: str) -> str:
    """Without the characters that XML or UTF-8 can't hold."""
    return _INVALID.sub("", text)


def web_url(url: str, base: str | None = None) -> str | None:
    """`url` as an absolute http(s) URL, or None if it is anything else."""
    url = re.sub(r"[\t\r\n]", "", valid_text(url)).strip()
    if not url:
        return None
    try:
        if not urlsplit(url).scheme:
            url = urljoin(base or "", url)
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
            return None
    except ValueError:
        return None
    if len(url) > MAX_URL_LENGTH or re.search(r'[\s<>"\\]', parts.netloc):
        return None
    return parts.scheme + re.sub(r'[\s<>"]', lambda found: quote(found[0]), url[len(parts.scheme) :])


def _parsable(html: str, base_url: str | None = None) -> str:
    """An HTML parser's time grows with the square of the depth, so absurd markup keeps only its text."""
    html = valid_text(html)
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
            return _only_text(html)
    return html if count * (_reopened(html) + len(base_url or "")) <= _MOST_COPIED else _only_text(html)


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


def _only_text(html: str) -> str:
    return _WHOLE_TAG.sub(" ", html).replace("<", "&lt;")
