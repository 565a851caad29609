"""Strangers' HTML and links, made safe to store and show."""

import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote, urljoin, urlsplit

import nh3

from recsys.content.markup import BLOCKS, INVISIBLE, is_markup, visible_text, without_hidden
from recsys.content.markup_limits import only_text, parsable

MAX_URL_LENGTH = 8192
MAX_GROWTH = 20

_FREE_GROWTH = 10_000  # characters

_FORMULAS = "math semantics mrow mi mn mo mtext msub msup msubsup mfrac msqrt mroot mover munder mstyle mtable mtr mtd"
_TAGS = nh3.ALLOWED_TAGS | {*_FORMULAS.split(), "audio", "video", "source", "picture", "section", "tfoot"}
_ATTRIBUTES = nh3.ALLOWED_ATTRIBUTES | {
    "*": {"lang", "dir", "title"},
    "audio": {"src", "controls"},
    "video": {"src", "controls", "poster", "width", "height"},
    "source": {"src", "type"},
}
_DROPPED_WITH_CONTENT = {*INVISIBLE, "select", "textarea", "button"}
_DROPPED_BLOCK = re.compile(rf"<(?=/?(?:{'|'.join(sorted(BLOCKS - _TAGS))})[\s/>])", re.IGNORECASE)
_EMBEDDED_FILE = re.compile(r"""data:(?<=["'(=]data:)[\w/+.;=-]{0,100};base64,[A-Za-z0-9+/=\r\n]*+""")
_USUAL_URL = re.compile(r"https?://[a-zA-Z0-9.-]++(?:/[!#-;=?-~]*+)?")
_LINK_ATTRIBUTES = {"href", "src", "cite", "poster"}
_INVALID = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def clean_html(html: str, base_url: str | None = None) -> str:
    """Keeps text, structure and media. Links become absolute, or are dropped where there is no base for them."""

    def checked(tag: str, attribute: str, value: str) -> str | None:
        is_mail = attribute == "href" and value.lower().startswith("mailto:")
        return web_url(value, base_url) if attribute in _LINK_ATTRIBUTES and not is_mail else value

    shown = without_hidden(parsable(valid_text(html), base_url))
    cleaned = nh3.clean(
        _DROPPED_BLOCK.sub(" <", shown),  # or the words on either side would join
        tags=_TAGS,
        clean_content_tags=_DROPPED_WITH_CONTENT,
        attributes=_ATTRIBUTES,
        attribute_filter=checked,
        url_schemes={"http", "https", "mailto"},
    ).strip()
    return cleaned if len(cleaned) <= MAX_GROWTH * len(html) + _FREE_GROWTH else clean_html(only_text(html))


def plain_line(html: str) -> str:
    """The words of some HTML, on one line."""
    return " ".join(visible_text(parsable(valid_text(html))).split())


def html_of(fields: Mapping[str, Any]) -> str:
    """An item's body, safe to show, unless it has only plain text. Its `html` was cleaned when it was stored."""
    text = fields.get("text", "")
    return fields.get("html") or (clean_html(text, fields.get("url")) if is_markup(text) else "")


def without_embedded_files(html: str) -> str:
    """Empties `data:` addresses, which cleaning drops in any case."""
    return _EMBEDDED_FILE.sub("data:,", html)


def valid_text(text: str) -> str:
    """Without the characters that XML or UTF-8 can't hold."""
    return _INVALID.sub("", text)


def web_url(url: str, base: str | None = None) -> str | None:
    """`url` as an absolute http(s) URL, or None if it is anything else."""
    if len(url) <= MAX_URL_LENGTH and _USUAL_URL.fullmatch(url):  # parsing is slow, and pages have many
        return url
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
