"""Taking, listing and removing ratings and events."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, count, repeat
from operator import attrgetter
from typing import Any

import numpy as np

from recsys.errors import InvalidInput
from recsys.feedback import RATING
from recsys.scale import Scale
from recsys_profiles.attempts import Attempts, is_hurried
from recsys_profiles.feedback import Addition, History, Note
from recsys_profiles.head import Head
from recsys_profiles.names import MAX_EVENT_NUMBERS
from recsys_profiles.records import NO_TIME, RECORD, Records, pack_record
from recsys_service.callers import Caller
from recsys_service.fields import format_time, from_cursor, now_microseconds, to_cursor, to_microseconds
from recsys_service.inputs import FeedbackInput, VisitorFeedback
from recsys_service.items import VISIBILITY, audiences_of, is_shown_to
from recsys_service.service import Service

NOTED = ("id", "list_id")
_noted, _UNNOTED = attrgetter(*NOTED), (None,) * len(NOTED)


def add_feedback(service: Service, rows: Sequence[FeedbackInput], caller: Caller) -> int:
    """Store the rows, once all of them are found good. Returns how many were new."""
    new = _add_rows(service, rows, caller)
    if new < len(rows) and (clashing := _with_ids_of_their_own(service, rows)):
        # The first write has used this attempt's receipt, and these rows' ids make them safe to repeat.
        new += Attempts().run(partial(_add_rows, service, clashing, caller), hurried=is_hurried())
    return new


def _with_ids_of_their_own(service: Service, rows: Sequence[FeedbackInput]) -> list[FeedbackInput]:
    """An event under a rating's id is no repeat of it, nor the reverse. They get the ids that a file gives them."""
    clashing = []
    last_ratings = {(row.user, row.item, row.topic, row.time): row for row in rows if not row.event}.values()
    for are_events, given in ((True, [row for row in rows if row.event]), (False, last_ratings)):
        own = [row for row in given if row.id]
        held = set(service.store.feedback.held_ids(list({row.user for row in own}), by_ratings=are_events))
        clashing += [row for row in own if (row.user, row.id) in held]
    return [row.model_copy(update={"id": f"{row.id}:{row.event or 'rating'}"}) for row in clashing]


def _add_rows(service: Service, rows: Sequence[FeedbackInput], caller: Caller) -> int:
    store, now = service.store, now_microseconds()
    by_user: defaultdict[str, list[FeedbackInput]] = defaultdict(list)
    for row in rows:
        by_user[row.user].append(row)
    for user in by_user if caller.user is not None else ():
        caller.must_speak_for(user)
    if len(rows) == 1 and (new := _add_known(service, rows[0], now, caller)) >= 0:
        return new
    if has_notes := any(row.id or row.list_id for row in rows):
        _check_ids(rows)
    item_ids = list({row.item: None for row in rows})
    event_names = list({row.event: None for row in rows if row.event})
    head, items, events = _numbers(service, item_ids, event_names)
    check_ratings(rows, scale := service.scale(head) or Scale())
    if caller.user is not None:
        _check_nothing_is_invented(service, caller.user, rows, items, events)

    _number_the_rest(partial(number_events, service), event_names, events)
    topics: list[int] = []
    if any(row.topic for row in rows):
        for user, own in by_user.items():
            topics += number_topics(service, user, [row.topic for row in own])
    if head.scale != scale and any(row.rating is not None for row in rows):
        check_ratings(rows, service.keep_scale(scale))
    _number_the_rest(store.items.names.intern, item_ids, items)
    packed = as_records(list(chain.from_iterable(by_user.values())), items, events, now, topics).tobytes()
    additions, end = [], 0
    for user, own in by_user.items():
        start, end = end, end + len(own) * RECORD.itemsize
        additions.append(Addition(user, packed[start:end], _notes(own) if has_notes else {}))
    return store.feedback.add(additions, now)


