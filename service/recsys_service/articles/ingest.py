"""Storing articles as items, each once."""

import re
from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from itertools import chain
from typing import Any
from urllib.parse import urlsplit

from recsys_service.articles.identity import Signs, read_signs
from recsys_service.declared import group_of, sources_among
from recsys_service.fields import (
    MAX_ID_BYTES,
    MAX_LINE_LENGTH,
    MAX_TEXT_LENGTH,
    now_microseconds,
    to_microseconds,
)
from recsys_service.items import KEPT, archived, restrictions_left
from recsys_service.service import Service
from recsys_service.sources.articles import Article

_MOST_LABELS = 200
_KEYS_PER_SOURCE = 24  # or a feed that changes an entry at every poll would add keys without end
_FULLER_TIMES, _FULLER_BY = 2, 200
_READ = (
    *("groups", "keys", "source", "standing", "audiences", "kept"),
    *("deleted", "forgotten", "published", "thread", "hidden"),
)


def ingest(
    service: Service, articles: Sequence[Article], source: str | None = None, private: bool = False, began: float = 0
) -> int:
    """Returns how many items are new. Without a `source` the articles are the operator's own, and never expire.

    An article that is already there gains a group, and `_may_describe` says who can change what it says.
    At a source's first poll, `began` is when it was added: articles without a date are older than that.
    """
    store, now, realm = service.store, now_microseconds(), source if source and private else ""
    all_signs = read_signs(articles, source or "", realm)
    own_ids = [_own_id(article, signs, realm) for article, signs in zip(articles, all_signs, strict=True)]
    with store.lease("ingest").held(wait=True):  # two sources may bring one story at the same moment
        origin = store.sources.read([source])[0] if source else {}
        if realm and not origin:  # erased while it was being polled
            return 0
        former = origin.get("former", [])
        earlier = [read_signs(articles, name, realm and name) for name in former]
        sought = [[key for one in row for key in one.keys] for row in zip(all_signs, *earlier, strict=True)]
        links = [signs.link for signs in all_signs if signs.link]
        known = store.article_keys.find([*links, *(key for keys in sought for key in keys)])
        parents = [_within(realm, article.ancestors[0]) for article in articles if article.ancestors]
        earlier_ids = _ids_before_a_change_of_privacy(articles, origin)
        ids = list({*own_ids, *known.values(), *parents, *chain(*earlier_ids)})
        items = dict(zip(ids, store.items.read(ids, _READ), strict=True))
        for place, candidates in enumerate(zip(*earlier_ids, strict=True)):
            if not items[own_ids[place]]:
                own_ids[place] = next((one for one in candidates if _carries_over(items[one], source)), own_ids[place])
        changes: dict[str, dict[str, Any]] = {}
        new_keys: dict[str, str] = {}
        new = 0
        for article, signs, keys, own_id in zip(articles, all_signs, sought, own_ids, strict=True):
            item = next((known[key] for key in keys if key in known), None)
            if not item and (linked := known.get(signs.link or "")):
                item = linked if group_of(source or "") not in items[linked].get("groups", ()) else None
            stored = items[item := item or own_id]
            restrictions = {} if source else restrictions_left(stored)
            if stored.get("deleted") and (stored.get("forgotten") or not source):
                stored = items[item] = {"keys": stored["keys"]} if "keys" in stored else {}
            change: dict[str, Any] = {}
            standing = _standing(article, origin["url"]) if origin else None
            if (is_new := stored.keys() <= {"keys"}) or _may_describe(stored, source, standing):
                new += is_new
                change = _describe(article, stored, now, began) | {"source": source, "standing": standing}
                change |= {"thread": _thread(article, realm, items)} | ({} if source else KEPT)
                if began or not source:
                    change |= archived(change, now) if article.published else {"archived": True}
                if "kept" not in stored:
                    change["audiences"] = [group_of(realm)] if realm else None
                change |= restrictions
                if is_new:  # its link may be that of another entry, which is then another story
                    change["story"] = None if signs.link in known else signs.story
            elif began:
                change = archived(stored, now)
            groups = [group_of(name) for name in (source, *former) if name]
            groups += [] if realm else _labels(article.newsgroups)
            change["groups"] = list(dict.fromkeys([*stored.get("groups", ()), *groups])) or None
            if item != article.identifiers.get("message-id"):  # else its id finds it
                held = stored.get("keys", [])
                room = _KEYS_PER_SOURCE * (len(sources_among(change["groups"] or ())) or 1) - len(held)
                fresh = [key for key in (*signs.keys, signs.link) if key and key not in known][: max(room, 0)]
                change["keys"] = list(dict.fromkeys([*held, *fresh]))
                known |= dict.fromkeys(fresh, item)
                new_keys |= dict.fromkeys(fresh, item)
            stored |= {name: value for name, value in change.items() if value is not None}
            changes.setdefault(item, {}).update(change)
        store.article_keys.add(new_keys)  # first, so that after a crash the same article finds the same item
        if source:
            store.sources.add_articles(source, list(changes))
        store.items.put([pair for pair in changes.items() if "deleted" not in items[pair[0]]], now)
        store.items.delete_all([pair for pair in changes.items() if "deleted" in items[pair[0]]])
    service.wake_routing()
    return new


