"""How importing, training, memory and lists grow with ten times the data. All of it is generated.

python -m benchmarks.scale ratings|articles [SIZE...]
"""

import contextlib
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from pathlib import Path

import numpy as np
import polars as pl
import psutil

from benchmarks.harness import Client, batched, duration, opened, redis_memory, row, seconds, settle
from recsys_service.schedule import request_training
from tests.support import Recsys, wait_for

USERS = ITEMS = 100_000
TASTES, READERS, WORDS, HEAVY_EVENTS = 50, 1000, 60_000, 50_000
ASKING_SECONDS = 5


def long_tailed(rng, size, count, exponent):
    weights = (np.arange(count) + 10.0) ** -exponent
    return rng.choice(count, size, p=weights / weights.sum())


def ratings(size, rng):
    """Users and items are long-tailed, and most of what a user rates is of their own taste, and pleases them."""
    drawn = size * 7 // 5
    users, items = long_tailed(rng, drawn, USERS, 0.6), long_tailed(rng, drawn, ITEMS, 0.9)
    items = np.where(is_own := rng.random(drawn) < 0.7, items // TASTES * TASTES + users % TASTES, items)
    stars = np.rint(2.8 + 1.2 * is_own + rng.normal(0, 0.5, ITEMS)[items] + rng.normal(0, 0.7, drawn)).clip(1, 5)
    times = time.time() - rng.uniform(0, 3e7, drawn)
    rows = pl.DataFrame({"user": users, "item": items, "rating": stars.astype(int), "time": times.astype(int)})
    return {"feedback": rows.unique(["user", "item"], maintain_order=True).head(size)}


def articles(size, rng):
    """Each has 150 words, a third of them from its subject's own. Each reader has rated 100 articles."""
    spellings = pl.Series(map("".join, rng.choice(list("abcdefghijklmnop"), (WORDS, 7))))
    words = long_tailed(rng, (size, 150), WORDS, 1.1)
    words[:, :50] = (words[:, :50] + 1000 * (1 + np.arange(size)[:, None] % TASTES)) % WORDS
    texts = spellings.gather(words.ravel()).reshape(words.shape).arr.to_list()
    items = pl.DataFrame({"id": range(size), "title": texts.list.head(6).list.join(" "), "text": texts.list.join(" ")})
    readers, is_liked = np.arange(READERS).repeat(100), np.tile(np.arange(100) < 30, READERS)
    read = rng.integers(size, size=len(readers))
    read = np.where(is_liked, read // TASTES * TASTES + readers % TASTES, read)
    rows = pl.DataFrame({"user": readers, "item": read, "rating": 1 + 4 * is_liked})
    return {"items": items, "feedback": rows.sample(fraction=1, shuffle=True, seed=0)}


def peak_memory(process):
    """Watches it until it ends."""
    peak = 0
    with contextlib.suppress(psutil.NoSuchProcess):
        while process.status() != psutil.STATUS_ZOMBIE:
            peak = max(peak, process.memory_info().rss)
            time.sleep(0.02)
    return peak


def role(recsys, word):
    for process in recsys.family():
        with contextlib.suppress(psutil.NoSuchProcess):
            if word in process.cmdline():
                return process
    return None


def load(recsys, tables):
    """Returns the seconds and the peak memory of the imports."""
    taken, peak = 0, 0
    for kind, table in tables.items():
        table.write_csv(file := recsys.folder / f"{kind}.csv")
        started = time.perf_counter()
        with psutil.Popen(recsys.command("import", kind, file), env=recsys.env, stdout=subprocess.DEVNULL) as process:
            peak = max(peak, peak_memory(process))
        assert process.returncode == 0
        taken += time.perf_counter() - started
    return taken, peak


def watch_training(recsys, job):
    """Returns its seconds and its peak memory."""
    wait_for(lambda: recsys.api.get(f"/jobs/{job}")["started"])
    peak = peak_memory(wait_for(lambda: role(recsys, "recsys_workers.trainer")))
    state = recsys.api.get(f"/jobs/{job}")
    assert state["state"] == "done", (state, recsys.output())
    settle(recsys)
    started, finished = (datetime.fromisoformat(state[name]) for name in ("started", "finished"))
    return (finished - started).total_seconds(), peak


def rate_and_list(recsys, users, items, has_ended):
    """The seconds of one rating and the new list after it, again and again."""
    client, rng, taken = Client(recsys.port), np.random.default_rng(), []

    def once(user, item):
        client.send("POST", "/v1/feedback", {"user": user, "item": item, "rating": 5})
        client.send("GET", f"/v1/users/{user}/recommendations")

    while not has_ended():
        taken.append(seconds(once, str(rng.choice(users)), str(rng.choice(items))))
    return taken


def time_lists(recsys, users, items, rng):
    def others(lasting=ASKING_SECONDS):
        end = time.monotonic() + lasting
        return rate_and_list(recsys, users, items, lambda: time.monotonic() > end)

    others(1)  # the service may still be warming up
    found = {"a rating, then a new list": others()}
    events = [{"user": "bot", "item": item, "event": "click"} for item in rng.choice(items, HEAVY_EVENTS).tolist()]
    for batch in batched(events, 10_000):
        recsys.api.post("/feedback", batch)
    with ThreadPoolExecutor(1) as pool:
        own = pool.submit(rate_and_list, recsys, ["bot"], items, (stop := threading.Event()).is_set)
        try:
            found[f"the same, while a user with {HEAVY_EVENTS:,} events asks without pause"] = others()
        finally:
            stop.set()
    found["the same, for that user"] = own.result()
    job = recsys.api.post("/train")["job"]
    wait_for(lambda: recsys.api.get(f"/jobs/{job}")["started"])
    reading = []
    while recsys.api.get(f"/jobs/{job}")["progress"] < 0.1:
        reading += others(0.5)
    found["the same, while training reads the store and begins to fit"] = reading + others()
    return {
        f"{name}: {label}": (float(np.percentile(taken, percent)), duration)
        for name, taken in found.items()
        for label, percent in (("median", 50), ("99th percentile", 99))
    }


def megabytes(size):
    return f"{size / 1e6:,.0f} MB"


def measure(generate, size, with_lists=True):
    """Each figure by its name, with the function that writes it."""
    tables = generate(size, rng := np.random.default_rng(0))
    users, items = (tables["feedback"][name].unique().to_numpy() for name in ("user", "item"))
    with (
        tempfile.TemporaryDirectory() as folder,
        opened(recsys := Recsys(Path(folder), rating_scale="1..5")) as service,
    ):
        importing, import_peak = load(recsys, tables)
        del tables
        job = request_training(service)  # before there is a scheduler, which would ask for one more
        with recsys.serving():
            training, training_peak = watch_training(recsys, job)
            snapshot = sum(file.stat().st_size for file in (recsys.folder / "data/snapshots").rglob("*"))
            found = {
                "import": (importing, duration),
                "import's peak memory": (import_peak, megabytes),
                "training": (training, duration),
                "training's peak memory": (training_peak, megabytes),
                "the snapshot": (snapshot, megabytes),
                "Redis's memory": (redis_memory(recsys), megabytes),
                "the API's memory, with the snapshot": (role(recsys, "api").memory_info().rss, megabytes),
            }
            return found | (time_lists(recsys, users, items, rng) if with_lists else {})


def main(kind, *sizes):
    generate, usual = {"ratings": (ratings, (1_000_000, 10_000_000)), "articles": (articles, (20_000, 200_000))}[kind]
    sizes = [*map(int, sizes)] or usual
    measure(generate, usual[0] // 20, with_lists=False)  # so that the first size doesn't pay for compiling
    columns = [measure(generate, size) for size in sizes]
    row("what", *(f"{size:,} {kind}" for size in sizes), "growth")
    row(*["---"] * (len(sizes) + 2))
    for name, (first, written) in columns[0].items():
        row(name, *(written(column[name][0]) for column in columns), f"{columns[-1][name][0] / first:.1f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
