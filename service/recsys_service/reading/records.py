"""Files of items and of users."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

import polars as pl
from pydantic import ValidationError

from recsys.column_names import ITEMS, USERS, Kind
from recsys.errors import InvalidInput
from recsys_service.fields import EPOCH, MICROSECOND
from recsys_service.inputs import ItemInput, UserInput
from recsys_service.reading.column import Column
from recsys_service.reading.layouts import items_layout, users_layout
from recsys_service.reading.options import ReadOptions
from recsys_service.reading.table import Table, read_table
from recsys_service.reading.times import read_times
from recsys_service.reading.values import read_attribute, read_flags, read_lists, read_objects, read_text

Record = TypeVar("Record", ItemInput, UserInput)


@dataclass(frozen=True)
class RecordFile(Generic[Record]):
    """A row sets only the fields that its cells fill."""

    rows: list[Record]
    notes: list[str]


def read_items(path: Path, options: ReadOptions) -> RecordFile[ItemInput]:
    return _read(read_table(path, options, ITEMS, items_layout), options, ITEMS, ItemInput)


def read_users(path: Path, options: ReadOptions) -> RecordFile[UserInput]:
    return _read(read_table(path, options, USERS, users_layout), options, USERS, UserInput)


def _read(table: Table, options: ReadOptions, kind: Kind, model: type[Record]) -> RecordFile[Record]:
    fields = {name: _read_field(name, column, options) for name, column in table.fields.items() if name in kind.names}
    named = {name: column for name, column in table.fields.items() if name not in kind.names}
    for column in table.runners_up.get("tags", ()):
        table.set_aside(column)
        table.notes.append(f"Took more tags from {column}")
        fields["tags"] = list(map(_joined, fields["tags"], read_lists(column, options)))
    sources = named | _attribute_columns(table, named)
    attributes = {name: read_attribute(name, column, options) for name, column in sources.items()}
    if sources:
        table.notes.append("Kept as attributes: " + ", ".join(sources))

    rows = []
    for index in range(len(fields["id"])):
        given = {name: values[index] for name, values in fields.items() if values[index] is not None}
        if extra := dict(pair for name, values in attributes.items() for pair in _flatten(name, values[index])):
            given["attributes"] = given.get("attributes", {}) | extra
        try:
            rows.append(model.model_validate(given))
        except ValidationError as error:
            raise _locate(error, index, table, sources) from None
    _note_repeats(table.fields["id"], fields["id"])
    return RecordFile(rows, table.describe())


def _locate(error: ValidationError, row: int, table: Table, attributes: dict[str, Column]) -> InvalidInput:
    problem = error.errors()[0]
    field, name = [*map(str, problem["loc"]), ""][:2]
    source = attributes.get(name) or attributes.get(name.partition(".")[0]) if field == "attributes" else None
    column = source or table.fields.get(field) or list(attributes.values())[-1]
    reason = problem["msg"].removeprefix("Value error, ")
    return column.error(row, f"is refused for `{field}`: {reason} (--column {column.index + 1}= ignores the column)")


def _read_field(name: str, column: Column, options: ReadOptions) -> list[Any]:
    match name:
        case "id":
            return column.ids().to_list()
        case "published" | "expires":
            times = read_times(column, options, years=True)
            return [None if time is None else EPOCH + time * MICROSECOND for time in times]
        case "hidden":
            return read_flags(column)
        case "attributes":
            return read_objects(column)
        case "authors" | "identifiers":
            # A comma is part of a name such as "Le Guin, Ursula".
            return read_lists(column, options, "|;")
        case "tags" | "groups" | "audiences" | "likes" | "dislikes":
            return read_lists(column, options)
    return read_text(column).to_list()


def _joined(tags: Any, more: Any) -> Any:
    if isinstance(tags, list) and isinstance(more, list):
        return tags + [tag for tag in more if tag not in tags]
    return tags or more


def _attribute_columns(table: Table, named: dict[str, Column]) -> dict[str, Column]:
    found: dict[str, Column] = {}
    for column in table.others:
        name = column.header.removeprefix("attributes.")
        if not name or column.is_empty or name.startswith("Unnamed: "):
            continue
        if not column.exact and (name.isupper() or name.istitle() or name == name.capitalize()):
            name = name.lower()
        if name in found or name in named:
            raise InvalidInput(
                f"{table.file}: two columns are named {name!r}: rename one, as in --column other={column.index + 1}"
            )
        found[name] = column
        table.set_aside(column)
    return found


def _flatten(name: str, value: Any, depth: int = 8) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict) and depth:
        for part, inner in value.items():
            yield from _flatten(f"{name}.{part}", inner, depth - 1)
    elif value is not None:
        yield name, value


def _note_repeats(column: Column, ids: list[str]) -> None:
    repeats = (~pl.Series(ids, dtype=pl.String).is_first_distinct()).arg_true()
    if len(repeats):
        column.notes.append(
            f"Rows that repeat an id overwrite the fields that they fill: {len(repeats):,}, "
            f"the first {ids[repeats[0]]!r} at {column.place(repeats[0])}"
        )
