"""A server without slots gets the users of many shards in one call, and must end up as a cluster does."""

import random
import time

import numpy as np
import pytest

from recsys_profiles import keys
from recsys_profiles.attempts import Attempts
from recsys_profiles.batches import MOST_ROWS
from recsys_profiles.connection import Refused
from recsys_profiles.feedback import Addition
from recsys_profiles.impressions import Impression
from recsys_profiles.inboxes import Entry
from recsys_profiles.records import RECORD
from tests.support import RedisServer

USERS = [f"user {number}" for number in range(400)]


@pytest.fixture
def plain(open_another, tmp_path):
    """A store, and a client of its server."""
    with RedisServer(tmp_path / "plain") as server:
        yield open_another(redis_url=server.url).store, server.client


def additions(rng, users):
    def one(user):
        rows = [(rng.randrange(9), rng.randrange(3), 0, 4, rng.randrange(99), 0) for _ in range(rng.randint(1, 6))]
        notes = {1: {"id": str(rng.randrange(3))}} if rng.random() < 0.3 else {}
        return Addition(user, np.array(rows, RECORD).tobytes(), notes)

    return list(map(one, users))


def calls(client):
    return client.info("commandstats")["cmdstat_evalsha"]["calls"]


def after_many_batches(store):
    rng, now, told = random.Random(0), int(time.time()), []
    for user in USERS[::7]:
        store.alerts.set_learner(user, True)
    for batch in range(5):
        told.append(store.feedback.add(additions(rng, rng.sample(USERS[:350], 300)), 99))
        alerts = ["a", "b"][batch % 2 :]
        entries = [Entry(str(rng.randrange(9)), alerts, ["word"], 1.5, 1799303859.123 + batch) for _ in range(3)]
        told.append(sorted(store.inboxes.deliver(dict.fromkeys(rng.sample(USERS, 300), entries))))
        store.impressions.add({(user, b""): [Impression(now, str(batch), [], [batch])] for user in USERS}, now)
    return {
        "told": told,
        "counts": store.users.counts(),
        "logs": [(one.records.tolist(), one.notes) for one in store.feedback.histories(USERS)],
        "stale": [store.alerts.stale_mark(user) for user in USERS],
        "inboxes": [list(store.inboxes.oldest_first(user)) for user in USERS],
        "matches": store.inboxes.matches([(user, name) for user in USERS for name in "ab"]),
        "shown": [[one[1:] for one in own] for own in store.impressions.of(USERS, now)],
    }


def test_both_kinds_of_server_hold_the_same(service, plain):
    found = after_many_batches(plain[0])
    assert found == after_many_batches(service.store)
    assert found["counts"] == (350, sum(len(records) for records, _ in found["logs"]))
    assert any(found["inboxes"][:350])
    assert not any(found["inboxes"][350:] + found["shown"][350:])
    assert {last for _, last in found["matches"]} == {None, *(1799303859.123 + batch for batch in range(5))}
    assert calls(plain[1]) < 40


def test_a_large_batch_is_cut_into_calls_and_its_repeat_adds_nothing(plain):
    (store, client), attempts = plain, Attempts()
    batch = [Addition(user, np.array([(1, 1, 0, 1, 5, 0)] * 9, RECORD).tobytes()) for user in USERS]
    store.feedback.add([Addition("loads the script", batch[0].records)], 9)
    before = calls(client)
    assert attempts.run(lambda: store.feedback.add(batch, 9)) == 3600
    assert 2000 // MOST_ROWS <= calls(client) - before < 10
    assert attempts.run(lambda: store.feedback.add(batch, 9)) == 3600
    assert store.users.counts() == (401, 3609)


def test_a_log_that_grows_by_events_takes_little_more_memory_than_its_records(service, raw_redis):
    for size in range(100, 3000, 100):
        service.store.feedback.add([Addition("ann", np.array([(size, 1, 0, 1, 5, 0)] * 100, RECORD).tobytes())], 9)
        assert raw_redis.memory_usage(keys.of_user("ann", "log")) < 1.5 * size * RECORD.itemsize
    (log,) = service.store.feedback.logs(["ann"])
    assert log["item"].tolist() == np.arange(100, 3000, 100).repeat(100).tolist()
    assert log["serial"].tolist() == list(range(1, 2901))


def test_a_call_that_fails_halfway_adds_nothing_twice_when_it_is_repeated(plain):
    (store, client), attempts = plain, Attempts()
    users = list({keys.shard_of(user): user for user in USERS}.values())
    batch = [Addition(user, np.array([(1, 1, 0, 1, 5, 0)], RECORD).tobytes()) for user in users]
    client.set(damaged := keys.of_user(sorted(users, key=keys.shard_of)[50], "log"), bytes(20))
    with pytest.raises(Refused, match="unknown format"):
        attempts.run(lambda: store.feedback.add(batch, 9))
    client.delete(damaged)
    assert attempts.run(lambda: store.feedback.add(batch, 9)) == len(users)
    assert set(map(len, store.feedback.logs(users))) == {1}


def test_an_import_gives_each_call_few_users_even_of_one_shard(plain):
    (store, client), users = plain, [user for user in map(str, range(40_000)) if keys.shard_of(user) == 0]
    batch = [Addition(user, np.array([(1, 1, 0, 1, 5, 1)], RECORD).tobytes()) for user in users]
    assert store.feedback.add(batch, 9, "import") == len(users) > 250
    assert calls(client) >= len(users) / 50


def test_stories_are_remembered_for_three_days_and_then_cleared_away(service, raw_redis):
    store, day = service.store, 86_400
    store.users.change([("ann", {})])

    def deliver(days, copy):
        entries = [Entry(f"{copy} {at}", ["news"], [], 1, 1.8e9 + days[-1] * day) for at in range(20 * len(days))]
        stories = [f"{own} {at}" for own in days for at in range(20)]
        store.inboxes.deliver({"ann": entries}, {one.item: story for one, story in zip(entries, stories, strict=True)})

    for today in range(50):
        deliver([today], f"first {today}")
    deliver([47, 48, 49], "again")
    assert store.inboxes.matches([("ann", "news")])[0][0] == store.inboxes.counts("ann")[0] == 1000
    assert raw_redis.hlen(keys.of_user("ann", "matches")) < 200
