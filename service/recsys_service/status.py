"""How the service is doing."""

from dataclasses import asdict
from typing import Any

from recsys.errors import NotFound
from recsys_profiles.jobs import Job
from recsys_service.fields import format_seconds
from recsys_service.service import Service


def get_status(service: Service) -> dict[str, Any]:
    store = service.store
    view, (users, feedback), training = service.live.view(), store.users.counts(), store.jobs.state()
    head, scale = view.head, service.scale(view.head)
    problems = []
    if training.last and training.last.error:
        problems.append(f"The last training failed: {training.last.error}")
    if view.snapshot != view.tried:
        problems.append(
            f"The snapshot {head.snapshot} can't be read. Processes must share the data folder, or RECSYS_SNAPSHOT_URL"
            f" ({view.fault})"
        )
    backlog = int(view.snapshot != head.snapshot) + store.sources.count_unpolled()
    backlog += store.alerts.state().unrouted + store.alerts.count_stale()
    if service.live.is_kept_warm:
        backlog += view.unanalysed + int(view.snapshot == head.snapshot != service.live.rehearsed)
    return {
        "users": users,
        "items": head.items - head.deleted,
        "feedback": feedback,
        "backlog": backlog,
        "rating_scale": str(scale) if scale else None,
        "snapshot": view.snapshot,
        "models": list(view.models),
        "training": {role: describe_job(job) if job else None for role, job in vars(training).items()},
        "worker": store.is_alive("worker"),
        "scheduler": store.is_alive("scheduler"),
        "problems": problems,
    }


def get_job(service: Service, job_id: str) -> dict[str, Any]:
    if (job := service.store.jobs.get(job_id)) is None:
        raise NotFound(f"there is no job {job_id!r}")
    return describe_job(job)


def describe_job(job: Job) -> dict[str, Any]:
    return asdict(job) | {name: format_seconds(getattr(job, name)) for name in ("requested", "started", "finished")}
