"""Celery beat, which only ticks. What is due is decided from the store, so beat needs no memory of its own."""

import contextlib
import logging
import os
import signal
import sys
import threading
from collections.abc import Iterator

from celery import beat

from recsys.errors import Unavailable
from recsys_service.service import Service
from recsys_workers.broker import HEARTBEAT_SECONDS, TICK_SECONDS, make_celery

log = logging.getLogger(__name__)


def run_scheduler(service: Service) -> None:
    with _clock(service) as clock:
        clock.start()


@contextlib.contextmanager
def scheduling(service: Service) -> Iterator[None]:
    """Run it on a thread meanwhile. Should it fail, the process stops and fails too, so that it is started again."""
    failed = threading.Event()

    def tick(clock: beat.Service) -> None:
        try:
            clock.start()
        except Exception:
            log.exception("the scheduler failed")
            failed.set()
            os.kill(os.getpid(), signal.SIGTERM)

    try:
        with _clock(service) as clock:
            threading.Thread(target=tick, args=(clock,), name="scheduler", daemon=True).start()
            yield
    finally:
        if failed.is_set():
            sys.exit(1)


@contextlib.contextmanager
def _clock(service: Service) -> Iterator[beat.Service]:
    class Ticker(beat.Scheduler):  # type: ignore[misc]
        def tick(self, *args: object, **kwargs: object) -> object:
            with contextlib.suppress(Unavailable):
                service.store.beat("scheduler", HEARTBEAT_SECONDS)
            return super().tick(*args, **kwargs)

        def apply_async(self, *args: object, **kwargs: object) -> None:
            """Celery would log two tracebacks for each tick of an outage."""
            try:
                super().apply_async(*args, **kwargs)
            except beat.SchedulingError as error:
                log.warning("the workers can't be reached: %s", error.__context__)

    app = make_celery(service)
    ticks = {"task": "recsys.tick", "schedule": TICK_SECONDS, "options": {"expires": HEARTBEAT_SECONDS}}
    app.conf.update(beat_schedule={"tick": ticks}, result_expires=None)
    clock = beat.Service(app, scheduler_cls=Ticker, max_interval=TICK_SECONDS)
    try:
        yield clock
    finally:
        clock.stop()
        with contextlib.suppress(Unavailable):
            service.store.fall_silent("scheduler")
