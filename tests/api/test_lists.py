import time
from unittest.mock import ANY

import pytest

from recsys_api import replies
from tests.support import path, train

FAN = "space-fan0"


def kinds(ids):
    return {item.rstrip("0123456789") for item in ids}


@pytest.mark.parametrize("model", ["auto", "als", "clique"])
def test_a_new_users_feedback_counts_in_the_very_next_list(shop, model):
    user = "https://example.org/people/zoë?a=1"
    assert shop.get(path("users", user, "recommendations"), model=model)["model"] == "popular"
    ratings = {f"cooking{n}": 5 for n in range(6)} | {f"space{n}": 1 for n in range(6)}
    shop.post("/feedback", [{"user": user, "item": item, "rating": rating} for item, rating in ratings.items()])
    top = shop.top(user, model=model)
    assert kinds(top) == {"cooking"}
    assert not set(top) & set(ratings)


def test_an_untrained_service_lists_the_newest(api):
    assert api.top("nobody") == []
    api.post("/items", [{"id": n, "published": 1000 + n} for n in range(20)])
    reply = api.get("/users/nobody/recommendations", n=3)
    assert (reply["model"], [entry["id"] for entry in reply["items"]]) == ("newest", ["19", "18", "17"])


def test_pages_cover_everything_once_while_the_store_changes(shop, service):
    rated, shown, cursor = {row["item"] for row in shop.feedback(FAN)}, [], ""
    shop.post("/items", {"id": "new"})
    while cursor is not None:
        page = shop.get(f"/users/{FAN}/recommendations", n=9, cursor=cursor)
        scores = [entry["score"] for entry in page["items"]]
        assert scores == sorted(scores, reverse=True)
        shown, cursor = shown + [entry["id"] for entry in page["items"]], page["next"]
        shop.post("/feedback", {"user": FAN, "item": shown[-1], "rating": 5})
        train(service)
    assert len(shown) == len(set(shown) - rated) == 61 - len(rated)


def test_what_is_gone_is_gone_from_another_process_too(shop, open_another, connect):
    other = connect(open_another())
    hidden, deleted, expired, expiring, disliked, viewed = other.top(FAN)[:6]
    shop.patch(f"/items/{hidden}", {"hidden": True})
    shop.delete(f"/items/{deleted}")
    shop.patch(f"/items/{expired}", {"expires": "2001-01-01"})
    shop.patch(f"/items/{expiring}", {"expires": (end := time.time() + 0.5)})
    events = {disliked: "dislike", viewed: "view"}
    shop.post("/feedback", [{"user": FAN, "item": item, "event": event} for item, event in events.items()])
    shop.post("/feedback", {"user": "late", "item": deleted, "rating": 5})
    other.top(FAN, n=100, seen="include")
    time.sleep(max(0, end - time.time()))
    assert not {hidden, deleted, expired, expiring, disliked} & set(other.top(FAN, n=100, seen="include"))
    assert viewed in other.top(FAN, n=100)
    shop.patch(f"/items/{hidden}", {"hidden": None})
    assert hidden in other.top(FAN, n=100)


def test_seen(shop, open_another, connect):
    liked = {row["item"] for row in shop.feedback(FAN) if row["rating"] >= 4}
    assert set(shop.top(FAN, n=100, seen="only")) == liked
    assert set(shop.top(FAN, n=100, seen="include")) == liked | set(shop.top(FAN, n=100))
    shop.post("/feedback", {"user": FAN, "item": min(liked), "rating": 5, "topic": "one"})
    assert set(shop.top(FAN, n=100, seen="only", topic="one")) == liked
    assert set(connect(open_another(seen="only")).top(FAN, n=100)) == liked


