import signal
from concurrent.futures import ThreadPoolExecutor
from threading import Event, Semaphore

import pytest

from recsys.profiles import Profile
from recsys_api import pace
from recsys_profiles.attempts import Attempts, is_hurried
from recsys_service import live
from recsys_service.readers import LONG_HISTORY
from tests.support import RedisServer, train, wait_for


def test_a_paused_redis_holds_up_only_its_callers_and_a_write_counts_once(open_another, connect, tmp_path, monkeypatch):
    monkeypatch.setattr(pace, "QUICK_SECONDS", 1e9)
    with RedisServer(tmp_path) as redis, ThreadPoolExecutor() as threads:
        service = open_another(redis_url=redis.url)
        api, click = connect(service), {"user": "u", "item": "a", "event": "click"}
        api.post("/feedback", click)
        view, add, writes = service.live.view(), service.store.feedback.add, []

        def pause_and_add(*arguments):
            redis.process.send_signal(signal.SIGSTOP)
            writes.append(arguments)
            return add(*arguments)

        monkeypatch.setattr(service.live, "just_checked", lambda: view)
        monkeypatch.setattr(service.store.feedback, "add", pause_and_add)
        try:
            reply = threads.submit(api.post, "/feedback", click)
            wait_for(lambda: len(writes) == 2 or reply.done())
            assert api.http.get("/healthz").is_success
            assert not reply.done()
        finally:
            redis.process.send_signal(signal.SIGCONT)
        assert reply.result()["new"] == 1
        assert len(api.feedback("u")) == 2


@pytest.mark.parametrize("quick_seconds", [1e9, 0], ids=["on the loop", "in the lane"])
def test_long_histories_hold_up_nobody_else(service, connect, monkeypatch, quick_seconds):
    api, began, may_end, summarise = connect(service), Semaphore(0), Event(), Profile.of
    api.post("/feedback", [{"user": "bot", "item": item % 50, "event": "view"} for item in range(LONG_HISTORY + 1)])
    api.post("/feedback", {"user": "ann", "item": "a", "event": "click"})

    def slow_if_long(feedback, *arguments):
        if len(feedback.item) > LONG_HISTORY:
            began.release()
            may_end.wait(10)
        return summarise(feedback, *arguments)

    monkeypatch.setattr(pace, "QUICK_SECONDS", quick_seconds)
    monkeypatch.setattr(Profile, "of", slow_if_long)
    with ThreadPoolExecutor() as threads:
        own = [threads.submit(api.top, "bot") for _ in range(3)]
        assert all(began.acquire(timeout=30) for _ in own)
        assert len(api.top("ann")) == 10
        assert not any(one.done() for one in own)
        may_end.set()
        assert [len(one.result()) for one in own] == [10] * 3


@pytest.mark.parametrize("slow", ["follow_items", "read_documents", "snapshot.load"])
def test_catching_up_with_the_store_is_left_to_a_thread(service, api, monkeypatch, slow):
    owner, name = (live.snapshot, "load") if slow == "snapshot.load" else (live, slow)
    work, hurries = getattr(owner, name), []
    monkeypatch.setattr(owner, name, lambda *arguments: (hurries.append(is_hurried()), work(*arguments))[1])
    monkeypatch.setattr(pace, "QUICK_SECONDS", 1e9)
    service.store.items.put([(f"item {number}", {"text": "words"}) for number in range(200)], 1)
    if slow == "snapshot.load":
        train(service)
    assert len(api.top("ann")) == 10
    assert set(hurries) == {False}


def test_the_event_loops_link_survives_being_dropped(service, raw_redis):
    head = Attempts().run(service.store.head, hurried=True)
    assert raw_redis.client_kill_filter(_type="normal", skipme=True) >= 2
    assert Attempts().run(service.store.head, hurried=True) == head
