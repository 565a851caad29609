import shutil
from threading import Event

import pytest

from recsys_api import routing
from recsys_service import lists, warming
from tests.support import train, wait_for


def is_ready(api):
    return api.http.get("/readyz").is_success


def test_ready_and_settled_wait_for_the_rehearsal(service, shop, open_another, connect, monkeypatch):
    may_end = Event()
    monkeypatch.setattr(warming, "rehearse", lambda *_: may_end.wait(60))
    api = connect(open_another())
    assert (api.http.get("/readyz").status_code, api.get("/status")["backlog"]) == (503, 1)
    may_end.set()
    wait_for(lambda: is_ready(api) and api.get("/status")["backlog"] == 0)

    may_end.clear()
    train(service)
    assert (is_ready(api), api.get("/status")["backlog"]) == (True, 1)
    may_end.set()
    api.wait_until_settled()


def test_a_store_that_was_never_trained_gets_ready(api):
    assert api.get("/status")["backlog"] == 0
    assert wait_for(lambda: is_ready(api))


@pytest.mark.parametrize("fault", ["missing snapshot", "failing rehearsal"])
def test_a_fault_does_not_keep_a_process_unready(service, shop, open_another, connect, monkeypatch, fault):
    if fault == "missing snapshot":
        shutil.rmtree(service.settings.data_dir / "snapshots")
    else:
        monkeypatch.setattr(warming, "rehearse", lambda *_: 1 / 0)
    api = connect(open_another())
    wait_for(lambda: is_ready(api))
    assert len(api.top("space-fan0")) == 10


def test_the_rehearsals_lists_count_nowhere(shop, open_another, connect, monkeypatch):
    asked, recommend = [], lists.recommend
    monkeypatch.setattr(lists, "recommend", lambda *given: asked.append(made := recommend(*given)) or made)
    monkeypatch.setattr(routing, "observe", lambda *given: asked.append(given))
    api = connect(another := open_another())
    wait_for(lambda: is_ready(api))
    assert len(asked) >= 10
    assert all(len(made["items"]) == 10 for made in asked)
    another.recorder.flush()
    assert api.get("/clicks")["models"] == []
