import logging
import re
import time

from recsys_service.alerts.routing import route_pending
from tests.support import Api, poll_all, train


def keyed_routes(api):
    for route, methods in api.http.get("/openapi.json").json()["paths"].items():
        if route.startswith("/v1/"):
            yield from ((method.upper(), route.removeprefix("/v1")) for method in methods)


def test_every_route_needs_a_key(api):
    revoked = api.as_user("ann")
    revoked.delete(f"/users/ann/tokens/{revoked.get('/users/ann/tokens')['tokens'][0]['id']}")
    routes = list(keyed_routes(api))
    assert len(routes) > 15
    for method, route in routes:
        for key in (None, "wrong", revoked.key):
            Api(api.http, key).call(method, re.sub("{.*?}", "ann", route), status=401)


def test_a_token_reaches_no_route_of_another_user_or_of_the_operator(api):
    bob = api.as_user("bob")
    for_everybody = {("POST", "/feedback"), ("POST", "/recommendations")}
    for_everybody |= {("GET", "/items/{item}"), ("GET", "/items/{item}/similar"), ("POST", "/items/{item}/similar")}
    for method, route in set(keyed_routes(api)) - for_everybody:
        bob.call(method, re.sub("{.*?}", "ann", route), status=403)
    bob.post("/feedback", [{"user": user, "item": "a", "rating": 3} for user in ("bob", "ann")], status=403)
    bob.post("/users/bob/merge", {"from": "ann"}, status=403)
    bob.put("/users/bob", {"audiences": ["staff"]}, status=403)
    assert api.get("/status")["feedback"] == 0


def test_a_token_serves_its_own_user_until_they_are_erased(api, raw_redis):
    api.post("/items", {"id": "a"})
    bob = api.as_user("bob")
    bob.post("/feedback", {"user": "bob", "item": "a", "rating": 3})
    assert bob.put("/users/bob", {"attributes": {"age": 30}}) == {"id": "bob", "attributes": {"age": 30}}
    assert len(bob.feedback("bob")) == 1
    assert not [key for key in raw_redis.scan_iter() if bob.key[-20:].encode() in raw_redis.dump(key)]
    bob.post("/users/bob/erase")
    bob.get("/users/bob", status=401)
    api.get("/users/bob", status=404)


def test_an_item_with_an_audience_is_seen_by_its_members_only(shop):
    shop.patch("/items/space0", {"audiences": ["staff"]})
    shop.put("/users/ann", {"audiences": ["staff"]})
    ann, bob = shop.as_user("ann"), shop.as_user("bob")
    for caller, user, sees in ((ann, "ann", True), (bob, "bob", False)):
        assert ("space0" in shop.top(user, n=100)) == sees
        for reply in (caller.get("/items/space1/similar", n=100), caller.post("/recommendations", {"n": 100})):
            assert ("space0" in [entry["id"] for entry in reply["items"]]) == sees
        caller.get("/items/space0", status=200 if sees else 404)
        caller.get("/items/space0/similar", status=200 if sees else 404)
        caller.post("/feedback", {"user": user, "item": "space0", "event": "view"}, status=200 if sees else 422)
    shop.post("/feedback", {"user": "bob", "item": "space0", "rating": 5})
    assert "Space 0" not in str(bob.get("/users/bob/recommendations", explain=True))
    shop.put("/users/ann", {"audiences": None})
    assert "space0" not in shop.top("ann", n=100)


def test_a_token_invents_no_item_and_no_event_name(open_another, connect):
    api = connect(open_another(event_weights={"share": 2}))
    api.post("/items", [{"id": "a"}, {"id": "gone"}, {"id": "hidden", "hidden": True}])
    api.delete("/items/gone")
    api.post("/feedback", {"user": "ann", "item": "a", "event": "known"})
    bob, good = api.as_user("bob"), {"user": "bob", "item": "a", "event": "known"}
    for field, value in [("item", "new"), ("item", "gone"), ("item", "hidden"), ("event", "new")]:
        for rows in ([good | {field: value}], [good, good | {field: value}]):
            (fault,) = bob.post("/feedback", rows, status=422)["errors"]
            assert (fault["field"], fault["row"]) == (field, len(rows) - 1)
    assert api.feedback("bob") == []
    api.post("/feedback", [good | {"user": "ann", "event": f"e{n}"} for n in range(999)])
    assert bob.post("/feedback", [good | {"event": name} for name in ("known", "share", "dislike")])["new"] == 3
    api.post("/feedback", good | {"event": "one too many"}, status=422)


def test_outside_v1_a_stranger_gets_nothing(shop):
    shop.post("/users/space-fan0/feeds")
    routes = [route for route in shop.http.app.routes if not route.path.startswith("/v1/")]
    assert len(routes) > 8
    for route in routes:
        url = re.sub("{.*?}", "space-fan0", route.path)
        for method in getattr(route, "methods", None) or ["GET"]:
            reply = shop.http.request(method, url, follow_redirects=False)
            assert reply.status_code < 500, url
            assert "Space 1" not in reply.text, url
            if route.path.startswith(("/feeds/", "/inboxes/", "/votes/", "/digests/")):
                assert reply.status_code in (403, 404, 422), url


