"""Lists leave behind what the site's users have left behind."""

from dataclasses import replace

import numpy as np
import pytest

from recsys.blend.holdout import HoldOut
from recsys.blend.turnover import OVER, liveliness
from recsys.catalogue import Catalogue
from recsys.ranking.recommender import Recommender, Request
from recsys.training import Plan, train
from tests.library.data import DAY, dataset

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
        [[(item, "click") for item in range(50)]] * 3,
        [[(item, event, item * DAY + lag) for item in range(99) for lag, event in enumerate(["view", "click"])]],
    ],
    ids=["empty", "undated", "one reader"],
)
def test_nothing_is_over_without_a_crowd_and_a_clock(users):
    assert liveliness(dataset(users)) is None


def test_a_crawlers_burst_does_not_move_the_hold_out():
    people = list(shoppers(sold_until=100))
    crawler = [(item % ITEMS, "click", 101 * DAY + item) for item in range(500)]
    assert HoldOut.of(dataset([*people, crawler])).moment == HoldOut.of(dataset(people)).moment
