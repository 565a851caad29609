"""`auto` and the night's run."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from recsys import snapshot
from recsys.best import best_places, top_items
from recsys.blend.boosting import best_corrections
from recsys.blend.descent import fit_network
from recsys.blend.holdout import HoldOut
from recsys.blend.item_map import ItemMap, describe_by_topics, history_of
from recsys.blend.kernels import leading
from recsys.blend.kindred import Kindred
from recsys.blend.lists import Lists
from recsys.blend.network import ABSENT
from recsys.blend.trees import DEPTH, Trees
from recsys.blend.trends import Trends
from recsys.catalogue import Catalogue
from recsys.content.texts import Texts
from recsys.dataset import Preference
from recsys.openmp import provide_openmp
from recsys.ranking.recommender import Recommender, Request
from recsys.training import Plan, train
from tests.library.data import DAY, dataset, genre_documents, genre_fans, profile, with_documents

QUICK = Plan({"bayesian-mf": {"effort": 0.1}, "als": {"regularisation": 10}}, seconds=0)


def listed(fitted, data, visitor, **request):
    recommender = Recommender(Catalogue(map(str, range(data.item_count))), fitted.models)
    return recommender.recommend(visitor, Request(**request)).ranking.items


def clicks(items, start=0):
    return [(int(item), "click", start + time) for time, item in enumerate(items)]


def test_trees_give_what_lightgbm_predicts():
    provide_openmp()
    import lightgbm

    rows = np.random.default_rng(0).normal(size=(600, 5)).astype(np.float32)
    wanted = rows[:, 0] * rows[:, 1] + (rows[:, 2] > 0.5)
    settings = {"max_depth": DEPTH, "num_leaves": 11, "use_missing": False, "verbose": -1, "num_threads": 1}
    booster = lightgbm.train(settings, lightgbm.Dataset(rows, wanted), 20)
    trees = Trees.of([tree["tree_structure"] for tree in booster.dump_model()["tree_info"]])
    assert_allclose(trees.run(rows), booster.predict(rows), atol=1e-5)
    assert trees.contributions(rows[0]).sum() + trees.values[:, 0].sum() == pytest.approx(trees.run(rows)[0], abs=1e-5)


@given(st.lists(st.sampled_from([0, 1, 2, 3, -1, np.nan]), max_size=60), st.integers(0, 20))
@settings(derandomize=True, deadline=None)
def test_top_items_are_the_best_and_the_earliest(scores, n):
    known = [item for item, score in enumerate(scores) if score == score and item % 3]
    items = np.array([item for item in range(len(scores) + 2) if item % 3], np.int64)
    best = sorted(known, key=lambda item: -scores[item])[:n]
    scores = np.array(scores, np.float32)
    assert top_items(scores, items, n).tolist() == sorted(best)
    assert leading(scores, items, n, best_places(scores, 15)).tolist() == sorted(best)


def test_popularity_alone_is_added_up_once_for_each_set_of_weights():
    data = dataset([clicks([0, 2, 9]), clicks([2, 9], 50 * DAY), clicks([9], 60 * DAY)])
    trends = Trends.fit(data.interactions)
    for weights in np.eye(len(trends.popularity), dtype=np.float32)[[0, 3, 0]]:
        _, sums, leaders = trends.for_everybody(weights)
        wanted = np.where(trends.trust > 0, weights @ trends.popularity * trends.trust, np.nan)
        assert_allclose(sums, wanted, atol=1e-6)
        assert leaders.tolist() == [9, 2, 0]


def planted_lists(choose, questions=1500, size=20):
    """In each list, the wanted row is the one for which `choose` is highest."""
    rows = np.random.default_rng(0).normal(size=(questions * size, 5)).astype(np.float32)
    worth = choose(rows).reshape(questions, size)
    grades = (worth == worth.max(axis=1, keepdims=True)).ravel().astype(np.float32)
    by_question = np.full(questions, size), np.ones(questions), np.arange(questions)
    return Lists(rows, grades, 0.1 * rows[:, 4], np.ones(len(rows), bool), *by_question)


def test_corrections_find_what_no_sum_can():
    lists = planted_lists(lambda rows: rows[:, 0] * rows[:, 1] + 2 * (np.abs(rows[:, 2] - 0.3) < 0.1))
    network, trees = best_corrections(lists)
    smooth = lists.scores + network.run(lists.features)
    assert lists.gain(smooth + trees.run(lists.features)) > 1.03 * lists.gain(smooth) > 1.5 * lists.gain(lists.scores)


def test_nothing_is_learned_from_noise():
    lists = planted_lists(lambda rows: rows[:, 4] + np.random.default_rng(1).gumbel(size=len(rows)))
    network, trees = best_corrections(lists)
    assert network is None
    assert not len(trees)


def test_the_network_is_bounded_and_reads_no_opinion_as_the_mean():
    lists = planted_lists(lambda rows: rows[:, 0], questions=200)
    network, _ = fit_network(lists)
    far, edge, absent = np.zeros((3, 1, 5), np.float32)
    far[0, 0], edge[0, 0], absent[0, 0] = 1e9, lists.features[:, 0].max(), ABSENT
    assert network.run(far) == network.run(edge) > network.run(absent)
    assert network.contributions(absent)[0, 0] == 0
    inputs = network.inputs.read(lists.features)
    plainly = (
        network.offset + inputs @ network.direct + (inputs @ network.hidden + network.biases).clip(0) @ network.outputs
    )
    assert_allclose(network.run(lists.features), plainly, atol=1e-4)


@pytest.fixture(scope="module")
def series():
    """Each user goes through a stretch of a ring of 200 items."""
    starts = np.random.default_rng(0).integers(200, size=400)
    data = dataset(clicks((first + np.arange(10)) % 200, 100 * user) for user, first in enumerate(starts))
    return data, train(data, QUICK)


def test_a_planted_sequence_is_continued(series):
    data, fitted = series
    assert [listed(fitted, data, profile(clicks(range(at, at + 4))), n=1) for at in (7, 90)] == [[11], [94]]
    assert "sequence" in fitted.report["blend"]["scorers"]
    assert "clique" in fitted.report["blend"]["left_out"]


def test_neighbours_in_histories_are_neighbours_on_the_map(series):
    directions = ItemMap.fit(series[1].models["sequence"]).directions
    assert (directions[50] @ directions[[49, 51]].T).min() > 0.7 > 0.3 > (directions[50] @ directions[100:].T).max()


def test_items_of_a_genre_in_the_history_are_near_by_their_topics_even_if_they_are_new():
    documents = genre_documents(120)
    texts = Texts.fit(documents).with_documents({120: documents[25]})
    items, table = np.array([5, 25, 120, 45, 121]), np.zeros((5, 1 + ItemMap.WIDTH), np.float32)
    describe_by_topics(texts, history_of(profile(clicks([*range(6, 16), 21, 22]))), items, table, 1)
    _, lately, _, ever, nearest = table.T
    assert lately[[1, 2]].min() > lately[0] > lately[3]
    assert ever[0] > ever[[1, 2]].max() > ever[3]
    assert nearest[:3].min() > nearest[3]
    assert not table[:, 0].any()
    assert not table[4].any()


def test_a_blend_that_compares_topics_is_stored_and_serves_the_same(tmp_path):
    """Each user takes four items from each of three genres in turn."""
    random = np.random.default_rng(0)
    visits = [[genre * 20 + random.choice(20, 4, replace=False) for genre in random.choice(30, 3)] for _ in range(400)]
    users = [clicks(np.concatenate(own), 100 * user) for user, own in enumerate(visits)]
    fitted = train(data := with_documents(dataset(users, 600), genre_documents(600)), QUICK)
    assert fitted.models["auto"].panel.compares_topics
    snapshot.save(tmp_path / "saved", fitted.models)
    loaded = replace(fitted, models=snapshot.load(tmp_path / "saved"))
    visitor = profile(clicks([101, 105, 110, 118, 41, 47]))
    assert listed(loaded, data, visitor) == listed(fitted, data, visitor)
    assert {item // 20 for item in listed(loaded, data, visitor, n=5)} == {2}


def test_the_hold_out_hides_each_answer_from_its_question(series):
    holdout = HoldOut.of(series[0])
    questions, known = list(holdout.questions(holdout.users())), holdout.known()
    assert {question.kind for question in questions} == {"next", "return"}
    for question in questions:
        assert not np.isin(question.items, [*question.profile.items, *known.profile(question.user).items]).any()


def test_a_little_data_gets_the_fixed_blend():
    report = train(with_documents(dataset(genre_fans(40)), genre_documents()), QUICK).report
    assert report["blend"]["trees"] == 0
    assert {"ease", "latent"} <= set(report["blend"]["scorers"])
    assert report["measures"]["auto"]["ndcg"]["value"] > 0


@pytest.mark.parametrize("shoppers", [30, 400], ids=["fixed", "learned"])
def test_staples_come_first_where_seen_items_are_included(shoppers):
    random = np.random.default_rng(0)
    baskets = [[*random.choice(80, 4), *np.tile(random.choice(80, 2), 4)] for _ in range(shoppers)]
    data = dataset([clicks(basket) for basket in baskets], 80)
    fitted, shopper = train(data, QUICK), profile(clicks([3, 40, 3, 9, 40, 3, 40, 3, 40, 71]))
    assert set(listed(fitted, data, shopper, n=2, seen="include")) == {3, 40}
    assert not {3, 40, 9, 71} & set(listed(fitted, data, shopper))


@pytest.fixture(scope="module")
def clicked_lists():
    """Items 0 to 9 are less popular than 10 to 19, yet wherever a list has both, the click goes to them."""
    random, users, preferences = np.random.default_rng(0), [], []
    for user in range(700):
        items = [*random.choice(np.arange(20, 60), 4, replace=False), random.integers(10, 20)]
        if user % 3 == 0:
            items[-1] = random.integers(10)
            preferences += [Preference(user, int(items[-1]), random.integers(10, 20, 4).tolist()) for _ in range(6)]
        users.append([(int(item), "click") for item in [*random.permutation(items[:-1]), items[-1]]])
    users += [[(item, "click")] for item in range(20) for _ in range(120 if item < 10 else 300)]
    data = replace(dataset(users), preferences=preferences)
    return data, train(data, QUICK)


def test_clicks_change_the_ranker(clicked_lists):
    data, fitted = clicked_lists

    def lead_of_the_clicked(auto):
        scores = np.mean(
            [auto.score(auto.personalise(profile(clicks(range(at, at + 5)))), np.arange(20)) for at in range(20, 55)],
            axis=0,
        )
        return scores[:10].mean() - scores[10:].mean()

    without = train(replace(data, preferences=()), QUICK)
    unclicked, clicked = (
        lead_of_the_clicked(auto) / auto.lead for auto in (without.models["auto"], fitted.models["auto"])
    )
    assert unclicked < 0.1 < 0.5 < clicked


def test_a_blend_with_a_network_and_trees_keeps_the_contract(clicked_lists, tmp_path):
    data, fitted = clicked_lists
    leaves = {"left_child": {"leaf_value": -1.0}, "right_child": {"leaf_value": 2.0}, "internal_value": 0.5}
    trees = Trees.of([{"split_feature": 0, "threshold": 0.5, **leaves}])
    fitted = replace(fitted, models={"auto": replace(fitted.models["auto"], trees=trees)})
    snapshot.save(tmp_path, fitted.models)
    auto, loaded, items = fitted.models["auto"], snapshot.load(tmp_path)["auto"], np.arange(data.item_count)
    state = auto.personalise(data.profile(1))
    scores = auto.score(state, items)
    assert auto.network
    assert_array_equal(loaded.score(loaded.personalise(data.profile(1)), items), scores)
    for item in range(0, data.item_count, 5):
        assert auto.score(state, items[[item]])[0] == scores[item]
        assert sum(reason.weight for reason in auto.explain(state, item)) == pytest.approx(scores[item], abs=1e-4)


def test_ignored_items_sink_for_that_user_alone():
    data = dataset(genre_fans(40))
    before = train(data, QUICK)
    first, second, *_ = listed(before, data, data.profile(0))
    after = train(replace(data, ignored={0: {first: 9, second: 2}}), QUICK)
    assert listed(after, data, data.profile(0))[0] == second
    assert first not in listed(after, data, data.profile(0), n=5)
    assert listed(after, data, data.profile(3)) == listed(before, data, data.profile(3))


def test_a_user_who_comes_back_meets_what_is_new():
    """Each day has its own ten items. The users of the last day are all back from an earlier one."""
    random = np.random.default_rng(0)

    def visit(day, count):
        return clicks(10 * day + random.choice(10, count, replace=False), day * DAY + random.integers(40_000))

    data = dataset(visit(user % 9, 5) + visit(9, 2) for user in range(600))
    assert {item // 10 for item in listed(train(data, QUICK), data, profile(visit(2, 5)), n=5)} == {9}


def test_pinned_settings_are_used_and_reported(series):
    fitted = train(series[0], Plan({**QUICK.pinned, "walk": {"links": 3}, "ease": {"max_items": 7}}, seconds=5))
    assert np.diff(fitted.models["walk"].links.starts).max() == fitted.report["settings"]["walk"]["links"] == 3
    assert len(fitted.models["ease"].items) == fitted.report["settings"]["ease"]["max_items"] == 7


def test_items_without_feedback_change_no_other_score():
    data, items = dataset(genre_fans(40)), np.arange(60)
    autos = [train(replace(data, item_count=count), QUICK).models["auto"] for count in (60, 1000)]
    assert_allclose(*(auto.score(auto.personalise(data.profile(0)), items) for auto in autos), atol=1e-5)


def test_an_item_borrows_the_scores_of_those_with_its_words():
    texts, kindred = Texts.fit(genre_documents()), Kindred(np.arange(60))
    scores, new = (np.arange(60) // 20 == 1).astype(np.float32), np.array([60])
    for source, low, high in [(25, 0.8, 1), (45, 0, 0.2)]:  # the second replaces the first
        texts = texts.with_documents({60: genre_documents(seed=1)[source]})
        assert low <= kindred.borrow(texts, scores, new)[0] <= high
