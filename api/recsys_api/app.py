"""The FastAPI application."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.openapi.utils import get_openapi
from starlette.exceptions import HTTPException

from recsys.errors import RecsysError
from recsys_api import web
from recsys_api.problems import as_problem
from recsys_api.routes import (
    alerts,
    clicks,
    delivery,
    feedback,
    feeds,
    health,
    interests,
    items,
    learned,
    lists,
    models,
    operations,
    search,
    sources,
    users,
)
from recsys_api.routing import Dispatch, KeyedRoute
from recsys_api.warming import kept_warm
from recsys_api.web.pages import error_page
from recsys_service.service import Service

_THREADS = 32
_LANE = 2  # threads for calls that mostly compute: more would only fight over the GIL


class _Application(FastAPI):
    def openapi(self) -> dict[str, Any]:
        if not self.openapi_schema:
            routes = [route.described() if isinstance(route, KeyedRoute) else route for route in self.routes]
            self.openapi_schema = get_openapi(
                title=self.title, version=self.version, summary=self.summary, routes=routes
            )
        return self.openapi_schema


def create_app(service: Service) -> FastAPI:
    @contextlib.asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        app.state.turns = asyncio.Lock()
        with (
            ThreadPoolExecutor(_THREADS) as app.state.threads,
            ThreadPoolExecutor(_LANE) as app.state.lane,
            service.recorder.flushing(),
        ):
            async with kept_warm(app):
                yield

    # Routes are tried in turn, so the busiest come first.
    parts = (
        lists,
        feedback,
        items,
        users,
        operations,
        health,
        sources,
        interests,
        feeds,
        search,
        models,
        clicks,
        alerts,
        delivery,
        learned,
    )
    routes = [route for part in parts for route in part.router.routes] + web.routes()
    app = _Application(
        title="recsys",
        version=version("recsys"),
        summary="Recommendations and personal filtering",
        routes=routes,
        lifespan=lifespan,
        docs_url=None,  # FastAPI's own loads from a CDN
        redoc_url=None,
        redirect_slashes=False,
        telemetry={"tracing": False, "metrics": False, "logs": False},  # a URL can hold a secret
    )
    app.state.service, app.state.key = service, service.settings.key().encode()
    app.add_middleware(Dispatch, routes)
    for kind in (RecsysError, HTTPException, RequestValidationError, Exception):
        app.add_exception_handler(kind, _on_error)
    return app


async def _on_error(request: Request, error: Exception) -> Response:
    is_browser = "text/html" in request.headers.get("accept", "") and not request.scope["path"].startswith("/v1/")
    return error_page(request, error) if is_browser else as_problem(error)
