"""Users' ratings and events."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import chain, compress, groupby
from types import MappingProxyType
from typing import Literal, NamedTuple

import orjson

from recsys.feedback import RATING
from recsys_profiles import keys, records
from recsys_profiles.attempts import receipt_name
from recsys_profiles.batches import MOST_ROWS, Part, run_parts
from recsys_profiles.connection import Argument, Connection, Script, as_dict
from recsys_profiles.head import READ_HEAD, Head
from recsys_profiles.names import Names, names_in_order
from recsys_profiles.records import Records

Note = Mapping[str, str]
"""What a record has no room for, and few records have: the client's `id`, and the `list_id`."""

Mode = Literal["add", "add known", "import", "merge"]

_ADD = Script.named("add_feedback")
_REMOVE = Script.named("remove_feedback", frees_memory=True)
_READ_AT_ONCE = 200  # users
_IMPORTED_AT_ONCE = 50  # users: an import goes through the whole of each log, of which the length is not known here


class Addition(NamedTuple):
    """Packed records for one user, and notes by a record's place, from 1. An import's serials count from 1 too."""

    user: str
    records: bytes
    notes: Mapping[int, Note] = MappingProxyType({})


@dataclass(frozen=True)
class History:
    """A user's whole log, with all that is needed to spell it out."""

    revision: bytes
    records: Records
    notes: dict[int, Note]  # by serial
    topics: list[str]

    @property
    def log_name(self) -> bytes:
        return self.revision[-8:]


