import math

import numpy as np
import pytest

from recsys.feedback import Feedback
from recsys.profiles import Interactions, Profile
from recsys.scale import Scale
from recsys.weighting import Weighting

EVENTS = ["view", "click", "read", "like", "dislike", "hide", "share"]
STARS = Weighting(Scale(1, 5))


def feedback(*rows):
    """Each row is an item, a rating or an event's name, and optionally a value and a time."""
    columns = []
    for item, what, value, time in ((*row, math.nan, math.nan)[:4] for row in rows):
        columns.append((item, EVENTS.index(what) + 1, value, time) if what in EVENTS else (item, 0, what, time))
    return Feedback(*map(np.array, zip(*columns, strict=True), (np.int32, np.uint16, float, float)))


def strength(*whats, weighting=STARS):
    rows = [(0, *what) if isinstance(what, tuple) else (0, what) for what in whats]
    return Profile.of(feedback(*rows), EVENTS, weighting).strengths.item()


def test_ratings_run_from_against_to_for():
    assert [strength(rating) for rating in range(1, 6)] == [-2, -1, 0, 1, 2]
    assert [strength(rating, weighting=Weighting(Scale(0, 1))) for rating in (0, 1)] == [-2, 2]
    assert strength(3, weighting=Weighting(Scale(1, 5), liked_from=3)) == 1


def test_repeats_add_up_with_diminishing_weight():
    assert [strength(*["click"] * count) for count in (1, 3, 7)] == [1, 2, 3]
    assert strength("click", "like") == 3
    assert strength(("read", 30), ("read", 60)) == strength(("read", 90)) == 2
    assert strength("share", weighting=Weighting(event_weights={"share": 5})) == 5


def test_a_view_is_never_against_and_is_not_acting():
    profile = Profile.of(feedback((0, "view", 0), (1, "view"), (2, "view"), (2, "click")), EVENTS, STARS)
    assert profile.strengths.tolist() == [0, 0.25, 1.25]
    assert profile.acted.tolist() == [False, False, True]


@pytest.mark.parametrize(
    ("history", "is_against"),
    [
        (["like", "dislike"], True),
        ([5, "hide"], True),
        (["dislike", "click", "view"], True),
        ([("hide", 0)], True),
        (["click", "click", 1], True),
        (["dislike", "like"], False),
        (["hide", 5], False),
        (["dislike", "like", "dislike"], True),
    ],
)
def test_the_last_plain_word_decides(history, is_against):
    assert (strength(*history) < 0) == is_against


def test_rows_are_in_order_of_time_and_then_of_arrival():
    nan = math.nan
    rows = [(1, 3, nan, 20), (2, 3, nan, 10), (3, 3, nan, 10), (4, 3), (1, 5, nan, 20), (2, "click", nan, 5)]
    profile = Profile.of(feedback(*rows), EVENTS, STARS)
    assert profile.items.tolist() == [4, 2, 3, 1]
    assert profile.ratings.tolist() == [3, 3, 3, 5]
    assert profile.counts.tolist() == [1, 2, 1, 2]


def test_training_sees_each_user_as_a_request_does():
    rng = np.random.default_rng(0)
    rows = [(rng.integers(9), [*EVENTS, 1, 5][rng.integers(9)], math.nan, rng.integers(5)) for _ in range(300)]
    data = Interactions.of(feedback(*rows), np.array([0, 100, 100, 300]), np.array([1, 3, 5]), EVENTS, STARS, 9)
    alone = Profile.of(feedback(*rows[100:]), EVENTS, STARS, key=5)
    np.testing.assert_equal(vars(data.profile(2)), vars(alone))
    assert len(data.profile(1).items) == 0
