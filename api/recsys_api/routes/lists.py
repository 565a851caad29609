"""Recommendations, similar items and ranking."""

from typing import Annotated, Any

from fastapi import Body, Query

from recsys_api import replies
from recsys_api.routing import Call, Calls, open_to_tokens, usually_quick
from recsys_service import lists
from recsys_service.fields import Id
from recsys_service.list_options import ListOptions, RankOptions, VisitorOptions

router = Calls("lists")


@router.get("/users/{user}/recommendations", response_model=replies.ItemList)
@open_to_tokens
@usually_quick
def recommend(call: Call, user: Id, query: Annotated[ListOptions, Query()]) -> Any:
    """The user's best items, from their feedback as it is now. An unknown user gets what is popular."""
    return lists.recommend(call.service, user, query, call.caller)


@router.post("/users/{user}/recommendations", response_model=replies.ItemList)
@open_to_tokens
def recommend_with_long_options(call: Call, user: Id, body: Annotated[ListOptions, Body()]) -> Any:
    """The same as `GET`, for options that don't fit in a URL."""
    return lists.recommend(call.service, user, body, call.caller)


@router.post("/recommendations", response_model=replies.ItemList)
@open_to_tokens
@usually_quick
def recommend_to_visitor(
    call: Call, query: Annotated[ListOptions, Query()], body: Annotated[VisitorOptions, Body()]
) -> Any:
    """A list for a visitor whose feedback is not stored. Options go in the body or in the query."""
    options = body.model_copy(update={name: getattr(query, name) for name in query.model_fields_set})
    return lists.recommend_to_visitor(call.service, options, call.caller)


@router.get("/items/{item}/similar", response_model=replies.ItemList)
@open_to_tokens
@usually_quick
def similar_items(call: Call, item: Id, query: Annotated[ListOptions, Query()]) -> Any:
    """Items like this one. With a user's token, only those that the user may see and has not seen."""
    return lists.similar(call.service, item, query, call.caller)


@router.post("/items/{item}/similar", response_model=replies.ItemList)
@open_to_tokens
def similar_items_with_long_options(call: Call, item: Id, body: Annotated[ListOptions, Body()]) -> Any:
    """The same as `GET`, for options that don't fit in a URL."""
    return lists.similar(call.service, item, body, call.caller)


@router.get("/users/{user}/starters", response_model=replies.ItemList)
@open_to_tokens
def starters(call: Call, user: Id, query: Annotated[ListOptions, Query()]) -> Any:
    """Items for a new user to rate first: well known, divisive, and unlike each other."""
    return lists.suggest_starters(call.service, user, query)


@router.post("/users/{user}/rank", response_model=replies.Ranked)
@open_to_tokens
@usually_quick
def rank(call: Call, user: Id, body: Annotated[RankOptions, Body()]) -> Any:
    """Put items of your own choice in the user's order, with predicted ratings. None is left out."""
    return lists.rank(call.service, user, body, call.caller)
