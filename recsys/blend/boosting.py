"""Learning what corrects the plain sum: first the network, and then trees for what it leaves."""

from concurrent.futures import Executor
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from recsys.arrays import Bools, Floats
from recsys.blend.descent import fit_network
from recsys.blend.lists import Lists
from recsys.blend.network import Network
from recsys.blend.trees import DEPTH, Trees
from recsys.openmp import provide_openmp
from recsys.threads import Task, results

MOST_TREES = 60
_STAGE = 10
_CLEAR_GAIN = 1.003
_MORE_TREES = 1.4  # that all the questions can bear, for each that half of them can
_SETTINGS: dict[str, Any] = {
    "max_depth": DEPTH,
    "num_leaves": 2**DEPTH,
    "learning_rate": 0.1,
    "min_data_in_leaf": 200,
    "lambda_l2": 10,
    "feature_fraction": 0.4,
    "max_bin": 63,
    "bin_construct_sample_cnt": 30_000,
    "feature_pre_filter": False,
    "use_missing": False,
    "deterministic": True,
    "force_col_wise": True,
    "num_threads": 1,  # the second thread has work of its own
    "verbose": -1,
}


def best_corrections(lists: Lists, seed: int = 0, beside: Executor | None = None) -> tuple[Network | None, Trees]:
    """There are none unless those learned from some users clearly help the others."""
    provide_openmp()
    plain, scale = lists.as_log_odds()  # or they would spend themselves on the scale
    network, unseen = fit_network(plain, seed)
    count, scores = _tree_count(lists := replace(plain, scores=plain.scores + unseen), seed, beside)
    if plain.gain(scores) <= _CLEAR_GAIN * plain.gain(plain.scores):
        return None, Trees.of([])
    trees = _grow(lists, np.ones(len(scores), np.bool_), count, seed) if count else Trees.of([])
    return network.times(1 / scale), trees.times(1 / scale)


def _tree_count(lists: Lists, seed: int, beside: Executor | None) -> tuple[int, Floats]:
    """How many to grow, and the scores with those that were grown on the other half of the users."""
    is_odd = lists.folds(2) == 1
    grown = results([Task(beside, partial(_grow, lists, half, MOST_TREES, seed)) for half in (~is_odd, is_odd)])
    halves = list(zip(grown, (is_odd, ~is_odd), strict=True))
    scores, best = lists.scores.copy(), (lists.loss(lists.scores), 0, lists.scores)
    for count in range(_STAGE, MOST_TREES + 1, _STAGE):
        for trees, half in halves:
            scores += half * trees.part(count - _STAGE, count).run(lists.features)
        if (loss := lists.loss(scores)) < best[0]:
            best = loss, count, scores.copy()
        elif count > best[1] + _STAGE:
            break
    return min(round(_MORE_TREES * best[1]), MOST_TREES), best[2]


def _grow(lists: Lists, among: Bools, count: int, seed: int) -> Trees:
    import lightgbm

    lists = lists.thinned(among, seed)
    weights = lists.sums(lists.wanted).repeat(lists.sizes)

    def slopes(scores: Floats, _: Any) -> tuple[Floats, Floats]:
        chances = lists.chances(scores)
        return weights * chances - lists.wanted, weights * chances * (1 - chances)

    rows = lightgbm.Dataset(lists.features, init_score=lists.scores)
    booster = lightgbm.train(_SETTINGS | {"objective": slopes, "seed": seed}, rows, count)
    return Trees.of([tree["tree_structure"] for tree in booster.dump_model()["tree_info"]])
