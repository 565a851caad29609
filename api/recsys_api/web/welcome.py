"""The first visit: sources, interests, and a few ratings."""

from fastapi import Response

from recsys.errors import InvalidInput
from recsys_api.web.lists_in_text import phrases
from recsys_api.web.pages import Pages, Visit, cause_of
from recsys_api.web.rendering import plural
from recsys_service import browsing, users
from recsys_service.articles.lists_of_feeds import import_opml
from recsys_service.articles.subscriptions import SubscriptionInput, list_subscriptions, subscribe
from recsys_service.entries import as_entries
from recsys_service.inputs import UserChanges, checked
from recsys_service.list_options import ListOptions
from recsys_service.lists import suggest_starters

STARTERS = 8

router = Pages("reader")


@router.get("/welcome")
def ask_for_sources(visit: Visit, fault: str | None = None) -> Response:
    own, offered = list_subscriptions(visit.service, visit.user), browsing.offered_sources(visit.service, visit.user)
    return visit.page("welcome/sources.html", 422 if fault else 200, sources=own, offered=offered, fault=fault)


@router.post("/welcome")
def add_sources(visit: Visit) -> Response:
    service, user, skipped = visit.service, visit.user, []
    try:
        wishes = [_wish(address) for address in visit.form.get("addresses", "").split()]
        wishes += [checked(SubscriptionInput, {"source": source}) for source in visit.form.getlist("source")]
        added = []
        if "opml" in visit.files:
            imported = import_opml(service, user, visit.files["opml"], visit.caller)
            added, skipped = imported["subscriptions"], imported["skipped"]
        added += subscribe(service, user, wishes, visit.caller) if wishes else []
    except InvalidInput as error:
        return ask_for_sources(visit, cause_of(error))
    message = f"Fetching {plural(len({source['id'] for source in added}), 'source')} for you." if added else ""
    if skipped:
        message += f" Left out {plural(len(skipped), 'entry', 'entries')} of the file, such as this. {skipped[0]}"
    return visit.redirect("/welcome/interests", message.strip())


@router.get("/welcome/interests")
def ask_for_interests(visit: Visit) -> Response:
    return visit.page("welcome/interests.html", declared=users.get_user(visit.service, visit.user))


@router.post("/welcome/interests")
def save_interests(visit: Visit) -> Response:
    changes = {name: phrases(visit.form.get(name, "")) or None for name in ("likes", "dislikes")}
    users.put_user(visit.service, visit.user, checked(UserChanges, changes), visit.caller)
    return visit.redirect("/welcome/ratings")


@router.get("/welcome/ratings")
def ask_for_ratings(visit: Visit) -> Response:
    service, user = visit.service, visit.user
    listed = suggest_starters(service, user, ListOptions(n=STARTERS))
    entries, sources = as_entries(service, visit.reader(), listed["items"]), list_subscriptions(service, user)
    return visit.page("welcome/ratings.html", entries=entries, list_id=listed["list_id"], sources=sources)


def _wish(address: str) -> SubscriptionInput:
    try:
        return checked(SubscriptionInput, {"url": address})
    except InvalidInput as error:
        raise InvalidInput(f"“{address[:100]}” can't be followed: {error}") from None
