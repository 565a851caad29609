import pytest

from recsys_api import replies
from tests.support import KEY, path

GOOD = {"user": "u", "item": "a", "rating": 3}


def test_fields_left_out_are_kept_and_null_clears(api):
    item = "<id@host>/x?y=%2F"
    api.post("/items", {"id": item, "title": "T", "tags": ["a"], "published": "2020-01-01T02:00:00+02:00"})
    assert api.post("/items", {"id": item, "title": "T"}) == {"received": 1, "new": 0}
    reply = api.patch(path("items", item), {"tags": None, "attributes": {"price": 1.5}})
    replies.Item.model_validate(reply)
    del reply["added"]
    assert reply == {"id": item, "title": "T", "published": "2020-01-01T00:00:00Z", "attributes": {"price": 1.5}}


def test_only_posting_brings_a_deleted_item_back(api):
    api.post("/items", {"id": "a", "title": "Old"})
    api.delete("/items/a")
    api.delete("/items/a")
    api.post("/feedback", GOOD)
    api.get("/items/a", status=404)
    api.patch("/items/a", {"title": "New"}, status=404)
    api.delete("/items/never", status=404)
    assert api.get("/status")["items"] == 0
    api.post("/items", {"id": "a"})
    assert "title" not in api.get("/items/a")
    assert api.get("/status")["items"] == 1


def test_numbers_are_taken_as_their_text(api):
    api.post("/feedback", [{"user": 7, "item": item, "rating": 3} for item in (7, "7", "007", 10**25)])
    assert [row["item"] for row in api.feedback("7")] == ["7", "007", str(10**25)]


def test_feedback_comes_back_as_it_was_given(api):
    row = {"user": "u", "item": "a", "event": "paid", "value": 1234567.89, "time": "2020-01-01T00:00:00.000001Z"}
    row |= {"id": "o/1", "topic": "gifts", "list_id": "abc"}
    api.post("/feedback", row)
    assert api.feedback("u") == [row]
    replies.FeedbackPage.model_validate(api.get("/users/u/feedback"))


def test_a_rating_can_go_while_the_purchases_stay(api):
    api.post("/feedback", [GOOD, {"user": "u", "item": "a", "event": "Purchase"}])
    api.delete("/users/u/feedback/a", kind="unheard-of")
    api.delete("/users/u/feedback/a", kind="rating")
    assert [row["event"] for row in api.feedback("u")] == ["purchase"]


def test_pages_of_feedback_and_users_never_repeat(api):
    api.post("/feedback", [GOOD | {"item": n} for n in range(5)] + [GOOD | {"user": f"v{n}"} for n in range(4)])
    first = api.get("/users/u/feedback", n=2)
    api.delete("/users/u/feedback/0")
    api.post("/feedback", GOOD | {"item": 4, "rating": 1})
    second = api.get("/users/u/feedback", n=2, cursor=first["next"])
    assert [row["item"] for row in first["feedback"] + second["feedback"]] == ["4", "3", "2", "1"]
    assert second["next"] is None
    first = api.get("/users", n=3)
    second = api.get("/users", cursor=first["next"])
    assert [user["id"] for user in first["users"] + second["users"]] == ["u", "v0", "v1", "v2", "v3"]


def test_a_slash_in_an_id_reaches_no_other_route(api):
    api.post("/feedback", GOOD)
    api.delete(path("users", "u/feedback/a"), status=405)
    assert len(api.feedback("u")) == 1


@pytest.mark.parametrize(
    ("change", "field"),
    [
        ({"rating": 50}, "rating"),
        ({"rating": True}, "rating"),
        ({"rating": "good"}, "rating"),
        ({"rating": None}, None),
        ({"event": "click"}, None),
        ({"rating": None, "event": "read", "value": -1}, "value"),
        ({"user": ".."}, "user"),
        ({"item": "é" * 513}, "item"),
        ({"time": "yesterday"}, "time"),
        ({"time": 1_700_000_000_000}, "time"),
        ({"ratnig": 3}, "ratnig"),
    ],
)
def test_a_bad_row_is_named_and_nothing_is_written(api, change, field):
    problem = api.post("/feedback", [GOOD, GOOD | change], status=422)
    assert (problem["errors"][0]["row"], problem["errors"][0]["field"]) == (1, field)
    assert [api.get("/status")[count] for count in ("users", "items", "feedback")] == [0, 0, 0]


