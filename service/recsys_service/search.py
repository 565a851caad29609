"""Searching the stored articles with the query language of alerts."""

import time
from collections.abc import Callable, Iterator
from itertools import islice, tee
from typing import Any, Literal, NamedTuple

import numpy as np
from pydantic import Field

from recsys.arrays import Floats, Ints
from recsys.blend.auto import Auto
from recsys.catalogue import Catalogue, Selection
from recsys.profiles import Profile
from recsys.ranking.cursor import MAX_DEPTH, decode_cursor, encode_cursor
from recsys.ranking.recommender import AUTO, Seen
from recsys.routing.articles import Article
from recsys.routing.highlights import excerpt, matched_words
from recsys.routing.lookup import Candidates, Lookup
from recsys.routing.query import Query, parse_query
from recsys_service.fields import Name, Time
from recsys_service.following import read_documents
from recsys_service.inputs import Input
from recsys_service.list_options import Ids, Labels, ListOptions
from recsys_service.lists import describe, make_request
from recsys_service.readers import Reader
from recsys_service.service import Service

MAX_CHECKED = 20_000
"""One search reads at most this many articles."""

_POOL = 2000  # the profile reorders the candidates in blocks of this many, the most relevant first
_SAMPLE = 500
_MOST_AT_ONCE = 100
_NO_OPINION = 0.5
_USUAL = ListOptions()


def _as_in_lists(name: str) -> Any:
    return ListOptions.model_fields[name]


class SearchOptions(Input):
    q: str = Field(description="A query, as for alerts")
    stemming: str | None = Field(None, description="A language, such as `en`: a word also finds its other forms")
    personal: float = Field(
        0.3, ge=0, le=1, description="The weight of `interest` in the score; `relevance` has the rest"
    )
    min_relevance: float = Field(0, ge=0, le=1, description="Only items with at least this `relevance`")
    min_interest: float = Field(0, ge=0, le=1, description="Only items with at least this `interest`")
    seen: Seen = Field("include", description="Whether to find what the user has acted on")
    n: int = _as_in_lists("n")
    cursor: str | None = _as_in_lists("cursor")
    topic: Name | None = _as_in_lists("topic")
    group: Labels = _as_in_lists("group")
    tag: Labels = _as_in_lists("tag")
    since: Time | None = _as_in_lists("since")
    filter: str | None = _as_in_lists("filter")
    exclude: Ids = _as_in_lists("exclude")
    fields: Labels = _as_in_lists("fields")
    scope: Literal["subscribed", "all"] | None = _as_in_lists("scope")


class _Ranked(NamedTuple):
    number: int
    score: float
    relevance: float
    interest: float


def search(service: Service, user: str, options: SearchOptions) -> dict[str, Any]:
    query, reader = parse_query(options.q, options.stemming), Reader.of(service, user, options.topic)
    shown = decode_cursor(options.cursor) if options.cursor else np.empty(0, np.int64)
    items = _searched(service, reader, options)
    lookup = Lookup(reader.view.texts, query, items)
    possible = np.flatnonzero(_candidates(reader, lookup, items).possible)
    possible = possible[_newest_first(reader, items[possible])]
    relevance = lookup.bm25(possible)
    relevance = relevance / relevance.max() if relevance.any() else np.ones_like(relevance)
    kept = (relevance >= options.min_relevance) & ~np.isin(items[possible], _with_copies(reader, shown))
    interest = _interest(reader, reader.profile(options.topic), items)
    ranked, to_read = tee(_ranked(items[possible][kept], relevance[kept], interest, options))
    n = min(options.n, MAX_DEPTH - len(shown))
    articles = _articles(service, reader, (one.number for one in islice(to_read, MAX_CHECKED)), n + 1)
    is_first_copy = _first_copies(reader.view.catalogue)
    candidates = zip(articles, ranked, strict=False)
    hits = ((one, article) for article, one in candidates if query.score(article) and is_first_copy(one.number))
    page = [(one.number, _entry(reader, query, one, article, options)) for one, article in islice(hits, n)]
    so_far = [*shown.tolist(), *(number for number, _ in page)]
    has_more = next(hits, None) is not None
    return {
        "query": str(query),
        "items": [entry for _, entry in page],
        "next": encode_cursor(so_far) if has_more and len(so_far) < MAX_DEPTH else None,
        "cut_short": len(so_far) >= MAX_DEPTH if has_more else next(ranked, None) is not None,
    }


def matching_items(service: Service, reader: Reader, query: Query, among: Ints, n: int) -> tuple[list[int], int]:
    """The newest n of `among` that match and that the reader may see, and about how many stories do in all."""
    items = np.intersect1d(among, _described(reader, Selection(audiences=reader.audiences)))
    items = items[_newest_first(reader, items)]
    possible, certain = _candidates(reader, Lookup(reader.view.texts, query, items), items)

    def matching(numbers: Ints) -> Iterator[int]:
        articles = _articles(service, reader, iter(numbers.tolist()), n)
        return (int(number) for number, article in zip(numbers, articles, strict=True) if query.score(article))

    stories = filter(_first_copies(reader.view.catalogue), matching(items[possible][:MAX_CHECKED]))
    found = list(islice(stories, n))
    if len(found) < n and possible.sum() <= MAX_CHECKED:
        return found, len(found)
    counted = one_of_each_story(reader.view.catalogue, np.append(items[certain], items[possible & ~certain]))
    doubtful = counted[~np.isin(counted, items[certain])]
    sample = _sample(doubtful)
    share = len(list(matching(sample))) / max(len(sample), 1)
    return found, max(len(counted) - len(doubtful) + round(share * len(doubtful)), len(found))


