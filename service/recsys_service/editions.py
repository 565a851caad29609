"""Virtual newsgroups: a user's best articles, as a feed at a secret URL.

Feed readers sort by date and keep what they have fetched, so a feed can't be a ranking. It is an edition that only
grows, by so many articles a day, and in which an entry keeps its id and its date.
"""

import hashlib
import hmac
import secrets
import time
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Literal
from urllib.parse import urlencode

import numpy as np
from pydantic import Field

from recsys.content.markup import plain_title
from recsys.errors import NotFound
from recsys.profiles import Profile
from recsys.weighting import LIKED
from recsys_profiles.tokens import FEED, Token
from recsys_service import atom, lists
from recsys_service.callers import OPERATOR
from recsys_service.feedback import add_feedback, newest_event, ratings_of, remove_feedback
from recsys_service.fields import DAY, Name
from recsys_service.inputs import FeedbackInput, Input
from recsys_service.items import audiences_of, is_shown_to
from recsys_service.list_options import ListOptions
from recsys_service.readers import Reader
from recsys_service.service import Service
from recsys_service.users import create_secret

CHECK_SECONDS = 15 * 60
_SOON_SECONDS = 10
_SHOWN_DAYS, _MOST_SHOWN = 7, 500
_DECLARED_DISLIKE = 1.0  # about what the latent filter takes off for a disliked word

Vote = Literal["like", "dislike"]


class FeedInput(Input):
    title: Name | None = None
    topic: Name | None = None
    per_day: int = Field(20, ge=1, le=200, description="How many articles a day")


def create_feed(service: Service, user: str, feed: FeedInput, base_url: str) -> dict[str, Any]:
    """The URL is in this reply only."""
    details = feed.model_dump() | {"signing_key": secrets.token_hex(16), "entries": []}
    secret, token = create_secret(service, user, FEED, details)
    schedule(service, token)
    grow(service, token, time.time())
    return _describe(token) | {"url": f"{base_url}/feeds/{secret}"}


def list_feeds(service: Service, user: str) -> list[dict[str, Any]]:
    return list(map(_describe, service.store.tokens.of_kind(user, FEED)))


def schedule(service: Service, token: Token) -> None:
    service.store.agenda("editions").add(token.handle, time.time() + CHECK_SECONDS)


def grow_due(service: Service) -> None:
    agenda = service.store.agenda("editions")
    while handle := agenda.claim(now := time.time(), CHECK_SECONDS):
        if token := service.store.tokens.by_handle(handle):
            grow(service, token, now)
        else:
            agenda.remove(handle)


def grow(service: Service, token: Token, now: float) -> None:
    """Add the best articles that the feed has never had, so that the last 24 hours hold `per_day` at most."""
    details = token.details
    room = details["per_day"] - sum(added > now - DAY for _, added in details["entries"])
    if room <= 0:
        return
    reader = Reader.of(service, token.user, details["topic"])
    profile = reader.profile(details["topic"])
    # An entry is for good, so it waits for the user's filter.
    if reader.view.unanalysed or (not reader.view.models and (len(profile.items) or profile.likes)):
        service.store.agenda("editions").move(token.handle, now + _SOON_SECONDS)
        return
    catalogue = reader.view.catalogue
    numbers = {item: catalogue.numbers[item] for item, _ in details["entries"] if item in catalogue.numbers}
    entries = [
        entry for entry in details["entries"] if entry[0] in numbers and not catalogue[numbers[entry[0]]].deleted
    ]
    request = lists.make_request(service, reader, ListOptions(n=room, topic=details["topic"], seen="exclude"))
    sent = [*numbers.values()]
    request = replace(request, sent=sent[-_MOST_SHOWN:])
    profile, request = lists.personalise(
        reader, request.without([*sent, *catalogue.companions(sent, ["story"])]), details["topic"]
    )
    best = _without_rejected(reader, profile, reader.view.recommender.recommend(profile, request).ranking.items)
    # A second apart, so that a reader that sorts by date shows the best first.
    start = max([int(now) - len(best), *(added for _, added in entries)])
    entries += [[catalogue.ids[number], start + place] for place, number in enumerate(reversed(best), 1)]
    if best:
        service.store.tokens.amend(replace(token, details=details | {"entries": entries}))


