"""Keeps a serving process current between requests, so that none of them pays for a big import or a new snapshot."""

import contextlib
import gc
import logging
import threading
from collections.abc import Callable

from recsys.errors import RecsysError
from recsys.profiles import Profile
from recsys.training import rehearse
from recsys_service.live import View
from recsys_service.readers import Reader
from recsys_service.service import Service

log = logging.getLogger(__name__)

ROUND_SECONDS = 0.5
_PROFILES = 5  # that are joined into one, for every model to have something to say
_LISTS = 10  # Python specialises a function only after several calls


def keep_warm(service: Service, ask_for_list: Callable[[str], None], stopping: threading.Event) -> None:
    live = service.live
    live.is_kept_warm = True
    while not stopping.is_set():
        live.news.clear()
        try:
            with contextlib.suppress(RecsysError):  # requests report it
                live.fetch_snapshot()
                if (view := live.view()).snapshot != live.rehearsed or not live.is_warm:
                    _rehearse(service, view, ask_for_list)
                view.recommender.duplicates.rehearse(view.catalogue)
                if live.analyse_more().unanalysed:
                    continue
        except Exception:
            log.exception("warming up failed")
        live.news.wait(ROUND_SECONDS)


def _rehearse(service: Service, view: View, ask_for_list: Callable[[str], None]) -> None:
    """One that fails counts too: the process must not stay unready for it."""
    try:
        profile, users = Profile.liking([]), service.store.users.page(None, _LISTS)
        for user in users[:_PROFILES]:
            profile = profile.followed_by(Reader.of(service, user).profile())
        rehearse(view.catalogue, view.models, profile)
        view.recommender.duplicates.rehearse(view.catalogue)
        gc.collect(1)  # or it would go through all that was just loaded in the middle of some later rush
        for user in users:
            ask_for_list(user)
    finally:
        service.live.rehearsed, service.live.is_warm = view.snapshot, True
