"""Items, declared profiles and jobs are hashes of JSON values, so that a field changes without touching the rest."""

from collections.abc import Mapping, Sequence
from typing import Any

import orjson

from recsys_profiles.connection import Argument, Script, as_dict

Fields = Mapping[str, Any]

CLEAR_IF_UNCHANGED = Script.named("clear_if_unchanged", frees_memory=True)


def encode_changes(changes: Fields) -> list[Argument]:
    """The arguments that `change_fields` in scripts/common.lua reads. None clears a field."""
    arguments: list[Argument] = [len(changes)]
    for name, value in changes.items():
        arguments += (name, b"" if value is None else orjson.dumps(value, option=orjson.OPT_SORT_KEYS))
    return arguments


def decode_fields(reply: Sequence[bytes]) -> dict[str, Any]:
    return {name: orjson.loads(value) for name, value in as_dict(reply).items()}
