"""Writes that the store gathers into one command."""

from concurrent.futures import ThreadPoolExecutor

from recsys_profiles.connection import Connection
from recsys_profiles.inboxes import Entry


def test_an_item_that_comes_twice_in_a_batch_has_one_number(service):
    items = service.store.items
    items.names.intern(["bare"])
    batch = [("a", {"title": "A"}), ("bare", {"title": "B"}), ("a", {"text": "more"}), ("c", {}), ("c", {})]
    assert items.put(batch, 7) == 4
    assert items.names.between(0, 9) == ["bare", "a", "c"]
    assert items.names.find(["a", "c"]) == [1, 2]
    assert items.changed_since(0, 9) == {0: 2, 1: 3, 2: 4}
    assert items.get("a") == {"added": 7, "title": "A", "text": "more"}
    assert (service.store.head().items, service.store.head().revision) == (3, 4)


def test_an_item_known_only_from_feedback_changes_when_it_is_first_described(service):
    items = service.store.items
    items.names.intern(["bare"])
    assert items.put([("bare", {}), ("bare", {"title": None})], 5) == 0
    assert (items.get("bare"), items.changed_since(0, 9)) == ({}, {})
    assert [items.put([("bare", {"title": "B", "text": None})], now) for now in (6, 7)] == [1, 0]
    assert (items.get("bare"), items.changed_since(0, 9)) == ({"added": 6, "title": "B"}, {0: 1})


def test_users_are_created_once_with_or_without_fields(service, raw_redis):
    raw_redis.script_flush()  # as after a restart
    users, batch = service.store.users, [("ann", {}), ("bob", {"likes": ["tea"]}), ("cy", {})]
    assert [users.change(batch), users.change(batch), users.change([("bob", {})])] == [3, 0, 0]
    assert users.page(None, 9) == ["ann", "bob", "cy"]
    assert users.declared(["bob"]) == [{"likes": ["tea"]}]


def test_thousands_of_entries_reach_one_inbox_in_order(service):
    service.store.users.change([("ann", {})])
    entries = [Entry(f"item {number % 5000}", ["all"], [], 1, 0, read=number % 3 == 0) for number in range(5100)]
    for part in (entries[:10], entries):
        service.store.inboxes.deliver({"ann": part})
    stored = [(one.serial, one.item, one.read) for one in service.store.inboxes.oldest_first("ann")]
    assert stored == [(serial, one.item, one.read) for serial, one in enumerate(entries[:5000], 1)]


def test_a_pool_of_one_connection_serves_many_threads(service):
    connection = Connection(f"{service.redis_url}{'&' if '?' in service.redis_url else '?'}max_connections=1")
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lambda n: int(connection.call("ECHO", n)), range(200))) == list(range(200))
    connection.close()
