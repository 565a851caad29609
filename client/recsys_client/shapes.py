"""What goes in and comes out, as plain dictionaries. The service's /docs page describes each field."""

from collections.abc import Mapping, Sequence
from datetime import date
from decimal import Decimal
from typing import Any, Literal, NotRequired, Required, TypedDict
from uuid import UUID

Id = str | int | UUID
Time = date | float | str


class Feedback(TypedDict, total=False):
    user: Required[Id]
    item: Required[Id]
    rating: float | Decimal
    event: str
    value: float | Decimal
    time: Time
    id: Id
    topic: str
    list_id: str


class Item(TypedDict, total=False):
    id: Required[Id]
    title: str | None
    text: str | None
    html: str | None
    url: str | None
    authors: Sequence[str] | None
    tags: Sequence[str] | None
    groups: Sequence[str] | None
    attributes: Mapping[str, Any] | None
    language: str | None
    identifiers: Mapping[str, str] | None
    thread: str | None
    published: Time | None
    expires: Time | None
    hidden: bool | None
    audiences: Sequence[str] | None
    enclosures: Sequence[Mapping[str, Any]] | None


class ListOptions(TypedDict, total=False):
    n: int
    cursor: str
    model: str
    topic: str
    group: Sequence[str]
    tag: Sequence[str]
    since: Time
    filter: str
    exclude: Sequence[Id]
    context: Sequence[Id]
    fields: Sequence[str]
    diversity: float
    explain: bool
    fold: bool
    record: bool
    scope: Literal["subscribed", "all"]
    seen: Literal["exclude", "include", "only"]


class Entry(TypedDict):
    id: str
    score: float
    title: NotRequired[str]
    url: NotRequired[str]
    thread: NotRequired[str]
    attributes: NotRequired[dict[str, Any]]
    why: NotRequired[list[dict[str, Any]]]


class Page(TypedDict):
    list_id: str
    model: str
    items: list[Entry]
    next: str | None


class RankedItem(TypedDict):
    id: str
    score: float
    rating: float | None
