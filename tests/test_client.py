import subprocess
import sys
import typing
import uuid
from datetime import UTC, date, datetime
from decimal import Decimal

import httpx
import numpy as np
import pytest

from recsys_api import replies
from recsys_client import ApiError, Client, shapes
from recsys_service.inputs import FeedbackInput, ItemInput
from recsys_service.list_options import ListOptions
from tests.support import KEY


@pytest.fixture
def lost_replies():
    return []


@pytest.fixture
def client(api, lost_replies, monkeypatch):
    """Reaches the real application, over a line that loses as many replies as `lost_replies` holds."""

    def carry(transport, request):
        reply = api.http.request(request.method, str(request.url), content=request.content, headers=request.headers)
        if lost_replies:
            raise lost_replies.pop()
        return httpx.Response(reply.status_code, headers=reply.headers, content=reply.content)

    monkeypatch.setattr(httpx.HTTPTransport, "handle_request", carry)
    monkeypatch.setattr("recsys_client.transport._FIRST_PAUSE", 0)
    with Client("http://127.0.0.1:8000", KEY) as client:
        yield client


def test_more_rows_than_one_call_takes_arrive_once_though_replies_are_lost(client, api, lost_replies):
    lost_replies += [httpx.ReadTimeout("lost")] * 2
    client.add_feedback({"user": np.int64(n % 7), "item": n % 5, "event": "click"} for n in range(10_500))
    assert api.get("/status")["feedback"] == 10_500


def test_a_databases_values_are_sent_as_they_come(client, api, lost_replies):
    item = uuid.UUID(int=7)
    client.put_items([{"id": item, "published": date(2020, 1, 2), "attributes": {"price": Decimal("9.50")}}])
    lost_replies.append(httpx.ReadTimeout("lost"))
    client.add_feedback([{"user": Decimal(12), "item": item, "event": "click", "id": None}])
    assert [row["item"] for row in api.feedback("12")] == [str(item)]
    stored = client.call("GET", "items", item)
    assert (stored["published"], stored["attributes"]) == ("2020-01-02T00:00:00Z", {"price": 9.5})


@pytest.mark.parametrize("kind", [list, set, np.array, lambda ids: dict.fromkeys(ids).keys()])
def test_options_take_any_collection(client, kind):
    client.put_items([{"id": item, "tags": [item]} for item in "abc"])
    assert [entry["id"] for entry in client.recommend("ann", tag=kind(["a", "b"]), exclude=kind(["a"]))["items"]] == [
        "b"
    ]


def test_a_batch_names_a_wrong_row_by_its_place_and_goes_on_without_it(client, api):
    with client.feedback_batch() as batch:
        batch.add({"user": "ann", "item": "a", "rating": 5})
        batch.flush()
        for item in "bcd":
            batch.add({"user": "ann", "item": item, "event": "purchase", "id": "order-1" if item < "d" else None})
        with pytest.raises(ApiError, match=r"^row 2, id: an earlier row .* before row 1 have been sent") as refusal:
            batch.flush()
    assert [fault["row"] for fault in refusal.value.errors] == [2]
    assert sorted(row["item"] for row in api.feedback("ann")) == ["a", "b", "d"]


@pytest.mark.parametrize("method", ["POST", "post"])
def test_a_post_that_is_not_known_to_be_safe_is_not_repeated(client, api, lost_replies, method):
    lost_replies.append(httpx.ReadTimeout("lost"))
    with pytest.raises(ApiError, match="can't be reached"):
        client.call(method, "users", "ann", "tokens")
    assert len(api.get("/users/ann/tokens")["tokens"]) == 1


def test_ids_times_and_refusals(client):
    user, when = "https://example.org/zoë?a=1", datetime(2020, 1, 1, tzinfo=UTC)
    client.put_items([{"id": "a/b", "published": when, "tags": {"x"}}, {"id": "old", "published": 0}, {"id": "seen"}])
    client.add_feedback([{"user": user, "item": "seen", "rating": 5}])
    assert [entry["id"] for entry in client.recommend(user, since=when)["items"]] == ["a/b"]
    with pytest.raises(ApiError) as refusal:
        client.add_feedback([{"user": user, "item": "old", "rating": 50}])
    assert (refusal.value.status, refusal.value.errors[0]["field"]) == (422, "rating")


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (shapes.Feedback, FeedbackInput),
        (shapes.Item, ItemInput),
        (shapes.ListOptions, ListOptions),
        (shapes.Entry, replies.Entry),
    ],
)
def test_its_types_have_the_services_fields(ours, theirs):
    assert set(typing.get_type_hints(ours)) == set(theirs.model_fields)


def test_it_imports_nothing_of_the_service_and_no_numerical_library():
    loaded = subprocess.check_output(
        [sys.executable, "-c", "import recsys_client, sys; print(*sys.modules)"], text=True
    )
    assert not {"numpy", "recsys", "pydantic"} & set(loaded.split())


@pytest.mark.parametrize("call", [Client.recommend, Client.similar])
def test_a_list_takes_more_ids_than_a_url_holds(client, call):
    client.put_items([{"id": item, "title": "Tent"} for item in ("a", "kept", "9999")])
    client.add_feedback([{"user": "a", "item": "a", "rating": 5}])
    assert [entry["id"] for entry in call(client, "a", exclude=range(10_000), n=None)["items"]] == ["kept"]
    with pytest.raises(ApiError) as refusal:
        call(client, "a", exclude=range(10_001))
    assert (refusal.value.status, refusal.value.errors[0]["field"]) == (422, "exclude")


def test_a_deletion_whose_reply_was_lost_is_no_failure(client, api, lost_replies):
    token = ("users", "ann", "tokens", api.post("/users/ann/tokens", {})["id"])
    lost_replies.append(httpx.ReadTimeout("lost"))
    client.call("DELETE", *token)
    assert not api.get("/users/ann/tokens")["tokens"]
    lost_replies.append(httpx.ConnectError("never sent"))
    with pytest.raises(ApiError, match="has no token"):
        client.call("DELETE", *token)
