"""The reader's secret feed URLs."""

from typing import Any

from fastapi import Response

from recsys_api.web.pages import Pages, Visit
from recsys_profiles.tokens import FEED, INBOX
from recsys_service import editions, interests, users
from recsys_service.delivery import feeds as inbox_feeds
from recsys_service.inputs import checked

router = Pages("reader")


@router.get("/feeds")
def list_feeds(visit: Visit) -> Response:
    return _page(visit)


@router.post("/feeds")
def create_feed(visit: Visit) -> Response:
    """The reply itself shows the URL, so that no cookie or address holds the secret."""
    service, user, base = visit.service, visit.user, visit.base_url
    given = {name: value for name, value in visit.form.items() if value and name not in ("csrf", "kind")}
    if visit.form.get("kind") == INBOX:
        return _page(visit, inbox_feeds.create_feed(service, user, checked(inbox_feeds.InboxFeedInput, given), base))
    return _page(visit, editions.create_feed(service, user, checked(editions.FeedInput, given), base))


@router.post("/feeds/{feed}/revoke")
def revoke_feed(visit: Visit, feed: str) -> Response:
    kind = INBOX if visit.form.get("kind") == INBOX else FEED
    users.revoke_secret(visit.service, visit.user, kind, feed)
    return visit.redirect("/feeds", "That address no longer works.")


def _page(visit: Visit, made: dict[str, Any] | None = None) -> Response:
    service, user = visit.service, visit.user
    return visit.page(
        "feeds.html",
        editions=editions.list_feeds(service, user),
        inboxes=inbox_feeds.list_feeds(service, user),
        topics=interests.topic_names(service, user),
        names=sorted(service.store.alerts.numbers_of([user])[0], key=str.casefold),
        per_day=editions.FeedInput().per_day,
        made=made,
    )
