"""Where snapshots are kept."""

import logging
import secrets
import shutil
from datetime import UTC, datetime
from pathlib import Path

from recsys.errors import DamagedSnapshot
from recsys.snapshot_files import reading
from recsys_profiles.head import Head
from recsys_service.buckets import Bucket
from recsys_service.settings import Settings

log = logging.getLogger(__name__)


class SnapshotFolders:
    """One store's snapshots. Item numbers mean something else in another store, so each has a folder of its own."""

    def __init__(self, settings: Settings, head: Head) -> None:
        self._head, self._root = head, settings.data_dir / "snapshots" / str(head.store)
        self._prefix = settings.snapshot_url and settings.snapshot_url.rstrip("/")
        self._url = self._prefix and f"{self._prefix}/{head.store}"

    def is_away(self, name: str) -> bool:
        """Whether it must be fetched before it can be read."""
        return bool(self._url) and not self.path(name).exists()

    def is_sound(self, name: str) -> bool:
        try:
            with reading(self.path(name)):
                return True
        except DamagedSnapshot:
            return False

    def is_withdrawn(self, name: str) -> bool:
        return name < (self._head.oldest_snapshot or "")

    def spares(self) -> list[str]:
        """Those on this machine that may stand in for the one in service, the newest first."""
        return [name for name in self._before(self._head.snapshot or "") if not self.is_withdrawn(name)]

    def fetch(self, name: str) -> None:
        """Replaces a damaged copy too. Older copies go once this one is sound, and withdrawn ones in any case."""
        if not self._url:
            return
        for older in filter(self.is_withdrawn, self._before(name)):
            self.discard(older)
        if not self.is_away(name) and not self.is_sound(name):
            self.discard(name)
        if self.is_away(name):
            Bucket(self._url).download(self.path(name))
            if self.is_sound(name):
                for older in self._before(name):
                    self.discard(older)

    def share(self, name: str) -> None:
        if self._url:
            Bucket(self._url).upload(self.path(name))

    def path(self, name: str) -> Path:
        return self._root / name

    def new_name(self) -> str:
        return f"{datetime.now(UTC):%Y%m%dT%H%M%S.%fZ}-{secrets.token_hex(2)}"

    def newest_first(self) -> list[str]:
        return sorted((folder.name for folder in self._root.glob("*-*")), reverse=True)

    def discard(self, name: str) -> None:
        """Processes that still have it mapped go on reading it undisturbed."""
        shutil.rmtree(self.path(name), ignore_errors=True)

    def discard_earlier_stores(self) -> None:
        """A store that was restored from another's export has the same users.

        Nothing proves that such a store is not live on another machine, so the bucket keeps its snapshots.
        """
        for folder in set(self._root.parent.iterdir()) - {self._root}:
            if self._prefix:
                log.warning("%s/%s may hold erased users: delete it if its store is gone", self._prefix, folder.name)
            shutil.rmtree(folder, ignore_errors=True)

    def keep_only(self, *names: str | None) -> None:
        for name in set(self.newest_first()) - set(names):
            self.discard(name)
        if self._url:
            Bucket(self._url).keep_only(*names)

    def _before(self, name: str) -> list[str]:
        return [older for older in self.newest_first() if older < name]
