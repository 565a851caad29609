"""Reading what a request brings: its path's parameters, its query and its body."""

from typing import Any
from urllib.parse import parse_qsl, unquote

import pydantic_core
from fastapi import Request
from starlette.exceptions import HTTPException

from recsys.errors import InvalidInput
from recsys_service.callers import Caller
from recsys_service.fields import MAX_BATCH_BYTES, MAX_USER_BYTES, check_id


def path_parameters(request: Request) -> dict[str, Any]:
    given = {}
    for name, raw in request.path_params.items():
        try:
            given[name] = check_id(unquote(raw, errors="strict"))
        except ValueError as error:
            cause = "it is not percent-encoded UTF-8" if isinstance(error, UnicodeError) else str(error)
            raise InvalidInput(cause, field=name) from None
    return given


def query_parameters(query: bytes) -> dict[str, Any]:
    given: dict[str, list[str]] = {}
    try:
        for name, value in parse_qsl(query.decode(), errors="strict") if query else ():
            given.setdefault(name, []).append(value)
    except UnicodeError:
        raise InvalidInput("the query is not percent-encoded UTF-8") from None
    return {name: values if len(values) > 1 else values[0] for name, values in given.items()}


def header(request: Request, name: bytes) -> bytes:
    """By its name in lower case. Empty if there is none."""
    for own, value in request.scope["headers"]:
        if own == name:
            return bytes(value)
    return b""


async def read_body(request: Request, caller: Caller) -> bytes:
    most = MAX_BATCH_BYTES if caller.user is None else MAX_USER_BYTES
    body, announced, has_more = bytearray(), int(header(request, b"content-length") or 0), True
    while has_more and max(announced, len(body)) <= most:
        message = await request.receive()
        body += message.get("body", b"")
        has_more = message.get("more_body", False)
    if caller.user is not None:
        request.app.state.service.rates.charge(caller.user, len(body))
    if max(announced, len(body)) > most:
        raise HTTPException(413, f"a body is at most {most // 2**20} MB: send it in several batches")
    if message["type"] == "http.disconnect":
        raise HTTPException(400, "the body was cut short")
    return bytes(body)


def parse_json(body: bytes) -> Any:
    try:
        return pydantic_core.from_json(body.removeprefix(b"\xef\xbb\xbf") or b"{}", allow_inf_nan=False)
    except ValueError as error:
        raise InvalidInput(f"the body is not JSON: {error}") from None
