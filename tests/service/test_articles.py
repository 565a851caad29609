import time

import pytest

from recsys_api import replies
from recsys_service.articles.expiry import DAY, expire_articles
from recsys_service.articles.ingest import ingest
from recsys_service.backup import export_store, read_manifest, restore_store
from recsys_service.datasets import read_dataset
from recsys_service.sources.articles import Article
from tests.support import path, poll_all, titles

LONG = "The same long report, word for word. " * 10


def entry(name, **more):
    return {"guid": name, "title": name, "link": f"https://example.org/{name}", "description": f"About {name}"} | more


def subscribe(api, user, url, **more):
    return api.post(path("users", user, "subscriptions"), {"url": url} | more)["subscriptions"][0]["id"]


def sweep(service, *days):
    for day in days:
        data, catalogue = read_dataset(service)
        expire_articles(service, data.interactions, catalogue, time.time() + day * DAY)


def test_a_source_that_many_follow_is_fetched_once_and_goes_with_the_last(service, api, publisher):
    url = publisher.feed("/news", entry("one", description="<p onclick='x()'>Hi<script>x()</script></p>"))
    source = subscribe(api, "ann", url, folder="Work")
    assert subscribe(api.as_user("bob"), "bob", url) == source
    assert api.get("/status")["backlog"] == 1
    assert poll_all(service) == len(publisher.requests) == 1
    assert api.get(path("items", api.top("bob")[0]))["html"] == "<p>Hi</p>"
    (row,) = replies.Subscriptions.model_validate(api.get("/users/ann/subscriptions")).subscriptions
    assert (row.title, row.folder, row.last_error) == ("Feed at /news", "Work", None)
    assert replies.Sources.model_validate(api.get("/sources")).sources[0].subscribers == 2
    api.post("/users/cat/merge", {"from": "bob"})
    api.delete(f"/users/ann/subscriptions/{source}")
    assert api.get(f"/sources/{source}")["subscribers"] == 1
    api.post("/users/cat/erase")
    assert api.get("/sources")["sources"] == []


def test_a_list_is_of_the_users_own_sources_unless_asked_otherwise(service, api, publisher):
    subscribe(api, "ann", publisher.feed("/a", entry("mine")))
    api.post("/sources", {"url": publisher.feed("/b", entry("theirs"))})
    poll_all(service)
    assert titles(api, "ann") == ["mine"]
    assert sorted(titles(api, "ann", scope="all")) == sorted(titles(api, "bob")) == ["mine", "theirs"]
    assert titles(api, "bob", scope="subscribed") == []
    ingest(service, [message("imported", newsgroups=["comp.x"])])
    assert titles(api, "ann", group="comp.x") == ["imported"]
    assert titles(api, "ann", group="comp.x", scope="subscribed") == []


@pytest.mark.parametrize(
    ("place", "more"),
    [
        ("/f", {"private": True}),
        ("/f?token=abc", {}),
        ("/8f3a9c1d22b7e645/f", {}),
        ("/f", {"username": "a", "password": "hunter2"}),
    ],
)
def test_a_private_source_is_shown_to_nobody_else(service, api, publisher, place, more, tmp_path):
    source = subscribe(api, "ann", publisher.feed(place, entry("story", description="Paid text")), **more)
    poll_all(service)
    subscribe(api, "bob", publisher.feed("/free", entry("story", description="Teaser")))
    poll_all(service)
    (secret,), (public,), bob = api.top("ann"), api.top("bob", scope="all"), api.as_user("bob")
    assert "Paid" in api.get(path("items", secret))["html"]
    assert "Paid" not in str(bob.get(path("items", public)))
    assert source not in str(bob.get(path("items", public)))
    bob.get(path("items", secret), status=404)
    bob.post("/users/bob/subscriptions", {"source": source}, status=422)
    assert len(api.top("ann", scope="all")) == 1
    api.post("/feedback", {"user": "ann", "item": secret, "event": "read"})
    assert api.top("ann", scope="all") == []
    export_store(service, tmp_path / "export", lambda done: None)
    exported = "".join(file.read_text() for file in (tmp_path / "export").iterdir())
    assert "hunter2" not in exported + str(
        [api.get(route) for route in ("/sources", "/users/ann/subscriptions", "/users")]
    )


