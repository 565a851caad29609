"""A reader's filter, topics, mutes and feeds, from the outside."""

import html
import random
import re
import shutil
import subprocess
import time

import feedparser
import httpx
import pytest

from recsys_api import replies
from recsys_service import editions
from recsys_service.readers import Reader
from tests.support import titles, train

WORDS = {
    "space": "orbit rocket launch satellite comet telescope crater booster",
    "garden": "compost seedling pruning mulch tomato greenhouse weeding bulbs",
    "chess": "gambit bishop endgame castling pawn checkmate opening rook",
}


def articles(count, prefix=""):
    rng = random.Random(prefix)
    return [
        {
            "id": f"{prefix}{kind}{n}",
            "title": f"{kind} {n}",
            "text": " ".join(rng.sample(words.split(), 5)) + " and so on",
        }
        for n in range(count)
        for kind, words in WORDS.items()
    ]


def kinds(api, user="ann", **query):
    return {title.split()[0] for title in titles(api, user, **query)}


@pytest.fixture
def newsroom(service, api):
    api.post("/items", articles(20))
    assert train(service).error is None
    return api


@pytest.mark.parametrize("model", ["auto", "rocchio", "prototypes", "mdl", "naive-bayes", "syskill-webert", "latent"])
def test_a_filter_learns_at_once_and_scores_what_came_a_moment_ago(newsroom, model):
    rated = {"space": 5, "garden": 1, "chess": 2}
    newsroom.post(
        "/feedback",
        [{"user": "ann", "item": f"{kind}{n}", "rating": rating} for kind, rating in rated.items() for n in range(4)],
    )
    newsroom.post("/items", [item | {"groups": ["fresh"]} for item in articles(5, "new-")])
    reply = newsroom.get("/users/ann/recommendations", model=model, group="fresh", n=3, explain=True)
    assert model in ("auto", reply["model"])
    assert {entry["title"].split()[0] for entry in reply["items"]} == {"space"}
    assert reply["items"][0]["why"][0]["word"] in ["space", *WORDS["space"].split()]


def test_declared_words_count_before_any_rating(newsroom):
    newsroom.put("/users/ann", {"likes": ["gambit", "Checkmate"]})
    assert kinds(newsroom, n=5) == {"chess"}


def test_topics_have_their_own_filters(newsroom):
    newsroom.post("/users/ann/topics", {"name": "games", "likes": ["pawn"]})
    newsroom.post(
        "/feedback", [{"user": "ann", "item": f"garden{n}", "event": "like", "topic": "home"} for n in range(3)]
    )
    assert (kinds(newsroom, topic="games", n=5), kinds(newsroom, topic="home", n=5)) == ({"chess"}, {"garden"})
    topics = replies.Topics.model_validate(newsroom.get("/users/ann/topics")).topics
    assert [(topic.name, topic.feedback) for topic in topics] == [("games", 0), ("home", 3)]
    newsroom.delete("/users/ann/topics/home")
    assert newsroom.feedback("ann") == []
    assert newsroom.get("/users/ann") == {"id": "ann"}


@pytest.mark.parametrize("is_trained", [False, True])
def test_a_muted_word_matches_whole_words_in_old_and_new_articles(service, api, is_trained):
    api.post("/items", [{"id": "old", "text": "A café opens"}, {"id": "kept", "title": "Cafeteria"}])
    if is_trained:
        train(service)
    api.post("/users/ann/mutes", {"word": "CAFE"})
    api.post("/users/ann/mutes", {"word": "zeppelin"})
    api.post("/items", {"id": "new", "html": "<p>A <b>Zeppelin</b>.</p>"})
    assert api.top("ann") == ["kept"]


@pytest.fixture
def feed_url(newsroom):
    enclosures = [{"url": "https://example.org/a.mp3", "type": "audio/mpeg", "length": 5}]
    newsroom.post(
        "/items", [{"id": f"space{n}", "enclosures": enclosures, "authors": ["A <b> & \x08"]} for n in range(20)]
    )
    newsroom.post("/feedback", [{"user": "ann", "item": f"space{n}", "event": "like"} for n in range(3)])
    return replies.NewFeed.model_validate(newsroom.post("/users/ann/feeds", {"per_day": 3})).url


def read(api, url):
    feed = feedparser.parse(api.http.get(url).content)
    assert not feed.bozo
    return feed.entries


def test_a_feed_only_grows_by_so_many_a_day(service, newsroom, feed_url):
    first = read(newsroom, feed_url)
    assert [entry.title for entry in first] == titles(newsroom, "ann", n=3)
    assert first[0].enclosures[0].href == "https://example.org/a.mp3"
    assert "and so on" in first[0].content[0].value
    newsroom.post("/feedback", [{"user": "ann", "item": f"chess{n}", "rating": 5} for n in range(9)])
    for hours in (1, 23, 25, 26):
        editions.grow(service, service.store.tokens.of_kind("ann", "feed")[0], time.time() + hours * 3600)
    later = read(newsroom, feed_url)
    assert len({entry.id for entry in later}) == 6
    assert [(entry.id, entry.updated) for entry in later[3:]] == [(entry.id, entry.updated) for entry in first]
    tag = newsroom.http.get(feed_url).headers["etag"]
    assert newsroom.http.get(feed_url, headers={"If-None-Match": tag}).status_code == 304


