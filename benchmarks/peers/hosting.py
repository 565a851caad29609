"""Runs the peer libraries in a process of their own: there they are fitted, timed, and then served by FastAPI."""

import contextlib
import importlib
import multiprocessing
import os
import signal
import sys
import warnings
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from typing import NamedTuple
from urllib.parse import quote

import httpx
import psutil
import uvicorn
from fastapi import FastAPI, Response
from orjson import OPT_SERIALIZE_NUMPY, dumps, loads
from threadpoolctl import threadpool_limits

from benchmarks.harness import Client, timed_warm
from benchmarks.speed.table import Rival
from benchmarks.speed.turns import Calls, measure, time_one_turn
from tests.support import free_port, wait_for


class Peer(NamedTuple):
    name: str
    module: str
    tasks: tuple[str, ...]  # models by name, "similar", "predict" and "route"
    prepare: Callable  # the input in the library's own form, which is not timed. None if it can't take this input
    fit: Callable  # from that to a function of a user, or for "similar" an item, for each task


class Timing(NamedTuple):
    peer: int
    fit: float
    call: float


class _CallsThere(Calls):
    """Timed inside the peers' process, on the core that this one is using."""

    def __init__(self, port, route, cases):
        super().__init__(partial(Client(port).send, "POST", route), cases)

    def take_turn(self, cases):
        return loads(self.work({"cases": cases, "core": psutil.Process().cpu_num() if psutil.LINUX else None}))


@contextlib.contextmanager
def _on_core(core):
    if core is not None:
        before = os.sched_getaffinity(0)
        os.sched_setaffinity(0, {core})
    yield
    if core is not None:
        os.sched_setaffinity(0, before)


class Hosted:
    """Each answer is the fastest peer at a task: None if there is none, and without a cost if all were skipped."""

    def __init__(self, peers, given, port, timings):
        self._peers, self._given, self.port, self._timings = peers, given, port, timings

    def fit(self, task):
        return self._best(task, "fit")

    def call(self, task):
        if task not in self._timings:
            return self._best(task, "call")
        calls = _CallsThere(self.port, self._route_of(task), _cases(self._given, task))
        return self._best(task, "call")._replace(cost=calls)

    def reply(self, task):
        if task not in self._timings:
            return self.call(task)
        routes = [self.route(task, case) for case in _cases(self._given, task)]
        return Rival(self.fastest(task), self._http_calls(routes))

    def empty_reply(self):
        return "empty reply", self._http_calls(["/"] * 500)

    def fastest(self, task):
        return f"{self.call(task).name} behind FastAPI"

    def route(self, task, case):
        return f"{self._route_of(task)}?case={quote(case, safe='')}"

    def _route_of(self, task):
        return f"/{min(self._timings[task], key=lambda one: one.call).peer}/{task}"

    def _best(self, task, step):
        if task not in self._timings:
            names = [peer.name for peer in self._peers if task in peer.tasks]
            return Rival(", ".join(names)) if names else None
        best = min(self._timings[task], key=lambda one: getattr(one, step))
        return Rival(self._peers[best.peer].name, getattr(best, step))

    def _http_calls(self, routes):
        client = Client(self.port)
        return Calls(lambda route: client.send("GET", route), routes)


@contextlib.contextmanager
def hosted(peers, given):
    context, port = multiprocessing.get_context("spawn"), free_port()
    receiver, sender = context.Pipe(duplex=False)
    (process := context.Process(target=_host, args=(peers, given, port, sender))).start()
    sender.close()  # so that its death ends the wait
    try:
        timings = receiver.recv()
        wait_for(lambda: httpx.get(f"http://127.0.0.1:{port}", trust_env=False))
        yield Hosted(peers, given, port, timings)
    finally:
        process.terminate()
        process.join()


def _cases(given, task):
    return given.items if task in ("similar", "route") else given.users


def _host(peers, given, port, sender):
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # what they print must stay out of the table
    warnings.simplefilter("ignore")
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # lets them clean up
    calls, timings = {}, {}
    for number, peer in enumerate(peers):
        if not find_spec(peer.module.partition(".")[0]):
            continue
        importlib.import_module(peer.module)
        if (data := peer.prepare(given)) is None:
            print(f"Skipped {peer.name}, which can't take {given.label}.", file=sys.stderr)
            continue
        functions, fitting = timed_warm(peer.fit, data)
        with threadpool_limits(1):
            for task, function in zip(peer.tasks, functions, strict=True):
                calls[number, task] = function
                timing = Timing(number, fitting, *measure(Calls(function, _cases(given, task))))
                timings.setdefault(task, []).append(timing)
    sender.send(timings)
    threadpool_limits(1)
    app = FastAPI()

    @app.get("/")
    async def nothing():
        return Response(b"[]", media_type="application/json")

    @app.get("/{peer}/{task}")
    async def answer(peer: int, task: str, case: str):
        return Response(dumps(calls[peer, task](case), option=OPT_SERIALIZE_NUMPY), media_type="application/json")

    @app.post("/{peer}/{task}")
    async def take_turn(peer: int, task: str, turn: dict):
        with _on_core(turn["core"]):
            return time_one_turn(calls[peer, task], turn["cases"])

    uvicorn.run(app, port=port, log_level="error", access_log=False)
