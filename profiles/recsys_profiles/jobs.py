"""Training jobs, their reports and pinned settings. At most one job waits and one runs; both outlive any process."""

import secrets
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal

import orjson

from recsys_profiles import keys
from recsys_profiles.connection import Connection, Script, as_dict
from recsys_profiles.fields import Fields
from recsys_profiles.leases import Lease

KEPT_JOBS = 200

_REQUEST = Script.named("request_job")
_REPORTS, _PIN = keys.JOBS + ":reports", keys.JOBS + ":pin"


@dataclass(frozen=True)
class Job:
    """Times are Unix seconds."""

    id: str
    reason: str
    requested: float
    state: Literal["queued", "running", "done", "failed"] = "queued"
    progress: float = 0.0
    step: str | None = None
    attempts: int = 0
    started: float | None = None
    finished: float | None = None
    error: str | None = None
    trained_on: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class TrainingState:
    waiting: Job | None = None
    running: Job | None = None  # or cut short, if nobody holds the lease
    last: Job | None = None
    last_success: Job | None = None


@dataclass(frozen=True)
class Pin:
    """Holds the settings themselves, since it outlives the report that they came from."""

    job: str
    settings: dict[str, dict[str, Any]]
    since: float


class Jobs:
    def __init__(self, redis: Connection) -> None:
        self._redis = redis

    def lease(self) -> Lease:
        return Lease(self._redis, "training")

    def request(self, reason: str, now: float) -> str:
        """The id of a job that has not yet started to read."""
        job = Job(secrets.token_hex(8), reason, now)
        waiting = orjson.loads(self._redis.call(*_REQUEST([keys.JOBS, keys.TRAINING], job.id, orjson.dumps(job))))
        return str(waiting)

    def get(self, job: str) -> Job | None:
        return _parse(self._redis.call("HGET", keys.JOBS, job))

    def recent(self) -> list[Job]:
        jobs = [Job(**orjson.loads(job)) for job in self._redis.call("HVALS", keys.JOBS)]
        return sorted(jobs, key=lambda job: -job.requested)

    def state(self) -> TrainingState:
        ids = as_dict(self._redis.call("HGETALL", keys.TRAINING))
        jobs = self._redis.send([("HGET", keys.JOBS, orjson.loads(job)) for job in ids.values()])
        return TrainingState(**dict(zip(ids, map(_parse, jobs), strict=True)))

    def reports(self, jobs: Sequence[str]) -> list[dict[str, Any] | None]:
        return [
            report and orjson.loads(report) for report in self._redis.send([("HGET", _REPORTS, one) for one in jobs])
        ]

    def pin(self) -> Pin | None:
        pin = self._redis.call("GET", _PIN)
        return Pin(**orjson.loads(pin)) if pin else None

    def set_pin(self, pin: Pin | None) -> None:
        self._redis.send([("SET", _PIN, orjson.dumps(pin)) if pin else ("DEL", _PIN)])

    def start(self, lease: Lease, job: Job, now: float) -> Job:
        roles: dict[str, Any] = {"running": job.id} | ({"waiting": None} if job.state == "queued" else {})
        job = replace(job, state="running", started=now, attempts=job.attempts + 1)
        lease.write({keys.JOBS: {job.id: asdict(job)}, keys.TRAINING: roles})
        return job

    def report(self, lease: Lease, job: Job) -> None:
        lease.write({keys.JOBS: {job.id: asdict(job)}})

    def publish(self, lease: Lease, snapshot: str) -> None:
        """Put a snapshot that no job has made into service."""
        lease.write({keys.HEAD: {"snapshot": snapshot}})

    def finish(
        self,
        lease: Lease,
        job: Job,
        snapshot: str | None = None,
        report: Fields | None = None,
        oldest: str | None = None,
    ) -> None:
        """Record how the job ended and, in one step, put its snapshot into service and withdraw any before `oldest`."""
        forgotten = dict.fromkeys(self._outdated(self.recent()))
        roles = {"running": None, "last": job.id} | ({"last_success": job.id} if snapshot else {})
        head = {"snapshot": snapshot, "oldest_snapshot": oldest} if snapshot else {}
        jobs, reports = forgotten | {job.id: asdict(job)}, forgotten | {job.id: report}
        lease.write({keys.JOBS: jobs, _REPORTS: reports, keys.TRAINING: roles, keys.HEAD: head})

    @staticmethod
    def _outdated(jobs: Sequence[Job]) -> list[str]:
        last_success = next((job for job in jobs if job.state == "done"), None)
        return [job.id for job in jobs[KEPT_JOBS:] if job is not last_success and job.state != "queued"]


def _parse(job: bytes | None) -> Job | None:
    return Job(**orjson.loads(job)) if job else None
