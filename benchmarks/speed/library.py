"""The library's calls, and training through every interface."""

from functools import partial

import numpy as np
from scipy.linalg import lapack
from threadpoolctl import threadpool_limits

from benchmarks.harness import seconds, timed_warm, train, wait_until_idle
from benchmarks.peers.collaborative import ALS
from benchmarks.speed.commands import LIBRARY, starting_with
from benchmarks.speed.lists import like_for_like, under_a_list
from benchmarks.speed.starting import first_list_seconds
from benchmarks.speed.table import beneath, unlike
from benchmarks.speed.turns import Calls, measure
from recsys.collaborative.als import Als, AlsSettings
from recsys.content.documents import Document
from recsys.content.terms import analyse
from recsys.content.texts import Texts
from recsys.registry import MODELS
from recsys_service.datasets import read_dataset, with_texts

OTHER_FITS = ("popular", "als", "bayesian-mf")
"""The first two search for a setting, and the third samples a posterior, where their peers do neither."""


def time_calls(stage):
    (engine, _), given, peers = stage.fitted, stage.input, stage.peers
    with threadpool_limits(1):
        for model in given.models:
            taken = Calls(partial(engine.recommend, model=model), given.users)
            stage.report(f"`{model}` list", "library", taken, like_for_like(model, peers.call(model)))
        stage.report("similar items", "library", Calls(engine.similar, given.items), peers.call("similar"))
        for model in ("auto", "prototypes" if given.is_news else "bayesian-mf"):
            taken = Calls(partial(engine.predict, items=given.to_rank, model=model), given.users)
            what = f"`{model}` predicting {len(given.to_rank)} ratings"
            stage.report(what, "library", taken, like_for_like(model, peers.call("predict")))


def _inversion(stage):
    """Of a matrix as large as the one that `ease` inverts."""
    size = len(stage.service.live.view().models["ease"].items)
    matrix = np.asfortranarray(np.eye(size, dtype=np.float32) + 0.5)
    factorise, invert = lapack.spotrf, partial(lapack.spotri, overwrite_c=True)
    return beneath(("LAPACK's inversion", timed_warm(lambda: invert(factorise(matrix)[0]))[1]))


def time_training(stage):
    _, whole = stage.fitted
    data = with_texts(stage.service, *read_dataset(stage.service)).interactions
    fits = {name: timed_warm(model.fit, data, model.Settings())[1] for name, model in MODELS.items()}
    if stage.input.is_news:
        documents = [Document(item["title"], item["text"]) for item in stage.input.described]
        fits["texts"] = timed_warm(Texts.fit, documents, stage.service.settings.stemming)[1]
        counting = timed_warm(analyse, documents, False)[1]
        stage.report("counting the texts' terms", "library", counting, stage.peers.fit("terms"))
        stage.report("indexing the texts, with topics", "library", fits["texts"], unlike(stage.peers.fit("auto")))
    else:
        for name in stage.input.models[1:]:
            peer = stage.peers.fit(name)
            rivals = [unlike(peer) if name in OTHER_FITS else peer, _inversion(stage) if name == "ease" else None]
            stage.report(f"fitting `{name}`", "library", fits[name], *rivals)
        taken = timed_warm(Als.fit, data, AlsSettings(**ALS))[1]
        stage.report("fitting `als` with the peer's settings", "library", taken, stage.peers.fit("als"))
    each_once = beneath(("each model's fit, once", sum(fits.values())))
    stage.report("`recsys.fit`", "library", whole, unlike(stage.peers.fit("auto")), unlike(each_once))
    name, imports = starting_with(LIBRARY)
    under = beneath((name, *measure(imports)), ("`recsys.fit`", whole))
    stage.report("`recsys train`", "CLI", stage.first_training, under)
    stage.client()
    stage.report("training, until it is served", "HTTP", seconds(train, stage.recsys), under)
    stage.report("the first list after a new snapshot", "HTTP", first_list_seconds(stage), under_a_list(stage))
    wait_until_idle(stage.recsys)
    arguments = [
        *stage.input.feedback_arguments,
        *(["--items", stage.input.items_file] if stage.input.items_file else []),
    ]
    stage.report("`recsys evaluate`", "CLI", seconds(stage.recsys.run, "evaluate", *arguments), under)
