"""What becomes of alerts and inboxes when their user is merged or erased."""

from collections.abc import Mapping
from dataclasses import replace

from recsys_service.alerts.saving import as_given
from recsys_service.service import Service


def hand_over_alerts(service: Service, user: str, heir: str | None) -> dict[str, str]:
    """Take the alerts from a user who is about to go, and give them and the inbox to `heir`. It can be repeated.

    Returns the new names of those whose own the heir has in use.
    """
    store, alerts, renamed = service.store, service.store.alerts.of(user), {}
    copied = 0
    if heir and (alerts or store.inboxes.counts(user)[0]):
        store.users.change([(heir, {})])
        held, moved = {alert.fields["name"]: as_given(alert) for alert in store.alerts.of(heir)}, []
        for alert in alerts:
            name = alert.fields["name"]
            if name in held and held[name] != as_given(alert) | {"user": heir}:
                renamed[name] = f"{name[:180]} ({alert.number})"
            moved.append((alert.fields | {"user": heir, "name": renamed.get(name, name)}, alert.query))
        store.alerts.put(moved, keeps_since=True)
        copied = _copy_inbox(service, user, heir, renamed, after=0)
        store.alerts.set_learner(heir, True)
    store.alerts.delete(user, [alert.fields["name"] for alert in alerts])
    if heir:  # what a worker has brought meanwhile; from now on it sees that the alerts have moved
        _copy_inbox(service, user, heir, renamed, after=copied)
    store.alerts.set_learner(user, False)
    return renamed


def _copy_inbox(service: Service, user: str, heir: str, renamed: Mapping[str, str], after: int) -> int:
    """Returns the last serial."""
    entries = list(service.store.inboxes.oldest_first(user, after))
    moved = [replace(one, alerts=[renamed.get(name, name) for name in one.alerts]) for one in entries]
    service.store.inboxes.take_over(heir, moved)
    return entries[-1].serial if entries else after
