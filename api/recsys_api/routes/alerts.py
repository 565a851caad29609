"""Alerts and inboxes."""

from datetime import datetime
from typing import Annotated, Any

from fastapi import Body, Query
from pydantic import Field

from recsys_api.replies import Accepted, Paged, Reply
from recsys_api.routes.paging import Paging
from recsys_api.routing import Batch, Call, Calls, open_to_tokens
from recsys_service.alerts import inbox, preview, routing, saving
from recsys_service.alerts.inbox import InboxOptions, Marking
from recsys_service.alerts.specs import AlertInput, AlertSpec, Pause
from recsys_service.fields import Id
from recsys_service.inputs import Input, ItemInput, checked

router = Calls("alerts")


class Alert(AlertInput):
    understood: str | None = Field(None, description="The query, with every bracket and operator spelled out")
    profile: dict[str, Any] | None = Field(None, description="The words and the threshold that it has learned")
    matches: int
    last_match: datetime | None


class Alerts(Paged):
    alerts: list[Alert]


class Match(Reply):
    item: str
    user: str
    alert: str
    score: float


class Matches(Reply):
    matches: list[Match]


class Run(Reply):
    text: str
    matched: bool


class Found(Reply):
    id: str
    title: str | None = None
    url: str | None = None
    authors: list[str] | None = None
    published: datetime | None = None
    words: list[str] = Field(description="Those that made it match")
    excerpt: list[Run]


class Preview(Reply):
    understood: str | None
    total: int = Field(description="About how many stored items match")
    items: list[Found]


class InboxEntry(Found):
    alerts: list[str]
    score: float
    delivered: datetime
    read: bool


class Inbox(Paged):
    items: list[InboxEntry]
    unread: int


class Sample(Input):
    n: int = Field(10, ge=1, le=100)


@router.post("/route", response_model=Matches)
def try_routing(call: Call, body: Batch[ItemInput]) -> Any:
    """The alerts that these items match. Nothing is stored or delivered."""
    return {"matches": routing.try_routing(call.service, body)}


@router.post("/alerts", response_model=Accepted)
def save_alerts(call: Call, body: Batch[AlertInput]) -> Any:
    """Save alerts for any users. They take effect at once, for the items that arrive from now on."""
    return {"received": len(body), "new": saving.save_alerts(call.service, body, call.caller)}


@router.get("/alerts", response_model=Alerts)
def list_alerts(call: Call, query: Annotated[Paging, Query()]) -> Any:
    return saving.list_alerts(call.service, query.n, query.cursor)


@router.get("/users/{user}/alerts", response_model=Alerts)
@open_to_tokens
def list_own_alerts(call: Call, user: Id) -> Any:
    return {"alerts": saving.describe(call.service, call.service.store.alerts.of(user)), "next": None}


@router.put("/users/{user}/alerts/{name}", response_model=Alert)
@open_to_tokens
def put_alert(call: Call, user: Id, name: Id, body: Annotated[AlertSpec, Body()]) -> Any:
    """Save an alert, in place of any of that name. An unknown user is created."""
    alert = checked(AlertInput, body.model_dump() | {"user": user, "name": name})
    saving.save_alerts(call.service, [alert], call.caller)
    return saving.get_alert(call.service, user, name)


@router.get("/users/{user}/alerts/{name}", response_model=Alert)
@open_to_tokens
def get_alert(call: Call, user: Id, name: Id) -> Any:
    return saving.get_alert(call.service, user, name)


@router.patch("/users/{user}/alerts/{name}", response_model=Alert)
@open_to_tokens
def pause_alert(call: Call, user: Id, name: Id, body: Annotated[Pause, Body()]) -> Any:
    return saving.pause_alert(call.service, user, name, body.paused)


@router.delete("/users/{user}/alerts/{name}", status_code=204)
@open_to_tokens
def delete_alert(call: Call, user: Id, name: Id) -> None:
    saving.delete_alert(call.service, user, name)


@router.post("/users/{user}/preview", response_model=Preview)
@open_to_tokens
def preview_alert(call: Call, user: Id, query: Annotated[Sample, Query()], body: Annotated[AlertSpec, Body()]) -> Any:
    """Try an alert on the stored items, without saving it."""
    return preview.preview_alert(call.service, user, body, query.n, call.caller)


@router.get("/users/{user}/inbox", response_model=Inbox)
@open_to_tokens
def list_inbox(call: Call, user: Id, query: Annotated[InboxOptions, Query()]) -> Any:
    """What the user's alerts have found, newest first."""
    return inbox.list_inbox(call.service, user, query)


@router.patch("/users/{user}/inbox", status_code=204)
@open_to_tokens
def mark_inbox(call: Call, user: Id, body: Annotated[Marking, Body()]) -> None:
    """Mark entries as read, or as unread again."""
    call.service.store.inboxes.mark(user, body.items, read=body.read)
