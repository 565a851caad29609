"""How the service is doing."""

from typing import Any

from recsys.errors import DamagedSnapshot, NotFound
from recsys.snapshot_files import names_in
from recsys_profiles.head import Head
from recsys_profiles.jobs import Job
from recsys_service.fields import format_seconds
from recsys_service.service import Service
from recsys_service.snapshots import SnapshotFolders


def get_status(service: Service) -> dict[str, Any]:
    """As this process serves."""
    live, view = service.live, service.live.view()
    status = _describe(service, view.head, view.snapshot, list(view.models))
    if live.fetch_fault:
        status["problems"].append(f"The snapshot {view.head.snapshot} can't be fetched: {live.fetch_fault}")
    elif view.fault:
        advice = (
            "A training will replace it."
            if status["training"]["waiting"] or status["training"]["running"]
            else "Train again. If that doesn't help, the processes must share the data folder, or RECSYS_SNAPSHOT_URL."
        )
        status["problems"].append(f"The snapshot {view.tried} can't be read ({view.fault}). {advice}")
    if live.is_kept_warm:
        status["backlog"] += view.unanalysed + int(view.snapshot == view.head.snapshot != live.rehearsed)
    return status


def get_stored_status(service: Service) -> dict[str, Any]:
    """The same for a process that serves nothing, and so need load no items or models while the snapshot is sound."""
    head = service.store.head()
    try:
        models = (
            names_in(SnapshotFolders(service.settings, head).path(head.snapshot), "models") if head.snapshot else []
        )
    except DamagedSnapshot:
        return get_status(service)
    return _describe(service, head, head.snapshot, models)


def _describe(service: Service, head: Head, snapshot: str | None, models: list[str]) -> dict[str, Any]:
    store, scale = service.store, service.scale(head)
    (users, feedback), training = store.users.counts(), store.jobs.state()
    problems = [f"The last training failed: {training.last.error}"] if training.last and training.last.error else []
    backlog = int(snapshot != head.snapshot) + store.sources.count_unpolled()
    backlog += store.alerts.state().unrouted + store.alerts.count_stale()
    return {
        "users": users,
        "items": head.items - head.deleted,
        "feedback": feedback,
        "backlog": backlog,
        "rating_scale": str(scale) if scale else None,
        "snapshot": snapshot,
        "models": models,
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
    return vars(job) | {name: format_seconds(getattr(job, name)) for name in ("requested", "started", "finished")}
