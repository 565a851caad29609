"""From tables with ids to what training reads."""

import re
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, fields, replace
from itertools import chain, count
from typing import Any, Self

import narwhals as nw
import numpy as np
import polars as pl

from recsys.column_names import FEEDBACK, ITEMS, key
from recsys.content.documents import Document
from recsys.content.markup import plain_title
from recsys.content.texts import Texts
from recsys.dataset import Dataset
from recsys.errors import InvalidInput
from recsys.feedback import Feedback
from recsys.profiles import user_key
from recsys.scale import Scale, usual_scale
from recsys.weighting import Weighting

_ITEM = "item itemid movieid productid"
_FEEDBACK = {"user": "user userid", "item": _ITEM, "rating": "rating", "event": "event", "value": "value"}
_FEEDBACK |= {"time": "time timestamp date"}
_CONTENT = {"id": f"id {_ITEM}", "tags": "tags genres", "authors": "authors author", "text": "text description"}
_CONTENT |= {"title": "title name", "html": "html", "language": "language", "published": ""}
_DATES = (nw.Datetime, nw.Date)
_TELLING_TYPES = {"event": (nw.String, nw.Categorical, nw.Enum), "time": _DATES, "published": _DATES}
"""A column of such a type also goes by the names that an import knows."""

_IMPORTED_NAMES = {**FEEDBACK.names, **ITEMS.names}

_EXACT_FLOATS = 2**53
_LATEST_SECONDS = 1e11  # in the year 5138


@dataclass(frozen=True)
class Numbered:
    """A data set, with the ids of its users and items in the order of their numbers."""

    data: Dataset
    users: list[Any]
    items: list[Any]
    titles: Mapping[int, str]  # by the item's number

    @classmethod
    def of(
        cls,
        rows: pl.DataFrame,
        documents: Mapping[Any, Document],
        published: Mapping[str, float],
        weighting: Weighting,
        stemming: bool,
    ) -> Self:
        """Each row is checked, and has `user`, `item`, `rating` or `event`, `value`, and `time` in Unix seconds."""
        users, items, events = (
            rows[name].drop_nulls().unique(maintain_order=True) for name in ("user", "item", "event")
        )
        if len(events) >= 2**16:
            raise InvalidInput(f"there are {len(events):,} different events: is that column something else?")
        described = {str(item): document for item, document in documents.items()}
        # Equal scores go by number, so numbers in order of the first feedback would tell an evaluation of the future.
        ids = {str(item): item for item in chain(documents, items)}
        numbers = dict(zip(ids, count()))
        rows = rows.with_columns(
            *(_places(rows[names.name], names, range(len(names))) for names in (users, events)),
            _places(rows["item"], items, [numbers[str(item)] for item in items]),
        )
        rows = rows.sort("user", maintain_order=True)
        feedback = Feedback(
            rows["item"].to_numpy(writable=True),
            (rows["event"] + 1).fill_null(0).to_numpy().astype(np.uint16),
            rows["rating"].fill_null(rows["value"]).to_numpy(writable=True),
            rows["time"].to_numpy(writable=True),
        )
        starts = np.searchsorted(rows["user"].to_numpy(), np.arange(len(users) + 1))
        keys = np.array([user_key(str(user)) for user in users], np.int64)
        texts = Texts.fit((described.get(item, Document()) for item in ids), stemming)
        dates = np.array([published.get(item, np.nan) for item in ids], np.float64)
        data = Dataset(feedback, starts, keys, events.to_list(), weighting, len(ids), texts, published=dates)
        titles = {numbers[item]: plain_title(one.title) for item, one in described.items() if one.title}
        return cls(data, users.to_list(), list(ids.values()), titles)


