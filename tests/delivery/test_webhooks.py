import contextlib
import json
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from standardwebhooks import Webhook, WebhookVerificationError

from recsys_service.alerts.routing import route_pending
from recsys_service.backup import export_store, read_manifest, restore_store
from recsys_service.delivery import sending
from recsys_service.fields import DAY
from tests.support import wait_for


@pytest.fixture
def hook(api, publisher):
    def add(user="ann", path="/hook", status=200, **more):
        return api.post(
            f"/users/{user}/channels", {"kind": "webhook", "url": publisher.put(path, status=status)} | more
        )

    return add


def received(publisher, path="/hook"):
    return [json.loads(body)["data"]["item"]["id"] for at, _, body in publisher.requests if at == path]


def channel(api, user="ann"):
    return api.get(f"/users/{user}/channels")["channels"][0]


def test_a_match_arrives_once_and_signed(service, api, publisher, hook, work):
    api.post("/alerts", [{"user": "ann", "name": word, "query": word} for word in ("comet", "goat")])
    secret = hook()["secret"]
    hook(path="/goats", alerts=["goat"])
    api.post("/items", [{"id": word, "title": f"A {word} é"} for word in ("comet", "goat", "other")])
    route_pending(service)
    work()
    work(DAY)
    assert (received(publisher), received(publisher, "/goats")) == (["comet", "goat"], ["goat"])
    _, headers, body = next(request for request in publisher.requests if request[0] == "/hook")
    assert Webhook(secret).verify(body, dict(headers))["data"]["item"]["title"] == "A comet é"
    with pytest.raises(WebhookVerificationError):
        Webhook(secret).verify(body + b" ", dict(headers))
    assert secret not in str(api.get("/users/ann/channels"))
    assert (channel(api)["sent"], channel(api)["waiting"]) == (2, 0)


def test_failures_back_off_stop_show_and_resume(api, publisher, hook, arrive, work):
    arrive("ann", "before")
    route = f"/users/ann/channels/{hook(status=500)['id']}/retry"
    arrive("ann", "a")
    work()
    arrive("ann", "b", "c")
    work()
    assert received(publisher) == ["a"]
    assert (channel(api)["state"], channel(api)["waiting"]) == ("failing", 3)
    for days in range(2, 30, 2):
        work(days * DAY)
    assert received(publisher) == ["a"] * (len(sending.RETRY_SECONDS) + 1)
    assert len({headers["webhook-id"] for _, headers, _ in publisher.requests}) == 1
    (failing,) = api.get("/channels/failing")["channels"]
    assert (failing["user"], failing["state"], "500" in failing["error"]) == ("ann", "stopped", True)

    publisher.put("/hook")
    publisher.requests.clear()
    api.post(route, {"skip": True})
    work()
    assert (received(publisher), api.get("/channels/failing")["channels"]) == (["b", "c"], [])
    api.post(route, {"since": "2000-01-01"})
    work()
    assert received(publisher) == ["b", "c", "before", "a", "b", "c"]


def test_a_receivers_wishes_are_kept(api, publisher, hook, arrive, work):
    hook()
    publisher.put("/hook", status=429, Retry_After="600")
    arrive("ann", "a")
    work()
    work(500)
    assert received(publisher) == ["a"]
    publisher.put("/hook", status=410)
    work(700)
    assert channel(api)["state"] == "stopped"
    publisher.put("/hook")
    api.post("/channels/failing/retry")
    work()
    assert (channel(api)["state"], channel(api)["sent"]) == ("active", 1)


def test_the_address_guard_holds_and_no_redirect_is_followed(api, open_another, publisher, hook, arrive, work):
    hook()
    arrive("ann", "a")
    work(service=open_another(allowed_hosts=[]))
    assert (publisher.requests, "RECSYS_ALLOWED_HOSTS" in channel(api)["error"]) == ([], True)
    publisher.put("/hook", status=307, Location=publisher.put("/elsewhere"))
    work(DAY)
    assert ([at for at, _, _ in publisher.requests], "307" in channel(api)["error"]) == (["/hook"], True)
    api.post("/users/ann/channels", {"kind": "webhook", "url": "hook"}, status=422)
    api.post("/users/ann/channels", {"kind": "webhook", "url": publisher.put("/"), "alerts": ["typo"]}, status=422)


def test_workers_that_race_with_arrivals_send_each_once(publisher, hook, arrive, work):
    hook()
    done, items = threading.Event(), [str(n) for n in range(60)]

    def keep_working():
        while not done.wait(0.002):
            work()

    with ThreadPoolExecutor() as threads:
        workers = [threads.submit(keep_working) for _ in range(3)]
        for start in range(0, len(items), 3):
            arrive("ann", *items[start : start + 3])
        done.set()
    assert [worker.exception() for worker in workers] == [None] * 3
    work(5)
    assert received(publisher) == items


