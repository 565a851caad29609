"""Making and revising the profiles of alerts that learn."""

import math
import random
import time
import zlib
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from recsys.arrays import Ints
from recsys.content.documents import Document
from recsys.routing.interests import Interest, learn_interest
from recsys.weighting import LIKED
from recsys_service.alerts.specs import has_profile
from recsys_service.callers import OPERATOR
from recsys_service.following import read_documents
from recsys_service.readers import Reader
from recsys_service.service import Service

MOST_JUDGED = 1000
_GROUPS = 32


def relearn_stale(service: Service, users: Sequence[str], seconds: float = math.inf) -> bool:
    """Whether any were relearned. Workers share this by taking the users in groups, each in an order of its own."""
    groups, deadline, has_learned = defaultdict(list), time.monotonic() + seconds, False
    for user in users:
        groups[zlib.crc32(user.encode()) % _GROUPS].append(user)
    for group in random.sample(list(groups), len(groups)):
        with service.store.lease(f"learning:{group}").held() as ours:
            for user in groups[group] if ours else ():
                if mark := service.store.alerts.stale_mark(user):
                    relearn(service, user)
                    service.store.alerts.note_learned(user, mark)
                    has_learned = True
                    if time.monotonic() >= deadline:
                        return True
    return has_learned


def relearn(service: Service, user: str, names: Collection[str] | None = None) -> None:
    for alert in service.store.alerts.of(user):
        if has_profile(alert.fields) and (names is None or alert.fields["name"] in names):
            service.store.alerts.set_interest(alert.number, interest_of(service, user, alert.fields))


def interest_of(service: Service, user: str, fields: dict[str, Any]) -> Interest:
    """An alert learns from the user's verdicts on what it delivered; one that is `learned`, from all of them."""
    reader = Reader.of(service, user, topic := fields.get("topic"), OPERATOR)
    profile, ids, words = reader.profile(topic), reader.view.catalogue.ids, fields.get("words", {})
    is_wanted = profile.strengths >= LIKED
    rows = np.flatnonzero(is_wanted | (profile.strengths < 0) | ~np.isnan(profile.ratings))
    if topic or fields.get("learned"):
        words = dict.fromkeys(profile.likes, 1.0) | dict.fromkeys(profile.dislikes, -1.0) | words
    else:
        rows = rows[-10 * MOST_JUDGED :]
        judged = [ids[item] for item in profile.items[rows]]
        own = service.store.inboxes.brought_by(user, fields["name"], judged) if "name" in fields else ()
        rows = rows[[ids[item] in own for item in profile.items[rows]]]
    rows = rows[[reader.number(ids[item]) is not None for item in profile.items[rows]]][-MOST_JUDGED:]

    def documents(items: Sequence[int] | Ints) -> list[Document]:
        return list(read_documents(service.store, [ids[item] for item in items]))

    examples, catalogue = reader.numbers(fields.get("examples", ())), reader.view.catalogue
    interest = learn_interest(
        reader.view.texts,
        words=words,
        examples=documents(examples),
        judged=list(zip(documents(profile.items[rows]), is_wanted[rows].tolist(), strict=True)),
        threshold=fields.get("threshold"),
        stemming=fields.get("stemming"),
    )
    return replace(interest, is_secret=any(catalogue[item].hidden for item in (*examples, *profile.items[rows])))
