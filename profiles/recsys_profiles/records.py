"""A user's log: a header, then one packed record for each rating or event, in order of arrival, then spare room.

scripts/common.lua holds the same sizes.
"""

import struct
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from recsys.errors import Misconfigured
from recsys.feedback import Feedback

LOG_VERSION = 1
HEADER = struct.Struct("<III8s")  # version, number of records, last serial given out, the log's own random name

RECORD = np.dtype(
    [
        ("item", "<u4"),
        ("kind", "<u2"),  # 0 for a rating, else 1 + the event's number
        ("topic", "<u2"),  # 0 for none, else 1 + the number of one of the user's topics
        ("value", "<f8"),  # the rating or the event's value; NaN for none
        ("time", "<i8"),  # microseconds since 1970, or NO_TIME
        ("serial", "<u4"),  # rises with arrival, and is never used twice in one log
    ]
)
pack_record = struct.Struct("<IHHdqI").pack
NO_TIME = -(2**63)

Records = NDArray[Any]


def unpack(log: bytes | None) -> Records:
    if not log:
        return np.empty(0, RECORD)
    version, count, _, _ = HEADER.unpack_from(log)
    if version != LOG_VERSION:
        raise Misconfigured(f"a user's log has format {version}, which only a later release of recsys can read")
    return np.frombuffer(log, RECORD, count, HEADER.size)


def join(parts: Iterable[Records]) -> Records:
    return np.frombuffer(b"".join(part.data for part in parts), RECORD)  # much quicker than numpy's own, for records


def deeds(records: Records) -> list[bytes]:
    """What each says, without when."""
    packed, size = records.tobytes(), RECORD.fields["time"][1]  # type: ignore[index]
    return [packed[at : at + size] for at in range(0, len(packed), RECORD.itemsize)]


def revision(log: bytes | None) -> bytes:
    """Differs after any change: adding raises the serial, removing lowers the count, and erasure changes the name."""
    return (log or b"")[: HEADER.size]


def name(log: bytes | None) -> bytes:
    return (log or b"")[HEADER.size - 8 : HEADER.size]


def as_feedback(records: Records) -> Feedback:
    moments = records["time"].copy()  # aligned, which makes arithmetic much quicker
    times = moments / 1e6
    times[moments == NO_TIME] = np.nan
    return Feedback(records["item"].astype(np.int32), records["kind"].copy(), records["value"].copy(), times)
