"""Shops' logs hold several entries for one item, and the blend must learn tastes from them all the same."""

import numpy as np
import pytest

from recsys.blend.holdout import HoldOut
from recsys.blend.steps import in_steps
from recsys.catalogue import Catalogue
from recsys.evaluation.splits import split_by_time
from recsys.ranking.recommender import Recommender, Request
from recsys.training import Plan, train
from tests.library.data import DAY, dataset

GROUPS, ITEMS = 5, 100


def purchases(users, seed=0):
    """User u buys eight items i with i % GROUPS == u % GROUPS."""
    random = np.random.default_rng(seed)
    for user in range(users):
        items = user % GROUPS + GROUPS * random.permutation(ITEMS // GROUPS)[:8]
        yield list(zip(items.tolist(), np.sort(random.integers(100 * DAY, size=8)).tolist(), strict=True))


def shop(deeds, users=100):
    """Each purchase comes as these events, so many seconds after it."""
    rows = ([(item, event, time + lag) for item, time in own for event, lag in deeds] for own in purchases(users))
    return dataset(rows, ITEMS)


def asked(data):
    holdout = HoldOut.of(data)
    questions = holdout.questions(holdout.users())
    return [(one.user, one.profile.items.tolist(), one.items.tolist()) for one in questions]


def test_a_step_ends_at_another_item_or_an_hours_pause():
    dated = [(1, "view", 9), (2, "view", 5), (1, "click", 3000), (1, "purchase", 6000), (1, "purchase", DAY)]
    undated = [(1, "view"), (2, "view"), (2, "click"), (2, "purchase", 9)]
    order, ends = in_steps(dataset([dated, undated]))
    assert order.tolist() == [1, 0, 2, 3, 4, 5, 6, 7, 8]
    assert ends.tolist() == [3, 1, 3, 3, 4, 5, 7, 7, 8]


@pytest.mark.parametrize("before", [[("view", -120), ("click", -60)], [("purchase", 0)]], ids=["funnel", "doubled"])
def test_one_sitting_asks_what_the_purchase_alone_would(before):
    questions = asked(shop([*before, ("purchase", 0)]))
    assert questions == asked(shop([("purchase", 0)])) != []


@pytest.mark.parametrize("event", ["view", "click", "purchase"])
def test_no_question_is_about_an_item_that_the_user_has_met(event):
    holdout = HoldOut.of(shop([(event, -3 * DAY), ("purchase", 0)]))
    questions = list(holdout.questions(holdout.users()))
    assert questions
    for question in questions:
        assert {*question.items, *holdout.choices(question)}.isdisjoint(question.profile.items)


def test_a_replay_within_a_step_is_a_question_of_habit():
    holdout = HoldOut.of(shop([("click", 0), ("click", 200)]))
    are_replays = [one.items[0] in one.profile.items for one in holdout.questions_with_repeats(holdout.users())]
    assert 0.25 < np.mean(are_replays) < 0.75


def test_an_evaluation_hides_a_view_with_its_purchase():
    split = split_by_time(shop([("view", np.nan), ("click", np.nan), ("purchase", np.nan)]))
    assert len(split.hidden.users) == 100 * 6
    assert set(split.known.interactions.counts) == set(split.hidden.interactions.counts) == {3}


def test_where_people_buy_again_lists_have_their_own_items_first_or_else_their_tastes():
    data = shop([("purchase", 0), ("purchase", 20 * DAY), ("purchase", 40 * DAY)], users=400)
    fitted = train(data, Plan(seconds=0, finds_neighbours=False))
    recommender = Recommender(Catalogue(map(str, range(ITEMS))), fitted.models)
    liked, own = [], []
    for user in range(50):
        profile = data.profile(user)
        liked += [item % GROUPS == user % GROUPS for item in recommender.recommend(profile, Request()).ranking.items]
        own += [
            item in profile.items for item in recommender.recommend(profile, Request(5, seen="include")).ranking.items
        ]
    assert np.mean(liked) > 0.95
    assert np.mean(own) > 0.9


def lists_after(data, fitted_on=None):
    fitted = train(fitted_on or data, Plan(seconds=0, finds_neighbours=False))
    recommender = Recommender(Catalogue(map(str, range(ITEMS))), fitted.models)
    profiles = [data.profile(user) for user in range(50)]
    return fitted, [(profile, recommender.recommend(profile, Request()).ranking) for profile in profiles]


def test_where_nobody_views_a_page_twice_lists_move_on():
    fitted, lists = lists_after(shop([("view", 0)]))
    assert not any({*ranking.items} & {*profile.items} for profile, ranking in lists)
    assert np.mean([item % GROUPS == user % GROUPS for user, (_, one) in enumerate(lists) for item in one.items]) > 0.9
    assert fitted.report["measures"]["auto"]["recall"]["value"] > 0.7


def test_where_people_buy_what_they_viewed_the_day_before_it_comes_first_and_says_why():
    data = shop([("view", -DAY), ("purchase", 0)])
    undecided = data.where(~np.isin(np.arange(len(data.users)), data.starts[1:] - 1))
    for profile, ranking in lists_after(undecided, fitted_on=data)[1]:
        [viewed] = profile.items[~profile.acted]
        assert ranking.items[0] == viewed
        reasons = ranking.scorers[0].explain(np.array([viewed]))[0]
        assert max(reasons, key=lambda reason: reason.weight).item == viewed
        assert sum(reason.weight for reason in reasons) == pytest.approx(ranking.scores[0])


def test_a_user_who_has_viewed_everything_still_gets_a_list():
    data = dataset([[(item, "view") for item in range(ITEMS)]] * 50)
    assert {(len(one.items), one.scorers[0].name) for _, one in lists_after(data)[1]} == {(10, "auto")}
