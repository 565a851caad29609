"""Files of ratings and events."""

from dataclasses import dataclass
from pathlib import Path

import polars as pl
from pydantic import TypeAdapter, ValidationError

from recsys.column_names import FEEDBACK
from recsys.errors import InvalidInput
from recsys.scale import Scale
from recsys_service.fields import MAX_EVENT_LENGTH, MAX_ID_BYTES, MAX_NAME_LENGTH, MAX_VALUE, Event
from recsys_service.reading.column import NO_VALUE, Column
from recsys_service.reading.layouts import feedback_layout
from recsys_service.reading.numbers import read_numbers
from recsys_service.reading.options import ReadOptions
from recsys_service.reading.ratings import check_scale, check_zeros
from recsys_service.reading.table import Table, read_table
from recsys_service.reading.times import ONLY_CLOCK, read_times

SCHEMA = pl.Schema(
    dict.fromkeys(FEEDBACK.names, pl.String()) | {"rating": pl.Float64(), "value": pl.Float64(), "time": pl.Int64()}
)
_RATING, _EVENT, _VALUE, _ID = pl.col("rating"), pl.col("event"), pl.col("value"), pl.col("id")


@dataclass(frozen=True)
class FeedbackFile:
    """`rows` has the columns of SCHEMA, in the file's order, with times in microseconds since 1970 in UTC."""

    rows: pl.DataFrame
    scale: Scale | None
    notes: list[str]


def read_feedback(path: Path, options: ReadOptions, scale: Scale | None = None) -> FeedbackFile:
    """Read and check a whole file. Each row that comes back is a rating or an event, never both."""
    event = _given_event(options)
    table = read_table(path, options, FEEDBACK, feedback_layout)
    rows = _read_columns(table, options)
    if not table.fields.keys() & {"rating", "event"} and not event:
        _check_no_ratings_ignored(table, options)
        event = "click"
        table.notes.append("There is no rating or event column, so each row is a `click`: --event names another")
    rows = _settle_events(table, rows, event)
    if column := table.fields.get("rating"):
        rows = _settle_zeros(column, rows, options, scale, event or "read")
        scale = check_scale(column, rows["rating"], scale)
    if "id" in table.fields:
        _check_ids(table.fields["id"], rows)
    return FeedbackFile(_one_kind_a_row(rows), scale, table.describe())


def _given_event(options: ReadOptions) -> str | None:
    try:
        return None if options.event is None else TypeAdapter[str](Event).validate_python(options.event)
    except ValidationError as error:
        raise InvalidInput(f"--event {options.event}: {error.errors()[0]['msg']}") from None


def _is_our_export(column: Column) -> bool:
    return tuple(column.grid.headers or ()) == FEEDBACK.exported


def _read_columns(table: Table, options: ReadOptions) -> pl.DataFrame:
    read = {}
    for name, column in list(table.fields.items()):
        if name in ("user", "item", "id"):
            read[name] = column.ids(required=name != "id")
        elif name in ("rating", "value"):
            read[name] = read_numbers(column, options.decimal)
        elif name == "time":
            read[name] = _read_time(table, options)
        else:
            read[name] = _read_names(column, is_event=name == "event")
    if "value" in read:
        table.fields["value"].refuse(~read["value"].is_between(0, MAX_VALUE), f"is not from 0 to {MAX_VALUE:g}")
    absent = [pl.lit(None, dtype).alias(name) for name, dtype in SCHEMA.items() if name not in read]
    return pl.DataFrame(read).with_columns(absent).select(SCHEMA.names())


def _read_time(table: Table, options: ReadOptions) -> pl.Series:
    column = table.fields["time"]
    days = table.runners_up.get("time")
    if days and column.figures().str.contains(ONLY_CLOCK).all():
        table.take("date", days[0])
        return read_times(days[0], options, clock=column)
    return read_times(column, options)


