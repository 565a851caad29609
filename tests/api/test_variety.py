import random
import time

import pytest

from recsys_service import editions
from tests.support import train

STORY = (
    "The harbour council voted on Tuesday to rebuild the northern pier, which storms wrecked last winter. Engineers "
    "expect the work to take two years and say that ferries will dock at the fish market until it is finished."
)
REWORDED = STORY.replace("voted", "agreed").replace("wrecked", "destroyed").replace("finished", "done")
OTHER = (
    "The harbour council met on Tuesday to hear fishermen complain about rising fees. Several said that they will "
    "sell their boats before next winter, and the mayor promised an answer within two weeks."
)


def newest_first(api, items):
    api.post("/items", [item | {"id": n, "published": 1000 - n} for n, item in enumerate(items)])


def test_a_reworded_story_is_folded_on_every_page(api):
    texts = {"Pier to be rebuilt": STORY, "Council backs new pier": REWORDED, "Fees anger fishermen": OTHER}
    newest_first(api, [{"title": title, "text": text} for title, text in texts.items()] + [{"title": "Tides"}])
    assert api.top("ann", n=3) == ["0", "2", "3"]
    assert api.top("ann", cursor=api.get("/users/ann/recommendations", n=1)["next"]) == ["2", "3"]
    assert api.top("ann", fold=False) == ["0", "1", "2", "3"]
    assert api.top("ann", exclude="0") == ["1", "2", "3"]


@pytest.mark.parametrize(("event", "left"), [("like", {"1", "2"}), ("hide", {"2"})])
def test_only_a_story_that_was_disliked_does_not_come_back_reworded(api, event, left):
    newest_first(api, [{"text": text} for text in (STORY, REWORDED, OTHER)])
    api.post("/feedback", {"user": "ann", "item": "0", "event": event})
    assert set(api.top("ann")) == set(api.top("ann", topic="other")) == left
    assert set(api.top("ann", fold=False)) == {"1", "2"}


def test_a_feed_has_one_wording_of_a_story(service, api):
    newest_first(api, [{"text": text} for text in (STORY, REWORDED, OTHER)])
    api.top("ann")
    api.post("/users/ann/feeds", {"per_day": 1})
    for days in (2, 4):
        editions.grow(service, service.store.tokens.of_kind("ann", "feed")[0], time.time() + days * editions.DAY)
    assert [item for item, _ in service.store.tokens.of_kind("ann", "feed")[0].details["entries"]] == ["0", "2"]


@pytest.mark.parametrize(
    "describe",
    [
        lambda n: {"title": "Hamlet", "tags": STORY.split()},
        lambda n: {"title": f"Pier camera X{n}", "text": STORY},
        lambda n: {"text": " ".join(random.Random(n).sample(STORY.split(), 35))},
    ],
    ids=["same tags", "other model numbers", "same vocabulary"],
)
def test_distinct_items_are_not_folded(api, describe):
    newest_first(api, map(describe, range(8)))
    assert len(api.top("ann")) == 8


def test_a_reply_is_not_folded_into_what_it_quotes(api):
    newest_first(api, [{"text": STORY}, {"text": f"> {STORY}\n\nAbout time too."}])
    assert api.top("ann") == ["0", "1"]


def test_starters_are_known_divisive_varied_and_allowed(api, service):
    rng, subjects = random.Random(0), {kind: [f"{kind}{n}x" for n in range(25)] for kind in ("sea", "sky", "soil")}
    articles = [
        {"id": f"{kind}-{n}", "text": " ".join(rng.sample(words, 12)), "groups": ["news"]}
        for kind, words in subjects.items()
        for n in range(20)
    ]
    api.post("/items", [*articles, {"id": "secret", "audiences": ["staff"]}])
    stars = {"loved": lambda n: 5, "split": lambda n: 1 + n % 2 * 4, "secret": lambda n: 1 + n % 2 * 4}
    rows = [{"user": n, "item": item, "rating": rate(n)} for item, rate in stars.items() for n in range(30)]
    api.post("/feedback", rows + [{"user": n, "item": "obscure", "rating": 1 + 4 * n} for n in range(2)])
    train(service)

    def starters(user="new", **query):
        return [entry["id"] for entry in api.get(f"/users/{user}/starters", **query)["items"]]

    assert starters(n=1) == ["split"]
    assert "secret" not in starters(n=100)
    assert "split" not in starters("0")
    assert {item.split("-")[0] for item in starters(n=3, group="news")} == subjects.keys()


def test_reasons_say_how_an_item_bears_on_the_list(shop):
    def reasons(route, **query):
        entries = shop.get(route, explain=True, n=3, **query)["items"]
        return [why["text"] for entry in entries for why in entry["why"] if "item" in why]

    shop.post("/feedback", [{"user": "ann", "item": "space1", "event": "view"}])
    shop.post("/feedback", [{"user": "bob", "item": "space1", "rating": 5}])
    assert set(reasons("/users/ann/recommendations")) == {"Because you looked at Space 1"}
    assert set(reasons("/users/bob/recommendations")) == {"Because you liked Space 1"}
    assert set(reasons("/users/bob/recommendations", context="cooking2")) == {"It goes with Cooking 2"}
    assert set(reasons("/items/space3/similar")) == {"It is like Space 3"}