def test_a_secret_opens_only_its_own_door_and_is_never_logged(service, api, caplog):
    caplog.set_level(logging.DEBUG)
    caplog.set_level(logging.WARNING, "httpx")  # the test's own client
    caplog.handler.setLevel(logging.DEBUG)
    ann = api.as_user("ann")
    feed, inbox = (ann.post(f"/users/ann/{kind}")["url"].rpartition("/")[2] for kind in ("feeds", "inbox/feeds"))
    for secret in (secrets := (ann.key, feed, inbox)):
        Api(api.http, secret).get("/users/ann", status=200 if secret == ann.key else 401)
        assert api.http.get(f"/feeds/{secret}").status_code == (200 if secret == feed else 404)
        assert api.http.get(f"/inboxes/{secret}").status_code == (200 if secret == inbox else 404)
        api.get(f"/users/{secret}", status=404)
    shown = [ann.get(f"/users/ann/{part}") for part in ("tokens", "feeds", "inbox/feeds", "export")]
    everything = caplog.text + api.http.get("/metrics").text + str(shown)
    assert "recsys_request_seconds" in everything
    assert [secret for secret in (*secrets, api.key) if secret[-20:] in everything] == []


def test_nobody_reaches_anothers_things_by_their_ids(api, publisher):
    ann, bob = api.as_user("ann"), api.as_user("bob")
    things = {
        "tokens": ann.get("/users/ann/tokens")["tokens"][0],
        "feeds": ann.post("/users/ann/feeds"),
        "inbox/feeds": ann.post("/users/ann/inbox/feeds"),
        "mutes": ann.post("/users/ann/mutes", {"word": "goat"}),
        "channels": ann.post("/users/ann/channels", {"kind": "webhook", "url": publisher.put("/hook")}),
        "subscriptions": ann.post("/users/ann/subscriptions", {"url": publisher.feed("/f")})["subscriptions"][0],
    }
    bob.post(f"/users/bob/channels/{things['channels']['id']}/retry", status=404)
    for kind, thing in things.items():
        bob.delete(f"/users/bob/{kind}/{thing['id']}", status=404)
        assert thing["id"] in str(api.get(f"/users/ann/{kind}"))


def test_a_private_article_surfaces_for_its_subscriber_alone(service, api, publisher):
    story = " ".join(f"comet{n}" for n in range(60))
    ann, bob = api.as_user("ann"), api.as_user("bob")
    for user in ("ann", "bob"):
        api.put(f"/users/{user}/alerts/query", {"query": "comet1 OR zebra"})
        api.put(f"/users/{user}/alerts/words", {"words": ["comet1", "zebra"], "threshold": 0.01})
    paid = [
        {"guid": f"paid{n}", "title": "Comet zebra", "link": f"https://example.org/{n}", "pubDate": time.time()}
        | {"description": f"{story} zebra" if n else "zebra " * 50, "category": "zebra", "author": "Zebra"}
        for n in range(3)
    ]
    ann.post("/users/ann/subscriptions", {"url": publisher.feed("/paid", *paid)})
    poll_all(service)
    private = api.top("ann", fold=False)
    api.post("/items", [{"id": "copy", "title": "Comet", "text": story}, {"id": "other", "text": "comet1 tail"}])
    # With the key, feedback can name an item that its user may not see.
    likes = [{"user": user, "item": item, "rating": 5} for user in ("ann", "cat") for item in (*private, "other")]
    api.post("/feedback", [*likes, {"user": "bob", "item": "other", "rating": 5}])
    route_pending(service)
    train(service)

    def views(caller, user):
        own, wide = f"/users/{user}", {"scope": "all", "seen": "include", "n": 100}
        yield caller.get(f"{own}/recommendations", explain=True, **wide)
        yield caller.get(f"{own}/recommendations", explain=True, fold=False, context=private, **wide)
        yield caller.get(f"{own}/starters", **wide)
        yield caller.get("/items/copy/similar", explain=True, fold=False, **wide)
        yield caller.post("/recommendations", {"feedback": [{"item": private[0], "rating": 5}], "explain": True} | wide)
        yield caller.get(f"{own}/search", q="comet*", **wide)
        yield caller.get(f"{own}/search", q="NOT tail", **wide)
        yield caller.post(f"{own}/preview", {"query": "NOT tail"})
        yield caller.post(f"{own}/preview", {"words": ["comet1"], "threshold": 0.01})
        yield [entry | {"alerts": None} for entry in caller.get(f"{own}/inbox")["items"]]
        yield caller.get(f"{own}/learned", n=100)
        yield caller.put(f"{own}/alerts/learned", {"learned": True})
        yield api.http.get(caller.post(f"{own}/inbox/feeds")["url"]).text

    def tells(view):
        return any(sign in str(view).lower() for sign in ("zebra", *map(str.lower, private)))

    assert [view for view in views(ann, "ann") if not tells(view)] == []
    assert [view for view in views(bob, "bob") if tells(view)] == []
    assert not tells(api.http.get(bob.post("/users/bob/feeds")["url"]).text)
    assert "copy" in api.top("bob"), "a copy that bob may not see must not stand in for this one"
    assert bob.post("/users/bob/preview", {"query": "zebra"})["total"] == 0
    bob.post("/users/bob/preview", {"examples": private[:1]}, status=422)
    hidden, unknown = bob.post("/users/bob/rank", {"items": [private[0], "unknown"]})["items"]
    assert hidden | {"id": "unknown"} == unknown
