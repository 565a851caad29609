import random
import struct
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from recsys.errors import Misconfigured, Unavailable
from recsys_profiles import keys
from recsys_profiles.server import Server
from recsys_service import feedback, users
from recsys_service.callers import OPERATOR
from recsys_service.importing import import_feedback
from recsys_service.inputs import FeedbackInput
from tests.support import wait_for

COLUMNS = {"user": pl.String, "item": pl.String, "rating": pl.Float64, "event": pl.String, "value": pl.Float64}
COLUMNS |= {"time": pl.Int64, "id": pl.String, "topic": pl.String, "list_id": pl.String}


def add(service, *rows, user="ann"):
    return feedback.add_feedback(service, [FeedbackInput(**{"user": user} | row) for row in rows], OPERATOR)


def load(service, *rows, user="ann"):
    frame = pl.DataFrame([{"user": user} | row for row in rows], schema=COLUMNS)
    return import_feedback(service, frame, service.settings.rating_scale, lambda done: None)


def stored(service, *fields, user="ann"):
    rows = feedback.list_feedback(service, user, 100_000, None)["feedback"][::-1]
    return [tuple(row.get(field) for field in fields) for row in rows]


def test_the_bytes_of_format_1(service, raw_redis):
    add(
        service,
        {"item": "a", "rating": 4.5, "time": 2},
        {"item": "b", "event": "read", "value": 7, "time": 3, "topic": "t"},
    )
    log = raw_redis.get("recsys:{115}:log:ann")
    assert log[:12] == struct.pack("<III", 1, 2, 2)
    assert log[20:76] == struct.pack("<IHHdqIIHHdqI", 0, 0, 0, 4.5, 2_000_000, 1, 1, 1, 1, 7.0, 3_000_000, 2)
    assert [keys.shard_of(user) for user in ("ann", "1", "zoë")] == [115, 55, 20]


ROWS = st.fixed_dictionaries(
    {"item": st.sampled_from("abc"), "time": st.integers(1, 4)},
    optional={"topic": st.sampled_from("st"), "id": st.sampled_from("12345")},
).flatmap(lambda row: st.sampled_from([{"rating": 1}, {"rating": 5}, {"event": "click"}]).map(row.__or__))
ROWS = ROWS.map(lambda row: row | {"id": f"event {row['id']}"} if row.keys() >= {"id", "event"} else row)


@settings(max_examples=60, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(
        st.one_of(st.lists(ROWS, max_size=3), st.lists(ROWS, min_size=17, max_size=25), st.sampled_from("abc")),
        max_size=6,
    )
)
def test_the_log_follows_the_rules_however_writes_are_batched(service, steps):
    service.store.users.erase("ann")
    expected, ids = [], set()
    for step in steps:
        if isinstance(step, str):
            feedback.remove_feedback(service, "ann", step)
            expected = [row for row in expected if row["item"] != step]
            continue
        items = {}
        for row in step:  # one batch can't have an id for two items, though two batches can
            if "id" in row and items.setdefault(row["id"], row["item"]) != row["item"]:
                del row["id"]
        add(service, *step)
        for row in step:
            if "id" in row and row["id"] in ids:
                continue
            ids.add(row.get("id"))
            subject = (row["item"], row.get("topic"))
            old = next(
                (old for old in expected if "rating" in old and (old["item"], old.get("topic")) == subject), None
            )
            if "rating" in row and old:
                if row["time"] < old["time"] or (row["time"], row["rating"]) == (old["time"], old["rating"]):
                    continue
                expected.remove(old)
            expected.append(row)
    fields = ("item", "rating", "event", "topic", "id")
    assert stored(service, *fields) == [tuple(row.get(field) for field in fields) for row in expected]
    assert service.store.users.counts()[1] == len(expected)


def test_an_undated_rating_never_replaces_a_dated_one(service):
    add(service, {"item": "a", "rating": 5, "time": 10})
    load(service, {"item": "a", "rating": 1}, {"item": "b", "rating": 2})
    load(service, {"item": "b", "rating": 3})
    assert stored(service, "item", "rating", "time") == [("a", 5, "1970-01-01T00:00:10Z"), ("b", 3, None)]


