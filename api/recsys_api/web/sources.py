"""The reader's subscriptions."""

from itertools import groupby

from fastapi import Response

from recsys.errors import InvalidInput
from recsys_api.routes.sources import OPML
from recsys_api.web.pages import Pages, Visit
from recsys_api.web.rendering import plural
from recsys_service import interests, learned
from recsys_service.articles import lists_of_feeds, subscriptions
from recsys_service.articles.subscriptions import SubscriptionInput
from recsys_service.inputs import checked

router = Pages("reader")


@router.get("/sources")
def list_sources(visit: Visit) -> Response:
    return _page(visit)


@router.post("/sources")
def add_source(visit: Visit) -> Response:
    given = {name: visit.form.get(name, "").strip() for name in ("url", "folder", "username")}
    given |= {"password": visit.form.get("password", "")}
    try:
        if not given["url"]:
            raise InvalidInput("give the address of a feed or a site", field="url")
        wish = checked(SubscriptionInput, {name: value for name, value in given.items() if value})
        subscriptions.subscribe(visit.service, visit.user, [wish], visit.caller)
    except InvalidInput as error:
        return _page(visit, error)
    return visit.redirect("/sources", "Added. Its articles arrive within a few seconds.")


@router.post("/sources/import")
def import_opml(visit: Visit) -> Response:
    if "opml" not in visit.files:
        raise InvalidInput("choose an OPML file first")
    taken = lists_of_feeds.import_opml(visit.service, visit.user, visit.files["opml"], visit.caller)
    message, skipped = f"Imported {plural(len(taken['subscriptions']), 'source')}.", taken["skipped"]
    if skipped:
        message += f" Skipped {len(skipped):,}: {'; '.join(skipped)}"
    return visit.redirect("/sources", message, is_error=not taken["subscriptions"])


@router.get("/sources/export")
def export_opml(visit: Visit) -> Response:
    headers = {"Content-Disposition": 'attachment; filename="subscriptions.opml"'}
    return Response(lists_of_feeds.export_opml(visit.service, visit.user), 200, headers, OPML)


@router.post("/sources/{source}/change")
def change_source(visit: Visit, source: str) -> Response:
    labels = {name: visit.form.get(name, "").strip() or None for name in ("title", "folder")}
    if labels["title"] == visit.form.get("shown", "").strip():  # or the feed's title would become the user's own
        del labels["title"]
    wish = checked(SubscriptionInput, labels | {"source": source, "password": visit.form.get("password") or None})
    subscriptions.subscribe(visit.service, visit.user, [wish], visit.caller)
    return visit.redirect("/sources", "Saved.")


@router.post("/sources/{source}/remove")
def remove_source(visit: Visit, source: str) -> Response:
    subscriptions.unsubscribe(visit.service, visit.user, source)
    return visit.redirect("/sources", "You no longer follow that source.")


def _page(visit: Visit, refusal: InvalidInput | None = None) -> Response:
    sources = subscriptions.list_subscriptions(visit.service, visit.user)
    mutes = interests.list_mutes(visit.service, visit.user)
    return visit.page(
        "sources.html",
        422 if refusal else 200,
        sources=sources,
        folders=[(folder, list(own)) for folder, own in groupby(sources, lambda source: source["folder"])],
        shares={share["source"]: share for share in learned.liked_shares(visit.service, visit.user)},
        mutes={mute["source"]: mute["id"] for mute in mutes if "source" in mute},
        refusal=refusal,
    )
