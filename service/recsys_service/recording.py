"""Noting served lists and clicks on them. Requests only add to a buffer, so the very latest may be lost."""

import contextlib
import hashlib
import logging
import secrets
import threading
import time
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from typing import Any

from recsys.errors import RecsysError
from recsys.ranking.clicks import is_click
from recsys.ranking.cursor import decode_cursor
from recsys_profiles import records
from recsys_profiles.impressions import CLICKABLE_DAYS, DAY, Impression, Tally
from recsys_service.inputs import FeedbackInput
from recsys_service.readers import Reader
from recsys_service.service import Service

log = logging.getLogger(__name__)

FLUSH_SECONDS = 0.2  # little and often, since requests wait meanwhile
BUFFERED = 20_000
KEPT_ITEMS = 50
_BATCH = 250  # requests wait for the GIL while a batch is packed
_SEAL = 8


class Recorder:
    """A list's id names its model and time, under a seal. So any process can count a click, and none is made up."""

    def __init__(self, service: Service) -> None:
        self._service, self._flushing = service, threading.Lock()
        self._served: deque[tuple[Any, ...]] = deque(maxlen=BUFFERED)
        self._cited: deque[FeedbackInput] = deque(maxlen=BUFFERED)

    def served(self, listed: dict[str, Any], reader: Reader, user: str | None, cursor: str | None) -> str:
        """Returns the list's id. Without a `user` it is only counted."""
        now, view, model = int(time.time()), reader.view, listed["model"]
        name = f"{model}-{now:08x}{secrets.token_hex(5)}"
        list_id, viewer = name + _seal(name, view.head.store), user and (user, records.name(reader.stored.log))
        self._served.append((now, list_id, model, viewer, cursor, listed["items"][:KEPT_ITEMS], view.catalogue.numbers))
        return list_id

    def cited(self, rows: Sequence[FeedbackInput]) -> None:
        for row in rows:
            if row.list_id:
                self._cited.append(row)

    @contextlib.contextmanager
    def flushing(self) -> Iterator[None]:
        """Write in the background meanwhile, and once more at the end."""
        stopping = threading.Event()
        (thread := threading.Thread(target=self._keep_flushing, args=(stopping,), daemon=True)).start()
        try:
            yield
        finally:
            stopping.set()
            thread.join()

    def flush(self) -> None:
        with self._flushing:
            tallies: defaultdict[tuple[int, str], Tally] = defaultdict(Tally)
            for _ in range(0, len(self._served), _BATCH):
                self._write_lists(_take(self._served, _BATCH), tallies)
            if self._cited:
                self._tally_clicks(_take(self._cited, BUFFERED), tallies)
            self._service.store.impressions.count(tallies)

    def _keep_flushing(self, stopping: threading.Event) -> None:
        is_last = False
        while not is_last:
            is_last = stopping.wait(FLUSH_SECONDS)
            try:
                with contextlib.suppress(RecsysError):  # requests report it
                    self.flush()
            except Exception:
                log.exception("writing impressions failed")

    def _write_lists(self, served: list[Any], tallies: defaultdict[tuple[int, str], Tally]) -> None:
        shown = defaultdict(list)
        for moment, list_id, model, viewer, cursor, entries, numbers in served:
            tallies[moment // DAY, model].lists += 1
            if viewer:
                earlier = decode_cursor(cursor)[:KEPT_ITEMS].tolist() if cursor else ()
                shown[viewer].append(Impression(moment, list_id, earlier, [numbers[one["id"]] for one in entries]))
        self._service.store.impressions.add(shown, int(time.time()))

    def _tally_clicks(self, rows: list[FeedbackInput], tallies: defaultdict[tuple[int, str], Tally]) -> None:
        head, start = self._service.store.head(), time.time() - CLICKABLE_DAYS * DAY
        weighting = self._service.settings.weighting(head.scale)
        for row in rows:
            name, seal = str(row.list_id)[:-_SEAL], str(row.list_id)[-_SEAL:]
            if seal == _seal(name, head.store) and is_click(weighting, row.event, row.rating):
                model, _, rest = name.rpartition("-")
                if (moment := int(rest[:8], 16)) >= start:
                    tallies[moment // DAY, model].clicked.add(rest)


def _seal(name: str, store: str | None) -> str:
    return hashlib.blake2s(f"{store}{name}".encode(), digest_size=_SEAL // 2).hexdigest()


def _take(queue: deque[Any], most: int) -> list[Any]:
    return [queue.popleft() for _ in range(min(most, len(queue)))]