def read_frames(
    ratings: Any, items: Any, columns: Mapping[str, str], scale: str | None, liked: float | None
) -> Numbered:
    """From the data frames of any library that narwhals knows."""
    if unknown := columns.keys() - _FEEDBACK.keys() - _CONTENT.keys():
        raise InvalidInput(f"there is no field {min(unknown)!r}; there are {', '.join(_FEEDBACK | _CONTENT)}")
    rows = _feedback_rows(ratings, columns)
    rated = rows["rating"].drop_nulls().to_numpy()
    settled = Scale.parse(scale) if scale else _scale_of(rated)
    _refuse(~rows["rating"].is_between(settled.low, settled.high), f"is outside the rating scale, {settled}")
    if liked is not None and not settled.low < liked <= settled.high:
        raise InvalidInput(f"liked={liked:g} is not above the bottom of the scale {settled} and on it")
    documents, published = ({}, {}) if items is None else _read_items(items, columns)
    if documents and len(rows) and set(map(str, documents)).isdisjoint(map(str, rows["item"].unique())):
        raise InvalidInput("no id in `items` is that of an item in `ratings`")
    numbered = Numbered.of(rows, documents, published, Weighting(settled, liked), stemming=False)
    given = _objects(items, "items", _CONTENT, columns, "id") | _objects(ratings, "ratings", _FEEDBACK, columns, "item")
    return replace(numbered, items=[given.get(item, item) for item in numbered.items])


def _objects(frame: Any, what: str, usual: Mapping[str, str], columns: Mapping[str, str], field: str) -> dict[str, Any]:
    """The ids of a column of Python objects, which are read as text, by that text."""
    column = None if frame is None else _match(frame, what, usual, columns, (field,))[0][field]
    if column is None or column.dtype not in (nw.Object, nw.Binary):
        return {}
    return {str(one): one for one in column.to_list()}


def _places(column: pl.Series, distinct: pl.Series, numbers: Sequence[int]) -> pl.Series:
    return column.replace_strict(distinct, pl.Series(numbers), default=None, return_dtype=pl.Int32).cast(pl.Int32)


def _scale_of(ratings: np.ndarray) -> Scale:
    if not len(ratings):
        return Scale()
    low, high = float(ratings.min()), float(ratings.max())
    if (usual := usual_scale(low, high, has_halves=bool((ratings % 1 == 0.5).any()))) is None:
        advice = f"pass scale='{low:g}..{high:g}', or columns={{'value': ...}} for amounts"
        raise InvalidInput(f"the ratings fit no usual scale: {advice}")
    return usual


def _feedback_rows(ratings: Any, columns: Mapping[str, str]) -> pl.DataFrame:
    found, others = _match(ratings, "ratings", _FEEDBACK, columns, required=("user", "item"))
    if not found.keys() & {"rating", "event"}:
        if numeric := [name for name, column in others.items() if column.dtype.is_numeric()]:
            raise InvalidInput(
                f"{numeric[0]!r} may hold ratings: pass columns={{'rating': {numeric[0]!r}}}, or drop it"
            )
        found["event"] = pl.repeat("click", len(found["user"]), eager=True)
    given = pl.DataFrame({name: _as_polars(column) for name, column in found.items()})
    given = given.with_columns(pl.lit(None).alias(name) for name in _FEEDBACK if name not in found)
    rows = given.with_columns(
        *(_ids(given[name]) for name in ("user", "item")),
        *(_numbers(given[name]) for name in ("rating", "value")),
        _seconds(given["time"]),
        pl.col("event").cast(pl.String).str.strip_chars().str.to_lowercase().replace("", None),
    )
    _refuse(rows["value"] < 0, "is below 0")
    _refuse(rows["rating"].is_null() & rows["event"].is_null(), "is missing, and the row has no event")
    rows = rows.with_row_index()
    rated = rows.drop_nulls("rating").with_columns(event=pl.lit(None, pl.String))
    acted = rows.drop_nulls("event").with_columns(rating=pl.lit(None, pl.Float64))
    return pl.concat([rated, acted]).sort("index", maintain_order=True)


def _read_items(items: Any, columns: Mapping[str, str]) -> tuple[dict[Any, Document], dict[str, float]]:
    """Their texts, and their dates by the id as text."""
    found, others = _match(items, "items", _CONTENT, columns, required=("id",))
    content = {field.name: _values(found[field.name]) for field in fields(Document) if field.name in found}
    plain = (nw.String, nw.Boolean, nw.Categorical, nw.Enum)
    attributes = {name: _values(one) for name, one in others.items() if one.dtype.is_numeric() or one.dtype in plain}
    documents, ids = {}, _ids(_as_polars(found["id"]))
    for row, item in enumerate(ids):
        given: dict[str, Any] = {
            name: _labels(values[row]) if name in ("tags", "authors") else str(values[row])
            for name, values in content.items()
            if values[row] is not None
        }
        own = {name: values[row] for name, values in attributes.items() if values[row] is not None}
        documents[item] = Document(**given, attributes=own)
    if "published" not in found:
        return documents, {}
    return documents, dict(zip(map(str, ids), _seconds(_as_polars(found["published"])).fill_null(np.nan), strict=True))


