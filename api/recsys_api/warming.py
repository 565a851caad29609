"""The thread that keeps the process warm. Its trial lists take the whole way that a request does."""

import asyncio
import contextlib
import threading
from collections.abc import AsyncIterator
from urllib.parse import quote

from fastapi import FastAPI, Request

from recsys_api.routes import lists
from recsys_api.routing import KeyedRoute
from recsys_service.warming import keep_warm


@contextlib.asynccontextmanager
async def kept_warm(app: FastAPI) -> AsyncIterator[None]:
    route = next(one for one in app.routes if isinstance(one, KeyedRoute) and one.endpoint is lists.recommend)
    loop, stopping, asking = asyncio.get_running_loop(), threading.Event(), threading.Lock()
    scope = {"type": "http", "app": app, "headers": [(b"authorization", b"Bearer " + app.state.key)]}

    def ask_for_list(user: str) -> None:
        """It counts neither as shown nor in the metrics."""
        request = Request(scope | {"path_params": {"user": quote(user)}, "query_string": b"record=false"})
        with asking:
            if not stopping.is_set():
                asyncio.run_coroutine_threadsafe(route.respond(request), loop).result()

    threading.Thread(target=keep_warm, args=(app.state.service, ask_for_list, stopping), daemon=True).start()
    yield
    stopping.set()
    await asyncio.to_thread(asking.acquire)  # the loop must outlast a list that is under way
    asking.release()
