"""A list's cursor holds the items of all earlier pages, so that no page repeats one, whatever changes in between."""

import base64
import operator
import struct
import zlib
from collections.abc import Sequence

import numpy as np

from recsys.arrays import Ints
from recsys.errors import InvalidInput

MAX_DEPTH = 10_000
"""A list ends after this many items, which keeps its cursor short enough for a URL."""


def encode_cursor(shown: Sequence[int]) -> str:
    """
    >>> decode_cursor(encode_cursor([70000, 3, 12])).tolist()
    [3, 12, 70000]
    """
    ascending = sorted(shown)
    gaps = struct.pack(f"<{len(shown)}I", *map(operator.sub, ascending, [0, *ascending]))
    # Gaps are small, so their high bytes, put side by side, compress to almost nothing.
    packer = zlib.compressobj(wbits=9, memLevel=2)
    packed = packer.compress(gaps[::4] + gaps[1::4] + gaps[2::4] + gaps[3::4]) + packer.flush()
    return base64.urlsafe_b64encode(packed).rstrip(b"=").decode()


def extend_cursor(cursor: str, item: int) -> str:
    """Far quicker than encoding it anew, but it grows faster.

    >>> decode_cursor(extend_cursor(encode_cursor([3, 12]), 7)).tolist()
    [3, 12, 7]
    """
    return f"{cursor}.{item}"


def decode_cursor(cursor: str) -> Ints:
    try:
        unpacker, (packed, *added) = zlib.decompressobj(), cursor.split(".")
        planes = unpacker.decompress(base64.urlsafe_b64decode(packed + "=="), 4 * MAX_DEPTH)
        gaps = np.frombuffer(planes, np.uint8).reshape(4, -1).T.copy().view("<u4").ravel()
        if not unpacker.eof or len(gaps) + len(added) > MAX_DEPTH:
            raise ValueError
        return np.append(gaps.cumsum(dtype=np.int64), np.array(list(map(int, added)), np.uint32))
    except (ValueError, OverflowError, zlib.error):
        raise InvalidInput("this is not a cursor from an earlier page of a list", field="cursor") from None