def test_news_that_comes_during_a_turn_is_not_lost(service):
    channels = service.store.channels
    channels.news.hasten(["ann"], 10)
    assert channels.news.claim(11, 60) == "ann"
    channels.news.hasten(["ann"], 12)
    channels.settle(channels.news, "ann", 71, None)
    assert channels.news.claim(13.1, 60) == "ann"
    channels.settle(channels.news, "ann", 13.1 + 60, None)
    assert channels.news.times(["ann"]) == [None]


def test_a_silent_receiver_holds_up_nobody_else(api, publisher, hook, arrive, work, monkeypatch):
    monkeypatch.setattr(sending, "_SLOW_SECONDS", 0.01)
    count = sending.AT_ONE_RECEIVER
    with ThreadPoolExecutor() as threads, contextlib.ExitStack() as stack:
        silent = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        silent.settimeout(10)
        for _ in range(count + 2):
            api.post("/users/ann/channels", {"kind": "webhook", "url": f"http://127.0.0.1:{silent.getsockname()[1]}"})
        arrive("ann", "a")
        for _ in range(count):
            threads.submit(work)
            stack.enter_context(silent.accept()[0])
        hook()
        arrive("ann", "b")
        threads.submit(work)
        assert wait_for(lambda: received(publisher), 10) == ["b"]
        assert api.get("/channels/failing")["channels"] == []


def test_only_the_days_best_are_sent_and_the_users_taste_breaks_ties(shop, publisher, hook, arrive, work):
    hook("space-fan0", per_day=3)
    arrive("space-fan0", "low", score=0.5)
    arrive("space-fan0", "cooking1", "space1", "cooking2", "space2", "cooking3")
    arrive("space-fan0", "high", score=2)
    work()
    assert received(publisher) == []
    work(DAY)
    work(2 * DAY)
    first, *rest = received(publisher)
    assert (first, sorted(rest)) == ("high", ["space1", "space2"])
    assert len(shop.get("/users/space-fan0/inbox")["items"]) == 7


def test_what_is_withdrawn_is_not_sent(api, publisher, hook, arrive, work):
    hook()
    arrive("ann", "deleted", "secret", "kept")
    api.delete("/items/deleted")
    api.patch("/items/secret", {"audiences": ["staff"]})
    work()
    assert received(publisher) == ["kept"]


def test_no_late_write_brings_back_an_erased_user(service, api, raw_redis, hook, arrive, work):
    made = hook("zelda", status=500)
    arrive("zelda", "a")
    work()
    held = service.store.channels.find(made["id"])
    api.post("/users/zelda/erase")
    assert service.store.channels.amend(held, {"error": "late"}) is None
    for trace in (b"zelda", made["id"].encode()):
        assert [key for key in raw_redis.scan_iter() if trace in key + raw_redis.dump(key)] == []


def test_a_channel_keeps_its_place_through_a_merge_and_a_restore(
    service, api, raw_redis, publisher, hook, arrive, work, tmp_path
):
    arrive("bob", "bobs", "both")
    secret = hook()["secret"]
    arrive("ann", "sent")
    work()
    arrive("ann", "both", "unsent")
    api.post("/users/bob/merge", {"from": "ann"})
    export_store(service, folder := tmp_path / "export", lambda _: None)
    raw_redis.flushall()
    service.check()
    for merge in (False, True):
        restore_store(service, folder, read_manifest(folder), lambda _: None, merge=merge)
        work()
    arrive("bob", "later")
    work()
    assert received(publisher) == ["sent", "both", "unsent", "later"]
    _, headers, body = publisher.requests[-1]
    assert Webhook(secret).verify(body, dict(headers))["data"]["user"] == "bob"


def test_a_merge_loses_no_message_of_an_item_that_both_inboxes_have(api, publisher, hook, arrive, work):
    api.put("/users/ann/alerts/hers", {"query": "x"})
    hook(alerts=["hers"])
    arrive("bob", "both", alert="his")
    arrive("ann", "both", alert="hers")
    api.post("/users/bob/merge", {"from": "ann"})
    work()
    assert received(publisher) == ["both"]


def test_an_item_that_expires_while_it_waits_is_not_sent(api, publisher, hook, arrive, work):
    hook()
    arrive("ann", "a", "b")
    api.patch("/items/a", {"expires": 5})
    work()
    assert received(publisher) == ["b"]
