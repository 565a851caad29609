"""Lists for users, for visitors and of similar items, and ranking of given items."""

import math
import secrets
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from recsys.catalogue import Item, Selection
from recsys.profiles import Profile
from recsys.ranking.conditions import parse_condition
from recsys.ranking.explanations import explain
from recsys.ranking.recommender import Page, Request, lately_disliked
from recsys.ranking.starters import starters
from recsys_profiles import records
from recsys_service.callers import Caller
from recsys_service.feedback import as_records, check_ratings
from recsys_service.fields import now_microseconds
from recsys_service.items import no_such_item
from recsys_service.list_cache import ListCache, Listed
from recsys_service.list_options import ListOptions, RankOptions, VisitorOptions
from recsys_service.readers import Reader
from recsys_service.service import Service


def recommend(service: Service, user: str, options: ListOptions, caller: Caller) -> dict[str, Any]:
    return recommend_to(service, Reader.of(service, user, options.topic, caller), user, options)


def recommend_to(service: Service, reader: Reader, user: str, options: ListOptions) -> dict[str, Any]:
    listed = _cached(service, reader, options, (user,), partial(make_list, service, reader, options))
    return _served(service, listed, reader, options, user)


def _cached(
    service: Service, reader: Reader, options: ListOptions, subject: object, make: Callable[[], tuple[Page, Listed]]
) -> Listed:
    view, stored, size = reader.view, reader.stored, len(reader.view.catalogue)
    shared = (view.head.store, view.head.run, view.head.revision, view.head.scale, view.snapshot, view.analysed)
    own = (records.revision(stored.log), hash(stored.raw_declared), options.model_dump_json(exclude_unset=True))
    key = ListCache.key(subject, reader.knows_hidden, own, shared, view.catalogue.version(time.time()))
    if (listed := service.live.lists.get(key, size)) is None:
        page, listed = make()
        service.live.lists.put(key, listed, math.inf if page.is_full_of_opinions else size)
    return listed


def make_list(service: Service, reader: Reader, options: ListOptions) -> tuple[Page, Listed]:
    profile, request = personalise(reader, make_request(service, reader, options), options.topic)
    page = reader.view.recommender.recommend(profile, request)
    return page, _present(page, reader, options)


def suggest_starters(service: Service, user: str, options: ListOptions) -> dict[str, Any]:
    """They are only counted: to pass one over is not to know it, which says nothing against it."""
    reader = Reader.of(service, user, options.topic)
    request = replace(make_request(service, reader, options), seen=options.seen or "exclude")
    page = starters(reader.view.recommender, reader.profile(), request)
    return _served(service, _present(page, reader, options), reader, options)


def recommend_to_visitor(service: Service, options: VisitorOptions, caller: Caller) -> dict[str, Any]:
    reader = Reader.of(service, caller.user, caller=caller)
    view = reader.view
    check_ratings(options.feedback, view.weighting.scale)
    items = {row.item: number for row in options.feedback if (number := reader.number(row.item)) is not None}
    rows = [row for row in options.feedback if row.item in items]
    events = {name: number for number, name in enumerate({row.event for row in rows if row.event})}
    feedback = records.as_feedback(as_records(rows, items, events, now_microseconds()))
    page = view.recommender.recommend(
        Profile.of(feedback, list(events), view.weighting), make_request(service, reader, options)
    )
    return _served(service, _present(page, reader, options), reader, options)


def similar(service: Service, item: str, options: ListOptions, caller: Caller) -> dict[str, Any]:
    """A user's list is limited to what they may see and have not seen. The key's holds what everybody may see."""
    reader = Reader.of(service, user := caller.user, caller=caller)
    number = reader.number(item) if user else reader.view.catalogue.numbers.get(item)
    if number is None or reader.view.catalogue[number].deleted:
        raise no_such_item(item)

    def make() -> tuple[Page, Listed]:
        page = reader.view.recommender.similar(number, reader.profile(), make_request(service, reader, options))
        return page, _present(page, reader, options)

    return _served(service, _cached(service, reader, options, (user, item), make), reader, options)


