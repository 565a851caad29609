"""Redis and the broker in trouble, and what the service makes of it."""

import random
import shutil
import signal
import time
from datetime import time as TimeOfDay

import pytest
from hiredis import pack_command

from recsys.errors import Misconfigured, Unavailable
from recsys_profiles import keys
from recsys_profiles.connection import Connection
from recsys_profiles.embedded import EmbeddedRedis
from recsys_profiles.jobs import Job, TrainingState
from recsys_profiles.journal import mend_tail
from recsys_service import training
from recsys_service.alerts.routing import try_routing
from recsys_service.callers import OPERATOR
from recsys_service.feedback import add_feedback
from recsys_service.inputs import FeedbackInput, ItemInput
from recsys_service.schedule import reason_to_train, request_training
from recsys_service.service import open_service
from recsys_service.settings import Settings
from recsys_workers.broker import connect_workers
from recsys_workers.scheduler import _clock
from tests.support import RedisServer, train


def click(service, *ids):
    add_feedback(service, [FeedbackInput(user="u", item="a", event="click", id=one) for one in ids], OPERATOR)


@pytest.fixture
def own_redis(tmp_path):
    with RedisServer(tmp_path / "redis") as server:
        yield server


@pytest.mark.parametrize("server", ["on PATH", "bundled"])
def test_a_write_that_is_torn_anywhere_is_whole_when_sent_again(tmp_path, monkeypatch, server):
    if server == "bundled":
        monkeypatch.setenv("PATH", "")
    with open_service(Settings(data_dir=tmp_path / "whole")) as service:
        click(service, "acknowledged")
        [journal] = tmp_path.rglob("*.incr.aof")
        safe = journal.stat().st_size
        click(service, "torn", "torn too")
    for size in random.Random(0).sample(range(safe + 1, journal.stat().st_size), 3):
        shutil.copytree(tmp_path / "whole", copy := tmp_path / str(size))
        next(copy.rglob(journal.name)).write_bytes(journal.read_bytes()[:size])
        with open_service(Settings(data_dir=copy)) as service:
            assert service.store.users.counts() == (1, 1)
            click(service, "acknowledged", "torn", "torn too")
        with open_service(Settings(data_dir=copy)) as service:
            assert service.store.users.counts()[1] == len(service.store.feedback.logs(["u"])[0]) == 3


def test_a_store_that_is_set_back_is_read_anew_though_later_writes_hide_it(own_redis, open_another, connect, tmp_path):
    def restart(copy_from, copy_to):
        own_redis.stop()
        shutil.rmtree(copy_to, ignore_errors=True)
        shutil.copytree(copy_from, copy_to)
        own_redis.start()

    follower, api = open_another(redis_url=own_redis.url), connect(open_another(redis_url=own_redis.url))
    api.post("/items", {"id": "lamp"})
    restart(own_redis.folder, tmp_path / "backup")
    api.post("/items", {"id": "lost"})
    api.put("/users/ann/alerts/lost", {"query": "goat"})
    assert follower.live.view().catalogue.ids == ["lamp", "lost"]
    follower.matcher.catch_up()
    restart(tmp_path / "backup", own_redis.folder)
    api.post("/items", [{"id": "lamp", "audiences": ["trade"]}, {"id": "new"}])
    api.put("/users/bob/alerts/new", {"query": "goat"})
    catalogue = follower.live.view().catalogue
    assert (catalogue.ids, list(catalogue[0].audiences)) == (["lamp", "new"], ["trade"])
    assert [match["user"] for match in try_routing(follower, [ItemInput(id="x", text="goat")])] == ["bob"]


def test_mending_drops_the_open_transaction_and_nothing_else(tmp_path):
    multi, end = pack_command(("MULTI",)), pack_command(("EXEC",))
    lookalike = pack_command(("SET", "key", b"\r\n" + multi))
    whole, torn = multi + lookalike + end + lookalike, multi + lookalike + end
    for size in (0, *range(len(multi), len(torn))):
        (file := tmp_path / "file").write_bytes(whole + torn[:size] + bytes(size % 3))
        mend_tail(file)
        assert file.read_bytes() == whole
    file.write_bytes(damaged := multi + b"noise\r\n" + lookalike)
    mend_tail(file)
    assert file.read_bytes() == damaged


def test_the_draft_of_a_killed_rewrite_is_removed(tmp_path):
    (tmp_path / "redis").mkdir()
    (draft := tmp_path / "redis/temp-rewriteaof-bg-7.aof").write_text("an erased user")
    with EmbeddedRedis(tmp_path):
        assert not draft.exists()


