import numpy as np
import pytest

from recsys.collaborative.popular import Popular, PopularSettings
from tests.library.data import DAY, interactions, profile

NOW = 1_000_000_000
NOBODY = profile([])


def fit(users, **settings):
    return Popular.fit(interactions(users), PopularSettings(**settings))


def scores(users, **settings):
    return fit(users, **settings).scores.tolist()


def test_a_vote_halves_with_each_half_life():
    users = [[(0, "click", NOW), (1, "click", NOW - 10 * DAY), (2, "click", NOW - 20 * DAY)]] * 4
    assert scores(users, half_life_days=10) == pytest.approx([4, 2, 1])


def test_undated_votes_count_by_their_positive_strength():
    assert scores([[(0, 5), (1, 4), (2, 3), (3, 1), (4, "view"), (5, "dislike")]]) == [2, 1, 0, 0, 0.25, 0]


def test_among_dated_votes_an_undated_one_counts_as_the_average():
    users = [[(0, "click", NOW), (1, "click", NOW - DAY), (2, "click")], [(2, "click")]]
    assert scores(users, half_life_days=1) == pytest.approx([1, 0.5, 1.5])


def test_one_user_cannot_outvote_three():
    assert scores([[(0, "purchase")] * 1000, *[[(1, "click")]] * 3]) == [2, 3]


def test_one_busy_user_with_a_wrong_clock_does_not_age_the_rest():
    stray = [(item, "click", 4 * NOW) for item in range(1, 500)]
    assert scores([*[[(0, "click", NOW)]] * 5, stray], half_life_days=1)[:2] == [5, 1]


def test_many_clocks_that_are_years_ahead_do_not_age_the_rest():
    users = [*[[(0, "click", 1e9), (1, "click", 1e9 - DAY)]] * 6, *[[(2, "click", 1e10)]] * 2]
    assert scores(users, half_life_days=1) == [6, 3, 2]


def test_long_forgotten_items_stay_in_order():
    _, once, twice = scores([[(0, 4, NOW), (1, 4, 0), (2, 4, 0)], [(0, 4, NOW), (2, 4, 0)]], half_life_days=1)
    assert twice > once > 0


def test_the_half_life_follows_the_data():
    random = np.random.default_rng(0)
    days = random.uniform(0, 200, 3000)
    news = [[(int(max(day - random.exponential(2), 0)), "click", day * DAY)] for day in days]
    classics = [[(int(random.exponential(30)), "click", day * DAY)] for day in days]
    assert fit(news).half_life_days <= 4
    assert (fit(classics).half_life_days or np.inf) >= 64


def test_a_prediction_adds_the_live_user_bias_and_the_item_bias_to_the_mean():
    model, items = fit([[(0, 4), (1, 2)]] * 9), np.array([0, 1, 99])
    assert model.predict(NOBODY, items) == pytest.approx([3.75, 2.25, 3])
    assert model.predict(profile([(0, 2.75), (1, 1.25), (50, 2)]), items) == pytest.approx([3.25, 1.75, 2.5])
    assert model.predict(profile((item, 5) for item in range(50, 90)), items)[0] == 5


def test_with_no_ratings_stored_only_the_users_own_predict():
    model, items = fit([[(0, "click")]]), np.array([0, 99])
    assert np.isnan(model.predict(NOBODY, items)).all()
    assert model.predict(profile([(0, 5), (1, 2)]), items).tolist() == [3.5, 3.5]
