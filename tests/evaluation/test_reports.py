import json
import re
from dataclasses import replace
from xml.etree import ElementTree

import pytest

from recsys_api.routes.models import Pinned, Reports
from recsys_profiles import jobs, keys
from recsys_service.datasets import read_dataset
from recsys_service.schedule import request_training
from tests.support import invoke, train, two_tastes


@pytest.fixture
def run(tmp_path, monkeypatch):
    def run(*arguments, succeeds=True):
        result = invoke(arguments, {})
        assert (result.exit_code == 0) == succeeds, result.output
        return result.stdout if succeeds else result.stderr

    monkeypatch.setenv("RECSYS_DATA_DIR", str(tmp_path / "data"))
    monkeypatch.setenv("RECSYS_TRAIN_SECONDS", "0")
    return run


def record_run(service, settings):
    """Leaves the store as a training that chose these settings would."""
    store = service.store.jobs
    with (lease := store.lease()).held():
        job = store.start(lease, store.get(request_training(service)), 0)
        counts, blend = dict.fromkeys(["users", "items", "feedback"], 0), {"trees": 0, "scorers": [], "left_out": []}
        report = {"settings": settings, "measures": {}, "blend": blend, "judges": 0, "pinned": None}
        store.finish(lease, replace(job, state="done", finished=job.requested, trained_on=counts), "none", report)
        lease.write({keys.HEAD: {"snapshot": None}})  # or the API would ask for it to be made again
    return job.id


def test_a_file_is_evaluated_without_a_store(run, tmp_path):
    items, feedback = two_tastes()
    (films := tmp_path / "items.jsonl").write_text("\n".join(map(json.dumps, items)))
    rows = (f"{row['user']};{row['item']};{row['rating']};{10**9 + at * 7 % 23}\n" for at, row in enumerate(feedback))
    (ratings := tmp_path / "ratings.csv").write_text("Who;Item;Stars;Time\n" + "".join(rows))
    arguments = ["evaluate", ratings, "--column", "user=Who", "--items", films, "--html", tmp_path / "report.html"]
    found = json.loads(run(*arguments, "--json", "--model", "rocchio", "--model", "popular"))
    assert (list(found["measures"]), found["hidden_from"]) == (["rocchio", "popular"], "2001-09-09T01:46:58Z")
    assert found["measures"]["rocchio"]["recall"]["value"] > found["measures"]["popular"]["recall"]["high"]
    assert not (tmp_path / "data").exists()

    page = (tmp_path / "report.html").read_text()
    assert not re.search("src=|href=|url\\(", page)
    plots = [ElementTree.fromstring(plot) for plot in re.findall("<svg.*?</svg>", page, re.S)]
    best, other = (float(bar.get("width")) for bar in plots[0].iter("rect"))
    ndcg = {model: own["ndcg"]["value"] for model, own in found["measures"].items()}
    assert (len(plots), other / best) == (8, pytest.approx(ndcg["popular"] / ndcg["rocchio"], abs=0.01))
    assert "need a FILE" in run("evaluate", "--no-header", succeeds=False)


def test_pinning_an_earlier_run_rolls_back(run, service, api, shared_redis, monkeypatch):
    monkeypatch.setenv("RECSYS_REDIS_URL", shared_redis.url)
    assert "no report yet" in run("models")
    assert "no feedback" in run("evaluate", succeeds=False)
    api.put("/models/pin", status=404)
    api.post("/feedback", two_tastes()[1])
    earlier, newest = (record_run(service, {"clique": {"size": size}}) for size in (7, 9))
    assert Pinned(**api.put("/models/pin")).training is None
    assert api.get("/reports")["pin"]["job"] == newest

    assert "Trained on 40 users" in run("models", "pin", earlier)
    listed = Reports(**api.get("/reports"))
    assert [report.job for report in listed.reports[-2:]] == [newest, earlier]
    assert (listed.reports[0].pinned, listed.reports[0].settings["clique"]["size"]) == (earlier, 7)
    assert listed.reports[0].measures.keys() & {"auto", "clique", "rocchio"} == {"auto", "clique"}  # there is no text
    assert "size=7" in run("models")
    assert "size=9" in run("models", "--job", newest)
    assert "measures" not in str(api.get("/status"))
    table = run("evaluate", "--model", "clique", "--model", "rocchio")
    assert re.search(r"clique +0\.\d{3} ±0\.\d{3}.*order of arrival.*what is popular: rocchio\.", table, re.S)
    assert service.store.jobs.state().last.id == listed.reports[0].job

    run("models", "unpin")
    assert api.get("/reports", n=1) == {"reports": [api.get(f"/reports/{listed.reports[0].job}")], "pin": None}


def test_a_pin_outlives_its_report(service, api, monkeypatch):
    monkeypatch.setattr(jobs, "KEPT_JOBS", 2)
    first = record_run(service, {"clique": {"size": 7}})
    api.put("/models/pin", {"job": first})
    later = [record_run(service, {}) for _ in range(2)]
    listed = api.get("/reports")
    assert [report["job"] for report in listed["reports"]] == later[::-1]
    assert (service.store.jobs.reports([first]), listed["pin"]["settings"]) == ([None], {"clique": {"size": 7}})
    api.put("/models/pin", {"job": first}, status=404)
    api.delete("/models/pin")
    assert service.store.jobs.pin() is None


def test_settings_from_another_release_are_refused(service, api):
    job = record_run(service, stale := {"clique": {"colour": "red"}})
    assert "colour" in api.put("/models/pin", {"job": job}, status=422)["detail"]
    service.store.jobs.set_pin(jobs.Pin(job, stale, 0))
    assert "unpin" in train(service).error


def test_training_reads_declared_attributes(service, api):
    api.post("/feedback", [{"user": f"u{n}", "item": "a", "rating": n} for n in range(1, 6)])
    for user in ("u2", "u4", "silent"):
        api.put(f"/users/{user}", {"attributes": {"name": user}})
    data, _ = read_dataset(service)
    assert {own["name"]: data.profile(user).ratings[0] for user, own in data.attributes.items()} == {"u2": 2, "u4": 4}
