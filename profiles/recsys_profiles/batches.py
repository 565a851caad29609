"""Running one script for many users."""

from collections.abc import Sequence
from itertools import groupby
from operator import attrgetter
from typing import Any, NamedTuple

from recsys_profiles.connection import Argument, Command, Connection, Script

MOST_ROWS = 1000
"""Others wait while Redis works on a round trip, so it takes more parts only up to this many users and records."""

_SHARD = attrgetter("shard")


class Part(NamedTuple):
    """Keys of one shard, and their arguments. The script must take any number of parts, one after another."""

    shard: int
    touched: list[Argument]
    arguments: list[Argument]
    rows: int


def run_parts(redis: Connection, script: Script, shared: Sequence[Argument], parts: Sequence[Part]) -> list[Any]:
    """Each call's reply. A call costs as much as several users do, so even shards share one if the server allows."""
    replies = []
    for trip in _round_trips(sorted(parts, key=_SHARD)):
        is_split = trip[0].shard != trip[-1].shard and redis.has_slots
        calls = [list(own) for _, own in groupby(trip, _SHARD)] if is_split else [trip]
        replies += redis.send([_joined(script, shared, call) for call in calls])
    return replies


def _round_trips(parts: Sequence[Part]) -> list[list[Part]]:
    trips: list[list[Part]] = []
    rows = 0
    for part in parts:
        if not trips or rows + part.rows > MOST_ROWS:
            trips.append([])
            rows = 0
        trips[-1].append(part)
        rows += part.rows
    return trips


def _joined(script: Script, shared: Sequence[Argument], parts: Sequence[Part]) -> Command:
    touched, arguments = [], [*shared]
    for part in parts:
        touched += part.touched
        arguments += part.arguments
    return script(touched, *arguments)
