"""The `recsys` command, on a store whose Redis is already running."""

import contextlib
import shutil
import tempfile
from functools import partial
from pathlib import Path

import recsys
from benchmarks.harness import opened, redis_memory, seconds, timed
from benchmarks.peers.plain_redis import PlainRedis
from benchmarks.speed.inputs import news_label, read_news
from benchmarks.speed.lists import library_lists
from benchmarks.speed.table import beneath, report
from benchmarks.speed.turns import Runs, measure, python_start
from recsys_service.sources.archives import read_archive
from tests.support import Recsys

WARMING_ROWS = 3000
LIBRARY = "recsys.standalone"


def starting_with(*modules):
    """Every command needs redis-py and numpy for the store, and pydantic for the settings."""
    return "imports", python_start(", ".join(["redis", "numpy", "pydantic_settings", *modules]))


def _plain_import(stage):
    """What lies beneath loading the feedback, and the items."""
    feedback = seconds(stage.redis.append, stage.input.feedback.select("user", "item", "rating", "time").to_dicts())
    items = seconds(stage.redis.put, stage.input.described)
    stage.redis.clear()
    return feedback, items


def _on_a_new_store(*arguments, starts_redis=False):
    with tempfile.TemporaryDirectory() as folder:
        own = Recsys(Path(folder))
        with contextlib.nullcontext() if starts_redis else opened(own):
            return seconds(own.run, *arguments)


def load(stage, is_timed):
    """Fill the store and train, which every section needs."""
    given, run = stage.input, stage.recsys.run
    if given.items_file:
        run("import", "items", given.items_file)
    empty = redis_memory(stage.recsys)
    run("import", "feedback", *given.feedback_arguments)
    if is_timed:
        each = (redis_memory(stage.recsys) - empty) / len(given.feedback)
        stage.report("Redis memory for a rating", "CLI", each, unit="{:.0f} bytes".format)
        imports = {"feedback": given.feedback_arguments, "items": [given.items_file]}
        for (kind, arguments), plain in zip(imports.items(), _plain_import(stage), strict=True):
            if all(arguments):
                taken = Runs(partial(_on_a_new_store, "import", kind, *arguments))
                under = beneath(starting_with("polars"), ("Redis writes", plain))
                stage.report(f"`recsys import {kind}`", "CLI", taken, under)
    # Compiles the kernels, if this is the first run since they were installed.
    recsys.fit(*(frame if frame is None else frame.head(WARMING_ROWS) for frame in given.frames()), seconds=0)
    stage.first_training = seconds(run, "train")


def time_commands(stage):
    run, export, (one_list,) = stage.recsys.run, stage.recsys.folder / "export", measure(library_lists(stage))

    def runs(*arguments):
        return Runs(partial(seconds, run, *arguments))

    def export_anew():
        shutil.rmtree(export, ignore_errors=True)
        return seconds(run, "export", export)

    under = beneath(starting_with(LIBRARY), ("library call", one_list))
    stage.report("`recsys recommend USER`", "CLI", runs("recommend", stage.input.users[0]), under)
    under = beneath(starting_with(LIBRARY), ("library calls", one_list * stage.input.feedback["user"].n_unique()))
    stage.report("`recsys recommend --all`", "CLI", seconds(run, "recommend", "--all"), under)
    stage.report("`recsys status`", "CLI", runs("status"), beneath(starting_with(), stage.redis.read()))
    under = beneath(starting_with("polars"), ("reading every key", Runs(partial(seconds, stage.redis.dump))))
    stage.report("`recsys export`", "CLI", Runs(export_anew), under)
    taken = Runs(partial(_on_a_new_store, "restore", export, starts_redis=True))
    under = beneath(starting_with("polars"), ("Redis writes", sum(_plain_import(stage))))
    stage.report("`recsys restore`, with Redis's start", "CLI", taken, under)


def time_archive(archive):
    articles, reading = timed(lambda: list(read_archive(archive)))
    rows = [{"id": number, "title": one.title, "text": one.text} for number, one in enumerate(articles)]
    with tempfile.TemporaryDirectory() as folder, opened(own := Recsys(Path(folder))), PlainRedis(own) as plain:
        taken = seconds(own.run, "import", "news", archive)
        under = beneath(starting_with(), ("parsing", reading), ("Redis writes", seconds(plain.put, rows)))
    report("`recsys import news`", "CLI", news_label(archive, len(read_news(archive))), taken, under)
