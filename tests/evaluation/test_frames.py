import pickle
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from uuid import UUID

import numpy as np
import pandas as pd
import polars as pl
import pytest

import recsys
from recsys.errors import InvalidInput, NotFound
from recsys.frames import read_frames
from recsys.registry import MODELS

RATINGS = {"userId": ["007", "7", "007"], "movieId": [30, 10, 10], "rating": [4.5, None, 2.0]}
RATINGS |= {"event": [None, "Save", "view"], "timestamp": [datetime.fromtimestamp(60, UTC)] * 2 + [None]}
ITEMS = {"movieId": ["10", "20"], "title": ["Mars", None], "genres": ["War|Drama", None], "year": [1999, None]}


@pytest.mark.parametrize("frame", [pl.DataFrame, pd.DataFrame])
def test_frames_are_read(frame):
    numbered = read_frames(frame(RATINGS), frame(ITEMS), {}, None, None)
    data = numbered.data
    assert (numbered.users, numbered.items, str(data.weighting.scale)) == (["007", "7"], [10, "20", 30], "0.5..5")
    assert (data.starts.tolist(), data.feedback.item.tolist()) == ([0, 3, 4], [2, 0, 0, 0])
    assert [["rating", *data.events][kind] for kind in data.feedback.kind] == ["rating", "rating", "view", "save"]
    np.testing.assert_equal(data.feedback.value, [4.5, 2, np.nan, np.nan])
    np.testing.assert_equal(data.feedback.time, [60, np.nan, np.nan, 60])
    assert data.texts.holding("mars").tolist() == [0]


@pytest.mark.parametrize(
    ("columns", "options", "cause"),
    [
        ({"user": ["a", None]}, {}, "user in row 1 is missing"),
        ({"stars": [1, 5]}, {}, "'stars' may hold ratings"),
        ({"stars": [1, 6]}, {"columns": {"rating": "stars"}, "scale": "1..5"}, "row 1 is outside"),
        ({"rating": ["4", "good"]}, {}, "row 1 is not a number"),
        ({"rating": [4, float("nan")]}, {}, "row 1 is missing"),
        ({"time": [1.7e12, 1.8e12]}, {}, "milliseconds"),
        ({"time": ["01/02/2024"] * 2}, {}, "times are text"),
        ({}, {"columns": {"user": "who"}}, "no column 'who'"),
        ({}, {"items": pl.DataFrame({"id": ["z"]})}, "no id in `items`"),
        ({}, {"items": "films.csv"}, "must be a pandas or polars DataFrame"),
        ({}, {"models": "magic"}, "no model 'magic'"),
        ({"item": [1e17, 2.0]}, {}, "row 0 is a float that has lost digits"),
        ({"rating": [-5, -1]}, {}, "no usual scale: pass scale='-5..-1'"),
        ({"rating": [1, 5]}, {"scale": (1, 5)}, "as in 1..5"),
        ({}, {"n": 3.0}, "whole number"),
        ({}, {"hide": 20}, "between 0 and 1"),
        ({}, {}, "no user with known feedback"),
    ],
)
def test_bad_input_is_refused_with_its_cause(columns, options, cause):
    with pytest.raises(InvalidInput, match=cause):
        recsys.evaluate(pl.DataFrame({"user": ["a", "b"], "item": ["x", "y"]} | columns, strict=False), **options)


def test_a_frame_has_the_names_and_the_scale_that_an_import_would_find():
    given = {"user": [1, 1, 2], "item": [1, 2, 2], "rating": [-2, 2, None], "Event Type": [None, None, "dislike"]}
    given |= {"created_at": [datetime.fromtimestamp(60, UTC)] * 3, "when": ["today"] * 3, "Action": [0, 1, 1]}
    data = read_frames(pl.DataFrame(given), pl.DataFrame({"id": [1], "name": ["Red Mars"]}), {}, None, None).data
    assert (str(data.weighting.scale), data.events, data.feedback.time.tolist()) == ("-2..2", ["dislike"], [60] * 3)
    assert data.texts.holding("mars").tolist() == [0]


def test_items_that_only_the_hidden_feedback_knows_win_no_ties():
    past = [(user, (user + day) % 5, day) for user in range(30) for day in range(4)]
    rows = pl.DataFrame([*past, *((user, 999, 9) for user in range(30))], ["user", "item", "time"], orient="row")
    result = recsys.evaluate(rows, pl.DataFrame({"id": range(1000)}), models="popular", seconds=0)
    assert result.measures["popular"]["ndcg"]["value"] == 0


