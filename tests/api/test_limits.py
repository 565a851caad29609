import pytest

from recsys_service import rates
from recsys_service.rates import RateLimit, TooManyCalls
from recsys_service.signing_in import invite


def test_calls_come_back_evenly_and_a_large_one_is_paid_off():
    now = 0
    limit = RateLimit(6, lambda: now)

    def wait():
        with pytest.raises(TooManyCalls) as refusal:
            limit.admit("ann")
        return refusal.value.wait_seconds

    limit.admit("ann")
    now = 1000  # idle time is not saved up
    for _ in range(6):
        limit.admit("ann")
    assert (wait(), wait()) == (10, 10)
    now += 10
    limit.admit("ann")
    limit.charge("ann", 20 * rates.BYTES_A_CALL)
    assert wait() == 210
    now += 210
    limit.admit("ann")


def test_only_so_many_users_are_remembered(monkeypatch):
    monkeypatch.setattr(rates, "REMEMBERED_USERS", 2)
    limit = RateLimit(1, lambda: 0)
    for user in ("ann", "bob", "cat", "ann"):
        limit.admit(user)
    with pytest.raises(TooManyCalls):
        limit.admit("cat")


def test_a_users_tokens_feeds_and_pages_share_one_limit(open_another, connect):
    api = connect(service := open_another(user_calls_per_minute=2))
    api.post("/items", {"id": "a"})
    first, second, bob = api.as_user("ann"), api.as_user("ann"), api.as_user("bob")
    urls = [api.post(f"/users/ann/{kind}")["url"] for kind in ("feeds", "inbox/feeds")]
    api.http.post(invite(service, "ann", ""), follow_redirects=False)
    assert first.post("/feedback", [{"user": "ann", "item": "a", "event": "view"}] * 1000)["new"] == 1000
    replies = [api.http.get(url) for url in urls] + [api.http.post("/sign-out")]
    replies.append(api.http.get("/v1/users/ann", headers={"Authorization": f"Bearer {second.key}"}))
    for reply in replies:
        assert (reply.status_code, "2 calls a minute" in reply.text) == (429, True)
        assert int(reply.headers["Retry-After"]) > 60
    bob.get("/users/bob")
    for _ in range(3):
        api.get("/users/ann")


def test_the_rate_limit_can_be_lifted(open_another, connect):
    assert connect(open_another(user_calls_per_minute=0)).as_user("ann").get("/users/ann")["id"] == "ann"


def test_input_past_a_limit_is_refused_with_the_limit_and_nothing_is_written(api):
    preview, many = "/users/ann/preview", range(5001)
    for route, body, cause in [
        ("/items", [{"id": "a"}] * 10_001, "10,000 rows"),
        ("/items", {"id": "a" * 1025}, "1,024 bytes"),
        ("/items", {"id": "a", "text": "a" * 2_000_001}, "2000000 characters"),
        ("/items", {"id": "a", "title": "a" * 10_001}, "10000 characters"),
        ("/items", {"id": "a", "tags": list(many)}, "5000 items"),
        ("/items", {"id": "a"} | dict.fromkeys(map(str, range(100_001))), "100,002 fields"),
        ("/items", [{"id": "a"} | dict.fromkeys(map(str, range(11)))] * 10_000, "110,000 faults"),
        ("/users/ann/rank", {"items": ["a"] * 10_001}, "10000 items"),
        ("/recommendations", {"n": 1001}, "1000"),
        ("/recommendations", {"filter": "a:" + "1" * 1999}, "2,000"),
        ("/recommendations", {"filter": "(a:1 " * 22 + "a:1" + ")" * 22}, "20"),
        (preview, {"query": "a" * 10_001}, "10,000"),
        (preview, {"query": "a " * 1001}, "1,000"),
        (preview, {"query": "(a " * 21 + "b" + ")" * 21}, "20"),
        (preview, {"query": '"' + "a " * 51 + '"'}, "50"),
        (preview, {"query": "a*"}, "2"),
        (preview, {"words": [f"w{n}" for n in range(201)]}, "200"),
        ("/alerts", [{"user": "ann", "name": n, "words": ["a"]} for n in many], "5,000 alerts"),
        ("/users/ann/subscriptions", [{"url": f"http://127.0.0.1/{n}"} for n in many], "5,000 subscriptions"),
    ]:
        assert cause in api.post(route, body, status=422)["detail"], cause
    assert (api.get("/status")["items"], api.get("/users")["users"], api.get("/sources")["sources"]) == (0, [], [])


def test_a_body_that_is_too_large_or_too_deep_is_refused(api):
    def post(content, key=api.key):
        return api.http.post("/v1/feedback", content=content, headers={"Authorization": f"Bearer {key}"})

    for content in (b" " * (2**25 + 1), iter([b" " * 2**20] * 33)):  # with a length, and in chunks without one
        assert ((reply := post(content)).status_code, "32 MB" in reply.text) == (413, True)
    assert "4 MB" in post(b" " * (2**22 + 1), api.as_user("ann").key).text
    assert post(b"[" * 100_000).status_code == 422
