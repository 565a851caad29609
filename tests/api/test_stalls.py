import signal
from concurrent.futures import ThreadPoolExecutor
from threading import Event

from recsys.profiles import Profile
from recsys_api import pace
from recsys_profiles.attempts import Attempts
from recsys_service.readers import LONG_HISTORY
from tests.support import RedisServer, wait_for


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


def test_a_long_history_holds_up_nobody_else(service, connect, monkeypatch):
    api, began, may_end, summarise = connect(service), Event(), Event(), Profile.of
    api.post("/feedback", [{"user": "bot", "item": item % 50, "event": "view"} for item in range(LONG_HISTORY + 1)])
    api.post("/feedback", {"user": "ann", "item": "a", "event": "click"})

    def slow_if_long(feedback, *arguments):
        if len(feedback.item) > LONG_HISTORY:
            began.set()
            may_end.wait(10)
        return summarise(feedback, *arguments)

    monkeypatch.setattr(pace, "QUICK_SECONDS", 1e9)
    monkeypatch.setattr(Profile, "of", slow_if_long)
    with ThreadPoolExecutor() as threads:
        own = threads.submit(api.top, "bot")
        assert began.wait(30)
        assert len(api.top("ann")) == 10
        assert not own.done()
        may_end.set()
        assert len(own.result()) == 10


def test_the_event_loops_link_survives_being_dropped(service, raw_redis):
    head = Attempts().run(service.store.head, hurried=True)
    assert raw_redis.client_kill_filter(_type="normal", skipme=True) >= 2
    assert Attempts().run(service.store.head, hurried=True) == head
