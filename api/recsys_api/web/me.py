"""What the service knows about the reader, and the ways to correct, download and erase it."""

from typing import Any

import orjson
from fastapi import Response
from pydantic import Field

from recsys.errors import InvalidInput, NotFound
from recsys_api.web.lists_in_text import phrases
from recsys_api.web.pages import Pages, Visit
from recsys_api.web.rendering import link, render
from recsys_api.web.visits import Undo, session_cookie, set_cookie
from recsys_service import browsing, feedback, interests, learned, own_data, users
from recsys_service.articles.subscriptions import list_subscriptions
from recsys_service.entries import as_entries
from recsys_service.inputs import Input, UserChanges, checked
from recsys_service.readers import Reader

router = Pages("reader")

_RECENT, _PAGE = 8, 50
_CORRECTED = {
    "more": "Your lists will have more of {}.",
    "less": "Your lists will have less of {}.",
    "unsaid": "Only your ratings now decide about {}.",
}


class _Place(Input):
    start: int = Field(0, ge=0)


@router.get("/me")
def show_me(visit: Visit) -> Response:
    service, user, topic = visit.service, visit.user, visit.query.get("topic") or None
    reader = visit.reader(topic)
    topics = interests.list_topics(service, user) if browsing.has_topics(reader) else []
    profile, sources = reader.stored.declared, list_subscriptions(service, user) if reader.subscriptions else []
    declared = next((one for one in topics if one["name"] == topic), None) if topic else profile
    if declared is None:
        raise NotFound(f"you have no topic {topic!r}")
    opinions = learned.recent_opinions(reader, topic)
    return visit.page(
        "me.html",
        topic=topic,
        topics=topics,
        learned=learned.describe_learned(reader, learned.LearnedOptions(n=10, topic=topic)),
        likes=declared.get("likes", []),
        dislikes=declared.get("dislikes", []),
        profile=profile,
        is_timed=browsing.tracks_reading(profile),
        mutes=interests.mutes_in(profile),
        sources={source["id"]: source["title"] or source["url"] for source in sources},
        opinions=_titled(visit, reader, opinions[:_RECENT], topic),
        opinion_count=len(opinions),
    )


@router.get("/me/ratings")
def list_ratings(visit: Visit) -> Response:
    topic, about = visit.query.get("topic") or None, visit.query.get("about")
    start = checked(_Place, {"start": visit.query.get("start", 0)}).start
    opinions = learned.recent_opinions(reader := visit.reader(topic), topic, about)
    end = start + _PAGE
    following = link("/me/ratings", topic=topic, about=about, start=end) if len(opinions) > end else None
    shown = _titled(visit, reader, opinions[start:end], topic)
    return visit.page(
        "ratings.html", topic=topic, about=about, opinions=shown, total=len(opinions), following=following
    )


def _titled(visit: Visit, reader: Reader, opinions: list[dict[str, Any]], topic: str | None) -> list[dict[str, Any]]:
    asked: list[dict[str, Any]] = [opinion | {"excerpt": []} for opinion in opinions]  # spares reading most texts
    titles = {entry["id"]: entry["title"] for entry in as_entries(visit.service, reader, asked, topic)}
    return [opinion | {"title": titles.get(opinion["id"])} for opinion in opinions]


@router.post("/me/ratings/forget")
def forget_item(visit: Visit) -> Response:
    item, topic = visit.form.get("item", ""), visit.form.get("topic") or None
    feedback.remove_feedback(visit.service, visit.user, item, topic=topic)
    return visit.redirect(visit.came_from, "Forgotten. It no longer counts in your lists.")


@router.post("/me/words")
def correct_words(visit: Visit) -> Response:
    words = visit.form.getlist("word") + phrases(visit.form.get("words", ""))
    if not words:
        raise InvalidInput("type a word first")
    given = {"words": words, "wanted": visit.form.get("wanted"), "topic": visit.form.get("topic")}
    learned.correct(visit.service, visit.user, correction := checked(learned.Correction, given))
    return visit.redirect(visit.came_from, _CORRECTED[correction.wanted].format(f"“{', '.join(words)}”"))


@router.post("/me/topics")
def add_topic(visit: Visit) -> Response:
    given = {"name": visit.form.get("name", "").strip(), "likes": phrases(visit.form.get("likes", ""))}
    topic = checked(interests.TopicInput, given)
    learned.correct(
        visit.service, visit.user, learned.Correction(words=topic.likes or [], wanted="more", topic=topic.name)
    )
    return visit.redirect(link("/me", topic=topic.name), f"“{topic.name}” has a list and a filter of its own.")


@router.post("/me/topics/remove")
def remove_topic(visit: Visit) -> Response:
    interests.remove_topic(visit.service, visit.user, name := visit.form.get("name", ""))
    return visit.redirect("/me", f"Removed the topic “{name}”.")


@router.post("/me/mutes")
def add_mute(visit: Visit) -> Response:
    if not (text := visit.form.get("text", "").strip()):
        raise InvalidInput("type a word or a name first")
    mute = interests.add_mute(
        visit.service, visit.user, checked(interests.MuteInput, {visit.form.get("kind", ""): text})
    )
    return visit.redirect(visit.came_from, f"Muted “{text}”.", undo=Undo(f"/me/mutes/{mute['id']}/remove", {}))


@router.post("/me/mutes/{mute}/remove")
def remove_mute(visit: Visit, mute: str) -> Response:
    interests.remove_mute(visit.service, visit.user, mute)
    return visit.redirect(visit.came_from, "No longer muted.")


@router.post("/me/reading-time")
def switch_reading_time(visit: Visit) -> Response:
    is_on = "track_reading" in visit.form
    users.put_user(visit.service, visit.user, UserChanges(track_reading=is_on), visit.caller)
    return visit.redirect("/me", f"The time that you spend reading is {'now' if is_on else 'no longer'} counted.")


@router.get("/me/download")
def download(visit: Visit) -> Response:
    body = orjson.dumps(own_data.collect(visit.service, visit.user), option=orjson.OPT_INDENT_2)
    return Response(body, 200, own_data.HEADERS, "application/json")


@router.get("/me/erase")
def confirm_erasure(visit: Visit) -> Response:
    return visit.page("erase.html")


@router.post("/me/erase")
def erase(visit: Visit) -> Response:
    if visit.form.get("confirmation", "").strip().casefold() != "erase":
        raise InvalidInput("nothing was erased: type the word “erase” to confirm")
    users.erase_user(visit.service, visit.user)
    response = render("erased.html")
    set_cookie(visit.request, response, session_cookie(visit.role), "", 0)
    return response
