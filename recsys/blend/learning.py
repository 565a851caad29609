"""Learning the blend from a hold-out: the plain sum, and then what corrects it."""

from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from recsys.arrays import Ints
from recsys.blend.adjusting import Learned, weigh_habit, weigh_views
from recsys.blend.answers import Answer, answer, as_lists
from recsys.blend.auto import FREE_SHOWINGS, Auto, corrected
from recsys.blend.boosting import best_corrections
from recsys.blend.evidence import CROWD, HABIT, KINDRED, LIKENESSES, TEXT, Panel, Recipe
from recsys.blend.holdout import HoldOut, Question
from recsys.blend.item_map import ItemMap
from recsys.blend.kindred import Kindred
from recsys.blend.mixing import add_pulls, weigh_tallies
from recsys.blend.next_day import weigh_debuts
from recsys.blend.trends import Trends
from recsys.blend.turnover import liveliness
from recsys.dataset import Dataset
from recsys.model import Model
from recsys.sparse import Rows, read_only
from recsys.threads import Task

Cut = tuple[HoldOut, Task[Panel]]
Fit = Callable[[str, Dataset], Model[Any]]

FEWEST_USERS = 250
"""With fewer users to ask, what is learned is mostly chance, and the fixed blend serves."""

FIXED = Recipe(
    tallied={
        CROWD: [0.1, 0.1, 0.1, 0.1, 0.05, 0.0, 0.0, 0.0, 0.0],
        "ease": [1.2, 0.3, 0.1],
        "walk": [0.5, 0.1],
        "sequence": [0.2, 0.1, 0.1] * 2,
    },
    pulls={TEXT: 0.5, HABIT: 0.25},
    for_new_items={},
)
FOR_FEW_TEXTS = {TEXT: 0.17, "rocchio": 0.17, "syskill-webert": 0.17}
"""`latent` is the best filter where there are texts enough to learn topics from. With fewer, three do better."""

BY_CROWD = {"als": 0.003, "clique": 0.006, "bayesian-mf": 0.006, "kernel-perceptron": 0.006}
"""How many nats an answer each must save to be asked. `als` costs a request about half of what the others do."""

BY_TEXT = (TEXT, *LIKENESSES, "rocchio")
"""The other filters say much the same as `latent` and `rocchio`, at a higher cost."""

_MOST_ASKED, _QUESTIONS, _TEXT_QUESTIONS = 25_000, 3000, 2000
_MOST_ASKED_OF_LARGE_DATA = 8000  # where histories are long, each answer holds more, and costs more
_FULLY_ASKED_UP_TO = 40_000  # items with feedback: each question tallies them all, so with more, fewer are asked
_CROWD_FROM = 1.5  # users to an item
_WORTH_READING = 0.012
_FIRST_READING = 0.03  # to read texts at all costs a request as much as all the rest
_NEW_ITEM_PULL, _FAINTEST_TEXT = 0.2, 0.02
_YARDSTICK, _FEWEST_FOR_FAME = 48, 20
_MOST_KINDRED = 40_000  # each search for neighbours reads every item, so with more, only new items borrow
# The hold-out has few users who come back after a while, and a live service has many, so they count for more.
_RETURNS_SHARE, _MOST_RETURN_WEIGHT = 0.35, 12
_ENOUGH_ANSWERS, _MORE_CUTS = 25_000, 3
_SMALL_DATA = range(30_000, 400_000)  # entries: worth cutting again, and quick to fit


