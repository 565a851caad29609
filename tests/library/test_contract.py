"""What every registered model must do."""

import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from recsys import snapshot
from recsys.best import best_places
from recsys.content.documents import Document
from recsys.registry import MODELS
from recsys.training import train
from tests.library.data import GENRE_SIZE, best, dataset, genre_documents, genre_fans, profile, with_documents

RATED_ITEMS = 3 * GENRE_SIZE
DATA = with_documents(dataset(genre_fans(), RATED_ITEMS + 2), [*genre_documents(), Document(), Document()])
ITEMS = np.arange(RATED_ITEMS + 5)  # the last three arrived after the fit
FAN_ROWS = [(20, 5), (21, 4), (22, 5), (23, 5), (24, 4), (0, 1), (1, 2), (2, 1), (40, 2), (41, 1)]
FAN = profile(FAN_ROWS)

ODD_DATA = {
    "empty": dataset([]),
    "items only": dataset([], 5),
    "users without feedback": dataset([[], []], 5),
    "one rating": dataset([[(0, 5)]]),
    "one user": dataset([[(item, 1 + item % 5, item) for item in range(30)]]),
    "one item": dataset([[(0, 1 + user % 5)] for user in range(30)]),
    "nothing shared": dataset([[(user, 5)] for user in range(200)]),
    "all neutral": dataset([[(item, 3) for item in range(5)]] * 5),
    "dislikes only": dataset([[(item, "dislike") for item in range(5)]] * 5),
    "clicks only": dataset([[(item, "click") for item in range(5)]] * 150),
    "a bot": dataset([*genre_fans(20), [(item, "click") for item in range(2000)] * 3]),
}
ODD_DATA = {case: with_documents(data, genre_documents(data.item_count)) for case, data in ODD_DATA.items()} | {
    "no documents": dataset(genre_fans(20)),
    "empty documents": with_documents(dataset(genre_fans(20)), [Document()] * RATED_ITEMS),
    "equal documents": with_documents(dataset(genre_fans(20)), [Document(text="a b c d e f g h")] * RATED_ITEMS),
}


NAMES = [*MODELS, "auto"]


def fit(name, data):
    return train(data).models[name] if name == "auto" else MODELS[name].fit(data.interactions, MODELS[name].Settings())


def answers(model, visitor, items):
    state = model.personalise(visitor)
    return np.array([model.score(state, items), model.predict(state, items), model.similar(20, items)])


@pytest.fixture(scope="module", params=NAMES)
def model(request):
    return fit(request.param, DATA)


@pytest.mark.parametrize("n", [1, 10, len(ITEMS)])
def test_the_candidates_hold_the_best(model, n):
    state, items = model.personalise(FAN), ITEMS[1::2]
    candidates = model.candidates(state, items, n)
    assert_array_equal(candidates, np.intersect1d(candidates, items))
    assert np.isin(items[best_places(model.score(state, items), n)], candidates).all()


