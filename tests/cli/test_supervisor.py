import contextlib
import json
import os
import signal
import subprocess
import sys

import psutil
import pytest
import redis

from recsys.errors import Misconfigured
from recsys_cli import supervisor
from recsys_cli.supervisor import only_server, supervise
from recsys_profiles.embedded import EmbeddedRedis
from recsys_service.lifeline import start_child
from tests.support import has_ended, wait_for

# Starts a child that ignores SIGTERM, then appends both process ids to a file.
ROLE = """
import os, pathlib, signal, subprocess, sys, time
from recsys_service.lifeline import exit_with_parent
exit_with_parent(grace_seconds=0.3)
signal.signal(signal.SIGTERM, signal.SIG_IGN)
child = subprocess.Popen(["sleep", "60"])
def stop(*_):
    pathlib.Path(sys.argv[1] + ".stopped").touch()
    sys.exit()
if "polite" in sys.argv[1].rpartition("/")[2]:
    signal.signal(signal.SIGTERM, stop)
with open(sys.argv[1], "a") as file:
    print(os.getpid(), child.pid, file=file)
time.sleep(60)
"""
# Attaches to the embedded Redis, and takes a while to die, since the kernel frees memory before it frees locks.
TRAINING = """
import mmap, pathlib, sys, time
from recsys_profiles.embedded import EmbeddedRedis
with EmbeddedRedis(folder := pathlib.Path(sys.argv[1])):
    memory = mmap.mmap(-1, 2**28, mmap.MAP_SHARED | getattr(mmap, "MAP_POPULATE", 0))
    (folder / "training").touch()
    time.sleep(60)
"""
SUPERVISOR = """
import json, os, signal, sys
from recsys_cli import supervisor
signal.signal(signal.SIGHUP, signal.SIG_DFL)
supervisor.STOP_SECONDS, supervisor.DYING_SECONDS = 0.5, 0.1
supervisor.supervise(json.loads(sys.argv[1]), os.environ, each_round=lambda: None)
"""


def role(file):
    return [sys.executable, "-c", ROLE, str(file)]


def process_ids(file):
    return [int(word) for word in file.read_text().split()] if file.exists() else []


@contextlib.contextmanager
def supervising(*files):
    command = [sys.executable, "-c", SUPERVISOR, json.dumps({file.name: role(file) for file in files})]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            wait_for(lambda: all(map(process_ids, files)))
            yield process
        finally:
            process.terminate()


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGKILL])
def test_nothing_outlives_the_supervisor(tmp_path, number):
    polite, stubborn = tmp_path / "polite", tmp_path / "stubborn"
    with supervising(polite, stubborn) as process:
        process.send_signal(number)
        assert process.wait() == (-number if number == signal.SIGKILL else 0)
        wait_for(lambda: all(map(has_ended, process_ids(polite) + process_ids(stubborn))))
    assert (tmp_path / "polite.stopped").exists()


def test_redis_does_not_outlive_a_service_that_is_stopped_during_a_training(tmp_path):
    def stop_once_it_trains():
        if (tmp_path / "training").exists():
            signal.raise_signal(signal.SIGTERM)

    worker = ["sh", "-c", '"$@" & wait', "sh", sys.executable, "-c", TRAINING, str(tmp_path)]
    with EmbeddedRedis(tmp_path) as embedded:
        with redis.Redis.from_url(embedded.url) as client:
            server = psutil.Process(client.info()["process_id"])
        supervise({"worker": worker}, os.environ, each_round=stop_once_it_trains)
    if not has_ended(server):
        server.kill()
        pytest.fail("Redis is still running")


def test_a_killed_role_comes_back_every_time_without_its_old_children(tmp_path):
    victim, bystander = tmp_path / "polite-victim", tmp_path / "polite-bystander"
    with supervising(victim, bystander) as process:
        for _ in range(supervisor.FALSE_STARTS):
            *_, leader, child = process_ids(victim)
            os.kill(leader, signal.SIGKILL)
            wait_for(lambda child=child: process_ids(victim)[-1] != child and has_ended(child))
        process.terminate()
        assert process.stderr.read().count("The polite-victim stopped (signal 9)") == supervisor.FALSE_STARTS
    assert len(process_ids(bystander)) == 2


@pytest.mark.parametrize(("command", "cause"), [(["sh", "-c", "exit 3"], "exit status 3"), (["/missing"], "/missing")])
def test_a_role_that_cannot_start_stops_the_rest(tmp_path, command, cause):
    other = tmp_path / "polite"
    with pytest.raises(Misconfigured, match=f"The api can't start.*{cause}"):
        supervise(
            {"worker": role(other), "api": command}, os.environ, each_round=lambda: wait_for(lambda: process_ids(other))
        )
    wait_for(lambda: all(map(has_ended, process_ids(other))))


def test_a_role_that_once_ran_properly_is_never_given_up(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(supervisor, "STEADY_SECONDS", 0.3)
    monkeypatch.setattr(supervisor, "ROUND_SECONDS", 0.02)

    def stop_after_six():
        if len(caplog.records) == 6:
            signal.raise_signal(signal.SIGTERM)

    command = ["sh", "-c", 'test -e "$FLAG" || { touch "$FLAG"; sleep 0.4; }; exit 1']
    supervise({"api": command}, os.environ | {"FLAG": str(tmp_path / "ran")}, each_round=stop_after_six)
    assert caplog.records[-1].args[-1] > caplog.records[0].args[-1] == 0


def test_a_signal_cuts_a_long_round_short():
    before, steps = signal.getsignal(signal.SIGTERM), []

    def long_round():
        steps.append("begun")
        signal.raise_signal(signal.SIGTERM)
        steps.append("finished")

    supervise({}, {}, each_round=long_round)
    assert steps == ["begun"]
    assert signal.getsignal(signal.SIGTERM) == before


def test_a_lifeline_leaks_no_descriptor_and_is_not_passed_on():
    code = "import os, recsys_service.lifeline as it; it.exit_with_parent(); print(it.VARIABLE in os.environ)"
    before = psutil.Process().num_fds()
    child = start_child([sys.executable, "-c", code], os.environ, stdout=subprocess.PIPE, text=True)
    assert child.communicate()[0] == "False\n"
    del child
    assert psutil.Process().num_fds() <= before


def test_a_second_server_on_one_folder_is_refused(tmp_path):
    for _ in range(2):
        refused = pytest.raises(Misconfigured, match=rf"already serving .*\(process {os.getpid()}\)")
        with only_server(tmp_path / "data"), refused, only_server(tmp_path / "data"):
            pass