@pytest.mark.parametrize("liked", [0, 3])
def test_a_feed_is_not_filled_up_with_what_the_reader_turns_down(newsroom, liked):
    opinions = [(f"chess{n}", "dislike") for n in range(8)] + [(f"space{n}", "like") for n in range(liked)]
    newsroom.post("/feedback", [{"user": "ann", "item": item, "event": event} for item, event in opinions])
    sent = [
        entry.title.split()[0] for entry in read(newsroom, newsroom.post("/users/ann/feeds", {"per_day": 99})["url"])
    ]
    assert (sent.count("space"), sent.count("chess")) == (20 - liked, 0)


def test_a_vote_needs_a_press_and_dies_with_its_feed(newsroom, feed_url):
    like, dislike = map(html.unescape, re.findall('href="(.*?)"', read(newsroom, feed_url)[0].content[0].value))
    secret = feed_url.rpartition("/")[2]
    assert secret not in dislike
    assert "<form" in newsroom.http.get(dislike).text
    assert newsroom.http.post(dislike.replace("item=", "item=x")).status_code == 404
    assert len(newsroom.feedback("ann")) == 3
    for url in (dislike, dislike, like, like, dislike):
        newsroom.http.post(url)
    assert [row["event"] for row in newsroom.feedback("ann")[3:]] == ["dislike", "like", "dislike"]
    assert newsroom.http.get("/v1/users/ann", headers={"Authorization": f"Bearer {secret}"}).status_code == 401
    newsroom.delete(f"/users/ann/feeds/{newsroom.get('/users/ann/feeds')['feeds'][0]['id']}")
    assert [newsroom.http.get(url).status_code for url in (feed_url, dislike)] == [404, 404]


@pytest.mark.parametrize("restriction", [{"hidden": True}, {"audiences": ["staff"]}])
def test_a_vote_link_does_not_show_a_withdrawn_articles_title(newsroom, feed_url, restriction):
    like = html.unescape(re.findall('href="(.*?)"', read(newsroom, feed_url)[0].content[0].value)[0])
    newsroom.post("/items", {"id": httpx.URL(like).params["item"], "title": "Secret"} | restriction)
    assert "Secret" not in newsroom.http.get(like).raise_for_status().text


def test_growing_a_feed_brings_no_erased_user_back(service, newsroom, feed_url):
    (token,) = service.store.tokens.of_kind("ann", "feed")
    newsroom.post("/users/ann/erase")
    editions.grow(service, token, time.time() + 2 * editions.DAY)
    assert newsroom.get("/status")["users"] == 0


@pytest.mark.skipif(not shutil.which("newsboat"), reason="newsboat is not installed")
def test_newsboat_reads_the_feed(newsroom, feed_url, publisher, tmp_path):
    (tmp_path / "urls").write_text(publisher.put("/feed", newsroom.http.get(feed_url).text))
    command = ["newsboat", "-u", "urls", "-c", "cache", "-C", "/dev/null", "-x", "reload", "print-unread"]
    env = {"HOME": str(tmp_path), "LANG": "C.UTF-8"}
    assert subprocess.check_output(command, cwd=tmp_path, env=env, text=True).startswith("3 unread")


def test_a_vote_for_an_article_undoes_hiding_it(service, api):
    api.post("/items", {"id": "a", "title": "Goats"})
    api.post("/users/ann/feeds", {})
    (feed,) = service.store.tokens.of_kind("ann", "feed")
    editions.vote(service, feed, "a", "like")
    api.post("/feedback", {"user": "ann", "item": "a", "event": "hide"})
    editions.vote(service, feed, "a", "like")
    assert [row["event"] for row in api.feedback("ann")] == ["like", "hide", "like"]


@pytest.mark.parametrize(("voted_under", "rated_under"), [(None, None), ("sky", "sky"), (None, "sky"), ("sky", None)])
@pytest.mark.parametrize(("opinion", "rating"), [("like", 1), ("like", 3), ("dislike", 5)])
def test_a_vote_overrules_an_earlier_rating(service, api, opinion, rating, voted_under, rated_under):
    api.post("/users/ann/feeds", {"topic": voted_under})
    (feed,) = service.store.tokens.of_kind("ann", "feed")
    for _ in range(2):
        api.post("/feedback", {"user": "ann", "item": "a", "rating": rating, "topic": rated_under})
        editions.vote(service, feed, "a", opinion)
        for topic in (None, voted_under):
            (strength,) = Reader.of(service, "ann", topic).profile(topic).strengths
            assert strength >= 1 if opinion == "like" else strength < 0


def test_a_vote_keeps_the_ratings_that_agree_or_are_another_topics(service, api):
    api.post("/users/ann/feeds", {"topic": "sky"})
    given = {"sky": 5, "soup": 1}
    api.post("/feedback", [{"user": "ann", "item": "a", "rating": given[topic], "topic": topic} for topic in given])
    for _ in range(3):
        editions.vote(service, service.store.tokens.of_kind("ann", "feed")[0], "a", "like")
    assert [row["event"] for row in api.feedback("ann") if "event" in row] == ["like"]
    assert {row["topic"]: row["rating"] for row in api.feedback("ann") if "rating" in row} == given


def test_a_vote_counts_again_after_the_opposite_under_a_topic(service, api):
    api.post("/users/ann/feeds", {})
    (feed,) = service.store.tokens.of_kind("ann", "feed")
    for _ in range(2):
        api.post("/feedback", {"user": "ann", "item": "a", "event": "dislike", "topic": "sky"})
        editions.vote(service, feed, "a", "like")
        assert Reader.of(service, "ann").profile().strengths[0] >= 1
