"""Items as a page shows them to one user."""

import math
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

from recsys.catalogue import BARE, Item
from recsys.content.markup import as_read, plain_title
from recsys.profiles import Profile
from recsys.scale import Scale
from recsys_service.declared import members, sources_among
from recsys_service.readers import Reader
from recsys_service.service import Service
from recsys_service.sources.sanitizing import plain_line, web_url

EXCERPT_LENGTH = 170
STARS = range(1, 6)
_OPENING = 6000  # of an article's markup, which is enough for an excerpt


def as_entries(
    service: Service, reader: Reader, items: Sequence[Mapping[str, Any]], topic: str | None = None
) -> list[dict[str, Any]]:
    """The items of a list, a search or an inbox, each with its source, time, excerpt and the user's stars.

    An item keeps the fields that it came with. Those that the user must not see are left out.
    """
    catalogue, scale = reader.view.catalogue, reader.view.weighting.scale
    shown = [(given, number) for given in items if (number := reader.number(given["id"])) is not None]
    shown = [(given, number) for given, number in shown if not catalogue[number].hidden]
    unread = [given["id"] for given, number in shown if not _has_opening(given, catalogue[number])]
    stored = dict(zip(unread, service.store.items.read(unread, ("text", "html")), strict=True))
    numbers = [number for _, number in shown]
    sources = _sources(service, reader, numbers)
    stars = _stars(reader.profile(topic), numbers, scale) if reader.may_have_met(numbers) else {}
    entries = []
    for given, number in shown:
        item = catalogue[number]
        opening = _opening(stored.get(given["id"], given), title := plain_title(item.title or ""))
        entry = {
            "title": title or textwrap.shorten(opening, 80, placeholder="…") or given["id"],
            "authors": item.authors,
            "tags": item.tags,
            "thread": item.thread,
            "time": item.date if item.date > -math.inf else None,
            "excerpt": [{"text": _excerpt(opening, title), "marked": False}] if opening else [],
            "stars": stars.get(number, 0),
            "has_thumbs": scale.high - scale.low <= 1,
        }
        kept = {name: value for name, value in given.items() if value is not None and name != "title"}
        entries.append(entry | kept | {"url": item.url and web_url(item.url), "source": sources.get(number)})
    return entries


def _has_opening(given: Mapping[str, Any], item: Item) -> bool:
    return item is BARE or "text" in given or bool(item.title and given.get("excerpt") is not None)


def rating_of(stars: int, scale: Scale) -> float:
    """Stars are the rating itself on a scale that ends at five, and are spread evenly over any other.

    >>> rating_of(1, Scale(0.5, 5)), rating_of(4, Scale(0, 100))
    (1, 75.0)
    """
    return stars if scale.high == STARS[-1] and 0 <= scale.low <= 1 else scale.at((stars - 1) / (len(STARS) - 1))


def stars_of(rating: float, scale: Scale) -> int:
    """0 for no rating."""
    return min(STARS, key=lambda stars: abs(rating_of(stars, scale) - rating)) if rating in scale else 0


def _stars(profile: Profile, numbers: Sequence[int], scale: Scale) -> dict[int, int]:
    ratings = dict(zip(profile.items.tolist(), profile.ratings.tolist(), strict=True))
    return {number: stars_of(ratings[number], scale) for number in numbers if number in ratings}


def _sources(service: Service, reader: Reader, numbers: Sequence[int]) -> dict[int, dict[str, str]]:
    """Of an item's sources, one that the user follows, or else a public one."""
    held = {number: sources_among(groups) for number in numbers if (groups := reader.view.catalogue[number].groups)}
    if not (ids := list({source for sources in held.values() for source in sources})):
        return {}
    own = members(reader.stored.declared, "subscription")
    titles = {
        source: own.get(source, {}).get("title") or fields.get("title") or "Untitled source"
        for source, fields in zip(ids, service.store.sources.read(ids), strict=True)
        if fields and (source in own or not fields["private"])
    }
    chosen = {
        number: max(filter(titles.__contains__, sources), key=own.__contains__, default=None)
        for number, sources in held.items()
    }
    return {number: {"id": source, "title": titles[source]} for number, source in chosen.items() if source}


def _opening(fields: Mapping[str, Any], title: str | None) -> str:
    """Enough for an excerpt, even after a repeated title."""
    if not (text := fields.get("text")):
        return plain_line(html[:_OPENING]) if (html := fields.get("html")) else ""
    words: list[str] = []
    lacking = len(title or "") + 2 * EXCERPT_LENGTH
    for line in as_read(text)[:_OPENING].splitlines():
        if not line.startswith(">"):  # quoted mail
            words += (own := line.split())
            if (lacking := lacking - sum(map(len, own))) < 0:
                break
    return " ".join(words)


def _excerpt(opening: str, title: str | None) -> str:
    if title and opening.startswith((f"{title}. ", f"{title}: ")):
        opening = opening[len(title) + 2 :]
    if len(opening) <= EXCERPT_LENGTH:
        return opening
    cut = opening[:EXCERPT_LENGTH]
    return (cut.rpartition(" ")[0] if " " in cut[-30:] else cut).rstrip(",;:.") + "…"
