"""Snapshots that are lost, damaged or out of reach, and what an erasure leaves in a bucket."""

import shutil

import httpx
import pytest

from recsys import snapshot
from recsys.content.texts import NO_TEXTS
from recsys_service import training, warming
from recsys_service.live import DAMAGED
from recsys_service.snapshots import SnapshotFolders
from recsys_service.status import get_stored_status
from recsys_service.trained import Trained
from tests.support import train, wait_for

URL = "s3://models/recsys"


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    def save_no_models(service, report, folder):
        snapshot.save(folder, Trained({}, NO_TEXTS, 0, 0))
        return {}, {}

    monkeypatch.setattr(training, "_train", save_no_models)
    monkeypatch.setattr(warming, "rehearse", lambda *_: None)
    monkeypatch.setattr(warming, "ROUND_SECONDS", 0.02)


@pytest.fixture
def worker(bucket, open_another):
    return open_another(snapshot_url=URL)


def publish(service):
    assert train(service).state == "done"
    return service.store.head().snapshot


def folders(service):
    return SnapshotFolders(service.settings, service.store.head())


def test_a_bucket_out_of_reach_is_reported_and_a_local_snapshot_serves_until_it_is_withdrawn(
    worker, open_another, connect, tmp_path, caplog
):
    old = publish(worker)
    open_another(data_dir=tmp_path / "api", snapshot_url=URL).live.view()
    publish(worker)
    api = connect(service := open_another(data_dir=tmp_path / "api", snapshot_url="s3://mistyped/recsys"))
    assert "RECSYS_SNAPSHOT_URL" in wait_for(lambda: api.get("/status")["problems"])[0]
    assert api.get("/status")["snapshot"] == old

    worker.store.users.erase("ann")
    publish(worker)
    assert api.get("/status")["snapshot"] is None
    wait_for(lambda: not folders(service).newest_first())
    assert caplog.text.count("can't be fetched") == 1

    service.settings = service.settings.model_copy(update={"snapshot_url": URL})
    api.wait_until_settled()
    assert (api.get("/status")["problems"], worker.store.jobs.state().waiting) == ([], None)


def test_a_damaged_copy_is_fetched_again(worker, open_another, connect):
    name = publish(worker)
    manifest = folders(worker).path(name) / "manifest.json"
    manifest.write_text("{")
    assert get_stored_status(worker)["snapshot"] == name
    manifest.write_text("{")
    connect(open_another(snapshot_url=URL)).wait_until_settled()
    assert worker.store.jobs.state().waiting is None


def test_a_snapshot_that_is_damaged_in_the_bucket_costs_no_machine_its_spare(worker, open_another, tmp_path):
    good = publish(worker)
    open_another(data_dir=tmp_path / "api", snapshot_url=URL).live.view()
    (folders(worker).path(damaged := publish(worker)) / "manifest.json").write_text("{")
    folders(worker).share(damaged)
    assert open_another(data_dir=tmp_path / "api", snapshot_url=URL).live.view().snapshot == good


def test_every_loss_is_repaired_but_a_folder_that_is_not_shared_only_once(service, open_another, connect, tmp_path):
    jobs = service.store.jobs
    publish(service)
    for _ in range(2):
        shutil.rmtree(service.settings.data_dir / "snapshots")
        api = connect(open_another())
        assert wait_for(lambda: jobs.state().waiting).reason == DAMAGED
        assert "A training will replace it" in api.get("/status")["problems"][0]
        training.run_pending(service)
        api.wait_until_settled()

    apart = connect(open_another(data_dir=tmp_path / "apart"))
    wait_for(lambda: jobs.state().waiting)
    training.run_pending(service)
    assert "must share the data folder" in apart.get("/status")["problems"][0]
    assert get_stored_status(open_another(data_dir=tmp_path / "apart"))["problems"]
    assert jobs.state().waiting is None


def test_an_erasure_names_an_earlier_store_in_the_bucket_and_leaves_it_there(worker, bucket, raw_redis, caplog):
    earlier, store = publish(worker), worker.store.head().store
    raw_redis.flushall()
    worker.store.users.erase("ann")
    publish(worker)
    assert earlier in httpx.get(bucket, trust_env=False).text
    assert not list(worker.settings.data_dir.glob(f"snapshots/{store}"))
    assert f"{URL}/{store} may hold erased users" in caplog.text


@pytest.mark.parametrize(
    ("given", "cause"),
    [({"AWS_ALLOW_HTTP": None}, "AWS_ALLOW_HTTP=true"), ({"RECSYS_SNAPSHOT_URL": "s3://mistyped"}, "can't be used")],
)
@pytest.mark.filterwarnings("error::pytest.PytestUnhandledThreadExceptionWarning")
def test_a_bucket_that_is_set_up_wrongly_fails_a_training_in_plain_words(bucket, run, caplog, given, cause):
    assert cause in run("train", succeeds=False, **{"RECSYS_SNAPSHOT_URL": URL} | given)
    assert "Traceback" not in caplog.text
