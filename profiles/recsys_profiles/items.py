"""Items: their fields, and a numbered log of which ones changed."""

from collections.abc import Sequence
from typing import Any

import orjson

from recsys_profiles import keys
from recsys_profiles.connection import Argument, Connection, Script, read_log
from recsys_profiles.fields import Fields, decode_fields, encode_changes
from recsys_profiles.names import Names

_CHANGE = Script.named("change_items")
_DELETE = Script.named("change_items", frees_memory=True)
_CHUNK = 500  # Redis serves nobody else while a script runs
_KEYS = (keys.HEAD, keys.ITEM_NUMBERS, keys.ITEM_IDS, keys.ITEM_CHANGES)


class Items:
    def __init__(self, redis: Connection) -> None:
        self._redis = redis
        self.names = Names.of_items(redis)

    def put(self, items: Sequence[tuple[str, Fields]], now: int) -> int:
        """Create or change items, deleted ones too. Returns how many are now different."""
        return sum(self._change(_CHANGE, "put", items, now))

    def restore(self, items: Sequence[tuple[str, Fields]], now: int) -> int:
        """Put back what `read` gave, bare and deleted items too, numbered in this order."""
        self.names.intern([item for item, _ in items])
        deleted = [(item, fields) for item, fields in items if "deleted" in fields]
        described = [(item, fields) for item, fields in items if fields and "deleted" not in fields]
        return sum(self.delete_all(deleted)) + self.put(described, now)

    def patch(self, item: str, changes: Fields, now: int) -> bool:
        """Change an item. False if there is none."""
        return self._change(_CHANGE, "patch", [(item, changes)], now)[0] >= 0

    def patch_all(self, items: Sequence[tuple[str, Fields]], now: int) -> None:
        self._change(_CHANGE, "patch", items, now)

    def delete_all(self, marks: Sequence[tuple[str, Fields]]) -> list[int]:
        """Leave of each item only a mark with these fields, or change the mark that is there. -1 for an unknown one.

        The mark keeps late feedback from bringing the item back.
        """
        return self._change(_DELETE, "delete", [(item, {**mark, "deleted": True}) for item, mark in marks], 0)

    def get(self, item: str) -> dict[str, Any] | None:
        """The item's fields, of which one known only from feedback has none. None if it is unknown or deleted."""
        known, reply = self._redis.send([("HEXISTS", keys.ITEM_NUMBERS, item), ("HGETALL", keys.item(item))])
        fields = decode_fields(reply)
        return fields if known and "deleted" not in fields else None

    def read(self, items: Sequence[str], only: Sequence[str] | None = None) -> list[dict[str, Any]]:
        """Each item's fields, or `only` some of them."""
        if only is None:
            return list(map(decode_fields, self._redis.send([("HGETALL", keys.item(item)) for item in items])))
        names = [name.encode() for name in only]
        replies = self._redis.send([("HMGET", keys.item(item), *names) for item in items])
        return [{name: orjson.loads(value) for name, value in zip(only, row, strict=True) if value} for row in replies]

    def changed_since(self, revision: int, limit: int) -> dict[int, int]:
        """The next items that changed, each with its revision."""
        return read_log(self._redis, keys.ITEM_CHANGES, revision, limit)

    def _change(self, script: Script, mode: str, items: Sequence[tuple[str, Fields]], now: int) -> list[int]:
        results: list[int] = []
        for chunk in (items[at : at + _CHUNK] for at in range(0, len(items), _CHUNK)):
            arguments: list[Argument] = [mode, now]
            for item, changes in chunk:
                arguments += (item, *encode_changes(changes))
            results += self._redis.call(*script([*_KEYS, *(keys.item(item) for item, _ in chunk)], *arguments))
        return results