def test_a_rating_dated_in_the_future_does_not_hold_off_true_ones(service):
    add(service, {"item": "a", "rating": 5, "time": "2999-01-01"})
    add(service, {"item": "a", "rating": 2})
    assert stored(service, "rating") == [(2,)]


def test_importing_again_changes_nothing_but_copies_within_a_file_count(service, raw_redis):
    rows = [{"item": "a", "event": "play"}] * 2 + [{"item": "b", "rating": 1}, {"item": "c", "rating": 3}]
    rows += [{"item": "b", "rating": 4}, {"item": "d", "event": "buy", "id": "x", "topic": "gifts"}]
    assert load(service, *rows) == 5
    before = raw_redis.get(keys.of_user("ann", "log"))
    assert load(service, *rows) == 0
    assert raw_redis.get(keys.of_user("ann", "log")) == before
    assert load(service, *rows, rows[0]) == 1
    assert stored(service, "item", "rating") == [("a", None)] * 2 + [("c", 3), ("b", 4), ("d", None), ("a", None)]


def test_a_write_whose_reply_was_lost_is_not_counted_twice(service, monkeypatch):
    exchange = Server._exchange
    monkeypatch.setattr(Server, "_exchange", lambda *call: (exchange(*call), exchange(*call))[1])
    assert add(service, {"item": "a", "event": "click"}) == 1
    assert add(service, {"item": "a", "event": "click"}) == 1
    assert stored(service, "item") == [("a",), ("a",)]


def test_scripts_are_loaded_again_when_the_server_has_forgotten_them(service, raw_redis):
    add(service, {"item": "a", "rating": 1})
    raw_redis.script_flush()
    assert add(service, *({"user": f"u{n}", "item": "b", "event": "click"} for n in range(50))) == 50
    assert service.store.users.counts() == (51, 51)


def test_concurrent_writers_lose_nothing(service):
    with ThreadPoolExecutor(8) as pool:
        list(
            pool.map(
                lambda n: add(service, {"item": f"i{n}", "event": "click"}, {"item": "x", "rating": 3}), range(200)
            )
        )
    assert sorted(stored(service, "item")) == sorted([(f"i{n}",) for n in range(200)] + [("x",)])


@pytest.mark.parametrize("user", ["{a}", "}{", "a:log:b", "007", "\0", "é" * 512])
def test_any_id_has_keys_of_its_own_in_one_slot(service, user):
    add(service, {"item": user, "event": "click", "id": user, "topic": user[:200]}, user=user)
    assert stored(service, "user", "item", "id", user=user) == [(user,) * 3]


def test_erasure_leaves_no_trace_of_the_user(service, raw_redis):
    add(service, {"item": "a", "event": "click", "id": "order", "topic": "secret"}, user="somebody")
    service.store.users.change([("somebody", {"attributes": {"age": 40}})])
    token = users.create_token(service, "somebody", None)["token"]
    service.store.users.erase("somebody")
    raw_redis.config_set("rdbcompression", "no")
    assert not [key for key in raw_redis.scan_iter() if b"somebody" in key + raw_redis.dump(key)]
    assert service.store.tokens.owner(token, "token") is None
    assert service.store.users.counts() == (0, 0)


def test_merging_keeps_events_and_the_newer_rating(service):
    add(service, {"item": "a", "rating": 1, "time": 5}, {"item": "b", "rating": 1, "time": 5, "topic": "mine"})
    add(
        service,
        {"item": "a", "rating": 5, "time": 9},
        {"item": "c", "event": "buy", "id": "o", "topic": "t"},
        user="guest",
    )
    service.store.users.change([("ann", {"attributes": {"x": 1}}), ("guest", {"attributes": {"x": 2, "y": 3}})])
    users.merge_users(service, "guest", "ann")
    assert stored(service, "item", "rating", "topic") == [("b", 1, "mine"), ("a", 5, None), ("c", None, "t")]
    assert add(service, {"item": "c", "event": "buy", "id": "o"}) == 0
    assert users.get_user(service, "ann")["attributes"] == {"x": 1, "y": 3}
    assert service.store.users.counts() == (1, 3)


