"""The head: one small hash that tells a process whether what it holds in memory is current."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import orjson

from recsys.errors import Misconfigured
from recsys.scale import Scale
from recsys_profiles import keys
from recsys_profiles.connection import Connection, as_dict

FORMAT = 1
READ_HEAD = ("HGETALL", keys.HEAD)


@dataclass(frozen=True)
class Head:
    store: str | None  # a random name, which shows when another store has taken this one's place
    run: bytes  # see `Connection.run_behind`
    items: int  # how many item numbers have been given out
    deleted: int
    revision: int  # of the newest change to an item
    events: int  # how many event names there are
    scale: Scale | None
    snapshot: str | None
    oldest_snapshot: str | None  # that may serve, as earlier ones may hold erased users

    def follows(self, earlier: "Head") -> bool:
        """False if the store has been replaced, or may have been set back, which later writes would hide."""
        grown = self.items >= earlier.items and self.revision >= earlier.revision and self.events >= earlier.events
        return grown and (self.store, self.run) == (earlier.store, earlier.run)

    @staticmethod
    def parse(reply: Sequence[bytes], redis: Connection) -> "Head":
        return _parse(tuple(reply), redis.run_behind(READ_HEAD))


@lru_cache(maxsize=4)
def _parse(reply: tuple[bytes, ...], run: bytes) -> Head:
    head = {name: orjson.loads(value) for name, value in as_dict(reply).items()}
    if head.get("format", FORMAT) != FORMAT:
        raise Misconfigured(f"the store has format {head['format']}, which only a later release of recsys can read")
    counts = {name: head.get(name, 0) for name in ("items", "deleted", "revision", "events")}
    scale = Scale(*head["scale"]) if "scale" in head else None
    snapshot, oldest = head.get("snapshot"), head.get("oldest_snapshot")
    return Head(store=head.get("store"), run=run, scale=scale, snapshot=snapshot, oldest_snapshot=oldest, **counts)
