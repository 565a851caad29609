"""What a user declares beyond their feedback: separate topics, and what they never want to see."""

import hashlib
from typing import Any, Self

from pydantic import Field, model_validator

from recsys.content.words import words
from recsys.errors import InvalidInput, NotFound
from recsys_service.declared import as_changes, members
from recsys_service.fields import Label, Name
from recsys_service.inputs import Changes, Input, Keywords
from recsys_service.service import Service


class TopicChanges(Changes):
    likes: Keywords | None = Field(None, description="Words or phrases that speak for an article")
    dislikes: Keywords | None = None


class TopicInput(TopicChanges):
    name: Name


class MuteInput(Input):
    """Give one of the fields."""

    word: Name | None = Field(None, description="Items with this word, or all of these words, in title or text")
    author: Label | None = None
    source: Name | None = Field(None, description="A source's id")
    thread: Label | None = Field(None, description="An item's `thread`")

    @model_validator(mode="after")
    def _names_one_thing(self) -> Self:
        if len(self.model_dump(exclude_none=True)) != 1:
            raise ValueError("give one of `word`, `author`, `source` and `thread`")
        if self.word and not words(self.word):
            raise ValueError("`word` has no letter or digit")
        return self


def list_topics(service: Service, user: str) -> list[dict[str, Any]]:
    """Those that were declared, and those that feedback names."""
    declared = members(service.store.users.declared([user])[0], "topic")
    (history,) = service.store.feedback.histories([user])
    counts = {name: int((history.records["topic"] == number).sum()) for number, name in enumerate(history.topics, 1)}
    return [
        {"name": name, "likes": [], "dislikes": [], "feedback": counts.get(name, 0)} | declared.get(name, {})
        for name in sorted({*declared, *(name for name, count in counts.items() if count)})
    ]


def topic_names(service: Service, user: str) -> list[str]:
    return [topic["name"] for topic in list_topics(service, user)]


def put_topic(service: Service, user: str, name: str, topic: TopicChanges) -> dict[str, Any]:
    (declared,) = service.store.users.declared([user])
    given = {field: value or [] for field, value in topic.changes().items() if field != "name"}
    fields: dict[str, Any] = members(declared, "topic").get(name, {}) | given
    service.store.users.change([(user, as_changes(declared, "topic", {name: fields}))])
    service.store.alerts.make_stale(user)
    return {"name": name, "likes": [], "dislikes": []} | fields


def remove_topic(service: Service, user: str, name: str) -> None:
    """Its keywords go, and the feedback that was given under it."""
    if name not in topic_names(service, user):
        raise NotFound(f"the user has no topic {name!r}")
    (history,) = service.store.feedback.histories([user])
    if name in history.topics:
        serials = history.records["serial"][history.records["topic"] == history.topics.index(name) + 1]
        service.store.feedback.remove(user, history, serials.tolist())
    service.store.users.amend(user, as_changes({}, "topic", {name: None}))
    service.store.alerts.make_stale(user)


def list_mutes(service: Service, user: str) -> list[dict[str, Any]]:
    return mutes_in(service.store.users.declared([user])[0])


def mutes_in(declared: dict[str, Any]) -> list[dict[str, Any]]:
    mutes = members(declared, "mute")
    return sorted(({"id": name} | mute for name, mute in mutes.items()), key=lambda mute: [*mute.items()][1:])


def add_mute(service: Service, user: str, mute: MuteInput) -> dict[str, Any]:
    fields, (declared,) = mute.model_dump(exclude_none=True), service.store.users.declared([user])
    if mute.source and mute.source not in members(declared, "subscription"):
        (source,) = service.store.sources.read([mute.source])
        if not source or source["private"]:
            raise InvalidInput(f"there is no source {mute.source!r}", field="source")
    name = mute_id(fields)
    service.store.users.change([(user, as_changes(declared, "mute", {name: fields}))])
    return {"id": name} | fields


def mute_id(fields: dict[str, Any]) -> str:
    return hashlib.sha256(repr(fields).encode()).hexdigest()[:16]


def remove_mute(service: Service, user: str, mute: str) -> None:
    if mute not in members(service.store.users.declared([user])[0], "mute"):
        raise NotFound(f"the user has no mute with the id {mute!r}")
    service.store.users.amend(user, as_changes({}, "mute", {mute: None}))