def rank(service: Service, user: str, options: RankOptions, caller: Caller) -> dict[str, Any]:
    reader = Reader.of(service, user, options.topic, caller)
    recommender, profile = reader.view.recommender, reader.profile(options.topic)
    # Numbers that no item will ever have stand for the unknown ones.
    spare = iter(range(2**31 - 1 - len(options.items), 2**31))
    ids = {
        next(spare) if (number := reader.number(item)) is None else number: item
        for item in dict.fromkeys(options.items)
    }
    page = recommender.rank(profile, np.array(list(ids), np.int64), options.model)
    ratings = recommender.predict(profile, np.array(page.ranking.items, np.int64), options.model)
    rows = zip(page.ranking.items, page.ranking.scores, ratings.tolist(), strict=True)
    return {
        "model": page.model,
        "items": [
            {"id": ids[number], "score": score, "rating": None if math.isnan(rating) else round(rating, 4)}
            for number, score, rating in rows
        ],
    }


def personalise(reader: Reader, request: Request, topic: str | None) -> tuple[Profile, Request]:
    """The profile to learn from, and the request with what follows from the user's feedback."""
    profile = reader.profile(topic)
    whole = reader.profile() if topic else profile
    if topic:  # what was read or refused outside this topic has still been so
        barred = whole.items[(whole.strengths < 0) | (whole.acted & (request.seen == "exclude"))]
        request = request.without([*barred.tolist(), *reader.view.catalogue.companions(barred, ["story"])])
        request = replace(request, sent=[*request.sent, *lately_disliked(whole)])
        if request.seen == "only":
            unseen = np.setdiff1d(np.arange(len(reader.view.catalogue)), whole.items[whole.acted], assume_unique=True)
            request = replace(request.without(unseen), seen="include")
    if reader.subscriptions and not request.selection.groups:
        request = replace(request, backlogs=reader.backlogs(whole))
    return profile, request


def make_request(service: Service, reader: Reader, options: ListOptions) -> Request:
    scope = options.scope or ("all" if options.group else None)
    selection = Selection(
        groups=tuple(options.group),
        tags=tuple(options.tag),
        since=options.since.timestamp() if options.since else -math.inf,
        condition=parse_condition(options.filter) if options.filter else None,
        audiences=reader.audiences,
        subscribed=tuple(reader.subscriptions) if scope != "all" else (),
        muted=reader.muted_labels(),
    )
    if scope == "subscribed" and not reader.subscriptions:
        selection = selection._replace(subscribed=("",))  # no group has this name
    request = Request(
        n=options.n,
        model=options.model,
        selection=selection,
        seen=options.seen or service.settings.seen,
        exclude=reader.numbers(options.exclude),
        context=reader.numbers(options.context),
        diversity=options.diversity,
        cursor=options.cursor,
        fold=options.fold,
    )
    return request.without(reader.muted_items()) if reader.stored.declared else request


def _present(page: Page, reader: Reader, options: ListOptions) -> dict[str, Any]:
    catalogue, ranking = reader.view.catalogue, page.ranking
    entries = [
        {"id": catalogue.ids[number], "score": score, **describe(catalogue[number], options.fields)}
        for number, score in zip(ranking.items, ranking.scores, strict=True)
    ]
    if options.explain:
        for entry, why in zip(entries, explain(ranking, catalogue, reader.audiences), strict=True):
            entry["why"] = why
    return {"model": page.model, "items": entries, "next": page.next}


def describe(item: Item, attributes: Sequence[str]) -> dict[str, Any]:
    """What lists and searches say of an item, with those of its attributes that were asked for."""
    described: dict[str, Any] = {"title": item.title} if item.title else {}
    if item.url:
        described["url"] = item.url
    if item.thread:
        described["thread"] = item.thread
    if attributes:
        described["attributes"] = {name: item.attributes[name] for name in attributes if name in item.attributes}
    return described


def _served(
    service: Service, listed: dict[str, Any], reader: Reader, options: ListOptions, user: str | None = None
) -> dict[str, Any]:
    if not (options.record and listed["items"]):
        return unrecorded(listed)
    return {"list_id": service.recorder.served(listed, reader, user, options.cursor)} | listed


def unrecorded(listed: dict[str, Any]) -> dict[str, Any]:
    return {"list_id": secrets.token_hex(8)} | listed
