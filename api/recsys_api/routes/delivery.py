"""Channels, an inbox's feeds and exports, and the links in mails."""

from datetime import datetime
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Body, Header, Query, Request, Response
from pydantic import ConfigDict, Field

from recsys_api.replies import Paged, Reply
from recsys_api.routes.feeds import atom_reply
from recsys_api.routes.paging import Paging
from recsys_api.routing import Call, Calls, open_to_tokens
from recsys_api.web.rendering import render
from recsys_profiles.tokens import INBOX
from recsys_service import users
from recsys_service.delivery import channels, digests, exporting, feeds
from recsys_service.delivery.channels import Retry
from recsys_service.delivery.exporting import ExportOptions
from recsys_service.delivery.feeds import InboxFeedInput
from recsys_service.delivery.kinds import AnyChannel
from recsys_service.fields import Id

router = Calls("delivery")
_by_secret = APIRouter(tags=["delivery"])


class Channel(Reply):
    """It also has the fields that it was made with."""

    model_config = ConfigDict(extra="allow")

    id: str
    user: str
    kind: str
    created: datetime
    state: Literal["active", "failing", "stopped", "unconfirmed", "unsubscribed"]
    sent: int = Field(description="How many entries it has sent")
    waiting: int = Field(description="How many entries it has yet to send or pass over")
    last_sent: datetime | None
    next_attempt: datetime | None = Field(description="If it waits for its hour, or after a failure")
    failures: int = Field(description="In a row")
    last_failure: datetime | None
    error: str | None


class NewChannel(Channel):
    secret: str | None = Field(None, description="What a webhook's messages are signed with. Shown only now")


class Channels(Paged):
    channels: list[Channel]


class InboxFeed(InboxFeedInput):
    id: str
    created: datetime


class NewInboxFeed(InboxFeed):
    url: str = Field(description="Shown only now")


class InboxFeeds(Reply):
    feeds: list[InboxFeed]


@router.get("/users/{user}/channels", response_model=Channels)
@open_to_tokens
def list_channels(call: Call, user: Id) -> Any:
    return {"channels": channels.list_channels(call.service, user), "next": None}


@router.post("/users/{user}/channels", status_code=201, response_model=NewChannel)
@open_to_tokens
def add_channel(call: Call, user: Id, body: Annotated[AnyChannel, Body()]) -> Any:
    """Have what reaches the inbox from now on sent to a webhook, or by mail."""
    return channels.add_channel(call.service, user, body, call.caller)


@router.delete("/users/{user}/channels/{channel}", status_code=204)
@open_to_tokens
def remove_channel(call: Call, user: Id, channel: Id) -> None:
    channels.remove_channel(call.service, user, channel)


@router.post("/users/{user}/channels/{channel}/retry", status_code=204)
@open_to_tokens
def retry_channel(call: Call, user: Id, channel: Id, body: Annotated[Retry, Body()]) -> None:
    """Try a failing or stopped channel now."""
    channels.retry_channel(call.service, user, channel, body, call.caller)


@router.get("/channels/failing", response_model=Channels)
def list_failing_channels(call: Call, query: Annotated[Paging, Query()]) -> Any:
    """Everybody's channels whose last attempt failed."""
    return channels.list_failing(call.service, query.n, query.cursor)


@router.post("/channels/failing/retry", status_code=204)
def retry_failing_channels(call: Call) -> None:
    channels.retry_failing(call.service)


@router.get("/users/{user}/inbox/export", response_class=Response)
@open_to_tokens
def export_inbox(call: Call, user: Id, query: Annotated[ExportOptions, Query()]) -> Response:
    """The inbox as CSV or RIS."""
    headers = {"Content-Disposition": f'attachment; filename="inbox.{query.format}"'}
    body = exporting.export_inbox(call.service, user, query)
    return Response(body, 200, headers, exporting.MEDIA_TYPES[query.format])


@router.get("/users/{user}/inbox/feeds", response_model=InboxFeeds)
@open_to_tokens
def list_inbox_feeds(call: Call, user: Id) -> Any:
    return {"feeds": feeds.list_feeds(call.service, user)}


@router.post("/users/{user}/inbox/feeds", status_code=201, response_model=NewInboxFeed)
@open_to_tokens
def create_inbox_feed(call: Call, user: Id, body: Annotated[InboxFeedInput, Body()]) -> Any:
    """Make an Atom feed of the inbox, at a secret URL."""
    return feeds.create_feed(call.service, user, body, call.base_url)


@router.delete("/users/{user}/inbox/feeds/{feed}", status_code=204)
@open_to_tokens
def revoke_inbox_feed(call: Call, user: Id, feed: Id) -> None:
    users.revoke_secret(call.service, user, INBOX, feed)


@_by_secret.get("/inboxes/{secret}", response_class=Response)
def read_inbox_feed(request: Request, secret: str, if_none_match: Annotated[str, Header()] = "") -> Response:
    body = feeds.render_feed(request.app.state.service, secret)
    return atom_reply(body, if_none_match)


@_by_secret.api_route("/digests/{channel}/{action}/{signature}", methods=["GET", "POST"], include_in_schema=False)
def follow_link(request: Request, channel: str, action: digests.Action, signature: str) -> Response:
    """Following the link only shows a button. A POST acts, whether from that button or as in RFC 8058."""
    found = digests.check_link(service := request.app.state.service, channel, action, signature)
    if is_done := request.method == "POST":
        channels.follow_link(service, found, action)
    return render("digest_link.html", digest=found.fields["spec"], action=action, is_done=is_done)


router.routes.extend(_by_secret.routes)
