"""Checking an export, and loading it. The slow imports of alerts, feeds and delivery wait until there is one."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import groupby, islice
from pathlib import Path
from typing import Any

import orjson
import polars as pl

from recsys.errors import InvalidInput
from recsys.scale import Scale
from recsys_profiles.inboxes import Entry
from recsys_profiles.jobs import Pin
from recsys_profiles.tokens import FEED, Ending, Token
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
    TIME_FORMAT,
    USERS,
    digest_of,
    read_lines,
    without,
)
from recsys_service.callers import OPERATOR
from recsys_service.declared import members, sources_among
from recsys_service.fields import now_microseconds, parse_time, to_microseconds
from recsys_service.importing import Advance, import_feedback, in_parts
from recsys_service.inputs import Change
from recsys_service.items import TIMES, archived
from recsys_service.reading.cells import unguard_formula
from recsys_service.service import Service


def read_manifest(folder: Path) -> dict[str, Any]:
    """Refuses an export that is unfinished, damaged or edited."""
    try:
        manifest: dict[str, Any] = orjson.loads((folder / MANIFEST).read_bytes())
        if manifest["format"] > EXPORT_FORMAT:
            raise InvalidInput(f"{folder} is an export from a later release of recsys")
        changed = [name for name, digest in manifest["sha256"].items() if digest_of(folder / name) != digest]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InvalidInput(f"{folder} is not a finished export: {error}") from None
    if changed:
        raise InvalidInput(f"{folder / changed[0]} has changed since the export; `recsys import` takes edited files")
    return manifest


def restore_store(
    service: Service, folder: Path, manifest: dict[str, Any], advance: Advance, *, merge: bool, tokens: bool = True
) -> None:
    """It adds what the store lacks, and changes nothing that is there. So it can be repeated."""
    store, now = service.store, now_microseconds()
    if not merge and (store.head().items or any(store.users.counts())):
        raise InvalidInput("the store is not empty: pass --merge to add the export to it, or to finish a restore")
    rows = pl.read_csv(folder / FEEDBACK, schema=COLUMNS, glob=False).with_columns(
        unguard_formula(pl.col(pl.String).exclude("time")),
        pl.col("time").str.to_datetime(TIME_FORMAT, time_unit="us").cast(pl.Int64),
    )
    scale = service.scale(store.head()) or (manifest["rating_scale"] and Scale.parse(manifest["rating_scale"]))
    if scale and not rows["rating"].is_between(scale.low, scale.high).all():
        raise InvalidInput(
            f"the export's ratings are on {manifest['rating_scale']}, and some are not on {scale}: "
            "set RECSYS_RATING_SCALE to the export's scale, or to one that also covers any stored ratings' scale"
        )

    # Items that the alerts had yet to see get their numbers now, and their fields once the alerts are there.
    unrouted, put = set(manifest.get("unrouted", ())), partial(_restore_items, service, now, merge)
    items = ((item, {} if item in unrouted else fields) for item, fields in _read_items(folder))
    if store.alerts.state().count:
        items = ((item, fields | archived(fields, now)) for item, fields in items)
    in_parts(items, put, advance)
    replaced = _restore_sources(service, list(read_lines(folder / SOURCES)))
    endings = _lines_if_listed(folder, manifest, ENDED_TOKENS)
    while part := [Ending(**ending) for ending in islice(endings, AT_ONCE)]:
        store.tokens.restore_endings(part)
    users = ((user.pop("id"), user if tokens else user | {"tokens": {}}) for user in read_lines(folder / USERS))
    in_parts(users, partial(_restore_users, service, replaced), advance)
    import_feedback(service, rows, scale, advance, "export")
    removed = _lines_if_listed(folder, manifest, REMOVED_IDS)
    while ids := {line["user"]: line["ids"] for line in islice(removed, AT_ONCE)}:
        store.feedback.take_ids(ids)
    _restore_alerts(service, folder, manifest)
    for channel in read_lines(folder / CHANNELS):
        from recsys_service.delivery.moving import restore_channel

        restore_channel(service, channel)
    if unrouted:
        in_parts((change for change in _read_items(folder) if change[0] in unrouted), put, lambda _: None)
    if manifest["pin"] and not store.jobs.pin():
        store.jobs.set_pin(Pin(**manifest["pin"]))


def _lines_if_listed(folder: Path, manifest: dict[str, Any], name: str) -> Iterator[dict[str, Any]]:
    return read_lines(folder / name) if name in manifest["sha256"] else iter(())


def _restore_alerts(service: Service, folder: Path, manifest: dict[str, Any]) -> None:
    """After the items, which are then too old for the alerts."""
    entries, alerts = read_lines(folder / INBOXES), read_lines(folder / ALERTS)
    while part := list(islice(entries, AT_ONCE)):
        owners = groupby(part, lambda entry: entry.pop("user"))
        service.store.inboxes.deliver({user: [Entry(**entry) for entry in own] for user, own in owners})
    for ended in _lines_if_listed(folder, manifest, ENDED_ALERTS):
        service.store.inboxes.restore_endings(ended["user"], ended["last_matches"])
    while part := list(islice(alerts, AT_ONCE)):
        from recsys_service.alerts.saving import save_alerts
        from recsys_service.alerts.specs import AlertInput

        rows = zip(part, service.store.alerts.numbers_of([alert["user"] for alert in part]), strict=True)
        new = [AlertInput.model_validate(alert) for alert, held in rows if alert["name"] not in held]
        save_alerts(service, new, OPERATOR, check=False)


def _restore_items(service: Service, now: int, merge: bool, items: Sequence[Change]) -> int:
    """An item that is there stays whole: with the export's audiences, its newer text could reach the wrong people."""
    if merge:
        held = service.store.items.read([item for item, _ in items], ["added"])
        items = [change for change, own in zip(items, held, strict=True) if not own]
    service.store.article_keys.add({key: item for item, fields in items for key in fields.get("keys", ())})
    brought = defaultdict(list)
    for item, fields in items:
        for source in sources_among(fields.get("groups", ())):
            brought[source].append(item)
    for source, own in brought.items():
        service.store.sources.add_articles(source, own)
    return service.store.items.restore(items, now)


