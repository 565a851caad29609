"""Ratings and events."""

from typing import Annotated, Any

from fastapi import Query
from pydantic import Field

from recsys_api import replies
from recsys_api.routes.paging import Paging
from recsys_api.routing import Batch, Call, Calls, open_to_tokens, usually_quick
from recsys_service import feedback
from recsys_service.fields import Id, Name
from recsys_service.inputs import FeedbackInput, Input

router = Calls("feedback")


class Removal(Input):
    kind: Name | None = Field(None, description="Only this kind: `rating`, or an event's name")
    topic: Name | None = Field(None, description="Only under this topic")


@router.post("/feedback", response_model=replies.Accepted)
@open_to_tokens
@usually_quick
def add_feedback(call: Call, body: Batch[FeedbackInput]) -> Any:
    """Store ratings and events. They count in the very next list. With the key, unknown users and items are created."""
    new = feedback.add_feedback(call.service, body, call.caller)
    call.service.recorder.cited(body)
    return {"received": len(body), "new": new}


@router.get("/users/{user}/feedback", response_model=replies.FeedbackPage)
@open_to_tokens
def list_feedback(call: Call, user: Id, query: Annotated[Paging, Query()]) -> Any:
    """The user's ratings and events, the last to arrive first."""
    return feedback.list_feedback(call.service, user, query.n, query.cursor)


@router.delete("/users/{user}/feedback/{item}", status_code=204)
@open_to_tokens
def remove_feedback(call: Call, user: Id, item: Id, query: Annotated[Removal, Query()]) -> None:
    """Forget what the user did with an item."""
    feedback.remove_feedback(call.service, user, item, query.kind, query.topic)
