"""Bringing the models of an earlier release's snapshot up to date, as they are read.

Whoever changes the fields of anything that a snapshot holds, or their meaning, adds a step to `STEPS`. The format's
number then also tells an earlier release why it can't read the snapshot.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

Fields = dict[str, Any]


def _give_als_rows(model: str | None, fields: Fields) -> Fields:
    """In format 1, every item had a row of its own, and there was none for newer items."""
    if model != "als":
        return fields
    padded = {
        "vectors": np.pad(fields["vectors"], [(0, 1), (0, 0)]),
        "norms": np.pad(fields["norms"], (0, 1), constant_values=np.nan),
        "trust": np.pad(fields["trust"], (0, 1)),
    }
    return dict(**fields | padded, rows=np.arange(len(padded["norms"]), dtype=np.int32))


def _leave_to_defaults(model: str | None, fields: Fields) -> Fields:
    """Format 2 lacks `neighbours`, 3 `compares_topics`, 4 `reminders` and `liveliness`, and 5 `debuts`."""
    return fields


STEPS: list[Callable[[str | None, Fields], Fields]] = [_give_als_rows, *[_leave_to_defaults] * 4]
"""The first leads from format 1 to 2. Each is given every object's fields, and its name if it is a model."""

FORMAT = len(STEPS) + 1


def migrate(written_in: int, model: str | None, fields: Fields) -> Fields:
    for step in STEPS[written_in - 1 :]:
        fields = step(model, fields)
    return fields
