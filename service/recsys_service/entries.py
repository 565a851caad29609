"""Items as a page shows them to one user."""

import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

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
    service: Service, user: str | None, items: Sequence[Mapping[str, Any]], topic: str | None = None
) -> list[dict[str, Any]]:
    return entries_for(service, Reader.of(service, user, topic), items, topic)


def entries_for(
    service: Service, reader: Reader, items: Sequence[Mapping[str, Any]], topic: str | None
) -> list[dict[str, Any]]:
    """The items of a list, a search or an inbox, each with its source, time, excerpt and the user's stars.

    An item keeps the fields that it came with. Those that the user must not see are left out.
    """
    shown = [(item, number) for item in items if (number := reader.number(item["id"])) is not None]
    shown = [(item, number) for item, number in shown if not reader.view.catalogue[number].hidden]
    stored = service.store.items.read([item["id"] for item, _ in shown], ("text", "html"))
    catalogue, scale, profile = reader.view.catalogue, reader.view.weighting.scale, reader.profile(topic)
    sources = _sources(service, reader, [number for _, number in shown])
    entries = []
    for (given, number), fields in zip(shown, stored, strict=True):
        item, opening = catalogue[number], _opening(fields)
        entry = {
            "title": item.title or textwrap.shorten(opening, 80, placeholder="…") or given["id"],
            "source": sources.get(number),
            "authors": item.authors,
            "tags": item.tags,
            "thread": item.thread,
            "time": item.date if item.date > -float("inf") else None,
            "excerpt": [{"text": _excerpt(opening, item.title), "marked": False}] if opening else [],
            "stars": _stars(profile, number, scale),
            "has_thumbs": scale.high - scale.low <= 1,
        }
        kept = {name: value for name, value in given.items() if value is not None}
        entries.append(entry | kept | {"url": web_url(item.url or ""), "source": entry["source"]})
    return entries


def rating_of(stars: int, scale: Scale) -> float:
    """Stars are the rating itself on a scale that ends at five, and are spread evenly over any other.

    >>> rating_of(1, Scale(0.5, 5)), rating_of(4, Scale(0, 100))
    (1, 75.0)
    """
    return stars if scale.high == STARS[-1] and 0 <= scale.low <= 1 else scale.at((stars - 1) / (len(STARS) - 1))


def _stars(profile: Profile, number: int, scale: Scale) -> int:
    """0 for none."""
    ratings = [rating for rating in profile.ratings[profile.items == number].tolist() if rating in scale]
    return min(STARS, key=lambda stars: abs(rating_of(stars, scale) - ratings[0])) if ratings else 0


def _sources(service: Service, reader: Reader, numbers: Sequence[int]) -> dict[int, dict[str, str]]:
    """Of an item's sources, one that the user follows, or else a public one."""
    own = members(reader.stored.declared, "subscription")
    held = {number: sources_among(reader.view.catalogue[number].groups) for number in numbers}
    ids = list({source for sources in held.values() for source in sources})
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


def _opening(fields: Mapping[str, Any]) -> str:
    if text := fields.get("text"):
        lines = (line for line in text[:_OPENING].splitlines() if not line.startswith(">"))  # quoted mail
        return " ".join(" ".join(lines).split())
    return plain_line(html[:_OPENING]) if (html := fields.get("html")) else ""


def _excerpt(opening: str, title: str | None) -> str:
    if title and opening.startswith((f"{title}. ", f"{title}: ")):
        opening = opening[len(title) + 2 :]
    if len(opening) <= EXCERPT_LENGTH:
        return opening
    cut = opening[:EXCERPT_LENGTH]
    return (cut.rpartition(" ")[0] if " " in cut[-30:] else cut).rstrip(",;:.") + "…"
