"""An evaluation from start to end: split, train on the past as the service would, and measure on the rest."""

from collections.abc import Sequence

import numpy as np

from recsys.dataset import Dataset
from recsys.errors import InvalidInput
from recsys.evaluation.measuring import MAX_USERS, Panel
from recsys.evaluation.results import Evaluation
from recsys.evaluation.splits import HIDDEN_SHARE, split_by_time
from recsys.ranking.cursor import MAX_DEPTH
from recsys.ranking.recommender import AUTO, check_model
from recsys.sorted_rows import is_sorted_by_item, shuffled
from recsys.training import Plan, Progress, train


def compare(
    data: Dataset,
    models: Sequence[str] = (),
    n: int = 10,
    hide: float = HIDDEN_SHARE,
    max_users: int = MAX_USERS,
    seconds: float = Plan.seconds,
    progress: Progress = lambda share, step: None,
) -> Evaluation:
    """With no `models`, all are measured. `seconds` is the time for trying settings."""
    asked = list(dict.fromkeys(map(check_model, models)))
    check_length(n)
    if max_users < 1:
        raise InvalidInput("at least one user must be measured", field="max_users")
    if not len(data.feedback.item):
        raise InvalidInput("there is no feedback to evaluate on")
    if is_sorted := is_sorted_by_item(data):
        data = shuffled(data)
    split = split_by_time(data, hide)
    panel = Panel.of(split.known, split.hidden, max_users)
    if not panel.judges:
        raise InvalidInput(
            f"no user with known feedback went on to like or rate a new item (a view is too weak to count). {split}"
        )
    plan = Plan(seconds=seconds, finds_neighbours=False)
    fitted = train(split.known, plan, lambda share, step: progress(0.6 * share, step))
    names, measures = asked or list(dict.fromkeys([AUTO, *fitted.models])), {}
    silent, notes = [], [str(split), _describe(panel, n)]
    if is_sorted:
        notes.append("Rows with the same time, or none, seem to be sorted by item, so they were shuffled first.")
    for done, name in enumerate(names):
        progress(0.6 + 0.4 * done / len(names), f"measuring {name}")
        if name != AUTO and not panel.hears_from(fitted.models, name):
            silent.append(name)
        if asked or name not in silent:
            measures[name] = panel.measure(fitted.models, name, n)
    if silent:
        notes.append(f"These have no opinion on this data, and list what is popular: {', '.join(silent)}.")
    settings = {name: chosen for name, chosen in fitted.report["settings"].items() if name in measures}
    moment = split.moment.isoformat().replace("+00:00", "Z") if split.moment else None
    return Evaluation(measures, n, len(panel.judges), moment, settings, notes)


def check_length(n: int) -> int:
    if not isinstance(n, int | np.integer) or not 1 <= n <= MAX_DEPTH:
        raise InvalidInput(f"n is a whole number: a list has from 1 to {MAX_DEPTH:,} items", field="n")
    return n


def _describe(panel: Panel, n: int) -> str:
    weighting, listed = panel.known.weighting, sum(len(judge.liked) > 0 for judge in panel.judges)
    text = f"Lists of {n} were measured on {listed:,} returning users who went on to like a new item"
    if rated := sum(len(judge.rated) for judge in panel.judges):
        text += f", and predictions on {rated:,} ratings. On {weighting.scale}, {weighting.liked:g} or more is liked"
    return text + ". ± gives the 95% confidence interval over users."
