"""Alerts, a numbered log of which ones changed, and how far the items have been routed."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any

import orjson

from recsys_profiles import keys
from recsys_profiles.connection import Argument, Connection, Script, as_dict, read_log
from recsys_profiles.fields import CLEAR_IF_UNCHANGED, Fields
from recsys_profiles.head import READ_HEAD

_CHANGE = Script.named("change_alerts")
_DELETE = Script.named("change_alerts", frees_memory=True)
_SET_INTEREST = Script.named("set_interest")
_CLAIM = Script.named("claim_routing")
_KEYS = (keys.HEAD, keys.ROUTING, keys.ALERTS, keys.ALERT_QUERIES, keys.ALERT_INTERESTS, keys.ALERT_CHANGES)
_CHUNK = 500
_A_TRAINING = 1 << 32  # what it adds to a stale mark, where a user's own change adds 1


@dataclass(frozen=True, slots=True)
class StoredAlert:
    number: int
    fields: dict[str, Any]  # `user`, `name`, what the user gave, and `since`: the last revision that is not for it
    query: bytes | None
    interest: dict[str, Any] | None


@dataclass(frozen=True)
class RoutingState:
    store: tuple[bytes | None, bytes]  # its name, and its server's run
    count: int
    numbers: int  # the highest that has been given out
    revision: int  # of the newest change to an alert
    unrouted: int  # about how many items wait, or are being routed


class Alerts:
    def __init__(self, redis: Connection) -> None:
        self._redis = redis

    def put(self, alerts: Sequence[tuple[Fields, bytes | None]], *, keeps_since: bool = False) -> None:
        """Each alert's fields, with `user` and `name`, and its compiled query. Usually the store sets `since`."""
        rows = []
        for fields, query in alerts:
            record = orjson.dumps({name: one for name, one in fields.items() if name != "since"})
            rows.append((fields["user"], fields["name"], record, query or b"", fields["since"] if keeps_since else ""))
        self._change(_CHANGE, rows)

    def delete(self, user: str, names: Sequence[str]) -> None:
        self._change(_DELETE, [(user, name, b"", b"", "") for name in names])

    def numbers_of(self, users: Sequence[str]) -> list[dict[str, int]]:
        """Each user's alerts by name."""
        replies = self._redis.send([("HGETALL", keys.alerts_of(user)) for user in users])
        return [{name: int(number) for name, number in as_dict(reply).items()} for reply in replies]

    def of(self, user: str) -> list[StoredAlert]:
        return self.read(sorted(self.numbers_of([user])[0].values()))

    def read(self, numbers: Sequence[int]) -> list[StoredAlert]:
        """Those of them that exist."""
        tables = (keys.ALERTS, keys.ALERT_QUERIES, keys.ALERT_INTERESTS)
        columns = self._redis.send([("HMGET", table, *numbers) for table in tables]) if numbers else [()] * 3
        return [
            StoredAlert(number, orjson.loads(fields), query, interest and orjson.loads(interest))
            for number, fields, query, interest in zip(numbers, *columns, strict=True)
            if fields
        ]

    def set_interest(self, number: int, interest: Any) -> None:
        touched = [keys.ROUTING, keys.ALERTS, keys.ALERT_INTERESTS, keys.ALERT_CHANGES]
        self._redis.call(*_SET_INTEREST(touched, number, orjson.dumps(interest)))

    def changed_since(self, revision: int, limit: int) -> dict[int, int]:
        """The next alerts that changed or went, each with its revision."""
        return read_log(self._redis, keys.ALERT_CHANGES, revision, limit)

    def state(self) -> RoutingState:
        (store, newest), own, count, out = self._redis.send(
            [
                ("HMGET", keys.HEAD, "store", "revision"),
                ("HMGET", keys.ROUTING, "numbers", "revision", "routed"),
                ("HLEN", keys.ALERTS),
                ("ZCARD", keys.ROUTING_OUT),
            ]
        )
        numbers, revision, routed = (int(value or 0) for value in own)
        unrouted = out + (int(newest or 0) - routed if count else 0)
        return RoutingState((store, self._redis.run_behind(READ_HEAD)), count, numbers, revision, unrouted)

    def claim_routing(self, now: float, seconds: float, limit: int) -> tuple[int, int] | None:
        """The item revisions after one and up to another. Unless noted as routed in time, they are offered again."""
        touched = [keys.ROUTING, keys.ROUTING_OUT, keys.ITEM_CHANGES]
        if not (stretch := self._redis.call(*_CLAIM(touched, now, now + seconds, limit))):
            return None
        after, last = map(int, stretch.split(b":"))
        return after, last

    def routed_up_to(self) -> int | None:
        """The item revision up to which all has reached the inboxes. None if there are no alerts."""
        count, handed_out, stretches = self._redis.send(
            [("HLEN", keys.ALERTS), ("HGET", keys.ROUTING, "routed"), ("ZRANGE", keys.ROUTING_OUT, 0, -1)]
        )
        return min([int(handed_out or 0), *(int(one.split(b":")[0]) for one in stretches)]) if count else None

    def note_routed(self, after: int, last: int) -> None:
        self._redis.call("ZREM", keys.ROUTING_OUT, f"{after}:{last}")

    def set_learner(self, user: str, learns: bool) -> None:
        """The feedback of a user whose alerts learn marks them as stale, and so does this."""
        if learns:
            self._redis.send(
                [("SADD", keys.beside(user, "learners"), user), ("HINCRBY", keys.beside(user, "stale"), user, 1)]
            )
        else:
            self._redis.send(
                [("SREM", keys.beside(user, "learners"), user), ("HDEL", keys.beside(user, "stale"), user)]
            )

    def make_stale(self, *users: str) -> None:
        learn = self._redis.send([("SISMEMBER", keys.beside(user, "learners"), user) for user in users])
        for user in compress(users, learn):
            self.set_learner(user, True)

    def make_all_stale(self) -> None:
        """Call this after a training."""
        for shard in range(keys.SHARDS):
            learners = self._redis.call("SMEMBERS", keys.in_shard(shard, "learners"))
            self._redis.send([("HINCRBY", keys.in_shard(shard, "stale"), user, _A_TRAINING) for user in learners])

    def stale(self) -> tuple[list[str], list[str]]:
        """The users whose alerts have something new of their own to learn from, and those with only a training."""
        replies = self._redis.send([("HGETALL", keys.in_shard(shard, "stale")) for shard in range(keys.SHARDS)])
        changed: list[str] = []
        trained: list[str] = []
        for reply in replies:
            for user, mark in as_dict(reply).items():
                (changed if int(mark) % _A_TRAINING else trained).append(user)
        return changed, trained

    def stale_mark(self, user: str) -> bytes | None:
        """For `note_learned`. None if the user is not stale."""
        mark: bytes | None = self._redis.call("HGET", keys.beside(user, "stale"), user)
        return mark

    def count_stale(self) -> int:
        return sum(self._redis.send([("HLEN", keys.in_shard(shard, "stale")) for shard in range(keys.SHARDS)]))

    def note_learned(self, user: str, mark: bytes) -> None:
        self._redis.call(*CLEAR_IF_UNCHANGED([keys.beside(user, "stale")], user, mark))

    def _change(self, script: Script, rows: Sequence[tuple[str, str, bytes, bytes, int | str]]) -> None:
        for part in (rows[at : at + _CHUNK] for at in range(0, len(rows), _CHUNK)):
            arguments: list[Argument] = [value for row in part for value in row[1:]]
            self._redis.call(*script([*_KEYS, *(keys.alerts_of(row[0]) for row in part)], *arguments))
