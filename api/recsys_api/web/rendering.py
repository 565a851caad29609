"""Templates, their filters, and the headers that every page is sent with."""

import hashlib
from collections.abc import Hashable, Mapping, MutableMapping
from contextvars import ContextVar
from datetime import UTC, datetime
from functools import cache, lru_cache
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

import jinja2
from fastapi.responses import HTMLResponse
from markupsafe import Markup, escape

from recsys_api.web.lists_in_text import quoted
from recsys_service.fields import parse_time
from recsys_service.sources.sanitizing import web_url

STATIC = Path(__file__).parents[1] / "static"
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
_DICT_METHODS = frozenset(dir(dict))
_UNITS = (("day", 86_400), ("hour", 3600), ("minute", 60))

_VISIT: ContextVar[Any] = ContextVar("visit")
"""Shared macros get it by `visiting()`. Imported "with context", their files would run again for every page."""


def render(template: str, status: int = 200, /, **values: Any) -> HTMLResponse:
    before = _VISIT.set(values.setdefault("visit", None))
    try:
        return HTMLResponse(TEMPLATES.get_template(template).render(values), status, HEADERS)
    finally:
        _VISIT.reset(before)


def link(path: str, given: Mapping[str, Any] | None = None, /, **more: Any) -> str:
    """The path with those of the query's parameters that have a value."""
    query = {name: value for name, value in {**(given or {}), **more}.items() if value not in (None, "")}
    return f"{path}?{urlencode(query, doseq=True)}" if query else path


def hidden(fields: Mapping[str, Any]) -> Markup:
    """Those of a form's fields that have a value."""
    given = ((escape(name), escape(str(value))) for name, value in fields.items() if value is not None)
    return Markup("".join(f'<input type="hidden" name="{name}" value="{text}">' for name, text in given))


@lru_cache(maxsize=128)
def fragment(template: str, /, **values: Hashable) -> Markup:
    """A part of many pages that has few forms, each of which is rendered once."""
    return Markup(TEMPLATES.get_template(template).render(values))


def segment(text: str) -> str:
    """Any id, as one step of a path."""
    return quote(text, safe="")


def plural(count: int, noun: str, nouns: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else nouns or noun + 's'}"


def ago(moment: datetime) -> str:
    """Such as "3 hours ago" or "in 5 minutes", and the date for what is over a week away."""
    seconds = (datetime.now(UTC) - moment).total_seconds()
    if abs(seconds) >= 7 * 86_400:
        return f"{moment.day} {moment:%b %Y}"
    for unit, size in _UNITS:
        if count := int(abs(seconds) // size):
            return f"{plural(count, unit)} ago" if seconds > 0 else f"in {plural(count, unit)}"
    return "just now"


def when(time: str | float | None, otherwise: str = "never") -> str:
    """Takes ISO 8601 or Unix seconds."""
    if time is None:
        return otherwise
    exact = (moment := parse_time(time)).isoformat(timespec="seconds")
    return Markup(f'<time datetime="{exact}" title="{exact[:10]} {exact[11:16]} UTC">{ago(moment)}</time>')


def sentence(message: str) -> str:
    return message[:1].upper() + message[1:] + ("" if message.endswith((".", "?", "!")) else ".")


@cache
def static(name: str) -> str:
    """The address changes with the file, so no browser mixes two releases."""
    return f"/static/{name}?v={hashlib.sha256((STATIC / name).read_bytes()).hexdigest()[:8]}"


class _Templates(jinja2.Environment):
    def getattr(self, obj: Any, attribute: str) -> Any:
        """Jinja looks for a key only after an exception, and most of what pages show is in dicts."""
        if type(obj) is dict and attribute in obj and attribute not in _DICT_METHODS:
            return obj[attribute]
        return super().getattr(obj, attribute)

    def make_globals(self, d: MutableMapping[str, Any] | None) -> MutableMapping[str, Any]:
        """Each page copies them, which is slow from Jinja's own chain of maps."""
        return {**self.globals, **(d or {})}


TEMPLATES = _Templates(
    loader=jinja2.PackageLoader("recsys_api"),
    autoescape=True,
    auto_reload=False,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.globals |= {"link": link, "static": static, "visiting": _VISIT.get}
TEMPLATES.globals |= {"hidden": hidden, "fragment": fragment, "when": when}
TEMPLATES.filters |= {"segment": segment, "plural": plural, "sentence": sentence, "quoted": quoted}
TEMPLATES.filters["web_url"] = lambda url: web_url(url or "")
