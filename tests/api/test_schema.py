"""Calls made up from the OpenAPI page. Set EXAMPLES for a longer run."""

import os
import socket
from urllib.parse import quote

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode

EXAMPLES = int(os.environ.get("EXAMPLES", 3))
KNOWN = {"user": "space-fan0", "item": "space0", "name": "comets"}


@pytest.fixture
def reached(shared_redis, monkeypatch):
    """Made-up URLs must lead nowhere: every look-up and connection but the test's Redis is stopped, and listed."""
    tried, redis = [], ("127.0.0.1", shared_redis.port)

    def guard(owner, name, address_in):
        real = getattr(owner, name)

        def guarded(*arguments, **options):
            if (address := address_in(arguments)) != redis:
                tried.append(address)
                raise OSError("this test has no network")
            return real(*arguments, **options)

        monkeypatch.setattr(owner, name, guarded)

    for name in ("getaddrinfo", "gethostbyname", "gethostbyname_ex", "gethostbyaddr"):
        guard(socket, name, lambda arguments: arguments[:2])
    for name in ("connect", "connect_ex", "sendto"):
        guard(socket.socket, name, lambda arguments: arguments[-1])
    return tried


def send(api, case, known):
    """Through the test's own client, which runs the application in this process."""
    ids = {name: known.get(name, value) for name, value in (case.path_parameters or {}).items()}
    url = case.path.format_map({name: quote(str(value), safe="%") for name, value in ids.items()})
    made = case.as_transport_kwargs(base_url="http://testserver")
    body = {"json": made["json"]} if "json" in made else {"content": made.get("data") or None}
    headers = {"Authorization": f"Bearer {api.key}"}
    return api.http.request(case.method, url, params=made["params"], headers=headers, **body)


@pytest.mark.timeout(60 * EXAMPLES)
def test_no_call_ends_in_a_server_error_or_reaches_out(reached, service, shop):
    service.live.view()  # numpy and Hypothesis both call ast.parse, which Python 3.11 can fail at in two threads
    shop.put("/users/space-fan0/alerts/comets", {"query": "space"})
    schema, statuses = schemathesis.openapi.from_dict(shop.http.get("/openapi.json").json()), set()
    operations = [found.ok() for found in schema.get_all_operations()]
    for operation in sorted(operations, key=lambda one: (one.path.endswith("erase"), one.method == "delete")):
        modes = [GenerationMode.POSITIVE, GenerationMode.NEGATIVE]

        @settings(max_examples=EXAMPLES, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
        @given(st.one_of([operation.as_strategy(mode) for mode in modes]), st.sampled_from([KNOWN, {}]))
        def call(case, known):
            reply = send(shop, case, known)
            assert reply.status_code < 500, reply.text
            statuses.add(reply.status_code)

        call()
    assert {200, 204, 404, 422} <= statuses
    assert reached == []