def _standing(article: Article, source_url: str) -> tuple[bool, int]:
    """Whether the source is on the link's own site, and how long its text is."""
    ours, theirs = (
        "." + (urlsplit(url or "").hostname or "").removeprefix("www.") for url in (source_url, article.url)
    )
    length = len(article.text or re.sub("<[^<>]*>", "", article.html or ""))
    return ours.endswith(theirs) or theirs.endswith(ours), length


def _may_describe(stored: dict[str, Any], source: str | None, standing: tuple[bool, int] | None) -> bool:
    """What we were given stands. Else the link's own site decides, or a much fuller text, or whoever came first."""
    if not source or "deleted" in stored or "kept" in stored:
        return not source
    # One that has since become private is told anew, so that its text doesn't become public again.
    if stored.get("source") == source or "audiences" in stored:
        return True
    (is_home, length), (was_home, old_length) = standing or (False, 0), stored.get("standing", (False, 0))
    return is_home if is_home != was_home else bool(length >= _FULLER_TIMES * old_length + _FULLER_BY)


def _own_id(article: Article, signs: Signs, realm: str) -> str:
    """The same each time, so that an article that has expired meets its own mark and stays away."""
    name = article.identifiers.get("message-id", "")
    return _within(realm, name) if 2 < len(name.encode()) <= MAX_ID_BYTES - 100 else "article-" + signs.keys[0]


def _ids_before_a_change_of_privacy(articles: Sequence[Article], source: dict[str, Any]) -> list[list[str]]:
    """For each source whose articles this one took over, the ids that these would have there."""
    return [
        list(map(partial(_own_id, realm=realm), articles, read_signs(articles, name, realm)))
        for name, realm in source.get("took_over", {}).items()
    ]


def _carries_over(stored: dict[str, Any], source: str | None) -> bool:
    """It has moved to this source, or has been deleted, hidden or edited, which a new copy would undo."""
    if "deleted" in stored:
        return "forgotten" not in stored
    return stored.get("source") == source or ("kept" in stored and (stored.get("hidden") or "audiences" not in stored))


def _within(realm: str, message_id: str) -> str:
    return f"{realm}:{message_id}" if realm else message_id


def _thread(article: Article, realm: str, items: dict[str, dict[str, Any]]) -> str | None:
    """The Message-ID of the thread's first message. Some mailers name only the parent, which then knows it."""
    if article.ancestors:
        return items[_within(realm, article.ancestors[0])].get("thread") or article.ancestors[0][:MAX_ID_BYTES]
    return article.identifiers.get("message-id", "")[:MAX_ID_BYTES] or None


def _describe(article: Article, stored: dict[str, Any], now: int, began: float) -> dict[str, Any]:
    """An article keeps its first date, and has none in the future, so that it can't climb back to the top."""
    published = stored.get("published") or (article.published and min(to_microseconds(article.published), now))
    published = published or (began and int((began - 1) * 1e6))
    fields = {
        "title": (article.title or "")[:MAX_LINE_LENGTH],
        "text": (article.text or "")[:MAX_TEXT_LENGTH],
        "html": (article.html or "")[:MAX_TEXT_LENGTH],
        "url": article.url if len(article.url or "") <= MAX_LINE_LENGTH else None,
        "authors": _labels(article.authors),
        "tags": _labels(article.tags),
        "language": (article.language or "")[:35],
        "published": published,
        "identifiers": dict(article.identifiers),
        "enclosures": [asdict(enclosure) for enclosure in article.enclosures[:_MOST_LABELS]],
    }
    return {name: value or None for name, value in fields.items()}


def _labels(names: Sequence[str]) -> list[str]:
    return [name[:200] for name in names[:_MOST_LABELS] if name]
