"""`recsys import`."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from recsys_cli.commands.shared import EXISTING_FILE
from recsys_cli.opening import opened

if TYPE_CHECKING:
    from recsys_service.reading.options import ReadOptions
    from recsys_service.service import Service

import_group = click.Group(
    "import",
    help="Load a file: CSV, TSV, JSON Lines, Parquet or .xlsx, gzipped or not.\n\n"
    "The whole file is checked before anything is written, and importing it twice changes nothing.",
)


def _columns(context: click.Context, option: click.Parameter, pairs: Sequence[str]) -> dict[str, str]:
    if not all("=" in pair for pair in pairs):
        raise click.BadParameter("write FIELD=COLUMN, as in user=CustomerNo or rating=3")
    return dict(pair.split("=", 1) for pair in pairs)


def table_options(command: Callable[..., None]) -> Callable[..., None]:
    options = [
        click.argument("path", metavar="FILE", type=EXISTING_FILE),
        click.option(
            "--column",
            "columns",
            multiple=True,
            callback=_columns,
            metavar="FIELD=COLUMN",
            help="The column, by name or place from 1, that holds a field. FIELD= leaves the field out.",
        ),
        click.option("--separator", help="What stands between cells."),
        click.option("--header/--no-header", default=None, help="Whether the first row names the columns."),
        click.option("--sheet", help="The sheet of a workbook."),
        click.option("--encoding", help="Such as utf-8 or cp1251."),
        click.option("--dates", type=click.Choice(["day-first", "month-first"]), help="How to read 01/02/2024."),
        click.option("--decimal", type=click.Choice(["point", "comma"]), help="How to read 1,234."),
        click.option("--timezone", help="For times that name no zone, such as Europe/Paris.  [default: UTC]"),
        click.option("--dry-run", is_flag=True, help="Check the file and say how it reads, but write nothing."),
    ]
    for option in reversed(options):
        command = option(command)
    return command


list_separator = click.option("--list-separator", help="What stands between the tags, or other values, in one cell.")


@import_group.command()
@table_options
@click.option("--zeros", type=click.Choice(["rating", "unrated", "skip"]), help="What a rating of 0 means.")
@click.option("--event", help="The event of rows that name none.")
def feedback(**arguments: Any) -> None:
    """Ratings and events: user, item, rating or event, value, time."""
    run_import(load_feedback, **arguments)


@import_group.command()
@table_options
@list_separator
def items(**arguments: Any) -> None:
    """Items: id, title, text, tags and more. Other columns become attributes."""
    run_import(load_items, **arguments)


@import_group.command()
@table_options
@list_separator
def users(**arguments: Any) -> None:
    """Users: id. Other columns become attributes."""
    run_import(load_users, **arguments)


Loaded = tuple[Sequence[str], int, Callable[..., int]]
"""A file that has been checked: notes on how it was read, the number of rows, and a function that writes them."""


def load_feedback(service: "Service", path: Path, options: "ReadOptions") -> Loaded:
    from recsys_service.importing import check_room_for_names, import_feedback
    from recsys_service.reading.feedback import read_feedback

    file = read_feedback(path, options, service.scale(service.store.head()))
    check_room_for_names(service, file.rows)
    scale = file.scale if file.rows["rating"].count() else None
    return file.notes, len(file.rows), partial(import_feedback, service, file.rows, scale)


def load_items(service: "Service", path: Path, options: "ReadOptions") -> Loaded:
    from recsys_service.importing import prepare_items
    from recsys_service.reading.records import read_items

    file = read_items(path, options)
    return file.notes, len(file.rows), prepare_items(service, file.rows)


def load_users(service: "Service", path: Path, options: "ReadOptions") -> Loaded:
    from recsys_service.importing import prepare_users
    from recsys_service.reading.records import read_users

    file = read_users(path, options)
    return file.notes, len(file.rows), prepare_users(service, file.rows)


def run_import(
    load: Callable[["Service", Path, "ReadOptions"], Loaded], path: Path, dry_run: bool, **options: Any
) -> None:
    from recsys_cli.terminal import printable
    from recsys_service.reading.options import ReadOptions

    with opened() as service:
        notes, count, write = load(service, path, ReadOptions(**options))
        for note in notes:
            click.echo(printable(note))
        if dry_run:
            click.echo(f"All {count:,} rows are good. Nothing was written.")
        else:
            write_rows(path.name, count, write)


def write_rows(name: str, count: int, write: Callable[..., int]) -> None:
    from recsys_cli.terminal import progress_bar

    with progress_bar(f"importing {name}", count) as advance:
        new = write(advance)
    rest = f" The other {count - new:,} were already there, or give way to newer ones." if new < count else ""
    click.echo(f"Took {new:,} of the {count:,} rows of {name}.{rest}")
