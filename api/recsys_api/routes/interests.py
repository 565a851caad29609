"""A user's topics, mutes and feeds."""

from typing import Annotated, Any

from fastapi import Body

from recsys_api import replies
from recsys_api.routing import Call, Calls, open_to_tokens
from recsys_profiles.tokens import FEED
from recsys_service import editions, interests, users
from recsys_service.editions import FeedInput
from recsys_service.fields import Id
from recsys_service.inputs import checked
from recsys_service.interests import MuteInput, TopicChanges, TopicInput

router = Calls("interests")


@router.get("/users/{user}/topics", response_model=replies.Topics)
@open_to_tokens
def list_topics(call: Call, user: Id) -> Any:
    return {"topics": interests.list_topics(call.service, user)}


@router.post("/users/{user}/topics", response_model=TopicInput)
@open_to_tokens
def add_topic(call: Call, user: Id, body: Annotated[TopicInput, Body()]) -> Any:
    """Declare a separate interest. Feedback and lists name it as `topic`."""
    return interests.put_topic(call.service, user, body.name, body)


@router.put("/users/{user}/topics/{name}", response_model=TopicInput)
@open_to_tokens
def put_topic(call: Call, user: Id, name: Id, body: Annotated[TopicChanges, Body()]) -> Any:
    return interests.put_topic(call.service, user, checked(TopicInput, {"name": name}).name, body)


@router.delete("/users/{user}/topics/{name}", status_code=204)
@open_to_tokens
def remove_topic(call: Call, user: Id, name: Id) -> None:
    """Its keywords go, and the feedback that was given under it."""
    interests.remove_topic(call.service, user, name)


@router.get("/users/{user}/mutes", response_model=replies.Mutes)
@open_to_tokens
def list_mutes(call: Call, user: Id) -> Any:
    return {"mutes": interests.list_mutes(call.service, user)}


@router.post("/users/{user}/mutes", status_code=201, response_model=replies.Mute)
@open_to_tokens
def add_mute(call: Call, user: Id, body: Annotated[MuteInput, Body()]) -> Any:
    """Keep a word, an author, a source or a thread out of the user's lists."""
    return interests.add_mute(call.service, user, body)


@router.delete("/users/{user}/mutes/{mute}", status_code=204)
@open_to_tokens
def remove_mute(call: Call, user: Id, mute: Id) -> None:
    interests.remove_mute(call.service, user, mute)


@router.get("/users/{user}/feeds", response_model=replies.Feeds)
@open_to_tokens
def list_feeds(call: Call, user: Id) -> Any:
    return {"feeds": editions.list_feeds(call.service, user)}


@router.post("/users/{user}/feeds", status_code=201, response_model=replies.NewFeed)
@open_to_tokens
def create_feed(call: Call, user: Id, body: Annotated[FeedInput, Body()]) -> Any:
    """Make an Atom feed of the user's best articles, at a secret URL."""
    return editions.create_feed(call.service, user, body, call.base_url)


@router.delete("/users/{user}/feeds/{feed}", status_code=204)
@open_to_tokens
def revoke_feed(call: Call, user: Id, feed: Id) -> None:
    users.revoke_secret(call.service, user, FEED, feed)
