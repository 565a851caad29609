"""What has just arrived, or has just been declared, counts before any training has seen it."""

from dataclasses import replace

import numpy as np
import pytest

from recsys import snapshot
from recsys.catalogue import Catalogue
from recsys.ranking.recommender import Recommender, Request
from recsys.training import Plan, train
from tests.library.data import DAY, GENRE_SIZE, dataset, genre_documents, genre_fans, profile, with_documents

DAYS, A_DAY = 10, 12
STORIES = DAYS * A_DAY


def stories(first, end):
    """Story i is of genre i % 3."""
    documents = (genre_documents(seed=item)[item % 3 * GENRE_SIZE] for item in range(first, end))
    return dict(enumerate(documents, first))


def readers(lasts):
    """Each visits daily, and reads a story of their own genre from the last `lasts` days."""
    random = np.random.default_rng(0)
    for user in range(90):
        times = np.arange(1, DAYS) + random.random(DAYS - 1)
        ages = random.random(len(times)) * np.minimum(times, lasts)
        items = ((times - ages) * A_DAY).astype(int) // 3 * 3 + user % 3
        yield [(item, "click", time * DAY) for item, time in zip(items.tolist(), times.tolist(), strict=True)]


def fitted(users, waiting=0):
    data = with_documents(dataset(users, STORIES + waiting), stories(0, STORIES + waiting).values())
    return data, train(data, Plan(seconds=0)).models["auto"]


@pytest.fixture(scope="module")
def news():
    return fitted(readers(lasts=1.5), waiting=3)


def after_arrivals(auto, count, date=DAYS * DAY):
    first, texts = auto.panel.texts.item_count, auto.panel.texts
    auto = auto.with_texts(texts.with_documents(stories(first, first + count)))
    return auto.with_arrivals(np.arange(first, first + count), np.full(count, date))


def listed(auto, visitor, count, n=10):
    recommender = Recommender(Catalogue(map(str, range(count))), {"auto": auto})
    return recommender.recommend(visitor, Request(n)).ranking


def test_a_news_site_lists_todays_stories_on_each_readers_subject(news, tmp_path):
    data, auto = news
    snapshot.save(tmp_path, {"auto": auto})
    auto = after_arrivals(snapshot.load(tmp_path)["auto"], 6)
    for user in range(9):
        ranking = listed(auto, data.profile(user), STORIES + 9, 5)
        assert {item for item in ranking.items if item >= STORIES} == {STORIES + user % 3 + at for at in (0, 3, 6)}
    reasons = ranking.scorers[0].explain(np.array([STORIES + 8]))[0]
    assert max(reasons, key=lambda one: one.weight * (one.kind != "baseline")).kind == "word"
    assert sum(one.weight for one in reasons) == pytest.approx(ranking.scores[ranking.items.index(STORIES + 8)], 1e-4)


def test_an_archive_is_not_new_if_it_is_dated_and_shares_the_odds_if_not(news):
    _, auto = news
    assert after_arrivals(auto, 100, date=0).debuts.items.tolist() == [STORIES, STORIES + 1, STORIES + 2]
    few, many = (after_arrivals(auto, count, 20 * DAY).debuts for count in (auto.debuts.room, 4 * auto.debuts.room))
    lifts = [debuts.lifts(np.array([STORIES, STORIES + 3]), np.full(2, 9)) / debuts.scale for debuts in (few, many)]
    assert lifts[0] - lifts[1] == pytest.approx([0, np.log(4)], abs=1e-3)


def test_a_new_item_that_fits_worse_than_the_usual_one_stays_down(news):
    data, auto = news
    assert auto.debuts.lifts(auto.debuts.items, np.array([-0.1, np.nan, 0])).tolist() == [0, 0, 0]
    assert {STORIES + 1, STORIES + 2}.isdisjoint(listed(auto, data.profile(0), STORIES + 3).items)


def test_an_item_that_was_new_at_the_fit_is_judged_again_when_it_changes(news):
    _, auto = news
    assert auto.with_arrivals(np.array([5, STORIES]), np.array([DAYS * DAY, 0])).debuts.items.tolist() == [
        STORIES + 1,
        STORIES + 2,
    ]


def test_old_feedback_on_a_later_item_leaves_dated_ones_new(news):
    data, auto = news
    dates = np.append(np.zeros(STORIES), [data.times().max()] * 3)
    imported = replace(data, feedback=replace(data.feedback, item=np.r_[STORIES + 2, data.feedback.item[1:]]))
    assert auto.debuts.among(replace(imported, published=dates)).items.tolist() == [STORIES, STORIES + 1]


def test_an_old_item_that_nobody_took_up_is_not_new(news):
    data, auto = news
    waiting = auto.debuts.among(data.where(data.feedback.item != 40)).items
    assert 40 not in waiting
    assert {STORIES, STORIES + 1, STORIES + 2} <= {*waiting}
    assert not len(auto.debuts.among(replace(data, published=np.zeros(data.item_count))).items)


def test_nothing_rises_where_new_items_are_never_taken_up():
    _, auto = fitted([(item % 30, *rest) for item, *rest in rows] for rows in readers(lasts=DAYS))
    assert not len(after_arrivals(auto, 3).debuts.items)


def test_items_without_feedback_look_alike_to_the_trees_before_and_after_the_fit(news):
    data, auto = news
    auto = auto.with_texts(data.texts.with_documents({STORIES + 3: stories(STORIES, STORIES + 1)[STORIES]}))
    before, after = auto.personalise(data.profile(0)).features(np.array([STORIES, STORIES + 3])).table
    assert before == pytest.approx(after)


def test_a_dislike_elsewhere_leaves_a_newcomers_attributes_their_say():
    data = replace(dataset(genre_fans()), attributes={user: {"club": f"c{user % 3}"} for user in range(150)})
    auto = train(data, Plan(seconds=0)).models["auto"]
    for genre in range(3):
        newcomer = profile([((genre + 1) % 3 * GENRE_SIZE, "dislike")])
        found = listed(auto, replace(newcomer, attributes={"club": f"c{genre}"}), 3 * GENRE_SIZE).items
        assert np.mean(np.array(found) // GENRE_SIZE == genre) >= 0.8


def test_a_lone_readers_list_is_explained_by_words():
    data = with_documents(dataset([[(item, 5) for item in (0, 3, 6)]], STORIES), stories(0, STORIES).values())
    ranking = listed(train(data, Plan(seconds=0)).models["auto"], data.profile(0), STORIES)
    assert min(ranking.scores) > 0.25  # a part that is not above 0 gives no reason
    for reasons in ranking.scorers[0].explain(np.array(ranking.items)):
        assert "word" in {one.kind for one in reasons}
