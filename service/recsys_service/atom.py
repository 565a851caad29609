"""Items as an Atom feed (RFC 4287)."""

import html
import re
import uuid
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any
from xml.etree.ElementTree import Element, SubElement, tostring

from recsys.content.markup import as_read, plain_title
from recsys_service.fields import format_time
from recsys_service.sources.sanitizing import html_of, valid_text, web_url

MEDIA_TYPE = "application/atom+xml"


@dataclass(frozen=True)
class Entry:
    item: str
    added: float  # Unix seconds
    fields: Mapping[str, Any]
    actions: Mapping[str, str]  # links to put under the text, by label


def as_html(fields: Mapping[str, Any]) -> str:
    if body := html_of(fields):
        return body
    paragraphs = re.split(r"\n\s*\n", html.escape(as_read(fields.get("text", ""))).strip())
    return "".join("<p>" + part.replace("\n", "<br>") + "</p>" for part in paragraphs if part)


def write_feed(name: str, title: str, created: str, entries: Iterable[Entry]) -> bytes:
    """`name` is the feed's for good, and `entries` come newest first."""
    feed, namespace = Element("feed", xmlns="http://www.w3.org/2005/Atom"), uuid.uuid5(uuid.NAMESPACE_OID, name)
    _add(feed, "id", namespace.urn)
    _add(feed, "title", title)
    updated = _add(feed, "updated", created)
    _add(_add(feed, "author"), "name", "recsys")
    for place, entry in enumerate(entries):
        element, fields, date = _add(feed, "entry"), entry.fields, format_time(int(entry.added) * 10**6)
        updated.text = updated.text if place else date
        _add(element, "id", uuid.uuid5(namespace, entry.item).urn)
        _add(element, "title", plain_title(fields.get("title", "")) or entry.item)
        _add(element, "published", date)
        _add(element, "updated", date)
        if url := web_url(fields.get("url", "")):
            _add(element, "link", rel="alternate", href=url)
        for author in fields.get("authors", ()):
            _add(_add(element, "author"), "name", author)
        for tag in fields.get("tags", ()):
            _add(element, "category", term=tag)
        for enclosure in fields.get("enclosures", ()):
            if url := web_url(enclosure["url"]):
                kind, length = enclosure.get("type"), enclosure.get("length")
                _add(element, "link", rel="enclosure", href=url, type=kind, length=length)
        actions = " · ".join(
            f'<a href="{html.escape(url)}">{html.escape(label)}</a>' for label, url in entry.actions.items()
        )
        _add(element, "content", as_html(fields) + (f"<hr><p>{actions}</p>" if actions else ""), type="html")
    return bytes(tostring(feed, "utf-8", xml_declaration=True))


def _add(parent: Element, tag: str, text: str | None = None, **attributes: object) -> Element:
    element = SubElement(parent, tag, {name: valid_text(str(value)) for name, value in attributes.items() if value})
    element.text = text and valid_text(text)
    return element
