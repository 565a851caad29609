"""What a process holds in memory: the catalogue and the models, brought up to date before each use."""

import contextlib
import logging
import math
import threading
import time
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from recsys import snapshot
from recsys.blend.auto import Auto
from recsys.catalogue import Catalogue
from recsys.content.texts import NO_TEXTS, Texts
from recsys.errors import DamagedSnapshot, RecsysError
from recsys.model import Model
from recsys.ranking.duplicates import Duplicates
from recsys.ranking.recommender import Recommender
from recsys.weighting import Weighting
from recsys_profiles.attempts import needs_leisure
from recsys_profiles.head import Head
from recsys_service.following import follow_items, read_documents
from recsys_service.list_cache import ListCache
from recsys_service.service import Service
from recsys_service.snapshots import SnapshotFolders
from recsys_service.trained import Trained

log = logging.getLogger(__name__)

DAMAGED = "damaged snapshot"
_TRUSTED_SECONDS = 0.75
_TEXTS_AT_ONCE = 500
_FEW_CHANGES = 100


@dataclass(frozen=True)
class View:
    """The store as of `head`, or later. Only the items' words can be behind it."""

    head: Head
    weighting: Weighting
    catalogue: Catalogue = field(default_factory=Catalogue)
    events: tuple[str, ...] = ()
    models: dict[str, Model[Any]] = field(default_factory=dict)
    snapshot: str | None = None  # where `models` came from, which differs from the head's if that is damaged
    tried: str | None = None  # the newest snapshot that has been read, or found damaged
    fault: str | None = None  # why that one could not be read
    texts: Texts = NO_TEXTS
    analysed: int = 0  # the revision up to which `texts` has followed the items
    analysed_items: int = 0  # how many items there were when it was last level with the head

    @cached_property
    def recommender(self) -> Recommender:
        return Recommender(self.catalogue, self.models, Duplicates(self.texts))

    @property
    def unanalysed(self) -> int:
        return max(self.head.revision - self.analysed, 0)


