"""Everybody's sources, the failing ones first."""

from fastapi import Response

from recsys_api.web.console.paging import page_asked_for
from recsys_api.web.pages import Pages, Visit
from recsys_service import overview
from recsys_service.articles import sources

router = Pages("console")


@router.get("/console/sources")
def list_failing_sources(visit: Visit) -> Response:
    listed = overview.list_failing_sources(visit.service, *page_asked_for(visit))
    return visit.page("console/sources.html", only_failing=True, **listed)


@router.get("/console/sources/all")
def list_sources(visit: Visit) -> Response:
    listed = sources.list_sources(visit.service, *page_asked_for(visit))
    return visit.page("console/sources.html", only_failing=False, **listed)


@router.post("/console/sources/{source}/poll")
def poll_source(visit: Visit, source: str) -> Response:
    sources.poll_soon(visit.service, source)
    return visit.redirect(visit.came_from, "It is polled within seconds, unless its server has asked for a pause.")