def test_an_erasure_stays_due_until_redis_has_rewritten_its_files(own_redis, open_another):
    service = open_another(redis_url=own_redis.url)
    service.store.users.erase("u")
    own_redis.client.config_set("save", "3600 1")
    own_redis.client.config_set("stop-writes-on-bgsave-error", "no")
    (obstacle := own_redis.folder / "dump.rdb").mkdir()
    assert (train(service).state, bool(service.store.users.unpurged_erasures())) == ("done", True)
    obstacle.rmdir()
    assert (train(service).state, bool(service.store.users.unpurged_erasures())) == ("done", False)


def test_a_server_that_would_evict_receipts_and_leases_is_refused(own_redis, open_another):
    own_redis.client.config_set("maxmemory", "1gb", "maxmemory-policy", "volatile-lru")
    with pytest.raises(Misconfigured, match="noeviction"):
        open_another(redis_url=own_redis.url)


def test_a_server_that_can_lose_its_last_writes_is_named(own_redis, open_another):
    store = open_another(redis_url=own_redis.url).store
    assert "set appendfsync to always" in store.risk()
    own_redis.client.config_set("appendfsync", "always")
    assert store.risk() is None
    own_redis.client.config_set("appendonly", "no", "save", "3600 1")
    assert "set appendonly to yes" in store.risk()


@pytest.mark.parametrize(("outages", "state"), [(2, "done"), (3, "failed")])
def test_a_training_that_meets_an_outage_is_taken_up_again(service, monkeypatch, outages, state):
    read, job = training.read_dataset, request_training(service)

    def read_unless_down(service):
        if service.store.jobs.get(job).attempts <= outages:
            raise Unavailable("Redis can't be reached")
        return read(service)

    monkeypatch.setattr(training, "read_dataset", read_unless_down)
    for _ in range(2):
        with pytest.raises(Unavailable):
            training.run_pending(service)
    training.run_pending(service)
    assert service.store.jobs.get(job).state == state


def test_a_failed_training_is_tried_again_though_nothing_else_is_due():
    now = time.time()
    done = Job("a", "nightly", 0, "done", started=now, trained_on={"feedback": 100})
    failed = Job("b", "damaged snapshot", 0, "failed", finished=now - 3600, error="No space left on device")
    state = TrainingState(last=failed, last_success=done)
    assert reason_to_train(state, {"feedback": 100}, now, TimeOfDay(3)) == "damaged snapshot"


def test_a_broker_that_hangs_fails_no_write(own_redis, open_another, connect, caplog):
    connect_workers(service := open_another(broker_url=own_redis.url))
    api = connect(service)
    own_redis.process.send_signal(signal.SIGSTOP)
    try:
        job = api.post("/train")["job"]
    finally:
        own_redis.process.send_signal(signal.SIGCONT)
    assert api.get(f"/jobs/{job}")["state"] == "queued"
    assert "can't be woken" in caplog.text


def test_a_command_waits_for_a_slot_that_is_half_moved(tmp_path, monkeypatch):
    with RedisServer(tmp_path / "a", range(16383)) as source, RedisServer(tmp_path / "b", [16383]) as target:
        source.client.execute_command("CLUSTER", "MEET", "127.0.0.1", target.port, target.bus_port)
        source.wait_for_cluster()
        target.wait_for_cluster()
        (connection := Connection(source.url)).ask_servers("PING")
        connection.call("MSET", (here := keys.in_shard(0, "here")), 1, (there := keys.in_shard(0, "there")), 2)
        slot = source.client.execute_command("CLUSTER", "KEYSLOT", here)
        old, new = (node.client.execute_command("CLUSTER", "MYID") for node in (source, target))
        target.client.execute_command("CLUSTER", "SETSLOT", slot, "IMPORTING", old)
        source.client.execute_command("CLUSTER", "SETSLOT", slot, "MIGRATING", new)
        source.client.migrate("127.0.0.1", target.port, there, 0, 5000)
        with monkeypatch.context() as patch:
            patch.setattr(time, "sleep", lambda _: source.client.migrate("127.0.0.1", target.port, here, 0, 5000))
            assert connection.call("MGET", here, there) == [b"1", b"2"]
        connection.close()


def test_a_tick_during_an_outage_logs_one_line(own_redis, open_another, caplog):
    with _clock(open_another(redis_url=own_redis.url)) as clock:
        ticker, producer = clock.scheduler, clock.scheduler.producer
        own_redis.stop()
        ticker.apply_entry(ticker.schedule["tick"], producer)
    (record,) = [record for record in caplog.records if record.levelname in ("WARNING", "ERROR")]
    assert record.getMessage().startswith("the workers can't be reached: Error")
    assert "\n" not in record.getMessage()
    assert not record.exc_info
