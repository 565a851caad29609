"""Subscriptions in and out as OPML."""

from typing import Any

from recsys.errors import InvalidInput
from recsys_service.articles.sources import add_sources
from recsys_service.articles.subscriptions import SubscriptionInput, list_subscriptions, subscribe
from recsys_service.callers import Caller
from recsys_service.inputs import checked
from recsys_service.service import Service
from recsys_service.sources.opml import Outline, read_opml, write_opml


def import_opml(service: Service, user: str | None, data: bytes, caller: Caller) -> dict[str, Any]:
    """With no user, the feeds become the operator's. A dead entry is reported, and doesn't keep the others out."""
    wishes, skipped = [], []
    for outline in read_opml(data):
        given = {name: value for name in ("url", "title", "folder", "private") if (value := getattr(outline, name))}
        if outline.title == outline.url:  # it only stands in for a title, and would hide the feed's own
            del given["title"]
        try:
            wishes.append(checked(SubscriptionInput, given))
        except InvalidInput as error:
            skipped.append(f"{outline.title or 'An entry'}: {error}")
    if user is None:
        taken = add_sources(service, [address for wish in wishes if (address := wish.address())])
    else:
        taken = subscribe(service, user, wishes, caller, keep_labels=True)
    return {"subscriptions": taken, "skipped": skipped}


def export_opml(service: Service, user: str) -> bytes:
    outlines = [
        Outline(row["url"], row["title"], row["folder"], row["site_url"], row["private"])
        for row in list_subscriptions(service, user)
        if row["url"].startswith("http")
    ]
    return write_opml(outlines, "Subscriptions")
