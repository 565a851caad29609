"""Celery beat, which only ticks. What is due is decided from the store, so beat needs no memory of its own."""

import contextlib
import os
import signal
import threading
from collections.abc import Iterator

from celery import beat

from recsys.errors import Unavailable
from recsys_service.service import Service
from recsys_workers.broker import HEARTBEAT_SECONDS, TICK_SECONDS, make_celery


def run_scheduler(service: Service) -> None:
    with _heard_until_the_end(service):
        _tick_for_ever(service)


@contextlib.contextmanager
def scheduling(service: Service) -> Iterator[None]:
    """Run it on a thread meanwhile. Should it fail, the process is told to stop, so that it is started again."""

    def tick() -> None:
        try:
            _tick_for_ever(service)
        finally:
            os.kill(os.getpid(), signal.SIGTERM)

    with _heard_until_the_end(service):
        threading.Thread(target=tick, name="scheduler", daemon=True).start()
        yield


def _tick_for_ever(service: Service) -> None:
    class Ticker(beat.Scheduler):  # type: ignore[misc]
        def tick(self, *args: object, **kwargs: object) -> object:
            with contextlib.suppress(Unavailable):
                service.store.beat("scheduler", HEARTBEAT_SECONDS)
            return super().tick(*args, **kwargs)

    app = make_celery(service)
    ticks = {"task": "recsys.tick", "schedule": TICK_SECONDS, "options": {"expires": HEARTBEAT_SECONDS}}
    app.conf.update(beat_schedule={"tick": ticks}, result_expires=None)
    beat.Service(app, scheduler_cls=Ticker, max_interval=TICK_SECONDS).start()


@contextlib.contextmanager
def _heard_until_the_end(service: Service) -> Iterator[None]:
    try:
        yield
    finally:
        with contextlib.suppress(Unavailable):
            service.store.fall_silent("scheduler")
