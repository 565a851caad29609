from dataclasses import dataclass, replace

import ir_measures
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from recsys.collaborative.popular import Popular
from recsys.dataset import Dataset, Preference
from recsys.evaluation import measures
from recsys.evaluation.measuring import measure
from recsys.evaluation.splits import split_by_time
from tests.library.data import EVENTS, WEIGHTING, feedback


def dataset(users, item_count=30):
    rows, starts = feedback([row for own in users for row in own]), np.cumsum([0, *map(len, users)])
    return Dataset(rows, starts, np.arange(1, len(users) + 1), EVENTS, WEIGHTING, item_count)


@dataclass(frozen=True)
class LowestFirst:
    """Lists items in the order of their numbers, and predicts 3 for each."""

    name = "als"

    def personalise(self, profile):
        return profile

    def candidates(self, state, items, n):
        return items

    def score(self, state, items):
        return -items.astype(float)

    def predict(self, state, items):
        return np.full(len(items), 3.0)

    predict_for = predict


def measured(known, hidden, **options):
    return measure({"als": LowestFirst()}, dataset(known), dataset(hidden), ["als"], **options)["als"]


@pytest.mark.parametrize("n", [1, 5, 40])
def test_list_measures_agree_with_ir_measures(n):
    random = np.random.default_rng(n)
    touched = [random.permutation(30)[: random.integers(4, 20)].tolist() for _ in range(50)]
    known = [[(item, "click") for item in own[:3]] for own in touched]
    hidden = [[(item, int(random.integers(1, 6))) for item in own[3:]] for own in touched]
    liked = {str(user): {str(item): 1 for item, rating in own if rating >= 4} for user, own in enumerate(hidden)}
    liked = {user: items for user, items in liked.items() if items}
    lists = {user: sorted(set(range(30)) - set(touched[int(user)][:3]))[:n] for user in liked}
    run = {user: {str(item): -float(item) for item in items} for user, items in lists.items()}
    ours = measured(known, hidden, n=n)
    for name, theirs in {"ndcg": "nDCG", "precision": "P", "recall": "R", "map": "AP", "mrr": "RR"}.items():
        (expected,) = ir_measures.calc_aggregate([getattr(ir_measures, theirs) @ n], liked, run).values()
        assert ours[name]["value"] == pytest.approx(expected), name


def test_rmse_coverage_and_novelty_by_hand():
    found = measured([[(0, 5)], [(0, 5), (1, 5)], [(9, 1)], []], [[(1, 5), (5, 2)], [(7, 4)], [], [(3, 5)]], n=2)
    assert found["rmse"]["value"] == pytest.approx(np.sqrt((4 + 1 + 1) / 3))
    assert found["coverage"]["value"] == 3 / 30  # the lists are [1, 2] and [2, 3]
    assert found["novelty"]["value"] == pytest.approx((1 + 2 + 2 + 2) / 4)


def test_what_no_list_could_hold_is_not_expected_but_a_viewed_item_is():
    found = measured([[(0, "click"), (1, "view")]], [[(0, "purchase"), (1, "purchase")]])
    assert found["recall"] == {"value": 1, "low": 0, "high": 1}
    assert "rmse" not in found
    assert measured([[(0, "click")]], [[(0, "click")]]) == {}


def test_only_so_many_users_are_asked(monkeypatch):
    known, asked = dataset([[(0, "click")]] * 20), set()
    model = Popular.fit(known.interactions, Popular.Settings())
    monkeypatch.setattr(Popular, "personalise", lambda self, profile: asked.add(profile.key))
    measure({"popular": model}, known, dataset([[(1, "click")]] * 20), ["popular"], max_users=5)
    assert len(asked) == 5


def test_intervals_hold_the_truth_95_times_in_100():
    random, held = np.random.default_rng(0), []
    for _ in range(1000):
        counts = random.integers(1, 30, 200)
        # Each user's errors are all the same, so that counting ratings as the sample would be far too sure.
        rmse = measures.root_mean_square(counts * random.normal(size=200) ** 2, counts, 4)
        mean = measures.mean(random.beta(1, 3, 200))
        held.append([rmse["low"] < 1 < rmse["high"], mean["low"] < 0.25 < mean["high"]])
    assert np.mean(held, axis=0) == pytest.approx(0.95, abs=0.025)


histories = st.lists(st.lists(st.one_of(st.integers(0, 8), st.just(np.nan)), max_size=8), min_size=1, max_size=6)


@given(histories, st.sampled_from([0.01, 0.2, 0.9]))
def test_a_split_loses_nothing_and_never_knows_the_future(times, share):
    data = dataset([[(item, "click", time) for item, time in enumerate(own)] for own in times])
    split = split_by_time(replace(data, preferences=[Preference(0, 1, [2])], ignored={0: {3: 9}}), share)
    known, hidden = split.known, split.hidden
    assert (known.starts + hidden.starts == data.starts).all()
    assert not known.preferences
    assert not known.ignored
    if split.moment:
        assert len(known.users) * len(hidden.users)
        assert not (known.feedback.time >= split.moment.timestamp()).any()
        assert (hidden.feedback.time >= split.moment.timestamp()).all()
    else:
        assert "order of arrival" in str(split)
        assert (hidden.feedback.item >= np.diff(known.starts)[hidden.users].clip(min=1)).all()


def test_a_split_hides_the_share_asked_for():
    dated = split_by_time(dataset([[(item, 3, user * 10 + item) for item in range(10)] for user in range(10)]))
    assert (dated.moment.timestamp(), np.diff(dated.hidden.starts).tolist()) == (80, [0] * 8 + [10] * 2)
    undated = split_by_time(dataset([[(item, 3) for item in range(10)], [(4, 3)]]))
    assert undated.hidden.feedback.item.tolist() == [8, 9]
