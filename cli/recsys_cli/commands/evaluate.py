"""`recsys evaluate`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from recsys_cli.commands import imports
from recsys_cli.commands.shared import EXISTING_FILE
from recsys_cli.opening import opened

if TYPE_CHECKING:
    from recsys.dataset import Dataset
    from recsys.evaluation.results import Measures
    from recsys_service.settings import Settings


@click.command()
@click.argument("path", metavar="[FILE]", type=EXISTING_FILE, required=False)
@click.option("--items", type=EXISTING_FILE, help="A file that describes FILE's items, for the models that read them.")
@click.option("--model", "models", multiple=True, help="Measure only this model. Can be given several times.")
@click.option("-n", type=int, default=10, show_default=True, help="How many items a list has.")
@click.option("--hide", type=float, default=0.2, show_default=True, help="The share of the feedback to hide.")
@click.option("--max-users", type=int, default=2000, show_default=True, help="How many users to measure, at most.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@click.option("--html", type=click.Path(dir_okay=False, writable=True, path_type=Path), help="Write a page with plots.")
def evaluate(
    path: Path | None,
    items: Path | None,
    models: tuple[str, ...],
    n: int,
    hide: float,
    max_users: int,
    as_json: bool,
    html: Path | None,
    **reading: Any,
) -> None:
    """Compare the models on the store's data, or on FILE.

    The newest feedback is hidden, and the models are trained on the rest. FILE is read as by `recsys import feedback`,
    with the same flags, and the store is then left alone.
    """
    if path is None and (items or any(value not in (None, {}) for value in reading.values())):
        raise click.UsageError("--items and the flags that say how to read a file need a FILE")
    if html and not html.parent.is_dir():
        raise click.BadParameter(f"there is no folder {html.parent}", param_hint="--html")

    from recsys.evaluation.comparing import compare
    from recsys_cli.terminal import progress_bar
    from recsys_service.settings import load_settings

    settings, shown = load_settings(), 0.0
    data = _read_files(settings, path, items, reading) if path else _read_store()
    with progress_bar("splitting", 1) as advance:

        def progress(share: float, step: str) -> None:
            nonlocal shown
            advance(share - shown, step)
            shown = share

        evaluation = compare(data, models, n, hide, max_users, settings.train_seconds, progress)
    if as_json:
        click.echo(json.dumps(evaluation.to_dict()))
    else:
        print_measures(evaluation.measures)
        click.echo("\n".join(evaluation.notes))
    if html:
        html.write_text(evaluation.to_html(), "utf-8")


evaluate.params += [flag for flag in imports.feedback.params if flag.name not in ("path", "dry_run")]


def print_measures(measures: "Measures") -> None:
    """Measures that don't fit the terminal's width go on in a second table."""
    from rich.console import Console

    from recsys.evaluation.results import tabulate
    from recsys_cli.terminal import print_table

    header, rows = tabulate(measures)
    name_width, *widths = (max(map(len, column)) + 3 for column in zip(header, *rows, strict=True))
    at_once = max((Console().width - name_width) // max(widths, default=1), 1)
    for start in range(1, len(header), at_once):
        first, *rest = ([row[0], *row[start : start + at_once]] for row in (header, *rows))
        print_table(first, rest)


def _read_files(settings: "Settings", path: Path, items: Path | None, reading: dict[str, Any]) -> "Dataset":
    from recsys_cli.terminal import printable
    from recsys_service.datasets import read_files
    from recsys_service.reading.options import ReadOptions

    data, notes = read_files(settings, path, items, ReadOptions(**reading))
    click.echo("\n".join(map(printable, notes)), err=True)
    return data


def _read_store() -> "Dataset":
    from recsys_service.datasets import read_dataset, with_texts

    with opened() as service:
        return with_texts(service, *read_dataset(service))