def _read_names(column: Column, *, is_event: bool) -> pl.Series:
    names = column.text()
    if not column.exact:
        names = names.set(names.str.contains(NO_VALUE).fill_null(False), None)
    if is_event:
        names = names.str.strip_chars().str.to_lowercase().replace("", None)
    limit = MAX_EVENT_LENGTH if is_event else MAX_NAME_LENGTH
    column.refuse(names.str.len_chars() > limit, f"is longer than {limit} characters")
    return names


def _check_no_ratings_ignored(table: Table, options: ReadOptions) -> None:
    """Taking a one-star rating for a click would turn its meaning round."""
    for column in table.others if "rating" not in options.columns else ():
        cells = column.cells.drop_nulls()
        if column.header and cells.n_unique() > 1 and cells.str.contains(r"^-?(\d|10)([.,]\d+)?$").all():
            raise InvalidInput(
                f"{table.file}: {column} may hold ratings: say --column rating={column.index + 1}, "
                "or --event click if each row is an event"
            )


def _settle_events(table: Table, rows: pl.DataFrame, event: str | None) -> pl.DataFrame:
    if column := table.fields.get("event"):
        named_rating = rows["event"] == "rating"
        column.refuse(named_rating & rows["rating"].is_null(), "is no event: name the ratings with --column rating=...")
        rows = rows.with_columns(pl.when(_EVENT != "rating").then(_EVENT))
    if event:
        needs_event = _RATING.is_null() | _VALUE.is_not_null()
        return rows.with_columns(_EVENT.fill_null(pl.when(needs_event).then(pl.lit(event))))
    unnamed = rows["event"].is_null()
    (table.fields.get("rating") or table.fields["event"]).refuse(
        unnamed & rows["rating"].is_null(),
        "leaves the row with neither a rating nor an event: fill it in, or name such rows' event, as in --event view",
    )
    if column := table.fields.get("value"):
        reason = "is a value with no event: name the event with --event, or ignore the column with --column value="
        column.refuse(unnamed & rows["value"].is_not_null(), reason)
    return rows


def _settle_zeros(
    column: Column, rows: pl.DataFrame, options: ReadOptions, scale: Scale | None, event: str
) -> pl.DataFrame:
    if options.zeros is None and not _is_our_export(column):
        check_zeros(column, rows["rating"], scale)
    if options.zeros in (None, "rating"):
        return rows
    if options.zeros == "unrated":
        rows = rows.with_columns(_EVENT.fill_null(pl.when(_RATING == 0).then(pl.lit(event))))
    fate = "Skipped" if options.zeros == "skip" else f"Made `{event}` events of"
    column.notes.append(f"{fate} {(rows['rating'] == 0).sum():,} ratings of 0")
    return rows.with_columns(pl.when(_RATING != 0).then(_RATING))


def _check_ids(column: Column, rows: pl.DataFrame) -> None:
    """The store counts an id once for each user, so an order's number in this column would lose all but one line."""
    if not rows["id"].count() or _is_our_export(column):
        return
    again = ~pl.struct("user", "id").is_first_distinct() & pl.struct(pl.all()).is_first_distinct()
    reason = "is the id of other feedback from this user too: ignore the column with --column id="
    column.refuse(rows.select(again & _ID.is_not_null()).to_series(), reason)
    too_long = _RATING.is_not_null() & (_event_id().str.len_bytes() > MAX_ID_BYTES)
    column.refuse(rows.select(too_long).to_series(), "is too long to be the id of both a rating and an event")


def _event_id() -> pl.Expr:
    return _ID + ":" + _EVENT


def _one_kind_a_row(rows: pl.DataFrame) -> pl.DataFrame:
    rated, acted = rows["rating"].is_not_null(), rows["event"].is_not_null()
    if not (rated & acted).any():
        return rows if (rated | acted).all() else rows.filter(rated | acted)
    rows = rows.with_row_index()
    ratings = rows.filter(rated).with_columns(event=pl.lit(None, pl.String), value=pl.lit(None, pl.Float64))
    events = rows.filter(acted).with_columns(
        rating=pl.lit(None, pl.Float64), id=pl.when(_RATING.is_null()).then(_ID).otherwise(_event_id())
    )
    return pl.concat([ratings, events]).sort("index", maintain_order=True).drop("index")
