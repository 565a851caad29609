"""Weighing new items, by those that came just after the hold-out's cut. They are as new to it as tomorrow's will be."""

from collections.abc import Callable
from dataclasses import replace
from itertools import islice

import numpy as np

from recsys.arrays import Floats, Ints
from recsys.blend.answers import answer, as_lists
from recsys.blend.auto import Auto
from recsys.blend.debuts import NO_DEBUTS, Debuts
from recsys.blend.holdout import HoldOut
from recsys.blend.lists import Lists
from recsys.collaborative.popular import DAY
from recsys.dataset import Dataset

_QUESTIONS = 3000
_ENOUGH_USERS, _ENOUGH_ITEMS = 150, 5
_ROOM = 2  # times as many as were new here
_SCALES, _MOST_NATS = (0.5, 20), 20  # in log-odds: of the lead, and of what lifts a new item


def weigh_debuts(make_auto: Callable[[Dataset], Auto], holdout: HoldOut, teachers: Ints) -> Debuts:
    data, cut = holdout.data, holdout.moment
    times, items = data.times(), data.feedback.item
    firsts = _firsts(items, times, data.item_count)
    # One user alone may have dug up an old item.
    taken_up = np.flatnonzero((firsts > cut) & (np.bincount(data.interactions.items, minlength=len(firsts)) > 1))
    if not len(taken_up := taken_up[data.texts.has_text(taken_up)]):
        return NO_DEBUTS
    # No longer than is needed, or the scorers would be staler than in service, and what is new would be favoured.
    returns = _firsts(data.users[times > cut], times[times > cut], len(data.keys))
    end = max(_nth(returns, _ENOUGH_USERS), _nth(firsts[taken_up], _ENOUGH_ITEMS) + DAY)
    known = replace(holdout.known(), ignored={})  # which would tell of the hidden part
    waiting = Debuts(room=np.inf).among(replace(known, item_count=int(items[times <= end].max()) + 1)).items
    new = np.union1d(waiting, taken_up[firsts[taken_up] <= end])

    trial = Debuts(room=np.inf, items=new, dates=np.zeros(len(new)))
    auto = replace(make_auto(known), debuts=trial)
    questions = islice(holdout.questions_until(end, teachers), _QUESTIONS)
    answers = [*answer(auto.panel, auto.recipe, questions, holdout, shortlist=auto.shortlist)]
    if (lists := as_lists(answers)) is None:
        return NO_DEBUTS
    rest = np.concatenate([auto.adjusted(one.question.profile, one.items, one.features) for one in answers])
    asked, by_text = np.concatenate([one.items for one in answers]), auto.recipe.by_text(lists.features)
    units = (one.lifts(asked, by_text) for one in (replace(trial, level=1), replace(trial, pull=1)))
    if (weights := _best_weights(lists, np.array([rest / auto.lead, *units], np.float64))) is None:
        return NO_DEBUTS
    lead, level, pull = weights.tolist()
    return Debuts(level, pull, auto.lead / lead, _ROOM * max(len(new), _ENOUGH_ITEMS))


def _best_weights(lists: Lists, parts: Floats) -> Floats | None:
    """In log-odds. None if the last two parts save less than a standard error."""
    from scipy.optimize import minimize

    def fitted(*bounds: tuple[float, float]) -> Floats:
        return np.asarray(minimize(lambda own: lists.loss(own @ parts), (1, 0, 0), bounds=[_SCALES, *bounds]).x)

    weights = fitted((-_MOST_NATS, _MOST_NATS), (0, _MOST_NATS))
    saved = lists.losses(fitted((0, 0), (0, 0)) @ parts) - lists.losses(weights @ parts)
    return weights if saved.sum() > np.linalg.norm(saved) else None


def _firsts(owners: Ints, times: Floats, count: int) -> Floats:
    """Infinity for one that has no time."""
    np.minimum.at(firsts := np.full(count, np.inf), owners, times)
    return firsts


def _nth(times: Floats, n: int) -> float:
    """Or the last, of fewer."""
    return float(np.sort(times[np.isfinite(times)])[:n][-1])
