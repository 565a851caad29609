"""The API's reference: Swagger UI, from this service's own files."""

from fastapi import Request, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from recsys_api.web.rendering import HEADERS, render

# Swagger UI has its icons in its style sheet.
_POLICY = HEADERS["Content-Security-Policy"].replace("img-src 'self'", "img-src 'self' data:")


def show_reference(request: Request) -> Response:
    page = render("reference.html")
    page.headers["Content-Security-Policy"] = _POLICY
    return page


routes = [
    Route("/docs", show_reference),
    Mount("/docs/swagger", StaticFiles(packages=[("fastapi_offline", "static")])),
]