def make_panel(scorers: dict[str, Model[Any]], data: Dataset, mapped: bool) -> Panel:
    """The yardstick is half random items and half well-known ones, unless those would be a few readers' own likes."""
    random, items = np.random.default_rng(0), data.feedback.item
    written = np.flatnonzero(data.texts.has_text(np.arange(data.item_count)))
    any_items = written if len(written) else items
    well_known = items if len(data.keys) >= _FEWEST_FOR_FAME else any_items
    pools = [pool for pool in (any_items, well_known) if len(pool)]
    yardstick = [item for pool in pools for item in random.choice(pool, _YARDSTICK // len(pools))]
    trends = Trends.fit(data.interactions)
    kindred = Kindred(read_only(np.flatnonzero(trends.trust)))
    item_map = ItemMap.fit(scorers["sequence"]) if mapped else None  # type: ignore[arg-type]
    compares_topics = mapped and data.texts.lsa.trust > 0
    return Panel(scorers, trends, data.texts, np.array(yardstick, np.int64), kindred, item_map, compares_topics)


def make_auto(panel: Panel, learned: Learned, rating_shares: dict[str, float], data: Dataset) -> Auto:
    users = sorted(data.ignored, key=data.keys.__getitem__)
    entries = [(row, *pair) for row, user in enumerate(users) for pair in sorted(data.ignored[user].items())]
    rows, items, showings = (
        np.array([entry for entry in entries if entry[2] > FREE_SHOWINGS], np.int64).reshape(-1, 3).T
    )
    ignored, scale = Rows.of(rows, items, showings, len(users)), data.weighting.scale  # type: ignore[arg-type]
    ranking = learned.recipe, learned.trees, rating_shares, learned.lead
    auto = Auto(panel, *ranking, (scale.low, scale.high), data.keys[users], ignored, learned.network)
    return replace(auto, reminders=learned.reminders, liveliness=liveliness(data), debuts=learned.debuts.among(data))


def learn(panel: Panel, holdout: HoldOut, teachers: Ints, fit: Fit, beside: Executor, seed: int = 0) -> Learned:
    """`teachers` are the users who may be asked, in random order."""
    if len(teachers) < FEWEST_USERS:
        learned = Learned(_fixed(panel, holdout.data))
    else:
        learned = weigh_habit(panel, _learn_tastes(panel, holdout, teachers, fit, beside, seed), holdout, teachers)
    learned = weigh_views(panel, learned, holdout, teachers)
    return replace(learned, debuts=weigh_debuts(partial(make_auto, panel, learned, {}), holdout, teachers))


def _learn_tastes(panel: Panel, holdout: HoldOut, teachers: Ints, fit: Fit, beside: Executor, seed: int) -> Learned:
    is_large = len(holdout.data.users) >= _SMALL_DATA.stop
    share = min(_FULLY_ASKED_UP_TO / max(len(panel.trends.columns), 1), 1) ** 0.5
    most = _MOST_ASKED_OF_LARGE_DATA if is_large else _MOST_ASKED
    questions = list(islice(holdout.questions(teachers), round(share * most)))
    following = [question for question in questions if question.kind in ("next", "return")]
    if len(following) < FEWEST_USERS / 2:
        return Learned(_fixed(panel, holdout.data))
    recipe = _choose_scorers(panel, following, holdout, round(share**2 * _QUESTIONS))
    recipe = _choose_for_new_items(panel, recipe, [one for one in questions if one.kind == "new"], holdout)
    cuts = _earlier_cuts(recipe, holdout, fit, beside, seed) if len(holdout.data.users) in _SMALL_DATA else []
    answers = list(answer(panel, recipe, questions, holdout))
    answers += _earlier_answers(recipe, cuts, _ENOUGH_ANSWERS - len(answers), seed)
    if (lists := as_lists(answers)) is None:
        return Learned(recipe)
    is_return = np.array([one.question.kind == "return" for one in answers])
    weight = _RETURNS_SHARE / (1 - _RETURNS_SHARE) * np.count_nonzero(~is_return) / max(is_return.sum(), 1)
    sample = [one.features for one in answers[:_TEXT_QUESTIONS]]
    del answers
    lists = replace(lists, weights=np.where(is_return, np.clip(weight, 1, _MOST_RETURN_WEIGHT), 1.0))
    network, trees = best_corrections(lists, seed, beside)
    leads = [np.max(scores := corrected(one, network, trees)) - np.median(scores) for one in sample]
    return Learned(recipe, trees, float(np.median(leads)) or 1.0, network)


def _choose_scorers(panel: Panel, questions: list[Question], holdout: HoldOut, count: int) -> Recipe:
    recipe = weigh_tallies(panel, replace(_fixed(panel, holdout.data), pulls={}), questions[:count], holdout)
    recipe = add_pulls(panel, recipe, BY_CROWD, questions[:count], holdout)
    by_text = [name for name in BY_TEXT if name != KINDRED or panel.trends.size <= _MOST_KINDRED]
    prices = dict.fromkeys(by_text if panel.texts.document_count else (), _WORTH_READING)
    asked = questions[-min(count, _TEXT_QUESTIONS) :]
    recipe = add_pulls(panel, recipe, prices, asked, holdout, _FIRST_READING)
    # No question here has a use for it, but the network's columns must be those of the final recipe.
    return recipe.with_pull(HABIT, FIXED.pulls[HABIT]) if holdout.has_repeats else recipe


def _choose_for_new_items(panel: Panel, recipe: Recipe, questions: list[Question], holdout: HoldOut) -> Recipe:
    for_new = replace(recipe, pulls={TEXT: _NEW_ITEM_PULL})
    if len(questions) >= FEWEST_USERS / 3:
        prices = dict.fromkeys(BY_TEXT[1:], _WORTH_READING)
        for_new = add_pulls(panel, for_new, prices, questions[:_TEXT_QUESTIONS], holdout)
    # On the scale that text has among the other items, so that a new item can compete, but not crowd them out.
    scale = max(sum(recipe.pulls.get(name, 0) for name in BY_TEXT), _FAINTEST_TEXT) / sum(for_new.pulls.values())
    return replace(recipe, for_new_items={name: pull * scale for name, pull in for_new.pulls.items()})


def _fixed(panel: Panel, data: Dataset) -> Recipe:
    has_few_texts = panel.texts.document_count and panel.texts.lsa.trust < 0.5
    recipe = replace(FIXED, pulls=FIXED.pulls | FOR_FEW_TEXTS) if has_few_texts else FIXED
    # Where readers seldom meet the same article, links and past trends are chance, and costly in a large catalogue.
    is_sparse = len(data.interactions.items) < _CROWD_FROM * np.count_nonzero(panel.trends.trust)
    is_solitary = is_sparse and panel.texts.document_count > _MOST_KINDRED
    only_now = {CROWD: recipe.tallied[CROWD][: len(panel.trends.popularity)]}
    return replace(recipe, tallied=only_now) if is_solitary else recipe


def _earlier_cuts(recipe: Recipe, holdout: HoldOut, fit: Fit, beside: Executor, seed: int) -> list[Cut]:
    """Cut what is known again and again, so that the blend learns more than one week's accidents."""
    names = [name for name in dict.fromkeys([*recipe.columns, "sequence"]) if name not in LIKENESSES]

    def panel_of(known: Dataset) -> Panel:
        return make_panel({name: fit(name, known) for name in names}, known, mapped=True)

    cuts = []
    for _ in range(_MORE_CUTS):
        holdout = HoldOut.of(holdout.data.where(~holdout.is_later), seed, cold_share=0)
        cuts.append((holdout, Task(beside, partial(panel_of, holdout.known()))))
    return cuts


def _earlier_answers(recipe: Recipe, cuts: list[Cut], wanted: int, seed: int) -> list[Answer]:
    """It uses up the `cuts`."""
    answers: list[Answer] = []
    while cuts:
        holdout, panel = cuts.pop(0)
        if len(answers) < wanted:
            users = np.random.default_rng(seed).permutation(holdout.users())
            questions = islice(holdout.questions(users), _MOST_ASKED)
            answers += islice(answer(panel.result(), recipe, questions, holdout), wanted - len(answers))
    return answers
