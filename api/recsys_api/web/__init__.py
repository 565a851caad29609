"""The reader, the console, and the API's reference."""

from starlette.routing import BaseRoute, Mount
from starlette.staticfiles import StaticFiles

from recsys_api.web import (
    alerts,
    articles,
    console,
    delivery,
    feeds,
    inbox,
    me,
    reading,
    reference,
    sessions,
    sources,
    welcome,
)
from recsys_api.web.rendering import STATIC


def routes() -> list[BaseRoute]:
    parts = (sessions, console, reading, articles, welcome, inbox, alerts, delivery, sources, feeds, me)
    pages = [route for part in parts for route in part.router.routes]
    return [*pages, *reference.routes, Mount("/static", StaticFiles(directory=STATIC))]
