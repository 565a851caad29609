"""The worker. Its threads only wait and talk to Redis; training gets a process of its own."""

import contextlib
import logging
import os
import subprocess
import sys
import threading
import time
import warnings
from collections.abc import Callable

from celery import signals
from celery.exceptions import SecurityWarning

from recsys.errors import Unavailable
from recsys_service.lifeline import start_child
from recsys_service.schedule import Scheduler, note_false_start
from recsys_service.service import Service
from recsys_workers.broker import HEARTBEAT_SECONDS, QUEUES, connect_workers, wait_for_broker

log = logging.getLogger(__name__)

AT_ONCE = {"tick": 1, "train": 2, "poll": 8, "editions": 1, "route": 1, "deliver": 12}
"""How many of each task a worker runs at once. It has a thread for each, so that no kind can block another."""


def run_worker(service: Service) -> None:
    app, scheduler, stopping = connect_workers(service), Scheduler(service), threading.Event()
    trainers: set[subprocess.Popen[bytes]] = set()

    def tick() -> None:
        scheduler.tick(now := time.time())
        for task, agenda in (("poll", service.store.sources.polls), ("editions", service.store.agenda("editions"))):
            for _ in range(min(agenda.count_due(now), AT_ONCE[task])):
                service.wake(task)
        if service.store.alerts.state().unrouted or service.store.alerts.count_stale():
            service.wake("route")
        if service.store.channels.news.count_due(now) or service.store.channels.turns.count_due(now):
            service.wake("deliver")

    def route() -> None:
        from recsys_service.alerts.routing import route_pending

        route_pending(service, stopping)

    def deliver() -> None:
        from recsys_service.delivery.sending import deliver_due

        deliver_due(service, stopping)

    def poll() -> None:
        from recsys_service.articles.polling import poll_due

        poll_due(service, stopping)

    def editions() -> None:
        from recsys_service.editions import grow_due

        grow_due(service)

    def train() -> None:
        job = (state := service.store.jobs.state()).running or state.waiting
        # Apart, it gives its memory back when done, and running out of memory kills only the training.
        trainers.add(trainer := start_child([sys.executable, "-P", "-m", "recsys_workers.trainer"], os.environ))
        status = trainer.wait()
        trainers.discard(trainer)
        if status:
            log.warning("training ended with status %s", status)
            if job and not stopping.is_set():
                note_false_start(service, job, status)

    def beat() -> None:
        with contextlib.suppress(Unavailable):
            service.store.beat("worker", HEARTBEAT_SECONDS)

    def on_ready(sender: object, **_: object) -> None:
        beat()
        sender.timer.call_repeatedly(HEARTBEAT_SECONDS / 4, beat)  # type: ignore[attr-defined]

    def on_stop(**_: object) -> None:
        stopping.set()
        for trainer in list(trainers):
            trainer.terminate()

    for task in (tick, train, poll, editions, route, deliver):
        app.task(name=f"recsys.{task.__name__}")(_limited(task))
    signals.worker_ready.connect(on_ready)
    signals.worker_shutting_down.connect(on_stop)
    signals.setup_logging.connect(lambda **_: None, weak=False)
    alone = {"without_gossip": True, "without_mingle": True, "without_heartbeat": True}
    threads = sum(AT_ONCE.values()) + 1
    if os.geteuid() == 0:  # Celery's own warning recommends an option that we don't have
        warnings.simplefilter("ignore", SecurityWarning)
        log.warning("recsys is running as root, which it has no need of")
    wait_for_broker(app)
    worker = app.Worker(pool="threads", concurrency=threads, queues=sorted({*QUEUES.values()}), quiet=True, **alone)
    try:
        worker.start()
    finally:
        with contextlib.suppress(Unavailable):
            service.store.fall_silent("worker")
    sys.exit(worker.exitcode)


def _limited(task: Callable[[], None]) -> Callable[[], None]:
    """A call beyond the limit has one of those that are running go round again, which does the same work."""
    places, is_wanted = threading.Semaphore(AT_ONCE[task.__name__]), threading.Event()

    def run() -> None:
        is_wanted.set()
        while is_wanted.is_set() and places.acquire(blocking=False):
            is_wanted.clear()
            try:
                with contextlib.suppress(Unavailable):  # the work stays pending in the store
                    task()
            finally:
                places.release()

    return run
