"""Who can read a source, and learn its address."""

import time

import pytest

from recsys.errors import Unavailable
from recsys_service.alerts.routing import route_pending
from recsys_service.articles.addresses import could_hold_secret
from recsys_service.articles.lists_of_feeds import export_opml, import_opml
from recsys_service.backup import export_store, read_manifest, restore_store
from recsys_service.callers import OPERATOR
from tests.service.test_articles import entry, subscribe, sweep
from tests.support import path, poll_all, titles


def subscriptions(api, user, field):
    return [row[field] for row in api.get(path("users", user, "subscriptions"))["subscriptions"]]


def test_a_tokens_subscription_is_private_unless_the_source_is_public_already(service, api, publisher):
    ann, paid, free = api.as_user("ann"), publisher.feed("/f", entry("paid")), publisher.feed("/?feed=rss2", entry("a"))
    opml = f'<opml><body><outline text="x" xmlUrl="{free}"/></body></opml>'
    public = import_opml(service, None, opml.encode(), OPERATOR)["subscriptions"][0]["id"]
    assert api.post("/sources", {"url": free})["sources"][0]["id"] == subscribe(ann, "ann", free) == public
    ann.post("/users/ann/subscriptions", {"url": paid, "private": False}, status=422)
    secret = subscribe(ann, "ann", paid)
    poll_all(service)
    assert (sorted(titles(api, "ann")), titles(api, "bob")) == (["a", "paid"], ["a"])
    for source, status in ((secret, 422), ("nonsense", 422), (public, 201)):
        api.post("/users/bob/mutes", {"source": source}, status=status)
    ann.post("/users/ann/mutes", {"source": secret})


@pytest.mark.parametrize(
    "place", ["k3j9x2mq1z.xml", "feed/qwhzkxmvbrtplsndgfyc", "u/48213/rss", "aBcD", "private/a", "?a"]
)
def test_what_could_be_a_token(place):
    assert could_hold_secret(f"https://example.org/{place}")
    assert not could_hold_secret("https://blog.example.org/category/science/feed/rss2.xml")


def test_an_alert_brings_one_copy_of_a_story_that_two_private_feeds_carry(service, api, publisher):
    ann, story = api.as_user("ann"), {"link": "https://example.org/comet", "pubDate": time.time()}
    ann.put("/users/ann/alerts/comets", {"query": "comet"})
    for place, title in enumerate(("Comet", "COMET", "Another comet")):
        subscribe(ann, "ann", publisher.feed(f"/{place}", story | {"title": title}))
    poll_all(service)
    route_pending(service)
    assert (api.get("/status")["items"], len(ann.get("/users/ann/inbox")["items"])) == (3, 2)


def test_a_redirect_to_a_secret_is_not_shown_to_users(service, api, publisher):
    url = publisher.put("/f", status=301, Location=publisher.feed("/g?token=abc", entry("a")))
    subscribe(api, "ann", url)
    poll_all(service)
    assert (subscriptions(api, "ann", "url"), titles(api, "ann")) == ([url], ["a"])
    assert "token=abc" in api.get("/sources")["sources"][0]["url"]


def test_subscribing_again_changes_the_privacy_of_the_articles_too(service, api, publisher):
    subscribe(api, "ann", url := publisher.feed("/f", entry("paid")), folder="Mine")
    for private in (True, False, True):
        poll_all(service)
        subscribe(api, "ann", url, private=private)
        subscribe(api, "ann", url)
        assert (subscriptions(api, "ann", "private"), subscriptions(api, "ann", "folder")) == ([private], ["Mine"])
        assert (titles(api, "ann"), titles(api, "bob")) == (["paid"], [] if private else ["paid"])


