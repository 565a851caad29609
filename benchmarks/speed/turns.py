"""Timing what is compared in turns, so that a machine whose speed varies slows all sides alike.

A cost is a number, `Calls` that are yet to be timed, or other costs `Combined`.
"""

import statistics
import subprocess
import sys
from collections.abc import Callable, Sequence
from typing import NamedTuple

from threadpoolctl import threadpool_limits

from benchmarks.harness import seconds

TURNS, TURN_SECONDS = 8, 0.075
RUNS = 3


class Calls:
    """Their cost is the median over the cases that fit in the turns. The first case only warms up."""

    def __init__(self, work, cases):
        self.work, self.cases = work, list(cases)

    def take_turn(self, cases):
        return time_one_turn(self.work, cases)


class OnOneThread(Calls):
    def take_turn(self, cases):
        with threadpool_limits(1):
            return super().take_turn(cases)


class Runs(Calls):
    """Of a whole process, which takes too long for every turn and needs no warming up. `work` returns its seconds."""

    def __init__(self, work):
        super().__init__(work, range(1 + RUNS))

    def take_turn(self, cases):
        return [self.work() for case in cases if case]


def python_start(modules):
    return Runs(lambda: seconds(subprocess.check_call, [sys.executable, "-c", f"import {modules}"]))


class Combined(NamedTuple):
    combine: Callable
    costs: Sequence


def time_one_turn(work, cases):
    taken = []
    for case in cases:
        taken.append(seconds(work, case))
        if sum(taken) > TURN_SECONDS:
            break
    return taken


def measure(*costs):
    """Each as a number."""
    taken = {calls: [] for calls in _calls_among(costs)}
    for calls in taken:
        calls.take_turn(calls.cases[:1])
    for turn in range(TURNS):
        for calls, own in taken.items():
            own += calls.take_turn(calls.cases[1 + turn :: TURNS])

    def as_number(cost):
        if isinstance(cost, Combined):
            return cost.combine(map(as_number, cost.costs))
        return statistics.median(taken[cost]) if isinstance(cost, Calls) else cost

    return list(map(as_number, costs))


def _calls_among(costs):
    for cost in costs:
        if isinstance(cost, Combined):
            yield from _calls_among(cost.costs)
        elif isinstance(cost, Calls):
            yield cost
