import asyncio
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from threading import Event, current_thread
from types import SimpleNamespace

import pytest

from recsys_api import pace
from recsys_api.routing import run_small
from recsys_service.callers import OPERATOR


class Clock:
    def __init__(self):
        self.now = self.computed = 100.0

    def monotonic(self):
        return self.now

    def thread_time(self):
        return self.computed

    def work(self, computing, waiting):
        def run():
            self.computed += computing
            self.now += computing + waiting

        return run


@pytest.fixture
def clock(monkeypatch):
    monkeypatch.setattr(pace, "time", own := Clock())
    return own


def share_on_loop(work, route, calls=2000):
    count = 0
    for _ in range(calls):
        count += (is_quick := route.is_quick)
        (route.on_loop if is_quick else route.in_thread)(work)
    return count / calls


def test_a_route_that_only_waited_for_other_threads_comes_back(clock):
    route = pace.Pace()
    assert share_on_loop(clock.work(0.05, 0), route) == 0
    for _ in range(32):
        route.in_thread(clock.work(0.001, 0.1))
    assert route.is_quick


def test_a_distant_redis_seldom_holds_up_the_loop_and_a_near_one_is_noticed(clock):
    route = pace.Pace()
    assert share_on_loop(clock.work(0.001, 0.01), route) < 0.05
    share_on_loop(clock.work(0.001, 0.0002), route)
    assert share_on_loop(clock.work(0.001, 0.0002), route) == 1


def test_one_hiccup_changes_nothing(clock):
    route = pace.Pace()
    share_on_loop(clock.work(0.001, 0), route)
    route.on_loop(clock.work(0.015, 0.04))
    assert route.is_quick


def request_with(lane):
    return SimpleNamespace(app=SimpleNamespace(state=SimpleNamespace(turns=asyncio.Lock(), lane=lane)))


def test_the_loop_attends_to_other_things_between_calls_that_came_together(clock):
    route, done = pace.Pace(), []
    route.in_thread(clock.work(0, 0))

    def work(number):
        done.append(number)
        asyncio.get_running_loop().call_soon(done.append, "other")

    async def crowd():
        request = request_with(None)
        await asyncio.gather(*(run_small(request, route, partial(work, number), None) for number in range(3)))

    asyncio.run(crowd())
    assert done == [0, "other", 1, "other", 2, "other"]


def test_a_route_that_has_become_quick_lets_its_earlier_calls_finish_first(clock):
    route, done, may_go_on = pace.Pace(), [], Event()

    async def crowd(lane):
        ask = partial(run_small, request_with(lane), route, caller=OPERATOR)
        lane.submit(may_go_on.wait, 30)
        earlier = asyncio.create_task(ask(partial(done.append, "earlier")))
        await asyncio.sleep(0)
        route.in_thread(clock.work(0, 0))
        later = asyncio.create_task(ask(lambda: done.append(current_thread())))
        await asyncio.sleep(0.05)
        may_go_on.set()
        await asyncio.gather(earlier, later)

    with ThreadPoolExecutor(1) as lane:
        asyncio.run(crowd(lane))
    assert done == ["earlier", current_thread()]
