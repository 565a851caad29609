"""Starting up, the first request, and memory at rest."""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

from benchmarks.harness import Client, duration, seconds, serving
from benchmarks.speed.lists import new_list, under_a_list
from benchmarks.speed.table import Rival, beneath, megabytes, report
from benchmarks.speed.turns import Runs, python_start
from recsys_service.snapshots import SnapshotFolders
from tests.support import Recsys, wait_for

HELP_SECONDS, DEMO_SECONDS = 0.3, 10
STATES = ("just installed", "used before")
_OWN_SIZE = "import recsys.standalone, fastapi, redis, psutil; print(psutil.Process().memory_info().rss)"


def time_starting():
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        taken = min(seconds(Recsys(folder).run, "--help") for _ in range(5))
        report("`recsys --help`", "CLI", STATES[1], taken, _limit(HELP_SECONDS))
        for number, state in enumerate(STATES):
            (own := folder / str(number)).mkdir()
            recsys = Recsys(own)
            recsys.env["NUMBA_CACHE_DIR"] = str(folder / "compiled")
            ready, trained = _demo_seconds(recsys)
            report("`recsys demo`, until its links work", "CLI", state, ready, _limit(DEMO_SECONDS))
            report("`recsys demo`, until all is trained", "CLI", state, trained)


def _limit(most):
    return Rival(duration(most), most, "limit")


def _demo_seconds(recsys):
    started, taken = time.perf_counter(), []
    with recsys.serving("demo", "--data-dir", recsys.folder / "demo"):
        for sign in ("\ncurl ", "In the inbox"):
            wait_for(lambda sign=sign: sign in recsys.output(), 600)
            taken.append(time.perf_counter() - started)
    return taken


def first_list_seconds(stage):
    (client := Client(stage.recsys.port)).send("GET", "/healthz")  # connected, as for every other row
    return seconds(client.send, "GET", new_list(stage.input.users[0]))


def time_restart(stage):
    stage.stop_serving()
    _, first_lists = stage.peers, []  # the peers must not start meanwhile

    def restart():
        started = time.perf_counter()
        with stage.recsys.serving():
            ready = time.perf_counter() - started
            first_lists.append(first_list_seconds(stage))
        return ready

    under = beneath(("importing the library and FastAPI", python_start("recsys.standalone, fastapi, redis")))
    stage.report("`recsys serve`, until ready", "CLI", Runs(restart), under)
    stage.report("the first list after a restart", "HTTP", statistics.median(first_lists), under_a_list(stage))
    with serving(stage.recsys):
        redis = psutil.Process(stage.redis.process_id())
        sizes = [
            one.memory_full_info() for one in {psutil.Process(stage.recsys.process.pid), redis, *stage.recsys.family()}
        ]
    idle = sum(size.uss for size in sizes) + max(size.rss - size.uss for size in sizes)  # shared pages count once
    one_process = int(subprocess.check_output([sys.executable, "-c", _OWN_SIZE]))
    snapshot = SnapshotFolders(stage.service.settings, head := stage.service.store.head()).path(head.snapshot)
    under = beneath(
        ("Redis", redis.memory_info().rss),
        ("a process with the library and FastAPI", one_process),
        ("the snapshot", sum(file.stat().st_size for file in snapshot.iterdir())),
    )
    stage.report("idle memory, all processes", "HTTP", idle, under, unit=megabytes)
