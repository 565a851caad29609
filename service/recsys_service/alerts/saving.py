"""Saving, listing and deleting alerts."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

from recsys.content.terms import readable
from recsys.errors import InvalidInput, NotFound
from recsys_profiles.alerts import StoredAlert
from recsys_service.alerts.learning import relearn
from recsys_service.alerts.specs import AlertInput, has_profile
from recsys_service.callers import Caller
from recsys_service.fields import format_seconds, from_cursor, to_cursor
from recsys_service.readers import Reader
from recsys_service.service import Service

MAX_ALERTS = 5000
_LEARNED_AT_ONCE = 5
_PAGE = 1000


def save_alerts(service: Service, alerts: Sequence[AlertInput], caller: Caller, *, check: bool = True) -> int:
    """Each replaces the user's alert of that name. All are checked before any is written. Returns how many are new."""
    store, rows = service.store, []
    names: defaultdict[str, set[str]] = defaultdict(set)
    for row, alert in enumerate(alerts):
        query, fields = alert.parsed(row), alert.model_dump(exclude_defaults=True)
        if alert.examples and check:
            check_new_examples(service, alert, caller, row)
        rows.append((fields | {"understood": str(query)}, query.compiled()) if query else (fields, None))
        names[alert.user].add(alert.name)
    new = 0
    for user, held in zip(names, store.alerts.numbers_of(list(names)), strict=True):
        new += len(names[user] - held.keys())
        if len(held.keys() | names[user]) > MAX_ALERTS:
            raise InvalidInput(f"{user!r} would have more than {MAX_ALERTS:,} alerts", field="name")
    store.users.change([(user, {}) for user in names])
    learners = dict.fromkeys(fields["user"] for fields, _ in rows if has_profile(fields))
    for user in learners:  # before as well as after, so that a crash between leaves no alert without its profile
        store.alerts.set_learner(user, True)
    store.alerts.put(rows)
    for user in learners:
        store.alerts.set_learner(user, True)
    if len(learners) <= _LEARNED_AT_ONCE:
        for user in learners:
            relearn(service, user, names[user])
    if learners:
        service.wake("route")
    return new


def check_new_examples(service: Service, alert: AlertInput, caller: Caller, row: int | None = None) -> None:
    """Those that it has already may have been hidden or deleted since."""
    held = [item for own in _named(service, alert.user, alert.name) for item in own.fields.get("examples", ())]
    check_examples(
        Reader.of(service, alert.user, caller=caller), [one for one in alert.examples if one not in held], row
    )


def check_examples(reader: Reader, examples: Sequence[str], row: int | None = None) -> None:
    if unknown := [item for item in examples if reader.number(item) is None]:
        raise InvalidInput(f"there is no item {unknown[0]!r}", field="examples", row=row)


def get_alert(service: Service, user: str, name: str) -> dict[str, Any]:
    return describe(service, [_find(service, user, name)])[0]


def pause_alert(service: Service, user: str, name: str, paused: bool) -> dict[str, Any]:
    alert = _find(service, user, name)
    service.store.alerts.put([(_given(alert, "paused") | ({"paused": True} if paused else {}), alert.query)])
    return get_alert(service, user, name)


def delete_alert(service: Service, user: str, name: str) -> None:
    """What it has delivered stays in the inbox."""
    _find(service, user, name)
    service.store.alerts.delete(user, [name])
    service.store.inboxes.forget_matches(user, name)


def list_alerts(service: Service, n: int, cursor: str | None) -> dict[str, Any]:
    alerts = list(islice(every_alert(service, int(from_cursor(cursor, "[0-9]{1,15}")) if cursor else 0), n + 1))
    following = to_cursor(str(alerts[n - 1].number)) if len(alerts) > n else None
    return {"alerts": describe(service, alerts[:n]), "next": following}


def every_alert(service: Service, after: int = 0) -> Iterator[StoredAlert]:
    last = service.store.alerts.state().numbers
    for start in range(after + 1, last + 1, _PAGE):
        yield from service.store.alerts.read(range(start, min(start + _PAGE, last + 1)))


def describe(service: Service, alerts: Sequence[StoredAlert]) -> list[dict[str, Any]]:
    matches = service.store.inboxes.matches([(alert.fields["user"], alert.fields["name"]) for alert in alerts])
    return [
        {"paused": False, "matches": count, "last_match": format_seconds(last)}
        | _given(alert, "since")
        | ({"profile": _readable(alert.interest)} if alert.interest and has_profile(alert.fields) else {})
        for alert, (count, last) in zip(alerts, matches, strict=True)
    ]


def as_given(alert: StoredAlert) -> dict[str, Any]:
    return _given(alert, "since", "understood")


def _readable(interest: dict[str, Any]) -> dict[str, Any]:
    terms = {readable(term): weight for term, weight in interest["terms"].items()}
    return {"terms": {} if interest.get("is_secret") else terms, "threshold": interest["threshold"]}


def _named(service: Service, user: str, name: str) -> list[StoredAlert]:
    number = service.store.alerts.numbers_of([user])[0].get(name)
    return service.store.alerts.read([number] if number else [])


def _find(service: Service, user: str, name: str) -> StoredAlert:
    if not (found := _named(service, user, name)):
        raise NotFound(f"the user has no alert {name!r}")
    return found[0]


def _given(alert: StoredAlert, *left_out: str) -> dict[str, Any]:
    return {name: value for name, value in alert.fields.items() if name not in left_out}
