"""Text with a separator between its cells: CSV, TSV, MovieLens's `::`, or blanks."""

import re
from collections import Counter
from contextlib import suppress

import polars as pl

from recsys.column_names import Kind
from recsys.errors import InvalidInput
from recsys_service.reading.cells import unguard_formula
from recsys_service.reading.grid import MAX_COLUMNS, Grid, check_shape, count_from_one

_BLANKS = " "
_NAMES = {"::": "`::`", "\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", _BLANKS: "blanks"}
_SPELLINGS = {"tab": "\t", r"\t": "\t", "space": _BLANKS, "blank": _BLANKS, "blanks": _BLANKS}
_SAMPLE_LENGTH = 32_000
_SAMPLE_ROWS = 100
_QUOTED = r'"(?:[^"]|"")*"'
_QUOTED_WITH_BACKSLASHES = r'"(?:[^"\\\r\n]|\\.)*"'
_LINE_END = r"\r\n|\n|\r"
_UNIT_SEPARATOR = "\x1f"


def read_delimited(text: str, separator: str | None, kind: Kind) -> Grid:
    """Spaces around a cell are dropped, and those inside its quotes are kept."""
    if hint := re.match(r'"?sep=(.)"?[,;\t]*(?=[\r\n])', text):
        separator, text = separator or hint[1], text[hint.end() :]
    sample = text[:_SAMPLE_LENGTH]
    separator = _SPELLINGS.get(separator, separator) if separator else _find_separator(sample, kind)
    if re.search(r'["\r\n]', separator):
        raise InvalidInput("--separator can't hold a quote or a line break")
    width = max(map(len, _sample_rows(sample, separator)), default=1)
    cells, lines = _read_tidy(text, separator, width) or _read_untidy(text, separator)
    if "'" in text:
        cells = cells.select(unguard_formula(pl.all()))
    return Grid(cells, lines, f"text separated by {_NAMES.get(separator, repr(separator))}", separator=separator)


def _find_separator(sample: str, kind: Kind) -> str:
    """The one that makes a header of known names, or else rows of equal length."""

    def merit(separator: str) -> tuple[tuple[int, int], float, bool, int]:
        rows = _sample_rows(sample, separator) or [[]]
        [(width, count)] = Counter(map(len, rows)).most_common(1)
        evenness = round(count / len(rows), 1) if width > 1 else 0
        # One known word somewhere among the data is chance.
        opening = kind.fit(next(row for row in rows if len(row) == width))
        fit = max([opening, *(fit for fit in map(kind.fit, rows) if fit >= (len(kind.required), 2) and fit[1] > 1)])
        return fit, evenness, width > 1 and separator in ("::", "\t"), width

    merits = {mark: merit(mark) for mark in _NAMES if mark == "," or (mark in sample and mark != _BLANKS)}
    best = max(merits, key=lambda mark: (merits[mark], mark == "," and not merits[mark][1]))
    (required, _), evenness, *_ = merits[best]
    # Titles and dates hold blanks too, so blanks separate only where nothing else does.
    return _BLANKS if not required and evenness < 0.5 and merit(_BLANKS)[1] >= 0.5 else best


def _sample_rows(sample: str, separator: str) -> list[list[str | None]]:
    rows = _split(sample, separator).group_by("row", maintain_order=True).agg("cell")["cell"]
    return [row[: MAX_COLUMNS + 1] for row in rows.head(_SAMPLE_ROWS).to_list() if any(row)]


def _literal(text: str) -> str:
    return "".join(f"\\x{{{ord(character):x}}}" for character in text)


