"""Articles that more than one source brings."""

import pytest

from recsys_service.articles.ingest import ingest
from tests.service.test_articles import LONG, entry, message, subscribe, sweep
from tests.support import path, poll_all, titles


def test_a_much_fuller_text_and_then_the_links_own_site_take_over(service, api, publisher):
    offers = [
        ("Teaser", "Comments"),
        ("Longer", "More comments"),
        ("Full", LONG),
        ("Home", "Short"),
        ("Copy", LONG * 9),
    ]
    shown = []
    for title, text in offers:
        url = publisher.feed(f"/{title}", entry(title, link="http://localhost/story", description=text))
        subscribe(api, "ann", url.replace("127.0.0.1", "localhost") if title == "Home" else url)
        poll_all(service)
        shown += titles(api, "ann")
    assert shown == ["Teaser", "Teaser", "Full", "Home", "Home"]


def test_a_story_in_many_feeds_stays_one(service, api, publisher):
    for more in ([], [entry("other")]):
        for n in range(12):
            subscribe(api, "ann", publisher.feed(f"/f{n}", entry("story", guid=n), *more), private=False)
        poll_all(service)
    assert api.get("/status")["items"] == 2


@pytest.mark.parametrize("private", [False, True])
def test_a_source_that_joins_another_brings_its_articles_and_mutes(service, api, publisher, private):
    old = subscribe(api, "ann", url := publisher.feed("/old", entry("saved")), private=private)
    subscribe(api, "cat", url, private=private)
    poll_all(service)
    api.post("/feedback", {"user": "ann", "item": (saved := api.top("ann")[0]), "event": "save"})
    api.post("/users/cat/mutes", {"source": old})
    subscribe(api, "bob", moved := publisher.feed("/new", entry("fresh")), private=private)
    publisher.put("/old", status=301, Location=moved)
    poll_all(service)
    publisher.feed("/new", entry("saved"), entry("fresh"), entry("later"))
    assert poll_all(service) == len(api.get("/sources")["sources"]) == 1
    sweep(service, 0, 1)
    assert sorted(titles(api, "ann", seen="include")) == ["fresh", "later", "saved"]
    api.as_user("ann").get(path("items", saved))
    assert titles(api, "cat") == []


def test_an_expired_story_comes_back_through_no_feed(service, api, publisher):
    for name in "ab":
        subscribe(api, "ann", publisher.feed(f"/{name}", entry("story", guid=name)))
        poll_all(service)
    sweep(service, 31, 33)
    for name in "bc":
        subscribe(api, "ann", publisher.feed(f"/{name}", entry("story", guid=name), entry("new")))
    assert poll_all(service) == 1
    publisher.feed("/c", entry("another", link="https://example.org/story"))
    poll_all(service)
    assert sorted(titles(api, "ann")) == ["another", "new"]


def test_what_we_are_given_over_a_fetched_article_is_kept(service, api):
    ingest(service, [message(name) for name in ("imported", "posted", "patched", "left")], "news")
    sweep(service, 31)
    ingest(service, [message("imported")])
    api.post("/items", {"id": "<posted>", "title": "mine"})
    api.patch(path("items", "<patched>"), {"text": "mine"})
    ingest(service, [message("posted")], "news")
    sweep(service, 33, 99)
    assert sorted(titles(api, "ann")) == ["imported", "mine", "patched"]


@pytest.mark.parametrize("seen", ["exclude", "include"])
@pytest.mark.parametrize("event", ["hide", "dislike"])
def test_no_copy_of_a_refused_story_returns_under_a_topic(service, api, publisher, seen, event):
    for private in (True, False):
        subscribe(api, "ann", publisher.feed(f"/{private}", entry("story")), private=private)
    poll_all(service)
    api.post("/feedback", {"user": "ann", "item": api.top("ann")[0], "event": event})
    assert api.top("ann", topic="any", seen=seen) == []


def test_a_search_finds_one_copy_of_a_story(service, api, publisher):
    for private in (True, False):
        feed = publisher.feed(f"/{private}", entry("story"), entry(f"story-{private}"))
        subscribe(api, "ann", feed, private=private)
    poll_all(service)
    hits = api.get("/users/ann/search", q="story")["items"]
    assert sorted(hit["title"] for hit in hits) == ["story", "story-False", "story-True"]
    page, paged = {"next": ""}, []
    while page["next"] is not None:
        page = api.get("/users/ann/search", q="story", n=1, **({"cursor": page["next"]} if paged else {}))
        paged += page["items"]
    assert paged == hits
    assert len(api.post("/users/ann/preview", {"query": "story"})["items"]) == 3
    (read,) = (hit["id"] for hit in hits if hit["title"] == "story")
    api.post("/feedback", {"user": "ann", "item": read, "event": "click"})
    assert len(api.get("/users/ann/search", q="story", seen="exclude")["items"]) == 2


@pytest.mark.parametrize("alert", [{"query": "comet"}, {"words": ["comet"], "threshold": 0.01}])
def test_a_preview_counts_the_copies_of_a_story_once(service, api, publisher, alert):
    for private in (True, False):
        feed = publisher.feed(f"/{private}", entry("comet-seen"), entry("comet-gone"), entry("pastry"))
        subscribe(api, "ann", feed, private=private)
    poll_all(service)
    previews = [api.post("/users/ann/preview", alert, n=n) for n in (1, 10)]
    assert [(one["total"], len(one["items"])) for one in previews] == [(2, 1), (2, 2)]
