import time
from datetime import UTC, datetime

import pytest

from recsys.errors import Unavailable
from recsys_api.routes import alerts as replies
from recsys_profiles.alerts import Alerts
from recsys_profiles.inboxes import Entry, Inboxes
from recsys_service.alerts import learning
from recsys_service.alerts.matching import Matcher
from recsys_service.alerts.routing import route_pending
from recsys_service.articles.expiry import DAY, expire_articles
from recsys_service.backup import export_store, read_manifest, restore_store
from recsys_service.datasets import read_dataset
from recsys_service.importing import prepare_items, prepare_users
from recsys_service.inputs import ItemInput, UserInput
from tests.service.test_reading import articles
from tests.support import poll_all, train


@pytest.fixture
def inbox(service, api):
    def route_and_read(user="ann", **query):
        route_pending(service)
        page = replies.Inbox.model_validate(api.get(f"/users/{user}/inbox", n=1000, **query))
        return {entry.id: entry.alerts for entry in page.items}

    return route_and_read


def test_an_item_reaches_an_inbox_once_with_all_its_alerts_and_words(api, inbox):
    api.post("/items", {"id": "before", "text": "goat"})
    api.put("/users/ann/alerts/goats", {"query": "goat"})
    api.put("/users/ann/alerts/cheese", {"query": '"goat cheese"'})
    api.post("/items", [{"id": "a", "text": "Fine GOAT cheese."}, {"id": "b", "text": "Sheep."}])
    assert inbox() == {"a": ["cheese", "goats"]}
    (entry,) = api.get("/users/ann/inbox")["items"]
    assert "GOAT" in entry["words"]
    assert "GOAT" in "".join(run["text"] for run in entry["excerpt"] if run["matched"])
    api.put("/users/bob/alerts/goats", {"query": "goat"})
    api.post("/items", [{"id": "a", "title": "Edited"}, {"id": "b", "text": "A goat after all."}])
    assert (list(inbox()), list(inbox("bob")), list(inbox(alert="cheese"))) == (["b", "a"], ["b", "a"], ["a"])
    assert [alert.matches for alert in replies.Alerts.model_validate(api.get("/alerts")).alerts] == [2, 1, 2]


def test_an_alert_that_is_deleted_while_items_are_matched_delivers_none_of_them(service, api, inbox, monkeypatch):
    for name in ("kept", "deleted"):
        api.put(f"/users/ann/alerts/{name}", {"query": "goat"})
    api.post("/items", {"id": "a", "text": "goat"})
    match = service.matcher.match

    def match_and_delete(arrivals):
        found = match(arrivals)
        monkeypatch.undo()
        api.delete("/users/ann/alerts/deleted")
        return found

    monkeypatch.setattr(service.matcher, "match", match_and_delete)
    assert inbox() == {"a": ["kept"]}
    assert api.put("/users/ann/alerts/deleted", {"query": "goat"})["matches"] == 0


def test_a_crash_before_the_step_is_noted_delivers_nothing_twice(service, api, inbox, monkeypatch):
    api.put("/users/ann/alerts/goats", {"query": "goat"})
    api.post("/items", {"id": "a", "text": "goat"})

    def crash(*_):
        raise Unavailable

    with monkeypatch.context() as patch:
        patch.setattr("recsys_service.alerts.routing.CLAIM_SECONDS", 0)
        patch.setattr(Alerts, "note_routed", crash)
        with pytest.raises(Unavailable):
            route_pending(service)
    assert api.get("/status")["backlog"] > 0
    assert list(inbox()) == ["a"]
    assert api.get("/users/ann/alerts/goats")["matches"] == 1
    assert service.store.alerts.state().unrouted == 0


