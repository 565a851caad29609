"""What each release left behind, as `make_release.py` recorded it, opens whole."""

import json
import shutil
from pathlib import Path

import pytest

from recsys.migrations import FORMAT
from recsys_service.service import open_service
from recsys_service.settings import Settings
from recsys_service.signing_in import invite
from recsys_service.status import get_status, get_stored_status
from tests.support import KEY, train, wait_for


@pytest.fixture(params=["0.1.0", "0.2.0", "0.3.2", "0.7.0", "0.8.0"])
def left(request, tmp_path):
    archive = Path(__file__).with_name(f"{request.param}.tar.xz")
    shutil.unpack_archive(archive, folder := tmp_path / "left", filter="data")
    return folder


@pytest.fixture
def replies(left):
    return json.loads((left / "replies.json").read_text())


@pytest.fixture
def upgraded(left):
    with open_service(Settings(data_dir=left / "data", api_key=KEY)) as service:
        yield service


def ask(api, route):
    return api.http.get("/v1" + route, headers={"Authorization": f"Bearer {KEY}"}).raise_for_status().json()


def test_its_data_folder_gives_the_same_replies(upgraded, connect, replies):
    api = connect(upgraded)
    wait_for(lambda: api.get("/status")["backlog"] == 0 or upgraded.store.jobs.state().waiting)
    assert (api.get("/status")["problems"], upgraded.store.jobs.state().waiting) == ([], None)
    for route, then in replies.items():
        now = ask(api, route)
        if "items" not in then:
            assert now == then
            continue
        assert [one["id"] for one in now["items"]] == [one["id"] for one in then["items"]], route
        assert [one["score"] for one in now["items"]] == pytest.approx([one["score"] for one in then["items"]], 1e-4)


def test_a_command_tells_the_same_status_without_loading_the_models(left, upgraded):
    stored = get_stored_status(upgraded)
    assert "live" not in vars(upgraded)
    assert stored == get_status(upgraded)


def test_a_command_notices_a_damaged_snapshot(left, upgraded):
    next(left.glob("data/snapshots/*/*/0.npy")).write_bytes(b"")
    assert "can't be read" in get_stored_status(upgraded)["problems"][0]


def test_its_pinned_settings_are_trained_with(upgraded, connect, replies):
    job = train(upgraded)
    assert connect(upgraded).get(f"/reports/{job.id}")["settings"] == replies["/reports"]["pin"]["settings"]


def test_its_export_is_restored(left, run, api, replies):
    run("restore", left / "export")
    assert ask(api, route := "/users/space-fan0/feedback") == replies[route]
    assert api.get("/reports")["pin"] == replies["/reports"]["pin"]
    assert [api.get("/status")[name] for name in ("users", "items", "feedback")] == [40, 62, 920]


def test_a_snapshot_of_a_later_format_is_refused(left, upgraded, connect):
    for manifest in left.glob("data/snapshots/*/*/manifest.json"):
        manifest.write_text(json.dumps({"format": FORMAT + 1}))
    status = connect(upgraded).get("/status")
    assert f"has format {FORMAT + 1}, and this release reads up to {FORMAT}" in status["problems"][0]
    assert (status["models"], status["training"]["waiting"]["reason"]) == ([], "damaged snapshot")


def test_its_reports_are_shown(upgraded, connect, replies):
    browser, job = connect(upgraded).http, replies["/reports"]["reports"][0]["job"]
    browser.get(invite(upgraded, None, str(browser.base_url), is_reusable=True))
    for page in ("/console", "/console/quality", "/console/training"):
        assert browser.get(page).is_success
    assert "blends the models with fixed weights" in browser.get(f"/console/training/{job}").text
