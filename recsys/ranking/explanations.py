"""Why an item is in a list, in plain words."""

from collections.abc import Iterable
from itertools import groupby
from operator import attrgetter, itemgetter
from typing import Any

import numpy as np

from recsys.catalogue import Catalogue
from recsys.model import Reason
from recsys.ranking.ordering import Ranking, Scorer

MAX_REASONS = 3

Why = list[dict[str, Any]]

_AT_ONCE = 50  # items, each of which can have a reason for all that the user has rated
_RULES = {
    "newest": "It is among the newest items",
    "popular": "Little is known of it yet",
    "tags": "It shares tags or authors with this item",
    "starters": "Your opinion of it would say much about your taste",
}
_FILLERS = {"an", "and", "as", "at", "by", "for", "in", "is", "it", "of", "on", "that", "the", "to", "with"}
_FIELDS = {"title": "Its title has “{}”", "author": "It is by {}", "tag": "It is tagged “{}”"}


def explain(ranking: Ranking, catalogue: Catalogue, audiences: Iterable[str]) -> list[Why]:
    """The largest contributions to each item's score. They name no other user, and no item that this one can't see."""
    found = []
    for scorer, placed in groupby(zip(ranking.scorers, ranking.items, strict=True), itemgetter(0)):
        items = [item for _, item in placed]
        for some in (items[at : at + _AT_ONCE] for at in range(0, len(items), _AT_ONCE)):
            for item, reasons in zip(some, scorer.explain(np.array(some)), strict=True):
                found.append(_in_words(reasons, scorer, item, catalogue, audiences))
    return found


def _in_words(reasons: list[Reason], scorer: Scorer, item: int, catalogue: Catalogue, audiences: Iterable[str]) -> Why:
    why: dict[str, dict[str, Any]] = {}
    for reason in sorted(reasons, key=attrgetter("weight"), reverse=True):
        if reason.weight <= 0 or len(why) == MAX_REASONS:
            break
        entry: dict[str, Any] = {"weight": round(float(reason.weight), 4)}
        if reason.item is not None and catalogue[reason.item].is_shown_to(audiences):
            cause = catalogue.ids[reason.item]
            text = f"{scorer.link(reason.item)} {catalogue[reason.item].title or cause}"
            why.setdefault(text, {"text": text, "item": cause} | entry)
        elif reason.word is not None:
            if _is_filler(reason.word.removeprefix("title: ")):
                continue
            text = _about_word(reason.word, catalogue[item].authors)
            why.setdefault(reason.word.removeprefix("title: "), {"text": text, "word": reason.word} | entry)
        elif text := _about_people(reason):
            why.setdefault(text, {"text": text} | entry)
    rule = _RULES.get(scorer.name, f"It is among the best that the model {scorer.name} finds")
    return list(why.values()) or [{"text": rule}]


def _is_filler(word: str) -> bool:
    """In a small collection no word counts as too common, but nobody would take these for a reason."""
    return word in _FILLERS or (len(word) == 1 and word.isascii())


def _about_word(word: str, authors: Iterable[str]) -> str:
    """
    >>> _about_word("author: le guin", ["Le Guin"]), _about_word("colour: red", [])
    ('It is by Le Guin', 'Its colour is red')
    """
    field, _, value = word.partition(": ")
    if not value:
        return f"It mentions “{word}”"
    value = next((author for author in authors if field == "author" and author.casefold() == value), value)
    return _FIELDS[field].format(value) if field in _FIELDS else f"Its {field} is {value}"


def _about_people(reason: Reason) -> str:
    if reason.kind == "neighbours":
        people = "One person whose taste is" if reason.count == 1 else f"{reason.count} people whose tastes are"
        return f"{people} like yours liked it"
    return {"habit": "You have chosen it before", "popularity": "It is popular"}.get(reason.kind, "")
