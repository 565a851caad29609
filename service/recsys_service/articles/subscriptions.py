"""Users' subscriptions to sources."""

import time
from collections.abc import Sequence
from typing import Any, Self

from pydantic import Field, model_validator

from recsys.errors import InvalidInput, NotFound
from recsys_service.articles.addresses import SourceInput, could_hold_secret
from recsys_service.articles.choosing import OwnSources, choose_for_user
from recsys_service.articles.holdings import erase_articles, reclassify_articles
from recsys_service.articles.leaving import note_left, source_left, sources_left
from recsys_service.articles.references import add_heirs_to_alerts, forget_sources, mutes_of_heirs
from recsys_service.articles.sources import describe_sources, keep_source, read_sources
from recsys_service.callers import Caller
from recsys_service.declared import as_changes, members
from recsys_service.fields import Label, Line, Name, format_seconds
from recsys_service.inputs import Input, checked
from recsys_service.service import Service


class SubscriptionInput(Input):
    """Name the source by `url`, with what goes with that, or by its id."""

    source: Name | None = None
    url: Line | None = Field(None, description=SourceInput.model_fields["url"].description)
    title: Line | None = Field(None, description="The user's own name for it")
    folder: Label | None = Field(None, description="Nested names are joined by `/`")
    username: Label | None = None
    password: Label | None = Field(None, description="Never shown again", repr=False)
    private: bool | None = Field(
        None,
        description="Whether only subscribers see its articles. Unset: public if it is a public source already, or "
        "if the service's key gives a URL that can't hold a secret",
    )

    @model_validator(mode="after")
    def _names_one_source(self) -> Self:
        if (self.source is None) == (self.url is None):
            raise ValueError("give either `url` or `source`")
        if self.source and (self.username or self.private is not None):
            raise ValueError("`username` and `private` go with `url`, not with `source`")
        self.address()
        return self

    def address(self) -> SourceInput | None:
        given = self.model_dump(include=set(SourceInput.model_fields), exclude_none=True)
        try:
            return checked(SourceInput, given) if self.url is not None else None
        except InvalidInput as error:
            raise ValueError(str(error)) from None


def subscribe(
    service: Service, user: str, wishes: Sequence[SubscriptionInput], caller: Caller, *, keep_labels: bool = False
) -> list[dict[str, Any]]:
    """Subscribing again changes the password or privacy that is given, and unless `keep_labels` the title or folder."""
    store = service.store
    (declared,) = store.users.declared([user])
    held = members(declared, "subscription")
    own, replaced = OwnSources(read_sources(service, list(held))), {}
    given: dict[str, dict[str, Any]] = {}
    for row, wish in enumerate(wishes):
        try:
            source, fields, rivals = _resolve(service, wish, own, caller)
        except InvalidInput as error:
            raise InvalidInput(str(error), field=error.field, row=row) from None
        if wish.url and fields["personal"] and source not in own.by_id:
            source = source_left(service, declared, fields) or source
            held[source] = {"gave_login_of": source}
        for rival in rivals:
            held[source] = held.pop(rival) | held.get(source, {})
            replaced[rival] = source, own.by_id.pop(rival)
        own.add(source, fields)
        given[source] = given.get(source, {}) | fields
        labels = wish.model_dump(include={"title", "folder"}, exclude_unset=True)
        if keep_labels:
            labels = {name: held.get(source, {}).get(name) or label for name, label in labels.items()}
        held[source] = {"since": time.time()} | held.get(source, {}) | labels
    new = {source: held[source] for source in given if source in held}
    replaced = {old: heir for old, heir in replaced.items() if old not in held}
    names = {old: {old, *was.get("former", ())} for old, (_, was) in replaced.items()}
    heirs = {name: source for old, (source, _) in replaced.items() if source in new for name in names[old]}
    changes = as_changes(declared, "subscription", new | dict.fromkeys(replaced)) | mutes_of_heirs(declared, heirs)
    for source in new:
        keep_source(service, source, given[source], user)
    add_heirs_to_alerts(service, user, heirs)
    store.users.change([(user, changes)])
    gone: set[str] = set()
    for old, (source, was) in replaced.items():
        if store.sources.leave(old, user):
            continue
        if was["personal"] or source not in new:
            note_left(service, user, old, was, declared.get(f"subscription:{old}", {}))
        else:
            realms = {name: name if was["private"] else "" for name in names[old]} | was.get("took_over", {})
            store.sources.change(source, {"took_over": realms})
            reclassify_articles(service, old, source, not was["private"])
            gone |= names[old]
    forget_sources(service, user, declared, gone)
    service.wake("poll")
    return _describe_subscriptions(service, new)


def _resolve(
    service: Service, wish: SubscriptionInput, own: OwnSources, caller: Caller
) -> tuple[str, dict[str, Any], list[str]]:
    """The source, its fields, and those of the user's `own` sources that it replaces."""
    if address := wish.address():
        source, fields = choose_for_user(service, address, same := own.at(address.url), caller)
        return source, fields, [one for one in same if same[one]["private"] != fields["private"]]
    (fields,) = service.store.sources.read([source := str(wish.source)])
    if not fields or (fields["private"] and caller.user is not None and source not in own.by_id):
        raise InvalidInput(f"there is no source {source!r}", field="source")
    if wish.password and not fields["personal"]:
        raise InvalidInput("this source has no login: give its `url` with one", field="password")
    kept = {name: fields[name] for name in ("url", "given_url", "private", "personal")}
    return source, kept | wish.model_dump(include={"password"}, exclude_none=True), []


def list_subscriptions(service: Service, user: str) -> list[dict[str, Any]]:
    rows = _describe_subscriptions(service, members(service.store.users.declared([user])[0], "subscription"))
    return sorted(rows, key=lambda row: (row["folder"] or "", (row["title"] or row["url"]).casefold()))


def unsubscribe(service: Service, user: str, source: str) -> None:
    if not (subscription := members(service.store.users.declared([user])[0], "subscription").get(source)):
        raise NotFound(f"the user has no subscription to {source!r}")
    (fields,) = service.store.sources.read([source])
    service.store.users.amend(user, as_changes({}, "subscription", {source: None}))
    if not service.store.sources.leave(source, user):
        note_left(service, user, source, fields, subscription)


def hand_over(service: Service, user: str, heir: str | None) -> None:
    """Take a user who is about to go off their sources, and put `heir` in their place.

    With no heir, the articles of a private source go with its last subscriber, even one who has left it.
    """
    (declared,) = service.store.users.declared([user])
    for source in () if heir else sources_left(service, declared):
        erase_articles(service, source)
    for source, fields in read_sources(service, list(members(declared, "subscription"))).items():
        if heir:
            service.store.sources.add(source, {}, heir)
        if not service.store.sources.leave(source, user) and fields["private"]:
            erase_articles(service, source)


def _describe_subscriptions(service: Service, held: dict[str, Any]) -> list[dict[str, Any]]:
    rows, sources = describe_sources(service, list(held)), read_sources(service, list(held))
    for row in rows:
        own = held[row["id"]]
        del row["subscribers"]
        given_url = sources.get(row["id"], {}).get("given_url")
        if not row["private"] and row["url"] != given_url and could_hold_secret(row["url"]):
            row |= {"url": given_url, "site_url": None}  # a relative link to the site would hold the secret too
        row |= {
            "title": own.get("title") or row["title"],
            "folder": own.get("folder"),
            "since": format_seconds(own["since"]),
        }
    return rows
