import csv

import pytest

from recsys.errors import InvalidInput
from recsys_service.alerts.routing import route_pending
from recsys_service.backup import export_store, read_manifest, restore_store
from recsys_service.importing import import_feedback
from recsys_service.reading.feedback import read_feedback
from recsys_service.reading.options import ReadOptions
from tests.support import Api

AWKWARD = ["=1+1", "'=1", "'", " padded ", "two\r\nlines", 'a "quote", a comma', "007", "-1", "NA", "zoë\0"]


def ignore(done):
    pass


def files(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


@pytest.fixture
def export(service, api, tmp_path):
    api.post("/items", [{"id": text, "title": text, "attributes": {"x": [1, text]}, "expires": 5} for text in AWKWARD])
    api.post("/feedback", [{"user": text, "item": text, "rating": 3.7, "topic": text} for text in AWKWARD])
    events = [{"user": "u", "item": "bare", "event": "=paid", "value": 0.1 + 0.2, "time": "0001-01-01"}] * 2
    api.post("/feedback", events + [events[0] | {"id": text, "list_id": text, "time": 1.5} for text in AWKWARD])
    (tmp_path / "undated.csv").write_text("user,item,rating\nu,old,2\n")
    import_feedback(service, read_feedback(tmp_path / "undated.csv", ReadOptions(), None).rows, None, ignore)
    api.put("/users/declared", {"likes": ["goats"], "audiences": ["staff"]})
    api.delete("/items/007")
    export_store(service, tmp_path / "first", ignore)
    return tmp_path / "first"


def test_a_restored_store_is_the_same_store(service, api, raw_redis, export, tmp_path):
    token = api.as_user("u").key
    export_store(service, before := tmp_path / "before", ignore)
    feedback = api.feedback("u")
    raw_redis.flushall()
    for merge in (False, True):
        restore_store(service, before, read_manifest(before), ignore, merge=merge)
        export_store(service, after := tmp_path / f"after-{merge}", ignore)
        assert files(after) == files(before)
    assert Api(api.http, token).feedback("u") == feedback


def test_removed_feedback_does_not_count_again_after_a_restore(service, api, raw_redis, tmp_path):
    rows = [{"user": "ann", "item": item, "event": "purchase", "id": item} for item in ("returned", "kept")]
    api.post("/feedback", rows)
    api.delete("/users/ann/feedback/returned")
    export_store(service, folder := tmp_path / "export", ignore)
    raw_redis.flushall()
    restore_store(service, folder, read_manifest(folder), ignore, merge=False)
    assert api.post("/feedback", rows)["new"] == 0
    assert [row["item"] for row in api.feedback("ann")] == ["kept"]


def test_no_cell_is_a_formula(export):
    with (export / "feedback.csv").open(encoding="utf-8-sig", newline="") as file:
        cells = [cell for row in csv.reader(file) for cell in row]
    assert "'=1+1" in cells
    assert not [cell for cell in cells if cell.startswith(("=", "+", "-", "@"))]


def test_nothing_is_overwritten_and_damage_is_noticed(service, export):
    with pytest.raises(InvalidInput, match="overwrites nothing"):
        export_store(service, export, ignore)
    with pytest.raises(InvalidInput, match="--merge"):
        restore_store(service, export, read_manifest(export), ignore, merge=False)
    (export / "users.jsonl").write_text("")
    with pytest.raises(InvalidInput, match=r"users\.jsonl has changed"):
        read_manifest(export)


def test_a_merge_keeps_an_undated_rating_that_was_corrected_since(service, api, run, tmp_path):
    def rate(stars):
        (file := tmp_path / "ratings.csv").write_text(f"user,item,rating\nann,a,{stars}\nann,b,5\nann,c,1\n")
        run("import", "feedback", file)

    rate(2)
    export_store(service, folder := tmp_path / "export", ignore)
    rate(4)
    restore_store(service, folder, read_manifest(folder), ignore, merge=True)
    assert {row["item"]: row["rating"] for row in api.get("/users/ann/feedback")["feedback"]}["a"] == 4


def test_a_merge_adds_what_is_lacking_and_changes_nothing_that_is_there(service, api, raw_redis, tmp_path):
    old = {"id": "old", "text": "goat", "published": 10**9}
    api.post("/items", [{"id": "doc", "text": "first", "audiences": ["staff"]}, {"id": "back"}, old])
    api.delete("/items/back")
    api.put("/users/bob", {"audiences": ["staff"], "likes": ["tea"]})
    api.post("/alerts", [{"user": "bob", "name": name, "query": "sheep"} for name in "ab"])
    export_store(service, folder := tmp_path / "export", ignore)
    raw_redis.flushall()
    api.post("/items", [{"id": "doc", "text": "secret", "audiences": ["board"]}, {"id": "back", "text": "anew"}])
    api.post("/feedback", {"user": "bob", "item": "old", "event": "view"})
    api.put("/users/bob", {"audiences": ["guests"]})
    api.put("/users/bob/alerts/a", {"query": "goat"})
    items = api.get("/items/doc"), api.get("/items/back")
    restore_store(service, folder, read_manifest(folder), ignore, merge=True)
    route_pending(service)
    assert (api.get("/items/doc"), api.get("/items/back")) == items
    assert api.get("/items/old")["text"] == "goat"
    assert api.get("/users/bob") == {"id": "bob", "audiences": ["guests"], "likes": ["tea"]}
    assert [alert["query"] for alert in api.get("/users/bob/alerts")["alerts"]] == ["goat", "sheep"]
    assert api.get("/users/bob/inbox")["items"] == []


def test_ratings_off_the_scale_name_the_setting(export, raw_redis, open_another):
    raw_redis.flushall()
    with pytest.raises(InvalidInput, match="RECSYS_RATING_SCALE"):
        restore_store(open_another(rating_scale="0..1"), export, read_manifest(export), ignore, merge=False)
