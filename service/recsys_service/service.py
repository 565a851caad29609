"""What every part of the service works with, and the one way to open it."""

import contextlib
import logging
import time
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING

from recsys.errors import Misconfigured, Unavailable
from recsys.scale import Scale
from recsys_profiles.embedded import EmbeddedRedis
from recsys_profiles.head import Head
from recsys_profiles.store import Store
from recsys_service.rates import RateLimit
from recsys_service.settings import Settings

if TYPE_CHECKING:
    from recsys_service.alerts.matching import Matcher
    from recsys_service.live import Live
    from recsys_service.recording import Recorder

log = logging.getLogger(__name__)


class Service:
    def __init__(self, settings: Settings, redis_url: str, embedded: EmbeddedRedis | None = None) -> None:
        self.settings, self.redis_url, self.embedded = settings, redis_url, embedded
        self.store = Store(redis_url)
        self.rates = RateLimit(settings.user_calls_per_minute)
        self.wake: Callable[[str], None] = lambda task: None
        """Tells the workers of pending work. They find it at their next tick anyway, so a call may be lost."""

    @cached_property
    def live(self) -> "Live":
        from recsys_service.live import Live  # loads the models' code, which most commands don't need

        return Live(self)

    @cached_property
    def recorder(self) -> "Recorder":
        from recsys_service.recording import Recorder

        return Recorder(self)

    @cached_property
    def matcher(self) -> "Matcher":
        from recsys_service.alerts.matching import Matcher

        return Matcher(self)

    def wake_routing(self) -> None:
        """Call this after writing items."""
        if self.store.alerts.state().unrouted:
            self.wake("route")

    def check(self) -> None:
        """Refuse a store or settings with which data would be lost or misread."""
        kept, wanted = self.store.open().scale, self.settings.rating_scale
        if kept and wanted and not wanted.covers(kept):
            raise Misconfigured(
                f"the stored ratings are on the scale {kept}, and RECSYS_RATING_SCALE={wanted} doesn't cover it: "
                "unset it, or export the data and restore it into a new store"
            )
        scale, liked = wanted or kept, self.settings.liked_rating
        if scale and liked is not None and not scale.low < liked <= scale.high:
            raise Misconfigured(f"RECSYS_LIKED_RATING={liked:g} is not above the bottom of the scale {scale} and on it")

    def scale(self, head: Head) -> Scale | None:
        """The scale that ratings must be on, unless it is still open."""
        kept, wanted = head.scale, self.settings.rating_scale
        return wanted if not kept or (wanted and wanted.covers(kept)) else kept

    def keep_scale(self, scale: Scale) -> Scale:
        """Call it before storing ratings, and no sooner: widening can't be undone. Returns the scale that holds now."""
        kept = self.store.set_scale(scale)
        is_widened = kept != scale == self.settings.rating_scale and scale.covers(kept)
        return self.store.set_scale(scale, replace=True) if is_widened else kept


@contextlib.contextmanager
def open_service(settings: Settings, *, patient: bool = False) -> Iterator[Service]:
    """Attach to RECSYS_REDIS_URL, or to the data folder's own server, which is started if it isn't running.

    A `patient` caller waits for a server that is down.
    """
    with contextlib.ExitStack() as stack:
        if settings.redis_url:
            service = Service(settings, settings.redis_url.get_secret_value())
        else:
            embedded = stack.enter_context(EmbeddedRedis(settings.make_data_dir()))
            service = Service(settings, embedded.url, embedded)
        stack.callback(service.store.close)
        while True:
            try:
                service.check()
                break
            except Unavailable as error:
                if not patient:
                    raise
                log.warning("waiting: %s", error)
                time.sleep(2)
        yield service
