"""Finds the table among a file's cells: its header, and the title, empty rows and totals around its data."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from recsys.column_names import Kind
from recsys.errors import InvalidInput
from recsys_service.reading.grid import Grid

Row = Sequence[str | None]

_TOP_ROWS = 100
_NUMBER_OR_DATE = re.compile(r"[-+]?\d[\d\s.,:/TZ+-]*")
_TOTAL = re.compile(r"(grand |sub)?totals?:?|sum:?|summe:?|gesamt:?", re.IGNORECASE)


def find_table(grid: Grid, kind: Kind, has_header: bool | None, notes: list[str]) -> Grid:
    """The rows of data alone, with their headers if there are any."""
    grid = _keep(grid, ~grid.cells.select(pl.all_horizontal(pl.all().is_null())).to_series())
    top = grid.cells.head(_TOP_ROWS).rows()
    if not top:
        raise InvalidInput("the file is empty")
    is_guessed = has_header is None
    start, has_header = _find_start(top, kind, has_header)
    if is_guessed and has_header and start == grid.cells.height - 1 and not _is_surely_a_header(grid, top, kind):
        raise InvalidInput("it seems to have a header, but no rows: say --header if that is so, or else --no-header")
    if start:
        notes.append(f"Skipped what stands above the table, which starts at {grid.unit} {grid.lines[start]:,}")
    first = start + has_header
    grid = replace(grid, cells=grid.cells[first:], lines=grid.lines[first:])
    if has_header:
        grid = replace(grid, headers=[(cell or "").strip() for cell in top[start]])
        if tuple(grid.headers or ()) == kind.exported:
            return grid
        grid = _without_repeats(grid, top[start], notes)
    return _without_total(grid, notes)


def _keep(grid: Grid, rows: pl.Series) -> Grid:
    return grid if rows.all() else replace(grid, cells=grid.cells.filter(rows), lines=grid.lines.filter(rows))


def _filled(row: Row) -> int:
    return sum(cell is not None for cell in row)


def _has_figures(row: Row) -> bool:
    return any(cell and _NUMBER_OR_DATE.fullmatch(cell) for cell in row)


def _fit(row: Row, kind: Kind) -> tuple[int, int]:
    """A film called Game doesn't make its row a header, though a header may hold figures such as years."""
    required, named = kind.fit(row)
    is_data = _has_figures(row[:1]) or (_has_figures(row) and required < len(kind.required))
    return (0, 0) if is_data else (required, named)


def _find_start(top: Sequence[Row], kind: Kind, has_header: bool | None) -> tuple[int, bool]:
    [(width, _)] = Counter(map(_filled, top)).most_common(1)
    first = next(index for index, row in enumerate(top) if _filled(row) >= min(width, 2))
    if has_header is False:
        return first, False
    fits = [_fit(row, kind) for row in top]
    best = fits.index(max(fits))
    _, named = fits[best]
    opens_table = all(_filled(row) < _filled(top[best]) for row in top[:best])
    if named >= 2 or (named and opens_table):
        if any(_filled(row) >= max(3, _filled(top[best])) and _has_figures(row) for row in top[:best]):
            raise InvalidInput("there are rows of data above the header: move the header to the top")
        return best, True
    if has_header:
        return first, True
    row, below = top[first], top[first + 1 :]
    if _has_figures(row) and list(row) != [str(index) for index in range(len(row))]:
        return first, False
    if not _has_figures(row) and below and all(map(_has_figures, below)):
        return first, True
    shown = ", ".join(repr(cell[:40]) for cell in row[:8] if cell)
    raise InvalidInput(f"its first row ({shown}) may be a header or data: say --header or --no-header")


def _is_surely_a_header(grid: Grid, rows: Sequence[Row], kind: Kind) -> bool:
    """The last row, with no data under it to tell. It could be an error message such as "user not found"."""
    (_, named), width = kind.fit(rows[-1]), _filled(rows[-1])
    is_known = named == width or (named >= 2 and grid.separator != " ")
    return is_known and all(_filled(row) < width for row in rows[:-1])


def _without_repeats(grid: Grid, header: Row, notes: list[str]) -> Grid:
    """Files that were joined end to end have a header each."""
    same = [pl.nth(index).str.strip_prefix("\ufeff").eq_missing(cell) for index, cell in enumerate(header) if cell]
    repeats = grid.cells.select(pl.all_horizontal(same)).to_series()
    if repeats.any():
        notes.append(f"Skipped the header where it comes again, first at {grid.unit} {grid.lines.filter(repeats)[0]:,}")
    return _keep(grid, ~repeats)


def _without_total(grid: Grid, notes: list[str]) -> Grid:
    """A last row is one of totals if it says so, and either has a gap that no other row has or holds a column's sum."""
    if grid.cells.height < 2:
        return grid
    above, last = grid.cells[:-1], grid.cells.row(-1)
    words = [cell for cell in last if cell and not _NUMBER_OR_DATE.fullmatch(cell)]
    if len(words) != 1 or not _TOTAL.fullmatch(words[0]):
        return grid
    for column, cell in zip(above, last, strict=True):
        numbers = pl.Series([cell], dtype=pl.String).append(column).str.replace(",", ".").cast(pl.Float64, strict=False)
        is_sum = numbers[0] is not None and numbers.count() > 2 and abs(numbers[1:].sum() - numbers[0]) < 0.01
        if is_sum or (cell is None and not column.has_nulls()):
            notes.append(f"Skipped the totals at {grid.unit} {grid.lines[-1]:,}")
            return replace(grid, cells=above, lines=grid.lines[:-1])
    return grid
