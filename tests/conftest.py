import contextlib
import os
from pathlib import Path

import httpx
import pytest
from fastapi.testclient import TestClient
from hypothesis import settings

from recsys_api.app import create_app
from recsys_service.service import open_service
from recsys_service.settings import Settings
from tests.publisher import Publisher
from tests.support import KEY, Api, RedisServer, free_port, invoke, train, two_tastes

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def public_data():
    """The folder of public data sets, which may not be redistributed and so is not part of the project."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public data sets are not in ../shared/data")
    return folder


@pytest.fixture(autouse=True)
def no_real_settings(monkeypatch):
    for name in [name for name in os.environ if name.upper().startswith("RECSYS_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("RECSYS_CONFIG", os.devnull)


@pytest.fixture(scope="session")
def shared_redis(tmp_path_factory):
    """A real server in cluster mode, which refuses any script or command whose keys are not in one slot."""
    with RedisServer(tmp_path_factory.mktemp("redis"), range(16384)) as server:
        server.wait_for_cluster()
        yield server


@pytest.fixture
def raw_redis(shared_redis):
    shared_redis.client.flushall()
    return shared_redis.client


@pytest.fixture
def open_another(shared_redis, raw_redis, tmp_path):
    """Opens the test's store as another process would, with any settings."""
    with contextlib.ExitStack() as stack:
        basics = {"data_dir": tmp_path / "data", "redis_url": shared_redis.url, "api_key": KEY, "rating_scale": "1..5"}
        basics["allowed_hosts"] = ["127.0.0.1", "localhost"]
        yield lambda **settings: stack.enter_context(open_service(Settings(**basics | settings)))


@pytest.fixture
def service(open_another):
    return open_another()


@pytest.fixture
def connect():
    with contextlib.ExitStack() as stack:
        yield lambda service: Api(stack.enter_context(TestClient(create_app(service))))


@pytest.fixture
def api(service, connect):
    return connect(service)


@pytest.fixture
def shop(service, api):
    """The API of a trained store that holds `two_tastes`."""
    items, feedback = two_tastes()
    api.post("/items", items)
    api.post("/feedback", feedback)
    train(service)
    return api


@pytest.fixture
def run(shared_redis, raw_redis, tmp_path):
    """Runs `recsys` on the test's store. Gives its output, or its message if it is not to succeed."""

    def run(*arguments, succeeds=True, **env):
        store = {"RECSYS_DATA_DIR": str(tmp_path / "data"), "RECSYS_REDIS_URL": shared_redis.url}
        result = invoke(arguments, store | {"RECSYS_TRAIN_SECONDS": "0"} | env)
        assert (result.exit_code == 0) == succeeds, result.output
        return result.stdout if succeeds else result.stderr

    return run


@pytest.fixture
def bucket(monkeypatch):
    from moto.server import ThreadedMotoServer  # slow to load

    (server := ThreadedMotoServer("127.0.0.1", port := free_port(), verbose=False)).start()
    httpx.put(url := f"http://127.0.0.1:{port}/models", trust_env=False).raise_for_status()
    given = {
        "ENDPOINT": f"http://127.0.0.1:{port}",
        "ALLOW_HTTP": "true",
        "ACCESS_KEY_ID": "a",
        "SECRET_ACCESS_KEY": "b",
    }
    for name, value in given.items():
        monkeypatch.setenv(f"AWS_{name}", value)
    yield url
    httpx.post(f"http://127.0.0.1:{port}/moto-api/reset", trust_env=False)  # its buckets outlive the server
    server.stop()


@pytest.fixture
def publisher():
    with Publisher() as server:
        yield server
