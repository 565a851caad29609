"""From an entry's raw values, whatever its format, to an Article."""

import re
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from recsys.content.markup import expand_references
from recsys_service.sources.articles import Article, Enclosure, Polled, PollFailed
from recsys_service.sources.feed_dates import read_date
from recsys_service.sources.links import identifiers_in
from recsys_service.sources.sanitizing import clean_html, plain_line, valid_text, web_url

MAX_ENTRIES = 10_000
MAX_LINE = 1000
MAX_LIST = 100
PARSE_SECONDS = 30


class NotAFeed(PollFailed):
    """The document is something else, perhaps a page that links to a feed."""


class Budget:
    """Processor time for one feed, so that no odd document holds a worker for long."""

    def __init__(self) -> None:
        self._end = time.thread_time() + PARSE_SECONDS

    def check(self) -> None:
        if time.thread_time() > self._end:
            raise PollFailed(f"the feed takes more than {PARSE_SECONDS} seconds to read")


@dataclass(frozen=True)
class Content:
    value: str
    is_html: bool = False
    base: str = ""

    def line(self) -> str:
        return plain_line(self.value) if self.is_html else self.value


@dataclass(frozen=True)
class Entry:
    guid: str
    title: Content
    link: str
    contents: Sequence[Content]
    authors: Sequence[str]
    tags: Sequence[str]
    language: str
    dates: Sequence[str]  # the best first
    enclosures: Sequence[tuple[str, str, str]]  # URL, type, length
    names: Sequence[str] = ()  # identifiers of the entry itself, besides its link and guid


def assemble(entries: Sequence[Entry], title: Content, site: str, url: str, budget: Budget) -> Polled:
    """Entries with no title, content, link or enclosure are left out."""
    if len(entries) > MAX_ENTRIES:
        raise PollFailed(f"the feed has more than {MAX_ENTRIES:,} entries")
    articles = []
    for entry in entries:
        article = _article(entry, url, budget)
        if article.title or article.html or article.text or article.url or article.enclosures:
            articles.append(article)
    return Polled(articles, title=_line(title.line()), site_url=web_url(site, url))


def _article(entry: Entry, feed_url: str, budget: Budget) -> Article:
    budget.check()
    url = web_url(entry.link, feed_url)
    html, text = _fullest(entry.contents, url or feed_url, feed_url, budget)
    tag = re.match(r"[a-z]{2,3}(-[a-z0-9]{2,8}){0,3}\b", entry.language.strip().lower().replace("_", "-"))
    language = tag[0] if tag else None
    names = [entry.guid, url or "", *entry.names]
    return Article(
        guid=valid_text(entry.guid).strip() or None,
        title=_line(entry.title.line()),
        text=text,
        html=html,
        url=url,
        authors=_distinct(entry.authors),
        tags=_distinct(entry.tags),
        language=language,
        published=next(filter(None, (read_date(date, language) for date in entry.dates)), None),
        identifiers={kind: one for name in names for kind, one in identifiers_in(_line(name) or "").items()},
        enclosures=_enclosures(entry.enclosures, feed_url),
    )


def _fullest(
    contents: Sequence[Content], page_url: str, feed_url: str, budget: Budget
) -> tuple[str | None, str | None]:
    """As (html, text), of which one at most is set. The earlier content wins unless a later one is far longer."""
    best: tuple[str | None, str | None] = (None, None)
    longest = 0
    for content in contents[:MAX_LIST]:
        if len(content.value) <= 2 * longest:
            continue
        budget.check()
        if content.is_html:
            cleaned = clean_html(content.value, web_url(content.base, feed_url) or page_url)
        else:
            cleaned = valid_text(content.value).strip()
        if len(cleaned) > 2 * longest:
            longest, best = len(cleaned), (cleaned, None) if content.is_html else (None, cleaned)
    return best


def _enclosures(raw: Sequence[tuple[str, str, str]], feed_url: str) -> tuple[Enclosure, ...]:
    found: dict[str, Enclosure] = {}
    for link, kind, length in raw[:MAX_LIST]:
        if url := web_url(link, feed_url):
            size = int(length) if re.fullmatch(r"[0-9]{1,15}", length) else 0
            found.setdefault(url, Enclosure(url, _line(kind), size or None))
    return tuple(found.values())


def _distinct(values: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, (_line(expand_references(value)) for value in values))))[:MAX_LIST]


def _line(text: str) -> str | None:
    return " ".join(valid_text(text).split())[:MAX_LINE] or None