def _without_rejected(reader: Reader, profile: Profile, items: list[int]) -> list[int]:
    """A short edition is better than one filled up with the very things that the reader has turned down."""
    latent, disliked = reader.view.models.get("latent"), profile.items[profile.strengths < 0]
    if not (latent and items and (len(disliked) or profile.dislikes)) or (state := latent.personalise(profile)) is None:
        return items
    if len(disliked) and (profile.strengths >= LIKED).any():
        bar = 0.0
    else:  # with nothing to weigh against, any shared word gives a score just below 0
        bar = min(float(latent.score(state, disliked).mean()), 0) / 2 if len(disliked) else -_DECLARED_DISLIKE / 2
    scores = latent.score(state, np.array(items, np.int64))
    return [item for item, is_rejected in zip(items, scores < bar, strict=True) if not is_rejected]


def render_feed(service: Service, secret: str, base_url: str) -> bytes:
    if not (token := service.store.tokens.find(secret, FEED)):
        raise NotFound("there is no such feed; it may have been revoked")
    service.rates.admit(token.user)
    details = token.details
    title = details["title"] or f"Best of {details['topic'] or 'everything'}"
    return atom.write_feed(token.digest, title, details["created"], _entries(service, token, base_url))


def check_vote(service: Service, handle: str, item: str, signature: str) -> tuple[Token, str]:
    """The feed and the item's title, if the link is one of ours. Such a link can't be used to read the feed."""
    token = service.store.tokens.by_handle(handle)
    if token and token.details["kind"] == FEED and hmac.compare_digest(signature.encode(), _sign(token, item).encode()):
        fields, audiences = service.store.items.get(item) or {}, audiences_of(service, token.user)
        return token, (is_shown_to(fields, audiences) and plain_title(fields.get("title", ""))) or "this article"
    raise NotFound("this link is not valid; its feed may have been revoked")


def vote(service: Service, token: Token, item: str, opinion: Vote) -> None:
    """Pressing again adds nothing. Two presses at one moment see the same history, and so share an id."""
    topic = token.details["topic"]
    _remove_contrary_ratings(service, token.user, item, topic, opinion)
    (history,) = service.store.feedback.histories([token.user])
    against = [name for name, weight in service.settings.event_weights.items() if weight < 0]
    if newest_event(service, history, item, ["like", "dislike", *against]) != (opinion, topic):
        press = "vote-" + hashlib.sha256(history.revision + repr((item, topic, opinion)).encode()).hexdigest()[:20]
        add_feedback(
            service, [FeedbackInput(user=token.user, item=item, event=opinion, topic=topic, id=press)], OPERATOR
        )


def _remove_contrary_ratings(service: Service, user: str, item: str, topic: str | None, opinion: Vote) -> None:
    """Models go by a rating whatever events follow it. A vote under one topic says nothing about another."""
    liked = service.settings.weighting(service.store.head().scale).liked
    for rated_under, rating in ratings_of(service, user, item).items():
        if (topic is None or rated_under in (topic, "")) and (rating >= liked) != (opinion == "like"):
            remove_feedback(service, user, item, "rating", rated_under)


def _entries(service: Service, token: Token, base_url: str) -> Iterator[atom.Entry]:
    shown = token.details["entries"][-min(_SHOWN_DAYS * token.details["per_day"], _MOST_SHOWN) :][::-1]
    audiences = audiences_of(service, token.user)
    for (item, added), fields in zip(shown, service.store.items.read([item for item, _ in shown]), strict=True):
        if not is_shown_to(fields, audiences):
            continue
        signed = {"item": item, "signature": _sign(token, item)}
        links = {
            label: f"{base_url}/votes/{token.handle}?{urlencode(signed | {'opinion': opinion})}"
            for label, opinion in (("More like this", "like"), ("Less like this", "dislike"))
        }
        yield atom.Entry(item, added, fields, links)


def _sign(token: Token, item: str) -> str:
    return hmac.new(token.details["signing_key"].encode(), item.encode(), "sha256").hexdigest()[:32]


def _describe(token: Token) -> dict[str, Any]:
    return {"id": token.digest} | {name: token.details[name] for name in (*FeedInput.model_fields, "created")}