def _numbers(
    service: Service, item_ids: Sequence[str], event_names: Sequence[str]
) -> tuple[Head, dict[str, int], dict[str, int]]:
    """As `FeedbackLogs.prepare`, which is not asked for the items that this process knows."""
    view = service.live.just_checked()
    known = view.catalogue.numbers if view else {}
    head, items, events = service.store.feedback.prepare([one for one in item_ids if one not in known], event_names)
    if view and not head.follows(view.head):
        return service.store.feedback.prepare(item_ids, event_names)
    return head, items | {one: known[one] for one in item_ids if one in known}, events


def _add_known(service: Service, row: FeedbackInput, now: int, caller: Caller) -> int:
    """Take one round trip instead of two where this process knows the row's numbers. Returns -1 where it doesn't."""
    view = service.live.just_checked()
    if not view or row.topic or row.item not in view.catalogue.numbers:
        return -1
    if not (row.event in view.events if row.rating is None else view.head.scale and row.rating in view.head.scale):
        return -1
    if caller.user is not None:
        item = view.catalogue[view.catalogue.numbers[row.item]]
        if not item.is_shown_to(audiences_of(service, caller.user) if item.audiences else ()):
            return -1
    events = {row.event: view.events.index(row.event)} if row.event else {}
    packed = as_records([row], view.catalogue.numbers, events, now).tobytes()
    return service.store.feedback.add([Addition(row.user, packed, _notes([row]))], now, "add known")


def _check_nothing_is_invented(
    service: Service, user: str, rows: Sequence[FeedbackInput], items: Mapping[str, int], events: Mapping[str, int]
) -> None:
    """Items and event names are everybody's, so a token can't add to them, nor learn which hidden ones there are."""
    stored = service.store.items.read(list(items), VISIBILITY)
    audiences = audiences_of(service, user) if any("audiences" in fields for fields in stored) else ()
    shown = {item for item, fields in zip(items, stored, strict=True) if is_shown_to(fields, audiences)}
    for place, row in enumerate(rows):
        if row.item not in shown:
            raise InvalidInput(f"there is no item {row.item!r}", field="item", row=place)
        if row.event and row.event not in events and not is_configured(service, row.event):
            raise InvalidInput(f"{row.event!r} is a new event name, which needs the key", field="event", row=place)


def is_configured(service: Service, event: str) -> bool:
    return event in service.settings.event_weights or event in service.settings.event_units


def number_events(service: Service, names: Sequence[str]) -> list[int]:
    """Built-in and configured names get a number even when others have reached the limit."""
    events = service.store.feedback.events
    events.intern([name for name in names if not is_configured(service, name)])
    return replace(events, limit=MAX_EVENT_NUMBERS).intern(names)


def _check_ids(rows: Sequence[FeedbackInput]) -> None:
    """Of an order whose lines share its number, only the first would count."""
    items: dict[tuple[str, str], str] = {}
    for place, row in enumerate(rows):
        if row.id and items.setdefault((row.user, row.id), row.item) != row.item:
            raise InvalidInput("an earlier row has this id for another item: give each its own", field="id", row=place)


def check_ratings(rows: Sequence[VisitorFeedback], scale: Scale) -> None:
    for place, row in enumerate(rows):
        if row.rating is not None and row.rating not in scale:
            raise InvalidInput(f"{row.rating:g} is not on the rating scale, {scale}", field="rating", row=place)


def number_topics(service: Service, user: str, topics: Sequence[str | None]) -> Sequence[int]:
    """What the records hold for each of these topics."""
    names = list(dict.fromkeys(filter(None, topics)))
    numbers = dict(zip(names, service.store.feedback.topics(user).intern(names), strict=True)) if names else {}
    return [numbers[topic] + 1 if topic else 0 for topic in topics]


def as_records(
    rows: Sequence[VisitorFeedback],
    items: Mapping[str, int],
    events: Mapping[str, int],
    now: int,
    topics: Sequence[int] = (),
) -> Records:
    packed = [
        pack_record(
            items[row.item],
            events[event] + 1 if (event := row.event) else RATING,
            topic,
            math.nan if (value := row.value if event else row.rating) is None else value,
            to_microseconds(row.time) if row.time else now,
            place,
        )
        for row, topic, place in zip(rows, topics or repeat(0), count(1))
    ]
    return np.frombuffer(b"".join(packed), RECORD)


