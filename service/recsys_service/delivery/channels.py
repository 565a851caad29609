"""Adding, listing, retrying and removing channels."""

import contextlib
import secrets
import time
from collections.abc import Iterator
from typing import Any

from pydantic import Field

from recsys.errors import InvalidInput, NotFound
from recsys_profiles.channels import Channel
from recsys_profiles.inboxes import Entry
from recsys_service.alerts.inbox import InboxFilter, find_entries
from recsys_service.callers import OPERATOR, Caller
from recsys_service.delivery.base import ChannelSpec
from recsys_service.delivery.choosing import select
from recsys_service.delivery.digests import Action
from recsys_service.delivery.kinds import spec_of
from recsys_service.delivery.sending import is_stopped, next_due, schedule
from recsys_service.fields import DAY, Time, format_seconds, page_of_ids
from recsys_service.inputs import Input
from recsys_service.service import Service

MAX_CHANNELS = 20
RETRIES_A_DAY = 50
_PAGE = 500


class Retry(Input):
    skip: bool = Field(False, description="Give up the entry that fails, and go on with the next")
    since: Time | None = Field(None, description="Also send again what reached the inbox from this time on")


def add_channel(service: Service, user: str, spec: ChannelSpec, caller: Caller) -> dict[str, Any]:
    """It carries what reaches the inbox from now on. Its secret, if it has one, is in this reply only."""
    store = service.store
    if len(store.channels.of([user])) >= MAX_CHANNELS:
        raise InvalidInput(f"a user has at most {MAX_CHANNELS} channels: remove one first", field="user")
    if unknown := set(spec.alerts) - store.alerts.numbers_of([user])[0].keys():
        raise InvalidInput(f"the user has no alert {min(unknown)!r}", field="alerts")
    fields = (channel := start_channel(service, user, spec, caller)).fields
    return describe(service, channel) | ({"secret": fields["secret"]} if "secret" in fields else {})


def start_channel(service: Service, user: str, spec: ChannelSpec, caller: Caller) -> Channel:
    store, now = service.store, time.time()
    fields = spec.start(service, user, caller) | {"kind": spec.kind, "spec": spec.model_dump(), "created": now}
    fields |= {"place": store.inboxes.counts(user)[0]} | ({"round": spec.next_round(now)} if spec.days else {})
    fields |= {"chosen": now} if spec.per_day and "held" not in fields else {}
    store.users.change([(user, {})])
    store.channels.add(channel := Channel(user, secrets.token_hex(12), fields))
    _wake(service, channel)
    return channel


def list_channels(service: Service, user: str) -> list[dict[str, Any]]:
    return [describe(service, channel) for channel in service.store.channels.of([user])]


def remove_channel(service: Service, user: str, channel_id: str) -> None:
    service.store.channels.remove(_find(service, user, channel_id))


def list_failing(service: Service, n: int, cursor: str | None) -> dict[str, Any]:
    ids, following = page_of_ids(lambda after, most: service.store.channels.failing(after or "", most), n, cursor)
    channels = [describe(service, channel) for channel in map(service.store.channels.find, ids) if channel]
    return {"channels": channels, "next": following}


def retry_channel(service: Service, user: str, channel_id: str, wish: Retry, caller: Caller) -> None:
    _find(service, user, channel_id)
    if caller != OPERATOR and service.store.channels.count_use(f"retries by {user}", DAY) > RETRIES_A_DAY:
        raise InvalidInput(f"a user can ask for {RETRIES_A_DAY} retries a day: try tomorrow")
    with at_rest(service, channel_id):
        channel = _find(service, user, channel_id)
        changes, pending = _resumed(channel), channel.fields.get("pending", [])
        if wish.skip:
            if "error" not in channel.fields:
                raise InvalidInput("the channel is not failing, so there is nothing to skip", field="skip")
            pending = pending[1:]
        if wish.since:
            again = list(find_entries(service, user, InboxFilter(since=wish.since)))
            pending, more = _sending_again(service, channel, again, pending)
            changes |= more
        _wake(service, service.store.channels.amend(channel, changes | {"pending": pending or None}))


def _sending_again(
    service: Service, channel: Channel, again: list[Entry], pending: list[str]
) -> tuple[list[str], dict[str, Any]]:
    """What is then pending, and the other changes. One that gathers keeps its place, and so the day's own share."""
    spec, place, now = spec_of(channel), channel.fields["place"], time.time()
    if not spec.days:
        resent = {entry.item for entry in again}
        earliest = min([place, *(entry.serial - 1 for entry in again)])
        return [item for item in pending if item not in resent], {"place": earliest}
    waiting = set(channel.fields.get("carried", ()))
    past = [one for one in reversed(again) if one.serial <= place and one.item not in waiting]
    if "held" in channel.fields or not past:
        return pending, {}
    return list(dict.fromkeys(pending + select(service, channel, spec, past, 0, now))), {"resent": now}


def retry_failing(service: Service) -> None:
    channels, after = service.store.channels, ""
    while ids := channels.failing(after, _PAGE):
        for channel in filter(None, map(channels.find, ids)):
            _wake(service, channels.amend(channel, _resumed(channel)))
        after = ids[-1]


def follow_link(service: Service, channel: Channel, action: Action) -> None:
    """Unsubscribing is for good: the channel stays as a record of it, so that no import signs the address up again."""
    if action == "unsubscribe":
        ended = dict.fromkeys(("pending", "carried", "uninvited", "error", "failures", "retry"))
        service.store.channels.amend(channel, ended | {"held": "unsubscribed"})
    elif channel.fields.get("held") == "unsubscribed":
        raise NotFound("this address has unsubscribed: ask for a new digest")
    else:
        _wake(service, service.store.channels.amend(channel, {"held": None, "uninvited": None}))


@contextlib.contextmanager
def at_rest(service: Service, channel_id: str) -> Iterator[None]:
    """Waits until no worker is sending on the channel, and keeps them off it."""
    with service.store.lease(f"channel:{channel_id}").held(wait=True):
        yield


def describe(service: Service, channel: Channel) -> dict[str, Any]:
    fields, now = channel.fields, time.time()
    health = "stopped" if is_stopped(channel) else "failing" if "error" in fields else "active"
    unseen = max(service.store.inboxes.counts(channel.user)[0] - fields["place"], 0)
    due = next_due(channel, now)
    return {
        "id": channel.id,
        "user": channel.user,
        **{name: value for name, value in fields["spec"].items() if name != "confirmed"},
        "created": format_seconds(fields["created"]),
        "state": fields.get("held", health),
        "sent": fields.get("sent", 0),
        "waiting": len(fields.get("pending", ())) + len(fields.get("carried", ())) + unseen,
        "last_sent": format_seconds(fields.get("last_sent")),
        "next_attempt": format_seconds(None if due == now else due),
        "failures": fields.get("failures", 0),
        "last_failure": format_seconds(fields.get("last_failure")),
        "error": fields.get("error"),
    }


def _resumed(channel: Channel) -> dict[str, Any]:
    """The error stays on show until an attempt succeeds."""
    return {"failures": None, "retry": time.time()} if "error" in channel.fields else {}


def _wake(service: Service, channel: Channel | None) -> None:
    if channel:
        schedule(service, channel, time.time())
        service.wake("deliver")


def _find(service: Service, user: str, channel_id: str) -> Channel:
    if not (channel := service.store.channels.get(user, channel_id)):
        raise NotFound(f"the user has no channel with the id {channel_id!r}")
    return channel
