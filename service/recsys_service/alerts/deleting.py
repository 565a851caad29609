"""Deleting an alert, so that a later one of its name inherits none of its channels."""

import contextlib

from recsys_profiles.connection import Refused
from recsys_service.alerts.saving import find_alert
from recsys_service.delivery.kinds import spec_of
from recsys_service.delivery.moving import change_channel
from recsys_service.service import Service


def delete_alert(service: Service, user: str, name: str) -> None:
    """What it has delivered stays in the inbox. It goes after its channels, so a call that fails can be repeated."""
    find_alert(service, user, name)
    _leave_channels(service, user, name)
    service.store.alerts.delete(user, [name])
    service.store.inboxes.forget_matches(user, name)


def _leave_channels(service: Service, user: str, name: str) -> None:
    """One with no alerts left would carry all, so it goes. An unsubscribed one stays, as the record of that."""
    for channel in service.store.channels.of([user]):
        if name not in (spec := spec_of(channel)).alerts or channel.fields.get("held") == "unsubscribed":
            continue
        if others := [other for other in spec.alerts if other != name]:
            with contextlib.suppress(Refused):  # deleting must work on a full server
                change_channel(service, channel, spec.model_copy(update={"alerts": others}))
        else:
            service.store.channels.remove(channel)
