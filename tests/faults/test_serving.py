"""The real processes in trouble. benchmarks/faults.py kills them."""

import errno
import shutil
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

from recsys.errors import Misconfigured
from recsys_cli.commands.roles import serving
from recsys_workers.broker import connect_workers
from tests.support import KEY, Recsys, RedisServer, free_port, wait_for

MOUNT = 'mount -t tmpfs -o size=48m tmpfs "$0" && exec "$@" >"$0/output" 2>&1'


class OnSmallDisk(Recsys):
    """Its data and its output are on a disk that only its own processes have mounted."""

    def command(self, *arguments):
        return ["unshare", "-Urm", "sh", "-c", MOUNT, str(self.folder), *super().command(*arguments)]

    def inside(self, name):
        return Path(f"/proc/{self.process.pid}/root{self.folder}", name)


def event(number):
    return {"user": "u", "item": "a", "event": "click", "id": f"{number}-{'x' * 100}"}


def try_to_write(api, row):
    status = api.http.post("/v1/feedback", json=row, headers={"Authorization": f"Bearer {KEY}"}).status_code
    assert status in (200, 503)
    return status == 200


def check_that_workers_work(api):
    api.put("/users/u/alerts/comets", {"query": "comet"})
    api.post("/items", {"id": "news", "title": "A comet"})
    wait_for(lambda: api.get("/users/u/inbox")["items"])


def fill(file):
    with file.open("wb", buffering=0) as filler, pytest.raises(OSError, match=f"Errno {errno.ENOSPC}"):
        list(map(filler.write, [bytes(1 << 20)] * 100))


def test_a_full_disk_refuses_writes_serves_reads_and_recovers(tmp_path):
    recsys = OnSmallDisk(tmp_path)
    if not shutil.which("unshare") or subprocess.run(recsys.command("--version"), capture_output=True).returncode:
        pytest.skip("a private mount namespace is not allowed here")
    with recsys.serving() as api:
        api.post("/feedback", event(0))
        [server] = [process for process in recsys.family() if process.name().endswith("-server")]
        recsys.process.send_signal(signal.SIGSTOP)  # so that the disk fills before the supervisor can see it coming
        try:
            fill(recsys.inside("filler"))
            taken = next(number for number in range(1, 100) if not try_to_write(api, event(number)))
        finally:
            recsys.process.send_signal(signal.SIGCONT)
        server.wait(30)
        wait_for(lambda: api.http.get("/readyz").is_success)
        wait_for(lambda: "disk is full" in api.post("/feedback", event(taken), status=503)["detail"])
        assert [row["id"] for row in api.feedback("u")] == [event(number)["id"] for number in range(taken)]
        assert api.top("somebody") == ["a"]

        recsys.inside("filler").unlink()
        wait_for(lambda: try_to_write(api, event(taken)))
        assert len(api.feedback("u")) == taken + 1
        check_that_workers_work(api)
    assert recsys.process.returncode == 0


def test_a_worker_that_starts_on_a_full_redis_works_once_there_is_room(tmp_path, open_another, connect):
    with RedisServer(tmp_path) as redis:
        connect_workers(service := open_another(redis_url=redis.url))
        (api := connect(service)).post("/feedback", event(0))
        redis.client.config_set("maxmemory", 1)
        recsys = Recsys(tmp_path, redis_url=redis.url)
        with subprocess.Popen(recsys.command("worker"), env=recsys.env, stderr=subprocess.PIPE, text=True) as worker:
            try:
                assert "maxmemory" in api.post("/feedback", event(1), status=503)["detail"]
                assert (len(api.feedback("u")), api.top("somebody")) == (1, ["a"])
                assert any("waiting for the broker" in line for line in worker.stderr)
                redis.client.config_set("maxmemory", 0)
                check_that_workers_work(api)
            finally:
                worker.kill()


def test_the_next_serve_waits_for_the_port_only_if_the_last_was_killed(tmp_path, monkeypatch):
    monkeypatch.setenv("RECSYS_DATA_DIR", str(tmp_path))
    with socket.create_server(address := ("127.0.0.1", free_port())) as old_api:
        monkeypatch.setattr(time, "sleep", lambda _: old_api.close())
        with pytest.raises(Misconfigured, match="can't listen"), serving(*address):
            pass
        (tmp_path / "serve.lock").write_text("4242")
        with serving(*address), pytest.raises(Misconfigured, match="already serving"), serving("127.0.0.1", 0):
            pass


FAILING_LATE = """
import threading
from celery import beat, signals
from recsys_cli.main import main
ready = threading.Event()
signals.worker_ready.connect(lambda **_: ready.set(), weak=False)
beat.Service.start = lambda _: ready.wait() / 0
main()
"""


def test_a_worker_fails_with_its_scheduler(tmp_path):
    command = [sys.executable, "-c", FAILING_LATE, "worker", "--scheduler"]
    ended = subprocess.run(command, env=Recsys(tmp_path).env, capture_output=True, text=True, timeout=60)
    assert (ended.returncode, "ZeroDivisionError" in ended.stderr) == (1, True)
