"""Adding, reading, changing and deleting items."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from recsys.catalogue import Item
from recsys.errors import NotFound
from recsys_service import declared
from recsys_service.callers import OPERATOR, Caller
from recsys_service.fields import DAY, format_time, now_microseconds
from recsys_service.inputs import ItemChanges, ItemInput
from recsys_service.service import Service

TIMES = ("published", "expires", "added", "lapsed")
_INTERNAL = ("keys", "story", "source", "standing", "kept", "lapsed", "archived")
ARCHIVE_DAYS = 7

KNOWN_BY = ("keys", "groups")
"""What the mark of a deleted article keeps, so that no feed brings it back."""

RESTRICTIONS = ("audiences", "hidden")
VISIBILITY = (*RESTRICTIONS, "deleted")
"""All that `is_shown_to` reads."""

KEPT: dict[str, Any] = {"kept": True, "lapsed": None, "archived": None}
"""Goes with all that we are given, which never expires, even where a source brought the item first."""


def put_items(service: Service, items: Sequence[ItemInput]) -> int:
    """Returns how many items are new or different."""
    changes: dict[str, dict[str, Any]] = {}
    for item in items:
        changes.setdefault(item.id, dict(KEPT)).update(item.changes())
    new = service.store.items.put(list(changes.items()), now_microseconds())
    service.wake_routing()
    return new


def archived(fields: Mapping[str, Any], now: int) -> dict[str, Any]:
    """The mark for an item that is imported or changes its source, if it is too old to be news: no alert is told."""
    date = fields.get("published") or fields.get("added") or now
    return {"archived": True} if date < now - ARCHIVE_DAYS * DAY * 10**6 else {}


def get_item(service: Service, item: str, caller: Caller) -> dict[str, Any]:
    fields = service.store.items.get(item)
    if fields is not None and caller.user is not None:
        if not is_shown_to(fields, audiences_of(service, caller.user)):
            raise no_such_item(item)
        fields.pop("audiences", None)
    if fields is None:
        raise no_such_item(item)
    return as_given(item, {name: value for name, value in fields.items() if name not in _INTERNAL})


def audiences_of(service: Service, user: str) -> tuple[str, ...]:
    return declared.audiences(service.store.users.declared([user])[0])


def restrictions_left(stored: Mapping[str, Any]) -> dict[str, Any]:
    """Those in a deleted item's mark, for a file that brings it back and says nothing of them."""
    return {name: stored[name] for name in RESTRICTIONS if name in stored} if "deleted" in stored else {}


def is_shown_to(fields: Mapping[str, Any], audiences: Iterable[str]) -> bool:
    item = Item(audiences=fields.get("audiences", ()), hidden=fields.get("hidden", False), deleted="deleted" in fields)
    return item.is_shown_to(audiences)


def patch_item(service: Service, item: str, changes: ItemChanges) -> dict[str, Any]:
    service.store.items.patch(item, changes.changes() | KEPT, now_microseconds())
    service.wake_routing()
    return get_item(service, item, OPERATOR)


def delete_item(service: Service, item: str) -> None:
    (fields,) = service.store.items.read([item], (*KNOWN_BY, *RESTRICTIONS))
    mark = {name: value for name, value in fields.items() if "keys" in fields or name in RESTRICTIONS}
    if service.store.items.delete_all([(item, mark)])[0] < 0:
        raise no_such_item(item)


def no_such_item(item: str) -> NotFound:
    return NotFound(f"there is no item {item!r}")


def as_given(item: str, fields: dict[str, Any]) -> dict[str, Any]:
    return {"id": item} | fields | {name: format_time(fields[name]) for name in TIMES if name in fields}
