"""Users and their tokens."""

from typing import Annotated, Any

from fastapi import Body, Query
from pydantic import Field

from recsys_api import replies
from recsys_api.routes.paging import Paging
from recsys_api.routing import Call, Calls, open_to_tokens
from recsys_profiles.tokens import TOKEN
from recsys_service import users
from recsys_service.fields import Id, Name
from recsys_service.inputs import Input, UserChanges, UserInput

router = Calls("users")


class Merge(Input):
    source: Id = Field(alias="from", description="The user who goes, such as a visitor who has now signed in")


class TokenRequest(Input):
    name: Name | None = Field(None, description="What the token is for")


@router.get("/users", response_model=replies.UserPage)
def list_users(call: Call, query: Annotated[Paging, Query()]) -> Any:
    return users.list_users(call.service, query.n, query.cursor)


@router.get("/users/{user}", response_model=UserInput)
@open_to_tokens
def get_user(call: Call, user: Id) -> Any:
    return users.get_user(call.service, user)


@router.put("/users/{user}", response_model=UserInput)
@open_to_tokens
def put_user(call: Call, user: Id, body: Annotated[UserChanges, Body()]) -> Any:
    """Create the user, or change what they have declared. Fields left out keep their value, and null clears one."""
    return users.put_user(call.service, user, body, call.caller)


@router.post("/users/{user}/merge", status_code=204)
def merge_users(call: Call, user: Id, body: Annotated[Merge, Body()]) -> None:
    """Give this user all that another has but tokens and sessions, and erase the other. It is safe to send again."""
    users.merge_users(call.service, body.source, user)


@router.post("/users/{user}/erase", status_code=204)
@open_to_tokens
def erase_user(call: Call, user: Id) -> None:
    """Remove the user, with all their feedback and tokens."""
    users.erase_user(call.service, user)


@router.post("/users/{user}/tokens", status_code=201, response_model=replies.NewToken)
def create_token(call: Call, user: Id, body: Annotated[TokenRequest, Body()]) -> Any:
    """Make a token that reaches only this user's own data."""
    return users.create_token(call.service, user, body.name)


@router.get("/users/{user}/tokens", response_model=replies.Tokens)
@open_to_tokens
def list_tokens(call: Call, user: Id) -> Any:
    return {"tokens": users.list_tokens(call.service, user)}


@router.delete("/users/{user}/tokens/{token_id}", status_code=204)
@open_to_tokens
def revoke_token(call: Call, user: Id, token_id: Id) -> None:
    users.revoke_secret(call.service, user, TOKEN, token_id)
