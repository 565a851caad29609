"""Keeps a serving process current between requests, so that none of them pays for a big import or a new snapshot."""

import contextlib
import logging
import threading
from functools import partial

from recsys.errors import RecsysError
from recsys.profiles import Profile
from recsys.training import rehearse
from recsys_profiles.attempts import Attempts
from recsys_service.list_options import ListOptions
from recsys_service.lists import recommend
from recsys_service.live import View
from recsys_service.readers import Reader
from recsys_service.service import Service

log = logging.getLogger(__name__)

ROUND_SECONDS = 0.5


def keep_warm(service: Service, stopping: threading.Event) -> None:
    live = service.live
    live.is_kept_warm = True
    while not stopping.is_set():
        live.news.clear()
        try:
            with contextlib.suppress(RecsysError):
                live.fetch_snapshot()
            with contextlib.suppress(RecsysError):  # requests report it
                if (view := live.view()).snapshot != live.rehearsed or not live.is_warm:
                    _rehearse(service, view)
                view.recommender.duplicates.rehearse(view.catalogue)
                if live.analyse_more().unanalysed:
                    continue
        except Exception:
            log.exception("warming up failed")
        live.news.wait(ROUND_SECONDS)


def _rehearse(service: Service, view: View) -> None:
    """One that fails counts too: the process must not stay unready for it."""
    try:
        profile = Profile.liking([])
        for user in (users := service.store.users.page(None, 5)):
            profile = profile.followed_by(Reader.of(service, user).profile())
        rehearse(view.catalogue, view.models, profile)
        view.recommender.duplicates.rehearse(view.catalogue)
        for user in users[:1]:  # as a request would, which also opens its connection
            Attempts().run(partial(recommend, service, user, ListOptions(record=False)), hurried=True)
    finally:
        service.live.rehearsed, service.live.is_warm = view.snapshot, True
