"""One article: reading it, rating it, asking why it is there, and muting its like."""

import re
from typing import Any

import orjson
from fastapi import Response
from markupsafe import Markup
from selectolax.lexbor import LexborHTMLParser, LexborNode

from recsys.content.markup import as_read
from recsys_api.routing import usually_quick
from recsys_api.web.pages import Pages, Visit
from recsys_api.web.rendering import plural, segment
from recsys_api.web.visits import Undo
from recsys_profiles.attempts import needs_leisure
from recsys_service import browsing, interests
from recsys_service.browsing import Encounter, Reading, Stars
from recsys_service.entries import as_entries
from recsys_service.items import is_shown_to, no_such_item
from recsys_service.readers import Reader
from recsys_service.sources.sanitizing import clean_html, html_of, web_url

_LONG_ARTICLE = 10_000  # bytes, in all its fields
_MEDIA = {"img": "Image", "audio": "Audio", "video": "Video"}

router = Pages("reader")


@router.get("/read/{item}")
@usually_quick
def read(visit: Visit, item: str) -> Response:
    met, service = visit.asked(Encounter), visit.service
    stored, fields = service.store.users.live_with_item(visit.user, met.topic, item)
    if len(orjson.dumps(fields)) > _LONG_ARTICLE:
        needs_leisure("laying out a long article")
    reader = Reader.of_stored(service, visit.user, stored, visit.caller)
    if not is_shown_to(fields, reader.audiences):
        raise no_such_item(item)
    html = html_of(fields)
    text = "" if html else as_read(fields.get("text", ""))
    return visit.page(
        "read.html",
        item=_entry(visit, reader, item, met, text=fields.get("text"), html=fields.get("html")),
        met=vars(met),
        html=_readable(html) if html else "",
        paragraphs=[part for part in re.split(r"\n\s*\n", text) if part.strip()],
        enclosures=fields.get("enclosures", ()),
        attributes=fields.get("attributes", {}),
        is_timed=browsing.tracks_reading(reader.stored.declared),
    )


@router.get("/read/{item}/why")
def why(visit: Visit, item: str) -> Response:
    met = visit.asked(Encounter)
    entry = _entry(visit, visit.reader(met.topic), item, met)
    return visit.page("why.html", item=entry, reasons=browsing.reasons(visit.service, visit.user, item, met.topic))


@router.post("/read/{item}/rate")
def rate(visit: Visit, item: str) -> Response:
    earlier = browsing.rate(visit.service, visit.user, item, given := visit.sent(Stars))
    if visit.is_scripted:
        return Response(status_code=204)
    if not given.stars:
        return visit.redirect(visit.came_from, "The rating is taken back.")
    undo = Undo(f"/read/{segment(item)}/rate", {"stars": str(earlier), "topic": given.topic or ""})
    title = _entry(visit, visit.reader(given.topic), item, given)["title"]
    message = f"You gave {plural(given.stars, 'star')} to “{title}”."
    return visit.redirect(visit.came_from, message, undo=undo)


@router.post("/read/{item}/time")
def note_time(visit: Visit, item: str) -> Response:
    browsing.note_reading(visit.service, visit.user, item, visit.sent(Reading))
    return Response(status_code=204)


@router.post("/mute")
def mute(visit: Visit) -> Response:
    muted = interests.add_mute(visit.service, visit.user, visit.sent(interests.MuteInput))
    message = f"Muted: you will see no more of this {'thread' if 'thread' in muted else 'source'}."
    return visit.redirect(visit.came_from, message, undo=Undo("/unmute", {"mute": muted["id"]}))


@router.post("/unmute")
def unmute(visit: Visit) -> Response:
    interests.remove_mute(visit.service, visit.user, visit.form.get("mute", ""))
    return visit.redirect(visit.came_from, "It is no longer muted.")


def _entry(visit: Visit, reader: Reader, item: str, met: Encounter, **known: str | None) -> dict[str, Any]:
    if not (entries := as_entries(visit.service, reader, [{"id": item, **known}], met.topic)):
        raise no_such_item(item)
    return entries[0]


def _readable(html: str) -> Markup:
    """Media become links, since to load them would tell other hosts who reads what."""
    tree = LexborHTMLParser(clean_html(html))
    for node in reversed(tree.css(", ".join(_MEDIA))):
        if stand_in := _link_to(node):
            node.insert_before(LexborHTMLParser(stand_in).css("small")[0])
        node.decompose()
    tree.unwrap_tags(["article"])
    return Markup(clean_html(tree.html or ""))


def _link_to(media: LexborNode) -> str | None:
    url = next(filter(None, (web_url(node.attributes.get("src") or "") for node in media.css("[src]"))), None)
    if not url or media.attributes.get("width") in ("0", "1"):  # a counting pixel
        return None
    label = ": ".join(filter(None, [_MEDIA[str(media.tag)], media.attributes.get("alt")]))
    return Markup('<small>[<a href="{}">{}</a>]</small>').format(url, label)
