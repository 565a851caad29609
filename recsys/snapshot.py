"""Fitted models on disk: a manifest in JSON and one .npy file an array, which readers map into memory."""

import dataclasses
import types
import typing
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import orjson
from pydantic import BaseModel

from recsys.blend.auto import Auto
from recsys.files import sync
from recsys.migrations import FORMAT, migrate
from recsys.model import Model
from recsys.registry import MODELS
from recsys.snapshot_files import MANIFEST, reading


def save(folder: Path, value: Any) -> None:
    """Write models, or a dataclass that holds them, and return once all is on the disk. What is shared stays so."""
    folder.mkdir(parents=True, exist_ok=True)
    checksums: list[int] = []
    objects: list[Any] = []
    written: dict[int, tuple[dict[str, int], Any]] = {}  # holds each value too, so that its id is not used again

    def write_once(value: Any) -> dict[str, int]:
        if isinstance(value, np.ndarray):
            np.save(path := folder / f"{len(checksums)}.npy", array := np.asarray(value, order="C"), allow_pickle=False)
            sync(path)
            checksums.append(zlib.crc32(array.data))
            return {"$array": len(checksums) - 1}
        fields = {field.name: encode(getattr(value, field.name)) for field in dataclasses.fields(value) if field.init}
        objects.append({"model": value.name if isinstance(value, Model) else None, "fields": fields})
        return {"$object": len(objects) - 1}

    def encode(value: Any) -> Any:
        if isinstance(value, np.ndarray) or dataclasses.is_dataclass(value):
            if id(value) not in written:
                written[id(value)] = write_once(value), value
            return written[id(value)][0]
        if isinstance(value, BaseModel):
            return value.model_dump(mode="json")
        if isinstance(value, Mapping):
            return {"$pairs": [(encode(name), encode(part)) for name, part in value.items()]}
        if isinstance(value, list | tuple):
            return [encode(part) for part in value]
        if isinstance(value, float | np.floating) and not np.isfinite(value):
            return {"$float": str(value)}
        return value.item() if isinstance(value, np.generic) else value

    manifest = {"format": FORMAT, "root": encode(value), "objects": objects, "checksums": checksums}
    (folder / MANIFEST).write_bytes(orjson.dumps(manifest))
    for path in (folder / MANIFEST, folder, folder.parent):
        sync(path)


def load(folder: Path, kind: Any = dict[str, Model[Any]]) -> Any:
    with reading(folder) as (manifest, arrays):
        return _Decoder(arrays, manifest["objects"], manifest["format"]).decode(kind, manifest["root"])


class _Decoder:
    """Classes come from type hints and the registry, never from the file, so a snapshot can't run code."""

    def __init__(self, arrays: list[Any], objects: list[Any], written_in: int) -> None:
        self._arrays, self._objects, self._written_in = arrays, objects, written_in
        self._built: dict[int, Any] = {}

    def decode(self, hint: Any, value: Any) -> Any:
        if not isinstance(value, dict | list):
            return value
        origin, parts = typing.get_origin(hint), [part for part in typing.get_args(hint) if part is not Ellipsis]
        if origin in (types.UnionType, typing.Union):
            return self.decode(parts[0], value)
        parts = parts or [Any, Any]
        match value:
            case {"$array": number}:
                return self._arrays[number]
            case {"$float": text}:
                return float(text)
            case {"$pairs": pairs}:
                return {name: self.decode(parts[1], part) for name, part in pairs}
            case {"$object": number}:
                if number not in self._built:
                    self._built[number] = self._build(hint, **self._objects[number])
                return self._built[number]
            case list():
                values = (self.decode(parts[place % len(parts)], part) for place, part in enumerate(value))
                return tuple(values) if origin is tuple else list(values)
        return hint.model_validate(value)

    def _build(self, hint: Any, model: str | None, fields: dict[str, Any]) -> Any:
        kind: Any = (MODELS | {Auto.name: Auto})[model] if model else hint
        hints = typing.get_type_hints(kind)
        decoded = {name: self.decode(hints[name], part) for name, part in fields.items()}
        return kind(**migrate(self._written_in, model, decoded))
