"""The items, by number, and which of them a list may hold."""

from __future__ import annotations

import math
import operator
import threading
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np
from cachetools import LRUCache

from recsys.ranking.conditions import Comparison, Condition, Value, comparable

if TYPE_CHECKING:  # it loads numba, which writing items doesn't need
    from recsys.arrays import Bools, Floats, Ints

_ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


class Item(NamedTuple):
    """What ranking needs to know of an item. Times are Unix seconds."""

    title: str | None = None
    url: str | None = None
    authors: Sequence[str] = ()
    tags: Sequence[str] = ()
    groups: Sequence[str] = ()
    audiences: Sequence[str] = ()
    attributes: Mapping[str, Any] = {}
    language: str = ""
    thread: str | None = None
    story: str | None = None  # shared by copies of one article that must stay apart, as they are for different people
    fetched: float | None = None  # when it came from a source, unless it is to be kept for ever
    lapsed: float | None = None  # when it was found to be old and unwanted
    date: float = -math.inf  # when it was published, or else when we got it
    expires: float = math.inf
    hidden: bool = False
    deleted: bool = False

    def is_visible_to(self, audiences: Iterable[str]) -> bool:
        return not self.deleted and (not self.audiences or not set(self.audiences).isdisjoint(audiences))

    def is_shown_to(self, audiences: Iterable[str]) -> bool:
        return not self.hidden and self.is_visible_to(audiences)

    def labels(self) -> list[tuple[str, Value]]:
        """The (facet, value) pairs under which the item is indexed."""
        found: list[tuple[str, Value]] = []
        for tag in self.tags:
            found.append(("tag", tag.casefold()))
        for author in self.authors:
            found.append(("author", author.casefold()))
        for group in self.groups:
            found.append(("group", group))
        for audience in self.audiences:
            found.append(("audience", audience))
        if self.thread:
            found.append(("thread", self.thread))
        if self.story:
            found.append(("story", self.story))
        for name, values in self.attributes.items():
            for value in values if isinstance(values, list) else [values]:
                found.append(("@" + name, comparable(value)))
        return found


BARE = Item()
"""An item that is known only from feedback."""


class Selection(NamedTuple):
    """Which items are asked for, and by whom. Within `groups` and within `tags`, any one is enough."""

    groups: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()
    since: float = -math.inf
    condition: Condition | None = None
    audiences: tuple[str, ...] = ()
    subscribed: tuple[str, ...] = ()  # groups again, of which an item must be in one as well
    muted: tuple[tuple[str, Value], ...] = ()  # as in `Item.labels`


EVERYTHING = Selection()