def test_an_engine_can_be_pickled_after_use():
    rows = [(user, (user + 2 * day) % 30, 1 + (user + day) % 5) for user in range(20) for day in range(8)]
    items = pl.DataFrame({"id": range(30), "title": [f"word{item % 4} term{item % 3}" for item in range(30)]})
    engine = recsys.fit(pl.DataFrame(rows, ["user", "item", "rating"], orient="row"), items, seconds=0)

    def answers(own):
        return [own.recommend(3, model=name) for name in ("auto", *MODELS)], own.similar(2), own.predict(3, [1, 2])

    before = answers(engine)
    assert answers(pickle.loads(pickle.dumps(engine))) == before


@pytest.mark.parametrize("ids", [[UUID(int=1), UUID(int=2)], [1, "a"], [b"a", b"\xff"]])
def test_ids_of_any_type_come_back_as_they_were(ids):
    ratings, items = pd.DataFrame({"user": ids, "item": ids[:1] * 2}), pd.DataFrame({"id": ids})
    assert read_frames(ratings, items, {}, None, None).items == ids


def test_categories_durations_and_sets_are_read():
    ratings = {"user": [1, 2], "item": [1, 2], "rating": pl.Series(["5", "3"], dtype=pl.Categorical)}
    items = pd.DataFrame({"id": [1, 2], "tags": [{"war", "drama"}, ["war", None]]})
    data = read_frames(pl.DataFrame(ratings | {"time": [timedelta(seconds=60)] * 2}), items, {}, None, None).data
    assert (data.feedback.value.tolist(), data.feedback.time.tolist()) == ([5, 3], [60, 60])
    assert data.texts.rows(np.arange(2), "count").starts.tolist() == [0, 2, 3]
    with pytest.raises(InvalidInput, match="make them datetimes"):
        read_frames(
            pd.DataFrame({"user": 1, "item": 1, "time": pd.period_range("2024", periods=2)}), None, {}, None, None
        )


def test_importing_the_package_loads_nothing_heavy():
    code = "import sys, recsys.errors; print({'numpy', 'polars', 'numba'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


@pytest.mark.parametrize("kind", [int, str])
def test_an_id_is_found_however_it_is_spelled(kind):
    rows = [(kind(user), kind(item), 1 + (user + item) % 5) for user in range(9) for item in range(user, user + 6)]
    engine = recsys.fit(pl.DataFrame(rows, ["user", "item", "rating"], orient="row"), seconds=0)
    spellings = [7, "7", 7.0, np.int32(7), np.float32(7)]
    assert {type(one.item) for one in engine.recommend(7)} == {kind}
    assert engine.recommend(7) != engine.recommend("07") == engine.recommend(None)
    for seven in spellings:
        assert (engine.recommend(seven), engine.similar(seven)) == (engine.recommend(7), engine.similar(7))
    assert set(engine.predict(0, spellings)) == {engine.predict(0, 7)} != {engine.predict(0, "07")}
    with pytest.raises(NotFound, match=r"no item 7\.5"):
        engine.similar(7.5)
    with pytest.raises(InvalidInput, match="seen must be"):
        engine.recommend(7, seen="Exclude")


@pytest.mark.parametrize("frame", [pl.DataFrame, pd.DataFrame])
def test_a_column_of_datetimes_dates_the_items(frame):
    items = frame(ITEMS | {"Published At": [None, datetime.fromtimestamp(90, UTC)]})
    np.testing.assert_equal(read_frames(frame(RATINGS), items, {}, None, None).data.published, [np.nan, 90, np.nan])


def test_an_engine_folds_copies_of_a_text_unless_their_titles_have_different_numbers():
    texts = [" ".join(f"word{story}x{place}" for place in range(30)) + " space" for story in range(4)]
    titles = ["Story"] * 4 + ["Part 1", "Part 2"]
    items = pl.DataFrame({"id": range(6), "title": titles, "text": [texts[story] for story in (0, 1, 2, 2, 3, 3)]})
    engine = recsys.fit(pl.DataFrame({"user": [1], "item": [0]}), items, seconds=0)
    for found in (engine.recommend(1), engine.similar(0, 5)):
        assert sorted(item for item, _ in found) == [1, 2, 4, 5]
    assert engine.similar(0, 4) == engine.similar(0, 5)
    assert len(engine.recommend(1, fold=False)) == len(engine.similar(0, 5, fold=False)) == 5
