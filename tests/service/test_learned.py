import random

import orjson
import pytest

from tests.support import path, poll_all, train

SUBJECTS = {
    "space": ["orbit", "rocket", "planet", "telescope", "comet", "lunar"],
    "food": ["recipe", "garlic", "oven", "butter", "noodle", "basil"],
    "sport": ["goal", "league", "coach", "stadium", "referee", "pitch"],
    "money": ["bank", "loan", "bond", "market", "profit", "tax"],
}


def articles():
    rng = random.Random(0)
    return [
        {"id": f"{subject}{n}", "text": " ".join(rng.sample(words, 4)), "tags": [subject], "title": f"n{subject}{n}"}
        for subject, words in SUBJECTS.items()
        for n in range(25)
    ]


def test_learned_words_are_the_users_own_and_a_correction_changes_the_next_list(service, api):
    private = [{"id": f"secret{n}", "text": "takeover plans", "audiences": ["board"]} for n in range(30)]
    api.post("/items", articles() + private)
    ratings = [(f"{subject}{n}", 5) for subject in ("space", "food") for n in range(5)] + [("sport0", 1), ("sport1", 1)]
    api.post("/feedback", [{"user": "ann", "item": item, "rating": rating} for item, rating in ratings])
    train(service)
    ann = api.as_user("ann")

    found = ann.get("/users/ann/learned", n=100)
    assert (found["liked"], found["not_liked"]) == (10, 2)
    sides = [{term["text"] for term in found["terms"] if sign * term["weight"] > 0} for sign in (1, -1)]
    assert {"space", "food", *SUBJECTS["space"]} <= sides[0]
    assert "sport" in sides[1]
    assert sides[1] <= {"sport", "nsport0", "nsport1", *SUBJECTS["sport"]}
    named = [next(name for name, own in SUBJECTS.items() if set(one["words"]) <= set(own)) for one in found["themes"]]
    assert sorted(named) == ["food", "space"]

    def holding(word):
        return len({item["id"] for item in articles() if word in item["text"]} & set(ann.top("ann")))

    counts = {}
    for wanted in ("less", "more", "unsaid"):
        ann.patch("/users/ann/learned", {"words": ["orbit"], "wanted": wanted})
        counts[wanted] = holding("orbit")
    assert counts["less"] < counts["unsaid"] < counts["more"]
    assert ann.get("/users/ann")["likes"] == []


def test_a_correction_under_a_topic_stays_there(api):
    api.post("/users/ann/topics", {"name": "sky", "likes": ["Orbit", "comet"]})
    api.patch("/users/ann/learned", {"words": ["orbit"], "wanted": "less", "topic": "sky"})
    (topic,) = api.get("/users/ann/topics")["topics"]
    assert (topic["likes"], topic["dislikes"]) == (["comet"], ["orbit"])
    assert api.get("/users/ann") == {"id": "ann"}
    assert api.get("/users/ann/learned") == {"liked": 0, "not_liked": 0, "terms": [], "themes": []}


def test_liked_share_of_each_source(service, api, publisher):
    urls = [
        publisher.feed(f"/{name}", *({"title": f"{name} {n}", "guid": name * n} for n in range(1, 6))) for name in "ab"
    ]
    read, unread = (
        one["id"] for one in api.post("/users/ann/subscriptions", [{"url": u} for u in urls])["subscriptions"]
    )
    poll_all(service)
    opinions = [{"rating": 5}, {"event": "dislike"}, {"rating": 3}, {"event": "like"}, {"event": "view"}]
    items = service.store.sources.articles(read)
    api.post("/feedback", [{"user": "ann", "item": item} | one for item, one in zip(items, opinions, strict=True)])
    shares = {one.pop("source"): one for one in api.as_user("ann").get("/users/ann/learned/sources")["sources"]}
    assert shares[read] == {"read": 4, "liked": 2, "disliked": 1, "share": 0.5}
    assert shares[unread]["share"] is None


def test_export_holds_the_users_data_and_no_secret(api, publisher):
    api.post("/items", articles())
    api.post("/feedback", [{"user": user, "item": "food1", "rating": 4} for user in ("ann", "bob")])
    api.put("/users/ann/alerts/sky", {"query": "orbit"})
    api.post("/users/ann/subscriptions", {"url": publisher.feed("/a"), "username": "ann", "password": "hunter2"})
    hook = api.post("/users/ann/channels", {"kind": "webhook", "url": publisher.put("/hook")})
    feed, ann = api.post("/users/ann/feeds", {}), api.as_user("ann")
    data = ann.get("/users/ann/export")
    assert [(row["user"], row["item"], row["rating"]) for row in data["feedback"]] == [("ann", "food1", 4)]
    assert [len(data[part]) for part in ("alerts", "subscriptions", "channels", "feeds", "tokens")] == [1] * 5
    for secret in ("hunter2", hook["secret"], feed["url"].rpartition("/")[2], ann.key, "signing_key"):
        assert secret not in orjson.dumps(data).decode()


@pytest.mark.parametrize("part", [("learned",), ("learned", "sources"), ("export",)])
def test_a_token_reaches_nobody_else(api, part):
    api.as_user("ann").get(path("users", "bob", *part), status=403)


def test_a_corrected_word_is_no_longer_listed_as_it_was(api):
    api.post("/items", [{"id": text, "text": text} for text in ("sourdough starter", "football league")])
    api.post("/feedback", {"user": "ann", "item": "sourdough starter", "rating": 5})
    api.patch("/users/ann/learned", {"words": ["Sourdough"], "wanted": "less"})
    assert [term["text"] for term in api.get("/users/ann/learned")["terms"]] == ["starter"]


def test_a_merge_keeps_all_declared_words_and_they_can_be_corrected(api):
    for user in ("ann", "guest"):
        api.put(f"/users/{user}", {"likes": [f"{user}{n}" for n in range(300)]})
        api.post(f"/users/{user}/topics", {"name": "bake", "likes": [user]})
    api.post("/users/ann/merge", {"from": "guest"})
    assert api.get("/users/ann/topics")["topics"][0]["likes"] == ["ann", "guest"]
    api.patch("/users/ann/learned", {"words": ["guest0"], "wanted": "less"})
    api.patch("/users/ann/learned", {"words": ["new"], "wanted": "more"}, status=422)
    assert (len(api.get("/users/ann")["likes"]), api.get("/users/ann")["dislikes"]) == (599, ["guest0"])
