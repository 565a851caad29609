"""Trying a piece of work in a hurry, so that it can be done again at leisure if it proves slow."""

import secrets
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import TypeVar

from recsys.errors import Unavailable

Result = TypeVar("Result")

_RUNNING: ContextVar[tuple[bytes | None, bool]] = ContextVar("attempt", default=(None, False))


def is_hurried() -> bool:
    return _RUNNING.get()[1]


def needs_leisure(work: str) -> None:
    """Call before slow work: others wait behind a hurried attempt, so it ends here."""
    if is_hurried():
        raise Unavailable(f"{work} takes too long to be done in a hurry")


def receipt_name() -> bytes:
    """Random, but the same in each attempt at one piece of work."""
    return _RUNNING.get()[0] or secrets.token_bytes(8)


@dataclass(frozen=True)
class Attempts:
    """For work that adds feedback at most once. All attempts share one receipt, so only one of them counts."""

    name: bytes = field(default_factory=lambda: secrets.token_bytes(8))

    def run(self, work: Callable[[], Result], *, hurried: bool = False) -> Result:
        """When `hurried`, Redis is Unavailable unless it answers at once."""
        before = _RUNNING.set((self.name, hurried))
        try:
            return work()
        finally:
            _RUNNING.reset(before)