def test_changes_to_alerts_reach_another_process_at_once(api, open_another, connect):
    other = connect(open_another())

    def matched():
        return [match["alert"] for match in other.post("/route", {"id": "x", "text": "a goat"})["matches"]]

    for change, expected in [
        (lambda: api.put("/users/ann/alerts/one", {"query": "goat"}), ["one"]),
        (lambda: api.patch("/users/ann/alerts/one", {"paused": True}), []),
        (lambda: api.patch("/users/ann/alerts/one", {"paused": False}), ["one"]),
        (lambda: api.put("/users/ann/alerts/one", {"query": "sheep"}), []),
        (lambda: api.put("/users/ann/alerts/two", {"query": "goats", "stemming": "en"}), ["two"]),
        (lambda: api.delete("/users/ann/alerts/two"), []),
    ]:
        change()
        assert matched() == expected
    assert api.get("/status")["items"] == 0


@pytest.mark.parametrize(
    ("limit", "fields"),
    [
        ({"groups": ["farm"]}, {"groups": ["farm"]}),
        ({"tags": "Dairy"}, {"tags": ["dairy"]}),
        ({"languages": ["en"]}, {"language": "en-GB"}),
        ({"authors": ["le guin"]}, {"authors": ["Le Guin"]}),
        ({"filter": "price<5"}, {"attributes": {"price": 3}}),
    ],
)
def test_limits(api, inbox, limit, fields):
    api.put("/users/ann/alerts/goats", {"query": "goat"} | limit)
    api.post("/items", [{"id": "in", "text": "goat"} | fields, {"id": "out", "text": "goat", "language": "enm"}])
    assert list(inbox()) == ["in"]
    preview = replies.Preview.model_validate(api.post("/users/ann/preview", {"query": "goat"} | limit))
    assert (preview.total, preview.items[0].id, preview.items[0].words) == (1, "in", ["goat"])


def test_nobody_is_told_of_what_they_may_not_see(api, inbox):
    api.put("/users/bob", {"audiences": ["staff"]})
    api.post("/alerts", [{"user": user, "name": "goats", "query": "goat"} for user in ("ann", "bob")])
    kinds = {"staff": {"audiences": ["staff"]}, "hidden": {"hidden": True}, "expired": {"expires": 1}}
    api.post("/items", [{"id": name, "text": "goat"} | fields for name, fields in kinds.items()])
    assert (inbox(), list(inbox("bob"))) == ({}, ["staff"])
    assert api.post("/users/ann/preview", {"query": "goat"})["items"] == []
    api.put("/users/bob", {"audiences": None})
    assert inbox("bob") == {}


def test_a_merged_inbox_is_still_in_order_and_keeps_both_users_alerts(api, inbox):
    api.put("/users/guest/alerts/visiting", {"query": "zebra OR gnu"})
    api.put("/users/ann/alerts/own", {"query": "stripes OR yak"})
    api.post("/items", {"id": "gnu", "text": "gnu"})
    inbox()
    time.sleep(0.01)
    since = time.time() - 0.001
    api.post("/items", [{"id": "yak", "text": "yak"}, {"id": "zebra", "text": "zebra stripes"}])
    inbox()
    api.post("/users/ann/merge", {"from": "guest"})
    assert inbox(since=since) == {"gnu": ["visiting"], "zebra": ["own", "visiting"], "yak": ["own"]}
    assert list(inbox(alert="visiting")) == ["gnu", "zebra"]
    assert api.get("/users/ann/inbox")["items"][1]["words"] == ["stripes", "zebra"]
    assert [alert["matches"] for alert in api.get("/users/ann/alerts")["alerts"]] == [2, 2]


@pytest.mark.parametrize("moment", [None, (Matcher, "words"), (Inboxes, "deliver")])
def test_a_merge_loses_no_match_that_is_on_its_way(api, inbox, monkeypatch, moment):
    def merge_first(*given):
        monkeypatch.undo()
        api.post("/users/ann/merge", {"from": "guest"})
        return moment and getattr(*moment)(*given)

    api.post("/items", {"id": "before", "text": "gnu"})
    api.put("/users/guest/alerts/visiting", {"query": "gnu"})
    api.post("/items", {"id": "gnu", "text": "gnu"})
    monkeypatch.setattr(*moment, merge_first) if moment else merge_first()
    assert inbox() == {"gnu": ["visiting"]}


