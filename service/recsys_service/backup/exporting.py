"""Writing an export. The slow imports of alerts and delivery wait until there is one."""

from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import orjson
import polars as pl

from recsys.errors import InvalidInput
from recsys.feedback import RATING
from recsys.files import sync
from recsys_profiles.feedback import History
from recsys_profiles.records import NO_TIME, join
from recsys_service.backup.files import (
    ALERTS,
    AT_ONCE,
    CHANNELS,
    COLUMNS,
    ENDED_ALERTS,
    ENDED_TOKENS,
    EXPORT_FORMAT,
    FEEDBACK,
    INBOXES,
    ITEMS,
    MANIFEST,
    REMOVED_IDS,
    SOURCES,
    TEXT,
    TIME_FORMAT,
    USERS,
    digest_of,
    without,
    write_lines,
)
from recsys_service.feedback import NOTED
from recsys_service.importing import Advance
from recsys_service.items import as_given
from recsys_service.reading.cells import guard_formula
from recsys_service.service import Service


def export_store(service: Service, folder: Path, advance: Advance) -> dict[str, int]:
    """Works while the service runs, and holds all that was accepted before it began. Returns the counts."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InvalidInput(f"{folder} is not an empty folder, and an export overwrites nothing")
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with service.store.users.standstill().held(wait=True):
        return _export(service, folder, advance)


def _export(service: Service, folder: Path, advance: Advance) -> dict[str, int]:
    store, counts, names = service.store, {"users": 0, "items": 0, "feedback": 0}, _Names(service)
    routed = store.alerts.routed_up_to()
    with (
        (folder / FEEDBACK).open("wb") as feedback,
        (folder / USERS).open("wb") as declared,
        (folder / REMOVED_IDS).open("wb") as removed,
    ):
        feedback.write(",".join(COLUMNS).encode("utf-8-sig") + b"\n")
        for users in store.users.batches():
            taken = store.feedback.taken_ids(users)  # first, or one that is just coming would pass for removed
            rows = _feedback_of(users, histories := store.feedback.histories(users), names)
            rows.with_columns(guard_formula(pl.col(pl.String))).write_csv(
                feedback, include_header=False, quote_style="non_numeric", datetime_format=TIME_FORMAT
            )
            write_lines(removed, _removed_ids(taken, dict(zip(users, histories, strict=True))))
            profiles = zip(users, store.users.declared(users), store.tokens.of(users), strict=True)
            write_lines(declared, ({"id": user} | fields | {"tokens": tokens} for user, fields, tokens in profiles))
            counts["users"] += len(users)
            counts["feedback"] += len(rows)
            advance(len(rows) + len(users))
    with (folder / ALERTS).open("wb") as alerts:
        if store.alerts.state().numbers:
            from recsys_service.alerts import saving

            write_lines(alerts, map(saving.as_given, saving.every_alert(service)))
    with (folder / INBOXES).open("wb") as inboxes, (folder / ENDED_ALERTS).open("wb") as ended:
        for user in (user for users in store.users.batches() for user in store.inboxes.owners_among(users)):
            write_lines(inboxes, ({"user": user} | asdict(entry) for entry in store.inboxes.oldest_first(user)))
            if endings := store.inboxes.endings(user):
                write_lines(ended, [{"user": user, "last_matches": endings}])
    with (folder / CHANNELS).open("wb") as channels:
        for channel in (one for users in store.users.batches() for one in store.channels.of(users)):
            from recsys_service.delivery.moving import portable

            write_lines(channels, [portable(service, channel)])
    with (folder / ENDED_TOKENS).open("wb") as ended:
        write_lines(ended, (ending._asdict() for ending in store.tokens.endings()))
    head = store.head()
    with (folder / ITEMS).open("wb") as items:
        for start in range(0, head.items, AT_ONCE):
            ids = store.items.names.between(start, min(start + AT_ONCE, head.items))
            write_lines(items, map(as_given, ids, store.items.read(ids)))
            advance(len(ids))
    with (folder / SOURCES).open("wb") as sources:
        ids = store.sources.page()
        rows_of_sources = zip(ids, store.sources.read(ids), strict=True)
        write_lines(sources, ({"id": one} | without(fields, "password") for one, fields in rows_of_sources if fields))
    counts["items"] = head.items - head.deleted
    written = (FEEDBACK, USERS, ITEMS, SOURCES, ALERTS, INBOXES, CHANNELS, ENDED_TOKENS, ENDED_ALERTS, REMOVED_IDS)
    digests = {name: digest_of(folder / name) for name in written}
    scale = str(head.scale) if head.scale else None
    manifest: dict[str, Any] = {"format": EXPORT_FORMAT, "rating_scale": scale, "counts": counts, "sha256": digests}
    manifest["pin"] = store.jobs.pin()
    unrouted = {} if routed is None else store.items.changed_since(routed, -1)
    manifest["unrouted"] = store.items.names.of(sorted(number for number in unrouted if number < head.items))
    (folder / MANIFEST).write_bytes(orjson.dumps(manifest, option=orjson.OPT_INDENT_2))
    for path in (*folder.iterdir(), folder, folder.parent):
        sync(path)
    return counts


def _removed_ids(taken: dict[str, set[str]], histories: dict[str, History]) -> Iterator[dict[str, Any]]:
    for user, ids in taken.items():
        if removed := ids - {note.get("id") for note in histories[user].notes.values()}:
            yield {"user": user, "ids": sorted(removed)}


class _Names:
    """Item ids and event names by number, fetched as far as they are needed."""

    def __init__(self, service: Service) -> None:
        self._store = service.store
        self.items, self.events = pl.Series(dtype=TEXT), pl.Series([None], dtype=TEXT)

    def catch_up(self) -> None:
        head = self._store.head()
        self.items.extend(pl.Series(self._store.items.names.between(len(self.items), head.items), dtype=TEXT))
        new_events = self._store.feedback.events.between(len(self.events) - 1, head.events)
        self.events.extend(pl.Series(new_events, dtype=TEXT))


def _feedback_of(users: list[str], histories: list[History], names: _Names) -> pl.DataFrame:
    names.catch_up()
    records = join(history.records for history in histories)
    sizes = [len(history.records) for history in histories]
    extras: dict[str, list[str | None]] = {name: [None] * len(records) for name in ("topic", *NOTED)}
    for history, start in zip(histories, np.cumsum([0, *sizes]).tolist(), strict=False):
        if history.topics or history.notes:
            for place, (topic, serial) in enumerate(history.records[["topic", "serial"]].tolist(), start):
                extras["topic"][place] = history.topics[topic - 1] if topic else None
                for name, value in history.notes.get(serial, {}).items():
                    extras[name][place] = value
    is_rating = records["kind"] == RATING
    return pl.DataFrame(
        {
            "user": pl.Series(users).gather(np.repeat(np.arange(len(users)), sizes)),
            "item": names.items.gather(records["item"].astype(np.int64)),
            "rating": pl.Series(np.where(is_rating, records["value"], np.nan), nan_to_null=True),
            "event": names.events.gather(records["kind"].astype(np.int64)),
            "value": pl.Series(np.where(is_rating, np.nan, records["value"]), nan_to_null=True),
            "time": pl.Series(records["time"].copy()).replace(NO_TIME, None).cast(pl.Datetime("us")),
            **{name: pl.Series(values, dtype=TEXT) for name, values in extras.items()},
        }
    ).select(*COLUMNS)
