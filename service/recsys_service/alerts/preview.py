"""Trying an alert on the stored items."""

import time
from typing import Any

import numpy as np

from recsys.catalogue import Selection
from recsys.routing.interest_index import InterestIndex, scores_of_items
from recsys_service.alerts.arrivals import Arrivals
from recsys_service.alerts.highlighting import words_of_matches
from recsys_service.alerts.inbox import describe_match
from recsys_service.alerts.learning import interest_of
from recsys_service.alerts.matching import Limits
from recsys_service.alerts.saving import check_examples
from recsys_service.alerts.specs import AlertSpec, has_profile
from recsys_service.callers import Caller
from recsys_service.readers import Reader
from recsys_service.search import matching_items, one_of_each_story
from recsys_service.service import Service


def preview_alert(service: Service, user: str, spec: AlertSpec, n: int, caller: Caller) -> dict[str, Any]:
    """The newest items that it would have matched, and about how many there are."""
    query, fields = spec.parsed(), spec.model_dump(exclude_defaults=True)
    check_examples(reader := Reader.of(service, user, caller=caller), spec.examples)
    catalogue, limits = reader.view.catalogue, Limits.of(fields) or Limits(Selection(), (), frozenset())
    items = catalogue.allowed(limits.selection._replace(audiences=reader.audiences), time.time()).nonzero()[0]
    if limits.authors or limits.languages:
        items = items[[limits.admit(catalogue[item]) for item in items.tolist()]]
    interest = interest_of(service, user, fields) if has_profile(fields) else None
    if interest:
        items = items[scores_of_items(interest, reader.view.texts, items) >= interest.threshold]
    if query:
        newest, total = matching_items(service, reader, query, items, n)
    else:
        stories = one_of_each_story(catalogue, items[np.argsort(-catalogue.dates(items), kind="stable")])
        newest, total = stories[:n].tolist(), len(stories)
    ids = [catalogue.ids[item] for item in newest]
    stored = service.store.items.read(ids)
    (index := InterestIndex()).update({0: interest})
    matches = [(place, 0) for place in range(len(ids))]
    words = words_of_matches(Arrivals(service, stored), {0: query} if query else {}, index, matches)
    found = list(map(describe_match, ids, stored, words))
    return {"understood": query and str(query), "total": int(total), "items": found}
