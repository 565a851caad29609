"""Every key's name. docs/storage.md says what each holds.

Keys that one script touches share a hash tag, and so a Redis Cluster slot. The tag comes before any text of a user's,
and Redis reads only the first tag in a key, so braces in an id are harmless.
"""

import zlib
from collections.abc import Sequence

SHARDS = 128
"""Users are spread over this many tags. It is part of the stored format."""

_SHARED = "recsys:{shared}:"

HEAD = _SHARED + "head"
ITEM_NUMBERS = _SHARED + "item-numbers"
ITEM_IDS = _SHARED + "item-ids"
ITEM_CHANGES = _SHARED + "item-changes"
EVENT_NUMBERS = _SHARED + "event-numbers"
EVENT_NAMES = _SHARED + "event-names"
JOBS = _SHARED + "jobs"
TRAINING = _SHARED + "training"
SOURCES = _SHARED + "sources"
UNPOLLED = _SHARED + "unpolled"
ARTICLE_KEYS = _SHARED + "article-keys"
ALERTS = _SHARED + "alerts"
ALERT_QUERIES = _SHARED + "alert-queries"
ALERT_INTERESTS = _SHARED + "alert-interests"
ALERT_CHANGES = _SHARED + "alert-changes"
ROUTING = _SHARED + "routing"
ROUTING_OUT = _SHARED + "routing-out"
ERASURES = _SHARED + "erasures"
ALERTED = _SHARED + "alerted"
CHANNEL_OWNERS = _SHARED + "channel-owners"
FAILING_CHANNELS = _SHARED + "failing-channels"

USER_PARTS = (
    "tokens",
    "log",
    "notes",
    "ids",
    "profile",
    "topics",
    "inbox",
    "inbox-order",
    "unread",
    "matches",
    "channels",
    "shown",
)
"""Every key that a user has. Erasure deletes them all."""


def item(item_id: str) -> str:
    return f"{_SHARED}item:{item_id}"


def source(source_id: str) -> str:
    return f"{_SHARED}source:{source_id}"


def subscribers(source_id: str) -> str:
    return f"{_SHARED}subscribers:{source_id}"


def articles(source_id: str) -> str:
    return f"{_SHARED}articles:{source_id}"


def alerts_of(user: str) -> str:
    return f"{_SHARED}alerts-of:{user}"


def agenda(name: str) -> str:
    return f"{_SHARED}agenda:{name}"


def lease(name: str) -> str:
    return f"{_SHARED}lease:{name}"


def heartbeat(role: str) -> str:
    return f"{_SHARED}heartbeat:{role}"


def list_counts(day: int) -> str:
    return f"{_SHARED}list-counts:{day}"


def clicked_lists(day: int) -> str:
    return f"{_SHARED}clicked-lists:{day}"


def quota(name: str) -> str:
    return f"{_SHARED}quota:{name}"


def receipt(name: str) -> str:
    return f"{_SHARED}receipt:{name}"


def shard_of(user: str) -> int:
    return zlib.crc32(user.encode()) % SHARDS


def in_shard(shard: int, name: str) -> str:
    return f"recsys:{{{shard}}}:{name}"


def beside(user: str, name: str) -> str:
    """A key that the user shares with the others in their shard."""
    return in_shard(shard_of(user), name)


def of_user(user: str, part: str) -> str:
    return own_keys(shard_of(user), user, (part,))[0]


def own_keys(shard: int, user: str, parts: Sequence[str]) -> list[str]:
    """Several at once, for a user whose shard is known."""
    return [f"{_SHARD_STARTS[shard]}{part}:{user}" for part in parts]


_SHARD_STARTS = [in_shard(shard, "") for shard in range(SHARDS)]