def _match(
    frame: Any, what: str, usual: Mapping[str, str], columns: Mapping[str, str], required: tuple[str, ...]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The column of each field that has one, and the other columns."""
    table = nw.from_native(frame, eager_only=True, pass_through=True)
    if not isinstance(table, nw.DataFrame):
        raise InvalidInput(f"`{what}` must be a pandas or polars DataFrame, and is a {type(frame).__name__}")
    others = {str(name): table.get_column(name) for name in table.columns}
    listing, found = f"its columns are {', '.join(others)}", {}
    for field in usual.keys() & columns.keys():
        if str(columns[field]) not in others:
            raise InvalidInput(f"`{what}` has no column {columns[field]!r} for the {field}: {listing}")
        found[field] = others.pop(str(columns[field]))
    for field in (field for field in usual if field not in found):
        names = [name for one in usual[field].split() for name in others if re.sub("[ _-]", "", name.lower()) == one]
        typed = [name for name, column in others.items() if column.dtype in _TELLING_TYPES.get(field, ())]
        names += [name for name in typed if key(name) in _IMPORTED_NAMES[field].split()]
        if names:
            found[field] = others.pop(names[0])
        elif field in required:
            raise InvalidInput(
                f"say which column of `{what}` is the {field}, with columns={{{field!r}: ...}}: {listing}"
            )
    return found, others


def _values(column: Any) -> list[Any]:
    return [None if missing else value for value, missing in zip(column.to_list(), column.is_null(), strict=True)]


def _as_polars(column: Any) -> pl.Series:
    """pandas' own conversion needs pyarrow for all but plain numbers."""
    native = nw.to_native(column, pass_through=True)
    if isinstance(native, pl.Series):
        return native
    if column.dtype == nw.Datetime:
        return pl.Series(str(column.name), _values(column.dt.timestamp("us")), strict=False).cast(pl.Datetime("us"))
    return pl.Series(str(column.name), _values(column), strict=False)


def _labels(value: Any) -> list[str]:
    value = sorted(value, key=str) if isinstance(value, Set) else value
    labels = value.split("|") if isinstance(value, str) else np.ravel(value)
    return [label for one in labels if one is not None and (label := str(one).strip())]


def _ids(column: pl.Series) -> pl.Series:
    _refuse(column.is_null(), "is missing")
    if column.dtype.is_float():
        _refuse(column % 1 != 0, "is neither text nor a whole number")
        _refuse(column.abs() >= _EXACT_FLOATS, "is a float that has lost digits: read the ids as text")
        return column.cast(pl.Int64)
    if column.dtype in (pl.Object, pl.Binary):  # such as UUIDs
        return pl.Series(column.name, map(str, column))
    return column if column.dtype.is_integer() else column.cast(pl.String)


def _numbers(column: pl.Series) -> pl.Series:
    if column.dtype == pl.Object or column.dtype.is_nested() or column.dtype.is_temporal():
        raise InvalidInput(f"the {column.name} must be a column of numbers", field=column.name)
    column = column.cast(pl.String) if column.dtype in (pl.Categorical, pl.Enum) else column
    numbers = column.cast(pl.Float64, strict=False)
    _refuse(numbers.is_infinite() | (column.is_not_null() & numbers.is_null()), "is not a number")
    return numbers.fill_nan(None)


def _seconds(column: pl.Series) -> pl.Series:
    if column.dtype in (pl.Datetime, pl.Date):
        return column.dt.epoch("us") / 1e6
    if column.dtype == pl.Duration:
        return column.dt.total_microseconds() / 1e6
    if column.dtype in (pl.String, pl.Object):
        kind = "text" if column.dtype == pl.String else "objects"
        raise InvalidInput(f"the times are {kind}: make them datetimes or Unix seconds first", field="time")
    seconds = _numbers(column)
    _refuse(
        ~seconds.is_between(-_LATEST_SECONDS / 10, _LATEST_SECONDS), "is not in Unix seconds: is it in milliseconds?"
    )
    return seconds


def _refuse(wrong: pl.Series, reason: str) -> None:
    if wrong.any():
        row = wrong.arg_true()[0]
        raise InvalidInput(f"the {wrong.name} in row {row:,} {reason}", field=wrong.name, row=row)