@pytest.mark.parametrize(
    ("options", "holds"),
    [
        ({"tag": "COOKING"}, lambda kind, n: kind == "cooking"),
        ({"group": ["shelf0", "shelf1"], "tag": "space"}, lambda kind, n: kind == "space" and n % 3 < 2),
        ({"since": 1_600_000_025}, lambda kind, n: n >= 25),
        ({"filter": "stock>0 AND store:12"}, lambda kind, n: n % 5 and n % 2),
        ({"filter": "NOT (stock<=3 or store=12)"}, lambda kind, n: n % 5 == 4 and not n % 2),
        ({"filter": 'stock != 0 store:"12"'}, lambda kind, n: n % 5 and n % 2),
        ({"filter": "stock>.5 stock<+3. stock!=2e0"}, lambda kind, n: n % 5 == 1),
        ({"filter": "stock<01.50 OR stock:04"}, lambda kind, n: n % 5 < 2),
        ({"exclude": ["space1", "unknown"]}, lambda kind, n: (kind, n) != ("space", 1)),
        ({"tag": "no such tag"}, lambda kind, n: False),
    ],
)
def test_a_filter_gives_exactly_what_it_allows(shop, options, holds):
    allowed = {f"{kind}{n}" for kind in ("space", "cooking") for n in range(30) if holds(kind, n)}
    assert set(shop.top("nobody", n=100, **options)) == allowed
    assert len(shop.top("nobody", n=5, **options)) == min(5, len(allowed))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("stock>", "ends too early"),
        ("a:1 AND b:2 OR c:3", "without brackets"),
        ("price:[1 TO 5]", "character 7"),
        ("NOT " * 30 + "a:1", "nested"),
        ("a:1 " * 600, "at most"),
    ],
)
def test_a_broken_filter_is_refused(api, text, cause):
    assert cause in api.get("/users/u/recommendations", filter=text, status=422)["detail"]


def test_an_edited_item_leaves_its_old_tag(shop):
    shop.post("/items", {"id": "space0", "tags": ["odd"]})
    assert shop.top("nobody", tag="odd") == ["space0"]
    assert "space0" not in shop.top("nobody", n=100, tag="space")


@pytest.mark.parametrize("model", ["auto", "clique", "popular"])
def test_rank_agrees_with_the_list_and_keeps_unknown_items(shop, model):
    top = shop.top(FAN, n=30, model=model)
    reply = shop.post(f"/users/{FAN}/rank", {"items": ["unknown", *sorted(top), top[0]], "model": model})
    replies.Ranked.model_validate(reply)
    assert [entry["id"] for entry in reply["items"]] == [*top, "unknown"]
    assert all(1 <= entry["rating"] <= 5 for entry in reply["items"])


def test_predicted_ratings_follow_the_users_taste(shop):
    reply = shop.post(f"/users/{FAN}/rank", {"items": shop.top(FAN, n=100)})
    space, cooking = ([one["rating"] for one in reply["items"] if kind in one["id"]] for kind in ("space", "cooking"))
    assert min(space) > max(cooking)


def test_similar_items(shop):
    similar = [entry["id"] for entry in shop.get("/items/space0/similar")["items"]]
    assert kinds(similar) == {"space"}
    assert "space0" not in similar
    shop.post("/items", {"id": "new", "tags": ["cooking"]})
    assert kinds(entry["id"] for entry in shop.get("/items/new/similar")["items"]) == {"cooking"}
    shop.get("/items/unknown/similar", status=404)


def test_a_visitor_gets_a_personal_list_and_is_not_stored(shop):
    shop.wait_until_settled()  # the API tries the new snapshot in the background
    before = shop.get("/status")
    feedback = [{"item": f"cooking{n}", "event": "own-event"} for n in range(4)] + [{"item": "unknown", "rating": 5}]
    reply = shop.post("/recommendations", {"feedback": feedback, "fields": "stock"}, n=4)
    assert kinds(entry["id"] for entry in reply["items"]) == {"cooking"}
    assert [list(entry["attributes"]) for entry in reply["items"]] == [["stock"]] * 4
    assert shop.get("/status") == before


def test_the_basket_counts_even_against_a_long_history(shop):
    top = shop.top(FAN, n=5, context=["cooking0", "cooking1"])
    assert "cooking" in kinds(top) - kinds(shop.top(FAN, n=5))
    assert not {"cooking0", "cooking1"} & set(top)


