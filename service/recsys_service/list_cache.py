"""The lists that a process made lately."""

import threading
from collections.abc import Hashable
from typing import Any

from cachetools import LRUCache

_ENTRIES = 200_000

Listed = dict[str, Any]


class ListCache:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._lists: LRUCache[Hashable, tuple[Listed, float]]
        self._lists = LRUCache(_ENTRIES, lambda kept: len(kept[0]["items"]) + 5)

    def get(self, key: Hashable, item_count: int) -> Listed | None:
        with self._lock:
            listed, most_items = self._lists.get(key, (None, 0))
        return listed if item_count <= most_items else None

    def put(self, key: Hashable, listed: Listed, most_items: float) -> None:
        """It holds until the catalogue has more than `most_items`."""
        with self._lock:
            self._lists[key] = listed, most_items
