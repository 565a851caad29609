"""Keeps the service's roles running on one machine, and stops them together."""

import contextlib
import logging
import os
import signal
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from recsys.errors import Misconfigured
from recsys_profiles.locks import open_lock, try_lock
from recsys_service.lifeline import start_child

log = logging.getLogger(__name__)

ROUND_SECONDS = 0.2
STOP_SECONDS = 10.0
STEADY_SECONDS = 20.0  # a role that lasts this long has started properly; imports alone can take several seconds
LONGEST_PAUSE_SECONDS = 10.0
FALSE_STARTS = 3
DYING_SECONDS = 2.0


def supervise(
    roles: Mapping[str, Sequence[str]],
    env: Mapping[str, str],
    *,
    each_round: Callable[[], object],
) -> None:
    """Run each role's command, again whenever it ends, until SIGTERM, SIGINT or SIGHUP. Call from the main thread.

    `each_round` is called about five times a second. Whatever it raises is passed on, once the roles have stopped.
    The roles start in order, one to a round, so that the first has a core to itself.
    """
    running = [_Role(name, command, env) for name, command in roles.items()]
    with _StopSignals() as stop:
        try:
            begun = 0
            while not stop.requested:
                begun = min(begun + 1, len(running))
                for role in running[:begun]:
                    role.tend()
                stop.run_unless_requested(each_round)
                stop.run_unless_requested(lambda: time.sleep(ROUND_SECONDS))
        finally:
            for role in running:
                role.ask_to_stop()
            deadline = time.monotonic() + STOP_SECONDS
            for role in running:
                role.end_by(deadline)


@contextlib.contextmanager
def only_server(data_dir: Path) -> Iterator[bool]:
    """Refuse to be the second `recsys serve` on a data folder. Yields whether the one before was killed."""
    try:
        data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock = open_lock(data_dir / "serve.lock")
    except OSError as error:
        raise Misconfigured(f"The data folder {data_dir} can't be used: {error}") from error
    with lock:
        is_free, holder = try_lock(lock), lock.read().decode(errors="replace")
        if not is_free:
            raise Misconfigured(
                f"recsys is already serving {data_dir} (process {holder or 'unknown'}). "
                "Stop it first, or name another folder in RECSYS_DATA_DIR (for a demo, in --data-dir)."
            )
        with contextlib.suppress(OSError):  # the number is a courtesy, and the disk may be full
            lock.truncate(lock.seek(0))
            lock.write(str(os.getpid()).encode())
        try:
            yield bool(holder)
        finally:
            with contextlib.suppress(OSError):
                lock.truncate(0)


class _Role:
    def __init__(self, name: str, command: Sequence[str], env: Mapping[str, str]) -> None:
        self.name, self.command, self.env = name, command, env
        self.process: subprocess.Popen[bytes] | None = None
        self.started_at = self.due_at = self.pause = 0.0
        self.false_starts = 0
        self.has_run_properly = False

    def tend(self) -> None:
        now = time.monotonic()
        if self.process and (status := self.process.poll()) is not None:
            self.end_by(now)
            self._plan_restart(status, now)
        if not self.process and now >= self.due_at:
            try:
                # A session of its own: Ctrl-C reaches only the supervisor, and one signal finds all its descendants.
                self.process = start_child(self.command, self.env, stdin=subprocess.DEVNULL, start_new_session=True)
            except OSError as error:
                self._plan_restart(error, now)
            self.started_at = now

    def _plan_restart(self, cause: int | OSError, now: float) -> None:
        if isinstance(cause, OSError):
            how = str(cause)
        else:
            how = f"exit status {cause}" if cause >= 0 else f"signal {-cause}"
            if now - self.started_at >= STEADY_SECONDS:
                self.has_run_properly, self.pause = True, 0.0
        killed_from_outside = cause in (-signal.SIGKILL, -signal.SIGTERM)
        if not self.has_run_properly and not killed_from_outside:
            self.false_starts += 1
            if self.false_starts >= FALSE_STARTS:
                raise Misconfigured(f"The {self.name} can't start: it stopped at once, {FALSE_STARTS} times ({how}).")
        log.warning("The %s stopped (%s); starting it again in %.1f s", self.name, how, self.pause)
        self.due_at = now + self.pause
        self.pause = min(max(2 * self.pause, ROUND_SECONDS), LONGEST_PAUSE_SECONDS)

    def ask_to_stop(self) -> None:
        if self.process:
            self.process.terminate()  # the role alone, so that it can stop its own children in order

    def end_by(self, deadline: float) -> None:
        """Wait for the role until the deadline, then kill what is left of it and its descendants."""
        if not self.process:
            return
        try:
            self.process.wait(max(0, deadline - time.monotonic()))
        except subprocess.TimeoutExpired:
            log.warning("The %s did not stop in time; killing it", self.name)
        with contextlib.suppress(ProcessLookupError, PermissionError):  # macOS gives the latter for a group of zombies
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        # A killed training holds its claim on the embedded Redis until its memory is freed, and Redis would stay up.
        deadline = time.monotonic() + DYING_SECONDS
        with contextlib.suppress(ProcessLookupError, PermissionError):
            while time.monotonic() < deadline:
                with contextlib.suppress(ChildProcessError):  # as a container's first process, we inherit the orphans
                    os.waitpid(-self.process.pid, os.WNOHANG)
                os.killpg(self.process.pid, 0)
                time.sleep(0.02)
        self.process = None


class _Interrupted(BaseException):
    pass


class _StopSignals:
    """Notes a signal to stop. It cuts short a wait, such as for Redis to load, but never a role's start or stop."""

    def __init__(self) -> None:
        self.requested = self._may_interrupt = False

    def __enter__(self) -> "_StopSignals":
        numbers = [signal.SIGTERM, signal.SIGINT]
        if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as it is under nohup
            numbers.append(signal.SIGHUP)
        self._previous = {number: signal.signal(number, self._on_signal) for number in numbers}
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._previous.items():
            signal.signal(number, handler)

    def run_unless_requested(self, work: Callable[[], object]) -> None:
        with contextlib.suppress(_Interrupted):
            try:
                self._may_interrupt = True
                if not self.requested:
                    work()
            finally:
                self._may_interrupt = False

    def _on_signal(self, *_: object) -> None:
        self.requested = True
        if self._may_interrupt:
            self._may_interrupt = False
            raise _Interrupted
