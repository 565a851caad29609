"""One column of a table, which can point at the cell that is wrong."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from recsys.errors import InvalidInput
from recsys_service.fields import MAX_ID_BYTES
from recsys_service.reading.grid import Grid

SPREADSHEET_ERROR = r"#(N/A|REF!|DIV/0!|VALUE!|NAME\?|NUM!|NULL!)"
NO_VALUE = rf"^(NULL|\\N|NaN|{SPREADSHEET_ERROR})$"
_NO_FIGURE = r"(?i)^(|n/?a|n\.a\.|#n/a|<na>|nan|nat|null|none|nil|\\n|[-\u2013\u2014?]|0000-00-00( 00:00:00)?)$"


@dataclass(frozen=True, eq=False)
class Column:
    """`exact` says that a program wrote the file, so that no cell needs the benefit of the doubt."""

    file: str
    grid: Grid
    index: int
    exact: bool
    notes: list[str]

    def __str__(self) -> str:
        return f"column {self.header!r}" if self.header else f"column {self.index + 1}"

    @property
    def header(self) -> str:
        return self.grid.headers[self.index] if self.grid.headers else ""

    @property
    def cells(self) -> pl.Series:
        return self.grid.cells.to_series(self.index)

    @property
    def is_empty(self) -> bool:
        return not self.cells.count() and self.index not in self.grid.nested

    def typed(self) -> list[Any] | None:
        """The values as the file holds them, where its format has types."""
        return self.grid.typed(self.index) if self.grid.typed else None

    def place(self, row: int) -> str:
        return f"{self.grid.unit} {self.grid.lines[row]:,}"

    def error(self, row: int, reason: str) -> InvalidInput:
        cell = (self.typed() or self.cells)[row]
        shown = "an empty cell" if cell is None else repr(cell)
        shown = shown if len(shown) <= 60 else shown[:57] + "..."
        return InvalidInput(f"{self.file}, {self.place(row)}, {self}: {shown} {reason}", field=self.header or None)

    def refuse(self, wrong: pl.Series, reason: str) -> None:
        """Stop at the first row for which `wrong` is true, if there is one."""
        if wrong.any():
            raise self.error(wrong.arg_true()[0], reason)

    def text(self) -> pl.Series:
        if (nested := self.grid.nested.get(self.index)) is not None:
            self.refuse(nested, "is a list or an object, where one value belongs")
        return self.cells

    def figures(self) -> pl.Series:
        """The text of numbers or dates: trimmed, in ASCII digits, and null where it says such a thing as n/a."""
        text = self.text().str.strip_chars()
        if (text.str.len_bytes() != text.str.len_chars()).any():
            text = text.str.replace_all(r"\p{No}", "?").str.normalize("NFKC").str.replace("\u2212", "-")
        return text.set(text.str.contains(_NO_FIGURE).fill_null(False), None)

    def ids(self, *, required: bool = True) -> pl.Series:
        ids = self.text()
        if required:
            self.refuse(ids.is_null(), "where an id is needed: fill it in, or remove the row")
        distinct = ids.unique().drop_nulls()

        def refuse(wrong: pl.Series, reason: str) -> None:
            if wrong.any():
                self.refuse(ids.is_in(distinct.filter(wrong).implode()), reason)

        refuse(
            (distinct.str.len_bytes() > MAX_ID_BYTES) | distinct.is_in([".", ".."]),
            f"is not an id, which is any text of 1 to {MAX_ID_BYTES:,} bytes but . and ..",
        )
        self._note_lookalikes(distinct)
        if self.exact:
            return ids
        refuse(
            distinct.str.contains(r"^\d(\.\d+|,\d+)?E\+\d\d$"),
            "is an id that a spreadsheet has rounded: save it as text",
        )
        if not required:
            return ids.set(ids.str.contains(NO_VALUE).fill_null(False), None)
        refuse(distinct.str.contains(NO_VALUE), "stands for a missing id: fill it in, or remove the row")
        if len(distinct) and distinct.str.contains(r"^(0|[1-9]\d*)\.0$").all():
            self.notes.append(f"Every id in {self} ends in .0, which is dropped")
            return ids.str.strip_suffix(".0")
        return ids

    def _note_lookalikes(self, distinct: pl.Series) -> None:
        """Ids are never changed, since the API would not find them again."""
        folded = distinct.str.normalize("NFKC").str.to_lowercase().str.strip_chars()
        if folded.n_unique() < len(folded):
            first = folded.filter(folded.is_duplicated()).min()
            one, other, *_ = distinct.filter(folded == first).sort()
            self.notes.append(f"Ids in {self} that look alike stay apart, such as {one[:60]!a} and {other[:60]!a}")