class FeedbackLogs:
    def __init__(self, redis: Connection) -> None:
        self._redis = redis
        self._items, self.events = Names.of_items(redis), Names.of_events(redis)

    def topics(self, user: str) -> Names:
        return Names.of_topics(self._redis, user)

    def prepare(self, items: Sequence[str], events: Sequence[str]) -> tuple[Head, dict[str, int], dict[str, int]]:
        """The head, and the numbers of those items and events that have one, in one round trip."""
        asked = [(names, wanted) for names, wanted in ((self._items, items), (self.events, events)) if wanted]
        head, *replies = self._redis.send([READ_HEAD, *(names.look_up(wanted) for names, wanted in asked)])
        found: dict[str, dict[str, int]] = {"item": {}, "event": {}}
        for (names, wanted), reply in zip(asked, replies, strict=True):
            found[names.field] = {name: int(number) for name, number in zip(wanted, reply, strict=True) if number}
        return Head.parse(head, self._redis), found["item"], found["event"]

    def add(self, additions: Iterable[Addition], now: int, mode: Mode = "add", origin: str = "") -> int:
        """Returns how many records were new. scripts/add_feedback.lua says what each mode means.

        Each user's part is written whole or not at all.
        """
        name, by_shard, parts = receipt_name(), defaultdict(list), []
        for addition in additions:
            by_shard[keys.shard_of(addition.user)].append(addition)
        for shard, group in by_shard.items():
            if mode == "import":  # which needs no receipt, so a shard can be cut
                cuts = (group[at : at + _IMPORTED_AT_ONCE] for at in range(0, len(group), _IMPORTED_AT_ONCE))
                parts += [_as_part(shard, name, own, len(own) * MOST_ROWS // _IMPORTED_AT_ONCE) for own in cuts]
            else:
                size = sum([len(one.records) for one in group]) // records.RECORD.itemsize
                # By halves, so that a batch of `MOST_ROWS` waits for the disk only once.
                parts.append(_as_part(shard, name, group, (len(group) + size) // 2))
        return sum(run_parts(self._redis, _ADD, (mode, now, name, origin), parts))

    def reusing_ids(self, user: str, new: Records, notes: Mapping[int, Note]) -> list[int]:
        """The places of those of another's records whose ids the user has had for something else."""
        if not (ids := {place: note["id"] for place, note in notes.items() if "id" in note}):
            return []
        are_taken = self._redis.call("SMISMEMBER", keys.of_user(user, "ids"), *ids.values())
        if not any(are_taken):
            return []
        (history,) = self.histories([user])
        own_ids = (history.notes.get(serial, {}).get("id") for serial in history.records["serial"].tolist())
        own, theirs = dict(zip(own_ids, records.deeds(history.records), strict=True)), records.deeds(new)
        return [at for at, taken in zip(ids, are_taken, strict=True) if taken and own.get(ids[at]) != theirs[at - 1]]

    def taken_ids(self, users: Sequence[str]) -> dict[str, set[str]]:
        """Those of removed feedback too. Many stores have none, so a shard's users are first asked together."""
        shards = [list(own) for _, own in groupby(users, keys.shard_of)]
        counts = self._redis.send([("EXISTS", *(keys.of_user(user, "ids") for user in own)) for own in shards])
        asked = list(chain.from_iterable(compress(shards, counts)))
        replies = self._redis.send([("SMEMBERS", keys.of_user(user, "ids")) for user in asked])
        return {user: set(map(bytes.decode, ids)) for user, ids in zip(asked, replies, strict=True) if ids}

    def held_ids(self, users: Sequence[str], *, by_ratings: bool) -> Iterator[tuple[str, str]]:
        """Each user with each id that their stored ratings have, or else their events. No other note is read."""
        for part in (users[at : at + _READ_AT_ONCE] for at in range(0, len(users), _READ_AT_ONCE)):
            serials = (log["serial"][(log["kind"] == RATING) == by_ratings].tolist() for log in self.logs(part))
            asked = {user: own for user, own in zip(part, serials, strict=True) if own}
            replies = self._redis.send([("HMGET", keys.of_user(user, "notes"), *own) for user, own in asked.items()])
            for user, notes in zip(asked, replies, strict=True):
                yield from ((user, note["id"]) for note in map(orjson.loads, filter(None, notes)) if "id" in note)

    def take_ids(self, ids: Mapping[str, Sequence[str]]) -> None:
        self._redis.send([("SADD", keys.of_user(user, "ids"), *own) for user, own in ids.items()])

    def remove(self, user: str, history: History, serials: Sequence[int]) -> None:
        touched = [keys.beside(user, "counts"), keys.of_user(user, "log"), keys.of_user(user, "notes")]
        self._redis.call(*_REMOVE(touched, history.log_name, *serials))

    def logs(self, users: Sequence[str]) -> list[Records]:
        return list(map(records.unpack, self._redis.send([("GET", keys.of_user(user, "log")) for user in users])))

    def histories(self, users: Sequence[str]) -> list[History]:
        parts = (("GET", "log"), ("HGETALL", "notes"), ("HGETALL", "topics"))
        replies = self._redis.send([(verb, keys.of_user(user, part)) for user in users for verb, part in parts])
        return [
            History(
                records.revision(log),
                records.unpack(log),
                {int(serial): orjson.loads(note) for serial, note in as_dict(notes).items() if serial.isdigit()},
                names_in_order(topics),
            )
            for log, notes, topics in zip(replies[::3], replies[1::3], replies[2::3], strict=True)
        ]


@cache
def _shard_keys(shard: int) -> tuple[list[str], list[str]]:
    """The keys that its users share, and how their own begin."""
    shared = [keys.in_shard(shard, part) for part in ("receipt:", "users", "counts", "learners", "stale")]
    return shared, keys.own_keys(shard, "", ("log", "notes", "ids"))


def _as_part(shard: int, receipt: bytes, additions: Sequence[Addition], rows: int) -> Part:
    (receipt_start, *shared), (log_start, notes_start, ids_start) = _shard_keys(shard)
    touched: list[Argument] = [receipt_start + receipt.hex(), *shared]
    arguments: list[Argument] = [len(additions)]
    for user, packed, notes in additions:
        touched += (log_start + user, notes_start + user, ids_start + user)
        arguments += (user, packed, orjson.dumps(notes, option=orjson.OPT_NON_STR_KEYS) if notes else b"")
    return Part(shard, touched, arguments, rows)
