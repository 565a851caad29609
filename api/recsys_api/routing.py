"""How a request becomes a call: who asks, whether they may, and what they sent.

A route's function declares what it takes, and FastAPI makes the OpenAPI page from that:

- `call: Call`, for the service and the caller;
- an `Id` for each parameter in the path;
- `query: Annotated[SomeModel, Query()]` and `body: Annotated[SomeType, Body()]`, or `file` for a body's bytes.

FastAPI's own binding checks field by field and costs more than making a list does, so here the query and the body
are each checked by one call to pydantic, in the same thread as the function.
"""

import asyncio
import hmac
import time
import typing
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from typing import Annotated, Any, TypeVar

import orjson
from fastapi import Body, Depends, Request, Response
from fastapi.routing import APIRoute
from fastapi.security import HTTPBearer
from pydantic import BaseModel, BeforeValidator, Field, TypeAdapter, ValidationError
from starlette.exceptions import HTTPException
from starlette.routing import BaseRoute, Route, request_response
from starlette.types import ASGIApp, Receive, Scope, Send

from recsys.errors import InvalidInput, RecsysError, Unavailable
from recsys_api.incoming import header, parse_json, path_parameters, query_parameters, read_body
from recsys_api.metrics import observe
from recsys_api.pace import Pace
from recsys_api.problems import MEDIA_TYPE, Problem, as_problem
from recsys_profiles.attempts import Attempts
from recsys_profiles.tokens import TOKEN
from recsys_service.callers import OPERATOR, Caller
from recsys_service.fields import MAX_BATCH_ROWS
from recsys_service.service import Service

Row = TypeVar("Row")
Result = TypeVar("Result")
Endpoint = TypeVar("Endpoint", bound=Callable[..., Any])


@dataclass(frozen=True)
class Context:
    service: Service
    caller: Caller
    request: Request

    @property
    def base_url(self) -> str:
        return base_url(self.request)


def base_url(request: Request) -> str:
    """Where users reach the service."""
    return str(request.app.state.service.settings.public_url or request.base_url).rstrip("/")


def _rows(body: Any) -> Any:
    if isinstance(body, list) and len(body) > MAX_BATCH_ROWS:
        raise ValueError(f"a batch has at most {MAX_BATCH_ROWS:,} rows, and this one has {len(body):,}")
    return body if isinstance(body, list) else [body]


Call = Annotated[Context, Depends(HTTPBearer(description="The service's key, or a user's token"))]
Batch = Annotated[list[Row], Field(description="A list, or just one"), BeforeValidator(_rows), Body()]

_OPEN_TO_TOKENS: set[Callable[..., Any]] = set()
_USUALLY_QUICK: set[Callable[..., Any]] = set()
_QUICK_BYTES = 2000
_USUAL_QUERY_BYTES = 100
_PROBLEM = {"model": Problem, "content": {MEDIA_TYPE: {}}}


def open_to_tokens(endpoint: Endpoint) -> Endpoint:
    """Let a user's token call this route: for that user alone, if the path names one. Others need the key."""
    _OPEN_TO_TOKENS.add(endpoint)
    return endpoint


def usually_quick(endpoint: Endpoint) -> Endpoint:
    """Run small calls of this route on the event loop, for as long as they prove quick.

    Handing a call to a thread and back takes a quarter of a millisecond, which is as long as these calls take. With a
    slow disk or a distant Redis they go to threads, as all others do, and with a large catalogue to a narrow lane.
    A call that Redis keeps waiting starts again in a thread, so it must be safe to repeat: see `Attempts`.
    """
    _USUALLY_QUICK.add(endpoint)
    return endpoint


class OwnRoute(Route):
    """One that needs nothing of the layers that FastAPI puts around a route."""

    def __init__(self, method: str, path: str, endpoint: Callable[..., Any]) -> None:
        super().__init__(path, endpoint, methods=[method])
        self.app, self.method, self._pace = request_response(self.answer), method, Pace()

    async def answer(self, request: Request) -> Response:
        started = time.perf_counter()
        response = await self.respond(request)
        observe(request.method, self.path, response.status_code, time.perf_counter() - started)
        return response

    async def respond(self, request: Request) -> Response:
        raise NotImplementedError

    @property
    def is_usually_quick(self) -> bool:
        return self.endpoint in _USUALLY_QUICK


class Calls:
    """Routes under /v1, declared as on an `APIRouter`."""

    def __init__(self, tag: str) -> None:
        self.routes: list[BaseRoute] = []
        self.get, self.post, self.put, self.patch, self.delete = (
            partial(self._declare, tag, method) for method in ("GET", "POST", "PUT", "PATCH", "DELETE")
        )

    def _declare(self, tag: str, method: str, path: str, **options: Any) -> Callable[[Endpoint], Endpoint]:
        def add(endpoint: Endpoint) -> Endpoint:
            self.routes.append(KeyedRoute(method, "/v1" + path, endpoint, options | {"tags": [tag]}))
            return endpoint

        return add


