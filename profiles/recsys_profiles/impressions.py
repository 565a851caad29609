"""The lists that users were shown, and how many of each model's lists had a click."""

import secrets
import struct
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from recsys_profiles import keys
from recsys_profiles.batches import Part, run_parts
from recsys_profiles.connection import Argument, Connection, Script, as_dict

DAY = 86_400
KEPT_LISTS = 200
KEPT_DAYS = 30
CLICKABLE_DAYS = 7
COUNTED_DAYS = 90

_ADD = Script.named("add_impressions")
_COUNT = Script.named("count_lists")
_HEADER = struct.Struct("<IBB")  # the time, the length of the id, and how many items are from earlier pages


class Impression(NamedTuple):
    time: int
    list_id: str  # which names the model
    earlier: Sequence[int]  # the items of the pages before
    items: Sequence[int]

    def pack(self) -> bytes:
        items = struct.pack(f"<{len(self.earlier) + len(self.items)}I", *self.earlier, *self.items)
        return _HEADER.pack(self.time, len(self.list_id), len(self.earlier)) + self.list_id.encode() + items

    @classmethod
    def unpack(cls, packed: bytes) -> "Impression":
        time, length, earlier = _HEADER.unpack_from(packed)
        start = _HEADER.size + length
        items = struct.unpack_from(f"<{(len(packed) - start) // 4}I", packed, start)
        return cls(time, packed[_HEADER.size : start].decode(), items[:earlier], items[earlier:])


@dataclass
class Tally:
    lists: int = 0
    clicked: set[str] = field(default_factory=set)


class Impressions:
    def __init__(self, redis: Connection) -> None:
        self._redis = redis

    def add(self, shown: Mapping[tuple[str, bytes], Sequence[Impression]], now: int) -> None:
        """By user, with the name that their log had. Nothing is kept for a user who is unknown or was erased since."""
        parts = []
        for (user, log_name), own in shown.items():
            shard, packed = keys.shard_of(user), [impression.pack() for impression in own[-KEPT_LISTS:]]
            touched: list[Argument] = [keys.in_shard(shard, "users"), *keys.own_keys(shard, user, ("log", "shown"))]
            parts.append(Part(shard, touched, [user, log_name, len(packed), *packed], 1 + len(packed)))
        run_parts(self._redis, _ADD, (now, KEPT_DAYS * DAY, KEPT_LISTS), parts)

    def of(self, users: Sequence[str], now: float) -> list[list[Impression]]:
        """Each user's, oldest first."""
        replies = self._redis.send([("LRANGE", keys.of_user(user, "shown"), 0, -1) for user in users])
        start = now - KEPT_DAYS * DAY
        return [sorted(one for one in map(Impression.unpack, own) if one.time >= start) for own in replies]

    def count(self, tallies: Mapping[tuple[int, str], Tally]) -> None:
        """By the day, counted from 1970, and the model. A list counts as clicked once only."""
        commands = []
        for (day, model), tally in tallies.items():
            touched = [keys.list_counts(day), keys.clicked_lists(day), keys.receipt(secrets.token_hex(8))]
            ends = ((day + days) * DAY for days in (COUNTED_DAYS, CLICKABLE_DAYS + 2))
            commands.append(_COUNT(touched, model, *ends, tally.lists, *tally.clicked))
        self._redis.send(commands)

    def counts(self, days: Sequence[int]) -> dict[str, dict[int, tuple[int, int]]]:
        """For each model and day, how many lists there were, and how many had a click."""
        found: defaultdict[str, dict[int, tuple[int, int]]] = defaultdict(dict)
        replies = self._redis.send([("HGETALL", keys.list_counts(day)) for day in days])
        for day, counts in zip(days, map(as_dict, replies), strict=True):
            for model in {name.partition(":")[2] for name in counts}:
                found[model][day] = int(counts[f"lists:{model}"]), int(counts[f"clicked:{model}"])
        return found
