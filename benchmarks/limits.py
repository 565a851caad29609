"""The worst input just below each limit, each in a process of its own under a cap on memory and processor time.

    python -m benchmarks.limits [CASE ...]

It has no worker, so no source is polled.
"""

import os
import random
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from fastapi.testclient import TestClient

from recsys_api.app import create_app
from recsys_service.alerts.routing import route_pending
from recsys_service.service import open_service
from recsys_service.settings import Settings

ADDRESS_SPACE = 4 * 2**30
PROCESSOR_SECONDS = 60

Calls = Iterator[tuple[str, str, Any, int]]  # the method, the route, the body and the right status
_RANDOM = random.Random(0)
_ANN = "/users/ann"


def _chinese(length: int) -> str:
    return "".join(map(chr, _RANDOM.choices(range(0x4E00, 0x9FA0), k=length)))


def _read(*items: dict[str, Any], query: str = "aa*") -> Calls:
    """Items on their way through alerts, lists and search."""
    yield "PUT", f"{_ANN}/alerts/a", {"query": query}, 200
    yield "POST", "/items", list(items), 200
    yield "POST", "/feedback", {"user": "ann", "item": items[0]["id"], "rating": 5}, 200
    yield "GET", f"{_ANN}/recommendations?explain=true", None, 200
    yield "POST", f"{_ANN}/preview", {"query": query}, 200
    yield "GET", f"{_ANN}/inbox", None, 200


def _text(text: str, query: str = "aa*", field: str = "text") -> Calls:
    return _read({"id": "long", field: text[:2_000_000]}, query=query)


def _wrong(route: str, start: bytes, part: bytes, end: bytes) -> Calls:
    yield "POST", route, start + (part + b",") * ((2**25 - 100) // (len(part) + 1)) + part + end, 422


def _unknown_fields() -> Calls:
    yield "POST", "/feedback", ("{" + ",".join(f'"{n:x}":0' for n in range(2_900_000)) + "}").encode(), 422


def _feedback() -> Calls:
    yield "POST", "/feedback", [{"user": "ann", "item": f"{n:01000}", "rating": 5} for n in range(10_000)], 200
    yield "POST", f"{_ANN}/rank", {"items": [f"{n:01000}" for n in range(10_000)]}, 200
    yield "GET", f"{_ANN}/recommendations?n=1000&seen=include&diversity=1&explain=true", None, 200


def _alerts() -> Calls:
    yield "POST", "/alerts", [{"user": "ann", "name": n, "query": f"NOT w{n}"} for n in range(4999)], 200
    yield from _read(*({"id": n, "text": "aardvark"} for n in range(100)))


def _sources() -> Calls:
    yield "POST", f"{_ANN}/subscriptions", [{"url": f"http://127.0.0.1/{n}"} for n in range(5000)], 200
    yield from _read({"id": "a"})


def _filter() -> Calls:
    yield "POST", "/items", [{"id": n, "attributes": {"a": list(range(5000))}} for n in range(100)], 200
    yield "POST", "/recommendations", {"filter": "(" * 19 + " OR ".join(["a>1"] * 270) + ")" * 19}, 200


CASES: dict[str, Callable[[], Calls]] = {
    "chinese": lambda: _text(text := _chinese(2_000_000), text[-2:]),
    "distinct-words": lambda: _text(" ".join(f"aa{n:x}" for n in range(300_000))),
    "one-word": lambda: _text("a" * 2_000_000),
    "accents": lambda: _text("aa" + "\u0301\u0316" * 1_000_000),
    "ligatures": lambda: _text("aa " + "\ufdfa" * 2_000_000),
    "nested-html": lambda: _text("<div>aa" * 300_000, field="html"),
    "loose-phrase": lambda: _text("aa " * 700_000, '"' + "aa " * 49 + 'bb"~100 OR "' + "aa " * 50 + '"~100'),
    "many-prefixes": lambda: _text("aa ab " * 400_000, "(aa " * 19 + "aa* " * 980 + ")" * 19),
    "many-tags": lambda: _read(*({"id": n, "tags": [f"{n}-{m}" for m in range(5000)]} for n in range(500))),
    "empty-rows": lambda: _wrong("/feedback", b"[", b"{}", b"]"),
    "wrong-values": lambda: _wrong("/items", b'{"id":"a","tags":[', b"[]", b"]}"),
    "wrong-rows": lambda: _wrong("/recommendations", b'{"feedback":[', b"{}", b"]}"),
    "unknown-fields": _unknown_fields,
    "feedback": _feedback,
    "alerts": _alerts,
    "sources": _sources,
    "filter": _filter,
}


def _settings(folder: Path) -> Settings:
    return Settings(data_dir=folder, api_key="key")


def run(case: str, folder: Path) -> None:
    with open_service(_settings(folder)) as service, TestClient(create_app(service)) as http:
        resource.setrlimit(resource.RLIMIT_AS, (ADDRESS_SPACE, ADDRESS_SPACE))
        resource.setrlimit(resource.RLIMIT_CPU, (PROCESSOR_SECONDS, PROCESSOR_SECONDS))
        steps = []
        for method, route, body, status in CASES[case]():
            started, sent = time.process_time(), {"content" if isinstance(body, bytes) else "json": body}
            reply = http.request(method, "/v1" + route, headers={"Authorization": "Bearer key"}, **sent)
            if reply.status_code != status:
                sys.exit(f"{case}: {route} answered {reply.status_code}: {reply.text[:300]}")
            route_pending(service)
            steps.append(f"{time.process_time() - started:.1f}")
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
        print(f"{case}: {peak:,} MB at most; seconds of each call: {', '.join(steps)}")


def main(cases: list[str]) -> None:
    for name in [name for name in os.environ if name.upper().startswith("RECSYS_")]:
        del os.environ[name]  # or it could write to a real store
    failed = []
    for case in cases or CASES:
        # Redis is started here, so that it is outside the caps and is stopped whatever becomes of the case.
        with tempfile.TemporaryDirectory() as folder, open_service(_settings(Path(folder))):
            command = [sys.executable, "-m", "benchmarks.limits", "--in", folder, case]
            # Each thread's own arena would take address space that it never uses.
            if subprocess.run(command, env=os.environ | {"MALLOC_ARENA_MAX": "2"}).returncode:
                failed.append(case)
    sys.exit(f"failed: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--in"]:
        run(sys.argv[3], Path(sys.argv[2]))
    else:
        main(sys.argv[1:])