def list_feedback(service: Service, user: str, n: int, cursor: str | None) -> dict[str, Any]:
    """What arrived last comes first."""
    (history,) = service.store.feedback.histories([user])
    records = history.records[::-1]
    if cursor:
        records = records[records["serial"] < int(from_cursor(cursor, r"[0-9]{1,10}"))]
    view = service.live.view()
    rows = _spell_out(user, history, records[:n], view.catalogue.ids, view.events)
    return {
        "feedback": [{name: value for name, value in row.items() if value is not None} for row in rows],
        "next": to_cursor(str(records["serial"][n - 1])) if len(records) > n else None,
    }


def _spell_out(
    user: str, history: History, records: Records, item_ids: Sequence[str], events: Sequence[str]
) -> Iterator[dict[str, Any]]:
    for item, kind, topic, value, time, serial in records.tolist():
        yield {
            "user": user,
            "item": item_ids[item],
            "rating": value if kind == RATING else None,
            "event": None if kind == RATING else events[kind - 1],
            "value": None if kind == RATING or math.isnan(value) else value,
            "time": None if time == NO_TIME else format_time(time),
            "topic": history.topics[topic - 1] if topic else None,
            **history.notes.get(serial, {}),
        }


def newest_event(service: Service, history: History, item: str, among: Sequence[str]) -> tuple[str, str | None] | None:
    """Which of these events came last for the item, and under which topic."""
    _, items, events = service.store.feedback.prepare([item], among)
    names = {number + 1: name for name, number in events.items()}
    own = history.records[history.records["item"] == items.get(item, -1)]
    rows = reversed(own[["kind", "topic"]].tolist())
    return next(((names[kind], [None, *history.topics][at]) for kind, at in rows if kind in names), None)


def ratings_of(service: Service, user: str, item: str) -> dict[str, float]:
    """The user's ratings of an item by their topic, or "" for none. The newest is the last."""
    (history,) = service.store.feedback.histories([user])
    own = history.records[history.records["item"] == service.store.feedback.prepare([item], [])[1].get(item, -1)]
    rows = sorted(own[own["kind"] == RATING][["time", "serial", "topic", "value"]].tolist())
    return {["", *history.topics][topic]: rating for *_, topic, rating in rows}


def remove_feedback(service: Service, user: str, item: str, kind: str | None = None, topic: str | None = None) -> None:
    """Remove the user's feedback on an item: all, or only that of one `kind` (`rating` or an event) or topic.

    The topic "" is for what was given under none.
    """
    store, kind = service.store, kind.lower() if kind else None
    (history,) = store.feedback.histories([user])
    _, items, events = store.feedback.prepare([item], [kind] if kind else [])
    doomed = history.records[history.records["item"] == items.get(item, -1)]
    if kind:
        doomed = doomed[doomed["kind"] == (RATING if kind == "rating" else events.get(kind, -2) + 1)]
    if topic is not None:
        topics = ["", *history.topics]
        doomed = doomed[doomed["topic"] == (topics.index(topic) if topic in topics else -1)]
    if len(doomed):
        store.feedback.remove(user, history, doomed["serial"].tolist())
        store.alerts.make_stale(user)


def _number_the_rest(intern: Callable[[list[str]], list[int]], wanted: Sequence[str], numbers: dict[str, int]) -> None:
    if missing := [name for name in wanted if name not in numbers]:
        numbers.update(zip(missing, intern(missing), strict=True))


def _notes(rows: Sequence[FeedbackInput]) -> dict[int, Note]:
    notes: dict[int, Note] = {}
    for place, row in enumerate(rows, 1):
        if (given := _noted(row)) != _UNNOTED:
            notes[place] = {name: value for name, value in zip(NOTED, given, strict=True) if value}
    return notes