@pytest.mark.parametrize(
    ("first", "second", "count"),
    [
        ([entry("a")], [entry("a", guid="new")], 1),
        ([entry("a")], [entry("a", title="Corrected", description="New")], 1),
        ([entry("a")], [entry("a", guid="new", link="https://example.org/a?utm_source=rss")], 1),
        ([entry("a", guid="x")], [entry("b", guid="x"), entry("c", guid="x"), entry("a", guid="x")], 3),
        ([entry("a", guid="x")], [entry("b", guid="x")], 2),
        ([entry("a", link="https://example.org/status")], [entry("b", link="https://example.org/status")], 2),
        ([entry("a", guid="")], [entry("b", guid="", link="https://example.org/a")], 2),
        ([entry("a", guid="", description=LONG)], [entry("a", guid="", description=LONG, title="Corrected")], 1),
        ([{"description": "One"}], [{"description": "Two"}, {"description": "One"}], 2),
        (
            [entry("v1", link="https://arxiv.org/abs/2401.00001v1")],
            [entry("v2", link="https://arxiv.org/pdf/2401.00001v2")],
            1,
        ),
    ],
)
def test_one_article_is_one_item_within_a_feed(service, api, publisher, first, second, count):
    subscribe(api, "ann", publisher.feed("/f", *first))
    poll_all(service)
    publisher.feed("/f", *second)
    poll_all(service)
    assert api.get("/status")["items"] == len(api.top("ann")) == count


@pytest.mark.parametrize(
    ("one", "other", "count"),
    [
        (entry("a"), entry("b", link="http://www.example.org/a/?utm_medium=feed"), 1),
        (entry("a", description=LONG), entry("a", guid="b", link="https://example.com/copy", description=LONG), 1),
        (entry("a", guid="1"), entry("b", guid="1"), 2),
        (entry("a", link="https://example.org/"), entry("b", link="https://example.org/"), 2),
    ],
)
def test_one_story_from_two_feeds_is_one_item(service, api, publisher, one, other, count):
    subscribe(api, "ann", publisher.feed("/one", one))
    poll_all(service)
    subscribe(api, "bob", publisher.feed("/other", other))
    poll_all(service)
    assert api.get("/status")["items"] == count
    assert titles(api, "ann") == ["a"]
    assert len(api.top("bob")) == 1


def message(name, *ancestors, **more):
    return Article(
        f"<{name}>",
        name,
        "Text",
        identifiers={"message-id": f"<{name}>"},
        ancestors=[f"<{one}>" for one in ancestors],
        **more,
    )


def test_cross_posts_merge_and_a_thread_is_one_entry_that_can_be_muted(service, api):
    posts = [message("root", newsgroups=["a"]), message("root", newsgroups=["b"]), message("other")]
    posts += [message("reply", "root"), message("reply to reply", "reply"), message("third", authors=["Troll"])]
    assert (ingest(service, posts), ingest(service, posts)) == (5, 0)
    assert api.get(path("items", "<root>"))["groups"] == ["a", "b"]
    first = api.get("/users/ann/recommendations", n=1)
    rest = api.get("/users/ann/recommendations", cursor=first["next"])
    assert sorted(one["thread"] for one in first["items"] + rest["items"]) == ["<other>", "<root>", "<third>"]
    api.post("/users/ann/mutes", {"thread": "<root>"})
    mute = api.post("/users/ann/mutes", {"author": "troll"})
    assert titles(api, "ann") == ["other"]
    api.delete(f"/users/ann/mutes/{mute['id']}")
    assert len(api.top("ann")) == len(api.get("/users/ann/mutes")["mutes"]) + 1 == 2


def test_a_new_sources_backlog_does_not_flood_the_top(service, api, publisher):
    subscribe(api, "ann", publisher.feed("/old"))
    poll_all(service)
    publisher.feed("/old", *(entry(f"old{n}") for n in range(20)))
    poll_all(service)
    time.sleep(1)
    subscribe(api, "ann", publisher.feed("/new", *(entry(f"new{n}", pubDate=time.time()) for n in range(100))))
    poll_all(service)
    assert sum(title.startswith("new") for title in titles(api, "ann")) == 2
    assert len(api.top("ann", n=200)) == 120


def test_an_undated_backlog_is_a_backlog_too(service, api, publisher):
    subscribe(api, "ann", publisher.feed("/old", *(entry(f"old{n}", pubDate=1e9) for n in range(20))))
    subscribe(api, "ann", publisher.feed("/new", *(entry(f"new{n}") for n in range(100))))
    poll_all(service)
    assert sum(title.startswith("new") for title in titles(api, "ann")) == 5


