"""`ease`, `walk`, `sequence` and `repeat`."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.sparse import csr_array

from recsys.collaborative import pairs
from recsys.collaborative.ease import Ease
from recsys.collaborative.repeat import Repeat
from recsys.collaborative.sequence import Sequence
from recsys.collaborative.walk import Walk
from tests.library.data import best, interactions, profile

ITEMS = np.arange(25)


def clicks(items):
    return [(int(item), "click", time) for time, item in enumerate(items)]


def random_clicks(seed):
    matrix = np.random.default_rng(seed).random((80, len(ITEMS))) < np.linspace(0.15, 0.5, len(ITEMS))
    return matrix.astype(float), interactions([clicks(row.nonzero()[0]) for row in matrix])


@pytest.mark.parametrize("seed", range(3))
def test_ease_is_a_ridge_regression_of_each_item_on_the_others(seed):
    matrix, data = random_clicks(seed)
    lengths, settings = matrix.sum(axis=1), Ease.Settings()
    weighted = matrix * np.sqrt(lengths**-0.5 * lengths.sum() / np.sqrt(lengths).sum())[:, None]
    squares = (weighted**2).sum(axis=0)
    penalties = settings.dropout * squares + 10 * np.sqrt(squares @ squares / squares.sum())
    links = np.zeros((len(ITEMS), len(ITEMS)))
    for item in ITEMS:
        others = weighted[:, rest := item != ITEMS]
        links[rest, item] = np.linalg.solve(others.T @ others + np.diag(penalties[rest]), others.T @ weighted[:, item])
    model = Ease.fit(data, settings)
    expected = matrix[0] @ links / matrix.sum(axis=0) ** settings.damping
    assert_allclose(model.score(model.personalise(data.profile(0)), ITEMS), expected, atol=1e-4)


def test_ease_has_no_opinion_past_its_limit():
    matrix, data = random_clicks(0)
    model = Ease.fit(data, Ease.Settings(max_items=10))
    is_scored = ~np.isnan(model.score(model.personalise(profile(clicks(ITEMS))), ITEMS))
    assert is_scored.sum() == 10
    assert matrix.sum(axis=0)[is_scored].min() >= matrix.sum(axis=0)[~is_scored].max()


def test_walk_follows_its_formula():
    matrix, data = random_clicks(0)
    fans, settings = matrix.sum(axis=0), Walk.Settings()
    links = (matrix / np.sqrt(fans)).T @ (matrix / np.sqrt(matrix.sum(axis=1))[:, None]) / fans**settings.damping
    np.fill_diagonal(links, 0)
    model = Walk.fit(data, settings)
    assert_allclose(model.score(model.personalise(data.profile(0)), ITEMS), matrix[0] @ links, rtol=1e-4)


@pytest.mark.parametrize("kept", [1, 2, 7, 24])
def test_an_item_keeps_its_strongest_links(kept):
    _, data = random_clicks(kept)
    whole, cut = (Walk.fit(data, Walk.Settings(links=links)).links for links in (1000, kept))
    for item in ITEMS:
        strengths = dict(zip(*whole.row(item), strict=True))
        assert sorted(cut.row(item)[1]) == sorted(strengths.values())[-kept:]
        assert dict(zip(*cut.row(item), strict=True)).items() <= strengths.items()


def test_a_large_catalogue_keeps_fewer_links_an_item(monkeypatch):
    monkeypatch.setattr(pairs, "MOST_LINKS", 22 * len(ITEMS))
    assert np.diff(Walk.fit(random_clicks(0)[1], Walk.Settings()).links.starts).tolist() == [22] * len(ITEMS)


def test_sequence_follows_its_formula_both_ways():
    random, follows = np.random.default_rng(0), np.zeros((len(ITEMS), len(ITEMS)))
    orders = [random.permutation(ITEMS)[: random.integers(1, 12)] for _ in range(60)]
    for order in orders:
        for gap in (1, 2, 3):
            follows[order[:-gap], order[gap:]] += 0.88 ** (gap - 1)
    counts = np.bincount(np.concatenate(orders)) + 3
    model = Sequence.fit(interactions(map(clicks, orders)), Sequence.Settings(window=3))
    for links, sums in ((model.after, follows), (model.before, follows.T)):
        expected = np.sqrt(sums / counts[:, None] / np.sqrt(counts))
        assert_allclose(csr_array(links.arrays[::-1], sums.shape).toarray(), expected, rtol=1e-5)


def test_sequence_goes_on_from_the_newest_item():
    model = Sequence.fit(interactions(clicks((first + np.arange(8)) % 50) for first in range(200)), Sequence.Settings())
    assert best(model, profile(clicks([30, 5, 17])), 50, 1) == [18]
    assert best(model, profile(clicks([17, 5, 30])), 50, 1) == [31]


@pytest.mark.parametrize(
    ("bought", "expected"),
    [([1, 1, 1, 2], [1, 2]), ([1, 1, 2, 2], [2, 1]), ([0, 1], [0, 1])],
    ids=["more often", "more lately", "what others come back to"],
)
def test_repeat_ranks_what_the_user_has_had(bought, expected):
    model = Repeat.fit(interactions([clicks([0, 0, 1, 2])] * 30), Repeat.Settings())
    scores = model.score(model.personalise(profile(clicks(bought))), ITEMS)
    assert np.argsort(-scores)[: np.count_nonzero(~np.isnan(scores))].tolist() == expected
