import numpy as np
import pytest

from recsys.evaluation.comparing import compare
from recsys.sorted_rows import is_sorted_by_item, shuffled
from recsys.training import Plan, train
from tests.library.data import DAY, best, dataset

GROUPS, ITEMS = 5, 100


def histories(users=300, seed=0):
    """User u has items i with i % GROUPS == u % GROUPS, in no order."""
    random = np.random.default_rng(seed)
    return [(user % GROUPS + GROUPS * random.permutation(ITEMS // GROUPS)[:8]).tolist() for user in range(users)]


def clicks(users, time=lambda user, place: np.nan):
    return dataset([(item, "click", time(user, at)) for at, item in enumerate(own)] for user, own in enumerate(users))


def episodes(seed, count):
    """Each user watches the start of three of so many series."""
    random = np.random.default_rng(seed)
    return [
        [10 * series + episode for series in random.permutation(count)[:3] for episode in range(random.integers(2, 10))]
        for _ in range(300)
    ]


def news(seed):
    """Each user reads three of a day's five articles, on four of twenty days."""
    random = np.random.default_rng(seed)
    days = (sorted(random.permutation(20)[:4]) for _ in range(300))
    return [[5 * day + article for day in own for article in random.permutation(5)[:3]] for own in days]


@pytest.mark.parametrize("seed", range(3))
def test_only_an_order_that_everybody_keeps_counts_as_sorted(seed):
    users = histories(seed=seed)
    for key in (int, str, lambda item: -item):
        by_key = [sorted(own, key=key) for own in users]
        assert is_sorted_by_item(clicks(by_key))
        assert is_sorted_by_item(clicks(by_key, lambda user, place: user * DAY))
        assert not is_sorted_by_item(clicks(by_key, lambda user, place: place))
        assert not is_sorted_by_item(shuffled(clicks(by_key)))
    two_orders = [sorted(own[:4]) + sorted(own[4:]) for own in users]
    assert is_sorted_by_item(clicks(two_orders, lambda user, place: place // 4))
    assert is_sorted_by_item(clicks(two_orders))
    for unsorted in (users, episodes(seed, 6), episodes(seed, 300), news(seed), [], [[1, 2, 3]]):
        assert not is_sorted_by_item(clicks(unsorted))


def test_shuffling_keeps_each_users_last_word_on_an_item():
    data = dataset([[(item, opinion) for opinion in (5, "dislike", 1, 4) for item in range(20)]] * 3)
    mixed = shuffled(data)
    assert mixed.profile(0).items.tolist() != mixed.profile(1).items.tolist()
    for user in range(3):
        before, after = data.profile(user), mixed.profile(user)
        np.testing.assert_equal(after.columns(after.items.argsort()), before.columns(slice(None)))


def test_a_sorted_export_teaches_tastes_and_not_ids():
    data = clicks(map(sorted, histories(400)))
    auto = train(data, Plan(seconds=0, finds_neighbours=False)).models["auto"]
    shares = []
    for user in range(50):
        own = data.profile(user)
        listed = [item for item in best(auto, own, ITEMS, 16) if item not in own.items][:8]
        shares += [item % GROUPS == user % GROUPS for item in listed]
    assert np.mean(shares) > 0.95


def test_an_evaluation_does_not_hide_each_users_highest_ids():
    result = compare(clicks(map(sorted, histories(100))), ["ease"], n=14, seconds=0)
    assert result.measures["ease"]["recall"]["value"] > 0.95
    assert "sorted by item" in result.notes[-1]
