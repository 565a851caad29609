"""Inviting users, and looking at their lists."""

from fastapi import Response

from recsys.ranking.recommender import AUTO
from recsys.registry import MODELS
from recsys_api.web.console.paging import page_asked_for
from recsys_api.web.pages import Pages, Visit
from recsys_service import overview, signing_in, users
from recsys_service.fields import Id, Name
from recsys_service.inputs import Input, checked

router = Pages("console")

_LENGTH = 10


class Comparison(Input):
    user: Id
    left: Name = AUTO
    right: Name = "popular"


@router.get("/console/users")
def list_users(visit: Visit) -> Response:
    return visit.page("console/users.html", **users.list_users(visit.service, *page_asked_for(visit)))


@router.post("/console/users/invite")
def invite_user(visit: Visit) -> Response:
    """The link is in this answer only, and never in an address or a cookie."""
    typed, exists = visit.form.get("user", ""), visit.service.store.users.exists
    user = typed if exists(typed) else typed.strip()
    is_known = bool(user) and exists(user)
    url = signing_in.invite(visit.service, user, visit.base_url)
    return visit.page("console/invitation.html", user=user, is_known=is_known, url=url, days=signing_in.LINK_DAYS)


@router.get("/console/users/lists")
def compare_lists(visit: Visit) -> Response:
    asked = checked(Comparison, dict(visit.query))
    compared = overview.compare_lists(visit.service, asked.user, (asked.left, asked.right), _LENGTH)
    return visit.page("console/lists.html", user=asked.user, models=[AUTO, *sorted(MODELS)], **compared)
