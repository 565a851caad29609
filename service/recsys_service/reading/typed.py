"""JSON and Parquet: formats that name their columns and know the types of their values."""

import io
import json
import math
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import polars as pl

from recsys.column_names import Kind
from recsys.errors import InvalidInput
from recsys_service.reading.grid import Grid, check_shape, count_from_one

_BETWEEN_OBJECTS = re.compile(r"(?:[\s,]+|(?:#|//).*)*+")
JSON_START = re.compile(_BETWEEN_OBJECTS.pattern + r"""(\{\s*["'}]|\[\s*[\[\]{])""")


def read_json(text: str, kind: Kind) -> Grid:
    """One object a line, an array of objects, or such an array as the one list in an object."""
    found = list(_json_values(text))
    rows, lines = [row for row, _ in found], pl.Series([line for _, line in found], dtype=pl.Int64)
    description, unit = "JSON Lines", "line"
    if len(rows) == 1 and (array := _array_in(rows[0], kind)) is not None:
        rows, lines, description, unit = array, count_from_one(len(array)), "a JSON array", "entry"
    for index, row in enumerate(rows):
        if not isinstance(row, dict):
            raise InvalidInput(f"{unit} {lines[index]:,} is not a JSON object, with a name for each field")
    headers = list(dict.fromkeys(name for row in rows for name in row))
    check_shape(len(rows), len(headers), sum(map(len, rows)))

    def values(index: int) -> list[Any]:
        return [row.get(headers[index]) for row in rows]

    cells, nested = {}, {}
    for index in range(len(headers)):
        column = values(index)
        cells[str(index)] = pl.Series([_as_text(value) for value in column], dtype=pl.String)
        if not {list, dict}.isdisjoint(map(type, column)):
            nested[index] = pl.Series([isinstance(value, list | dict) for value in column])
    return Grid(pl.DataFrame(cells), lines, description, unit, headers=headers, typed=values, nested=nested)


def _json_values(text: str) -> Iterator[tuple[Any, int]]:
    decode = json.JSONDecoder(strict=False).raw_decode
    start, end, line = 0, 0, 1
    while (gap := _BETWEEN_OBJECTS.match(text, end)) and gap.end() < len(text):
        line += text.count("\n", start, gap.end())
        start = gap.end()
        try:
            value, end = decode(text, start)
            if text.find("\\u", start, end) >= 0:
                json.dumps(value, ensure_ascii=False).encode()
        except json.JSONDecodeError as error:
            raise InvalidInput(f"line {error.lineno:,}, character {error.colno:,} is not JSON: {error.msg}") from None
        except UnicodeError:
            raise InvalidInput(f"line {line:,} has a \\u escape that is only half of a character") from None
        except (RecursionError, ValueError):
            raise InvalidInput(f"line {line:,} is nested too deeply, or has a number that is too long") from None
        yield value, line


def _array_in(value: Any, kind: Kind) -> list[Any] | None:
    if isinstance(value, dict) and value.keys() >= {"exported", "profile", "feedback"}:
        if not kind.own_data:
            raise InvalidInput("it is one user's own export: only `recsys import feedback` and `alerts` read that")
        value = value.get(kind.own_data)
    if isinstance(value, dict) and "id" not in value:
        arrays = [one for one in value.values() if isinstance(one, list) and one and isinstance(one[0], dict)]
        return arrays[0] if len(arrays) == 1 else None
    return value if isinstance(value, list) else None


def _as_text(value: Any) -> str | None:
    if isinstance(value, str):
        return value or None
    if isinstance(value, float):
        return None if math.isnan(value) else repr(value).removesuffix(".0")
    return None if value is None or isinstance(value, list | dict) else str(value).lower()


def read_parquet(data: bytes) -> Grid:
    try:
        scan = pl.scan_parquet(io.BytesIO(data))
        rows, columns = scan.select(pl.len()).collect().item(), len(scan.collect_schema())
        check_shape(rows, columns, rows * columns)
        frame = scan.collect()
        cells = pl.DataFrame({str(index): _column_as_text(column) for index, column in enumerate(frame)})
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise InvalidInput(f"this Parquet file can't be read: {str(error).splitlines()[0]}") from None

    def values(index: int) -> list[Any]:
        column = frame.to_series(index)
        if column.dtype.is_decimal():
            return column.cast(pl.Float64).to_list()
        if column.dtype.is_integer() or column.dtype.is_float() or column.dtype == pl.Boolean or index in nested:
            return column.to_list()
        return cells.to_series(index).to_list()

    nested = {index: column.is_not_null() for index, column in enumerate(frame) if column.dtype.is_nested()}
    return Grid(cells, count_from_one(rows), "Parquet", "row", headers=frame.columns, typed=values, nested=nested)


def _column_as_text(column: pl.Series) -> pl.Series:
    if column.dtype.is_nested():
        return pl.repeat(None, len(column), dtype=pl.String, eager=True)
    if column.dtype.is_float():
        return column.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    if isinstance(column.dtype, pl.Datetime) and column.dtype.time_zone:
        return column.dt.convert_time_zone("UTC").dt.to_string("%Y-%m-%dT%H:%M:%S%.fZ")
    if column.dtype == pl.Duration:
        return _column_as_text(column.dt.total_microseconds() / 1e6)
    if column.dtype == pl.Binary:
        # Text from older writers, or else the bytes of an id such as a UUID.
        with suppress(pl.exceptions.PolarsError):
            return column.cast(pl.String)
        return column.bin.encode("hex")
    return column.cast(pl.String).replace("", None)
