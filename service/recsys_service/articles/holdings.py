"""What becomes of a source's articles when it joins another, changes its privacy, or is erased."""

from collections.abc import Iterator, Sequence
from typing import Any

from recsys_service.declared import group_of, sources_among
from recsys_service.fields import now_microseconds
from recsys_service.items import archived
from recsys_service.service import Service

_AT_ONCE = 500
_READ = ("keys", "groups", "audiences", "source", "kept", "deleted", "published", "added")

Rows = list[tuple[str, dict[str, Any]]]


def read_in_parts(service: Service, items: Sequence[str]) -> Iterator[Rows]:
    """Nothing is ingested between reading a part and asking for the next."""
    for start in range(0, len(items), _AT_ONCE):
        with service.store.lease("ingest").held(wait=True):
            part = items[start : start + _AT_ONCE]
            yield list(zip(part, service.store.items.read(part, _READ), strict=True))


def forget(service: Service, rows: Rows) -> None:
    """Delete articles so that nothing tells what they were, and a source can bring them anew."""
    store = service.store
    store.article_keys.remove([key for _, row in rows for key in row.get("keys", ())])
    store.items.delete_all([(item, {"forgotten": True, "keys": None, "groups": None}) for item, _ in rows])
    for source in {source for _, row in rows for source in sources_among(row.get("groups", ()))}:
        store.sources.drop_articles(source, [item for item, _ in rows])


def erase_articles(service: Service, source: str) -> None:
    """Of a private source. One that it took over from a public source may have become public again, and stays."""
    for rows in read_in_parts(service, items := service.store.sources.articles(source)):
        forget(service, [(item, row) for item, row in rows if "audiences" in row or "deleted" in row])
    service.store.sources.drop_articles(source, items)


def pool_articles(service: Service, source: str, target: str, names: Sequence[str]) -> None:
    """All become `target`'s, and are in the group of each of its `names`, so that mutes and links still hold."""
    sources, items = service.store.sources, service.store.sources.articles(source)
    sources.add_articles(target, items)
    for rows in read_in_parts(service, sources.articles(target)):
        changes, now = [], now_microseconds()
        for item, row in rows:
            audiences = [group_of(target) if one == group_of(source) else one for one in row.get("audiences", ())]
            groups = list(dict.fromkeys([*row.get("groups", ()), *map(group_of, names)]))
            owner = target if row.get("source") == source else row.get("source")
            changes.append(
                (item, {"groups": groups, "audiences": audiences or None, "source": owner} | archived(row, now))
            )
        service.store.items.patch_all(changes, now)
    sources.drop_articles(source, items)


def reclassify_articles(service: Service, source: str, target: str, private: bool) -> None:
    """`source` has gone, and `target` has its address. What others brought too, or we were given, stays public."""
    store, audiences = service.store, [group_of(target)] if private else None
    changes = {"groups": [group_of(target)], "audiences": audiences, "keys": None, "source": target}
    others = set(store.sources.page()) - {target}
    for rows in read_in_parts(service, store.sources.articles(source)):
        alone = {
            item: row
            for item, row in rows
            if "source" in row and "kept" not in row and others.isdisjoint(sources_among(row["groups"]))
        }
        store.article_keys.remove([key for row in alone.values() for key in row.get("keys", ())])
        store.sources.add_articles(target, list(alone))
        now = now_microseconds()
        store.items.patch_all([(item, changes | archived(row, now)) for item, row in alone.items()], now)
        store.sources.drop_articles(source, list(alone))
