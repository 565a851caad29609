"""JSON Feed, versions 1 and 1.1."""

import json
from typing import Any

from recsys.content.markup import expand_references
from recsys_service.sources.articles import Polled, PollFailed
from recsys_service.sources.feed_entries import MAX_ENTRIES, MAX_LIST, Budget, Content, Entry, NotAFeed, assemble


def parse_json_feed(text: str, url: str) -> Polled:
    try:
        feed = json.loads(text, strict=False, parse_int=str, parse_float=str)
    except (ValueError, RecursionError):
        raise PollFailed("this is not a feed: its JSON is damaged, cut short or nested too deeply") from None
    if "jsonfeed.org/version/" not in _text(feed, "version") or not isinstance(feed.get("items"), list):
        raise NotAFeed("this is JSON, but not a JSON Feed: it lacks that format's version or items")
    shared_authors = _authors(feed)
    entries = [_entry(item, shared_authors, _text(feed, "language")) for item in feed["items"][: MAX_ENTRIES + 1]]
    return assemble(entries, Content(_text(feed, "title")), _text(feed, "home_page_url"), url, Budget())


def _entry(item: Any, shared_authors: list[str], language: str) -> Entry:
    return Entry(
        guid=_text(item, "id"),
        title=Content(expand_references(_text(item, "title"))),
        link=_text(item, "url"),
        contents=[
            Content(_text(item, "content_html"), is_html=True),
            Content(_text(item, "content_text")),
            Content(_text(item, "summary")),
        ],
        authors=_authors(item) or shared_authors,
        tags=[tag for tag in _list(item, "tags") if isinstance(tag, str)],
        language=_text(item, "language") or language,
        dates=[_text(item, "date_published"), _text(item, "date_modified")],
        enclosures=[
            (_text(one, "url"), _text(one, "mime_type"), _text(one, "size_in_bytes"))
            for one in _list(item, "attachments")
        ],
    )


def _authors(owner: Any) -> list[str]:
    people = _list(owner, "authors") or _list(owner, "author")
    return [name for one in people if (name := one if isinstance(one, str) else _text(one, "name"))]


def _text(owner: Any, key: str) -> str:
    value = owner.get(key) if isinstance(owner, dict) else None
    return value if isinstance(value, str) else ""


def _list(owner: Any, key: str) -> list[Any]:
    value = owner.get(key) if isinstance(owner, dict) else None
    return value[:MAX_LIST] if isinstance(value, list) else [value] if value else []
