"""A night's run: hide the newest feedback, try the models on the rest, learn the blend, and fit on everything."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from recsys.best import best_places
from recsys.blend.holdout import HoldOut, Question
from recsys.blend.learning import FEWEST_USERS, learn, make_auto, make_panel
from recsys.blend.neighbours import Neighbours, searches
from recsys.blend.ratings import best_shares
from recsys.blend.trends import trust_in_items
from recsys.catalogue import Catalogue
from recsys.content.documents import Document
from recsys.content.terms import terms_of
from recsys.dataset import Dataset
from recsys.errors import DamagedSnapshot
from recsys.evaluation.measuring import measure
from recsys.model import Model, ModelSettings
from recsys.profiles import Profile
from recsys.ranking.recommender import AUTO, Recommender, Request
from recsys.registry import MODELS
from recsys.sorted_rows import is_sorted_by_item, shuffled
from recsys.threads import Task, results, second_thread

Progress = Callable[[float, str], None]
"""Told the share of the work that is done, and what comes next."""

JUDGES = 200
_CHECKERS_SHARE = 0.2
_SETTINGS_QUESTIONS = 1500
_SETTINGS_SCORES = 50_000_000  # questions times items
_CLEAR_GAIN = 1.01


@dataclass(frozen=True)
class Plan:
    pinned: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)  # settings that must be used, by model
    seconds: float = 20  # for trying other settings
    seed: int = 0
    finds_neighbours: bool = True  # which only makes similar items quicker


@dataclass(frozen=True)
class Fitted:
    models: dict[str, Model[Any]]
    report: dict[str, Any]


def train(data: Dataset, plan: Plan | None = None, progress: Progress = lambda share, step: None) -> Fitted:
    plan = plan or Plan()
    if is_sorted := is_sorted_by_item(data):
        data = shuffled(data)
    holdout = HoldOut.of(data, plan.seed)
    users = np.random.default_rng(plan.seed).permutation(holdout.users())
    checkers, teachers = np.split(users, [min(int(_CHECKERS_SHARE * len(users)), 2 * JUDGES) or len(users)])
    settings = {name: model.Settings(**plan.pinned.get(name, {})) for name, model in MODELS.items()}
    known = holdout.known()
    open_models = [name for name, model in MODELS.items() if model.alternatives and name not in plan.pinned]

    def fit_for_trial(name: str, part: Dataset) -> Model[Any]:
        return MODELS[name].fit(part.interactions, _for_trial(settings[name]))

    def begin(part: Dataset, chosen: Mapping[str, ModelSettings]) -> dict[str, Task[Model[Any]]]:
        rows = part.interactions
        return {name: Task(beside, partial(MODELS[name].fit, rows, own)) for name, own in chosen.items()}

    with second_thread() as beside:
        trials = begin(known, {name: _for_trial(own) for name, own in settings.items()})
        final = begin(data, {name: own for name, own in settings.items() if name not in open_models})
        trial = _finish(trials, lambda share: progress(0.35 * share, "trying the models"))
        del trials
        progress(0.35, "choosing settings")
        if open_models:
            _choose_settings(trial, settings, open_models, holdout, known, teachers, plan.seconds)
        final |= begin(data, {name: settings[name] for name in open_models})
        parts = searches(lambda name: final[name].result(), trust_in_items(data.interactions))
        finding = [Task(beside, part) for part in parts if plan.finds_neighbours]

        progress(0.45, "learning the blend")
        panel = make_panel(dict(trial), known, mapped=len(teachers) >= FEWEST_USERS)
        learned = learn(panel, holdout, teachers, fit_for_trial, beside, plan.seed)
        shares = best_shares(panel, known, holdout.hidden(teachers), plan.seed)
        progress(0.75, "measuring the models")
        trial[AUTO] = make_auto(panel, learned, shares, known)
        measures = measure(trial, known, holdout.hidden(checkers), max_users=JUDGES, seed=plan.seed)
        del trial, panel, known, holdout  # as large as all that is still to come
        models = _finish(final, lambda share: progress(0.85 + 0.1 * share, "fitting on everything"))
        found = results(finding, lambda share: progress(0.95 + 0.05 * share, "finding similar items"))

    auto = make_auto(make_panel(models, data, mapped=learned.network is not None), learned, shares, data)
    auto = replace(auto, neighbours=Neighbours.of(found, data.item_count))
    asked = list(learned.recipe.columns)
    blend = {
        "network": bool(learned.network),
        "trees": len(learned.trees),
        "shuffled": is_sorted,
        "scorers": asked,
        "left_out": [name for name in MODELS if name not in asked],
    }
    chosen = {name: own.model_dump(mode="json") for name, own in settings.items()}
    report = {"settings": chosen, "measures": measures, "blend": blend, "judges": min(len(checkers), JUDGES)}
    return Fitted({AUTO: auto, **models}, report)


def _finish(fits: Mapping[str, Task[Model[Any]]], progress: Callable[[float], None]) -> dict[str, Model[Any]]:
    models = dict(zip(fits, results(list(fits.values()), progress), strict=True))
    return {name: models[name] for name in MODELS}


def _for_trial(settings: ModelSettings) -> ModelSettings:
    """A slow model may take less care on the hold-out."""
    effort = getattr(settings, "effort", None)
    return settings.model_copy(update={"effort": effort / 3}) if effort else settings


def _choose_settings(
    models: dict[str, Model[Any]],
    settings: dict[str, ModelSettings],
    names: list[str],
    holdout: HoldOut,
    known: Dataset,
    users: Any,
    seconds: float,
) -> None:
    """Replace models and their settings by the first alternative that ranks the held-out items clearly higher."""
    deadline, questions = time.monotonic() + seconds, []
    wanted = min(_SETTINGS_QUESTIONS, max(_SETTINGS_SCORES // max(known.item_count, 1), JUDGES))
    for question in holdout.questions(users):
        questions += [question] * (question.kind in ("next", "return"))
        if len(questions) == wanted:
            break
    for name in names if len(questions) >= JUDGES else ():
        usual = _gain(models[name], questions, holdout)
        for changes in MODELS[name].alternatives:
            if time.monotonic() >= deadline:
                return
            other = MODELS[name].fit(known.interactions, tried := settings[name].model_copy(update=changes))
            if _gain(other, questions, holdout) > _CLEAR_GAIN * usual:
                models[name], settings[name] = other, tried
                break


def _gain(model: Model[Any], questions: list[Question], holdout: HoldOut) -> float:
    total = 0.0
    for question in questions:
        if (state := model.personalise(question.profile)) is not None:
            items = model.candidates(state, holdout.choices(question), 50)
            ranks, wanted = (items[best_places(model.score(state, items), 50), None] == question.items).nonzero()
            total += float(question.gains[wanted] @ (1 / np.log2(2 + ranks)) / np.linalg.norm(question.gains))
    return total


def rehearse(catalogue: Catalogue, models: Mapping[str, Model[Any]], profile: Profile) -> None:
    """Make every kind of list once. That compiles what serving needs, and refuses models that give nonsense."""
    recommender = Recommender(catalogue, models)
    for name in dict.fromkeys((AUTO, *models)):
        page = recommender.recommend(profile, Request(model=name))
        if not np.isfinite(page.ranking.scores).all():
            raise DamagedSnapshot(f"the model {name} gives scores that are not finite")
        for item, scorer in zip(page.ranking.items[:1], page.ranking.scorers, strict=False):
            scorer.explain(np.array([item]))
            recommender.similar(item, profile, Request(model=name))
            recommender.predict(profile, np.array([item]), name)
    recommender.recommend(profile, Request(diversity=0.5))
    terms_of(Document(text="declared words"), stemming=False)
