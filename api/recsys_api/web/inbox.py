"""What the reader's alerts have found."""

from collections.abc import Iterable, Mapping
from typing import Any

from fastapi import Response

from recsys_api.web.pages import Pages, Visit
from recsys_api.web.rendering import link
from recsys_service.alerts import inbox
from recsys_service.delivery import exporting
from recsys_service.entries import as_entries
from recsys_service.inputs import checked

router = Pages("reader")

_PAGE = 20


@router.get("/inbox")
def show_inbox(visit: Visit) -> Response:
    wanted = _wanted(visit.query)
    options = checked(inbox.InboxOptions, wanted | {"n": _PAGE, "cursor": visit.query.get("cursor")})
    found = inbox.list_inbox(visit.service, visit.user, options)
    return visit.page(
        "inbox.html",
        entries=matches_as_entries(visit, found["items"]),
        unread=found["unread"],
        newest=visit.service.store.inboxes.counts(visit.user)[0],
        wanted=wanted,
        names=sorted({*visit.service.store.alerts.numbers_of([visit.user])[0], *filter(None, [options.alert])}),
        following=found["next"] and link("/inbox", wanted, cursor=found["next"]),
    )


@router.post("/inbox/mark")
def mark_entry(visit: Visit) -> Response:
    marking = checked(inbox.Marking, {"items": visit.form.getlist("item"), "read": visit.form.get("read")})
    visit.service.store.inboxes.mark(visit.user, marking.items, read=marking.read)
    return Response(status_code=204) if visit.is_scripted else visit.redirect(visit.came_from)


class _Seen(inbox.InboxFilter):
    newest: int


@router.post("/inbox/mark-all")
def mark_all(visit: Visit) -> Response:
    """What has arrived since the page was made stays unread."""
    seen = checked(_Seen, _wanted(visit.form) | {"unread": True, "newest": visit.form.get("newest")})
    items = [entry.item for entry in inbox.find_entries(visit.service, visit.user, seen, seen.newest + 1)]
    visit.service.store.inboxes.mark(visit.user, items, read=True)
    return visit.redirect(visit.came_from, f"Marked {len(items):,} as read.")


@router.get("/inbox/export")
def export_inbox(visit: Visit) -> Response:
    options = checked(exporting.ExportOptions, _wanted(visit.query) | {"format": visit.query.get("format", "csv")})
    headers = {"Content-Disposition": f'attachment; filename="inbox.{options.format}"'}
    body = exporting.export_inbox(visit.service, visit.user, options)
    return Response(body, 200, headers, exporting.MEDIA_TYPES[options.format])


def matches_as_entries(visit: Visit, matches: Iterable[Mapping[str, Any]]) -> list[dict[str, Any]]:
    marked = [
        {**match, "excerpt": [{"text": run["text"], "marked": run["matched"]} for run in match["excerpt"]]}
        for match in matches
    ]
    return as_entries(visit.service, visit.reader(), marked)


def _wanted(given: Mapping[str, str]) -> dict[str, Any]:
    return {name: given[name] for name in ("alert", "unread") if given.get(name)}
