"""Calls, and trying them again."""

import json
import random
import time
from collections.abc import Mapping
from datetime import date, datetime
from decimal import Decimal
from typing import Any
from uuid import UUID

import httpx

_WORTH_RETRYING = {429, 502, 503, 504}
_NEVER_SENT = httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout
_FIRST_PAUSE, _LONGEST_PAUSE = 0.2, 10.0


class ApiError(Exception):
    """`status` is None if the service was not reached. After a 4xx, nothing of that call was written."""

    def __init__(self, message: str, status: int | None = None, errors: list[dict[str, Any]] | None = None) -> None:
        super().__init__(message)
        self.status, self.errors = status, errors or []


def encode(body: Any) -> bytes:
    def convert(value: Any) -> Any:
        if isinstance(value, datetime):
            return value.astimezone().isoformat()  # without a zone it is local, as it is everywhere in Python
        if isinstance(value, date | UUID):
            return str(value)
        if isinstance(value, Decimal):
            return int(value) if value == value.to_integral_value() else float(value)
        return value.tolist() if hasattr(value, "tolist") else list(value)  # numpy's numbers, and sets

    return json.dumps(body, default=convert, allow_nan=False).encode()


def as_plain(options: Mapping[str, Any]) -> Any:
    """Those that are set, in JSON's own types."""
    return json.loads(encode({name: value for name, value in options.items() if value is not None}))


def send(http: httpx.Client, method: str, path: str, body: bytes | None, query: Mapping[str, Any], retries: int) -> Any:
    """Only for calls that are safe to repeat, unless `retries` is 0."""
    attempt, parameters = 0, as_plain(query)
    may_have_worked = False
    while True:
        pause = _FIRST_PAUSE * 2**attempt * random.uniform(0.5, 1)
        try:
            reply = http.request(method, path, content=body, params=parameters)
        except httpx.TransportError as error:
            if attempt == retries:
                raise ApiError(f"the service can't be reached: {error!r}") from error
            may_have_worked |= not isinstance(error, _NEVER_SENT)
        else:
            if reply.is_success:
                return reply.json() if reply.content else None
            if reply.status_code == 404 and method.upper() == "DELETE" and may_have_worked:
                return None
            if reply.status_code not in _WORTH_RETRYING or attempt == retries:
                raise _refusal(reply)
            may_have_worked |= reply.is_server_error
            if (wish := reply.headers.get("retry-after", "")).isdecimal():
                pause = max(pause, int(wish))
        time.sleep(min(pause, _LONGEST_PAUSE))
        attempt += 1


def _refusal(reply: httpx.Response) -> ApiError:
    problem = reply.json() if reply.headers.get("content-type") == "application/problem+json" else {}
    return ApiError(problem.get("detail", reply.reason_phrase), reply.status_code, problem.get("errors"))
