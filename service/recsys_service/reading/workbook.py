"""Spreadsheets."""

import io
import re
import zipfile
import zlib

import fastexcel
import polars as pl

from recsys.column_names import Kind
from recsys.errors import InvalidInput
from recsys_service.reading.grid import Grid, check_bytes, check_shape, count_from_one

_HEADER_ROWS = 50


def read_workbook(data: bytes, sheet: str | None, kind: Kind) -> Grid:
    """The sheet that is asked for, or else the only one that can be meant."""
    try:
        errors = _inspect(data) if data.startswith(b"PK") else 0
        book = fastexcel.read_excel(data)
        names = [_named(sheet, book.sheet_names)] if sheet else book.sheet_names
        loaded = [book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string") for name in names]
        sheets = {
            one.name: _tidy(one.to_polars()) for one in loaded if one.width and (sheet or one.visible == "visible")
        }
    except (fastexcel.FastExcelError, zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError):
        raise InvalidInput(
            "it can't be read as a spreadsheet: it is damaged, has a password, or is an archive to unpack first"
        ) from None
    if not sheets:
        raise InvalidInput("the sheet is empty")
    fitting = [
        name
        for name, cells in sheets.items()
        if any(kind.fit(row)[0] == len(kind.required) for row in cells.head(_HEADER_ROWS).iter_rows())
    ]
    name, *others = fitting or sheets
    if others:
        raise InvalidInput(f"it has the sheets {', '.join(map(repr, sheets))}: choose one with --sheet")
    description = f"the sheet {name!r} of a spreadsheet"
    if errors:
        description += f" (the workbook's {errors:,} cells with errors such as #N/A count as empty)"
    return Grid(sheets[name], count_from_one(sheets[name].height), description, unit="row")


def _inspect(data: bytes) -> int:
    """Check the sizes before a sheet is laid out in memory, and count the cells that hold a formula's error."""
    errors = 0
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        check_bytes(sum(part.file_size for part in archive.infolist()))
        for name in archive.namelist():
            if re.fullmatch(r"xl/worksheets/[^/]+\.xml", name):
                xml = archive.read(name)
                errors += xml.count(b' t="e"')
                _check_extent(xml)
    return errors


def _check_extent(xml: bytes) -> None:
    cells = pl.Series([xml.decode(errors="replace")]).str.extract_all(
        r'<c r="[A-Z]{1,3}\d{1,9}"[^>]*[^/>]>|<c r="\w+">'
    )
    places = cells.explode().str.extract_groups(r'"([A-Z]{1,3})(\d{1,9})"').struct.unnest().drop_nulls()
    if places.height:
        letters = max(places["1"].unique(), key=lambda name: (len(name), name))
        columns = sum((ord(letter) - ord("A") + 1) * 26**power for power, letter in enumerate(reversed(letters)))
        check_shape(places.select(pl.col("2").cast(pl.Int64).max()).item(), columns, places.height)


def _named(sheet: str, names: list[str]) -> str:
    for name in names:
        if name.casefold() == sheet.casefold():
            return name
    if sheet.isdecimal() and 1 <= int(sheet) <= len(names):
        return names[int(sheet) - 1]
    raise InvalidInput(f"--sheet {sheet}: the sheets are {', '.join(map(repr, names))}")


def _tidy(cells: pl.DataFrame) -> pl.DataFrame:
    text = pl.all().cast(pl.String).str.strip_chars()
    return cells.select(text.str.replace(r"^(\d{4}-\d\d-\d\d) 00:00:00$", "${1}").replace("", None))