def _searched(service: Service, reader: Reader, options: SearchOptions) -> Ints:
    shared = {name: getattr(options, name) for name in options.model_fields_set & ListOptions.model_fields.keys()}
    request = make_request(service, reader, _USUAL.model_copy(update=shared))
    items = _described(reader, request.selection)
    if len(request.exclude):
        items = items[~np.isin(items, request.exclude)]
    if options.seen != "include":
        profile = reader.profile()
        seen = profile.items[profile.acted]
        items = items[np.isin(items, seen) if options.seen == "only" else ~np.isin(items, _with_copies(reader, seen))]
    return items


def _with_copies(reader: Reader, items: Ints) -> Ints:
    return np.append(items, np.array(reader.view.catalogue.companions(items, ["story"]), np.int64))


def one_of_each_story(catalogue: Catalogue, items: Ints) -> Ints:
    return np.fromiter(filter(_first_copies(catalogue), items.tolist()), np.int64)


def _first_copies(catalogue: Catalogue) -> Callable[[int], bool]:
    """A test that only the first item of each story passes."""
    firsts: dict[str, int] = {}
    return lambda item: not (story := catalogue[item].story) or firsts.setdefault(story, item) == item


def _described(reader: Reader, selection: Selection) -> Ints:
    """An item that is known only from feedback has no date, and is no article for NOT to find."""
    items = np.flatnonzero(reader.view.catalogue.allowed(selection, time.time()))
    return items[np.isfinite(reader.view.catalogue.dates(items))]


def _newest_first(reader: Reader, items: Ints) -> Ints:
    """Places in `items`."""
    return reader.view.catalogue.dates(items).argsort(kind="stable")[::-1]


def _candidates(reader: Reader, lookup: Lookup, items: Ints) -> Candidates:
    """Any new item whose words are not known yet could match."""
    possible, certain = lookup.candidates()
    unknown = items >= reader.view.analysed_items
    unknown[unknown] = reader.view.texts.lengths(items[unknown]) == 0
    return Candidates(possible | unknown, certain & ~unknown)


def _interest(reader: Reader, profile: Profile, items: Ints) -> Callable[[Ints], Floats]:
    """For any items, the share of the searched and unread ones that the user's profile puts below each."""
    model = auto.for_searching() if isinstance(auto := reader.view.models.get(AUTO), Auto) else None
    unread = _sample(items[~np.isin(items, profile.items)])
    if model is None or not len(unread) or (state := model.personalise(profile)) is None:
        return lambda wanted: np.full(len(wanted), _NO_OPINION)

    def interest(wanted: Ints) -> Floats:
        both, places = np.unique(np.append(wanted, unread), return_inverse=True)
        scores, usual = np.split(model.score(state, both)[places], [len(wanted)])
        usual = np.sort(usual[~np.isnan(usual)])
        below = (usual.searchsorted(scores) + usual.searchsorted(scores, "right") + 1) / 2
        return np.where(np.isnan(scores), _NO_OPINION, below / (len(usual) + 1))

    return interest


def _sample(items: Ints) -> Ints:
    return np.sort(np.random.default_rng(0).choice(items, min(len(items), _SAMPLE), replace=False))


def _ranked(
    items: Ints, relevance: Floats, interest: Callable[[Ints], Floats], options: SearchOptions
) -> Iterator[_Ranked]:
    order = (-relevance).argsort(kind="stable")
    for start in range(0, len(order), _POOL):
        block = order[start : start + _POOL]
        interests = interest(items[block])
        scores = (1 - options.personal) * relevance[block] + options.personal * interests
        best = (-scores).argsort(kind="stable")
        best = best[interests[best] >= options.min_interest]
        columns = (items[block], scores, relevance[block], interests)
        yield from map(_Ranked, *(column[best].tolist() for column in columns))


def _articles(service: Service, reader: Reader, numbers: Iterator[int], needed: int) -> Iterator[Article]:
    """Most candidates match, so at first no more are read than are `needed`."""
    at_once = min(max(needed, 1), _MOST_AT_ONCE)
    while ids := [reader.view.catalogue.ids[number] for number in islice(numbers, at_once)]:
        yield from map(Article, read_documents(service.store, ids))
        at_once = min(2 * at_once, _MOST_AT_ONCE)


def _entry(reader: Reader, query: Query, ranked: _Ranked, article: Article, options: SearchOptions) -> dict[str, Any]:
    item, words = reader.view.catalogue[ranked.number], matched_words(query, article)
    entry: dict[str, Any] = {"id": reader.view.catalogue.ids[ranked.number]}
    entry |= {name: round(getattr(ranked, name), 4) for name in ("score", "relevance", "interest")}
    entry |= describe(item, options.fields)
    runs = [{"text": text, "marked": is_marked} for text, is_marked in excerpt(article, words)]
    return entry | {"words": words, "excerpt": runs}
