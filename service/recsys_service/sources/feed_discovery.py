"""Where a site's page says, or custom has it, that its feed is."""

import re

from recsys.content.markup import expand_references
from recsys_service.sources.sanitizing import web_url

MAX_ADVERTISED = 4

_FEED_TYPES = {f"application/{name}" for name in ("rss+xml", "atom+xml", "rdf+xml", "feed+json", "json")}
_USUAL_PATHS = ("feed", "rss", "feed.xml", "rss.xml", "atom.xml", "index.xml", "feed.json")
_TAG = re.compile(r"""<!--.*?(?:-->|\Z)|<(link|base)\s((?:"[^"<]*+"|'[^'<]*+'|[^<>])*+)>""", re.IGNORECASE | re.DOTALL)
_ATTRIBUTE = re.compile(r"""(?<![\w-])([\w-]++)\s*+=\s*+("[^"]*+"|'[^']*+'|\S++)""")


def advertised_feeds(page: str, url: str) -> list[str]:
    """In the page's order, except that feeds of comments come last."""
    base, feeds = url, {}
    for tag in _TAG.finditer(page):
        values = {name.lower(): expand_references(one.strip("\"'")) for name, one in _ATTRIBUTE.findall(tag[2] or "")}
        target = web_url(values.get("href", ""), base)
        kind = values.get("type", "").lower().partition(";")[0].strip()
        if target and tag[1].lower() == "base":
            base = target
        elif target and kind in _FEED_TYPES and {"alternate", "feed"} & set(values.get("rel", "").lower().split()):
            feeds[target] = (kind == "application/json", "comments" in f"{target} {values.get('title')}".lower())
    return sorted(feeds, key=feeds.__getitem__)[:MAX_ADVERTISED]


def usual_feeds(url: str) -> list[str]:
    """Under the page's own folder first, and then at the site's root."""
    page = re.split(r"[?#]", url)[0]
    is_file = re.search(r"//.*/.*\.\w{2,5}$", page)
    folder = page if is_file or page.endswith("/") else f"{page}/"
    return [found for prefix in ("", "/") for path in _USUAL_PATHS if (found := web_url(prefix + path, folder))]
