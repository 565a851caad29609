"""When to train."""

import time
from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime, timedelta
from datetime import time as TimeOfDay

from recsys.errors import Misconfigured
from recsys_profiles.jobs import Job, TrainingState
from recsys_service.service import Service

RETRY_SECONDS = 15 * 60
PATIENCE_SECONDS = 60
MAX_ATTEMPTS = 3


def request_training(service: Service, reason: str = "asked for") -> str:
    """The id of a job that will read all that has been accepted so far."""
    job = service.store.jobs.request(reason, time.time())
    service.wake("train")
    return job


def note_false_start(service: Service, job: Job, status: int) -> None:
    """A training's process has failed. If that was before it took up this job, it counts as an attempt all the same."""
    jobs, cause = service.store.jobs, f"the training's process ended with status {status}: see the worker's log"
    try:
        service.check()
    except Misconfigured as error:
        cause = str(error)
    with (lease := jobs.lease()).held() as ours:
        if ours and jobs.get(job.id) == job:
            job = jobs.start(lease, job, time.time())
            if job.attempts >= MAX_ATTEMPTS:
                jobs.finish(lease, replace(job, state="failed", finished=time.time(), error=cause))


def last_night(now: float, train_at: TimeOfDay) -> float:
    """The latest moment, up to now, at which the local clock showed `train_at`."""
    today = datetime.fromtimestamp(now).astimezone(train_at.tzinfo).date()
    moments = (datetime.combine(today - timedelta(days), train_at).timestamp() for days in range(3))
    return next(moment for moment in moments if moment <= now)


def reason_to_train(state: TrainingState, size: Mapping[str, int], now: float, train_at: TimeOfDay) -> str | None:
    """Looks at what has been done rather than at the clock alone, so that a missed night is caught up."""
    last, success = state.last, state.last_success
    if state.waiting or state.running or (last and last.error and now - (last.finished or 0) < RETRY_SECONDS):
        return None
    if success is None:
        return "first data" if any(size.values()) else None
    if (success.started or 0) < last_night(now, train_at):
        return "nightly"
    if any(count >= max(2 * success.trained_on[name], 1) for name, count in size.items()):
        return "the store has doubled"
    return last.reason if last and last.error else None


class Scheduler:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._size: Mapping[str, int] = {}
        self._due_since: float | None = None

    def tick(self, now: float) -> None:
        """Ask for a training that is due, and wake a worker for one that nobody is running."""
        store = self._service.store
        state, size = store.jobs.state(), {"feedback": store.users.counts()[1], "items": store.head().items}
        reason = reason_to_train(state, size, now, self._service.settings.train_at)
        self._due_since = (self._due_since or now) if reason else None
        # A store that grew since the last tick is probably in the middle of an import.
        is_still, self._size = size == self._size, size
        if reason and (is_still or now - (self._due_since or now) >= PATIENCE_SECONDS):
            request_training(self._service, reason)
        elif (state.waiting or state.running) and not store.jobs.lease().is_taken():
            self._service.wake("train")