def test_an_erased_users_match_does_not_reach_their_namesake(api, inbox, monkeypatch):
    def erase_after(*given, words=Matcher.words):
        found = words(*given)
        api.post("/users/ann/erase")
        api.put("/users/ann", {})
        return found

    api.put("/users/ann/alerts/secret", {"query": "gnu"})
    api.post("/items", {"id": "gnu", "text": "gnu"})
    monkeypatch.setattr(Matcher, "words", erase_after)
    assert inbox() == {}


def test_unread_counts_only_what_can_be_seen(api, inbox):
    api.put("/users/ann/alerts/gnus", {"query": "gnu"})
    api.post("/items", [{"id": item, "text": "gnu"} for item in "abcd"])
    inbox()
    api.delete("/items/a")
    api.post("/items", [{"id": "b", "hidden": True}, {"id": "c", "audiences": ["staff"]}])
    assert api.get("/users/ann/inbox")["unread"] == 1


def test_since_finds_an_entry_that_was_written_before_a_slightly_older_one(service, inbox, api):
    api.post("/items", [{"id": item} for item in "ab"])
    service.store.users.change([("ann", {})])
    service.store.inboxes.deliver({"ann": [Entry("a", ["x"], [], 1, 1000), Entry("b", ["x"], [], 1, 998)]})
    assert list(inbox(since=999)) == ["a"]


def test_an_old_archive_floods_nobody(service, api, inbox):
    api.put("/users/ann/alerts/goats", {"query": "goat"})
    dates = {"old": datetime(1993, 4, 1, tzinfo=UTC), "new": datetime.now(UTC), "undated": None}
    prepare_items(service, [ItemInput(id=name, text="goat", published=date) for name, date in dates.items()])(int)
    api.post("/items", {"id": "sent", "text": "goat", "published": "1993-04-01"})
    assert set(inbox()) == {"new", "undated", "sent"}
    prepare_items(service, [ItemInput(id="old", attributes={"stock": 3})])(int)
    assert "old" not in inbox()
    prepare_items(service, [ItemInput(id="old", published=datetime.now(UTC))])(int)
    assert "old" in inbox()


def test_a_polled_article_is_routed_and_then_never_expires(service, api, inbox, publisher):
    api.put("/users/ann/alerts/goats", {"query": "goat"})
    entries = [{"title": title, "pubDate": time.time()} for title in ("goat", "sheep")] + [
        {"title": "old goat", "pubDate": 1}
    ]
    api.post("/sources", {"url": publisher.feed("/f", *entries)})
    poll_all(service)
    assert len(inbox()) == 1
    for days in (40, 42):
        data, catalogue = read_dataset(service)
        expire_articles(service, data.interactions, catalogue, time.time() + days * DAY)
    assert (len(inbox()), api.get("/status")["items"]) == (1, 1)


def test_read_state_and_paging(api, inbox):
    api.put("/users/ann/alerts/all", {"query": "NOT nothing"})
    api.post("/items", [{"id": n, "text": "x"} for n in range(450)])
    assert len(inbox()) == 450
    api.patch("/users/ann/inbox", {})
    api.patch("/users/ann/inbox", {"items": ["7", "unknown"], "read": False})
    assert (list(inbox(unread=True)), inbox(since=time.time() + 1)) == (["7"], {})
    first = api.get("/users/ann/inbox", n=300)
    second = api.get("/users/ann/inbox", n=300, cursor=first["next"])
    assert [entry["id"] for entry in first["items"] + second["items"]] == [str(n) for n in range(450)][::-1]
    assert (first["unread"], second["next"]) == (1, None)


def test_a_broken_alert_keeps_its_whole_batch_out(api):
    rows = [{"user": "ann", "name": "good", "query": "goat"}, {"user": "ann", "name": "bad", "query": "(goat AND"}]
    (fault,) = api.post("/alerts", rows, status=422)["errors"]
    assert (fault["row"], fault["field"], api.get("/status")["users"]) == (1, "query", 0)
    for spec in ({}, {"examples": ["unknown"]}, {"query": "a", "filter": "price<"}, {"query": "a", "threshold": 0.5}):
        api.put("/users/ann/alerts/bad", spec, status=422)


