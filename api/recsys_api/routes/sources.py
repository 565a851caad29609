"""Sources and subscriptions."""

from typing import Annotated, Any

from fastapi import Body, Query, Response

from recsys_api import replies
from recsys_api.routes.paging import Paging
from recsys_api.routing import Batch, Call, Calls, open_to_tokens
from recsys_service.articles import lists_of_feeds, sources, subscriptions
from recsys_service.articles.addresses import SourceInput
from recsys_service.articles.subscriptions import SubscriptionInput
from recsys_service.fields import Id

router = Calls("sources")

OPML = "text/x-opml"


@router.post("/sources", response_model=replies.Sources)
def add_sources(call: Call, body: Batch[SourceInput]) -> Any:
    """Poll these from now on, whether or not anyone subscribes."""
    return {"sources": sources.add_sources(call.service, body), "next": None}


@router.get("/sources", response_model=replies.Sources)
def list_sources(call: Call, query: Annotated[Paging, Query()]) -> Any:
    """Every source, users' own too, each with its last error."""
    return sources.list_sources(call.service, query.n, query.cursor)


@router.get("/sources/{source}", response_model=replies.Source)
def get_source(call: Call, source: Id) -> Any:
    return sources.get_source(call.service, source)


@router.post("/sources/{source}/poll", status_code=204)
def poll_source(call: Call, source: Id) -> None:
    """Poll it now, or as soon as its server has asked."""
    sources.poll_soon(call.service, source)


@router.delete("/sources/{source}", status_code=204)
def remove_source(call: Call, source: Id) -> None:
    """Its subscriptions end. Its articles stay until they expire."""
    sources.remove_source(call.service, source)


@router.post("/users/{user}/subscriptions", response_model=replies.Subscriptions)
@open_to_tokens
def subscribe(call: Call, user: Id, body: Batch[SubscriptionInput]) -> Any:
    """The first poll follows within seconds. Subscribing again changes the title, folder, password or privacy."""
    return {"subscriptions": subscriptions.subscribe(call.service, user, body, call.caller)}


@router.get("/users/{user}/subscriptions", response_model=replies.Subscriptions)
@open_to_tokens
def list_subscriptions(call: Call, user: Id) -> Any:
    return {"subscriptions": subscriptions.list_subscriptions(call.service, user)}


@router.delete("/users/{user}/subscriptions/{source}", status_code=204)
@open_to_tokens
def unsubscribe(call: Call, user: Id, source: Id) -> None:
    subscriptions.unsubscribe(call.service, user, source)


@router.post("/users/{user}/opml", response_model=replies.Subscriptions)
@open_to_tokens
def import_opml(call: Call, user: Id, file: Annotated[bytes, Body(media_type=OPML)]) -> Any:
    """Subscribe to every feed in an OPML file, in its folder."""
    return lists_of_feeds.import_opml(call.service, user, file, call.caller)


@router.get("/users/{user}/opml", response_class=Response)
@open_to_tokens
def export_opml(call: Call, user: Id) -> Response:
    return Response(lists_of_feeds.export_opml(call.service, user), media_type=OPML)
