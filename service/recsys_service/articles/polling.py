"""Polling the sources that are due."""

import logging
import random
import threading
import time
from typing import Any
from urllib.parse import urlsplit

from recsys.errors import Unavailable
from recsys_service.articles.addresses import kinds, source_id
from recsys_service.articles.ingest import ingest
from recsys_service.articles.sources import join_sources
from recsys_service.service import Service
from recsys_service.sources.articles import Poll, Polled, PollFailed

log = logging.getLogger(__name__)

CLAIM_SECONDS = 180
"""Longer than any poll may take. After this, the poll of a worker that died is due again."""

LONGEST_PAUSE = 24 * 3600
LONGEST_WISH = 7 * 24 * 3600
_BUSY_HOST_SECONDS = 2


def poll_due(service: Service, stopping: threading.Event | None = None) -> int:
    """Poll until none is due, and return how many articles were new. Any number of workers can do so at once."""
    sources, new = service.store.sources, 0
    while not (stopping and stopping.is_set()) and (source := sources.polls.claim(time.time(), CLAIM_SECONDS)):
        if not (fields := sources.read([source])[0]):
            sources.polls.remove(source)
            continue
        with service.store.lease(f"host:{urlsplit(fields['url']).netloc}").held() as is_free:  # one fetch at a time
            if is_free:
                new += _poll(service, source, fields)
            else:
                sources.polls.move(source, time.time() + _BUSY_HOST_SECONDS)
    return new


def _poll(service: Service, source: str, fields: dict[str, Any]) -> int:
    settings, sources = service.settings, service.store.sources
    login = fields.get("username"), fields.get("password")
    poll, new = Poll(fields["url"], *login, fields.get("state", {}), settings.allowed_hosts), 0
    pause = settings.poll_minutes * 60 * random.uniform(0.9, 1.1)
    try:
        polled = kinds()[urlsplit(poll.url).scheme].poll(poll)
        if not sources.change(source, {}):
            return 0
        began = 0 if "last_success" in fields else fields["added"]
        new = ingest(service, polled.articles, source, fields["private"], began) if polled.articles else 0
    except Unavailable:
        raise
    except Exception as error:
        if not isinstance(error, PollFailed):
            log.exception("polling the source %s failed", source)
            error = PollFailed("it could not be read; the service's log has the cause")
        failures, wish = fields.get("failures", 0) + 1, LONGEST_WISH if error.is_gone else error.wait_seconds
        changes = {"failures": failures, "last_error": str(error)}
        pause = max(pause, min(pause * 2 ** min(failures - 1, 20), LONGEST_PAUSE))
    else:
        changes, wish = _after_success(poll, polled), polled.wait_seconds
        pause = 1 if polled.has_more else pause
    now, wish = time.time(), min(wish, LONGEST_WISH)
    sources.change(source, changes | {"last_poll": now, "not_before": now + wish})
    sources.polls.move(source, now + max(pause, wish))
    twin = source_id(str(changes.get("url", poll.url)), fields["private"])
    if twin != source and not fields["personal"] and sources.read([twin])[0].get("url") == changes.get("url", poll.url):
        join_sources(service, source, twin)
    return new


def _after_success(poll: Poll, polled: Polled) -> dict[str, Any]:
    changes: dict[str, Any] = {
        "state": dict(polled.state),
        "failures": None,
        "last_error": None,
        "last_success": time.time(),
    }
    changes |= {name: value[:1000] for name in ("title", "site_url") if (value := getattr(polled, name))}
    if polled.moved_to:
        changes["url"] = polled.moved_to
        old, new = urlsplit(poll.url), urlsplit(polled.moved_to)
        if new.netloc != old.netloc or new.scheme not in (old.scheme, "https"):  # a login is for one server only
            changes |= {"username": None, "password": None}
    return changes