def test_profiles_of_words_examples_and_feedback_route_and_learn(service, api, inbox):
    api.post("/items", articles(20))
    api.post("/feedback", [{"user": "learned", "item": f"chess{n}", "event": "like"} for n in range(4)])
    train(service)
    specs = {
        "words": {"words": {"compost": 2, "mulch": 1, "tomato": 1}, "threshold": 0.1},
        "examples": {"examples": ["space0", "space1", "space2"]},
        "both": {"examples": ["space0", "space1", "space2"], "query": "title:25"},
        "learned": {"learned": True},
    }
    api.post("/alerts", [{"user": user, "name": "mine"} | spec for user, spec in specs.items()])
    api.post("/items", articles(30, "new-")[-18:])
    kinds = {user: {item[4:-2] for item in inbox(user)} for user in specs}
    assert kinds == {"words": {"garden"}, "examples": {"space"}, "both": {"space"}, "learned": {"chess"}}
    assert list(inbox("both")) == ["new-space25"]
    api.post("/feedback", [{"user": "words", "item": item, "event": "dislike"} for item in inbox("words")])
    before = len(inbox("words"))
    api.post("/items", articles(40, "newer-")[-18:])
    assert len(inbox("words")) - before < before / 2


def test_items_wait_for_what_users_taught_but_not_for_the_relearning_after_a_training(service, api, monkeypatch):
    api.post("/items", articles(20))
    api.post("/alerts", [{"user": f"u{n}", "name": "mine", "examples": ["space0"]} for n in range(6)])
    api.put("/users/ann/alerts/goats", {"query": "goat"})
    route_pending(service)
    train(service)
    api.post("/feedback", {"user": "u4", "item": "chess0", "event": "like"})
    relearned, relearn = [], learning.relearn

    def relearn_while_items_arrive(service, user):
        relearned.append((user, len(api.get("/users/ann/inbox")["items"])))
        relearn(service, user)
        api.post("/items", {"id": f"during {user}", "text": "goat"})

    monkeypatch.setattr(learning, "relearn", relearn_while_items_arrive)
    monkeypatch.setattr("recsys_service.alerts.routing.GAP_SECONDS", 0)
    route_pending(service)
    users, delivered = zip(*relearned, strict=True)
    assert (users[0], sorted(users)) == ("u4", [f"u{n}" for n in range(6)])
    assert delivered == (0, 1, 2, 3, 4, 5)
    assert service.store.alerts.count_stale() == 0


def test_alerts_and_inboxes_are_merged_restored_and_erased(service, api, inbox, raw_redis, tmp_path):
    rows = [("ann", "sheep"), ("guest", "goat")]
    api.post("/alerts", [{"user": user, "name": "mine", "query": query} for user, query in rows])
    api.post("/items", {"id": "a", "text": "goat"})
    route_pending(service)
    api.post("/users/ann/merge", {"from": "guest"})
    api.patch("/users/ann/inbox", {})
    before = api.get("/alerts"), api.get("/users/ann/inbox")
    assert [(alert["user"], alert["query"]) for alert in before[0]["alerts"]] == [("ann", "sheep"), ("ann", "goat")]
    export_store(service, folder := tmp_path / "export", int)
    raw_redis.flushall()
    restore_store(service, folder, read_manifest(folder), int, merge=False)
    route_pending(service)
    assert (api.get("/alerts"), api.get("/users/ann/inbox")) == before
    api.post("/items", {"id": "b", "text": "goat"})
    api.post("/users/ann/erase")
    assert inbox() == {}
    assert not [key for key in raw_redis.scan_iter() if b"ann" in key or b'"ann"' in raw_redis.dump(key)]


def test_a_long_batch_is_routed_whole_and_in_order(service, api):
    api.put("/users/ann/alerts/words", {"words": ["comet"]})
    items = [{"id": str(number), "text": "pastry" if number % 7 else "comet"} for number in range(450)]
    route_pending(service)
    assert [match["item"] for match in api.post("/route", items)["matches"]] == list(map(str, range(0, 450, 7)))


