"""Adding, describing, joining and removing sources."""

import time
from collections.abc import Sequence
from typing import Any

from recsys.errors import NotFound
from recsys_service.articles.addresses import SourceInput
from recsys_service.articles.choosing import OwnSources, choose_for_operator
from recsys_service.articles.holdings import pool_articles
from recsys_service.articles.leaving import note_left
from recsys_service.declared import as_changes, group_of, members
from recsys_service.fields import format_seconds, page_of_ids
from recsys_service.service import Service

_SHOWN = ("url", "title", "site_url", "username", "private", "last_error", "failures")


def add_sources(service: Service, addresses: Sequence[SourceInput]) -> list[dict[str, Any]]:
    """The operator's sources are polled whether or not anyone subscribes."""
    everyone = service.store.sources.page() if any(address.is_personal for address in addresses) else []
    listed = OwnSources(
        {source: fields for source, fields in read_sources(service, everyone).items() if fields.get("listed")}
    )
    chosen = []
    for address in addresses:
        chosen.append(choice := choose_for_operator(address, listed.at(address.url)))
        listed.add(*choice)
    for source, fields in chosen:
        keep_source(service, source, fields | {"listed": True})
    service.wake("poll")
    return describe_sources(service, [source for source, _ in chosen])


def list_sources(service: Service, n: int, cursor: str | None) -> dict[str, Any]:
    ids, following = page_of_ids(service.store.sources.page, n, cursor)
    return {"sources": describe_sources(service, ids), "next": following}


def get_source(service: Service, source: str) -> dict[str, Any]:
    if not (found := describe_sources(service, [source])):
        raise NotFound(f"there is no source {source!r}")
    return found[0]


def poll_soon(service: Service, source: str) -> None:
    """As soon as the server's own wish to be left alone allows."""
    get_source(service, source)
    service.store.sources.polls.move(source, service.store.sources.read([source])[0].get("not_before", 0))
    service.wake("poll")


def remove_source(service: Service, source: str) -> None:
    get_source(service, source)
    store = service.store
    (fields,), users = store.sources.read([source]), store.sources.subscribers(source)
    for user, declared in zip(users, store.users.declared(users), strict=True):
        note_left(service, user, source, fields, members(declared, "subscription").get(source, {}))
        store.users.amend(user, as_changes({}, "subscription", {source: None}))
    store.sources.remove(source)


def describe_sources(service: Service, ids: list[str]) -> list[dict[str, Any]]:
    sources = service.store.sources
    rows = zip(ids, sources.read(ids), sources.count_subscribers(ids), sources.polls.times(ids), strict=True)
    return [
        {"id": source, "group": group_of(source), "subscribers": subscribers}
        | {name: fields.get(name) for name in _SHOWN}
        | {name: format_seconds(fields.get(name)) for name in ("last_poll", "last_success")}
        | {"next_poll": format_seconds(None if due is None else max(due, time.time()))}
        for source, fields, subscribers, due in rows
        if fields
    ]


def join_sources(service: Service, source: str, target: str) -> None:
    """`source` has turned out to be at `target`'s address."""
    store = service.store
    old, new = store.sources.read([source, target])
    former = sorted({source, *old.get("former", ()), *new.get("former", ())} - {target})
    store.sources.change(target, {"former": former} | ({"listed": True} if old.get("listed") else {}))
    pool_articles(service, source, target, [target, *former])
    for user in store.sources.subscribers(source):
        held = members(store.users.declared([user])[0], "subscription")
        if source in held:
            store.sources.add(target, {}, user)
            store.users.amend(
                user, as_changes({}, "subscription", {source: None, target: held.get(target, held[source])})
            )
    store.sources.remove(source)


def read_sources(service: Service, ids: list[str]) -> dict[str, dict[str, Any]]:
    return {source: fields for source, fields in zip(ids, service.store.sources.read(ids), strict=True) if fields}


def keep_source(service: Service, source: str, fields: dict[str, Any], subscriber: str = "") -> None:
    sources = service.store.sources
    if sources.read([source])[0]:
        if "password" in fields:
            sources.polls.move(source, 0)
        fields = {name: fields[name] for name in ("password", "listed") if name in fields}  # it may have moved since
    else:
        fields = fields | {"added": time.time()}
    sources.add(source, fields, subscriber)
