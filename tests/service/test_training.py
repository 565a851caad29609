import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from datetime import time as TimeOfDay

import pytest

from recsys.collaborative.popular import Popular
from recsys.scale import Scale
from recsys_profiles import keys
from recsys_profiles.jobs import Job, TrainingState
from recsys_profiles.leases import LeaseLost
from recsys_service.schedule import Scheduler, last_night, note_false_start, reason_to_train, request_training
from recsys_service.training import run_pending
from tests.support import train


@pytest.fixture
def in_berlin(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "Europe/Berlin")
        time.tzset()
        yield lambda text: datetime.fromisoformat(text).timestamp()
    time.tzset()


@pytest.mark.parametrize(
    "feedback",
    [[], [{"user": "u", "item": "a", "event": "view"}], [{"user": n, "item": n, "rating": 1} for n in range(5)]],
)
def test_empty_or_sparse_data_trains(service, api, feedback):
    api.post("/feedback", feedback)
    assert train(service).state == "done"
    assert len(api.top("nobody")) == len(feedback)


def test_a_failed_run_leaves_the_last_snapshot_in_service(service, shop, monkeypatch):
    before, top = shop.get("/status"), shop.top("space-fan0")
    monkeypatch.setattr(Popular, "fit", lambda *_: 1 / 0)
    assert shop.get(f"/jobs/{train(service).id}")["state"] == "failed"
    after = shop.get("/status")
    assert (after["snapshot"], shop.top("space-fan0")) == (before["snapshot"], top)
    assert "ZeroDivisionError" in after["problems"][0]
    monkeypatch.undo()
    train(service)
    assert shop.get("/status")["problems"] == []


def test_no_request_fails_while_snapshots_come_and_go(service, shop):
    with ThreadPoolExecutor(1) as pool:
        training = pool.submit(lambda: [train(service).state for _ in range(4)])
        while not training.done():
            assert len(shop.top("space-fan0")) == 10
    assert training.result() == ["done"] * 4
    assert len(list(service.settings.data_dir.glob("snapshots/*/*"))) == 2


def test_a_damaged_snapshot_gives_way_to_the_one_before_and_is_made_again(service, shop, open_another, connect):
    good = service.store.head().snapshot
    service.store.jobs.request("test", 0)
    run_pending(service)
    array = max(
        service.settings.data_dir.glob(f"snapshots/*/{service.store.head().snapshot}/*.npy"),
        key=lambda file: file.stat().st_size,
    )
    with array.open("r+b") as file:
        file.seek(-8, 2)
        file.write(b"\x7f" * 8)
    other = connect(open_another())
    status = other.get("/status")
    assert (status["snapshot"], status["backlog"]) == (good, 1)
    run_pending(service)
    assert other.wait_until_settled()
    kept = {folder.name for folder in service.settings.data_dir.glob("snapshots/*/*")}
    assert kept == {good, service.store.head().snapshot}


def test_only_the_holder_of_the_lease_trains_and_publishes(service, raw_redis):
    jobs, job = service.store.jobs, request_training(service)
    assert request_training(service) == job
    with (lease := jobs.lease()).held():
        run_pending(service)
        assert jobs.get(job).state == "queued"
        started = jobs.start(lease, jobs.get(job), 0)
        later = request_training(service)
        raw_redis.delete(keys.lease("training"))
        run_pending(service)
        with pytest.raises(LeaseLost):
            jobs.finish(lease, started, "stale")
    assert [(jobs.get(one).state, jobs.get(one).attempts) for one in (job, later)] == [("done", 2), ("done", 1)]


def test_a_job_that_keeps_killing_its_process_is_given_up(service):
    jobs, job = service.store.jobs, request_training(service)
    for _ in range(3):
        with (lease := jobs.lease()).held():
            jobs.start(lease, jobs.get(job), 0)
    run_pending(service)
    assert "cut short" in jobs.get(job).error


def test_a_job_whose_process_cannot_open_the_store_fails_with_the_cause(service):
    jobs, job = service.store.jobs, request_training(service)
    service.store.set_scale(Scale(1, 10))
    for _ in range(3):
        assert jobs.get(job).error is None
        note_false_start(service, before := jobs.get(job), 1)
        note_false_start(service, before, 1)  # as from a second worker
    assert "RECSYS_RATING_SCALE=1..5" in jobs.state().last.error


def test_the_first_training_waits_for_the_import_to_pause(service, api):
    scheduler, jobs = Scheduler(service), service.store.jobs
    for item in "ab":
        api.post("/feedback", {"user": "u", "item": item, "rating": 3})
        scheduler.tick(time.time())
        assert jobs.state().waiting is None
    scheduler.tick(time.time())
    assert jobs.state().waiting.reason == "first data"


@pytest.mark.parametrize(
    ("trained", "now", "feedback", "reason"),
    [
        ("2026-05-01 03:00", "2026-05-02 02:59", 199, None),
        ("2026-05-01 03:00", "2026-05-02 03:00", 100, "nightly"),
        ("2026-05-01 03:00", "2026-05-04 14:00", 100, "nightly"),
        ("2026-05-01 03:00", "2026-05-01 14:00", 200, "the store has doubled"),
    ],
)
def test_what_is_due(in_berlin, trained, now, feedback, reason):
    done = Job("a", "", 0, "done", started=in_berlin(trained), trained_on={"feedback": 100})
    state, size = TrainingState(last=done, last_success=done), {"feedback": feedback}
    assert reason_to_train(state, size, in_berlin(now), TimeOfDay(3)) == reason
    failed = Job("b", "", 0, "failed", finished=in_berlin(now) - 60, error="no")
    assert reason_to_train(TrainingState(last=failed, last_success=done), size, in_berlin(now), TimeOfDay(3)) is None


@pytest.mark.parametrize("day", ["2026-03-28", "2026-10-24"])
def test_a_night_comes_once_when_the_clocks_change(in_berlin, day):
    start = in_berlin(f"{day} 12:00")
    assert len({last_night(start + minutes * 60, TimeOfDay(2, 30)) for minutes in range(0, 48 * 60, 10)}) == 3
