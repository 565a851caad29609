"""Stored neighbours make similar items quicker, and must never make them different."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from recsys import arrays
from recsys.blend import neighbours
from recsys.blend.neighbours import KEPT, NO_NEIGHBOURS
from recsys.catalogue import Catalogue
from recsys.content.latent import Latent
from recsys.frames import read_frames
from recsys.ranking.recommender import Recommender, Request
from recsys.standalone import Engine
from recsys.training import Plan, train
from tests.library.data import GENRE_SIZE, dataset, genre_documents, genre_fans, profile, with_documents

ITEMS = 8 * GENRE_SIZE
DOCUMENTS = genre_documents(ITEMS)
DATA = with_documents(dataset(genre_fans(genres=6), ITEMS), DOCUMENTS)  # nobody has met the last two genres


@pytest.fixture(scope="module")
def auto():
    return train(DATA, Plan(seconds=0)).models["auto"]


def similar(model, item, **request):
    recommender = Recommender(Catalogue(map(str, range(ITEMS + 2))), {"auto": model})
    ranking = recommender.similar(item, profile([]), Request(**request)).ranking
    return dict(zip(ranking.items, ranking.scores, strict=True))


def assert_exact(model, item, **request):
    found, exact = (similar(one, item, **request) for one in (model, replace(model, neighbours=NO_NEIGHBOURS)))
    assert found == pytest.approx(exact, abs=1e-5)
    return found


@pytest.mark.parametrize("asked", [{}, {"n": KEPT}, {"n": KEPT + 1}, {"exclude": np.arange(ITEMS - 15)}])
def test_lists_are_those_of_comparing_all(auto, asked):
    for item in range(0, ITEMS + 2, 7):
        assert len(assert_exact(auto, item, **asked)) == asked.get("n", 10)


def test_no_item_is_compared_again(auto, monkeypatch):
    monkeypatch.setattr(Latent, "similar_between", None)
    assert {item // GENRE_SIZE for item in similar(auto, ITEMS - 1)} == {7}


def test_new_and_edited_texts_count_at_once(auto):
    item = ITEMS - 1
    nearest, other = next(iter(similar(auto, item))), 6 * GENRE_SIZE
    changes = {ITEMS: DOCUMENTS[item], other: DOCUMENTS[item], nearest: DOCUMENTS[0]}
    edited = auto.with_texts(DATA.texts.with_documents(changes))
    found = list(assert_exact(edited, item))
    assert set(found[:2]) == {ITEMS, other}
    assert nearest not in found
    assert next(iter(assert_exact(edited, nearest))) == 0


def test_in_a_large_catalogue_the_best_known_items_get_them(monkeypatch):
    monkeypatch.setattr(neighbours, "MOST_PAIRS", 10 * ITEMS)
    monkeypatch.setattr(neighbours, "_PAIRS_AT_ONCE", 3 * ITEMS)
    monkeypatch.setattr(arrays, "_BLOCK", 50)
    auto = train(DATA, Plan(seconds=0)).models["auto"]
    has_them, counts = np.diff(auto.neighbours.nearest.starts) > 0, np.bincount(DATA.feedback.item, minlength=ITEMS)
    assert has_them.sum() == 10
    assert counts[has_them].min() >= counts[~has_them].max()
    for item in (has_them.argmax(), has_them.argmin()):
        assert_exact(auto, int(item))


def test_the_library_gives_stored_neighbours_as_the_ranking_path_would():
    rows = DATA.interactions
    numbered = read_frames(pl.DataFrame({"user": rows.users, "item": rows.items}), None, {}, None, None)
    fitted = train(numbered.data, Plan(seconds=0))
    engine = Engine(numbered, fitted)
    recommender = Recommender(Catalogue(map(str, numbered.items)), fitted.models)
    for number, item in enumerate(numbered.items):
        for n, model in ((1, "auto"), (KEPT, "auto"), (KEPT + 1, "auto"), (5, "popular")):
            ranking = recommender.similar(number, profile([]), Request(n=n, model=model)).ranking
            ids = [numbered.items[one] for one in ranking.items]
            assert engine.similar(item, n, model=model) == list(zip(ids, ranking.scores, strict=True))
