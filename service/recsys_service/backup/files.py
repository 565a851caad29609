"""The files of an export. docs/storage.md describes them."""

import hashlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

import orjson
import polars as pl

EXPORT_FORMAT = 1
MANIFEST, FEEDBACK = "manifest.json", "feedback.csv"
USERS, ITEMS, SOURCES = "users.jsonl", "items.jsonl", "sources.jsonl"
ALERTS, INBOXES, CHANNELS = "alerts.jsonl", "inboxes.jsonl", "channels.jsonl"
ENDED_TOKENS, ENDED_ALERTS, REMOVED_IDS = "ended-tokens.jsonl", "ended-alerts.jsonl", "removed-ids.jsonl"

TEXT, _NUMBER = pl.String(), pl.Float64()
COLUMNS = {"user": TEXT, "item": TEXT, "rating": _NUMBER, "event": TEXT, "value": _NUMBER, "time": TEXT}
COLUMNS |= {"id": TEXT, "topic": TEXT, "list_id": TEXT}
TIME_FORMAT = "%Y-%m-%dT%H:%M:%S%.fZ"
AT_ONCE = 1000


def without(fields: dict[str, Any], *left_out: str) -> dict[str, Any]:
    kept = fields.keys() - left_out
    return {name: value for name, value in fields.items() if name in kept}


def write_lines(file: BinaryIO, rows: Iterable[dict[str, Any]]) -> None:
    file.writelines(orjson.dumps(row, option=orjson.OPT_APPEND_NEWLINE | orjson.OPT_SORT_KEYS) for row in rows)


def read_lines(path: Path) -> Iterator[dict[str, Any]]:
    with path.open("rb") as file:
        yield from map(orjson.loads, file)


def digest_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
