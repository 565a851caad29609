"""Roles apart, with no disk in common: a Redis Cluster behind TLS and a password, a broker of its own, and S3."""

import contextlib
import subprocess

import httpx
import pytest
import trustme

from recsys_profiles import keys
from tests.support import Recsys, RedisServer, two_tastes, wait_for


@pytest.fixture
def nodes(tmp_path):
    authority, cuts = trustme.CA(), [range(5500), range(5500, 11_000), range(11_000, 16_384)]
    with contextlib.ExitStack() as stack:
        started = [
            stack.enter_context(RedisServer(tmp_path / f"node{n}", cut, authority)) for n, cut in enumerate(cuts)
        ]
        for node in started[1:]:
            started[0].client.execute_command("CLUSTER", "MEET", "127.0.0.1", node.port, node.bus_port)
        for node in started:
            node.wait_for_cluster()
        yield started


def move_slot(slot, source, target):
    """Yields once, half way, while the source answers ASK."""
    names = [node.client.execute_command("CLUSTER", "MYID") for node in (source, target)]
    target.client.execute_command("CLUSTER", "SETSLOT", slot, "IMPORTING", names[0])
    source.client.execute_command("CLUSTER", "SETSLOT", slot, "MIGRATING", names[1])
    held = source.client.execute_command("CLUSTER", "GETKEYSINSLOT", slot, 1000)
    source.client.execute_command("MIGRATE", "127.0.0.1", target.port, "", 0, 5000, "AUTH", "secret", "KEYS", *held)
    yield
    for node in (target, source):
        node.client.execute_command("CLUSTER", "SETSLOT", slot, "NODE", names[1])
    yield


def test_machines_that_share_only_redis_and_a_bucket(nodes, bucket, tmp_path):
    with contextlib.ExitStack() as stack:
        broker = stack.enter_context(RedisServer(tmp_path / "broker"))
        shared = {"redis_url": nodes[1].url, "broker_url": broker.url, "snapshot_url": "s3://models/recsys"}
        machines = []
        for name in ("api1", "api2", "worker1", "worker2"):
            (tmp_path / name).mkdir()
            machines.append(Recsys(tmp_path / name, **shared))
        for machine in machines[2:]:
            worker = stack.enter_context(subprocess.Popen(machine.command("worker"), env=machine.env))
            stack.callback(worker.terminate)
        one, other = (stack.enter_context(machine.serving("api")) for machine in machines[:2])

        items, feedback = two_tastes()
        one.put("/users/ann/alerts/space", {"query": "title:space"})
        other.post("/items", items)
        one.post("/feedback", feedback)
        job = other.post("/train")["job"]
        wait_for(
            lambda: (
                one.get(f"/jobs/{job}")["finished"] and not any(api.get("/status")["backlog"] for api in (one, other))
            )
        )
        assert all(node.client.dbsize() for node in nodes)
        assert "manifest.json" in httpx.get(bucket, trust_env=False).text
        assert [api.get("/users/space-fan0/recommendations")["model"] for api in (one, other)] == ["auto"] * 2
        assert len(other.get("/users/ann/inbox", n=100)["items"]) == 30
        one.patch(f"/items/{(first := other.top('space-fan0')[0])}", {"hidden": True})
        assert first not in other.top("space-fan0")

        slot = nodes[0].client.execute_command("CLUSTER", "KEYSLOT", keys.of_user("space-fan0", "log"))
        source = next(node for node in nodes if slot in node.slots)
        for _ in move_slot(slot, source, next(node for node in nodes if node is not source)):
            assert len(one.feedback("space-fan0")) == 23
        one.post("/feedback", {"user": "space-fan0", "item": "new", "event": "click"})
        assert other.get("/status")["feedback"] == 921

    assert "RECSYS_BROKER_URL" in Recsys(tmp_path, redis_url=nodes[0].url).run("worker", check=False)
