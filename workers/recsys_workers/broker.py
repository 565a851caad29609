"""Celery's configuration. A message only wakes a worker: the work is in the store, so it may be lost or repeated."""

import logging
import time
from urllib.parse import parse_qs, urlsplit

from celery import Celery
from kombu.exceptions import KombuError

from recsys.errors import Misconfigured
from recsys_profiles.server import read_url
from recsys_service.service import Service
from recsys_service.setting_types import alternatives

log = logging.getLogger(__name__)

TICK_SECONDS = 5
HEARTBEAT_SECONDS = 4 * TICK_SECONDS
QUEUES = {
    "tick": "ticks",
    "train": "training",
    "poll": "polling",
    "editions": "polling",
    "route": "routing",
    "deliver": "delivery",
}


def make_celery(service: Service) -> Celery:
    app = Celery("recsys", set_as_current=False)
    broker = service.settings.broker_url
    if not broker and service.store.is_cluster:
        raise Misconfigured("Celery can't use a Redis Cluster: set RECSYS_BROKER_URL to a Redis server of its own")
    for one in alternatives(broker) if broker else ():
        if one.startswith(("redis://", "rediss://")):
            read_url(one, "RECSYS_BROKER_URL")
    app.conf.update(
        broker_read_url=(url := _as_broker_url(broker.get_secret_value() if broker else service.redis_url)),
        broker_write_url=url,
        broker_transport_options={
            "global_keyprefix": "recsys-broker:",
            "socket_connect_timeout": 1,
            "socket_timeout": 2,  # unset, a broker that hangs holds up every request that wakes a worker
            "ack_emulation": False,  # it makes taking a message a write, which a full Redis refuses
        },
        broker_connection_max_retries=None,
        task_ignore_result=True,
        task_publish_retry_policy={"max_retries": 1, "interval_start": 0},
        task_routes={f"recsys.{task}": {"queue": queue} for task, queue in QUEUES.items()},
        task_default_queue=QUEUES["tick"],
        worker_enable_remote_control=False,
        worker_hijack_root_logger=False,
        worker_redirect_stdouts=False,
        worker_prefetch_multiplier=0,
    )
    return app


def connect_workers(service: Service) -> Celery:
    """From here on, the service wakes a worker as soon as there is work."""
    app = make_celery(service)

    def wake(task: str) -> None:
        try:
            app.send_task(f"recsys.{task}")
        except KombuError as error:
            log.warning("the workers can't be woken now, and will find the work by themselves: %s", error)

    service.wake = wake
    return app


def wait_for_broker(app: Celery) -> None:
    """A worker waits for a broker that is down, but exits if one that is full refuses to declare its queues."""
    while True:
        try:
            app.send_task("recsys.tick")
            return
        except KombuError as error:
            log.warning("waiting for the broker: %s", error)
            time.sleep(2)


def _as_broker_url(url: str) -> str:
    """Celery spells a socket differently from redis-py, and doesn't check a server's certificate unless told to."""
    parts = urlsplit(url)
    query = parse_qs(parts.query)
    if parts.scheme == "unix":
        return f"redis+socket://{parts.netloc}{parts.path}?virtual_host={query.get('db', ['0'])[0]}"
    if parts.scheme == "rediss" and "ssl_cert_reqs" not in query:
        return f"{url}{'&' if query else '?'}ssl_cert_reqs=required"
    return url
