"""Items, users and feedback as they are given to us, over HTTP or in a file."""

from datetime import datetime
from typing import Annotated, Any, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from recsys.errors import InvalidInput
from recsys_service.fields import (
    MAX_TEXT_LENGTH,
    MAX_VALUE,
    Attributes,
    Event,
    Id,
    Label,
    Labels,
    Line,
    Name,
    Text,
    Time,
    to_microseconds,
)
from recsys_service.sources.sanitizing import clean_html, without_embedded_files

_MOST_FIELDS = 50

Change = tuple[str, dict[str, Any]]
Number = Annotated[float, Field(allow_inf_nan=False, strict=True)]


Keywords = Annotated[list[Name], Field(max_length=500)]


class Input(BaseModel):
    model_config = ConfigDict(extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def _has_few_fields(cls, given: Any) -> Any:
        """Each unknown one would be a fault of its own, and a body's worth of those takes a gigabyte."""
        if isinstance(given, dict) and len(given) > _MOST_FIELDS:
            raise ValueError(f"it has {len(given):,} fields, and most are unknown")
        return given


Checked = TypeVar("Checked", bound=Input)


def checked(kind: type[Checked], given: dict[str, Any]) -> Checked:
    try:
        return kind.model_validate(given)
    except ValidationError as error:
        fault = error.errors()[0]
        field = ".".join(map(str, fault["loc"]))
        cause = fault["msg"].removeprefix("Value error, ")
        raise InvalidInput(f"{field}: {cause}" if field else cause, field=field or None) from None


class Changes(Input):
    """Fields left out keep their value, and null clears one."""

    def changes(self) -> dict[str, Any]:
        """The fields that were given, as the store keeps them."""
        given = {name: getattr(self, name) for name in self.model_fields_set - {"id"}}
        if given.get("attributes"):
            given["attributes"] = {name: value for name, value in given["attributes"].items() if value is not None}
        return {name: to_microseconds(one) if isinstance(one, datetime) else one for name, one in given.items()}


class EnclosureInput(Input):
    url: Line
    type: Name | None = None
    length: int | None = Field(None, ge=0, lt=2**63)


class ItemChanges(Changes):
    title: Line | None = None
    text: Text | None = None
    html: Text | None = Field(None, description="Stored without scripts, styles and the like")
    url: Line | None = None
    authors: Labels | None = None
    tags: Labels | None = None
    groups: Labels | None = None
    attributes: Attributes | None = None
    language: Name | None = None
    identifiers: Annotated[dict[Name, Label], Field(max_length=50)] | Labels | None = Field(
        None, description='Other names of the same work, such as `{"doi": "10.1000/182"}` or `["doi:10.1000/182"]`'
    )
    thread: Label | None = None
    published: Time | None = None
    expires: Time | None = None
    hidden: bool | None = None
    audiences: Labels | None = Field(None, description="If any are named, only users in one of them see the item")
    enclosures: list[EnclosureInput] | None = Field(None, max_length=200, description="Such as a podcast's audio")

    @field_validator("html", mode="before")
    @classmethod
    def _is_measured_without_embedded_files(cls, html: Any) -> Any:
        return without_embedded_files(html) if isinstance(html, str) and len(html) > MAX_TEXT_LENGTH else html

    def changes(self) -> dict[str, Any]:
        changes = super().changes()
        if self.html:
            changes["html"] = clean_html(self.html, self.url)
        if self.enclosures:
            changes["enclosures"] = [enclosure.model_dump() for enclosure in self.enclosures]
        return changes


class ItemInput(ItemChanges):
    id: Id


class UserChanges(Changes):
    attributes: Attributes | None = None
    likes: Keywords | None = Field(None, description="Words or phrases that the user says they like")
    dislikes: Keywords | None = None
    audiences: Labels | None = Field(None, description="The audiences that the user is in. Needs the service's key")
    track_reading: bool | None = Field(None, description="False: the web reader notes no time spent reading")


class UserInput(UserChanges):
    id: Id


class VisitorFeedback(Input):
    item: Id
    rating: Number | None = None
    event: Event | None = None
    value: Annotated[Number, Field(ge=0, le=MAX_VALUE)] | None = Field(None, description="Seconds read, plays, ...")
    time: Time | None = Field(None, description="When left out, now")

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        if (self.rating is None) == (self.event is None):
            raise ValueError("give either `rating` or `event`")
        if self.rating is not None and self.value is not None:
            raise ValueError("`value` goes with `event`, not with `rating`")
        return self


class FeedbackInput(VisitorFeedback):
    user: Id
    id: Id | None = Field(None, description="Feedback sent again for the same user with the same id counts once")
    topic: Name | None = None
    list_id: Name | None = Field(None, description="The list in which the user met the item")
