"""Reading items from the store into the library's terms, and following the log of their changes."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

from recsys.catalogue import Catalogue, Item
from recsys.content.documents import Document
from recsys_profiles.store import Store

_LISTED = (
    "title",
    "url",
    "authors",
    "tags",
    "groups",
    "audiences",
    "attributes",
    "thread",
    "story",
    "language",
    "hidden",
    "deleted",
)
CONTENT = ("title", "text", "html", "authors", "tags", "attributes", "language")
_CHUNK = 1000


def follow_items(store: Store, catalogue: Catalogue, revision: int, size: int) -> None:
    """Bring the catalogue up to at least `size` items, with every change after `revision`.

    New items join it only once the log has been read to its end, or a private one could be seen undescribed.
    """
    new_ids = store.items.names.between(known := len(catalogue), size)
    described: dict[int, Item] = {}
    while True:
        if not (numbers := store.items.changed_since(revision, _CHUNK)):
            return catalogue.update(new_ids, described)
        revision = max(numbers.values())
        new_ids += store.items.names.between(known + len(new_ids), max(numbers) + 1)
        ids = [catalogue.ids[number] if number < known else new_ids[number - known] for number in numbers]
        rows = store.items.read(ids, (*_LISTED, "published", "added", "expires", "lapsed", "source", "kept"))
        described |= zip(numbers, map(as_item, rows), strict=True)


def read_documents(store: Store, ids: Sequence[str]) -> Iterator[Document]:
    for start in range(0, len(ids), _CHUNK):
        yield from map(as_document, store.items.read(ids[start : start + _CHUNK], CONTENT))


def as_document(fields: dict[str, Any]) -> Document:
    return Document(**{name: fields[name] for name in CONTENT if name in fields})


def as_item(fields: dict[str, Any]) -> Item:
    lapsed = None if "kept" in fields else fields.get("lapsed")
    return Item(
        **{name: fields[name] for name in _LISTED if name in fields},
        date=fields.get("published", fields.get("added", -math.inf)) / 1e6,
        expires=min(fields.get("expires", math.inf), lapsed or math.inf) / 1e6,
        fetched=fields["added"] / 1e6 if "source" in fields and "kept" not in fields else None,
        lapsed=lapsed / 1e6 if lapsed else None,
    )
