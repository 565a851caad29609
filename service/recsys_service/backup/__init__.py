"""Export and restore: all that users gave us, in open formats."""

from recsys_service.backup.exporting import export_store
from recsys_service.backup.restoring import read_manifest, restore_store

__all__ = ["export_store", "read_manifest", "restore_store"]
