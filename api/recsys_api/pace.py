"""Whether a route's calls are quick enough to run on the event loop, where each holds up all others."""

import contextlib
import time
from collections.abc import Callable, Iterator
from typing import TypeVar

Result = TypeVar("Result")

QUICK_SECONDS = 0.004
_BARRED_SECONDS = 2.0


class Pace:
    """Computing and waiting are judged apart.

    In a crowd of threads every call waits for the GIL, so by the clock a route that once went there would never come
    back. Waiting therefore counts only on the loop, and bars the route for a while.
    """

    def __init__(self) -> None:
        self._computing, self._waiting, self._barred_until = QUICK_SECONDS, 0.0, 0.0
        self.calls_in_lane = 0

    @property
    def is_quick(self) -> bool:
        return self._computing < QUICK_SECONDS and not self.is_barred

    @property
    def is_barred(self) -> bool:
        return time.monotonic() < self._barred_until

    @contextlib.contextmanager
    def using_lane(self) -> Iterator[None]:
        self.calls_in_lane += 1
        try:
            yield
        finally:
            self.calls_in_lane -= 1

    def in_thread(self, work: Callable[[], Result]) -> Result:
        started = time.thread_time()
        try:
            return work()
        finally:
            self._computing += (time.thread_time() - started - self._computing) / 8

    def on_loop(self, work: Callable[[], Result]) -> Result:
        waited_before = time.monotonic() - time.thread_time()
        try:
            return self.in_thread(work)
        finally:
            now = time.monotonic()
            self._waiting += (now - time.thread_time() - waited_before - self._waiting) / 16
            if self._waiting > QUICK_SECONDS:
                self._waiting, self._barred_until = 0.0, now + _BARRED_SECONDS
