"""What alerts have found for each user. An inbox only grows, so an item can't reach it twice."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import orjson

from recsys_profiles import keys
from recsys_profiles.batches import Part, run_parts
from recsys_profiles.connection import Argument, Command, Connection, Refused, Script
from recsys_profiles.fields import decode_fields

_DELIVER = Script.named("deliver")
_JOIN = Script.named("join_entries")
_MARK_UNREAD = Script.named("mark_unread")
_PARTS = ("inbox", "inbox-order", "unread", "matches", "channels")
_JOINED = ("inbox", "matches")
_PAGE = 200


@dataclass(slots=True)  # not frozen, which is much slower to build
class Entry:
    item: str
    alerts: Sequence[str]
    words: Sequence[str]  # those that made it match
    score: float
    time: float  # Unix seconds
    read: bool = False
    serial: int = 0  # counts from 1 in order of arrival


class Inboxes:
    def __init__(self, redis: Connection) -> None:
        self._redis = redis

    def deliver(self, entries: Mapping[str, Sequence[Entry]], stories: Mapping[str, str] | None = None) -> list[str]:
        """Add each user's entries, unless they have the item, or its alerts have brought another copy of its story.

        Returns those of the users who have channels.
        """
        if items := {entry.item for own in entries.values() for entry in own}:
            self._redis.call("SADD", keys.ALERTED, *items)
        replies = run_parts(self._redis, _DELIVER, (), [_as_part(*own, stories or {}) for own in entries.items()])
        return [user.decode() for reply in replies for user in reply]

    def take_over(self, user: str, entries: Sequence[Entry]) -> None:
        """Add another inbox's entries, oldest first. It can be repeated.

        Times must not fall as an inbox grows, so none stays earlier than its newest. An item that both inboxes have
        keeps its place, and gains the other's alerts and words.
        """
        newest, touched = next(self.newest_first(user), None), keys.own_keys(keys.shard_of(user), user, _JOINED)
        for part in (entries[at : at + _PAGE] for at in range(0, len(entries), _PAGE)):
            theirs, arguments = {one.item: one for one in part}, list[Argument]()
            for own in self.get(user, list(theirs)):
                if names := {*theirs[own.item].alerts} - {*own.alerts}:
                    own.alerts = sorted([*own.alerts, *names])
                    own.words = list(dict.fromkeys([*own.words, *theirs[own.item].words]))
                    arguments += (own.item, _stored(own), own.time, orjson.dumps(list(names)))
            if arguments:
                self._redis.call(*_JOIN(touched, *arguments))
            self.deliver({user: [replace(one, time=max(one.time, newest.time if newest else 0)) for one in part]})

    def were_delivered(self, items: Sequence[str]) -> list[bool]:
        """Whether each has been in anybody's inbox."""
        return list(map(bool, self._redis.call("SMISMEMBER", keys.ALERTED, *items))) if items else []

    def newest_first(self, user: str, before: int | None = None, *, unread: bool = False) -> Iterator[Entry]:
        key = keys.of_user(user, "unread" if unread else "inbox-order")
        while items := self._span(key, "+inf" if before is None else f"({before}", "-inf", "REV"):
            yield from (entries := self.get(user, items))
            before = entries[-1].serial if entries else 0

    def oldest_first(self, user: str, after: int = 0) -> Iterator[Entry]:
        while entries := self.get(user, self._span(keys.of_user(user, "inbox-order"), f"({after}", "+inf")):
            yield from entries
            after = entries[-1].serial

    def get(self, user: str, items: Sequence[str]) -> list[Entry]:
        """The entries of those of the items that the inbox has."""
        if not items:
            return []
        verbs = zip(("HMGET", "ZMSCORE", "ZMSCORE"), _PARTS, strict=False)
        rows = zip(
            items, *self._redis.send([(verb, keys.of_user(user, part), *items) for verb, part in verbs]), strict=True
        )
        return [
            Entry(item, *orjson.loads(entry), unread is None, int(float(serial)))  # type: ignore[call-arg]
            for item, entry, serial, unread in rows
            if entry and serial
        ]

    def owners_among(self, users: Sequence[str]) -> list[str]:
        found = self._redis.send([("EXISTS", keys.of_user(user, "inbox")) for user in users])
        return [user for user, has_inbox in zip(users, found, strict=True) if has_inbox]

    def counts(self, user: str) -> tuple[int, int]:
        """How many entries there are, which is also the newest one's serial, and how many are unread."""
        size, unread = self._redis.send([("ZCARD", keys.of_user(user, part)) for part in ("inbox-order", "unread")])
        return size, unread

    def newest_unread(self, user: str) -> list[str]:
        """A page of them."""
        return self._span(keys.of_user(user, "unread"), "+inf", "-inf", "REV")

    def mark(self, user: str, items: Sequence[str] | None, *, read: bool) -> None:
        """These items, or with None all."""
        order, unread = keys.of_user(user, "inbox-order"), keys.of_user(user, "unread")
        if items is None:
            self._redis.call(*(("DEL", unread) if read else ("ZUNIONSTORE", unread, 1, order)))
        elif items:
            self._redis.call(*(("ZREM", unread, *items) if read else _MARK_UNREAD([order, unread], *items)))

    def matches(self, alerts: Sequence[tuple[str, str]]) -> list[tuple[int, float | None]]:
        """For each user and alert's name, how many items it has brought, and when it brought the last."""
        asked = [("HMGET", keys.of_user(user, "matches"), f"count:{name}", f"last:{name}") for user, name in alerts]
        return [(int(count or 0), last and float(last)) for count, last in self._redis.send(asked)]

    def forget_matches(self, user: str, name: str) -> None:
        """Entries keep the name, so the time of the last is kept, to tell them from a later namesake's."""
        key = keys.of_user(user, "matches")
        last, _ = self._redis.send([("HGET", key, f"last:{name}"), ("HDEL", key, f"count:{name}", f"last:{name}")])
        if last:
            with contextlib.suppress(Refused):  # deleting must work on a full server
                self._redis.call("HSET", key, f"ended:{name}", last)

    def endings(self, user: str) -> dict[str, float]:
        """For the name of each deleted alert, the time of its last match."""
        fields = decode_fields(self._redis.call("HGETALL", keys.of_user(user, "matches")))
        return {name.removeprefix("ended:"): time for name, time in fields.items() if name.startswith("ended:")}

    def restore_endings(self, user: str, endings: Mapping[str, float]) -> None:
        """Restored entries were counted for whichever alert has their name now, so count those names again."""
        key, own = keys.of_user(user, "matches"), self.endings(user)
        later: dict[str, list[float]] = {name: [] for name in endings}
        ended = {name: max(time, own.get(name, time)) for name, time in endings.items()}
        for entry in self.oldest_first(user):
            for name in later.keys() & entry.alerts:
                if entry.time > ended[name]:
                    later[name].append(entry.time)
        commands: list[Command] = []
        for name, times in later.items():
            commands.append(("HSET", key, f"ended:{name}", ended[name], f"count:{name}", len(times)))
            commands.append(("HSET", key, f"last:{name}", times[-1]) if times else ("HDEL", key, f"last:{name}"))
        self._redis.send(commands)

    def brought_by(self, user: str, name: str, items: Sequence[str]) -> set[str]:
        """Those of the items that this alert has delivered."""
        ended = float(self._redis.call("HGET", keys.of_user(user, "matches"), f"ended:{name}") or "-inf")
        return {entry.item for entry in self.get(user, items) if name in entry.alerts and entry.time > ended}

    def _span(self, key: str, start: str, stop: str, *more: str) -> list[str]:
        return [
            item.decode() for item in self._redis.call("ZRANGE", key, start, stop, "BYSCORE", *more, "LIMIT", 0, _PAGE)
        ]


def _as_part(user: str, entries: Sequence[Entry], stories: Mapping[str, str]) -> Part:
    """Redis reads one argument of JSON sooner than several for each entry."""
    rows = [(one.item, _stored(one).decode(), one.alerts, one.time, one.read, stories.get(one.item)) for one in entries]
    shard = keys.shard_of(user)
    touched: list[Argument] = [keys.in_shard(shard, "users"), *keys.own_keys(shard, user, _PARTS)]
    return Part(shard, touched, [user, orjson.dumps(rows)], 1 + len(rows))


def _stored(entry: Entry) -> bytes:
    return orjson.dumps((entry.alerts, entry.words, entry.score, entry.time))
