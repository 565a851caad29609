"""A file as a table whose columns are matched with our fields. Every kind of import starts here."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import polars as pl

from recsys.column_names import Kind, key
from recsys.errors import InvalidInput
from recsys_service.reading.column import Column
from recsys_service.reading.formats import read_grid
from recsys_service.reading.header import find_table
from recsys_service.reading.options import ReadOptions

Layout = Callable[[list[Column]], Mapping[str, Column]]


@dataclass
class Table:
    """`fields` holds the column of each field that has one, and `others` the columns that no field took.

    `runners_up` holds those of the others that also bear a field's name, such as `genres` beside `tags`.
    """

    file: str
    notes: list[str]
    others: list[Column]
    fields: dict[str, Column] = field(default_factory=dict)
    runners_up: dict[str, list[Column]] = field(default_factory=dict)
    ignored: list[Column] = field(default_factory=list)

    def take(self, name: str, column: Column) -> None:
        self.fields[name] = column
        self.set_aside(column)

    def set_aside(self, column: Column) -> None:
        self.others = [other for other in self.others if other is not column]

    def describe(self) -> list[str]:
        """How the file was read. Columns that are still among the others count as ignored."""
        opening, *remarks = self.notes
        notes = [opening, "Took " + ", ".join(f"{name} from {column}" for name, column in self.fields.items())]
        if ignored := [column for column in self.others + self.ignored if column.header or not column.is_empty]:
            notes.append("Ignored " + ", ".join(map(str, ignored)))
        return notes + remarks


def read_table(path: Path, options: ReadOptions, kind: Kind, layout: Layout | None = None) -> Table:
    """`layout` tells the fields of a file that has no header from what its columns hold."""
    path, notes = Path(path), list[str]()
    try:
        if path.suffix == ".jsonl":
            _refuse_export(path)
        grid = read_grid(path, options, kind)
        if grid.headers is None:
            grid = find_table(grid, kind.also_named(options.columns), options.header, notes)
        exact = grid.typed is not None or tuple(grid.headers or ()) == kind.exported != ()
        if grid.headers == [] and grid.lines.is_empty():  # an empty JSON array names no columns, so none is wrong
            cells = pl.DataFrame(schema=dict.fromkeys(kind.names, pl.String))
            grid = replace(grid, cells=cells, headers=cells.columns)
            options = replace(options, columns={})
        notes.insert(0, f"Read as {grid.description}" + (", with no header" if grid.headers is None else ""))
        columns = [Column(path.name, grid, index, exact, notes) for index in range(grid.cells.width)]
        table = Table(path.name, notes, list(columns))
        _match_given(table, columns, options, kind)
        if grid.headers is not None:
            _match_names(table, options, kind)
        elif layout:
            _match_layout(table, layout([column for column in columns if not column.is_empty]), options)
        _check_complete(table, columns, options, kind)
    except InvalidInput as error:
        raise InvalidInput(f"{path.name}: {error}") from None
    if grid.separator and grid.headers:
        last_named = max(index for index, header in enumerate(grid.headers) if header)
        for column in table.others:
            if column.index > last_named:
                reason = f"lies beyond the header's last column: put quotes around text that holds {grid.separator!r}"
                column.refuse(column.cells.is_not_null(), reason)
    return table


def _refuse_export(path: Path) -> None:
    """Its deleted items would come to life, its tokens' digests become attributes, and its alerts lose fields."""
    from recsys_service.backup.files import ALERTS, INBOXES, ITEMS, MANIFEST, USERS  # which load the importing code

    if path.name in (ITEMS, USERS, ALERTS) and all(path.with_name(one).exists() for one in (MANIFEST, INBOXES)):
        raise InvalidInput("it is part of an export: load its folder with `recsys restore`")


def _listing(columns: list[Column]) -> str:
    shown = [
        repr(column.header[:40]) if column.header else f"{column.index + 1} ({column.cells.drop_nulls()[0][:40]!r})"
        for column in columns
        if column.header or column.cells.count()
    ]
    return "the columns are " + (", ".join(shown[:30]) or "none") + (", ..." if len(shown) > 30 else "")


def _find(name: str, columns: list[Column]) -> list[Column]:
    return (
        [column for column in columns if column.header == name]
        or [column for column in columns if str(column.index + 1) == name]
        or [column for column in columns if key(column.header) == key(name) != ""]
    )


def _match_given(table: Table, columns: list[Column], options: ReadOptions, kind: Kind) -> None:
    for name, source in options.columns.items():
        if source and name not in kind.names and not kind.open_ended:
            raise InvalidInput(f"--column {name}={source}: the fields are {', '.join(kind.names)}")
        found = _find(source or name, columns) if source or name not in kind.names else None
        if found == []:
            raise InvalidInput(f"--column {name}={source} names no column: {_listing(columns)}")
        if found and not source:
            table.ignored += found
            table.others = [column for column in table.others if column not in found]
        elif found and len(found) > 1:
            raise InvalidInput(f"--column {name}={source} fits {len(found)} columns: give its position instead")
        elif found:
            table.take(name, found[0])


def _match_names(table: Table, options: ReadOptions, kind: Kind) -> None:
    keys = {column: key(column.header) for column in table.others}
    for name, usual in kind.names.items():
        found = [column for one in usual.split() for column in table.others if keys[column] == one]
        if not found or options.columns.get(name):
            continue
        if name in options.columns:
            table.ignored.append(found[0])
            table.set_aside(found[0])
            continue
        best, *rest = sorted(found, key=lambda column: column.is_empty)
        if rest and keys[rest[0]] == keys[best] and not rest[0].is_empty and not rest[0].cells.equals(best.cells):
            raise InvalidInput(
                f"columns {best.index + 1} ({best.header!r}) and {rest[0].index + 1} ({rest[0].header!r}) both look "
                f"like the {name}: choose one, as in --column {name}={best.index + 1}"
            )
        table.take(name, best)
        table.runners_up[name] = rest


def _match_layout(table: Table, guessed: Mapping[str, Column], options: ReadOptions) -> None:
    for name, column in guessed.items():
        if name not in options.columns and column in table.others:
            table.take(name, column)


def _check_complete(table: Table, columns: list[Column], options: ReadOptions, kind: Kind) -> None:
    headed = any(column.header for column in columns)
    for name in kind.required:
        if name not in table.fields:
            hint = "; if they were split wrongly, give --separator" if len(columns) == 1 else ""
            how = f"--column {name}={'HEADER' if headed else 'POSITION'}"
            raise InvalidInput(f"no column is known to hold the {name}: name it with {how} ({_listing(columns)}{hint})")
    if not headed and not options.columns and (unknown := [one for one in table.others if not one.is_empty]):
        raise InvalidInput(
            f"it has no header, and {unknown[0]} could be anything: say which is which, "
            f"as in --column {kind.required[0]}=1 ({_listing(columns)})"
        )
