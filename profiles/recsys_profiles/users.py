"""Users: who there is, what they declared, and merging and erasing them."""

import hashlib
import heapq
import secrets
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice
from typing import Any

import numpy as np

from recsys.errors import Unavailable
from recsys_profiles import keys, records
from recsys_profiles.connection import Argument, Command, Connection, Script
from recsys_profiles.feedback import Addition, FeedbackLogs, History
from recsys_profiles.fields import CLEAR_IF_UNCHANGED, Fields, decode_fields, encode_changes
from recsys_profiles.head import READ_HEAD, Head
from recsys_profiles.leases import Lease

_CHANGE = Script.named("change_user")
_ERASE = Script.named("erase_user", frees_memory=True)
_MARK = Script.named("set_field", frees_memory=True)
_PAGE = 500


@dataclass(frozen=True)
class LiveUser:
    """What a list needs, read in one round trip. The head is read last, so it covers every number in the log."""

    log: bytes | None
    raw_declared: tuple[bytes, ...]
    topic: int | None  # the number that records of the topic asked for hold, if it has any
    head: Head

    @cached_property
    def declared(self) -> dict[str, Any]:
        return decode_fields(self.raw_declared)


class Users:
    def __init__(self, redis: Connection, feedback: FeedbackLogs) -> None:
        self._redis, self._feedback = redis, feedback

    def live(self, user: str, topic: str | None = None) -> LiveUser:
        *replies, head = self._redis.send([*_live_reads(user, topic), READ_HEAD])
        return _as_live(replies, Head.parse(head, self._redis))

    def live_with_item(self, user: str, topic: str | None, item: str) -> tuple[LiveUser, dict[str, Any]]:
        """The item's fields too, in the same round trip."""
        fields, *replies, head = self._redis.send([("HGETALL", keys.item(item)), *_live_reads(user, topic), READ_HEAD])
        return _as_live(replies, Head.parse(head, self._redis)), decode_fields(fields)

    def all_live(self, users: Sequence[str], topic: str | None = None) -> list[LiveUser]:
        *replies, head = self._redis.send([*(read for user in users for read in _live_reads(user, topic)), READ_HEAD])
        each, head = len(replies) // len(users), Head.parse(head, self._redis)
        return [_as_live(replies[at : at + each], head) for at in range(0, len(replies), each)]

    def change(self, users: Sequence[tuple[str, Fields]]) -> int:
        """Create users or change their declared profiles. Returns how many are now different."""
        commands: list[Command] = []
        only_named: defaultdict[str, list[Argument]] = defaultdict(list)
        for user, changes in users:
            index = keys.beside(user, "users")
            if changes:
                commands.append(_CHANGE([index, keys.of_user(user, "profile")], user, *encode_changes(changes)))
            else:
                only_named[index] += (0, user)
        # Scripts come last: what follows one that Redis doesn't know yet runs twice, and would then count nothing.
        return sum(self._redis.send([*(("ZADD", index, "NX", *own) for index, own in only_named.items()), *commands]))

    def amend(self, user: str, changes: Fields) -> None:
        """Change a declared profile, but bring no erased user back."""
        touched = [keys.beside(user, "users"), keys.of_user(user, "profile")]
        self._redis.call(*_CHANGE(touched, user, *encode_changes(changes), "only if known"))

    def exists(self, user: str) -> bool:
        return self._redis.call("ZSCORE", keys.beside(user, "users"), user) is not None

    def declared(self, users: Sequence[str]) -> list[dict[str, Any]]:
        return list(map(decode_fields, self._redis.send([("HGETALL", keys.of_user(one, "profile")) for one in users])))

    def page(self, after: str | None, n: int) -> list[str]:
        """The next users, in the order of their ids' bytes."""
        replies = self._redis.send([self._after(shard, after, n) for shard in range(keys.SHARDS)])
        return [user.decode() for user in islice(heapq.merge(*replies), n)]

    def batches(self) -> Iterator[list[str]]:
        """Every user, a few hundred at a time."""
        users = chain.from_iterable(map(self._of_shard, range(keys.SHARDS)))
        while batch := list(islice(users, _PAGE)):
            yield batch

    def _of_shard(self, shard: int) -> Iterator[str]:
        after = None
        while users := [user.decode() for user in self._redis.call(*self._after(shard, after, _PAGE))]:
            yield from users
            if len(users) < _PAGE:
                break
            after = users[-1]

    def counts(self) -> tuple[int, int]:
        """How many users there are, and how many ratings and events."""
        shards = range(keys.SHARDS)
        replies = self._redis.send(
            [("ZCARD", keys.in_shard(shard, "users")) for shard in shards]
            + [("HGET", keys.in_shard(shard, "counts"), "feedback") for shard in shards]
        )
        return sum(replies[: keys.SHARDS]), sum(int(count or 0) for count in replies[keys.SHARDS :])

    def erase(self, user: str) -> None:
        self._erase(user)

    def unpurged_erasures(self) -> bytes | None:
        """A mark for `note_purged`, if anyone has been erased since it was last called."""
        mark: bytes | None = self._redis.call("HGET", keys.ERASURES, "mark")
        return mark

    def note_purged(self, mark: bytes) -> None:
        self._redis.call(*CLEAR_IF_UNCHANGED([keys.ERASURES], "mark", mark))

    def check_mergeable(self) -> None:
        if self.standstill().is_taken():
            raise Unavailable("users can't be merged while an export is running: try again in a moment")

    def merge(self, source: str, target: str, now: int) -> None:
        """Give all that `source` did to `target`, and erase `source`.

        The two may live on different servers, so this takes several steps. It can be cut short and repeated: the
        target notes how far it has read the source's log, which is erased only if nothing has been added to it.
        """
        while self.exists(source):
            self.check_mergeable()
            (history,) = self._feedback.histories([source])
            theirs, ours = self.declared([source, target])
            self.change([(target, _joined(ours, theirs))])
            origin = hashlib.sha256(history.log_name + source.encode()).hexdigest()[:16]
            self._feedback.add([self._moved(history, target)], now, "merge", origin)
            if not self.standstill().is_taken():
                self._erase(source, history.revision)

    def standstill(self) -> Lease:
        """Holds merges off. One that moved feedback to a user who has been read would hide it from the reader."""
        return Lease(self._redis, "standstill")

    def _moved(self, history: History, target: str) -> Addition:
        moved: records.Records = history.records.copy()
        topics = np.array([-1, *self._feedback.topics(target).intern(history.topics)]) + 1
        moved["topic"] = topics[moved["topic"]]
        serials = enumerate(moved["serial"].tolist(), 1)
        notes = {place: history.notes[serial] for place, serial in serials if serial in history.notes}
        for place in self._feedback.reusing_ids(target, moved, notes):
            notes[place] = {name: value for name, value in notes[place].items() if name != "id"}
        return Addition(target, moved.tobytes(), notes)

    def _erase(self, user: str, *revision: bytes) -> None:
        # Marked before, in case of a crash, and after, in case a purge has begun meanwhile.
        self._redis.call(*_MARK([keys.ERASURES], "mark", secrets.token_hex(8)))
        self._redis.send([self._erasure(user, *revision), _MARK([keys.ERASURES], "mark", secrets.token_hex(8))])

    @staticmethod
    def _erasure(user: str, *revision: bytes) -> Command:
        shared = [keys.beside(user, name) for name in ("users", "counts", "token-owners", "ended-tokens")]
        return _ERASE([*shared, *(keys.of_user(user, part) for part in keys.USER_PARTS)], user, *revision)

    @staticmethod
    def _after(shard: int, user: str | None, n: int) -> Command:
        return ("ZRANGE", keys.in_shard(shard, "users"), f"({user}" if user else "-", "+", "BYLEX", "LIMIT", 0, n)


def _live_reads(user: str, topic: str | None) -> list[Command]:
    log, profile, topics = keys.own_keys(keys.shard_of(user), user, ("log", "profile", "topics"))
    reads: list[Command] = [("GET", log), ("HGETALL", profile)]
    return reads if topic is None else [*reads, ("HGET", topics, topic)]


def _as_live(replies: Sequence[Any], head: Head) -> LiveUser:
    log, declared, *number = replies
    return LiveUser(log, tuple(declared), int(number[0]) + 1 if any(number) else None, head)


def _joined(ours: Fields, theirs: Fields) -> dict[str, Any]:
    """The changes to our fields. A topic's words are joined as the profile's own are."""
    changes = {}
    for name, value in theirs.items():
        if name.startswith("topic:"):
            changes[name] = ours.get(name, {}) | _joined(ours.get(name, {}), value)
        else:
            changes[name] = _join(ours.get(name), value)
    return changes


def _join(ours: Any, theirs: Any) -> Any:
    if isinstance(ours, dict):
        return theirs | ours
    if isinstance(ours, list):
        return ours + [value for value in theirs if value not in ours]
    return theirs if ours is None else ours
