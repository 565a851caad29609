"""Finding the best few, and the sparse matrices' kernels, each against plain numpy."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from recsys.arrays import row_products, true_places
from recsys.best import best_places, top_items
from recsys.cholesky import solve
from recsys.sieve import Sieve
from recsys.sparse import Rows, grouped


@given(
    st.lists(st.sampled_from([0, 1, 2, -1, np.nan, np.inf, -np.inf]), max_size=60),
    st.integers(0, 70),
    st.sampled_from([np.float32, np.float64]),
)
@settings(derandomize=True, deadline=None)
def test_the_best_come_first_and_of_equals_the_earliest(scores, n, kind):
    known = [place for place, score in enumerate(scores) if score == score]
    assert best_places(np.array(scores, kind), n).tolist() == sorted(known, key=lambda place: -scores[place])[:n]


@pytest.mark.parametrize("kind", [np.float32, np.float64])
@pytest.mark.parametrize("share", [0.01, 0.3, 0.99, 1])
@pytest.mark.parametrize("levels", [3, 10**6])
def test_passing_over_blocks_loses_none_of_the_best(kind, share, levels):
    random = np.random.default_rng(levels)
    scores = (random.integers(levels, size=3000) / 7).astype(kind)
    scores[random.random(3000) < 0.2] = np.nan
    items = true_places(mask := random.random(3100) < share)
    assert_array_equal(items, np.flatnonzero(mask))
    ranked = np.argsort(-scores, kind="stable")[: np.count_nonzero(scores == scores)]
    for n in (1, 10, 500):
        assert_array_equal(best_places(scores, n), ranked[:n])
        assert_array_equal(top_items(scores, items, n), np.sort(ranked[mask[ranked]][:n]))


@pytest.mark.parametrize("n", [0, 1, 10, 900])
@pytest.mark.parametrize(("width", "shift", "spread"), [(12, 0, 2), (12, -5, 2), (40, 300, 0), (1024, 99, 0)])
def test_a_sieve_loses_none_of_the_best(n, width, shift, spread):
    """With a large shift, rows differ by less than their rounding. Each is there twice, so all tie."""
    random = np.random.default_rng(n)
    table = ((random.normal(size=(250, width)) + shift) * random.lognormal(0, spread, (250, 1))).astype(np.float32)
    table, vector = np.vstack([table, table]), random.random(width, np.float32) + np.float32(shift > 0) * 50
    items = np.arange(1, 1100, 3)
    known = items[(items % 2 == 0) & (items < 1000)]
    for asked in (known, np.arange(0, 1000, 2)):
        best = asked[np.argsort(-row_products(table, asked // 2, vector), kind="stable")[:n]]
        sieve = Sieve.of(table, np.arange(0, 1000, 2), np.arange(500))
        assert_array_equal(sieve.best(vector, np.union1d(asked, items), n), np.sort(best))


@given(st.lists(st.sampled_from([0, 1, 62, 63, 64, 127, 128]) | st.integers(0, 5000), max_size=80))
@settings(derandomize=True, deadline=None)
def test_entries_are_grouped_and_columns_compacted(numbers):
    numbers = np.array(numbers, np.int32)
    starts, order = grouped(numbers, 5001)
    assert_array_equal(np.diff(starts), np.bincount(numbers, minlength=5001))
    assert_array_equal(order, numbers.argsort(kind="stable"))
    used, matrix = Rows(np.array([0, len(numbers)]), numbers, np.ones(len(numbers), np.float32)).compact()
    assert_array_equal(used, np.unique(numbers))
    assert_array_equal(used[matrix.columns], numbers)


@pytest.mark.parametrize("size", [0, 1, 5, 100])
def test_positive_definite_systems_are_solved(size):
    rows, targets = np.random.default_rng(0).normal(size=(size, size)), np.arange(size, dtype=np.float64)
    matrix = rows.T @ rows + np.eye(size)
    assert_allclose(matrix @ solve(matrix, targets), targets, atol=1e-8)
