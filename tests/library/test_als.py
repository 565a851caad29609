import subprocess
import sys

import numpy as np
import pytest
from scipy.sparse import csr_matrix
from threadpoolctl import threadpool_limits

from recsys.collaborative.als import Als, AlsSettings, _best_regularisation, _strengths
from recsys.collaborative.factors import Recipe, factorise, transposed
from recsys.openmp import provide_openmp
from tests.library.data import best, genre_fans, interactions, profile

CLICKS = [[(item, "click") for item, rating in rows if rating >= 4] for rows in genre_fans()]


def fit(users, **settings):
    return Als.fit(interactions(users), AlsSettings(**settings))


@pytest.mark.parametrize("length", [1, 5, 8, 9, 40])
def test_the_fold_in_agrees_with_implicit(length):
    provide_openmp()
    from implicit.cpu.als import AlternatingLeastSquares

    data = interactions(genre_fans())
    model = Als.fit(data, AlsSettings(factors=8, alpha=3, regularisation=2))
    random = np.random.default_rng(length)
    ratings = [5, *random.choice([1, 2, 4, 5], length - 1).tolist()]
    visitor = profile(zip(random.permutation(60)[:length].tolist(), ratings, strict=True))
    confidence = np.sign(visitor.strengths) * (1 + 3 * np.abs(visitor.strengths))
    by_user = _strengths(data, model.rows)
    with threadpool_limits(1, "blas"):
        reference = AlternatingLeastSquares(8, 2)
        reference.item_factors = factorise(by_user, transposed(by_user, 60), model.recipe).astype(np.float32)
        vector = reference.recalculate_user(0, csr_matrix((confidence, visitor.items, [0, length]), (1, 60)))
    scores = model.score(model.personalise(visitor), np.arange(60))
    assert scores == pytest.approx(reference.item_factors @ vector, abs=1e-4)


@pytest.mark.parametrize("length", [3, 20])
def test_a_confidence_that_rounds_to_nothing_still_gives_scores(length):
    faint, fainter = (fit(genre_fans(), factors=8, alpha=alpha, regularisation=2) for alpha in (1e-12, 1e-50))
    visitor, items = profile([(item, 5) for item in range(length)]), np.arange(60)
    scores = [model.score(model.personalise(visitor), items) for model in (faint, fainter)]
    assert scores[1] == pytest.approx(scores[0], abs=1e-4)


@pytest.mark.parametrize("event", ["click", "view", "purchase"])
def test_one_event_finds_a_taste_on_a_site_without_ratings(event):
    model = fit([[(item, event) for item, _ in rows] for rows in CLICKS])
    assert set(best(model, profile([(45, event)]), 60, 10)) <= set(range(40, 60))


def test_the_factors_are_a_fixed_point_of_exact_least_squares():
    by_user = _strengths(interactions(genre_fans()), np.arange(61, dtype=np.int32))
    items = factorise(by_user, transposed(by_user, 60), Recipe(4, 3, 20, 60, 0))
    strengths = csr_matrix(by_user.arrays[::-1]).toarray()

    def solved(strengths, others):
        weighted = others.T * (1 + 3 * np.abs(strengths))[:, None]
        return np.linalg.solve(weighted @ others + 20 * np.eye(4), weighted @ (strengths > 0)[..., None])[..., 0]

    assert np.abs(items).max() > 0.5
    assert solved(strengths.T, solved(strengths, items)) == pytest.approx(items, abs=0.005)


def test_items_that_nobody_likes_take_no_room_and_change_no_score():
    spread_out = fit([[*((3 * item, event) for item, event in rows), (1, "dislike")] for rows in CLICKS])
    dense = fit(CLICKS)
    scores = spread_out.score(spread_out.personalise(profile([(15, "click")])), np.arange(200))
    assert spread_out.vectors.shape == dense.vectors.shape
    assert scores[:180:3] == pytest.approx(dense.score(dense.personalise(profile([(5, "click")])), np.arange(60)))
    assert np.isnan(np.delete(scores, np.arange(0, 180, 3))).all()


def test_a_dislike_counts_against_similar_items():
    model, likes, others = fit(CLICKS), [(0, "click"), (20, "click")], np.arange(25, 40)
    before = model.score(model.personalise(profile(likes)), others)
    state = model.personalise(profile([*likes, (21, "dislike")]))
    assert model.score(state, others).mean() < 0.95 * before.mean()
    assert {reason.item: reason.weight > 0 for reason in model.explain(state, 25)}.items() >= {(20, True), (21, False)}


def test_dislikes_alone_get_no_opinion():
    assert fit(CLICKS).personalise(profile([(0, "dislike"), (1, 1)])) is None


def test_similar_items_are_of_the_same_genre_and_not_ones_with_one_user():
    loners = [[(0, "click"), (60 + user, "click")] for user in range(10)]
    likeness = fit(CLICKS + loners).similar(0, np.arange(70))
    assert set(np.argsort(-likeness)[:20].tolist()) == set(range(20))


def test_the_search_corrects_a_bad_guess_in_either_direction():
    data = interactions([[(item, "click") for item, rating in rows if rating >= 4] for rows in genre_fans(300)])
    by_user = _strengths(data, np.arange(61, dtype=np.int32))
    assert _best_regularisation(by_user, 60, Recipe(32, 1, 2, 12, 0)) > 2
    assert _best_regularisation(by_user, 60, Recipe(32, 1, 80, 12, 0)) < 80


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux wheels need the system's OpenMP")
def test_the_bundled_openmp_serves_a_library_that_needs_one():
    program = """
from recsys import openmp
openmp._load_bundled_runtime()
import implicit.cpu.als
print(open("/proc/self/maps").read())
"""
    libraries = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert "recsys-openmp-" in libraries
    assert "/libgomp.so" not in libraries
