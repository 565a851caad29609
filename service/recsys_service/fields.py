"""The kinds of value that users give us, each checked in one place, and the limits on them."""

import base64
import contextlib
import math
import re
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from time import time_ns
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, StringConstraints, WithJsonSchema

from recsys.errors import InvalidInput

MAX_ID_BYTES = 1024
MAX_NAME_LENGTH = 200
MAX_EVENT_LENGTH = 64
MAX_TEXT_LENGTH = 2_000_000
MAX_LINE_LENGTH = 10_000
MAX_LIST_LENGTH = 5000
MAX_ATTRIBUTES = 500
MAX_BATCH_ROWS = 10_000
MAX_BATCH_BYTES = 32 * 2**20
MAX_USER_BYTES = 4 * 2**20  # JSON can take 30 times its size in memory
MAX_VALUE = 1e15

DAY = 86_400  # seconds
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MICROSECOND = timedelta(microseconds=1)
_NUMBER = re.compile(r"[+-]?[\d.]+(E[+-]?\d+)?")
_BARE_DATE = re.compile(r"(19|20)\d\d(\d\d|\d{4}|\d{8})?")  # as seconds, these would be in 1970 or after 7990


def check_id(text: str) -> str:
    if not 1 <= len(text.encode()) <= MAX_ID_BYTES or text in (".", ".."):
        raise ValueError(f"an id is any text of 1 to {MAX_ID_BYTES:,} bytes but . and ..")
    return text


def _check_event(name: str) -> str:
    if name == "rating":
        raise ValueError("`rating` can't be an event's name: send the field `rating` instead")
    return name


def parse_time(value: Any) -> datetime:
    """Unix seconds or ISO 8601, which is taken as UTC when it names no zone."""
    try:
        if isinstance(value, str):
            value = value.strip().upper()
            is_seconds = _NUMBER.fullmatch(value) and not _BARE_DATE.fullmatch(value)
            value = float(value) if is_seconds else datetime.fromisoformat(value)
        if isinstance(value, datetime):
            return value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC)
        if type(value) in (int, float):
            return EPOCH + timedelta(seconds=value)
    except (ValueError, OverflowError):
        pass
    raise ValueError("a time is Unix seconds (not milliseconds) or ISO 8601, such as 2026-05-01T12:00:00Z")


def to_microseconds(time: datetime) -> int:
    return (time - EPOCH) // MICROSECOND


def now_microseconds() -> int:
    return time_ns() // 1000


def format_time(microseconds: int) -> str:
    return (EPOCH + microseconds * MICROSECOND).isoformat().replace("+00:00", "Z")


def format_seconds(seconds: float | None) -> str | None:
    return None if seconds is None else format_time(int(seconds * 1e6))


def to_cursor(position: str) -> str:
    return base64.urlsafe_b64encode(position.encode()).decode().rstrip("=")


def from_cursor(cursor: str, shape: str = "(?s).+") -> str:
    """The position in a cursor, which must match the regular expression `shape`."""
    with contextlib.suppress(ValueError):
        if re.fullmatch(shape, position := base64.urlsafe_b64decode(cursor + "==").decode()):
            return position
    raise InvalidInput("this is not a cursor from an earlier page", field="cursor")


def page_of_ids(
    read: Callable[[str | None, int], list[str]], n: int, cursor: str | None
) -> tuple[list[str], str | None]:
    """A page, and the cursor of the next. `read` gives so many ids, in order, from after the one that it is given."""
    ids = read(from_cursor(cursor) if cursor else None, n + 1)
    return ids[:n], to_cursor(ids[n - 1]) if len(ids) > n else None


def _check_attribute(value: Any) -> Any:
    values = value if isinstance(value, list) else [value]
    if len(values) > MAX_LIST_LENGTH:
        raise ValueError(f"an attribute holds at most {MAX_LIST_LENGTH:,} values")
    for one in values:
        if isinstance(one, str):
            if len(one.encode()) > MAX_LINE_LENGTH:
                raise ValueError(f"an attribute's text is at most {MAX_LINE_LENGTH:,} bytes")
        elif not isinstance(one, int | float) or not (abs(one) < 2**63 and math.isfinite(one)):
            raise ValueError("an attribute is text, a number below 2^63, true or false, or a list of those")
    return value


_AS_TEXT = Field(coerce_numbers_to_str=True)
_SCALAR = [{"type": "string"}, {"type": "number"}, {"type": "boolean"}]

Id = Annotated[str, _AS_TEXT, AfterValidator(check_id)]
Name = Annotated[str, StringConstraints(min_length=1, max_length=MAX_NAME_LENGTH), _AS_TEXT]
Label = Annotated[str, StringConstraints(min_length=1, max_length=MAX_ID_BYTES), _AS_TEXT]
Labels = Annotated[list[Label], Field(max_length=MAX_LIST_LENGTH)]
Line = Annotated[str, StringConstraints(max_length=MAX_LINE_LENGTH), _AS_TEXT]
Text = Annotated[str, StringConstraints(max_length=MAX_TEXT_LENGTH)]
Event = Annotated[
    str,
    StringConstraints(strip_whitespace=True, to_lower=True, min_length=1, max_length=MAX_EVENT_LENGTH),
    AfterValidator(_check_event),
]
Time = Annotated[datetime, BeforeValidator(parse_time, json_schema_input_type=datetime | float)]
Attribute = Annotated[
    Any,
    AfterValidator(_check_attribute),
    WithJsonSchema({"anyOf": [*_SCALAR, {"type": "array", "items": {"anyOf": _SCALAR}}]}),
]
Attributes = Annotated[dict[Name, Attribute | None], Field(max_length=MAX_ATTRIBUTES)]
