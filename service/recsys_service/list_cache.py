"""The lists that a process made lately."""

import hashlib
import struct
import threading
from typing import Any

import orjson
from cachetools import LRUCache

_BYTES, _OVERHEAD = 32 * 2**20, 300
_MOST_ITEMS = struct.Struct("d")

Listed = dict[str, Any]


class ListCache:
    """It holds only bytes. Tuples and dicts would have the garbage collector stop all requests for 50 ms."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._lists: LRUCache[bytes, bytes] = LRUCache(_BYTES, lambda packed: len(packed) + _OVERHEAD)

    @staticmethod
    def key(*parts: object) -> bytes:
        """Each part must show all of its value in its `repr`."""
        return hashlib.blake2b(repr(parts).encode(), digest_size=16).digest()

    def get(self, key: bytes, item_count: int) -> Listed | None:
        with self._lock:
            packed = self._lists.get(key)
        if packed is None or item_count > _MOST_ITEMS.unpack_from(packed)[0]:
            return None
        listed: Listed = orjson.loads(packed[_MOST_ITEMS.size :])
        return listed

    def put(self, key: bytes, listed: Listed, most_items: float) -> None:
        """It holds until the catalogue has more than `most_items`."""
        packed = _MOST_ITEMS.pack(most_items) + orjson.dumps(listed)
        if len(packed) < _BYTES // 10:
            with self._lock:
                self._lists[key] = packed
