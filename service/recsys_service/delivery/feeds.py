"""An inbox as an Atom feed at a secret URL."""

from itertools import islice
from typing import Any

from pydantic import Field

from recsys.errors import NotFound
from recsys_profiles.tokens import INBOX, Token
from recsys_service import atom
from recsys_service.alerts.inbox import InboxFilter, find_entries, with_items
from recsys_service.fields import Name
from recsys_service.inputs import Input
from recsys_service.service import Service
from recsys_service.users import create_secret


class InboxFeedInput(Input):
    title: Name | None = None
    alert: Name | None = Field(None, description="Only what this alert matched")
    n: int = Field(100, ge=1, le=1000, description="How many of the newest entries it holds")


def create_feed(service: Service, user: str, feed: InboxFeedInput, base_url: str) -> dict[str, Any]:
    """The URL is in this reply only."""
    secret, token = create_secret(service, user, INBOX, feed.model_dump())
    return _describe(token) | {"url": f"{base_url}/inboxes/{secret}"}


def list_feeds(service: Service, user: str) -> list[dict[str, Any]]:
    return list(map(_describe, service.store.tokens.of_kind(user, INBOX)))


def render_feed(service: Service, secret: str) -> bytes:
    if not (token := service.store.tokens.find(secret, INBOX)):
        raise NotFound("there is no such feed; it may have been revoked")
    service.rates.admit(token.user)
    details = token.details
    rows = with_items(service, token.user, find_entries(service, token.user, InboxFilter(alert=details["alert"])))
    only = [details["alert"]] if details["alert"] else []  # whoever has this feed must not learn of the other alerts
    entries = (
        atom.Entry(entry.item, entry.time, fields | {"tags": [*(only or entry.alerts), *fields.get("tags", ())]}, {})
        for entry, fields in islice(rows, details["n"])
    )
    return atom.write_feed(token.digest, details["title"] or details["alert"] or "Alerts", details["created"], entries)


def _describe(token: Token) -> dict[str, Any]:
    return {"id": token.digest} | {name: token.details[name] for name in (*InboxFeedInput.model_fields, "created")}
