"""The library's calls, and training through every interface."""

from functools import partial

from threadpoolctl import threadpool_limits

from benchmarks.harness import seconds, timed_warm, train, typical_seconds, wait_until_idle
from benchmarks.speed.starting import time_first_list
from benchmarks.speed.table import beneath
from recsys.content.documents import Document
from recsys.content.texts import Texts
from recsys.registry import MODELS
from recsys_service.datasets import read_dataset, with_texts


def time_calls(stage):
    (engine, _), given, peers = stage.fitted, stage.input, stage.peers
    with threadpool_limits(1):
        for model in given.models:
            taken = typical_seconds(partial(engine.recommend, model=model), given.users)
            stage.report(f"`{model}` list", "library", taken, peers.call(model))
        stage.report("similar items", "library", typical_seconds(engine.similar, given.items), peers.call("similar"))
        for model in ("auto", "prototypes" if given.is_news else "bayesian-mf"):
            taken = typical_seconds(partial(engine.predict, items=given.to_rank, model=model), given.users)
            stage.report(f"`{model}` predicting {len(given.to_rank)} ratings", "library", taken, peers.call("predict"))


def time_training(stage):
    _, whole = stage.fitted
    data = with_texts(stage.service, *read_dataset(stage.service)).interactions
    fits = {name: timed_warm(model.fit, data, model.Settings())[1] for name, model in MODELS.items()}
    if stage.input.is_news:
        documents = [Document(item["title"], item["text"]) for item in stage.input.described]
        fits["texts"] = timed_warm(Texts.fit, documents, stage.service.settings.stemming)[1]
        stage.report("analysing the texts", "library", fits["texts"], stage.peers.fit("auto"))
    else:
        for name in stage.input.models[1:]:
            stage.report(f"fitting `{name}`", "library", fits[name], stage.peers.fit(name))
        stage.report("`recsys.fit`, beside one model", "library", whole, stage.peers.fit("auto"))
    stage.report("`recsys.fit`", "library", whole, beneath(("each model's fit, once", sum(fits.values()))))
    under = beneath(("`recsys.fit`", whole))
    stage.report("`recsys train`", "CLI", stage.first_training, under)
    stage.client()
    stage.report("training, until it is served", "HTTP", seconds(train, stage.recsys), under)
    time_first_list(stage, "a new snapshot")
    wait_until_idle(stage.recsys)
    arguments = [
        *stage.input.feedback_arguments,
        *(["--items", stage.input.items_file] if stage.input.items_file else []),
    ]
    stage.report("`recsys evaluate`", "CLI", seconds(stage.recsys.run, "evaluate", *arguments), under)