def test_alerts_unlearn_a_removed_topic_and_learn_imported_likes(service, api, inbox):
    api.post("/users/ann/topics", {"name": "baking", "likes": ["sourdough"]})
    api.put("/users/ann/alerts/all", {"learned": True})
    api.post("/items", {"id": "first", "text": "sourdough bread"})
    assert list(inbox()) == ["first"]
    api.delete("/users/ann/topics/baking")
    api.post("/items", {"id": "second", "text": "sourdough loaf"})
    assert list(inbox()) == ["first"]
    prepare_users(service, [UserInput(id="ann", likes=["telescope"])])(int)
    api.post("/items", {"id": "third", "text": "a telescope"})
    assert list(inbox()) == ["third", "first"]


@pytest.mark.parametrize("restores", [0, 1, 2])
def test_a_new_alert_learns_nothing_from_what_a_deleted_namesake_found(
    service, api, inbox, raw_redis, tmp_path, restores
):
    def terms_after_liking(item, text):
        api.post("/items", {"id": item, "text": text})
        assert item in inbox()
        api.post("/feedback", {"user": "ann", "item": item, "rating": 5})
        inbox()
        return set(api.get("/users/ann/alerts/a")["profile"]["terms"])

    api.put("/users/ann/alerts/a", {"words": ["tapir"]})
    assert terms_after_liking("old", "tapir mud") == {"tapir", "mud"}
    api.delete("/users/ann/alerts/a")
    api.put("/users/ann/alerts/a", {"words": ["volcano"]})
    export_store(service, folder := tmp_path / "export", int)
    if restores:
        raw_redis.flushall()
        restore_store(service, folder, read_manifest(folder), int, merge=False)
    assert api.get("/users/ann/alerts/a").items() >= {"matches": 0, "last_match": None}.items()
    assert terms_after_liking("new", "volcano ash") == {"volcano", "ash"}
    if restores == 2:
        restore_store(service, folder, read_manifest(folder), int, merge=True)
    assert api.get("/users/ann/alerts/a")["matches"] == 1


@pytest.mark.parametrize("change", ["join", "second feed", "privacy", "rescue"])
def test_bookkeeping_sends_no_old_article_to_a_later_alert(service, api, inbox, publisher, change):
    old = {"title": "old goat", "link": "https://example.org/goat", "pubDate": time.time() - 50 * DAY}
    api.post("/users/ann/subscriptions", {"url": (url := publisher.feed("/f", old))})
    api.post("/sources", {"url": (other := publisher.feed("/g"))})
    poll_all(service)
    (item,) = api.top("ann")
    service.store.items.patch(item, {"archived": None}, 0)  # as if a later poll had brought it
    if change == "rescue":
        service.store.items.patch(item, {"lapsed": 1}, 0)
    api.put("/users/ann/alerts/goats", {"query": "goat"})
    if change == "join":
        publisher.put("/f", status=301, Location=other)
    elif change == "second feed":
        api.post("/users/bob/subscriptions", {"url": publisher.feed("/h", old)})
    elif change == "privacy":
        api.post("/users/ann/subscriptions", {"url": url, "private": True})
    else:
        data, catalogue = read_dataset(service)
        expire_articles(service, data.interactions, catalogue, time.time())
    poll_all(service)
    assert service.store.alerts.state().unrouted
    assert inbox() == {}


@pytest.mark.parametrize("alert", [{"learned": True}, {"examples": ["memo"]}])
def test_an_alert_learns_from_a_hidden_item_and_shows_none_of_its_words(api, inbox, alert):
    api.post("/items", {"id": "memo", "text": "lunch"})
    api.post("/feedback", {"user": "ann", "item": "memo", "rating": 5})
    api.patch("/items/memo", {"hidden": True, "text": "takeover"})
    api.put("/users/ann/alerts/a", alert)
    assert "takeover" not in str(api.as_user("ann").get("/users/ann/export"))
    api.post("/items", {"id": "news", "text": "takeover"})
    assert list(inbox()) == ["news"]
