"""Letting go of fetched articles that nobody wanted."""

import numpy as np

from recsys.catalogue import Catalogue
from recsys.profiles import Interactions
from recsys_service.articles.holdings import forget, read_in_parts
from recsys_service.declared import group_of
from recsys_service.fields import DAY
from recsys_service.items import KNOWN_BY
from recsys_service.service import Service

_AT_ONCE = 5000


def expire_articles(service: Service, data: Interactions, catalogue: Catalogue, now: float) -> None:
    """An old article first leaves the lists, and is deleted a day later if it is still untouched.

    The day between means that feedback which arrives while `data` is being read is never too late. Its mark
    keeps what it is known by, so that no feed brings it back. Those of a private source that has gone are forgotten.
    """
    store, oldest = service.store, now - service.settings.keep_days * DAY
    is_wanted = np.zeros(len(catalogue), np.bool_)
    is_wanted[data.items[data.acted]] = True
    fetched = [number for number in np.flatnonzero(~is_wanted).tolist() if catalogue[number].fetched is not None]
    for part in (fetched[at : at + _AT_ONCE] for at in range(0, len(fetched), _AT_ONCE)):
        is_wanted[part] = store.inboxes.were_delivered([catalogue.ids[number] for number in part])
    followed = set(map(group_of, store.sources.page()))
    changes: list[tuple[str, dict[str, int | None]]] = []
    doomed, orphans = [], []
    for number, item_id in enumerate(catalogue.ids):
        item = catalogue[number]
        if item.fetched is None:
            continue
        is_orphan = bool(item.audiences) and followed.isdisjoint(item.audiences)
        if is_wanted[number] or not (item.fetched < oldest or is_orphan):
            if item.lapsed is not None:
                changes.append((item_id, {"lapsed": None, "archived": True}))  # it is no news to any alert
        elif is_orphan:
            orphans.append(item_id)
        elif item.lapsed is None:
            changes.append((item_id, {"lapsed": int(now * 1e6)}))
        elif item.lapsed < now - 0.9 * DAY:
            doomed.append(item_id)
    store.items.patch_all(changes, int(now * 1e6))
    for rows in read_in_parts(service, doomed):
        marks = [(item, row) for item, row in rows if "kept" not in row]
        store.items.delete_all([(item, {name: row.get(name) for name in KNOWN_BY}) for item, row in marks])
    for rows in read_in_parts(service, orphans):
        unfollowed = [(item, row) for item, row in rows if followed.isdisjoint(row.get("audiences", ()))]
        forget(service, [(item, row) for item, row in unfollowed if "kept" not in row])
