"""The shapes of replies, for the OpenAPI page. The tests hold real replies to them."""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from recsys_service.editions import FeedInput
from recsys_service.inputs import FeedbackInput, ItemInput, UserInput
from recsys_service.interests import TopicInput


class Reply(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True)


class Accepted(Reply):
    received: int
    new: int = Field(description="How many of them changed anything")


class Item(ItemInput):
    added: datetime | None = None


class Paged(Reply):
    next: str | None = Field(description="The `cursor` of the next page, if there is one")


class FeedbackPage(Paged):
    feedback: list[FeedbackInput]


class UserPage(Paged):
    users: list[UserInput]


class Why(Reply):
    text: str
    weight: float | None = Field(None, description="This reason's part of the score")
    item: str | None = None
    word: str | None = None


class Entry(Reply):
    id: str
    score: float = Field(description="Higher is better. Scores can be compared only within one reply")
    title: str | None = None
    url: str | None = None
    thread: str | None = None
    attributes: dict[str, Any] | None = None
    why: list[Why] | None = None


class ItemList(Paged):
    list_id: str
    model: str = Field(description="What placed the first item")
    items: list[Entry]


class RankedItem(Reply):
    id: str
    score: float
    rating: float | None = Field(description="The predicted rating. Null until a training has seen ratings")


class Ranked(Reply):
    model: str
    items: list[RankedItem]


class Token(Reply):
    id: str
    name: str | None
    created: datetime


class NewToken(Token):
    token: str = Field(description="Shown only this once")


class Tokens(Reply):
    tokens: list[Token]


class JobAccepted(Reply):
    job: str


class Job(Reply):
    id: str
    state: Literal["queued", "running", "done", "failed"]
    progress: float = Field(description="From 0 to 1")
    step: str | None
    reason: str
    attempts: int
    requested: datetime
    started: datetime | None
    finished: datetime | None
    error: str | None
    trained_on: dict[str, int]


class Status(Reply):
    users: int
    items: int
    feedback: int
    backlog: int = Field(description="0 once all that was accepted is indexed and the newest models are being served")
    rating_scale: str | None
    snapshot: str | None
    models: list[str]
    training: dict[Literal["waiting", "running", "last", "last_success"], Job | None]
    worker: bool
    scheduler: bool
    problems: list[str]


class Health(Reply):
    id: str
    group: str = Field(description="The group that its articles are in")
    url: str
    title: str | None
    site_url: str | None
    username: str | None
    private: bool
    last_poll: datetime | None
    last_success: datetime | None
    next_poll: datetime | None
    last_error: str | None = Field(description="Why the last poll failed, if it did")
    failures: int | None = Field(description="How many polls in a row have failed")


class Source(Health):
    subscribers: int


class Sources(Paged):
    sources: list[Source]


class Subscription(Health):
    folder: str | None
    since: datetime


class Subscriptions(Reply):
    subscriptions: list[Subscription]
    skipped: list[str] = Field(default_factory=list, description="Entries of an OPML file that can't be used, and why")


class Topic(TopicInput):
    feedback: int


class Topics(Reply):
    topics: list[Topic]


class Mute(Reply):
    id: str
    word: str | None = None
    author: str | None = None
    source: str | None = None
    thread: str | None = None


class Mutes(Reply):
    mutes: list[Mute]


class Feed(FeedInput):
    id: str
    created: datetime


class NewFeed(Feed):
    url: str = Field(description="Shown only this once")


class Feeds(Reply):
    feeds: list[Feed]
