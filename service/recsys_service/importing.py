"""Writing checked files into the store. Importing the same rows again changes nothing."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import islice, pairwise
from typing import Any, Literal

import numpy as np
import polars as pl

from recsys.errors import InvalidInput
from recsys.feedback import RATING
from recsys.scale import Scale
from recsys_profiles.feedback import Addition, History, Note
from recsys_profiles.names import MAX_EVENT_NAMES, MAX_TOPICS
from recsys_profiles.records import NO_TIME, RECORD
from recsys_service.feedback import NOTED, is_configured, number_events, number_topics
from recsys_service.fields import MAX_ATTRIBUTES, now_microseconds
from recsys_service.inputs import Change, ItemInput, UserInput
from recsys_service.items import KEPT, VISIBILITY, archived, restrictions_left
from recsys_service.service import Service

Advance = Callable[[int], None]
"""Told how many more rows are done."""

Write = Callable[[Advance], int]
"""Writes rows that have been checked, and returns how many were new or different."""

Read = Callable[[Sequence[str]], list[dict[str, Any]]]

_ROWS_AT_ONCE = 50_000
_CHANGES_AT_ONCE, _USERS_AT_ONCE = 2000, 200
_LATE_RATING = ":rating"


def check_room_for_names(service: Service, rows: pl.DataFrame) -> None:
    """Refuse, without writing, event names and topics that would pass their limits with the stored ones."""
    events = [name for name in rows["event"].unique().drop_nulls() if not is_configured(service, name)]
    new = service.store.feedback.events.find(events).count(None)
    if new and (total := service.store.head().events + new) > MAX_EVENT_NAMES:
        raise InvalidInput(f"there would be {total:,} event names, and the limit is {MAX_EVENT_NAMES:,}", field="event")
    topics = dict(_topics_by_user(rows).iter_rows())
    for user, history in _histories(service, list(topics)):
        if len({*history.topics, *topics[user]}) > MAX_TOPICS:
            raise InvalidInput(f"{user!r} would have more than {MAX_TOPICS:,} topics", field="topic")


def import_feedback(
    service: Service, rows: pl.DataFrame, scale: Scale | None, advance: Advance, origin: Literal["", "export"] = ""
) -> int:
    """`rows` are as `read_feedback` gives them, with ratings on `scale`. Returns how many were new."""
    store, now = service.store, now_microseconds()
    rows = _with_late_ratings(service, _with_late_events(service, rows))
    kept = _without_replaced(without_repeated_ids(rows.with_row_index("row")))
    kinds = _numbered(partial(number_events, service), kept["event"]) + 1
    if scale and (settled := service.keep_scale(scale)) != scale:
        raise InvalidInput(f"the rating scale has just become {settled}: import the file again")
    items = _numbered(store.items.names.intern, rows["item"]).gather(kept["row"])
    kept = kept.with_columns(item=items, kind=kinds.fill_null(0), topic=_topic_numbers(service, kept))
    advance(len(rows) - len(kept))

    users = kept.select("user").with_row_index("place").group_by("user", maintain_order=True).agg("place")
    kept = kept[users["place"].explode(empty_as_null=False)]
    sizes = users["place"].list.len().to_numpy().astype(np.int64)
    starts = np.concatenate([[0], sizes.cumsum()])
    records = np.empty(len(kept), RECORD)
    for name in ("item", "kind", "topic"):
        records[name] = kept[name]
    records["value"] = kept["rating"].fill_null(kept["value"]).fill_null(np.nan)
    records["time"] = kept["time"].fill_null(NO_TIME)
    records["serial"] = np.arange(1, len(kept) + 1) - np.repeat(starts[:-1], sizes)
    notes = _notes(kept.with_columns(serial=records["serial"]))

    # A user's rows go in one step, since copies of an event are told apart by counting them.
    packed, bounds, taken = records.tobytes(), (starts * RECORD.itemsize).tolist(), 0
    cuts = np.unique([*np.searchsorted(starts, np.arange(0, len(kept), _ROWS_AT_ONCE)), len(users)]).tolist()
    for first, last in pairwise(cuts):
        additions = [
            Addition(user, packed[bounds[place] : bounds[place + 1]], notes.get(user, {}))
            for place, user in enumerate(users["user"][first:last], first)
        ]
        taken += store.feedback.add(additions, now, "import", origin)
        advance(int(starts[last] - starts[first]))
    return taken


def prepare_items(service: Service, items: Sequence[ItemInput]) -> Write:
    store, now = service.store, now_microseconds()

    def read(ids: Sequence[str]) -> list[dict[str, Any]]:
        known = [item for item, number in zip(ids, store.items.names.find(ids), strict=True) if number is not None]
        rows = store.items.read(known, ("attributes", "published", "archived", *VISIBILITY))
        stored = dict(zip(known, rows, strict=True))
        return [stored.get(item, {}) for item in ids]

    def write(part: Sequence[Change]) -> int:
        changes = []
        for item, fields, old in _completed(part, read):
            is_undated = "published" not in old and "published" not in fields
            mark = {"archived": old.get("archived")} if is_undated else archived(old | fields, now)
            changes.append((item, restrictions_left(old) | fields | KEPT | mark))
        return store.items.put(changes, now)

    return partial(in_parts, _checked(items, read), write)


def prepare_users(service: Service, users: Sequence[UserInput]) -> Write:
    store = service.store

    def write(part: Sequence[Change]) -> int:
        changed = store.users.change([row[:2] for row in _completed(part, store.users.declared)])
        store.alerts.make_stale(*(user for user, _ in part))
        return changed

    return partial(in_parts, _checked(users, store.users.declared), write)


def _checked(rows: Iterable[ItemInput | UserInput], read: Read) -> Iterable[Change]:
    """What is stored is read again just before each part is written, so as to undo no change made meanwhile."""
    changes = changes_in_file(rows)
    with_attributes = [change for change in changes if "attributes" in change[1]]
    for at in range(0, len(with_attributes), _CHANGES_AT_ONCE):
        _completed(with_attributes[at : at + _CHANGES_AT_ONCE], read)  # which refuses too many attributes
    return changes


def _completed(part: Sequence[Change], read: Read) -> list[tuple[str, dict[str, Any], dict[str, Any]]]:
    """Each id, with its change and with what is stored."""
    rows = zip(part, read([owner for owner, _ in part]), strict=True)
    return [(owner, _with_other_attributes(owner, fields, old), old) for (owner, fields), old in rows]


def changes_in_file(rows: Iterable[ItemInput | UserInput]) -> Iterable[Change]:
    """One for each id, with the effect of all its rows in turn."""
    merged: dict[str, dict[str, Any]] = {}
    for row in rows:
        earlier = merged.get(row.id, {})
        merged[row.id] = earlier | _with_other_attributes(row.id, row.changes(), earlier)
    return merged.items()


def _with_other_attributes(owner: str, fields: dict[str, Any], old: Mapping[str, Any]) -> dict[str, Any]:
    """In a file each attribute has a column of its own, and an empty cell changes nothing."""
    if "attributes" not in fields or not old.get("attributes"):
        return fields
    if len(attributes := old["attributes"] | (fields["attributes"] or {})) > MAX_ATTRIBUTES:
        raise InvalidInput(f"{owner!r} would have more than {MAX_ATTRIBUTES} attributes", field="attributes")
    return fields | {"attributes": attributes}


def in_parts(changes: Iterable[Change], write: Callable[[Sequence[Change]], int], advance: Advance) -> int:
    changed, rest = 0, iter(changes)
    while part := list(islice(rest, _CHANGES_AT_ONCE)):
        changed += write(part)
        advance(len(part))
    return changed


def _with_late_events(service: Service, rows: pl.DataFrame) -> pl.DataFrame:
    """An event under the id of a stored rating gets the id that it would have had beside that rating."""
    own_id, event = pl.col("id"), pl.col("event")
    users = rows.select("user", "id", "event").drop_nulls()["user"].unique().to_list()
    if not (held := list(service.store.feedback.held_ids(users, by_ratings=True))):
        return rows
    is_held = pl.struct("user", "id").is_in(pl.DataFrame(held, ["user", "id"], orient="row").to_struct().implode())
    return rows.with_columns(id=pl.when(is_held & event.is_not_null()).then(own_id + ":" + event).otherwise(own_id))


def _with_late_ratings(service: Service, rows: pl.DataFrame) -> pl.DataFrame:
    """A row gives its id to its rating, and `ID:EVENT` to an event beside that. If the event came alone before, it has
    the row's id already, so its second one is marked as taken and the rating gets another.
    """
    own_id, is_rating = pl.col("id"), pl.col("rating").is_not_null()
    rated = rows.select("user", "id").filter(rows["rating"].is_not_null()).drop_nulls().group_by("user").agg("id")
    if not rows["event"].count():  # spares a store of ratings alone the reading of all its notes
        rated = rated.filter(_have_events(service, rated["user"].to_list()))
    late = [
        {"user": user, "id": one}
        for (user, history), ids in zip(_histories(service, rated["user"].to_list()), rated["id"], strict=True)
        if (held := _ids_first_given_to_events(history))
        for one in held.intersection(ids)
    ]
    if not late:
        return rows
    row_id = own_id.str.strip_suffix(":" + pl.col("event").fill_null(""))
    row_id = pl.when(is_rating).then(own_id).otherwise(row_id)
    is_late = pl.struct("user", id=row_id).is_in(pl.Series(late).implode())
    _take_ids(service, rows.filter(is_late & ~is_rating))
    return rows.with_columns(id=pl.when(is_late & is_rating).then(own_id + _LATE_RATING).otherwise(own_id))


def _have_events(service: Service, users: Sequence[str]) -> pl.Series:
    logs = (log for part in _few_at_a_time(users) for log in service.store.feedback.logs(part))
    return pl.Series([bool((log["kind"] != RATING).any()) for log in logs], dtype=pl.Boolean)


def _ids_first_given_to_events(history: History) -> set[str]:
    """A late rating shows it too, where its event has been removed."""
    events = set(history.records["serial"][history.records["kind"] != RATING].tolist())
    ids = ((serial, note["id"]) for serial, note in history.notes.items() if "id" in note)
    return {
        own if serial in events else own.removesuffix(_LATE_RATING)
        for serial, own in ids
        if serial in events or own.endswith(_LATE_RATING)
    }


def _take_ids(service: Service, rows: pl.DataFrame) -> None:
    for part in rows.group_by("user").agg("id").iter_slices(_USERS_AT_ONCE):
        service.store.feedback.take_ids(dict(part.iter_rows()))


def without_repeated_ids(rows: pl.DataFrame) -> pl.DataFrame:
    """Of a user's rows with one id, the first."""
    if rows["id"].null_count() == len(rows):
        return rows
    return rows.filter(pl.col("id").is_null() | pl.struct("user", "id").is_first_distinct())


