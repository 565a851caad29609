import os
import shutil
import signal
import stat
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
import redis

from recsys.errors import Misconfigured
from recsys_profiles import embedded
from recsys_profiles.embedded import EmbeddedRedis
from recsys_profiles.server_choice import Release
from tests.support import has_ended

CLIENT = """
import pathlib, sys
from recsys_profiles.embedded import EmbeddedRedis
with EmbeddedRedis(pathlib.Path(sys.argv[1])):
    print("in", flush=True)
    sys.stdin.read()
"""


@pytest.fixture
def programs(tmp_path_factory, monkeypatch):
    """An empty folder that is the whole of PATH."""
    folder = tmp_path_factory.mktemp("bin")
    monkeypatch.setenv("PATH", str(folder))
    return folder


@pytest.fixture(params=["on PATH", "bundled"])
def either_server(request):
    if request.param == "bundled":
        request.getfixturevalue("programs")
    elif not (shutil.which("redis-server") or shutil.which("valkey-server")):
        pytest.skip("there is no redis-server or valkey-server on PATH")


def ask(server, *command):
    with redis.Redis.from_url(server.url, decode_responses=True) as client:
        return client.execute_command(*command)


def process_of(server):
    return psutil.Process(ask(server, "INFO")["process_id"])


def start_client(folder):
    command = [sys.executable, "-c", CLIENT, folder]
    client = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True)
    assert client.stdout.readline() == b"in\n"
    return client


def install(programs, banner, otherwise):
    program = programs / "redis-server"
    program.write_text(f'#!/bin/sh\nif [ "$1" = --version ]; then echo "{banner}"; else {otherwise}; fi\n')
    program.chmod(0o700)


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.mark.usefixtures("either_server")
def test_the_server_is_durable_and_private(tmp_path):
    with EmbeddedRedis(tmp_path / "data") as server, redis.Redis.from_url(server.url, decode_responses=True) as client:
        settings = client.config_get("*")
        assert (settings["appendonly"], settings["appendfsync"]) == ("yes", "always")
        assert settings["maxmemory-policy"] == "noeviction"
        assert process_of(server).net_connections("inet") == []
        assert mode(server.socket) == 0o600
        assert {mode(path) for path in tmp_path.rglob("*") if path.is_dir()} == {0o700}
        assert {mode(path) for path in tmp_path.rglob("*") if path.is_file()} == {0o600}


@pytest.mark.parametrize("name", ["""a b'c"d%20?#é\\""", "long" * 40])
def test_any_folder_name_works(tmp_path, name):
    with EmbeddedRedis(tmp_path / name) as first, EmbeddedRedis(tmp_path / name) as second:
        ask(first, "SET", "key", "kept")
        assert ask(second, "GET", "key") == "kept"
        assert mode(first.socket.parent.parent) == 0o700
    assert not first.socket.exists()
    assert first.socket.is_relative_to(tmp_path) or not first.socket.parent.parent.exists()


def test_the_last_to_leave_stops_the_server_whoever_started_it(tmp_path):
    with start_client(tmp_path) as starter, EmbeddedRedis(tmp_path) as server:
        process = process_of(server)
        starter.communicate()
        assert process_of(server) == process
    psutil.wait_procs([process], timeout=0.1)
    assert has_ended(process)
    assert "ready to exit" in (server.folder / "server.log").read_text()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_signal_to_one_command_leaves_the_server_to_the_others(tmp_path, number):
    with start_client(tmp_path) as starter, EmbeddedRedis(tmp_path) as server:
        process = process_of(server)
        os.killpg(starter.pid, number)
        starter.wait()
        assert process_of(server) == process


def test_an_orphan_is_adopted(tmp_path):
    with start_client(tmp_path) as starter:
        [orphan] = psutil.Process(starter.pid).children()
        starter.kill()
    with EmbeddedRedis(tmp_path) as server:
        assert process_of(server) == orphan
    assert not server.socket.exists()


@pytest.mark.usefixtures("either_server")
def test_a_killed_server_comes_back_with_its_data(tmp_path):
    with EmbeddedRedis(tmp_path) as server:
        ask(server, "SET", "key", "kept")
        assert not server.ensure_running()
        process = process_of(server)
        process.kill()
        process.wait(10)
        assert server.ensure_running()
        assert ask(server, "GET", "key") == "kept"


def test_clients_that_come_and_go_at_once_lose_no_write(tmp_path):
    def count(_):
        with EmbeddedRedis(tmp_path) as server:
            return ask(server, "INCR", "count")

    with ThreadPoolExecutor(4) as pool:
        assert sorted(pool.map(count, range(24))) == list(range(1, 25))