class Catalogue:
    """Grows and changes while other threads read it. An item keeps its number for ever."""

    def __init__(self, ids: Iterable[str] = ()) -> None:
        self.ids: list[str] = []
        self.numbers: dict[str, int] = {}
        self._items: list[Item] = []
        self._dates, self._ends, self._restricted = np.empty(0), np.empty(0), np.empty(0, np.bool_)
        self._joined = np.empty(0, np.bool_)  # in a thread or a story
        self._index: defaultdict[str, dict[Value, set[int]]] = defaultdict(dict)
        self._holders: LRUCache[tuple[str, Value], Ints] = LRUCache(10_000)  # the index's sets, as arrays
        self._allowed: LRUCache[Selection, Bools] = LRUCache(64)
        self._version, self._next_expiry = 0, math.inf
        self._lock = threading.RLock()
        self.update(list(ids), {})

    def __len__(self) -> int:
        return len(self._items)

    def __getitem__(self, number: int) -> Item:
        return self._items[number] if number < len(self._items) else BARE

    def update(self, new_ids: Sequence[str], items: Mapping[int, Item]) -> None:
        """Give `new_ids` the next numbers and describe `items` anew, in one step as readers see it."""
        with self._lock:
            start, size = len(self), len(self) + len(new_ids)
            if size > len(self._dates):
                room = (0, max(size, 2 * start) - len(self._dates))
                self._dates = np.pad(self._dates, room, constant_values=BARE.date)
                self._ends = np.pad(self._ends, room, constant_values=BARE.expires)
                self._restricted, self._joined = np.pad(self._restricted, room), np.pad(self._joined, room)
            self.ids += new_ids
            self._items += [items.get(number, BARE) for number in range(start, size)]
            for number, item in items.items():
                self._reindex(number, self._items[number] if number < start else BARE, item)
                self._items[number] = item
            self._describe(list(items), list(items.values()))
            self.numbers.update(zip(new_ids, range(start, size), strict=True))
            self._allowed.clear()
            self._version += bool(items)

    def version(self, now: float) -> int:
        """A number that moves on whenever an item is described anew or expires, but not when a bare one is added."""
        if now >= self._next_expiry:
            with self._lock:
                self._next_expiry = self._ends[self._ends > now].min(initial=math.inf)
                self._allowed.clear()
                self._version += 1
        return self._version

    def allowed(self, selection: Selection, now: float) -> Bools:
        """For each item, whether it is selected and may be shown. The result is shared, and so read-only."""
        with self._lock:
            self.version(now)
            if (allowed := self._allowed.get(selection)) is None:
                allowed = self._allowed[selection] = self._select(selection, now)
                allowed.flags.writeable = False
            return allowed

    @property
    def has_companions(self) -> bool:
        """Whether any item is in a thread or a story."""
        return bool(self._index.get("thread") or self._index.get("story"))

    def companions(self, items: Sequence[int] | Ints, facets: Sequence[Literal["thread", "story"]]) -> list[int]:
        """The items that share a thread or story with any of these."""
        if not len(items) or not self.has_companions:
            return []
        with self._lock:
            indexes = [(facet, index) for facet in facets if (index := self._index.get(facet))]
            known = np.compress(np.less(items, len(self)), items)
            joined = [self._items[item] for item in known[self._joined[known]].tolist()]
            names = ((index, name) for facet, index in indexes for name in {getattr(item, facet) for item in joined})
            return [companion for index, name in names if name for companion in index[name]]

    def dates(self, items: Ints) -> Floats:
        return self._dates[items]

    def overlap(self, item: int, items: Ints) -> Floats:
        """How much of the item's tags and authors each of `items` shares, rare ones counting most; NaN for none."""
        with self._lock:
            shared, total = np.zeros(len(self), np.float32), 0.0
            for facet, value in set(self[item].labels()):
                if facet in ("tag", "author"):
                    holders = self._holding(facet, value)
                    shared[holders] += (rarity := math.log(1 + len(self) / len(holders)))
                    total += rarity
        return np.where(shared[items] > 0, shared[items] / (total or 1), np.nan)

    def _reindex(self, number: int, old: Item, new: Item) -> None:
        lost, gained = () if old is BARE else set(old.labels()), new.labels()
        for label in (*lost, *gained) if self._holders else ():
            self._holders.pop(label, None)
        for facet, value in lost:
            self._index[facet][value].discard(number)
            if not self._index[facet][value]:
                del self._index[facet][value]
        for facet, value in gained:
            self._index[facet].setdefault(value, set()).add(number)

    def _describe(self, numbers: list[int], items: list[Item]) -> None:
        places = np.array(numbers, np.int64)
        self._dates[places] = [item.date for item in items]
        self._restricted[places] = [bool(item.audiences) for item in items]
        self._joined[places] = [bool(item.thread or item.story) for item in items]
        self._ends[places] = [-math.inf if item.hidden or item.deleted else item.expires for item in items]
        self._next_expiry = min([self._next_expiry, *(item.expires for item in items)])

    def _select(self, selection: Selection, now: float) -> Bools:
        size = len(self)
        allowed: Bools = (self._ends[:size] > now) & (self._dates[:size] >= selection.since)
        allowed &= ~self._restricted[:size] | self._labelled("audience", selection.audiences)
        for groups in filter(None, (selection.groups, selection.subscribed)):
            allowed &= self._labelled("group", groups)
        for label in selection.muted:
            allowed[self._holding(*label)] = False
        if selection.tags:
            allowed &= self._labelled("tag", [tag.casefold() for tag in selection.tags])
        if selection.condition:
            allowed &= self._meeting(selection.condition)
        return allowed

    def _holding(self, facet: str, value: Value) -> Ints:
        if (holders := self._holders.get((facet, value))) is None:
            holders = self._holders[facet, value] = np.fromiter(self._index.get(facet, {}).get(value, ()), np.int64)
        return holders

    def _labelled(self, facet: str, values: Iterable[Value]) -> Bools:
        found = np.zeros(len(self), np.bool_)
        for value in values:
            found[self._holding(facet, value)] = True
        return found

    def _meeting(self, condition: Condition) -> Bools:
        if isinstance(condition, Comparison):
            facet, bound = "@" + condition.attribute, condition.value
            if condition.operator == ":":
                return self._labelled(facet, [bound])
            holds, index, found = _ORDERINGS[condition.operator], self._index.get(facet, {}), np.zeros(len(self), bool)
            values = (value for value in index if type(value) is type(bound) and holds(value, bound))
            found[[number for value in values for number in index[value]]] = True
            return found
        parts = [self._meeting(part) for part in condition.parts]
        met: Bools = np.all(parts, axis=0) if condition.kind == "all_of" else np.any(parts, axis=0)
        return ~met if condition.kind == "none_of" else met
