"""Every user's list, as for a nightly mail."""

import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ProcessPoolExecutor

import orjson
from threadpoolctl import threadpool_limits

from recsys.profiles import user_key
from recsys.threads import cores
from recsys_service import lists
from recsys_service.list_options import ListOptions
from recsys_service.readers import Reader
from recsys_service.service import Service
from recsys_service.settings import Settings

USERS_PER_PROCESS = 2000
"""A process takes as long to start as about this many lists take to make."""

_ENTRIES_AT_ONCE = 20_000
_own_service: Service  # in a process of the pool


def all_lists(service: Service, options: ListOptions, processes: int | None = None) -> Iterator[tuple[int, bytes]]:
    """Batches of JSON Lines, each with how many users it holds. None of the lists is an impression."""
    size = _ENTRIES_AT_ONCE // options.n
    batches = (users[at : at + size] for users in service.store.users.batches() for at in range(0, len(users), size))
    processes = processes or min(cores(), service.store.users.counts()[0] // USERS_PER_PROCESS)
    if processes < 2:
        yield from (_lines(service, users, options) for users in batches)
        return
    # A forked process hangs once its parent has used OpenMP.
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(processes, context, _prepare, (service.settings, service.redis_url)) as pool:
        pending: deque[Future[tuple[int, bytes]]] = deque()
        for users in batches:
            pending.append(pool.submit(_lines_elsewhere, users, options))
            if len(pending) > 2 * processes:  # no further ahead of whoever reads the lines
                yield pending.popleft().result()
        yield from (batch.result() for batch in pending)


def _lines(service: Service, users: Sequence[str], options: ListOptions) -> tuple[int, bytes]:
    stored = service.store.users.all_live(users, options.topic)
    view, lines = service.live.view_with_texts(stored[0].head), []
    for user, own in zip(users, stored, strict=True):
        _, listed = lists.make_list(service, Reader(view, own, user_key(user), knows_hidden=True), options)
        lines.append(orjson.dumps({"user": user} | lists.unrecorded(listed), option=orjson.OPT_APPEND_NEWLINE))
    return len(users), b"".join(lines)


def _prepare(settings: Settings, redis_url: str) -> None:
    global _own_service
    _own_service = Service(settings, redis_url)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent ends the pool
    threading.Thread(target=_end_with_parent, daemon=True).start()
    threadpool_limits(1)


def _end_with_parent() -> None:
    """A pool's process would wait for ever on a parent that was killed."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _lines_elsewhere(users: Sequence[str], options: ListOptions) -> tuple[int, bytes]:
    return _lines(_own_service, users, options)