def _read_tidy(text: str, separator: str, width: int) -> tuple[pl.DataFrame, pl.Series] | None:
    """The quick way, for text that keeps to RFC 4180. polars' parser drops stray quotes, so it gets no other."""
    if len(separator.encode()) > 1:
        if '"' in text or _UNIT_SEPARATOR in text:
            return None
        text, separator = text.replace(separator, _UNIT_SEPARATOR), _UNIT_SEPARATOR
    mark = _literal(separator)
    edge = rf'[^{mark}"\s]'
    cell = rf'(?:{_QUOTED}|{edge}(?:[^{mark}"\r\n]*{edge})?)'
    if separator != _BLANKS:
        cell += "?"
    row = rf"(?:{cell}(?:{mark}{cell})*)?"
    if not pl.Series([text]).str.contains(rf"\A{row}(?:\r?\n{row})*\z").item():
        return None
    line_count = text.count("\n") + (not text.endswith("\n"))
    with suppress(pl.exceptions.PolarsError, InvalidInput, OSError):
        check_shape(line_count, width, len(text))
        schema = {str(index): pl.String for index in range(width)}
        cells = pl.read_csv(
            text.encode(), has_header=False, separator=separator, schema=schema, missing_columns="insert"
        )
        lines = count_from_one(cells.height)
        if '"' in text:
            cells = cells.select(pl.all().replace("", None))
        if cells.height < line_count:
            breaks = cells.select(pl.sum_horizontal(pl.all().str.count_matches("\n", literal=True))).to_series()
            lines += breaks.cum_sum() - breaks
        return cells, lines
    return None


def _split(text: str, separator: str) -> pl.DataFrame:
    """A row for each cell, with its row, column and line. A quote that doesn't enclose its cell is plain text."""
    mark = r"[ \t]+" if separator == _BLANKS else _literal(separator)
    blank = r"[^\S\r\n]" if separator == _BLANKS else rf"[^\S\r\n{mark}]"
    end = rf"(?:{blank}*(?:{_LINE_END})|{mark})"
    plain = r"[^\s]*" if separator == _BLANKS else r"[^\r\n]*?"
    # ="007" is how some exports keep a spreadsheet from dropping the zeros.
    pattern = rf"{blank}*(?:=?(?:{_QUOTED}|{_QUOTED_WITH_BACKSLASHES}){blank}*?|{plain}){end}"
    if separator == _BLANKS:
        pattern += rf"|[^ \t\r\n]+{end}"
    token, body = pl.col("token"), pl.col("body")
    ends_row = token.str.ends_with("\n") | token.str.ends_with("\r")
    breaks = token.str.count_matches(_LINE_END)
    inside = body.str.strip_prefix("=").str.strip_prefix('"').str.strip_suffix('"')
    cell = (
        pl.when(body.str.contains(rf"\A=?{_QUOTED}\z"))
        .then(inside.str.replace_all('""', '"', literal=True))
        .when(body.str.contains(rf"\A{_QUOTED_WITH_BACKSLASHES}\z"))
        .then(inside.str.replace_all(r'\\(["\\])', "${1}"))
        .otherwise(body)
    )
    index = pl.int_range(pl.len())
    starts_row = ends_row.shift(fill_value=True)
    return (
        pl.Series("token", [text + "\n"])
        .str.extract_all(pattern)
        .explode()
        .to_frame()
        .with_columns(
            body=pl.when(ends_row).then(token).otherwise(token.str.strip_suffix(separator)).str.strip_chars(),
            row=starts_row.cum_sum() - 1,
            column=index - pl.when(starts_row).then(index).forward_fill(),
            line=(breaks.cum_sum() - breaks + 1).cast(pl.Int64),
        )
        .select("row", "column", "line", cell=cell.replace("", None), unclosed=body.str.contains(r'\A"(?:[^"]|"")*\z'))
    )


def _read_untidy(text: str, separator: str) -> tuple[pl.DataFrame, pl.Series]:
    cells = _split(text, separator)
    # Files with other separators are often written with no quoting at all.
    if separator in (",", ";") and not (unclosed := cells.filter("unclosed")).is_empty():
        raise InvalidInput(f"line {unclosed['line'][0]:,} opens a quote that doesn't close at the end of its cell")
    filled = cells.drop_nulls("cell").with_columns(pl.col("row").rle_id())
    lines = filled.filter(pl.col("row").is_first_distinct())["line"]
    width = filled.select(pl.col("column").max().fill_null(0) + 1).item()
    check_shape(len(lines), width, filled.height)
    columns = [pl.repeat(None, len(lines), dtype=pl.String, eager=True).alias(str(index)) for index in range(width)]
    for (index,), part in filled.partition_by("column", as_dict=True).items():
        columns[index].scatter(part["row"], part["cell"])
    return pl.DataFrame(columns), lines
