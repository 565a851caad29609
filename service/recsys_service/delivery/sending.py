"""The workers' part: giving each channel its turn when it has something to send."""

import contextlib
import logging
import random
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

from recsys.errors import Unavailable
from recsys_profiles.channels import Channel
from recsys_service.delivery.base import ChannelSpec, DeliveryFailed
from recsys_service.delivery.choosing import choose, sendable
from recsys_service.delivery.kinds import spec_of
from recsys_service.service import Service

log = logging.getLogger(__name__)

RETRY_SECONDS = (5, 60, 300, 1800, 7200, 18_000, 36_000, 50_400, 72_000, 86_400)
"""The waits after failures in a row, about three days in all. After one more failure the channel stops."""

AT_ONE_RECEIVER = 3
HEALTHY: dict[str, Any] = dict.fromkeys(("error", "failures", "retry"))
_CLAIM_SECONDS, _TURN_SECONDS, _BUSY_SECONDS, _SLOW_SECONDS = 60, 2, 2, 1

Clock = Callable[[], float]


class _Receivers:
    """Keeps the channels of one slow server from taking all of a worker's threads."""

    def __init__(self) -> None:
        self._calls: list[tuple[str, float]] = []
        self._changed = threading.Condition()

    @contextlib.contextmanager
    def admitted(self, receiver: str) -> Iterator[bool]:
        """Waits for a place at a quick receiver, and yields False for a slow one that has none."""
        if not (call := self._admit(receiver)):
            yield False
            return
        try:
            yield True
        finally:
            with self._changed:
                self._calls.remove(call)
                self._changed.notify_all()

    def _admit(self, receiver: str) -> tuple[str, float] | None:
        with self._changed:
            while len(starts := [start for name, start in self._calls if name == receiver]) >= AT_ONE_RECEIVER:
                if not self._changed.wait(max(starts) + _SLOW_SECONDS - time.monotonic()):
                    return None
            self._calls.append(call := (receiver, time.monotonic()))
            return call


_RECEIVERS = _Receivers()


def deliver_due(service: Service, stopping: threading.Event | None = None, clock: Clock = time.time) -> None:
    """Any number of threads and processes may run this at once."""
    channels = service.store.channels
    while not (stopping and stopping.is_set()):
        while user := channels.news.claim(now := clock(), _CLAIM_SECONDS):
            for channel in channels.of([user]):
                schedule(service, channel, now)
            channels.settle(channels.news, user, now + _CLAIM_SECONDS, None)
        if not (channel_id := channels.turns.claim(now := clock(), _CLAIM_SECONDS)):
            return
        if channels.turns.count_due(now):
            service.wake("deliver")  # the others need not wait for this receiver
        with service.store.lease(f"channel:{channel_id}").held() as ours:
            due = _take_turn(service, channel_id, clock) if ours else now + _BUSY_SECONDS
        channels.settle(channels.turns, channel_id, now + _CLAIM_SECONDS, due)


def schedule(service: Service, channel: Channel, now: float) -> None:
    if (due := next_due(channel, now)) is not None:
        service.store.channels.turns.hasten([channel.id], due)


def next_due(channel: Channel, now: float) -> float | None:
    """None while it waits for a person."""
    fields = channel.fields
    if is_stopped(channel) or ("held" in fields and "uninvited" not in fields):
        return None
    is_under_way = "pending" in fields or "uninvited" in fields
    return float(max(now, fields.get("retry", 0), 0 if is_under_way else fields.get("round", 0)))


def is_stopped(channel: Channel) -> bool:
    return "error" in channel.fields and "retry" not in channel.fields


def _take_turn(service: Service, channel_id: str, clock: Clock) -> float | None:
    """Returns when the channel is next due. Each step is noted before the next, so a crash repeats one at most."""
    channel, end = service.store.channels.find(channel_id), time.monotonic() + _TURN_SECONDS
    while channel:
        if (due := next_due(channel, now := clock())) != now or time.monotonic() > end:
            return due
        spec = spec_of(channel)
        with _RECEIVERS.admitted(spec.receiver) as is_admitted:
            if not is_admitted:
                return now + _BUSY_SECONDS
            changes = _attempt(service, channel, spec, now)
        if not changes:
            break
        channel = service.store.channels.amend(channel, changes)
    return None


def _attempt(service: Service, channel: Channel, spec: ChannelSpec, now: float) -> dict[str, Any]:
    try:
        changes = _step(service, channel, spec, now)
        return changes | HEALTHY if changes or "error" in channel.fields else {}
    except Unavailable:
        raise
    except DeliveryFailed as error:
        return _failure(channel, error, now)
    except Exception:
        log.exception("the channel %s failed", channel.id)
        return _failure(channel, DeliveryFailed("something went wrong; the worker's log has the cause"), now)


def _step(service: Service, channel: Channel, spec: ChannelSpec, now: float) -> dict[str, Any]:
    """Do one thing, and give the changes that note it."""
    if "uninvited" in channel.fields:
        spec.invite(service, channel)
        return {"uninvited": None}
    next_round = {"round": spec.next_round(now)} if spec.days else {}
    if not (pending := channel.fields.get("pending")):
        return choose(service, channel, spec, now) | next_round
    entries = service.store.inboxes.get(channel.user, pending[: spec.entries_a_message])
    changes = {"pending": pending[spec.entries_a_message :] or None} | next_round
    if rows := sendable(service, channel, entries):
        spec.send(service, channel, rows)
        changes |= {"sent": channel.fields.get("sent", 0) + len(rows), "last_sent": now}
    return changes


def _failure(channel: Channel, error: DeliveryFailed, now: float) -> dict[str, Any]:
    failures, retry = channel.fields.get("failures", 0), None
    if failures < len(RETRY_SECONDS) and not error.is_final:
        retry = now + max(RETRY_SECONDS[failures] * random.uniform(1, 1.2), error.wait_seconds)
    return {"error": str(error), "failures": failures + 1, "last_failure": now, "retry": retry}
