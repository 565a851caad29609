"""Copies of snapshots in an S3-compatible store, for machines that share no disk."""

import contextlib
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from recsys.errors import DamagedSnapshot, Misconfigured, Unavailable


class Bucket:
    """The endpoint, region and keys come from the usual AWS_* variables."""

    def __init__(self, url: str) -> None:
        try:
            from obstore.store import from_url
        except ImportError:
            raise Misconfigured("RECSYS_SNAPSHOT_URL needs the extra `s3`: pip install '.[s3]' in a clone") from None
        with _translated():
            self._store = from_url(url)

    def upload(self, folder: Path) -> None:
        with _translated():
            for file in folder.iterdir():
                self._store.put(f"{folder.name}/{file.name}", file)

    def download(self, folder: Path) -> None:
        """The folder appears only once it is whole, so processes on one machine can do this at once."""
        folder.parent.mkdir(parents=True, exist_ok=True)
        draft = Path(tempfile.mkdtemp(prefix=".download", dir=folder.parent))
        try:
            with _translated():
                for path in self._paths(folder.name):
                    with (draft / path.rpartition("/")[2]).open("wb") as file:
                        file.writelines(self._store.get(path).stream())
            if not any(draft.iterdir()):
                raise DamagedSnapshot(f"the snapshot {folder.name} is not at RECSYS_SNAPSHOT_URL")
            with contextlib.suppress(OSError):
                draft.rename(folder)
        finally:
            shutil.rmtree(draft, ignore_errors=True)

    def keep_only(self, *names: str | None) -> None:
        with _translated():
            for path in self._paths(None):
                if path.partition("/")[0] not in names:
                    self._store.delete(path)

    def _paths(self, prefix: str | None) -> list[str]:
        return [entry["path"] for entry in self._store.list(prefix).collect()]


@contextlib.contextmanager
def _translated() -> Iterator[None]:
    from obstore.exceptions import BaseError

    try:
        yield
    except (BaseError, FileNotFoundError) as error:
        if "BadScheme" in str(error):
            raise Misconfigured("AWS_ENDPOINT must begin with https://, unless you set AWS_ALLOW_HTTP=true") from error
        raise Unavailable(f"RECSYS_SNAPSHOT_URL can't be used: {str(error).splitlines()[0]}") from error
