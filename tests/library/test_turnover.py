"""Lists leave behind what the site's users have left behind."""

from dataclasses import replace

import numpy as np
import pytest

from recsys.blend.holdout import HoldOut
from recsys.blend.turnover import OVER, liveliness, revivals
from recsys.catalogue import Catalogue
from recsys.profiles import NOBODY
from recsys.ranking.recommender import Recommender, Request
from recsys.training import Plan, train
from tests.library.data import DAY, dataset, profile

ITEMS = 100


def shoppers(sold_until, users=100, seed=0):
    """Over 100 days. The even items are on sale only until that day."""
    random = np.random.default_rng(seed)
    for _ in range(users):
        items = random.permutation(ITEMS)[:20].tolist()
        yield [(item, "purchase", random.random() * DAY * (100 if item % 2 else sold_until)) for item in items]


def test_a_small_shops_lists_hold_only_what_still_sells_and_can_go_on_to_the_rest():
    data = dataset(shoppers(sold_until=30), ITEMS)
    recommender = Recommender(Catalogue(map(str, range(ITEMS))), train(data, Plan(seconds=0)).models)
    lists = [recommender.recommend(data.profile(user), Request()).ranking.items for user in range(20)]
    assert np.all(np.array(lists) % 2)
    whole = recommender.recommend(data.profile(0), Request(ITEMS)).ranking
    assert (len(whole.items), {scorer.name for scorer in whole.scorers}) == (ITEMS - 20, {"auto"})
    for basket in ((0,), (2, 4)):
        found = recommender.recommend(data.profile(0), Request(context=basket)).ranking.items
        assert not np.all(np.array(found) % 2)


def test_items_are_revived_only_by_choosing_them_after_the_fit():
    def share(rows, key):
        return revivals(np.array([0.1, 0.1, 0.1, 1]), replace(profile(rows), key=key), fitted_at=50)

    assert share([(0, "click", 40), (1, "click", 60), (3, "click", 70)], key=1) == 1 / 3
    assert share([(0, "click"), (1, "dislike", 60)], key=1) == 0
    assert share([(0, "click")], key=NOBODY) == 1


def test_an_item_with_no_feedback_is_as_old_as_its_date():
    data = dataset(shoppers(sold_until=30), ITEMS + 3)
    old, new, undated = liveliness(replace(data, published=np.append(np.zeros(ITEMS), [0, 100 * DAY, -np.inf])))[ITEMS:]
    assert old < OVER
    assert new == undated == 1


@pytest.mark.parametrize("seed", range(5))
def test_nothing_is_over_where_all_keeps_selling(seed):
    assert liveliness(dataset(shoppers(sold_until=100, seed=seed), ITEMS)) is None


@pytest.mark.parametrize(
    "users",
    [
        [],
        [[(item, "click") for item in range(50)]] * 30,
        [[(item, "click", item * DAY + user * DAY / 2) for item in range(99)] for user in range(5)],
        [[(item, "click", item + user / 10) for item in range(99)] for user in range(30)],
    ],
    ids=["empty", "undated", "five readers", "imported item by item"],
)
def test_nothing_is_over_without_a_crowd_and_a_clock(users):
    assert liveliness(dataset(users)) is None


def test_a_crawlers_burst_does_not_move_the_hold_out():
    people = list(shoppers(sold_until=100))
    crawler = [(item % ITEMS, "click", 101 * DAY + item) for item in range(500)]
    assert HoldOut.of(dataset([*people, crawler])).moment == HoldOut.of(dataset(people)).moment
