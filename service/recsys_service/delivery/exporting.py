"""An inbox as a file: CSV for a spreadsheet, or RIS for a reference manager."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Literal

from recsys.content.markup import plain_title
from recsys.content.words import plain_text
from recsys_service.alerts.inbox import InboxFilter, describe_entry, find_entries, with_items
from recsys_service.delivery.base import Row
from recsys_service.delivery.mailing import one_line
from recsys_service.fields import format_time
from recsys_service.following import as_document
from recsys_service.service import Service

MEDIA_TYPES = {"csv": "text/csv; charset=utf-8", "ris": "application/x-research-info-systems; charset=utf-8"}
_COLUMNS = (
    "id",
    "title",
    "url",
    "authors",
    "published",
    "doi",
    "alerts",
    "words",
    "score",
    "delivered",
    "read",
    "excerpt",
)
_LONGEST_ABSTRACT = 5000


class ExportOptions(InboxFilter):
    format: Literal["csv", "ris"] = "csv"


def export_inbox(service: Service, user: str, options: ExportOptions) -> bytes:
    """Newest first."""
    rows = with_items(service, user, find_entries(service, user, options))
    return _as_csv(rows) if options.format == "csv" else "".join(map(_as_ris, rows)).encode()


def _as_csv(rows: Iterable[Row]) -> bytes:
    import polars as pl  # slow to load, and nothing else in the API needs it

    from recsys_service.reading.cells import guard_formula

    schema = {name: {"score": pl.Float64, "read": pl.Boolean}.get(name, pl.String) for name in _COLUMNS}
    table = pl.DataFrame(list(map(_cells, rows)), schema, orient="row").with_columns(guard_formula(pl.col(pl.String)))
    return table.write_csv(quote_style="non_numeric", line_terminator="\r\n").encode("utf-8-sig")


def _cells(row: Row) -> list[Any]:
    match = describe_entry(*row)
    match |= {"doi": _doi(row[1]), "excerpt": "".join(run["text"] for run in match["excerpt"])}
    return ["; ".join(cell) if isinstance(cell, list) else cell for cell in map(match.get, _COLUMNS)]


def _as_ris(row: Row) -> str:
    lines = (f"{tag}  - {one_line(value)}\r\n" for tag, value in _tags(row) if value)
    return "".join(lines) + "ER  - \r\n\r\n"


def _tags(row: Row) -> Iterator[tuple[str, str | None]]:
    entry, fields = row
    doi = _doi(fields)
    yield from (("TY", "JOUR" if doi else "ELEC"), ("TI", plain_title(fields.get("title", "")) or entry.item))
    yield from (("AU", author) for author in fields.get("authors", ()))
    if "published" in fields:
        date = format_time(fields["published"])
        yield from (("PY", date[:4]), ("DA", date[:10].replace("-", "/") + "/"))
    yield from (("DO", doi), ("UR", fields.get("url")), ("LA", fields.get("language")), ("AN", entry.item))
    yield "AB", plain_text(as_document(fields))[:_LONGEST_ABSTRACT]
    yield from (("KW", tag) for tag in fields.get("tags", ()))
    yield "N1", "Found by: " + ", ".join(entry.alerts)


def _doi(fields: Mapping[str, Any]) -> str | None:
    given = fields.get("identifiers", ())
    pairs = given.items() if isinstance(given, dict) else (one.partition(":")[::2] for one in given)
    return next((value for scheme, value in pairs if scheme.lower() == "doi"), None)
