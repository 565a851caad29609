"""What a user's feedback has taught the service, in a form that the user can read and correct."""

from collections import Counter, defaultdict
from dataclasses import replace
from typing import Any, Literal

import numpy as np
from pydantic import Field

from recsys.arrays import Ints
from recsys.content import terms
from recsys.content.latent import Latent
from recsys.profiles import Profile
from recsys.weighting import LIKED
from recsys_service import declared, interests, users
from recsys_service.callers import Caller
from recsys_service.fields import Name
from recsys_service.inputs import Input, Keywords, UserChanges, checked
from recsys_service.readers import Reader
from recsys_service.service import Service
from recsys_service.themes import find_themes, is_telling

_KINDS = {
    "word": (terms.Field.WORD, terms.Field.TITLE),
    "author": (terms.Field.AUTHOR,),
    "tag": (terms.Field.TAG,),
    "attribute": (terms.Field.ATTRIBUTE,),
}
_EXAMPLES = 3


class LearnedOptions(Input):
    n: int = Field(15, ge=1, le=100, description="Of each kind, at most so many for and so many against")
    topic: Name | None = None


class Correction(Input):
    words: Keywords
    wanted: Literal["more", "less", "unsaid"] = Field(description="`unsaid` takes an earlier correction back")
    topic: Name | None = None


def describe_learned(reader: Reader, options: LearnedOptions) -> dict[str, Any]:
    model, profile = Latent(reader.view.texts), reader.profile(options.topic)
    liked, others = _examples(reader, model, profile)
    state, found = model.personalise(profile), []
    if state:
        # The filter also learns from a sample of everybody's items, whose words are not this user's to see.
        held = [np.isin(state.terms, model.texts.rows(side).columns) for side in (liked, others)]
        fields, telling = model.texts.fields(state.terms), is_telling(model.texts, state.terms)
        corrected = {1: set(map(str.casefold, profile.dislikes)), -1: set(map(str.casefold, profile.likes))}
        for kind, own_fields in _KINDS.items():
            for sign, is_held in zip((1, -1), held, strict=True):
                kept = is_held & np.isin(fields, own_fields) & telling
                part = replace(state, terms=state.terms[kept], weights=state.weights[kept], phrases=())
                weights: defaultdict[str, float] = defaultdict(float)
                for text, weight in model.learned_words(part, 4 * options.n) if kept.any() else ():
                    weights[text.removeprefix("title: " if kind == "word" else f"{kind}: ")] += sign * weight
                found += [
                    {"kind": kind, "text": text, "weight": round(sign * weight, 5)}
                    for text, weight in Counter(weights).most_common(options.n)
                    if weight > 0 and not (kind == "word" and text in corrected[sign])
                ]
    catalogue = reader.view.catalogue
    return {
        "liked": len(liked),
        "not_liked": len(others),
        "terms": sorted(found, key=lambda term: -term["weight"]),
        "themes": [
            {
                "words": theme.words,
                "liked": len(theme.items),
                "examples": [_named(catalogue.ids[item], catalogue[item].title) for item in theme.items[-_EXAMPLES:]],
            }
            for theme in find_themes(model.texts, liked)
        ],
    }


def _named(item: str, title: str | None) -> dict[str, Any]:
    return {"id": item, "title": title}


def _examples(reader: Reader, model: Latent, profile: Profile) -> tuple[Ints, Ints]:
    """The items that the filter learns from and the user may still see: the liked, and the others."""
    if not (examples := model.examples(profile, background=0)):
        return profile.items[:0], profile.items[:0]
    is_shown = np.array([_is_shown(reader, item) for item in examples.items.tolist()])
    return examples.items[is_shown & examples.liked], examples.items[is_shown & ~examples.liked]


def _is_shown(reader: Reader, number: int) -> bool:
    return reader.view.catalogue[number].is_shown_to(reader.audiences)


def correct(service: Service, user: str, correction: Correction) -> None:
    """Moves the words among the declared `likes` and `dislikes`, of the user or of one of their topics."""
    (stored,), moved = service.store.users.declared([user]), {word.casefold() for word in correction.words}
    before = declared.members(stored, "topic").get(correction.topic, {}) if correction.topic else stored
    after: dict[str, Any] = {
        side: [word for word in before.get(side, ()) if word.casefold() not in moved]
        + (list(dict.fromkeys(correction.words)) if correction.wanted == wanted else [])
        for side, wanted in (("likes", "more"), ("dislikes", "less"))
    }
    # A merge can leave a side over its limit, which must only keep that side from growing.
    checked(UserChanges, {side: words for side, words in after.items() if len(words) > len(before.get(side, ()))})
    if correction.topic:
        interests.put_topic(service, user, correction.topic, interests.TopicChanges.model_construct(None, **after))
    else:
        users.put_user(service, user, UserChanges.model_construct(None, **after), Caller(user))


def recent_opinions(reader: Reader, topic: str | None = None, about: str | None = None) -> list[dict[str, Any]]:
    """The items that the user rated, liked or disliked, newest first; with `about`, all that taught that label.

    `about` is such as "tag: comedy", "author: le guin" or "colour: red". An item that the user may no longer see
    has no title, and no label finds it.
    """
    profile, texts, catalogue = reader.profile(topic), reader.view.texts, reader.view.catalogue
    is_wanted = ~np.isnan(profile.ratings) | (profile.strengths < 0) | (profile.strengths >= LIKED)
    if about:
        kind, _, name = about.partition(": ")
        prefix = {"author": terms.Field.AUTHOR, "tag": terms.Field.TAG}.get(kind)
        (term,) = texts.numbers([chr(prefix) + name if prefix else chr(terms.Field.ATTRIBUTE) + about])
        rows = texts.rows(profile.items)
        is_wanted = np.array([term in rows.row(place)[0] for place in range(len(profile.items))], np.bool_)
    columns = (column[is_wanted][::-1].tolist() for column in (profile.items, profile.ratings, profile.strengths))
    return [
        _named(catalogue.ids[item], catalogue[item].title if is_shown else None)
        | {"rating": None if np.isnan(rating) else rating, "liked": strength >= LIKED, "disliked": strength < 0}
        | {"is_shown": is_shown}
        for item, rating, strength in zip(*columns, strict=True)
        if (is_shown := _is_shown(reader, item)) or not about
    ]


def liked_shares(service: Service, user: str) -> list[dict[str, Any]]:
    """For each subscription, how many of its articles the user has read or rated, and what they made of those."""
    reader = Reader.of(service, user)
    profile, catalogue = reader.profile(), reader.view.catalogue
    read, liked, disliked = (
        Counter(group for item in profile.items[which].tolist() for group in catalogue[item].groups)
        for which in (profile.acted, profile.acted & (profile.strengths >= LIKED), profile.strengths < 0)
    )
    return [
        {"source": source, "read": read[group], "liked": liked[group], "disliked": disliked[group]}
        | {"share": liked[group] / read[group] if read[group] else None}
        for source, group in zip(declared.sources_among(reader.subscriptions), reader.subscriptions, strict=True)
    ]