def test_a_merge_keeps_other_events_under_the_same_id_and_drops_repeats(service):
    def purchases(**items):
        return [{"item": item, "event": "buy", "id": name} for name, item in items.items()]

    add(service, *purchases(first="y", second="x", order="both", third="returned"))
    feedback.remove_feedback(service, "ann", "returned")
    add(service, *purchases(first="x", order="both", third="z", own="w"), user="guest")
    users.merge_users(service, "guest", "ann")
    kept = [("y", "first"), ("x", "second"), ("both", "order")]
    assert stored(service, "item", "id") == [*kept, ("x", None), ("z", None), ("w", "own")]


@pytest.mark.parametrize("trouble", ["crash", "late write"])
def test_a_merge_that_is_disturbed_before_its_last_step_takes_everything_once(service, monkeypatch, trouble):
    add(service, {"item": "a", "event": "click"}, user="guest")
    erasure = service.store.users._erasure

    def disturbed(*arguments):
        monkeypatch.undo()
        add(service, {"item": "b", "event": "click"}, user="guest")
        if trouble == "crash":
            raise Unavailable
        return erasure(*arguments)

    monkeypatch.setattr(service.store.users, "_erasure", disturbed)
    if trouble == "crash":
        with pytest.raises(Unavailable):
            users.merge_users(service, "guest", "ann")
    users.merge_users(service, "guest", "ann")
    assert stored(service, "item") == [("a",), ("b",)]
    assert service.store.users.counts() == (1, 2)


def test_a_rating_takes_under_60_bytes_even_after_every_log_has_grown(service, raw_redis):
    rng, before = random.Random(0), raw_redis.info("memory")["used_memory"]
    sizes = np.random.default_rng(0).lognormal(4.6, 1, 600).astype(int).clip(20, 2000)
    load(
        service,
        *(
            {"user": f"u{u}", "item": f"i{i}", "rating": 3}
            for u, n in enumerate(sizes)
            for i in rng.sample(range(2000), n)
        ),
    )
    add(service, *({"user": f"u{u}", "item": "new", "rating": 3} for u in range(600)))
    assert (raw_redis.info("memory")["used_memory"] - before) / service.store.users.counts()[1] < 60


def test_a_later_format_is_refused(open_another, raw_redis):
    raw_redis.hset(keys.HEAD, "format", 2)
    with pytest.raises(Misconfigured, match="later release"):
        open_another()


@pytest.mark.parametrize(
    ("bad", "advice"),
    [({"maxmemory": "1gb", "maxmemory-policy": "allkeys-lru"}, "noeviction"), ({"appendonly": "no"}, "appendonly")],
)
def test_a_server_that_would_lose_data_is_refused(open_another, raw_redis, bad, advice):
    good = raw_redis.config_get(*bad)
    try:
        for setting in bad.items():
            raw_redis.config_set(*setting)
        with pytest.raises(Misconfigured, match=advice):
            open_another()
    finally:
        for setting in good.items():
            raw_redis.config_set(*setting)
        # While it writes its first append-only file, Redis refuses to shut down.
        wait_for(lambda: not any(map(raw_redis.info().get, ("aof_rewrite_in_progress", "aof_rewrite_scheduled"))))


def test_a_full_server_refuses_writes_but_still_reads_and_erases(service, raw_redis):
    add(service, {"item": "a", "rating": 3})
    raw_redis.config_set("maxmemory", 1)
    try:
        with pytest.raises(Unavailable, match="maxmemory"):
            add(service, {"item": "a", "rating": 4})
        assert stored(service, "rating") == [(3,)]
        service.store.users.erase("ann")
    finally:
        raw_redis.config_set("maxmemory", 0)
    assert service.store.users.counts() == (0, 0)