def test_failures_are_visible_and_back_off(service, api, publisher):
    source, pauses = subscribe(api, "ann", publisher.put("/f", status=500)), []
    for _ in range(3):
        poll_all(service)
        pauses.append(round((service.store.sources.polls.times([source])[0] - time.time()) / 1800))
    assert pauses[0] < pauses[1] < pauses[2]
    assert "500" in api.get("/users/ann/subscriptions")["subscriptions"][0]["last_error"]
    publisher.put("/f", status=429, Retry_After="100000")
    poll_all(service)
    poll_all(service)
    assert len(publisher.requests) == 4


def test_loopback_is_refused_unless_listed(open_another, connect, publisher):
    api = connect(service := open_another(allowed_hosts=[]))
    source = subscribe(api, "ann", publisher.feed("/f", entry("a")))
    poll_all(service)
    assert "RECSYS_ALLOWED_HOSTS" in api.get(f"/sources/{source}")["last_error"]
    assert publisher.requests == []
    for url in ("file:///etc/hostname", "http://", "nntp://example.org", "mailto:a@b.org", "a@b.org"):
        api.post("/users/ann/subscriptions", {"url": url}, status=422)


def test_a_sites_page_and_its_feed_become_one_source(service, api, publisher):
    page = '<html><head><link rel="alternate" type="application/rss+xml" href="/f"></head></html>'
    subscribe(api, "ann", publisher.put("/", page, Content_Type="text/html"), folder="Mine")
    source = subscribe(api, "bob", publisher.feed("/f", entry("a")))
    poll_all(service)
    assert [(one["id"], one["subscribers"]) for one in api.get("/sources")["sources"]] == [(source, 2)]
    assert api.get("/users/ann/subscriptions")["subscriptions"][0]["folder"] == "Mine"
    assert titles(api, "ann") == ["a"]


def test_opml_goes_out_and_in_with_its_folders(api, publisher):
    subscribe(api, "ann", publisher.feed("/f"), folder="Science/Space", title="R&D <news>")
    headers = {"Authorization": f"Bearer {api.key}"}
    opml = api.http.get("/v1/users/ann/opml", headers=headers).content
    (row,) = api.http.post("/v1/users/bob/opml", content=opml, headers=headers).json()["subscriptions"]
    assert (row["folder"], row["title"]) == ("Science/Space", "R&D <news>")


def test_only_fetched_articles_that_nobody_wanted_expire_and_they_stay_away(service, api, publisher, raw_redis):
    subscribe(api, "ann", publisher.feed("/f", *map(entry, ["rated", "rated late", "viewed"])))
    poll_all(service)
    ids = dict(zip(titles(api, "ann"), api.top("ann"), strict=True))
    ingest(service, [message("imported")])
    api.post("/items", {"id": "given", "title": "given"})
    api.post(
        "/feedback",
        [{"user": "ann", "item": ids["rated"], "rating": 1}, {"user": "ann", "item": ids["viewed"], "event": "view"}],
    )

    def left(days):
        sweep(service, days)
        return api.get("/status")["items"]

    assert (left(29), left(31)) == (5, 5)
    api.post("/feedback", {"user": "ann", "item": ids["rated late"], "event": "save"})
    assert (left(32), left(999), left(9999)) == (4, 4, 4)
    publisher.feed("/f", entry("viewed"))
    assert poll_all(service) == 0
    assert sorted(titles(api, "bob")) == ["given", "imported", "rated", "rated late"]


def test_a_restored_store_goes_on_where_it_was(service, api, publisher, raw_redis, tmp_path):
    source = subscribe(api, "ann", publisher.feed("/f", entry("a")))
    poll_all(service)
    export_store(service, folder := tmp_path / "export", lambda done: None)
    raw_redis.flushall()
    restore_store(service, folder, read_manifest(folder), lambda done: None, merge=False)
    publisher.feed("/f", entry("a", guid="changed"), entry("b"))
    assert poll_all(service) == 1
    assert api.get(f"/sources/{source}")["subscribers"] == 1


def test_a_deleted_article_stays_away_after_a_restore(service, api, publisher, raw_redis, tmp_path):
    subscribe(api, "ann", publisher.feed("/f", entry("libel")))
    poll_all(service)
    publisher.feed("/f", moved := entry("libel", link="https://example.org/moved"))
    poll_all(service)
    api.delete(path("items", *api.top("ann")))
    export_store(service, folder := tmp_path / "export", int)
    raw_redis.flushall()
    restore_store(service, folder, read_manifest(folder), int, merge=False)
    publisher.feed("/f", moved, entry("other"))
    poll_all(service)
    assert titles(api, "ann") == ["other"]
