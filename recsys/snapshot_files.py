"""Reading a snapshot's files and checking them, which needs none of the models' code."""

import contextlib
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import orjson

from recsys.errors import DamagedSnapshot
from recsys.migrations import FORMAT

MANIFEST = "manifest.json"


@contextlib.contextmanager
def reading(folder: Path) -> Iterator[tuple[dict[str, Any], list[Any]]]:
    """The manifest, and the arrays mapped into memory. Checking reads them in, so no request waits for the disk.

    A failure to make sense of them counts as damage too.
    """
    try:
        manifest = {"format": 1, **orjson.loads((folder / MANIFEST).read_bytes())}
        if manifest["format"] > FORMAT:
            raise DamagedSnapshot(
                f"the snapshot {folder} has format {manifest['format']}, and this release reads up to {FORMAT}: "
                "upgrade recsys, or train again"
            )
        arrays = []
        for number, checksum in enumerate(manifest["checksums"]):
            arrays.append(np.asarray(np.load(folder / f"{number}.npy", mmap_mode="r")))
            if zlib.crc32(arrays[-1].data) != checksum:
                raise ValueError(f"{number}.npy has changed since it was written")
        yield manifest, arrays
    except (OSError, EOFError, ValueError, LookupError, TypeError) as error:
        raise DamagedSnapshot(f"the snapshot {folder} can't be read: {error!r}") from error


def names_in(folder: Path, field: str) -> list[str]:
    """The keys of a mapping that is a field of what was saved."""
    with reading(folder) as (manifest, _):
        return [name for name, _ in manifest["objects"][manifest["root"]["$object"]]["fields"][field]["$pairs"]]
