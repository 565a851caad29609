"""Search."""

from typing import Annotated, Any

from fastapi import Query
from pydantic import Field

from recsys_api import replies
from recsys_api.routing import Call, Calls, open_to_tokens
from recsys_service.fields import Id
from recsys_service.search import SearchOptions, search

router = Calls("search")


class Run(replies.Reply):
    text: str = Field(description="Plain text: escape it before you put it in a page")
    marked: bool


class Hit(replies.Entry):
    relevance: float = Field(description="BM25, as a share of the best candidate's")
    interest: float = Field(description="The share of the user's unread items that their profile puts below this one")
    words: list[str] = Field(description="The item's own spellings of the words that matched")
    excerpt: list[Run]


class Hits(replies.Paged):
    query: str = Field(description="The query as it was understood")
    items: list[Hit]
    cut_short: bool = Field(description="The search reached a limit, and a narrower one may find more")


@router.get("/users/{user}/search", response_model=Hits)
@open_to_tokens
def search_items(call: Call, user: Id, query: Annotated[SearchOptions, Query()]) -> Any:
    """The items that match a query, ordered by how well they fit both the query and the user's profile."""
    return search(call.service, user, query)
