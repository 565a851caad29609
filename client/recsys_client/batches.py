"""Sending rows many at a time."""

import re
from collections.abc import Callable
from typing import Generic, Self, TypeVar

from recsys_client.transport import ApiError

MOST_ROWS = 5000
MOST_BYTES = 8 * 2**20

Row = TypeVar("Row")


class Batch(Generic[Row]):
    """Sends when full, and when its `with` block ends.

    Rows that could not be sent stay, for another `flush`, but for those that the `ApiError` names as wrong.
    """

    def __init__(self, encode: Callable[[Row], bytes], send: Callable[[bytes], int]) -> None:
        self._encode, self._send = encode, send
        self._rows: dict[int, bytes] = {}  # by their places among all that were added
        self._added = self._size = 0
        self.new = 0
        """How many of the rows sent so far changed anything."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is None:
            self.flush()

    def add(self, row: Row) -> None:
        self._rows[self._added] = encoded = self._encode(row)
        self._added, self._size = self._added + 1, self._size + len(encoded)
        if len(self._rows) >= MOST_ROWS or self._size >= MOST_BYTES:
            self.flush()

    def flush(self) -> None:
        if not self._rows:
            return
        try:
            self.new += self._send(b"[" + b",".join(self._rows.values()) + b"]")
        except ApiError as error:
            raise self._without_wrong_rows(error) from error.__cause__
        self._rows, self._size = {}, 0

    def _without_wrong_rows(self, error: ApiError) -> ApiError:
        """The error counts the rows of one call, and the caller all that they have added."""
        places = list(self._rows)
        faults = [fault | {"row": places[fault["row"]]} for fault in error.errors if fault["row"] is not None]
        for fault in faults:
            self._size -= len(self._rows.pop(fault["row"], b""))
        message = re.sub(r"^row \d+", f"row {faults[0]['row']}", str(error)) if faults else str(error)
        progress = f" (the good rows before row {places[0]} have been sent)" if places[0] else ""
        return ApiError(message + progress, error.status, faults or error.errors)
