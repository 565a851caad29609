"""What the benchmarks share: a fresh service, a light HTTP client, and the table that they print."""

import contextlib
import http.client
import statistics
import tempfile
import time
from pathlib import Path

import orjson
import psutil
import redis

from recsys_service.service import open_service
from recsys_service.settings import Settings
from tests.support import KEY, Recsys, wait_for

SHORT_SECONDS = 2
IDLE_SECONDS = 4  # uvicorn closes a connection that has been idle for five, as during a slow peer's turn
_WITH_KEY = {"Authorization": f"Bearer {KEY}", "Content-Type": "application/json"}


class Client:
    """http.client on one connection: httpx would take longer than the calls that are being timed."""

    def __init__(self, port, host="127.0.0.1"):
        self._connection, self._last_used = http.client.HTTPConnection(host, port), time.monotonic()

    def send(self, method, route, body=None, headers=_WITH_KEY):
        reply, answer = self._ask(
            method, route, body if isinstance(body, bytes | None) else orjson.dumps(body), headers
        )
        assert reply.status < 300, (route, reply.status, answer[:300])
        return answer

    def cookie_from(self, route):
        reply, _ = self._ask("GET", route, None, {})
        return reply.headers["Set-Cookie"].partition(";")[0]

    def _ask(self, method, route, body, headers):
        if time.monotonic() - self._last_used > IDLE_SECONDS:
            self._connection.close()  # the request opens another
        self._connection.request(method, route, body, headers)
        reply = self._connection.getresponse()
        answer, self._last_used = reply.read(), time.monotonic()
        return reply, answer


@contextlib.contextmanager
def fresh_service(**settings):
    with tempfile.TemporaryDirectory() as folder, serving(recsys := Recsys(Path(folder), **settings)):
        yield recsys


@contextlib.contextmanager
def serving(recsys):
    with recsys.serving():
        wait_until_idle(recsys)
        yield


def wait_until_idle(recsys):
    """Processes go on loading and warming up after they answer."""

    def cpu_seconds():
        with contextlib.suppress(psutil.NoSuchProcess):
            return sum(sum(process.cpu_times()[:2]) for process in recsys.family())

    def is_idle():
        before = cpu_seconds()
        time.sleep(0.5)
        return before and 0 <= (cpu_seconds() or 0) - before < 0.04

    _wait(recsys, lambda: recsys.api.get("/status")["worker"] and is_idle())


def opened(recsys):
    """Its store in this process, which also keeps its Redis running."""
    return open_service(Settings(data_dir=recsys.folder / "data", api_key=KEY, redis_url=None))


def _wait(recsys, condition, pause=0.05):
    wait_for(lambda: recsys.process.poll() is not None or condition(), 3600, pause)
    assert recsys.process.poll() is None, recsys.output()


def train(recsys):
    job = recsys.api.post("/train")["job"]
    _wait(recsys, lambda: recsys.api.get(f"/jobs/{job}")["finished"])
    assert recsys.api.get(f"/jobs/{job}")["error"] is None
    settle(recsys)


def settle(recsys):
    client = Client(recsys.port)
    _wait(recsys, lambda: orjson.loads(client.send("GET", "/v1/status"))["backlog"] == 0, pause=0.02)


def own_redis(recsys):
    return redis.Redis(unix_socket_path=str(next((recsys.folder / "data/redis").glob("*.sock"))))


def redis_memory(recsys):
    with own_redis(recsys) as server:
        return server.info("memory")["used_memory"]


def redis_version():
    with tempfile.TemporaryDirectory() as folder, opened(recsys := Recsys(Path(folder))), own_redis(recsys) as server:
        about = server.info("server")
    name = about.get("server_name", "redis")
    return {name.title(): about[f"{name}_version"]}


def timed(work, *arguments):
    started = time.perf_counter()
    return work(*arguments), time.perf_counter() - started


def seconds(work, *arguments):
    return timed(work, *arguments)[1]


def timed_warm(work, *arguments):
    """Short work is done twice, since a first call may go mostly on loading code."""
    result, taken = timed(work, *arguments)
    return result, min(taken, seconds(work, *arguments)) if taken < SHORT_SECONDS else taken


def batched(rows, size):
    return [rows[start : start + size] for start in range(0, len(rows), size)]


def median_seconds(work, cases):
    return statistics.median(seconds(work, case) for case in cases)


def duration(seconds):
    return f"{seconds:.1f} s" if seconds >= 0.9995 else f"{seconds * 1000:.3g} ms"


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
