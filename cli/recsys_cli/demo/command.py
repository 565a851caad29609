"""`recsys demo`."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from recsys_cli.commands import imports
from recsys_cli.commands.roles import address_options, run_roles, serving
from recsys_cli.commands.shared import describe_counts

if TYPE_CHECKING:
    from recsys_service.service import Service

_FROM_PUBLISHER = "publisher"


@click.command()
@address_options
@click.option(
    "--movielens",
    is_flag=False,
    flag_value=_FROM_PUBLISHER,
    metavar="[FOLDER]",
    help="Use MovieLens: ml-latest-small from GroupLens, or the folder, zip file or URL that you name.",
)
@click.option("--data-dir", type=click.Path(file_okay=False, path_type=Path), help="The demo's own folder.")
def demo(host: str, port: int, movielens: str | None, data_dir: Path | None) -> None:
    """Try everything on a synthetic sample, in a folder of its own."""
    import hashlib

    import platformdirs

    name = f"movielens-{hashlib.sha256(movielens.encode()).hexdigest()[:8]}" if movielens else "sample"
    folder = (data_dir or platformdirs.user_cache_path("recsys") / "demo" / name).absolute()
    files = folder / "demo-files"
    if folder.exists() and any(folder.iterdir()) and not files.exists():
        raise click.ClickException(f"{folder} holds other things, and the demo needs a folder of its own")
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    files.mkdir(exist_ok=True)
    # No setting that was meant for a real store may reach the demo.
    for variable in [variable for variable in os.environ if variable.upper().startswith("RECSYS_")]:
        del os.environ[variable]
    os.environ |= {"RECSYS_DATA_DIR": str(folder), "RECSYS_CONFIG": os.devnull, "RECSYS_ALLOWED_HOSTS": "127.0.0.1"}

    with serving(host, port) as get_service:
        service = get_service()
        paths = None if service.store.head().snapshot else _sample_files(files, movielens)
        urls: list[str] = []
        steps = _steps(service, files, paths, urls)
        # A person can follow the links while the API is still compiling its models.
        run_roles(get_service, host, port, urls.append, lambda: next(steps, None), probe="/healthz")


def _sample_files(folder: Path, movielens: str | None) -> Sequence[Path]:
    """Items, feedback and perhaps users."""
    if movielens:
        from recsys_cli.demo.movielens import PUBLISHER_URL, fetch_movielens

        return fetch_movielens(PUBLISHER_URL if movielens == _FROM_PUBLISHER else movielens, folder)
    from recsys_cli.demo.sample import write_sample

    paths = [folder / name for name in ("items.csv", "ratings.csv", "users.csv")]
    if not all(path.exists() for path in paths):
        write_sample(folder)
    return paths


def _steps(service: "Service", files: Path, paths: Sequence[Path] | None, urls: Sequence[str]) -> Iterator[None]:
    """Runs while the API starts, and yields to the supervisor whenever it waits. `urls` fills once the API is up."""
    from recsys_cli.demo import news, tour
    from recsys_cli.demo.first_lists import publish_first_models
    from recsys_service.reading.options import ReadOptions

    feeds_url = news.publish(service, files / "feeds")
    if paths:
        for load, path in zip((imports.load_items, imports.load_feedback, imports.load_users), paths, strict=False):
            _, count, write = load(service, path, ReadOptions())
            imports.write_rows(path.name, count, write)
        news.add_reader(service, files / "feeds", feeds_url)
        publish_first_models(service)
    tour.show_lists(service)
    while not urls:
        yield
    tour.show_links(service, urls[0])
    if not service.store.jobs.state().last_success:
        click.echo(
            "\nMeanwhile the other models and their blend are being trained, which takes longest the first time."
        )
        yield from _training(service)
        tour.show_lists(service)
    while service.store.alerts.state().unrouted:
        yield
    tour.show_inbox(service)
    click.echo("The links above are still good. Ctrl-C stops the demo.")


def _training(service: "Service") -> Iterator[None]:
    from recsys_service.schedule import request_training
    from recsys_service.status import get_job
    from recsys_workers.broker import connect_workers

    connect_workers(service)
    service.wake("route")
    state = service.store.jobs.state()
    job_id = under_way.id if (under_way := state.running or state.waiting) else request_training(service)
    while not (job := get_job(service, job_id))["finished"]:
        yield
    if job["error"]:
        raise click.ClickException(f"training failed: {job['error']}")
    click.echo(f"Trained on {describe_counts(job['trained_on'])}.\n")
