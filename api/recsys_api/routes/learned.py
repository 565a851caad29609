"""What the service has learned and keeps about a user."""

from typing import Annotated, Any, Literal

import orjson
from fastapi import Body, Query, Response
from pydantic import Field

from recsys_api.replies import Reply
from recsys_api.routing import Call, Calls, open_to_tokens
from recsys_service import learned, own_data
from recsys_service.fields import Id
from recsys_service.learned import Correction, LearnedOptions
from recsys_service.readers import Reader

router = Calls("learned")


class Term(Reply):
    kind: Literal["word", "author", "tag", "attribute"]
    text: str
    weight: float = Field(description="Above 0 it speaks for an item, and below 0 against")


class Example(Reply):
    id: str
    title: str | None


class Theme(Reply):
    words: list[str]
    liked: int = Field(description="How many of the newest liked items belong to it")
    examples: list[Example]


class Learned(Reply):
    liked: int = Field(description="How many items it learned from that the user liked")
    not_liked: int
    terms: list[Term]
    themes: list[Theme]


class Share(Reply):
    source: str
    read: int = Field(description="How many of its articles the user has read, rated or otherwise acted on")
    liked: int
    disliked: int
    share: float | None = Field(description="`liked` over `read`")


class Shares(Reply):
    sources: list[Share]


@router.get("/users/{user}/learned", response_model=Learned)
@open_to_tokens
def describe_learned(call: Call, user: Id, query: Annotated[LearnedOptions, Query()]) -> Any:
    """The words, authors and tags that the user's filter weighs most, and the themes of what they liked."""
    return learned.describe_learned(Reader.of(call.service, user, query.topic), query)


@router.patch("/users/{user}/learned", status_code=204)
@open_to_tokens
def correct_learned(call: Call, user: Id, body: Annotated[Correction, Body()]) -> None:
    """Ask for more or less of some words. They join the declared `likes` or `dislikes`, and count in the next list."""
    learned.correct(call.service, user, body)


@router.get("/users/{user}/learned/sources", response_model=Shares)
@open_to_tokens
def liked_shares(call: Call, user: Id) -> Any:
    """How much of each subscription the user liked."""
    return {"sources": learned.liked_shares(call.service, user)}


@router.get("/users/{user}/export", response_class=Response)
@open_to_tokens
def export_user(call: Call, user: Id) -> Response:
    """All that is kept about the user, as one JSON file."""
    return Response(orjson.dumps(own_data.collect(call.service, user)), 200, own_data.HEADERS, "application/json")
