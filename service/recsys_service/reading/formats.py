"""Opens a file, and tells its format from what it holds."""

import gzip
import io
import math
import re
import zlib
from dataclasses import replace
from pathlib import Path

import charset_normalizer

from recsys.column_names import FEEDBACK, Kind
from recsys.errors import InvalidInput
from recsys_service.reading.delimited import read_delimited
from recsys_service.reading.grid import MAX_FILE_BYTES, Grid, check_bytes
from recsys_service.reading.layouts import read_libraries
from recsys_service.reading.options import ReadOptions
from recsys_service.reading.typed import JSON_START, read_json, read_parquet

_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_MOST_CHAOS = 0.2


def read_grid(path: Path, options: ReadOptions, kind: Kind) -> Grid:
    data = _read_bytes(path)
    if data.startswith(b"PAR1\x15") or (data.startswith(b"PAR1") and data.endswith(b"PAR1")):
        return read_parquet(data)
    if data.startswith(_WORKBOOKS):
        from recsys_service.reading.workbook import read_workbook

        return read_workbook(data, options.sheet, kind.also_named(options.columns))
    text, encoding = _decode(data, options.encoding)
    del data
    if not text or text.isspace():
        raise InvalidInput("the file is empty")
    if re.match(r"\s*(```|<\?xml|<!doctype|<html|<table)", text, re.IGNORECASE):
        raise InvalidInput("it starts with HTML, XML or a Markdown code fence (```): save the table alone, as CSV")
    if not options.separator and JSON_START.match(text):
        grid = read_json(text, kind)
    elif kind is FEEDBACK and (libraries := read_libraries(text)):
        grid = libraries
    else:
        grid = read_delimited(text, options.separator, kind.also_named(options.columns))
    return replace(grid, description=f"{grid.description}, in {encoding}")


def _read_bytes(path: Path) -> bytes:
    try:
        check_bytes(path.stat().st_size)
        data = path.read_bytes()
        if not data.startswith(b"\x1f\x8b"):
            return data
        # Measured first, so that a small file that unpacks to a vast one is refused without filling the memory.
        with gzip.open(io.BytesIO(data)) as unpacked:
            size = unpacked.seek(MAX_FILE_BYTES + 1)
        check_bytes(size)
        return gzip.decompress(data)
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise InvalidInput("this gzip file is damaged or cut short") from None
    except OSError as error:
        raise InvalidInput(f"it can't be read: {error.strerror}") from None


def _decode(data: bytes, encoding: str | None) -> tuple[str, str]:
    if encoding:
        try:
            return data.decode(encoding).removeprefix("\ufeff"), encoding
        except (LookupError, UnicodeError) as error:
            raise InvalidInput(f"--encoding {encoding} doesn't fit: {error}") from None
    # Valid UTF-8 is right however odd its characters look, so the library's measure of oddness judges only the rest.
    matches = charset_normalizer.from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=math.inf)
    found = min(matches, key=lambda match: match.encoding != "utf_8", default=None)
    if found is None or (found.encoding == "cp1252" and found.chaos > _MOST_CHAOS) or "\0" in str(found)[:2]:
        raise InvalidInput(
            "it is not a spreadsheet, Parquet, or text in UTF-8, UTF-16 or Windows-1252: "
            "if it is text, name its encoding, as in --encoding cp1251 or --encoding utf-16-le"
        )
    return str(found), found.encoding.replace("_", "-")
