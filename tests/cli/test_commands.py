import json

import pytest

from recsys.errors import InvalidInput
from recsys_service.importing import prepare_items
from recsys_service.inputs import ItemInput
from tests.support import two_tastes


def test_import_train_recommend_export_restore(run, raw_redis, tmp_path):
    items, feedback = two_tastes()
    (tmp_path / "items.jsonl").write_text("\n".join(json.dumps(item | {"title": "[red]\x1b[2J"}) for item in items))
    rows = "".join(f"{row['user']};{row['item']};{row['rating']}\n" for row in feedback)
    (ratings := tmp_path / "ratings.csv").write_text("Who;Item;Stars\n" + rows)
    assert "Took 60 of the 60" in run("import", "items", tmp_path / "items.jsonl")
    assert "Nothing was written" in run("import", "feedback", ratings, "--column", "user=Who", "--dry-run")
    assert "Took 920 of the 920" in run("import", "feedback", ratings, "--column", "user=Who")
    assert "Took 0 of the 920" in run("import", "feedback", ratings, "--column", "user=Who")
    assert "40 users, 60 items and 920" in run("train")
    assert "1..5" in run("status")

    top = json.loads(run("recommend", "space-fan0", "-n", 3, "--model", "clique", "--json"))
    assert (top["model"], [entry["id"][:5] for entry in top["items"]]) == ("clique", ["space"] * 3)
    table = run("recommend", "space-fan0", "--explain")
    assert "[red]" in table
    assert "\x1b" not in table
    assert len({json.loads(line)["user"] for line in run("recommend", "--all").splitlines()}) == 40

    run("export", tmp_path / "export")
    assert "Took 0 of the 920" in run("import", "feedback", tmp_path / "export/feedback.csv")
    raw_redis.flushall()
    assert "40 users, 60 items and 920" in run("restore", tmp_path / "export")
    assert json.loads(run("status", "--json"))["feedback"] == 920


def test_a_bad_last_row_keeps_the_whole_file_out(run, tmp_path):
    (ratings := tmp_path / "ratings.csv").write_text("user,item,rating\nann,a,4\nann,b,9\n")
    assert "line 3" in run("import", "feedback", ratings, succeeds=False, RECSYS_RATING_SCALE="1..5")
    assert json.loads(run("status", "--json"))["items"] == 0


def test_only_a_real_import_widens_the_scale(run, tmp_path):
    (ratings := tmp_path / "ratings.csv").write_text("user,item,rating\nann,a,4\nann,b,1\n")
    run("import", "feedback", ratings)
    for options, scale in ((["--dry-run"], "1..5"), ([], "1..10")):
        run("import", "feedback", ratings, *options, RECSYS_RATING_SCALE="1..10")
        assert json.loads(run("status", "--json"))["rating_scale"] == scale


def test_book_crossing_waits_to_be_told_what_zero_means(run, public_data):
    ratings = public_data / "book-crossing/BX-Book-Ratings.sample.csv"
    assert "--zeros" in run("import", "feedback", ratings, succeeds=False)
    run("import", "feedback", ratings, "--zeros", "unrated")
    assert json.loads(run("status", "--json"))["rating_scale"] == "1..10"


@pytest.mark.parametrize(
    ("env", "cause"),
    [
        ({"RECSYS_RATING_SCALE": "5"}, "as in 1..5"),
        ({"RECSYS_TRAIN_AT": "late"}, "RECSYS_TRAIN_AT"),
        ({"RECSYS_EVENT_WEIGHTS": "view=1"}, "JSON"),
        ({"RECSYS_EVENT_WEIGHTS": '{"view": -1}'}, "`view` must not"),
        ({"RECSYS_LIKED_RATING": "9", "RECSYS_RATING_SCALE": "1..5"}, "RECSYS_LIKED_RATING"),
        ({"RECSYS_CONFIG": "missing.toml"}, "missing.toml"),
        ({"RECSYS_REDIS_URL": "localhost"}, "RECSYS_REDIS_URL"),
    ],
)
def test_a_wrong_setting_gets_one_message(run, env, cause):
    (message,) = run("status", succeeds=False, **env).splitlines()
    assert cause in message


def test_settings_come_from_the_file_unless_the_environment_has_them(run, tmp_path):
    (config := tmp_path / "recsys.toml").write_text('api_key = "from-file"\n[event_weights]\nshare = 4\n')
    assert run("key", RECSYS_CONFIG=str(config)) == "from-file\n"
    assert run("key", RECSYS_CONFIG=str(config), RECSYS_API_KEY="from-env") == "from-env\n"
    config.write_text("api_kye = 1")
    assert "api_kye" in run("key", succeeds=False, RECSYS_CONFIG=str(config))


@pytest.mark.parametrize("kind", ["items", "users"])
def test_a_later_file_or_row_changes_only_the_attributes_that_it_fills(run, api, tmp_path, kind):
    def load(text):
        (tmp_path / "file.csv").write_text(text)
        run("import", kind, tmp_path / "file.csv")
        return api.get(f"/{kind}/k1")["attributes"]

    assert load("id,price,stock,colour\nk1,10,,red\nk1,,3,\n") == {"price": 10, "stock": 3, "colour": "red"}
    assert load("id,price,stock\nk1,12,\n") == {"price": 12, "stock": 3, "colour": "red"}


def test_too_many_attributes_with_the_stored_ones_are_refused_before_anything_is_written(service, api):
    api.post("/items", {"id": "full", "attributes": dict.fromkeys(map(str, range(500)), 1)})
    rows = [ItemInput(id=item, attributes={"price": 1}) for item in [*range(2500), "full"]]
    with pytest.raises(InvalidInput, match="'full' would have more than 500"):
        prepare_items(service, rows)(int)
    assert api.get("/status")["items"] == 1
