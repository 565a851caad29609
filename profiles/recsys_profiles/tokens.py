"""Secrets that each belong to one user, of which only the digests are kept.

A secret starts with its kind, so one kind never passes for another, and names its user's shard, where it is kept so
that erasure takes it too. A shard remembers the digests that have left it: so no restore brings back one that was
revoked, and one that has moved to a user of another shard is still found.
"""

import hashlib
import re
import secrets
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import orjson

from recsys_profiles import keys
from recsys_profiles.connection import Connection, Script
from recsys_profiles.fields import Fields, decode_fields

TOKEN, FEED, INBOX = "token", "feed", "inbox"

_REMEMBERED = 10_000
_SET = Script.named("set_token")
_END = Script.named("end_token", frees_memory=True)


@dataclass(frozen=True)
class Token:
    user: str
    digest: str
    details: dict[str, Any]

    @property
    def handle(self) -> str:
        """Leads to the token, but is no secret, and doesn't tell who the user is."""
        return f"{keys.shard_of(self.user)}.{self.digest}"


class Ending(NamedTuple):
    shard: int
    digest: str
    moved_to: int | None  # a shard, or None if it was revoked


class Tokens:
    def __init__(self, redis: Connection) -> None:
        self._redis = redis
        self._last_owners: dict[str, str] = {}  # by handle: only a guess at where to look, which spares a round trip

    def create(self, user: str, kind: str, details: Fields) -> tuple[str, Token]:
        secret = f"{kind}_{keys.shard_of(user)}_{secrets.token_urlsafe(32)}"
        self._set(token := Token(user, _digest(secret), {"kind": kind, **details}))
        return secret, token

    def restore(self, token: Token) -> None:
        """One that is here already, or has ended here, stays as it is."""
        self._set(token, "only if never met")

    def amend(self, token: Token) -> None:
        """Store new details, unless the token has been revoked."""
        self._set(token, "only if known")

    def revoke(self, token: Token) -> None:
        self._end(token.user, token.digest, None)

    def move(self, token: Token, heir: str) -> None:
        """Its secret and its handle lead to `heir` from now on. It can be repeated."""
        self._set(replace(token, user=heir))
        self._end(token.user, token.digest, keys.shard_of(heir))

    def endings(self) -> Iterator[Ending]:
        for shard in range(keys.SHARDS):
            ended = self._redis.call("HGETALL", keys.in_shard(shard, "ended-tokens"))
            for digest, moved_to in sorted(zip(ended[::2], ended[1::2], strict=True)):
                yield Ending(shard, digest.decode(), int(moved_to) if moved_to else None)

    def restore_endings(self, endings: Sequence[Ending]) -> None:
        owners = self._redis.send([("HGET", keys.in_shard(one.shard, "token-owners"), one.digest) for one in endings])
        for ending, user in zip(endings, owners, strict=True):
            if user:
                self._end(user.decode(), ending.digest, ending.moved_to)
        self._redis.send(
            [("HSETNX", keys.in_shard(one.shard, "ended-tokens"), one.digest, _mark(one.moved_to)) for one in endings]
        )

    def of(self, users: list[str]) -> list[dict[str, Any]]:
        """Each user's tokens: their details by digest."""
        return list(map(decode_fields, self._redis.send([("HGETALL", keys.of_user(user, "tokens")) for user in users])))

    def of_kind(self, user: str, kind: str) -> list[Token]:
        tokens = (Token(user, *pair) for pair in self.of([user])[0].items() if pair[1]["kind"] == kind)
        return sorted(tokens, key=lambda token: token.details["created"])

    def owner(self, secret: str, kind: str) -> str | None:
        return self._owner(_handle(secret, kind))

    def find(self, secret: str, kind: str) -> Token | None:
        return self.by_handle(_handle(secret, kind))

    def by_handle(self, handle: str) -> Token | None:
        if token := self._held_by(self._last_owners.get(handle), handle):
            return token
        if token := self._held_by(self._owner(handle), handle):
            if len(self._last_owners) >= _REMEMBERED:
                self._last_owners.clear()
            self._last_owners[handle] = token.user
        return token

    def _held_by(self, user: str | None, handle: str) -> Token | None:
        """The shard must name them too: a move that was cut short leaves the details with the last owner."""
        if not user:
            return None
        digest, tables = handle.partition(".")[2], (keys.beside(user, "token-owners"), keys.of_user(user, "tokens"))
        owner, details = self._redis.send([("HGET", table, digest) for table in tables])
        return Token(user, digest, orjson.loads(details)) if details and owner == user.encode() else None

    def _owner(self, handle: str) -> str | None:
        if not (match := re.fullmatch(r"([0-9]{1,3})\.([0-9a-f]{64})", handle)):
            return None
        shard, tried = int(match[1]), set()
        while shard not in tried:
            tried.add(shard)
            if user := self._redis.call("HGET", keys.in_shard(shard, "token-owners"), match[2]):
                return str(user.decode())
            shard = int(self._redis.call("HGET", keys.in_shard(shard, "ended-tokens"), match[2]) or shard)
        return None

    def _set(self, token: Token, *condition: str) -> None:
        self._redis.call(*_SET(_keys(token.user), token.user, token.digest, orjson.dumps(token.details), *condition))

    def _end(self, user: str, digest: str, moved_to: int | None) -> None:
        self._redis.call(*_END(_keys(user), user, digest, _mark(moved_to)))


def _keys(user: str) -> list[str]:
    shared = [keys.beside(user, name) for name in ("users", "token-owners", "ended-tokens")]
    return [*shared, keys.of_user(user, "tokens")]


def _mark(moved_to: int | None) -> str:
    return "" if moved_to is None else str(moved_to)


def _handle(secret: str, kind: str) -> str:
    match = re.fullmatch(rf"{kind}_([0-9]+)_[\w-]{{43}}", secret, re.ASCII)
    return f"{match[1]}.{_digest(secret)}" if match else ""


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()
