"""Spreadsheets of alerts."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from recsys.column_names import FEEDBACK, Kind
from recsys.errors import InvalidInput
from recsys.ranking.conditions import parse_condition
from recsys_service.alerts.specs import AlertInput, has_profile
from recsys_service.delivery.digests import Digest
from recsys_service.fields import MAX_NAME_LENGTH
from recsys_service.inputs import Checked, checked
from recsys_service.reading.column import SPREADSHEET_ERROR, Column
from recsys_service.reading.numbers import read_numbers
from recsys_service.reading.options import ReadOptions
from recsys_service.reading.table import Table, read_table
from recsys_service.reading.values import read_flags, read_lists, read_text

_ALERT = {
    "user": FEEDBACK.names["user"] + " owner patron researcher",
    "name": "alertname alert name searchname title label",
    "query": "query search searchquery booleanquery searchstring expression",
    "words": "words weightedwords keywords terms",
    "threshold": "threshold",
    "stemming": "stemming stem",
    "groups": "groups group newsgroups categories category",
    "languages": "languages language lang",
    "authors": "authors author",
    "tags": "tags tag",
    "filter": "filter conditions",
    "paused": "paused",
}
_DIGEST = {
    "address": "email emailaddress mail mailaddress",
    "frequency": "frequency digest schedule howoften",
    "weekday": "weekday day",
    "hour": "hour",
    "timezone": "timezone tz zone",
    "per_day": "perday maxperday",
}
ALERTS = Kind(_ALERT | _DIGEST, required=("user",), own_data="alerts")
_LISTED = ("examples", "learned", "topic")  # as `recsys alerts --json` has them; elsewhere they may mean anything

_BETWEEN_WORDS = re.compile(r"[|;\n]|,(?!\d)|(?<!\d),")  # a comma between digits marks decimals
_WEIGHTED = re.compile(r"([^:=^]+)(?:[:=^]\s*([-+]?(?:\d+(?:[.,]\d+)?|\.\d+)))?")
_LANGUAGE_CODE = re.compile(r"[A-Za-z]{2,3}([-_]\w+)*")
_STEMMING = dict.fromkeys(("true", "yes", "y", "1"), True) | dict.fromkeys(("false", "n", "0"), False)


@dataclass(frozen=True)
class AlertRow:
    alert: AlertInput
    digest: Digest | None
    is_unmailed: bool  # in so many words, and not just for want of an address


def read_alerts(path: Path, options: ReadOptions) -> tuple[list[AlertRow], list[str]]:
    """The rows, all checked, and notes on how the file was read."""
    table = read_table(path, options, ALERTS)
    for column in table.others:
        if column.header in _LISTED and column.grid.typed and "last_match" in (column.grid.headers or ()):
            table.take(column.header, column)
    if not table.fields.keys() & {"query", "words", *_LISTED}:
        raise InvalidInput(
            f"{table.file}: no column is known to hold a query or words: name it with --column query=HEADER"
        )
    columns = {name: _read_field(name, column, options) for name, column in table.fields.items()}
    rows, first = [], dict[tuple[str, str], tuple[int, AlertInput]]()
    for index in range(len(columns["user"])):
        given = {name: values[index] for name, values in columns.items() if values[index] is not None}
        alert, is_unmailed = _alert(table, index, given), given.get("frequency") in ("never", "none")
        rows.append(AlertRow(alert, None if is_unmailed else _digest(table, index, given, options), is_unmailed))
        earlier, other = first.setdefault((alert.user, alert.name), (index, alert))
        if other != alert:  # the same alert may come again, for another address
            column = table.fields.get("name", table.fields["user"])
            raise column.error(index, f"has a different alert of the same name at {column.place(earlier)}: rename one")
    return rows, table.describe()


def _alert(table: Table, row: int, given: dict[str, Any]) -> AlertInput:
    asked = given.get("query") or ", ".join(given.get("words", ()))
    if not (asked or has_profile(given)):
        column = table.fields.get("query") or table.fields.get("words") or table.fields["user"]
        raise column.error(row, "where a query or words are needed")
    own = {"name": asked[:MAX_NAME_LENGTH]} | {name: value for name, value in given.items() if name not in _DIGEST}
    alert, field = _checked(AlertInput, own, table, row), "filter"
    try:
        if alert.filter:
            parse_condition(alert.filter)
        field = "query"
        alert.parsed()
    except InvalidInput as error:
        raise _refusal(table, row, error.field if error.field == "stemming" else field, str(error)) from None
    return alert


def _digest(table: Table, row: int, given: dict[str, Any], options: ReadOptions) -> Digest | None:
    if "address" not in given:
        if "frequency" in given:
            table.notes.append(f"No digest for {table.fields['user'].place(row)}, which has no e-mail address")
        return None
    own = {"kind": "digest", "confirmed": True, "timezone": options.timezone or "UTC"}
    own["frequency"] = "weekly" if "weekday" in given else "daily"
    return _checked(Digest, own | {name: value for name, value in given.items() if name in _DIGEST}, table, row)


def _checked(kind: type[Checked], given: dict[str, Any], table: Table, row: int) -> Checked:
    try:
        return checked(kind, given)
    except InvalidInput as error:
        raise _refusal(table, row, (error.field or "threshold").partition(".")[0], str(error)) from None


def _refusal(table: Table, row: int, field: str, cause: str) -> InvalidInput:
    return table.fields.get(field, table.fields["user"]).error(row, f"is refused: {cause}")


def _read_field(name: str, column: Column, options: ReadOptions) -> list[Any]:
    if name in ("query", "words", "filter") and column.index not in column.grid.nested:
        is_lost = column.cells.str.contains(f"^{SPREADSHEET_ERROR}$").fill_null(False)
        column.refuse(is_lost, "is a spreadsheet's error: format the cell as text, and type it again")
    match name:
        case "user":
            return column.ids().to_list()
        case "words":
            cells = column.typed() or read_text(column).to_list()
            return [
                _words(cell, column, row, options) if isinstance(cell, str) else cell for row, cell in enumerate(cells)
            ]
        case "threshold" | "hour" | "per_day":
            if name == "per_day" and not options.decimal:
                is_doubtful = column.text().str.contains(r"^[1-9]\d{0,2}\.000$").fill_null(False)
                column.refuse(is_doubtful, "may have decimals or thousands: say --decimal point or --decimal comma")
            return read_numbers(column, options.decimal).to_list()
        case "examples" | "learned" | "topic":
            return column.typed() or []
        case "paused":
            return read_flags(column)
        case "authors":
            return read_lists(column, options, "|;")
        case "languages":
            lists = read_lists(column, options)
            if odd := [one for listed in lists for one in listed or () if not _LANGUAGE_CODE.fullmatch(str(one))]:
                column.notes.append(f"{odd[0]!r} in {column} is no code such as en, so it may match no item")
            return lists
        case "groups" | "tags":
            return read_lists(column, options)
        case "frequency" | "weekday":
            return read_text(column).str.to_lowercase().to_list()
        case "stemming":
            cells = read_text(column).str.to_lowercase().to_list()
            # `no` is also the code of Norwegian, which can be asked for as `nb`.
            return [False if cell == "no" else _STEMMING.get(cell, cell) for cell in cells]
    return read_text(column).to_list()


def _words(cell: str, column: Column, row: int, options: ReadOptions) -> dict[str, float] | None:
    words = {}
    parts = cell.split(options.list_separator) if options.list_separator else _BETWEEN_WORDS.split(cell)
    for part in filter(None, map(str.strip, parts)):
        if not (found := _WEIGHTED.fullmatch(part.replace("\u2212", "-"))):
            raise column.error(row, "is not a list of words with weights, such as: solar cell:2; wind; coal:-1")
        words[found[1].strip()] = float((found[2] or "1").replace(",", "."))
    return words or None
