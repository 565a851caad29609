"""Files that overlap, as a shop's dumps do from one night to the next."""

import json

import pytest

from recsys_service.feedback import remove_feedback
from tests.support import path


@pytest.fixture
def load(run, tmp_path):
    def invoke(kind, text, *more, **options):
        (tmp_path / "file").write_text(text)
        return run("import", kind, tmp_path / "file", *more, **options)

    return invoke


def opinions(api):
    return sorted(str(row.get("event") or row["rating"]) for row in api.feedback("ann"))


@pytest.mark.parametrize("earlier", ["purchase,", ",1"])
def test_a_row_that_is_filled_in_later_gives_one_event_and_one_rating(api, load, earlier):
    for cells in (earlier, "purchase,1", "purchase,1"):
        load("feedback", f"id,user,item,event,rating\no6,ann,tent,{cells}", RECSYS_RATING_SCALE="1..5")
    assert opinions(api) == ["1.0", "purchase"]
    api.delete("/users/ann/feedback/tent")
    load("feedback", "id,user,item,event,rating\no6,ann,tent,purchase,1")
    assert opinions(api) == []


@pytest.mark.parametrize("ids", ["aba", "aa"])
def test_an_undated_rating_is_corrected_only_under_its_own_id(api, load, ids):
    for own, rating in zip(ids, (5, 2, 5), strict=False):
        load("feedback", f"id,user,item,rating\n{own},ann,tent,{rating}")
    assert opinions(api) == ["2.0"]


def test_a_rating_is_corrected_under_its_id_but_never_set_back_or_revived(api, load):
    first, second = (f"id,user,item,rating,date\nr5,ann,tent,{cells}" for cells in ("5,2026-01-05", "2,2026-01-06"))
    for text in (first, second, first):
        load("feedback", text)
    assert opinions(api) == ["2.0"]
    api.delete("/users/ann/feedback/tent")
    load("feedback", second)
    assert opinions(api) == []


def test_a_deleted_item_comes_back_as_restricted_as_it_was(api, load):
    api.post("/items", [{"id": "staff", "audiences": ["staff"]}, {"id": "draft", "hidden": True}, {"id": "open"}])
    for item in ("staff", "draft", "open"):
        api.delete(f"/items/{item}")
    load("items", "id,stock\nstaff,1\ndraft,1\nopen,1")
    assert api.top("ann") == ["open"]
    assert api.get("/items/staff")["audiences"] == ["staff"]


def test_a_deleted_message_comes_back_as_restricted_as_it_was(api, load):
    load("news", mbox := "From ann Mon Jan  5 10:00:00 2026\nMessage-ID: <1@x>\nSubject: Plans\n\nText\n")
    (item,) = api.top("ann")
    api.post("/items", {"id": item, "audiences": ["staff"]})
    api.delete(path("items", item))
    load("news", mbox)
    assert api.get(path("items", item))["audiences"] == ["staff"]


def test_an_exports_items_and_users_are_left_to_restore(api, run, tmp_path):
    api.post("/feedback", {"user": "ann", "item": "tent", "rating": 5})
    run("export", tmp_path / "export")
    for kind in ("items", "users"):
        assert "recsys restore" in run("import", kind, tmp_path / f"export/{kind}.jsonl", succeeds=False)


def test_listed_alerts_are_imported_unchanged(api, load, run):
    api.post("/items", {"id": "tent", "text": "tent"})
    specs = [{"query": "a", "examples": ["tent"], "threshold": 0.1}, {"learned": True}, {"query": "b", "topic": "t"}]
    api.post("/alerts", [{"user": "ann", "name": str(place)} | spec for place, spec in enumerate(specs)])
    assert "Took 0 of the 3" in load("alerts", run("alerts", "--json"))
    load("alerts", '[{"user": "bob", "query": "c", "topic": "Physics"}]')
    assert "topic" not in api.get("/users/bob/alerts/c")


@pytest.mark.parametrize("flags", [["--dry-run"], []])
@pytest.mark.parametrize("field", ["event", "topic"])
def test_names_are_counted_with_the_stored_ones_before_anything_is_written(api, load, field, flags):
    def rows(item, numbers):
        return f"user,item,{field}\n" + "".join(f"ann,{item},name{number}\n" for number in numbers)

    load("feedback", rows("tent", range(600)))
    assert "1,000" in load("feedback", rows("stove", range(600, 1001)), *flags, succeeds=False)
    assert api.get("/status")["items"] == 1
    load("feedback", rows("stove", range(1000)), *flags)


def test_a_built_in_event_is_taken_though_the_names_are_used_up(load):
    load("feedback", "user,item,event\n" + "".join(f"ann,tent,name{number}\n" for number in range(1000)))
    for _ in range(2):
        load("feedback", "user,item,event\nann,tent,purchase\nann,tent,name1")