def test_mutes_and_alerts_follow_a_change_of_privacy(service, api, publisher):
    source = subscribe(api, "ann", url := publisher.feed("/f", entry("paid")))
    poll_all(service)
    api.put("/users/ann/alerts/all", {"query": "goat", "groups": [f"source:{source}", "other"]})
    api.post("/users/ann/mutes", {"source": source})
    for private in (True, False):
        source = subscribe(api, "ann", url, private=private)
        assert titles(api, "ann") == []
        assert [mute["source"] for mute in api.get("/users/ann/mutes")["mutes"]] == [source]
        assert api.get("/users/ann/alerts/all")["groups"] == [f"source:{source}", "other"]


def test_a_source_that_others_keep_stays_muted_and_a_repeat_finishes_the_change(service, api, publisher, monkeypatch):
    public = subscribe(api, "ann", url := publisher.feed("/f", entry("paid")))
    subscribe(api, "bob", url)
    poll_all(service)
    api.put("/users/ann/alerts/all", {"query": "goat", "groups": [f"source:{public}"]})
    api.post("/users/ann/mutes", {"source": public})

    def fail(*_):
        raise Unavailable

    with monkeypatch.context() as patch:
        patch.setattr(service.store.users, "change", fail)
        api.post("/users/ann/subscriptions", {"url": url, "private": True}, status=503)
    private = subscribe(api, "ann", url, private=True)
    poll_all(service)
    assert api.top("ann", scope="all") == []
    assert api.get("/users/ann/alerts/all")["groups"] == [f"source:{public}", f"source:{private}"]


def test_a_login_stays_with_its_subscriber_and_its_password_can_change(service, api, publisher):
    source = subscribe(api, "ann", url := publisher.feed("/f", entry("paid")), username="a", password="right")
    poll_all(service)
    api.post("/users/cat/merge", {"from": "ann"})
    assert subscribe(api.as_user("ann"), "ann", url, username="a", password="wrong") != source
    assert titles(api, "ann") == []
    for password, wish in enumerate([{"source": source}, {"url": url}, {"url": url, "username": "a"}], 1):
        api.post("/users/cat/subscriptions", wish | {"password": password})
        assert service.store.sources.read([source])[0]["password"] == str(password)
    api.post("/users/cat/subscriptions", {"source": source, "username": "b"}, status=422)
    listed = {api.post("/sources", {"url": url, "username": "a", "password": "x"})["sources"][0]["id"] for _ in "12"}
    assert len(listed - {source}) == 1


def test_erasing_the_last_subscriber_deletes_the_articles(service, api, publisher, raw_redis, tmp_path):
    for user in ("ann", "bob"):
        subscribe(api, user, url := publisher.feed("/f", entry("paid")), private=True)
    poll_all(service)
    export_store(service, folder := tmp_path / "export", lambda done: None)
    raw_redis.flushall()
    restore_store(service, folder, read_manifest(folder), lambda done: None, merge=False)
    api.post("/users/ann/erase")
    (item,) = api.top("bob")
    api.post("/users/bob/erase")
    api.get(path("items", item), status=404)
    assert not raw_redis.keys("*:article-keys") + raw_redis.keys("*:articles:*")
    subscribe(api, "cat", url, private=True)
    poll_all(service)
    assert titles(api, "cat") == ["paid"]


def test_subscribing_again_brings_back_what_went_with_the_source(service, api, publisher):
    source = subscribe(api, "ann", url := publisher.feed("/f", entry("a")), private=True)
    poll_all(service)
    api.delete(f"/users/ann/subscriptions/{source}")
    sweep(service, 0)
    assert api.get("/status")["items"] == 0
    subscribe(api, "ann", url, private=True)
    poll_all(service)
    assert titles(api, "ann") == ["a"]


def inbox(service, api, user):
    poll_all(service)
    route_pending(service)
    page = api.get(path("users", user, "inbox"))
    assert page["unread"] == len(page["items"])
    return [match["title"] for match in page["items"]]


@pytest.mark.parametrize("first", [True, False])
def test_a_change_of_privacy_doubles_no_article(service, api, publisher, first):
    api.put("/users/ann/alerts/all", {"query": "paid"})
    url = publisher.feed("/f", entry("paid", pubDate=time.time()))
    for private in (first, not first, first, not first):
        subscribe(api, "ann", url, private=private)
        assert inbox(service, api, "ann") == ["paid"]
        assert api.get("/status")["items"] == 1