def _restore_sources(service: Service, exported: Sequence[dict[str, Any]]) -> set[str]:
    """Returns those that are left out, as their privacy has changed since. A public one would publish the articles."""
    sources = service.store.sources
    held = dict(zip(ids := sources.page(), sources.read(ids), strict=True))
    now, then = ({name for one in side for name in one.get("took_over", ())} for side in (held.values(), exported))
    replaced = now - then - held.keys()
    for source in exported:
        if source["id"] in held:
            sources.change(source["id"], {"listed": True} if source.get("listed") else {})
        elif source["id"] not in replaced:
            sources.add(source["id"], without(source, "id"))
    return replaced


def _restore_users(service: Service, replaced: set[str], users: Sequence[Change]) -> int:
    """A user who is there gains no audiences, since those may have been taken from them."""
    store, ids, changes = service.store, [user for user, _ in users], []
    left_out = ("tokens", *(f"subscription:{source}" for source in replaced))
    for (user, fields), held in zip(users, store.users.declared(ids), strict=True):
        lacking = without(fields, *left_out, *held)
        if "audiences" in lacking and store.users.exists(user):
            del lacking["audiences"]
        changes.append((user, lacking))
    changed = store.users.change(changes)
    for user, fields in users:
        for token in (Token(user, *pair) for pair in fields["tokens"].items()):
            store.tokens.restore(token)
            if token.details["kind"] == FEED:
                from recsys_service import editions

                editions.schedule(service, token)
        for source in members(fields, "subscription"):
            if store.sources.change(source, {}):
                store.sources.add(source, {}, user)
    return changed


def _read_items(folder: Path) -> Iterator[Change]:
    for item in read_lines(folder / ITEMS):
        yield item.pop("id"), item | {name: to_microseconds(parse_time(item[name])) for name in TIMES if name in item}
