"""Running one script for many users."""

from collections.abc import Sequence
from operator import attrgetter
from typing import Any, NamedTuple

from recsys_profiles.connection import Argument, Connection, Script

MOST_ROWS = 1000
"""Redis serves nobody else while a script runs, so a call takes more parts only up to this many users and records."""


class Part(NamedTuple):
    """Keys of one shard, and their arguments. The script must take any number of parts, one after another."""

    shard: int
    touched: list[Argument]
    arguments: list[Argument]
    rows: int


def run_parts(redis: Connection, script: Script, shared: Sequence[Argument], parts: Sequence[Part]) -> list[Any]:
    """Each call's reply. A call costs as much as several users do, so even shards share one if the server allows."""
    calls: list[tuple[list[Argument], list[Argument]]] = []
    shard, rows = -1, 0
    for part in sorted(parts, key=attrgetter("shard")):
        if not calls or rows + part.rows > MOST_ROWS or (part.shard != shard and redis.has_slots):
            calls.append(([], [*shared]))
            rows = 0
        calls[-1][0].extend(part.touched)
        calls[-1][1].extend(part.arguments)
        shard, rows = part.shard, rows + part.rows
    return redis.send([script(touched, *arguments) for touched, arguments in calls])