def test_erasure_spares_an_article_that_has_become_public_again(service, api, publisher):
    url = publisher.feed("/f", entry("news"))
    for user, private in (("ann", False), ("ann", True), ("bob", False)):
        subscribe(api, user, url, private=private)
        poll_all(service)
    api.post("/users/ann/erase")
    assert titles(api, "bob") == ["news"]


@pytest.mark.parametrize("login", [{}, {"username": "a", "password": "b"}])
@pytest.mark.parametrize("ending", ["/users/ann/subscriptions/", "/sources/"])
def test_a_source_that_was_left_comes_back_whole_and_goes_with_its_user(service, api, publisher, login, ending):
    api.put("/users/ann/alerts/all", {"query": "paid"})
    url, sources = publisher.feed("/f", entry("paid", pubDate=time.time())), set()
    for _ in range(2):
        sources.add(source := subscribe(api, "ann", url, private=True, **login))
        assert inbox(service, api, "ann") == ["paid"]
        (item,) = api.top("ann")
        api.delete(ending + source)
    assert len(sources) == 1
    api.post("/users/ann/erase")
    api.get(path("items", item), status=404)
    assert (subscribe(api, "ann", url, private=True, **login) == source) != bool(login)


@pytest.mark.parametrize("ending", ["/users/bob/subscriptions/", "/sources/"])
def test_a_login_that_was_only_lent_gives_no_way_back_into_it(service, api, publisher, ending):
    source = subscribe(api, "ann", url := publisher.feed("/f", entry("paid")), username="a", password="right")
    poll_all(service)
    api.post("/users/bob/subscriptions", {"source": source})
    api.delete(f"/users/ann/subscriptions/{source}")
    api.delete(ending + source)
    assert subscribe(api.as_user("bob"), "bob", url, username="a", password="wrong") != source
    assert titles(api, "bob") == []


def test_erasure_finds_a_login_that_a_public_source_replaced(service, api, publisher):
    subscribe(api, "ann", url := publisher.feed("/f", entry("paid")), username="a", password="b")
    poll_all(service)
    (item,) = api.top("ann")
    subscribe(api, "ann", url, private=False)
    api.post("/users/ann/erase")
    api.get(path("items", item), status=404)


@pytest.mark.parametrize("first", [True, False])
def test_a_change_of_privacy_undoes_no_deletion_or_hiding(service, api, publisher, first):
    subscribe(api, "ann", url := publisher.feed("/f", entry("a"), entry("b")), private=first)
    poll_all(service)
    deleted, hidden = api.top("ann")
    api.delete(path("items", deleted))
    api.patch(path("items", hidden), {"hidden": True})
    subscribe(api, "ann", url, private=not first)
    poll_all(service)
    assert titles(api, "ann", scope="all") == []


def test_a_merge_gives_back_no_access_that_was_taken_away(service, api, publisher, tmp_path):
    subscribe(api, "ann", url := publisher.feed("/f", entry("diary")), private=False)
    api.put("/users/bob", {"audiences": ["staff"]})
    export_store(service, folder := tmp_path / "export", int)
    subscribe(api, "ann", url, private=True)
    api.put("/users/bob", {"audiences": None})
    restore_store(service, folder, read_manifest(folder), int, merge=True)
    poll_all(service)
    assert (subscriptions(api, "ann", "private"), titles(api, "bob")) == ([True], [])
    assert api.get("/users/bob") == {"id": "bob"}


def test_a_source_stays_private_through_opml(service, api, publisher):
    subscribe(api, "ann", publisher.feed("/f", entry("diary")), private=True)
    import_opml(service, "bob", export_opml(service, "ann"), OPERATOR)
    poll_all(service)
    assert (titles(api, "cat"), subscriptions(api, "bob", "title")) == ([], ["Feed at /f"])
