"""Where snapshots are kept."""

import secrets
import shutil
from datetime import UTC, datetime
from pathlib import Path

from recsys_profiles.head import Head
from recsys_service.buckets import Bucket
from recsys_service.settings import Settings


class SnapshotFolders:
    """One store's snapshots. Item numbers mean something else in another store, so each has a folder of its own."""

    def __init__(self, settings: Settings, head: Head) -> None:
        self._root = settings.data_dir / "snapshots" / str(head.store)
        self._url = settings.snapshot_url and f"{settings.snapshot_url.rstrip('/')}/{head.store}"

    def is_away(self, name: str) -> bool:
        """Whether it must be fetched before it can be read."""
        return bool(self._url) and not self.path(name).exists()

    def fetch(self, name: str) -> None:
        """This machine's older copies go, as they may hold users who have since been erased."""
        if self._url and self.is_away(name):
            Bucket(self._url).download(self.path(name))
            for older in self.newest_first():
                if older < name:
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
        """A store that was restored from another's export has the same users."""
        for folder in set(self._root.parent.iterdir()) - {self._root}:
            shutil.rmtree(folder, ignore_errors=True)

    def keep_only(self, *names: str | None) -> None:
        for name in set(self.newest_first()) - set(names):
            self.discard(name)
        if self._url:
            Bucket(self._url).keep_only(*names)
