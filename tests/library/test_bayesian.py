import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from recsys.collaborative.bayesian import BayesianMf, BayesianSettings
from recsys.collaborative.bayesian_rater import MOST_RATINGS
from recsys.collaborative.biases import Biases
from recsys.collaborative.gibbs import _draw_rows
from recsys.content.documents import Document
from tests.library.data import DAY, genre_documents, genre_fans, interactions, profile, with_documents

FAN_ROWS = [(20, 5), (21, 4), (22, 5), (23, 5), (0, 1), (1, 2), (40, 2), (41, 1)]


def fit(data, effort=0.4):
    return BayesianMf.fit(data, BayesianSettings(effort=effort))


def predicted(model, rows, items):
    return model.predict(model.personalise(profile(rows)), np.asarray(items))


@pytest.fixture(scope="module")
def genres():
    return fit(with_documents(interactions(genre_fans()), genre_documents()))


def test_a_shortlist_of_many_unrated_items_holds_the_best(genres):
    new = {60 + at: document for at, document in enumerate([*genre_documents()] * 100)}
    model, items = genres.with_texts(genres.texts.with_documents(new)), np.arange(6060)
    state = model.personalise(profile(FAN_ROWS))
    shortlist = model.candidates(state, items, 100)
    assert len(shortlist) < 300
    assert_allclose(*(np.sort(model.score(state, among))[-100:] for among in (shortlist, items)), atol=1e-5)


def test_a_draw_comes_from_the_exact_posterior():
    random = np.random.default_rng(0)
    vectors, (values, pull, noise) = random.normal(size=(9, 4)), (random.normal(size=size) for size in (6, 4, 4))
    others, weights, prior = np.array([8, 1, 3, 4, 0, 6], np.int32), random.uniform(0.5, 2, 9), np.eye(4) + 0.3
    given = [np.array(part, np.float32) for part in (values, vectors, weights, prior, [1.5], [pull], [noise], values)]
    misfits = _draw_rows(np.array([0, 6]), others, *given)
    (mean,), (draw,), errors = given[-3:]

    design, targets = np.column_stack([np.ones(6), vectors[others, 1:]]), values - vectors[others, 0]
    weighted = design.T * weights[others] * 1.5
    precision = prior + weighted @ design
    assert_allclose(mean, np.linalg.solve(precision, pull + weighted @ targets), atol=1e-3)
    assert_allclose(np.linalg.cholesky(precision).T @ (draw - mean), noise, atol=1e-3)
    assert_allclose(errors, targets - design @ draw, atol=1e-4)
    assert_allclose(misfits, [weights[others] @ errors**2], rtol=1e-4)


def test_newcomers_are_predicted_nearly_down_to_the_noise():
    random = np.random.default_rng(0)
    truth = 3 + 0.4 * random.normal(size=(400, 3)) @ random.normal(size=(3, 80)) + 0.3 * random.normal(size=(400, 1))
    ratings = (truth + 0.3 * random.normal(size=truth.shape)).clip(1, 5)
    users = [[(item, row[item]) for item in random.permutation(80)[:40]] for row in ratings]
    model = fit(interactions(users[:300]))
    errors = [
        predicted(model, rows[:30], np.array(rows[30:])[:, 0].astype(int)) - np.array(rows[30:])[:, 1]
        for rows in users[300:]
    ]
    assert np.sqrt(np.mean(np.square(errors))) < 0.34


def test_which_items_a_user_rated_tells_their_taste_where_the_ratings_do_not():
    random = np.random.default_rng(0)
    users = [
        [(user % 2 * 15 + item, 3) for item in random.permutation(15)[:6]] + [(30, 1 + user % 2 * 4)]
        for user in range(200)
    ]
    model = fit(interactions(users))
    low, high = (predicted(model, [(first + item, 3) for item in range(6)], [30])[0] for first in (0, 15))
    assert low < 2 < 4 < high


def test_an_item_that_came_after_the_fit_is_judged_by_its_content(genres):
    documents = genre_documents(seed=1)
    model = genres.with_texts(genres.texts.with_documents({70: documents[25], 71: documents[5], 72: Document()}))
    state, items = model.personalise(profile(FAN_ROWS)), np.array([70, 71, 72])
    liked, disliked, blank = model.predict(state, items)
    assert disliked + 0.5 < blank < liked - 0.5
    scores = model.score(state, items)
    assert np.isnan(scores[2])
    assert sum(reason.weight for reason in model.explain(state, 70)) == pytest.approx(scores[0], abs=1e-4)


def test_a_little_known_item_is_scored_with_more_caution():
    users = genre_fans()
    users[1].append((60, 5))
    model = fit(interactions(users))
    state, items = model.personalise(profile(FAN_ROWS)), np.array([25, 60])
    known, obscure = model.predict(state, items) - model.score(state, items)
    assert obscure > 2 * known > 0


def test_the_strongest_reason_among_items_is_a_liked_one_of_the_same_genre(genres):
    reasons = [reason for reason in genres.explain(genres.personalise(profile(FAN_ROWS)), 30) if reason.kind == "item"]
    assert max(reasons, key=lambda reason: reason.weight).item in range(20, 24)


@pytest.fixture(scope="module")
def moody():
    """All items are as good, but item 0 is only ever rated on a bad day."""
    random, users = np.random.default_rng(0), []
    for _ in range(150):
        moods, items = np.sort(0.7 * random.normal(size=5)), [0, *(1 + random.permutation(149)[:39])]
        users.append(
            [
                (item, np.clip(random.normal(3 + moods[at // 8], 0.2), 1, 5), at // 8 * DAY)
                for at, item in enumerate(items)
            ]
        )
    return interactions(users)


def test_an_item_is_not_blamed_for_its_raters_bad_days(moody):
    assert Biases.fit(moody).of_items[0] < -0.6
    ratings = predicted(fit(moody, effort=1), [(5, 3)], range(150))
    assert ratings[0] == pytest.approx(ratings.mean(), abs=0.15)


def test_recent_days_count_most(moody):
    model, items = fit(moody), range(1, 121)
    risen, fallen = ([(item, 3 + way * np.sign(item - 60.5), item // 10 * DAY) for item in items] for way in (1, -1))
    assert predicted(model, risen, [140])[0] > predicted(model, fallen, [140])[0] + 0.5


def test_only_the_newest_ratings_of_a_huge_profile_are_read():
    rows = [(item, 1 + item % 5, item) for item in range(MOST_RATINGS + 500)]
    model = fit(interactions([rows]), effort=0.01)
    assert_array_equal(predicted(model, rows, range(9)), predicted(model, rows[500:], range(9)))


@pytest.mark.filterwarnings("error")
def test_ratings_that_never_vary_are_predicted_as_they_are():
    model = fit(
        interactions([[(item, 4, item * DAY if user % 2 else np.nan) for item in range(50)] for user in range(50)])
    )
    assert_allclose(predicted(model, [(0, 4)], range(52)), 4, atol=0.05)


def test_events_alone_give_no_opinion(genres):
    assert genres.personalise(profile([(0, "click")])) is None
    assert fit(interactions([[(0, "click")]])).personalise(profile([(0, 5)])) is None
