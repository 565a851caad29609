"""Commands that run until they are stopped."""

import contextlib
import gc
import logging
import os
import socket
import sys
import time
from collections.abc import Callable, Iterator
from functools import cache
from typing import TYPE_CHECKING, TypeVar

import click

from recsys.errors import Misconfigured, RecsysError
from recsys_cli.opening import opened

if TYPE_CHECKING:
    from recsys_service.service import Service

log = logging.getLogger(__name__)

Command = TypeVar("Command", bound=Callable[..., None])


def address_options(command: Command) -> Command:
    host = click.option("--host", default="127.0.0.1", show_default=True, help="0.0.0.0 lets other machines in.")
    return host(click.option("--port", type=click.IntRange(1, 65535), default=8000, show_default=True)(command))


@click.command()
@address_options
def serve(host: str, port: int) -> None:
    """Run everything on this machine: Redis, a worker, the scheduler and the API."""
    with serving(host, port) as get_service:

        def announce(url: str) -> None:
            key = "RECSYS_API_KEY" if get_service().settings.api_key else "what `recsys key` prints"
            click.echo(f"Serving at {url}/docs. The key is {key}.")

        run_roles(get_service, host, port, announce)


@contextlib.contextmanager
def serving(host: str, port: int) -> Iterator[Callable[[], "Service"]]:
    """The service is opened when it is first asked for, which can be while the API is loading."""
    from recsys_cli.supervisor import only_server
    from recsys_service.lifeline import GRACE_SECONDS
    from recsys_service.settings import load_settings

    with only_server((settings := load_settings()).data_dir) as follows_a_kill, contextlib.ExitStack() as stack:
        _wait_for_port(host, port, 2 * GRACE_SECONDS if follows_a_kill else 0)  # the old API may still be stopping
        settings.key()
        yield cache(lambda: stack.enter_context(opened()))


def run_roles(
    get_service: Callable[[], "Service"],
    host: str,
    port: int,
    on_ready: Callable[[str], object],
    meanwhile: Callable[[], object] = lambda: None,
    probe: str = "/readyz",
) -> None:
    """Supervise the roles until told to stop. `on_ready` gets the service's URL, once `probe` answers.

    `meanwhile` is called several times a second, first while only the API is starting.
    """
    from recsys_cli.supervisor import supervise

    reachable, is_ready = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host), False
    own_url = f"http://{f'[{reachable}]' if ':' in reachable else reachable}:{port}"

    def each_round() -> None:
        nonlocal is_ready
        service = get_service()
        # Unlike printing, logging survives an output file on a full disk.
        if service.embedded:
            try:
                if service.embedded.ensure_running():
                    log.info("Redis had stopped, and was started again.")
            except RecsysError as error:
                log.error("Redis can't be started again yet: %s", error)
                time.sleep(2)
        meanwhile()
        if not is_ready and (is_ready := _answers(reachable, port, probe)):
            with contextlib.suppress(OSError):
                on_ready((service.settings.public_url or own_url).rstrip("/"))

    recsys = [sys.executable, "-P", "-m", "recsys_cli"]
    roles = {"api": [*recsys, "api", "--host", host, "--port", str(port)], "worker": [*recsys, "worker", "--scheduler"]}
    supervise(roles, os.environ, each_round=each_round)


@click.command()
@address_options
def api(host: str, port: int) -> None:
    """Run only the API."""
    # Requests are too small to gain from BLAS's threads, which then spin and slow the others.
    os.environ |= {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1", "VECLIB_MAXIMUM_THREADS": "1"}
    opening = _role()
    gc.disable()  # loading leaves no garbage to find
    from recsys_api import server
    from recsys_api.app import create_app
    from recsys_workers.broker import connect_workers

    gc.freeze()  # spares the collector the libraries' objects, and requests its pauses
    gc.enable()
    with opening as service:
        if risk := service.store.risk():
            log.warning("%s", risk)
        if (head := service.store.head()).scale and (scale := service.scale(head)) and scale != head.scale:
            service.keep_scale(scale)
        connect_workers(service)
        server.serve(create_app(service), _listen(host, port))


@click.command()
@click.option("--scheduler", "schedules", is_flag=True, help="Be the scheduler too, which spares a process.")
def worker(schedules: bool) -> None:
    """Run only a Celery worker."""
    with _role() as service:
        from recsys_workers.scheduler import scheduling
        from recsys_workers.worker import run_worker

        with scheduling(service) if schedules else contextlib.nullcontext():
            run_worker(service)


@click.command()
def scheduler() -> None:
    """Run only the scheduler."""
    with _role() as service:
        from recsys_workers.scheduler import run_scheduler

        run_scheduler(service)


@click.command()
@click.argument("role", type=click.Choice(["worker", "scheduler"]))
def health(role: str) -> None:
    """Succeed if a process in this role has been heard from lately."""
    with opened() as service:
        if not service.store.is_alive(role):
            raise click.ClickException(f"no {role} has been heard from lately")


def _role() -> contextlib.AbstractContextManager["Service"]:
    from recsys_service.lifeline import exit_with_parent

    exit_with_parent()
    return opened(patient=True)


def _wait_for_port(host: str, port: int, seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with contextlib.suppress(Misconfigured), _listen(host, port):
            return
        time.sleep(0.1)
    _listen(host, port).close()


def _listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error
        raise Misconfigured(f"can't listen on port {port} of {host} ({cause}): change --port or --host") from None


def _answers(host: str, port: int, probe: str) -> bool:
    import http.client

    with contextlib.closing(http.client.HTTPConnection(host, port, timeout=2)) as connection:
        try:
            connection.request("GET", probe)
            return connection.getresponse().status == 200
        except (OSError, http.client.HTTPException):
            return False
