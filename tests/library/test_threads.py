"""Work that is shared among threads is done once, and gives what one thread would."""

import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose

from recsys import threads
from recsys.registry import MODELS
from recsys.threads import Task, results
from tests.library.data import genre_fans, interactions, profile


def test_each_task_is_done_once_by_whichever_thread_comes_first():
    done, is_free = [], threading.Event()

    def work(number):
        done.append(number)
        if number == 2:  # the second thread is held up until this one has done its share
            is_free.set()
        return number * number

    with ThreadPoolExecutor(1) as beside:
        beside.submit(is_free.wait, 30)
        tasks = [Task(beside, partial(work, number)) for number in range(6)]
        del tasks[-1]
        assert results(tasks) == [0, 1, 4, 9, 16]
    assert (done[:3], sorted(done[3:])) == ([4, 3, 2], [0, 1])


def test_a_failure_in_the_second_thread_reaches_whoever_needs_the_result():
    with ThreadPoolExecutor(1) as beside:
        task = Task(beside, lambda: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        task.result()


@pytest.mark.parametrize("name", ["als", "walk", "sequence", "bayesian-mf"])
def test_a_fit_in_parts_is_the_fit_in_one(name, monkeypatch):
    data, visitor = interactions([[], *genre_fans(), []], 70), profile([(20, 5), (21, 4), (0, 1)])
    settings, scores = {"effort": 0.05} if name == "bayesian-mf" else {}, []
    for smallest in (10**9, 10):
        monkeypatch.setattr(threads, "_SMALLEST_PART", smallest)
        model = MODELS[name].fit(data, MODELS[name].Settings(**settings))
        scores.append(model.score(model.personalise(visitor), np.arange(70)))
    assert_allclose(*scores, atol=1e-3)
