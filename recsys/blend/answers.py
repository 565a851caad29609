"""The hold-out's questions, put to the scorers as requests would be."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from recsys.arrays import Floats, Ints
from recsys.blend.auto import CANDIDATES
from recsys.blend.evidence import Evidence, Features, Panel, Recipe
from recsys.blend.holdout import HoldOut, Question
from recsys.blend.lists import Lists

_FEWEST_USERS = 20


@dataclass(frozen=True)
class Answer:
    question: Question
    items: Ints
    features: Features
    grades: Floats


def answer(
    panel: Panel,
    recipe: Recipe,
    questions: Iterable[Question],
    holdout: HoldOut,
    n: int = CANDIDATES,
    shortlist: Callable[[Evidence, Ints, int], Ints] = Evidence.shortlist,
) -> Iterator[Answer]:
    """The candidates that a request would get, for each question that has a wanted item among them."""
    for question in questions:
        evidence, items = Evidence(panel, recipe, question.profile), holdout.choices(question)
        if question.kind != "click":
            items = shortlist(evidence, items, n // 2 if question.kind == "new" else n)
        if not len(items):
            continue
        places = items.searchsorted(question.items).clip(max=len(items) - 1)
        if (is_found := items[places] == question.items).any():
            grades = np.zeros(len(items), np.float32)
            grades[places[is_found][::-1]] = question.gains[is_found][::-1]
            yield Answer(question, items, evidence.features(items), grades)


def as_lists(answers: Sequence[Answer]) -> Lists | None:
    """None if they are of too few users to learn from."""
    users, sizes = [one.question.user for one in answers], [len(one.grades) for one in answers]
    if len(set(users)) < _FEWEST_USERS:
        return None
    rows = ((one.features.table, one.grades, one.features.plain_sum, one.features.is_old) for one in answers)
    features, grades, scores, is_old = map(np.concatenate, zip(*rows, strict=True))
    return Lists(features, grades, scores, is_old, np.array(sizes), np.ones(len(sizes)), np.array(users))