@pytest.mark.parametrize("kind", ["items", "users"])
def test_a_dry_run_counts_attributes_with_the_stored_ones(load, kind):
    load(kind, json.dumps({"id": "full", "attributes": dict.fromkeys(map(str, range(500)), 1)}))
    assert "more than 500 attributes" in load(kind, "id,price\nfull,1", "--dry-run", succeeds=False)


@pytest.mark.parametrize("alerts", [[], [{"user": "ann", "name": "tents", "query": "tent"}]])
def test_a_users_own_export_gives_only_feedback_and_alerts(api, load, alerts):
    api.post("/feedback", [{"user": "ann", "item": "tent"} | one for one in ({"rating": 5}, {"event": "save"})])
    for alert in alerts:
        api.post("/alerts", alert)
    export = json.dumps(api.get("/users/ann/export"))
    for kind in ("users", "items"):
        assert "one user's own export" in load(kind, export, succeeds=False)
    assert "Took 0 of the 2" in load("feedback", export)
    api.delete("/users/ann/feedback/tent")
    load("feedback", export)
    assert opinions(api) == ["5.0", "save"]
    if alerts:
        assert "Took 0 of the 1" in load("alerts", export)


@pytest.mark.parametrize(
    ("kind", "text"),
    [
        ("feedback", "id,user,item,rating,event,value,date,time,topic\r\n"),
        ("feedback", "user item"),
        ("feedback", "Nightly dump\n\nUser-ID;ISBN;Stars\n;;\n"),
        ("items", "id,title,tags,published,hidden,attributes,price\n"),
        ("users", "id\n"),
        ("alerts", "user,query,threshold,email,frequency\n"),
        ("feedback", "[]"),
        ("alerts", "[]"),
    ],
)
def test_a_file_with_no_rows_imports_nothing(load, kind, text):
    said = load(kind, text)
    assert "Took 0 of the 0 rows" in said
    assert "Every id" not in said


def test_a_file_with_no_rows_needs_a_known_header(load):
    for text in ("Kunde,Artikel", "user,Artikel", "Access denied", '{"error": "denied", "rows": []}'):
        load("feedback", text, succeeds=False)
    for text in ("1,10\n2,11\nuser,item", "ERROR 1045: user cannot read product table", '{"errors": []}'):
        load("feedback", text, succeeds=False)
    for text in ("tent,Tent\nstove,Stove\nbook,Summary", "book,Dune", "Document not found"):
        load("items", text, succeeds=False)
    for text in ("Kunde,Artikel", "[]"):
        load("feedback", text, "--column", "user=Kunde", "--column", "item=Artikel")


def test_a_rating_off_the_scale_names_the_setting_that_widens_it(load):
    load("feedback", "user,item,rating\nann,tent,4")
    text = "user,item,rating\nann,stove,8"
    assert "RECSYS_RATING_SCALE" in load("feedback", text, succeeds=False)
    load("feedback", text, RECSYS_RATING_SCALE="1..10")


@pytest.mark.parametrize(("unrated", "flags"), [("0", ["--zeros", "unrated"]), ("", ["--event", "read"])])
def test_a_rating_can_follow_the_event_that_stood_for_it(api, load, unrated, flags):
    for rating in (unrated, 4, 2, unrated):
        load("feedback", f"id,user,item,rating\no6,ann,tent,{rating}", *flags, RECSYS_RATING_SCALE="1..5")
    assert opinions(api) == ["2.0", "read"]


def test_a_late_rating_is_corrected_after_its_event_is_removed(api, load, service):
    for cells in ("purchase,", "purchase,4"):
        load("feedback", f"id,user,item,event,rating\no6,ann,tent,{cells}")
    remove_feedback(service, "ann", "tent", "purchase")
    load("feedback", "id,user,item,event,rating\no6,ann,tent,purchase,2")
    assert opinions(api) == ["2.0"]


def test_a_rating_that_gave_way_within_its_file_counts_once_its_item_is_corrected(api, load):
    for item in ("tent", "stove"):
        load("feedback", f"id,user,item,rating,date\na,ann,{item},5,2026-01-05\nb,ann,tent,2,2026-01-06")
    assert opinions(api) == ["2.0", "5.0"]


def test_a_deleted_message_stays_hidden_however_often_files_hold_it(api, load):
    load("news", mbox := "From ann Mon Jan  5 10:00:00 2026\nMessage-ID: <1@x>\nSubject: Plans\n\nText\n\n")
    (item,) = api.top("ann")
    api.post("/items", {"id": item, "audiences": ["staff"], "hidden": True})
    api.delete(path("items", item))
    for _ in range(2):
        load("news", mbox * 2)
        assert api.get(path("items", item)).items() >= {"audiences": ["staff"], "hidden": True}.items()


def test_an_event_can_follow_under_the_id_of_a_rating_that_came_alone(api, load):
    for cells in (",1", "purchase,", "purchase,", "purchase,1"):
        load("feedback", f"id,user,item,event,rating\no6,ann,tent,{cells}", RECSYS_RATING_SCALE="1..5")
        assert opinions(api) == (["1.0"] if cells == ",1" else ["1.0", "purchase"])
