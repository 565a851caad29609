"""A column as Python values, for the fields of items and users: text, lists, flags and attributes."""

import ast
import json
import math
import re
import warnings
from contextlib import suppress
from datetime import date
from decimal import Decimal
from typing import Any

import polars as pl

from recsys_service.reading.column import NO_VALUE, Column
from recsys_service.reading.numbers import looks_numeric, numbers_or_null
from recsys_service.reading.options import ReadOptions

_FLAGS = dict.fromkeys(("true", "yes", "y", "t", "1"), True) | dict.fromkeys(("false", "no", "n", "f", "0"), False)
_NO_LABEL = ("", "(no genres listed)")
_CODE_HEADER = re.compile(
    r"(?i:zip|postal|postcode|phone|isbn|barcode|(\b|_)(id|code|sku|ean|upc)$)|[a-z](Id|ID|Code)$"
)
_CODE = r"^(0\d+|\+\d{7,}|\d{16,})$"
_LONGEST_LITERAL = 100_000


def read_text(column: Column) -> pl.Series:
    text = column.text()
    if column.exact:
        return text
    return (
        text.set(text.str.contains(NO_VALUE).fill_null(False), None)
        .str.strip_chars()
        .str.normalize("NFC")
        .replace("", None)
    )


def read_flags(column: Column) -> list[bool | None]:
    words = column.figures().str.to_lowercase()
    flags = words.replace_strict(_FLAGS, default=None, return_dtype=pl.Boolean)
    column.refuse(flags.is_null() & words.is_not_null(), "is not true or false")
    return flags.to_list()


def read_lists(column: Column, options: ReadOptions, separators: str = "|;,") -> list[Any]:
    """Lists stay lists, and text is split on the first of the separators that the column uses."""
    values = [_literal(value) for value in column.typed() or read_text(column).to_list()]
    texts = [value for value in values if isinstance(value, str)]
    separator = options.list_separator or next((one for one in separators if any(one in text for text in texts)), None)
    if separator and texts:
        column.notes.append(f"Lists in {column} are split at {separator!r}")
        if not options.list_separator:
            _note_unsplit(column, values, separator, separators)

    def as_list(value: Any) -> Any:
        if isinstance(value, str):
            parts = (part.strip() for part in (value.split(separator) if separator else [value]))
            return list(dict.fromkeys(part for part in parts if part not in _NO_LABEL)) or None
        return value if value is None or isinstance(value, list | dict) else [value]

    return [as_list(plain(value)) for value in values]


def _note_unsplit(column: Column, values: list[Any], separator: str, separators: str) -> None:
    any_separator = re.compile(f"[{re.escape(separators)}]")
    for row, value in enumerate(values):
        if isinstance(value, str) and separator not in value and any_separator.search(value):
            column.notes.append(
                f"{value[:40]!r} at {column.place(row)} stays whole, but a file with no {separator!r} in {column} "
                f"would split it: give --list-separator {separator!r} with every file"
            )
            return


def read_objects(column: Column) -> list[dict[str, Any] | None]:
    values = [plain(_literal(value)) for value in column.typed() or read_text(column).to_list()]
    wrong = pl.Series([not isinstance(value, dict | None) for value in values], dtype=pl.Boolean)
    column.refuse(wrong, 'is not an object, such as {"colour": "red"}')
    return values


def _literal(value: Any) -> Any:
    """A list or an object that was written into one cell, as JSON or as Python prints it."""
    if isinstance(value, str) and value.startswith(("[", "{")):
        with suppress(ValueError, RecursionError):
            return json.loads(value)
        if len(value) <= _LONGEST_LITERAL:
            with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError), warnings.catch_warnings():
                warnings.simplefilter("ignore")
                if isinstance(parsed := ast.literal_eval(value), list | dict):
                    return parsed
    return value


def plain(value: Any, depth: int = 8) -> Any:
    """A typed value as JSON would hold it, or None where it is empty."""
    if isinstance(value, list) and depth:
        return [kept for one in value if (kept := plain(one, depth - 1)) is not None]
    if isinstance(value, dict) and depth:
        return {name: kept for name, one in value.items() if (kept := plain(one, depth - 1)) is not None}
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, Decimal):
        return float(value)
    return None if value == "" or (isinstance(value, float) and math.isnan(value)) else value


def _holds_amounts(name: str, text: pl.Series) -> bool:
    is_code = _CODE_HEADER.search(name) or text.str.contains(_CODE).any()
    return not is_code and 2 * looks_numeric(text).sum() > text.count()


def read_attribute(name: str, column: Column, options: ReadOptions) -> list[Any]:
    """Numbers in a column that is mostly numbers, unless they are codes; true and false; or else text."""
    if (typed := column.typed()) is not None:
        if any(isinstance(value, str) for value in typed) and _holds_amounts(name, column.cells):
            column.notes.append(f"Values of {column} that are written as text stay text, though they look like numbers")
        return [plain(value) for value in typed]
    text, figures = read_text(column), column.figures()
    figures = figures.set(text.is_null(), None)
    if figures.count() and figures.str.contains("(?i)^(true|false)$").all():
        return (figures.str.to_lowercase() == "true").to_list()
    if not _holds_amounts(name, figures):
        if figures.count() and figures.str.contains(r"^[-+]?[\d.,]+ ?[\p{L}%]{1,5}$").all():
            column.notes.append(f"The numbers in {column} have units, as in {figures.drop_nulls()[0]!r}, and stay text")
        return text.to_list()
    numbers = numbers_or_null(column, options.decimal)
    stray = numbers.is_null() & figures.is_not_null()
    if stray.any():
        first = stray.arg_true()[0]
        column.notes.append(
            f"Cells of {column} that are not numbers stay text: {stray.sum():,}, "
            f"the first {text[first][:40]!r} at {column.place(first)}"
        )
    return [
        cell if is_stray else int(number) if number is not None and number.is_integer() else number
        for cell, number, is_stray in zip(text, numbers, stray, strict=True)
    ]
