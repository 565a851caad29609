"""Running training jobs: read the store, fit, check, and publish a snapshot."""

import logging
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from recsys import snapshot
from recsys.errors import RecsysError, Unavailable
from recsys.profiles import Profile
from recsys.training import Plan, Progress, rehearse, train
from recsys_profiles.connection import Refused
from recsys_profiles.jobs import Job
from recsys_profiles.leases import Lease, LeaseLost
from recsys_service.articles.expiry import expire_articles
from recsys_service.datasets import read_dataset, with_texts
from recsys_service.reports import check_pin
from recsys_service.schedule import MAX_ATTEMPTS
from recsys_service.service import Service
from recsys_service.snapshots import SnapshotFolders
from recsys_service.trained import Trained

log = logging.getLogger(__name__)


def run_pending(service: Service) -> None:
    """Run the job that was cut short, and the one that waits. Does nothing if another process is at it."""
    jobs = service.store.jobs
    lease = jobs.lease()
    with lease.held() as ours:
        while ours and (job := (state := jobs.state()).running or state.waiting):
            _run(service, lease, job)


def _run(service: Service, lease: Lease, job: Job) -> None:
    jobs = service.store.jobs
    if job.attempts >= MAX_ATTEMPTS:
        cause = f"training was cut short {job.attempts} times: is the machine out of memory?"
        return jobs.finish(lease, replace(job, state="failed", finished=time.time(), error=cause))
    job = jobs.start(lease, job, time.time())
    head = service.store.open()
    folders = SnapshotFolders(service.settings, head)
    name = folders.new_name()

    def report(share: float, step: str) -> None:
        jobs.report(lease, replace(job, progress=round(share, 3), step=step))

    erasures = service.store.users.unpurged_erasures()
    try:
        is_purged = bool(erasures) and _rewrite_files(service)
        trained_on, findings = _train(service, report, folders.path(name))
        folders.share(name)
    except Exception as error:
        folders.discard(name)  # first, as it may be what has filled the disk
        if isinstance(error, LeaseLost) or (isinstance(error, Unavailable) and job.attempts < MAX_ATTEMPTS):
            raise  # the job was cut short, and is taken up again
        cause = str(error) if isinstance(error, RecsysError) else f"{type(error).__name__}: {error}"
        log.error("training failed: %s", cause, exc_info=not isinstance(error, RecsysError))
        jobs.finish(lease, replace(job, state="failed", finished=time.time(), error=cause))
    else:
        done = replace(job, state="done", progress=1.0, finished=time.time(), trained_on=trained_on)
        oldest = name if erasures else head.oldest_snapshot
        jobs.finish(lease, done, name, findings, oldest)
        service.store.alerts.make_all_stale()
        folders.keep_only(name, None if erasures else _spare(folders, head.snapshot))
        if erasures:
            folders.discard_earlier_stores()
        if erasures and is_purged:
            service.store.users.note_purged(erasures)
        log.info("trained on %s in %.1f s", trained_on, time.time() - (job.started or 0))


def _spare(folders: SnapshotFolders, last: str | None) -> str | None:
    """The newest earlier snapshot that is not known to be damaged."""
    earlier = filter(None, (last, *folders.spares()))
    return next((name for name in earlier if folders.is_away(name) or folders.is_sound(name)), None)


def _rewrite_files(service: Service) -> bool:
    """False if the next training should try again."""
    try:
        if not service.store.rewrite_files():
            log.warning("erased users are still in Redis's files, as it failed to rewrite them: see its log")
            return False
    except Refused as error:  # hosted servers forbid it
        log.warning("erased users stay in Redis's files until it rewrites them: %s", error)
    return True


def _train(service: Service, report: Progress, folder: Path) -> tuple[dict[str, int], dict[str, Any]]:
    """Returns what it trained on, and its report."""
    report(0, "reading the store")
    if pin := service.store.jobs.pin():
        check_pin(pin)
    revision = service.store.head().revision
    data, catalogue = read_dataset(service)
    expire_articles(service, data.interactions, catalogue, time.time())
    report(0.05, "reading the items' words")
    data = with_texts(service, data, catalogue)
    plan = Plan(pin.settings if pin else {}, service.settings.train_seconds)
    fitted = train(data, plan, lambda share, step: report(0.1 + 0.8 * share, step))
    report(0.9, "checking the models")
    snapshot.save(folder, Trained(fitted.models, data.texts, revision, data.item_count))
    busiest = data.profile(int(np.diff(data.starts).argmax())) if len(data.keys) else Profile.liking([])
    rehearse(catalogue, snapshot.load(folder, Trained).models, busiest)
    trained_on = {"users": len(data.keys), "items": data.item_count, "feedback": len(data.feedback.item)}
    return trained_on, fitted.report | {"pinned": pin.job if pin else None}