class Live:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._view: View | None = None
        self._checked = -math.inf
        self._fetched: str | None = None
        self._catching_up, self._analysing = threading.Lock(), threading.Lock()
        self.lists = ListCache()
        self.is_kept_warm = False
        """Whether a thread of its own analyses large arrivals, so that no request need wait for them."""
        self.news = threading.Event()
        """Tells that thread of new items, so that it has read them before a request must."""
        self.is_warm = False
        """Whether that thread has been through its first round, after which no request waits for code to load."""
        self.rehearsed: str | None = None
        """The snapshot from which that thread has last made every kind of list."""
        self.fetch_fault: str | None = None
        """Why that thread can't get the newest snapshot from the bucket, for as long as it can't."""

    def view(self, head: Head | None = None) -> View:
        """A view that holds all that `head` has seen."""
        if head and (view := self._view) and view.head == head:
            return view
        if self._catching_up.locked():
            needs_leisure("waiting for another thread")
        with self._catching_up:
            asked = time.monotonic()
            self._view = view = self._catch_up(self._view, self._service.store.head())
            self._checked = asked
            return view

    def view_with_texts(self, head: Head | None = None) -> View:
        view = self.view(head)
        while view.unanalysed and (view.unanalysed <= _TEXTS_AT_ONCE or not self.is_kept_warm):
            view = self.analyse_more()
            if self.is_kept_warm:
                break
        return view

    def analyse_more(self) -> View:
        """Read the words of some of the items that have changed since the snapshot."""
        needs_leisure("reading new texts")
        with self._analysing:
            store, before = self._service.store, self._view or self.view()
            if not before.unanalysed:
                return before
            numbers = store.items.changed_since(before.analysed, _TEXTS_AT_ONCE)
            revision = max(numbers.values(), default=before.head.revision)
            if (view := self.view()).texts is not before.texts:
                return view
            documents = read_documents(store, [view.catalogue.ids[number] for number in numbers])
            texts = view.texts.with_documents(dict(zip(numbers, documents, strict=True)))
            models = {name: model.with_texts(texts) for name, model in view.models.items()}
            if isinstance(auto := models.get(Auto.name), Auto):
                models[Auto.name] = auto.with_arrivals(
                    read := np.array([*numbers], np.int64), view.catalogue.dates(read)
                )
            with self._catching_up:
                if (view := self._view or view).texts is before.texts:  # else a new snapshot has come meanwhile
                    self._view = view = _levelled(replace(view, texts=texts, models=models, analysed=revision))
                return view

    def fetch_snapshot(self) -> None:
        """Bring the newest snapshot to this machine, without holding up any request."""
        view = self.view()
        wanted = view.head.snapshot if view.tried != view.head.snapshot else None
        try:
            with contextlib.suppress(DamagedSnapshot):  # loading it reports that
                if wanted:
                    SnapshotFolders(self._service.settings, view.head).fetch(wanted)
        except (RecsysError, OSError) as error:
            if not self.fetch_fault:
                log.error("the snapshot %s can't be fetched: %s", wanted, error)
            self.fetch_fault = str(error)
        else:
            self._fetched, self.fetch_fault = wanted, None

    def just_checked(self) -> View | None:
        """The view, if it was checked too lately for the store to have been restored from a backup since."""
        return self._view if time.monotonic() - self._checked < _TRUSTED_SECONDS else None

    def _catch_up(self, view: View | None, head: Head) -> View:
        store, weighting = self._service.store, self._service.settings.weighting(head.scale)
        if view is None or not head.follows(view.head) or self._is_stuck_on_withdrawn(view, head):
            view = View(replace(head, items=0, revision=0, events=0, snapshot=None), weighting)
        if view.head == head and view.tried == head.snapshot:
            return view
        changes = max(head.items - view.head.items, head.revision - view.head.revision)
        if changes > _FEW_CHANGES or head.snapshot != view.tried:
            needs_leisure("catching up with the store")
        if (head.items, head.revision) != (view.head.items, view.head.revision):
            follow_items(store, view.catalogue, view.head.revision, head.items)
        events = (*view.events, *store.feedback.events.between(len(view.events), head.events))
        if head.snapshot != view.tried:
            view = self._with_models(view, head)
        return _levelled(replace(view, head=head, weighting=weighting, events=events))

    def _is_stuck_on_withdrawn(self, view: View, head: Head) -> bool:
        if not (view.snapshot and (view.fault or self.fetch_fault)):
            return False
        return SnapshotFolders(self._service.settings, head).is_withdrawn(view.snapshot)

    def _with_models(self, view: View, head: Head) -> View:
        folders, newest = SnapshotFolders(self._service.settings, head), str(head.snapshot)
        is_coming = self.is_kept_warm and self._service.settings.snapshot_url and self._fetched != newest
        if is_coming and view.head.snapshot == newest:
            return view  # the models in hand serve until `fetch_snapshot` is done
        try:
            if not self.is_kept_warm:
                folders.fetch(newest)
            return replace(_loaded(view, folders, newest), tried=newest, fault=None)
        except DamagedSnapshot as error:
            if not is_coming:
                log.error("%s", error)
                self._ask_for_repair(view)
                view = replace(view, tried=newest, fault=str(error))
        for name in [] if view.models else folders.spares():
            try:
                return _loaded(view, folders, name)
            except DamagedSnapshot as error:
                log.error("%s", error)
        return view

    def _ask_for_repair(self, view: View) -> None:
        """A process that can't read the replacement either doesn't share the folder, and no training will help it.

        Only a server lives long enough to tell that from a second loss. A training that is running will do.
        """
        jobs, is_new_loss = self._service.store.jobs, self.is_kept_warm and not view.fault
        state = jobs.state()
        if state.last_success and not state.running and (is_new_loss or state.last_success.reason != DAMAGED):
            jobs.request(DAMAGED, time.time())


def _loaded(view: View, folders: SnapshotFolders, name: str) -> View:
    trained: Trained = snapshot.load(folders.path(name), Trained)
    analysed = {"texts": trained.texts, "analysed": trained.revision, "analysed_items": trained.item_count}
    return replace(view, models=trained.models, snapshot=name, **analysed)  # type: ignore[arg-type]


def _levelled(view: View) -> View:
    return view if view.unanalysed else replace(view, analysed_items=view.head.items)