class KeyedRoute(OwnRoute):
    def __init__(self, method: str, path: str, endpoint: Callable[..., Any], options: dict[str, Any]) -> None:
        super().__init__(method, path, endpoint)
        self._options, self._hints = options, typing.get_type_hints(endpoint, include_extras=True)
        self._query = typing.get_args(self._hints["query"])[0] if "query" in self._hints else None
        self._takes_body, self._takes_file = "body" in self._hints, "file" in self._hints

    def described(self) -> APIRoute:
        """For the OpenAPI page. Making these is slow, and most processes are never asked for it."""
        problems: dict[int | str, Any] = {"4XX": _PROBLEM, 503: _PROBLEM}
        return APIRoute(self.path, self.endpoint, methods=[self.method], responses=problems, **self._options)

    @cached_property
    def _body(self) -> TypeAdapter[Any]:
        return TypeAdapter(self._hints["body"])

    async def respond(self, request: Request) -> Response:
        state, query = request.app.state, request.scope["query_string"]
        service: Service = state["service"]
        try:
            scheme, _, secret = header(request, b"authorization").partition(b" ")
            secret = secret.strip() if scheme.lower() == b"bearer" else b""
            caller = OPERATOR
            if not hmac.compare_digest(secret, state["key"]):
                caller = await in_thread(request, _token_holder, service, secret.decode("latin-1"))
            arguments = path_parameters(request)
            if self.endpoint not in _OPEN_TO_TOKENS:
                caller.must_be_operator("this call")
            elif "user" in arguments:
                caller.must_speak_for(arguments["user"])
            body = await read_body(request, caller) if self._takes_body or self._takes_file else b""
            if caller.user is not None:
                service.rates.charge(caller.user, len(query))
            work = partial(self._call, Context(service, caller, request), arguments, query, body)
            is_small = self.is_usually_quick and len(body) < _QUICK_BYTES
            return await (run_small(request, self._pace, work, caller) if is_small else in_thread(request, work))
        except (RecsysError, ValidationError, HTTPException) as error:
            return as_problem(error)

    def _call(self, call: Context, arguments: dict[str, Any], query: bytes, body: bytes) -> Response:
        if self._query:
            check = _checked_lately if len(query) <= _USUAL_QUERY_BYTES else _checked
            arguments["query"] = check(self._query, query)
        elif given := query_parameters(query):
            raise InvalidInput("this call takes no query parameters", field=next(iter(given)))
        if self._takes_body:
            arguments["body"] = self._body.validate_python(parse_json(body))
        if self._takes_file:
            arguments["file"] = body
        result = self.endpoint(call, **arguments)
        if result is None:
            return Response(status_code=204)
        if isinstance(result, Response):
            return result
        return Response(orjson.dumps(result), self._options.get("status_code", 200), media_type="application/json")


class Dispatch:
    """Has routes match the raw path: decoded first, the user `bob%2Ffeedback%2F7` would reach one of bob's routes.

    Our own routes are answered from here.
    """

    def __init__(self, app: ASGIApp, routes: Sequence[BaseRoute]) -> None:
        self._app = app
        self._by_start: dict[tuple[str, str], list[OwnRoute]] = {}
        for route in routes:
            if isinstance(route, OwnRoute):
                self._by_start.setdefault((route.method, route.path.split("/")[1]), []).append(route)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            scope["path"] = scope["raw_path"].decode("latin-1")
            for route in self._by_start.get((scope["method"], scope["path"][1:].partition("/")[0]), ()):
                if found := route.path_regex.match(scope["path"]):
                    scope["path_params"] = found.groupdict()
                    response = await route.answer(Request(scope, receive))
                    await response(scope, receive, send)
                    return
        await self._app(scope, receive, send)


async def run_small(request: Request, pace: Pace, work: Callable[[], Response], caller: Caller | None) -> Response:
    """Do the work of a route that is `usually_quick`. The `caller` is None if the work itself finds out who that is."""
    attempts = Attempts()
    hurried = partial(attempts.run, work, hurried=True)
    in_lane = partial(asyncio.get_running_loop().run_in_executor, request.app.state.lane)
    try:
        if pace.is_quick and pace.calls_in_lane:
            await in_lane(lambda: None)  # they came first, and a busy loop would leave them little of the GIL
        if pace.is_quick:
            # One call to a round of the loop, in order of arrival. Else one that just misses a round waits for two.
            async with request.app.state.turns:
                await asyncio.sleep(0)
                if pace.is_quick:
                    return pace.on_loop(hurried)
        if not pace.is_barred and caller == OPERATOR:  # one user's costly calls must not fill the lane
            with pace.using_lane():
                return await in_lane(pace.in_thread, hurried)
    except Unavailable:
        return await in_thread(request, attempts.run, work)
    return await in_thread(request, pace.in_thread, work)


def in_thread(request: Request, work: Callable[..., Result], *arguments: Any) -> Awaitable[Result]:
    return asyncio.get_running_loop().run_in_executor(request.app.state.threads, work, *arguments)


def _checked(kind: type[BaseModel], query: bytes) -> BaseModel:
    return kind.model_validate(query_parameters(query))


_checked_lately = lru_cache(maxsize=256)(_checked)  # a site sends the same few queries, and no route changes its own


def _token_holder(service: Service, token: str) -> Caller:
    if user := service.store.tokens.owner(token, TOKEN):
        service.rates.admit(user)
        return Caller(user)
    cause = "the key or token is not valid" if token else "send the key or a token as `Authorization: Bearer KEY`"
    raise HTTPException(401, cause, {"WWW-Authenticate": "Bearer"})
