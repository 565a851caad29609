"""Weighing what the usual questions leave out: the items that a user has met."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from recsys.arrays import Ints
from recsys.blend.answers import Answer, answer, as_lists
from recsys.blend.auto import corrected
from recsys.blend.debuts import NO_DEBUTS, Debuts
from recsys.blend.evidence import HABIT, Panel, Recipe
from recsys.blend.holdout import HoldOut, Question
from recsys.blend.lists import Lists
from recsys.blend.network import Network
from recsys.blend.reminders import NO_REMINDERS, Reminders
from recsys.blend.trees import Trees

_QUESTIONS = 3000
_HABIT_PULLS = (0.03, 0.06, 0.12, 0.25, 0.5, 1.0, 2.0, 4.0)  # as shares of the lead
_LASTING_PULLS, _FRESH_PULLS = (0, -0.25, 0.25, -0.5, 0.5, -1, 1, -2, -8), (0, 0.5, 1, 2, 4)


@dataclass(frozen=True)
class Learned:
    recipe: Recipe
    trees: Trees = Trees.of([])  # noqa: RUF009 (it is immutable)
    lead: float = 1.0
    network: Network | None = None
    reminders: Reminders = NO_REMINDERS
    debuts: Debuts = NO_DEBUTS


def weigh_habit(panel: Panel, learned: Learned, holdout: HoldOut, teachers: Ints) -> Learned:
    """How far the user's own items rise above the others, in the lists that may hold them."""
    if not holdout.has_repeats:
        return learned
    trial = replace(learned, recipe=learned.recipe.with_pull(HABIT, 1))
    answers, lists = _ask(panel, trial, holdout.questions_with_repeats(teachers), holdout)
    if lists is None:
        return learned
    habits = np.concatenate([one.features.parts[HABIT] for one in answers])
    rest = lists.scores - habits
    pull = max((learned.lead * share for share in _HABIT_PULLS), key=lambda pull: lists.gain(rest + pull * habits))
    return replace(learned, recipe=learned.recipe.with_pull(HABIT, pull))


def weigh_views(panel: Panel, learned: Learned, holdout: HoldOut, teachers: Ints) -> Learned:
    """Of pulls that rank alike, the weakest are kept."""
    if not holdout.has_views:
        return learned
    answers, lists = _ask(panel, learned, holdout.questions_with_views(teachers), holdout)
    if lists is None:
        return learned
    lasting, fresh = (
        np.concatenate([unit.pulls(one.question.profile, one.items) for one in answers])
        for unit in (Reminders(lasting=1), Reminders(fresh=1))
    )
    tried = [Reminders(learned.lead * a, learned.lead * b) for a in _LASTING_PULLS for b in _FRESH_PULLS]
    best = max(tried, key=lambda one: lists.gain(lists.scores + one.lasting * lasting + one.fresh * fresh))
    return replace(learned, reminders=best)


def _ask(
    panel: Panel, learned: Learned, questions: Iterable[Question], holdout: HoldOut
) -> tuple[list[Answer], Lists | None]:
    """The lists have the corrected scores."""
    answers = [*answer(panel, learned.recipe, islice(questions, _QUESTIONS), holdout)]
    if (lists := as_lists(answers)) is None:
        return answers, None
    scores = np.concatenate([corrected(one.features, learned.network, learned.trees) for one in answers])
    return answers, replace(lists, scores=scores)