def _without_replaced(rows: pl.DataFrame) -> pl.DataFrame:
    """Keep the newest rating of each item, where the later row wins a tie."""
    subject = pl.struct("user", "item", "topic")
    ratings = rows.filter(pl.col("rating").is_not_null())
    if ratings.select(subject.hash().n_unique()).item() == len(ratings):
        return rows
    replaced = ratings.sort("time", "row").filter(~subject.is_last_distinct())
    return rows.join(replaced, on="row", how="anti", maintain_order="left")


def _numbered(intern: Callable[[list[str]], list[int]], column: pl.Series) -> pl.Series:
    distinct = column.drop_nulls().unique(maintain_order=True)
    numbers = pl.Series(intern(distinct.to_list()), dtype=pl.Int32)
    return column.replace_strict(distinct, numbers, default=None, return_dtype=pl.Int32)


def _few_at_a_time(users: Sequence[str]) -> Iterator[Sequence[str]]:
    return (users[start : start + _USERS_AT_ONCE] for start in range(0, len(users), _USERS_AT_ONCE))


def _histories(service: Service, users: Sequence[str]) -> Iterator[tuple[str, History]]:
    for part in _few_at_a_time(users):
        yield from zip(part, service.store.feedback.histories(part), strict=True)


def _topics_by_user(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.drop_nulls("topic").group_by("user").agg(pl.col("topic").unique(maintain_order=True))


def _topic_numbers(service: Service, rows: pl.DataFrame) -> pl.Series | pl.Expr:
    topics = _topics_by_user(rows)
    if topics.is_empty():
        return pl.lit(0)
    numbers = [number for user, names in topics.iter_rows() for number in number_topics(service, user, names)]
    table = topics.explode("topic").with_columns(number=pl.Series(numbers))
    return rows.join(table, on=["user", "topic"], how="left", maintain_order="left")["number"].fill_null(0)


def _notes(rows: pl.DataFrame) -> dict[str, dict[int, Note]]:
    notes: dict[str, dict[int, Note]] = {}
    noted = rows.filter(pl.any_horizontal(pl.col(*NOTED).is_not_null()))
    for user, serial, *values in noted.select("user", "serial", *NOTED).iter_rows():
        notes.setdefault(user, {})[serial] = {name: value for name, value in zip(NOTED, values, strict=True) if value}
    return notes