def test_all_wait_for_one_server_while_it_loads(tmp_path, monkeypatch):
    with EmbeddedRedis(tmp_path) as server, redis.Redis.from_url(server.url) as client:
        batch = client.pipeline(transaction=False)
        for number in range(3000):
            batch.set(number, "")
        batch.execute()
    monkeypatch.setitem(embedded.SERVER_SETTINGS, "key-load-delay", "100")
    servers = [EmbeddedRedis(tmp_path) for _ in range(3)]
    try:
        with ThreadPoolExecutor(3) as pool:
            seen = set(pool.map(lambda server: (ask(server.__enter__(), "DBSIZE"), process_of(server)), servers))
    finally:
        for server in servers:
            server.__exit__()
    assert [size for size, _ in seen] == [3000]


@pytest.mark.usefixtures("either_server")
@pytest.mark.parametrize(
    "tail",
    [
        b"*3\r\n$3\r\nSET\r\n$3\r\nke",
        b"*1\r\n$5\r\nMULTI\r\n*2\r\n$3\r\nDEL\r\n$3\r\nkey\r\n",
        b"*3\r\n" + bytes(70000),
    ],
    ids=["command", "transaction", "zeros"],
)
def test_a_torn_tail_is_mended(tmp_path, tail):
    with EmbeddedRedis(tmp_path) as server:
        ask(server, "SET", "key", "kept\0")
    [journal] = tmp_path.rglob("*.incr.aof")
    journal.write_bytes(journal.read_bytes() + tail)
    with EmbeddedRedis(tmp_path) as server:
        assert ask(server, "GET", "key") == "kept\0"


@pytest.mark.usefixtures("either_server")
def test_damage_in_the_middle_is_reported_and_left_alone(tmp_path):
    with EmbeddedRedis(tmp_path) as server:
        ask(server, "SET", "key", "kept")
    [journal] = tmp_path.rglob("*.incr.aof")
    damaged = b"noise\r\n" + journal.read_bytes()
    journal.write_bytes(damaged)
    with pytest.raises(Misconfigured, match="Bad file format"), EmbeddedRedis(tmp_path):
        pass
    assert journal.read_bytes() == damaged


def test_a_folder_keeps_to_a_server_that_can_read_it(tmp_path, programs):
    with EmbeddedRedis(tmp_path) as server:
        ask(server, "SET", "key", "kept")
    install(programs, "Redis server v=8.2.1", "exit 1")
    with EmbeddedRedis(tmp_path) as server:
        assert ask(server, "GET", "key") == "kept"
    (server.folder / "server.txt").write_text("Redis 8.4\n")
    with pytest.raises(Misconfigured, match=r"by Redis 8\.4.*found: Redis 8\.2.*export"), EmbeddedRedis(tmp_path):
        pass


def test_a_server_on_path_comes_first_unless_it_is_too_old(tmp_path, programs):
    install(programs, "Redis server v=7.0.0", "echo out of luck; exit 1")
    with pytest.raises(Misconfigured, match="out of luck"), EmbeddedRedis(tmp_path):
        pass
    install(programs, "Redis server v=6.2.14", "exit 1")
    with EmbeddedRedis(tmp_path) as server:
        assert ask(server, "INFO")["server_name"] == "valkey"


@pytest.mark.parametrize(
    ("reader", "writer", "reads"),
    [
        (("Redis", (7, 2)), ("Redis", (7, 0)), True),
        (("Redis", (7, 0)), ("Redis", (7, 2)), False),
        (("Valkey", (9, 1)), ("Redis", (7, 2)), True),
        (("Valkey", (9, 1)), ("Redis", (7, 4)), False),
        (("Redis", (10, 0)), ("Valkey", (9, 0)), False),
    ],
)
def test_which_server_reads_whose_files(reader, writer, reads):
    assert Release(*reader).reads_files_of(Release(*writer)) == reads


def test_a_data_folder_that_is_a_file_is_named(tmp_path):
    (tmp_path / "data").touch()
    with pytest.raises(Misconfigured, match="data can't be used"), EmbeddedRedis(tmp_path / "data"):
        pass


def test_importing_loads_no_client_library():
    code = "import sys, recsys_profiles.embedded; print(sorted({'redis', 'valkey', 'numpy'} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"


def test_data_outlives_the_removal_of_redis_from_path(tmp_path, request):
    with EmbeddedRedis(tmp_path) as server:
        if not (server.folder / "server.txt").read_text().startswith(("Redis 7.0", "Redis 7.2")):
            pytest.skip("the server on PATH is not a Redis whose files Valkey reads")
        ask(server, "XADD", "stream", "1-1", "field", "kept")
        ask(server, "BGREWRITEAOF")
        while ask(server, "INFO")["aof_rewrite_in_progress"]:
            time.sleep(0.01)
    request.getfixturevalue("programs")
    with EmbeddedRedis(tmp_path) as server:
        assert ask(server, "XRANGE", "stream", "-", "+") == [("1-1", {"field": "kept"})]
    assert (server.folder / "server.txt").read_text().startswith("Valkey")
