"""What the web reader needs beside lists: newest first, one item's reasons, stars, and time spent reading."""

import math
from dataclasses import replace
from itertools import accumulate
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from recsys.ranking.cursor import decode_cursor, encode_cursor, extend_cursor
from recsys.ranking.explanations import explain
from recsys.ranking.ordering import Scorer
from recsys.ranking.recommender import NEWEST
from recsys_profiles import records
from recsys_service.callers import Caller
from recsys_service.declared import members
from recsys_service.entries import STARS, rating_of, stars_of
from recsys_service.feedback import add_feedback, ratings_of, remove_feedback
from recsys_service.fields import Name
from recsys_service.inputs import FeedbackInput, Input
from recsys_service.items import no_such_item
from recsys_service.list_options import ListOptions
from recsys_service.lists import make_request, personalise
from recsys_service.readers import Reader
from recsys_service.service import Service

LONGEST_READING = 600
"""Seconds. After that, the page has more likely been left open."""

_OFFERED_AMONG = 200


class Encounter(Input):
    """Where the user met an item."""

    list_id: Name | None = None
    topic: Name | None = None


class Stars(Encounter):
    stars: int = Field(ge=0, le=STARS[-1], description="0 takes the rating back")


class Reading(Encounter):
    seconds: Annotated[float, Field(gt=0, allow_inf_nan=False)]


def newest(service: Service, reader: Reader, user: str, options: ListOptions) -> dict[str, Any]:
    """What the user's list may hold, by date alone."""
    profile, request = personalise(reader, make_request(service, reader, options), options.topic)
    recommender = reader.view.recommender
    page = recommender.page(iter([Scorer(NEWEST, recommender.freshness)]), profile, replace(request, backlogs={}), ())
    items = [{"id": reader.view.catalogue.ids[number]} for number in page.ranking.items]
    listed = {"model": NEWEST, "items": items, "next": page.next}
    return {"list_id": service.recorder.served(listed, reader, user, options.cursor) if items else None} | listed


def cursors_after(reader: Reader, items: list[str], cursor: str | None) -> list[str]:
    """For each item of the page at `cursor`, the cursor of a page that would begin just below it."""
    earlier = encode_cursor(decode_cursor(cursor).tolist() if cursor else [])
    return list(accumulate(map(reader.view.catalogue.numbers.__getitem__, items), extend_cursor, initial=earlier))[1:]


def reasons(service: Service, user: str, item: str, topic: str | None) -> list[dict[str, Any]]:
    reader = Reader.of(service, user, topic)
    if (number := reader.number(item)) is None:
        raise no_such_item(item)
    page = reader.view.recommender.rank(reader.profile(topic), np.array([number]))
    return explain(page.ranking, reader.view.catalogue, reader.audiences)[0]


def rate(service: Service, user: str, item: str, given: Stars) -> int:
    """Returns the stars that it replaces. Outside a topic, the rating that is taken back is the one that is shown."""
    scale = service.settings.weighting(service.store.head().scale).scale
    earlier = ratings_of(service, user, item)
    if given.stars:
        _note(service, user, item, given, rating=rating_of(given.stars, scale))
    else:
        remove_feedback(service, user, item, "rating", given.topic or next(reversed(earlier), ""))
    return stars_of(earlier.get(given.topic or "", math.nan), scale)


def tracks_reading(declared: dict[str, Any]) -> bool:
    return declared.get("track_reading") is not False


def note_reading(service: Service, user: str, item: str, given: Reading) -> None:
    if tracks_reading(service.store.users.declared([user])[0]):
        _note(service, user, item, given, event="read", value=min(given.seconds, LONGEST_READING))


def _note(service: Service, user: str, item: str, met: Encounter, **opinion: Any) -> None:
    rows = [FeedbackInput(user=user, item=item, list_id=met.list_id, topic=met.topic, **opinion)]
    add_feedback(service, rows, Caller(user))
    service.recorder.cited(rows)


def is_newcomer(reader: Reader) -> bool:
    declared = reader.stored.declared
    has_feedback = records.unpack(reader.stored.log).size
    return not (has_feedback or reader.subscriptions or declared.get("likes") or members(declared, "topic"))


def has_topics(reader: Reader) -> bool:
    return bool(members(reader.stored.declared, "topic") or records.unpack(reader.stored.log)["topic"].any())


def offered_sources(service: Service, user: str) -> list[dict[str, str]]:
    """Some of the operator's public sources, which the user does not follow yet."""
    own = members(service.store.users.declared([user])[0], "subscription")
    ids = [source for source in service.store.sources.page(None, _OFFERED_AMONG) if source not in own]
    offered = [
        {"id": source, "title": fields["title"]}
        for source, fields in zip(ids, service.store.sources.read(ids), strict=True)
        if fields.get("listed") and fields.get("title") and not fields["private"]
    ]
    return sorted(offered, key=lambda source: source["title"].casefold())
