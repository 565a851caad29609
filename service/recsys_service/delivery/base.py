"""What every kind of channel has, and what it must provide."""

import hashlib
from abc import abstractmethod
from collections.abc import Sequence
from datetime import datetime, time, timedelta
from functools import cache
from typing import Annotated, Any, ClassVar, Literal, get_args
from zoneinfo import ZoneInfo, available_timezones

from pydantic import AfterValidator, Field

from recsys.errors import RecsysError
from recsys_profiles.channels import Channel
from recsys_profiles.inboxes import Entry
from recsys_service.alerts.saving import MAX_ALERTS
from recsys_service.callers import Caller
from recsys_service.fields import Name
from recsys_service.inputs import Input
from recsys_service.service import Service

Row = tuple[Entry, dict[str, Any]]
"""An inbox's entry, with its item's fields."""

Weekday = Literal["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]


class DeliveryFailed(RecsysError):
    """Its message is shown to the channel's user. With `is_final`, trying again by ourselves is of no use."""

    def __init__(self, message: str, *, wait_seconds: float = 0, is_final: bool = False) -> None:
        super().__init__(message)
        self.wait_seconds, self.is_final = wait_seconds, is_final


@cache
def _zones() -> dict[str, str]:
    return {name.lower(): name for name in available_timezones()}


def _zone(name: str) -> str:
    if name.lower() not in _zones():
        raise ValueError("this is not the name of a time zone, such as Europe/Paris")
    return _zones()[name.lower()]


class ChannelSpec(Input):
    """A channel as its user gives it."""

    entries_a_message: ClassVar[int] = 1

    kind: str
    alerts: list[Name] = Field(default_factory=list, max_length=MAX_ALERTS, description="Only these. Unset: all")
    per_day: int | None = Field(None, ge=1, le=1000, description="Only so many a day, the best, sent at `hour`")
    hour: int = Field(8, ge=0, le=23, description="When a day's or a week's matches are sent")
    timezone: Annotated[str, AfterValidator(_zone)] = Field("UTC", description="Such as Europe/Paris")

    @property
    @abstractmethod
    def receiver(self) -> str:
        """Channels that depend on the same server give the same name."""

    @abstractmethod
    def start(self, service: Service, user: str, caller: Caller) -> dict[str, Any]:
        """Refuse the channel, or give the fields that it starts with. A `secret` is shown once."""

    @abstractmethod
    def send(self, service: Service, channel: Channel, rows: Sequence[Row]) -> None:
        """Send one message, or raise DeliveryFailed."""

    def invite(self, service: Service, channel: Channel) -> None:
        """Ask for the receiver's consent. Called if `start` gave `uninvited`."""

    @property
    def days(self) -> int:
        """For how long matches are gathered. 0 sends each as it comes."""
        return 1 if self.per_day else 0

    def sends_on(self, weekday: Weekday) -> bool:
        return True

    def next_round(self, now: float) -> float | None:
        """When the gathered matches are next sent, by the user's own clock."""
        if not self.days:
            return None
        zone = ZoneInfo(self.timezone)
        dates = (datetime.fromtimestamp(now, zone).date() + timedelta(days) for days in range(9))
        wanted = (date for date in dates if self.sends_on(get_args(Weekday)[date.weekday()]))
        return next(at for date in wanted if (at := datetime.combine(date, time(self.hour), zone).timestamp()) > now)


def message_id(channel: Channel, rows: Sequence[Row]) -> str:
    """The same whenever these items are sent on this channel, so that a receiver can tell a repeat."""
    return hashlib.sha256(repr((channel.id, [entry.item for entry, _ in rows])).encode()).hexdigest()[:32]
