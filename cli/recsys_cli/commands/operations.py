"""Training, status and the key."""

import json
import logging
import threading
import time
from typing import TYPE_CHECKING, Any

import click

from recsys.errors import RecsysError
from recsys_cli.commands.shared import describe_counts, json_option
from recsys_cli.opening import opened

if TYPE_CHECKING:
    from recsys_service.service import Service

log = logging.getLogger(__name__)


@click.command()
def train() -> None:
    """Train now, and wait for it. A worker does it if there is one."""
    with opened() as service:
        train_now(service)


def train_now(service: "Service") -> None:
    from recsys_cli.terminal import progress_bar
    from recsys_service.schedule import request_training
    from recsys_service.status import get_job

    if service.store.is_alive("worker"):
        from recsys_workers.broker import connect_workers

        connect_workers(service)
    started, job_id, shown, here = time.monotonic(), request_training(service), 0.0, None
    with progress_bar("waiting to train", 1) as advance:
        while (job := get_job(service, job_id))["state"] not in ("done", "failed"):
            advance(job["progress"] - shown, job["step"])
            shown = job["progress"]
            if not (here and here.is_alive()) and not service.store.is_alive("worker"):
                (here := threading.Thread(target=_train_here, args=(service,), daemon=True)).start()
            time.sleep(0.1)
    if here:
        here.join(1)  # lets it give the lease up
    if job["error"]:
        raise click.ClickException(f"training failed: {job['error']}")
    click.echo(f"Trained on {describe_counts(job['trained_on'])} in {time.monotonic() - started:.1f} s.")


def _train_here(service: "Service") -> None:
    from recsys_service.training import run_pending

    try:
        run_pending(service)
    except RecsysError as error:
        log.warning("training stopped: %s", error)


@click.command()
@json_option
def status(as_json: bool) -> None:
    """Show what is stored, how training went, and click-through."""
    from recsys_cli.terminal import print_table
    from recsys_service.clicks import click_through
    from recsys_service.status import get_stored_status

    with opened() as service:
        state, settings, clicks = get_stored_status(service), service.settings, click_through(service)
    if as_json:
        click.echo(json.dumps(state | {"clicks": clicks}))
        return
    training = state["training"]
    rows: list[tuple[str, Any]] = [(name, f"{state[name]:,}") for name in ("users", "items", "feedback")]
    rows += [
        ("rating scale", state["rating_scale"] or "not settled yet"),
        ("last trained", training["last_success"]["finished"][:19] + "Z" if training["last_success"] else "never"),
        ("models", ", ".join(state["models"]) or "none yet"),
        ("trains nightly at", f"{settings.train_at:%H:%M}"),
        *((role, "running" if state[role] else "not running") for role in ("worker", "scheduler")),
        ("data folder", settings.data_dir),
    ]
    for row in clicks["models"]:
        counts = f"{row['clicked']:,} of {row['lists']:,} lists in {clicks['days']} days"
        rows.append((f"click-through of {row['model']}", f"{row['rate']:.1%}, {counts}"))
    if job := training["running"] or training["waiting"]:
        rows.append(("training", f"{job['state']}, {job['progress']:.0%} {job['step'] or ''}"))
    print_table(None, rows + [("problem", problem) for problem in state["problems"]])


@click.command()
def key() -> None:
    """Print the service's key, making one if there is none."""
    from recsys_service.settings import load_settings

    click.echo(load_settings().key())
