"""The reader's list, and search."""

from typing import Literal

from fastapi import Response

from recsys.errors import InvalidInput
from recsys_api.web.pages import Pages, Visit, cause_of
from recsys_api.web.rendering import link
from recsys_service import browsing
from recsys_service.articles.subscriptions import list_subscriptions
from recsys_service.declared import group_of
from recsys_service.entries import as_entries
from recsys_service.fields import Name
from recsys_service.inputs import Input, checked
from recsys_service.interests import topic_names
from recsys_service.list_options import ListOptions
from recsys_service.lists import recommend_to
from recsys_service.search import SearchOptions, search

PAGE = 20

router = Pages("reader")


class Choice(Input):
    topic: Name | None = None
    source: Name | None = None
    order: Literal["newest"] | None = None


@router.get("/")
def show_list(visit: Visit) -> Response:
    service, user, choice = visit.service, visit.user, visit.asked(Choice)
    cursor, groups = visit.query.get("cursor"), [group_of(choice.source)] if choice.source else []
    options = checked(ListOptions, {"n": PAGE, "cursor": cursor, "topic": choice.topic, "group": groups})
    reader, chosen = visit.reader(choice.topic), choice.model_dump()
    listed = (browsing.newest if choice.order else recommend_to)(service, reader, user, options)
    is_newcomer = browsing.is_newcomer(reader)
    if is_newcomer and not (listed["items"] or visit.query):
        return visit.redirect("/welcome")
    entries = as_entries(service, reader, listed["items"], choice.topic)
    cursors = browsing.cursors_after(reader, [entry["id"] for entry in entries], cursor)
    onwards = link("/", chosen, cursor="-").removesuffix("-")  # a cursor needs no escaping
    return visit.page(
        "list.html",
        choice=chosen,
        entries=[entry | {"rest": onwards + after} for entry, after in zip(entries, cursors, strict=True)],
        list_id=listed["list_id"],
        following=listed["next"] and onwards + listed["next"],
        sources=list_subscriptions(service, user) if reader.subscriptions else [],
        topics=topic_names(service, user) if browsing.has_topics(reader) else [],
        is_newcomer=is_newcomer,
    )


@router.get("/search")
def show_search(visit: Visit) -> Response:
    query = visit.query.get("q", "").strip()
    if not query:
        return visit.page("search.html", q=query, fault=None, found=None)
    try:
        options = checked(SearchOptions, {"q": query, "n": PAGE, "cursor": visit.query.get("cursor")})
        found = search(visit.service, visit.user, options)
    except InvalidInput as error:
        return visit.page("search.html", 422, q=query, fault=cause_of(error), found=None)
    entries = as_entries(visit.service, visit.reader(), found["items"])
    return visit.page("search.html", q=query, fault=None, found=found, entries=entries)
