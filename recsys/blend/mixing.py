"""Learning the plain sum, which picks the candidates: the tallies' weights, and which costlier scorers to ask."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from recsys.arrays import Floats
from recsys.blend.answers import answer, as_lists
from recsys.blend.auto import CANDIDATES
from recsys.blend.descent import fit_network
from recsys.blend.evidence import CROWD, LIKENESSES, Panel, Recipe
from recsys.blend.holdout import HoldOut, Question
from recsys.blend.lists import Lists
from recsys.blend.network import ABSENT

_ROUNDS = ((0.3, 3.0), (0.0, 0.3, 3.0), (0.0, 0.5, 2.0))
_SMALLEST_WEIGHT, _SMALLEST_SHARE = 0.02, 0.04
_PULLS = (0.05, 0.1, 0.2, 0.35, 0.6, 1.0, 1.6)  # in log-odds
_KEPT = (1.0, 0.85, 0.7)  # of the score so far, with which the new scorer overlaps
_STANDARD_ERRORS = 2
_TRIAL_PASSES = 4


def weigh_tallies(panel: Panel, recipe: Recipe, questions: Sequence[Question], holdout: HoldOut) -> Recipe:
    """The weights keep their total, and are the mean of two ascents. A scorer with little weight is left out."""
    if (lists := as_lists([*answer(panel, recipe, questions, holdout, 2 * CANDIDATES)])) is None:
        return recipe
    count, total = len(recipe.weights), recipe.weights.sum()
    rows = lists.features[:, :count] * lists.features[:, [count]]
    lists = replace(lists, features=rows, scores=lists.scores - rows @ recipe.weights)
    found = [_ascend(lists, recipe.weights, order) for order in (range(count), range(count)[::-1])]
    weights = np.mean([own * total / max(own.sum(), 1e-9) for own in found], axis=0)
    tallied = {name: weights[recipe.columns[name]].tolist() for name in recipe.tallied}
    # `walk` stays where `ease` can't cover the catalogue, and `popular` always.
    needed = {CROWD} if panel.scorers["ease"].covers(panel.trends.trust > 0.3) else {CROWD, "walk"}  # type: ignore[attr-defined]
    kept = {name: own for name, own in tallied.items() if name in needed or sum(own) > _SMALLEST_SHARE * total}
    return replace(recipe, tallied=kept)


def _ascend(lists: Lists, weights: Floats, order: Sequence[int]) -> Floats:
    """Coordinate ascent on discounted gain."""
    rows, weights = lists.features.T.copy(), weights.copy()
    scores = lists.scores + weights @ rows
    best = lists.gain(scores)
    for factors in _ROUNDS:
        for way in order:
            for weight in [max(weights[way], _SMALLEST_WEIGHT) * factor for factor in factors]:
                tried = scores + np.float32(weight - weights[way]) * rows[way]
                if (gain := lists.gain(tried)) > best * 1.0005:
                    best, scores, weights[way] = gain, tried, weight
    return weights


def add_pulls(
    panel: Panel,
    recipe: Recipe,
    prices: Mapping[str, float],
    questions: Sequence[Question],
    holdout: HoldOut,
    entry: float = 0,
) -> Recipe:
    """Add, in turn, each scorer that saves its price in nats an answer, beyond a network of what is asked already.

    The first must save `entry` more, for a cost that they share.
    """
    names = [name for name in prices if name in panel.scorers or name in LIKENESSES]
    trial = replace(recipe, pulls=recipe.pulls | dict.fromkeys(names, 1.0))
    if not names or (lists := as_lists(answers := [*answer(panel, trial, questions, holdout)])) is None:
        return recipe
    parts = {name: np.concatenate([one.features.parts[name] for one in answers]) for name in names}
    lists.features[:, [trial.columns[name].start for name in names]] = ABSENT
    lists, scale = replace(lists, scores=lists.scores - sum(parts.values())).as_log_odds()
    scores, pulls = lists.scores + fit_network(lists, passes=_TRIAL_PASSES)[1], dict[str, float]()
    for name in names:
        tried = ((pull, kept * scores + pull * parts[name]) for pull in _PULLS for kept in _KEPT)
        pull, better = min(tried, key=lambda pair: lists.loss(pair[1]))
        saved = lists.losses(min((kept * scores for kept in _KEPT), key=lists.loss)) - lists.losses(better)
        needed = prices[name] + (0 if pulls else entry)
        if saved.sum() > max(needed * lists.wanted.sum(), _STANDARD_ERRORS * np.linalg.norm(saved)):
            scores, pulls[name] = better, pull / scale
    return replace(recipe, pulls=recipe.pulls | pulls)