def test_a_planted_taste_is_found(model):
    if model.name == "repeat":
        pytest.skip("it scores only the user's own items")
    if model.name == "sequence":  # the planted histories are in the items' order, which is not a matter of taste
        random = np.random.default_rng(0)
        model = fit(model.name, dataset(random.permutation(rows).tolist() for rows in genre_fans()))
        fan = profile(FAN_ROWS[::-1])
        assert {item // GENRE_SIZE for item in best(model, fan, RATED_ITEMS, 10)} == {1}
        return
    if model.name == "popular":
        model = fit(model.name, dataset([*genre_fans(), *genre_fans()[1::3]]))
    assert {item // GENRE_SIZE for item in best(model, FAN, RATED_ITEMS, 10)} == {1}


@pytest.mark.parametrize("rows", [[], [(1000, 5), (1001, "click")]], ids=["empty", "new items only"])
def test_few_models_speak_of_an_unknown_user(model, rows):
    speakers = {"popular", "repeat", "auto"} if rows else {"popular"}  # a new item can be come back to
    assert (model.personalise(profile(rows)) is not None) == (model.name in speakers)


def test_items_without_feedback_do_not_outrank_liked_ones(model):
    scores, ratings, likeness = answers(model, FAN, ITEMS)
    assert not (scores[RATED_ITEMS:] >= scores[20:40].min()).any()
    assert not ((ratings < 1) | (ratings > 5) | (likeness > 1)).any()
    assert np.isnan(model.similar(1000, ITEMS)).all()


def test_an_unknown_item_in_the_profile_changes_no_score(model):
    if model.name in ("repeat", "auto"):
        pytest.skip("the user's own items fade with each later one")
    longer = profile([*FAN_ROWS, (1000, 5)])
    assert_array_equal(answers(model, longer, ITEMS)[0], answers(model, FAN, ITEMS)[0])


@pytest.mark.parametrize("asked", [[], [25], [64, 3, 25, 3], list(range(60, 5, -1))], ids=len)
@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_answers_do_not_depend_on_the_other_items_asked(model, asked, dtype):
    alone, among_all = answers(model, FAN, np.array(asked, dtype)), answers(model, FAN, ITEMS)[:, asked]
    assert_array_equal(alone[:2], among_all[:2])
    # The blend's stored likenesses come from a matrix product, which each processor rounds in its own way.
    np.testing.assert_allclose(alone[2], among_all[2], rtol=0, atol=1e-6 if model.name == "auto" else 0)


def test_the_table_of_likenesses_agrees_with_each_items_own(model):
    items = np.array([5, 1, 40, RATED_ITEMS, 59, 33, 999, 7])
    np.testing.assert_allclose(
        model.similar_between(items, items), [model.similar(item, items) for item in items], atol=1e-4
    )


def test_a_page_is_explained_as_each_of_its_items_is(model):
    state, items = model.personalise(FAN), np.array([22, 20, 24])
    for item, together in zip(items.tolist(), model.explain_each(state, items), strict=True):
        alone = model.explain(state, item)
        assert [(one.kind, one.item, one.word) for one in together] == [(one.kind, one.item, one.word) for one in alone]
        assert [one.weight for one in together] == pytest.approx([one.weight for one in alone], abs=1e-5)


@pytest.mark.parametrize("visitor", [FAN, DATA.profile(0)], ids=["new", "stored"])
def test_reasons_add_up_to_the_score(model, visitor):
    state = model.personalise(visitor)
    scores = model.score(state, np.arange(RATED_ITEMS))
    for item in np.flatnonzero(scores == scores) if model.name == "repeat" else range(RATED_ITEMS):
        score, reasons = scores[item], model.explain(state, item)
        assert sum(reason.weight for reason in reasons) == pytest.approx(score, abs=1e-4)
        assert all(reason.item in visitor.items for reason in reasons if reason.kind == "item")


def test_a_second_fit_gives_the_same_answers(model):
    assert_array_equal(answers(fit(model.name, DATA), FAN, ITEMS), answers(model, FAN, ITEMS))


def test_a_loaded_model_gives_the_same_answers(model, tmp_path):
    snapshot.save(tmp_path, {model.name: model})
    assert_array_equal(answers(snapshot.load(tmp_path)[model.name], FAN, ITEMS), answers(model, FAN, ITEMS))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("case", ODD_DATA)
@pytest.mark.parametrize("name", NAMES)
def test_odd_data_fits_and_serves(name, case, tmp_path):
    data = ODD_DATA[case]
    snapshot.save(tmp_path, {name: fit(name, data)})
    model = snapshot.load(tmp_path)[name]
    assert model.similar(0, ITEMS).shape == model.similar_between(ITEMS, ITEMS)[0].shape == ITEMS.shape
    for visitor in [FAN, profile([]), *map(data.profile, range(len(data.keys))[-2:])]:
        if model.personalise(visitor) is not None:
            given = answers(model, visitor, np.union1d(ITEMS, visitor.items))
            assert not np.isinf(given).any()
            assert not np.isnan(given[0]).all()


def test_serving_loads_no_training_library(tmp_path):
    snapshot.save(tmp_path, train(DATA).models)
    program = """
import pathlib, sys
import numpy as np
from recsys import snapshot
from tests.library.data import profile
for model in snapshot.load(pathlib.Path(sys.argv[1])).values():
    state, items = model.personalise(profile([(0, 5), (1, 4), (20, 1)])), np.arange(9)
    model.score(state, items), model.predict(state, items), model.similar(0, items), model.explain(state, 2)
print(*{"implicit", "lightgbm", "sklearn", "scipy.sparse"} & sys.modules.keys())
"""
    assert subprocess.check_output([sys.executable, "-c", program, tmp_path], text=True).split() == []
