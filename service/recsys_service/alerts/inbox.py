"""Reading an inbox."""

from collections.abc import Iterable, Iterator
from itertools import islice, takewhile
from typing import Any

from pydantic import Field

from recsys.routing.highlights import excerpt
from recsys_profiles.inboxes import Entry
from recsys_service.fields import MAX_BATCH_ROWS, Id, Name, Time, format_seconds, from_cursor, to_cursor
from recsys_service.following import as_document
from recsys_service.inputs import Input
from recsys_service.items import VISIBILITY, as_given, audiences_of, is_shown_to
from recsys_service.list_options import MAX_PAGE
from recsys_service.service import Service

_SHOWN = ("title", "url", "authors", "published")
_AT_ONCE = 100
_DISORDER_SECONDS = 60  # a worker may write an entry after another's newer one


class InboxFilter(Input):
    since: Time | None = Field(None, description="Only what was delivered from this time on")
    alert: Name | None = Field(None, description="Only what this alert matched")
    unread: bool = Field(False, description="Only what has not been marked as read")


class InboxOptions(InboxFilter):
    n: int = Field(10, ge=1, le=MAX_PAGE)
    cursor: str | None = Field(None, description="`next` of the page before")


class Marking(Input):
    items: list[Id] | None = Field(None, max_length=MAX_BATCH_ROWS, description="Unset: all")
    read: bool = True


def list_inbox(service: Service, user: str, options: InboxOptions) -> dict[str, Any]:
    before = int(from_cursor(options.cursor, "[0-9]{1,15}")) if options.cursor else None
    rows = list(islice(with_items(service, user, find_entries(service, user, options, before)), options.n + 1))
    return {
        "items": [describe_entry(*row) for row in rows[: options.n]],
        "unread": _count_unread(service, user),
        "next": to_cursor(str(rows[options.n - 1][0].serial)) if len(rows) > options.n else None,
    }


def _count_unread(service: Service, user: str) -> int:
    """What the user can't see they can't mark as read. Only the newest are looked at, as there may be any number."""
    store = service.store
    if not (count := store.inboxes.counts(user)[1]):
        return 0
    doubtful = [fields for fields in store.items.read(store.inboxes.newest_unread(user), VISIBILITY) if fields]
    audiences = audiences_of(service, user) if doubtful else ()
    return max(count - sum(not is_shown_to(fields, audiences) for fields in doubtful), 0)


def find_entries(service: Service, user: str, wanted: InboxFilter, before: int | None = None) -> Iterator[Entry]:
    """Newest first."""
    entries = service.store.inboxes.newest_first(user, before, unread=wanted.unread)
    since = wanted.since.timestamp() if wanted.since else 0
    entries = takewhile(lambda one: one.time >= since - _DISORDER_SECONDS, entries)
    return (one for one in entries if one.time >= since and wanted.alert in (None, *one.alerts))


def with_items(service: Service, user: str, entries: Iterable[Entry]) -> Iterator[tuple[Entry, dict[str, Any]]]:
    """Each entry with its item's stored fields, less those that the user may no longer see."""
    audiences, rest = audiences_of(service, user), iter(entries)
    while part := list(islice(rest, _AT_ONCE)):
        rows = zip(part, service.store.items.read([entry.item for entry in part]), strict=True)
        yield from (row for row in rows if is_shown_to(row[1], audiences))


def describe_entry(entry: Entry, fields: dict[str, Any]) -> dict[str, Any]:
    return describe_match(entry.item, fields, entry.words) | {
        "alerts": entry.alerts,
        "score": entry.score,
        "delivered": format_seconds(entry.time),
        "read": entry.read,
    }


def describe_match(item: str, fields: dict[str, Any], words: Iterable[str]) -> dict[str, Any]:
    runs = [{"text": text, "matched": is_marked} for text, is_marked in excerpt(as_document(fields), list(words))]
    return as_given(item, {name: fields[name] for name in _SHOWN if name in fields}) | {"words": words, "excerpt": runs}