def test_diversity_brings_in_other_kinds(shop):
    assert kinds(shop.top(FAN, n=6)) == {"space"}
    assert kinds(shop.top(FAN, n=6, diversity=0.8)) == {"space", "cooking"}


def test_a_topic_learns_from_its_own_feedback_only(shop):
    rows = [(kind, n) for kind in ("space", "cooking") for n in range(5)]
    shop.post("/feedback", [{"user": "u", "item": f"{kind}{n}", "rating": 5, "topic": kind} for kind, n in rows])
    assert kinds(shop.top("u", topic="space")) == {"space"}
    assert kinds(shop.top("u", topic="cooking")) == {"cooking"}
    assert "cooking0" not in shop.top("u", n=100, topic="space")


def test_reasons_name_items_that_the_user_liked(shop):
    liked = {row["item"] for row in shop.feedback(FAN) if row["rating"] >= 4}
    reply = replies.ItemList.model_validate(shop.get(f"/users/{FAN}/recommendations", explain=True, model="als", n=3))
    assert {entry.why[0].item for entry in reply.items} <= liked


@pytest.mark.parametrize("model", ["auto", "clique"])
def test_an_items_reasons_do_not_depend_on_its_page(shop, model):
    def reasons(**query):
        listed = shop.get(f"/users/{FAN}/recommendations", explain=True, model=model, **query)["items"]
        return {entry["id"]: {why["text"]: why.get("weight") for why in entry["why"]} for entry in listed}

    together = reasons(n=20)
    assert sum(len(why) > 1 for why in together.values()) >= 5
    for item, why in together.items():
        assert reasons(n=1, exclude=[other for other in together if other != item]) == {
            item: pytest.approx(why, abs=2e-4)
        }


def test_a_replaced_store_is_noticed(shop, raw_redis):
    assert len(shop.top("nobody")) == 10
    raw_redis.flushall()
    shop.post("/feedback", {"user": "u", "item": "space29", "rating": 5})
    assert shop.top("nobody") == ["space29"]


def test_similar_items_are_kept_apart_for_each_item_and_caller_and_follow_changes(shop):
    def similar(caller, item):
        return [entry["id"] for entry in caller.get(f"/items/{item}/similar")["items"]]

    first, second, *_ = before = similar(shop, "space0")
    assert similar(shop, "space0") == before != similar(shop, "cooking0")
    shop.post("/feedback", {"user": "ann", "item": "cooking1", "event": "like"})
    ann = shop.as_user("ann")
    assert similar(ann, "space0") == before
    shop.post("/feedback", {"user": "ann", "item": first, "event": "like"})
    assert similar(ann, "space0")[0] == second
    assert similar(shop, "space0") == before
    shop.post("/items", {"id": first, "hidden": True})
    assert similar(shop, "space0")[0] == second


def test_a_token_learns_nothing_of_a_hidden_item(shop):
    shop.patch("/items/space0", {"hidden": True, "title": "Secret"})
    ann, liked = shop.as_user("ann"), {"feedback": [{"item": "space0", "rating": 5}]}
    ann.get("/items/space0/similar", status=404)
    assert shop.top("ann", context="space0") != ann.top("ann", context="space0") == ann.top("ann")
    assert ann.post("/recommendations", liked)["model"] == "popular"
    assert ann.post("/users/ann/rank", {"items": ["space0"]}) == {
        "model": ANY,
        "items": [ann.post("/users/ann/rank", {"items": ["unknown"]})["items"][0] | {"id": "space0"}],
    }
    ann.put("/users/ann/alerts/a", {"examples": ["space0"]}, status=422)
    ann.post("/users/ann/preview", {"examples": ["space0"]}, status=422)
    assert "Secret" not in str(shop.get("/items/space0/similar", explain=True))


def test_the_key_gets_what_is_like_a_private_item(shop):
    shop.patch("/items/space0", {"audiences": ["staff"]})
    assert [entry["id"][:5] for entry in shop.get("/items/space0/similar")["items"]] == ["space"] * 10
    shop.as_user("ann").get("/items/space0/similar", status=404)
    shop.delete("/items/space0")
    shop.get("/items/space0/similar", status=404)