@pytest.mark.parametrize(
    ("body", "status"),
    [
        (b"{", 422),
        (b"null", 422),
        (b"[" * 100_000, 422),
        (b'{"id": "\\ud800"}', 422),
        (b'{"id": "a", "attributes": {"x": NaN}}', 422),
        (b'{"id": "a", "attributes": {"x": 1e999}}', 422),
        (b'{"id": "a", "attributes": {"x": {"y": 1}}}', 422),
        (b"[" + b'{"id": 1},' * 10_000 + b'{"id": 1}]', 422),
        (b" " * (32 * 2**20 + 1), 413),
    ],
    ids=range(9),
)
def test_a_bad_body_gets_a_problem_document(api, body, status):
    reply = api.http.post("/v1/items", content=body, headers={"Authorization": f"Bearer {KEY}"})
    assert (reply.status_code, reply.headers["content-type"]) == (status, "application/problem+json")
    assert reply.json()["status"] == status


@pytest.mark.parametrize("query", [{"n": 0}, {"n": 1001}, {"model": "magic"}, {"cursor": "abc"}, {"tags": "x"}])
def test_a_bad_list_option_is_named(api, query):
    assert api.get("/users/u/recommendations", status=422, **query)["errors"][0]["field"] in query


def test_the_scale_is_kept_with_the_data(open_another, connect):
    from recsys.errors import Misconfigured

    api = connect(open_another(rating_scale=None))
    api.post("/feedback", GOOD | {"rating": 0.5})
    assert api.get("/status")["rating_scale"] == "0.5..5"
    with pytest.raises(Misconfigured, match=r"0\.5\.\.5"):
        open_another(rating_scale="1..5")
    wider = connect(open_another(rating_scale="0..10"))
    api.post("/feedback", GOOD | {"rating": 10}, status=422)  # merely opening the store has changed nothing
    wider.post("/feedback", GOOD | {"rating": 9})
    api.post("/feedback", GOOD | {"rating": 10})


def test_status_metrics_and_the_openapi_page(shop):
    replies.Status.model_validate(shop.get("/status"))
    metrics = shop.http.get("/metrics").text
    assert "recsys_feedback 920.0" in metrics
    assert 'recsys_request_seconds_count{method="POST",route="/v1/feedback",status="200"}' in metrics
    described = shop.http.get("/openapi.json").json()["paths"]["/v1/users/{user}/recommendations"]["get"]
    assert {"user", "n", "filter"} <= {parameter["name"] for parameter in described["parameters"]}
    assert described["security"]


def test_a_date_without_dashes_is_not_taken_for_seconds(api):
    api.post("/feedback", [{"user": "u", "item": "a", "event": "click", "time": time} for time in ("20240101", "1e9")])
    assert [row["time"] for row in api.feedback("u")] == ["2024-01-01T00:00:00Z", "2001-09-09T01:46:40Z"]
    for time in ("2024", "202401", "20241301"):
        api.post("/feedback", {"user": "u", "item": "a", "event": "click", "time": time}, status=422)


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("together", [False, True])
def test_a_rating_and_an_event_may_share_an_id_and_each_counts_once(api, order, together):
    rows = [{"user": "ann", "item": "tent", "id": "7"} | kind for kind in ({"rating": 4}, {"event": "click"})][::order]
    calls = [rows] if together else rows
    assert [sum(api.post("/feedback", call)["new"] for call in calls) for _ in range(2)] == [2, 0]
    assert [row["id"] for row in api.feedback("ann")] == ["7", "7:click" if order == 1 else "7:rating"]
    api.delete("/users/ann/feedback/tent")
    assert api.post("/feedback", rows)["new"] == 0


def test_a_batchs_last_rating_stands_although_an_earlier_one_has_an_events_id(api):
    row = {"user": "ann", "item": "tent"}
    api.post("/feedback", row | {"event": "purchase", "id": "7"})
    api.post("/feedback", [row | {"rating": 2, "id": "7"}, row | {"rating": 5}])
    assert [one["rating"] for one in api.feedback("ann") if "rating" in one] == [5]


@pytest.mark.parametrize("is_replaced", [False, True])
def test_a_batch_reaches_the_right_items_when_their_numbers_are_remembered(
    service, api, raw_redis, monkeypatch, is_replaced
):
    api.post("/items", [{"id": "a"}, {"id": "b"}])
    view = service.live.view()
    monkeypatch.setattr(service.live, "just_checked", lambda: view)
    if is_replaced:
        raw_redis.flushall()
        api.post("/items", [{"id": "c"}, {"id": "b"}, {"id": "a"}])
    api.post("/feedback", [{"user": "ann", "item": item, "event": "click"} for item in "acb"])
    assert [row["item"] for row in api.get("/users/ann/feedback")["feedback"]] == ["b", "c", "a"]
