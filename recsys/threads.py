"""Sharing a training's work among threads, which pays wherever the work releases the GIL."""

import os
import threading
import weakref
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Generic, TypeVar

import numpy as np
from threadpoolctl import threadpool_limits

from recsys.arrays import Ints

Result = TypeVar("Result")

_SMALLEST_PART = 5000  # entries, which take longer than a thread does to start
_MOST_PARTS = 16


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def on_all_cores(starts: Ints, work: Callable[[int, int], Result]) -> list[Result]:
    """Call `work(first, end)` on all cores, for stretches of a sparse matrix's rows that have about as many entries."""
    count = min(_MOST_PARTS, int(starts[-1]) // _SMALLEST_PART)  # not by the cores, or they would change the rounding
    if count < 2:
        return [work(0, len(starts) - 1)]
    ends = [0, *starts.searchsorted(np.arange(1, count) * starts[-1] // count).tolist(), len(starts) - 1]
    with ThreadPoolExecutor(cores()) as pool:
        return list(pool.map(work, ends, ends[1:]))


@contextmanager
def second_thread() -> Iterator[Executor]:
    """Each of the two gets half of the cores for its matrix products, as BLAS's threads spin while they wait."""
    import scipy.linalg  # noqa: F401 (it has a BLAS of its own, and only what is loaded can be limited)

    beside = ThreadPoolExecutor(1)
    with threadpool_limits(max(cores() // 2, 1), "blas"):
        try:
            yield beside
        finally:
            beside.shutdown(wait=False, cancel_futures=True)  # a training that is stopped must not wait for a long fit


class Task(Generic[Result]):
    """Work that waits in the second thread's queue. Whoever needs it before its turn does it instead."""

    def __init__(self, beside: Executor | None, work: Callable[[], Result]) -> None:
        self._lock, self._work = threading.Lock(), [work]
        if beside:
            beside.submit(_do_if_wanted, weakref.ref(self))

    def result(self) -> Result:
        with self._lock:
            if self._work:
                self._result = self._work[0]()
                self._work.clear()  # and with it what the work was given
        return self._result


def _do_if_wanted(reference: "weakref.ref[Task[Result]]") -> None:
    """The queue doesn't keep a task that nobody holds any more, nor its result."""
    if task := reference():
        task.result()


def results(tasks: Sequence[Task[Result]], progress: Callable[[float], None] = lambda share: None) -> list[Result]:
    """This thread joins in, from the other end of the queue."""
    for done, task in enumerate(reversed(tasks)):
        progress(done / len(tasks))
        task.result()
    return [task.result() for task in tasks]
