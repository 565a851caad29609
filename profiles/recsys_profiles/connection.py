"""The one way to Redis: send some commands, get their replies. The driver's errors end here."""

import contextlib
import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib import resources
from typing import Any

import redis

from recsys.errors import Misconfigured, Unavailable
from recsys_profiles import keys
from recsys_profiles.cluster import Cluster
from recsys_profiles.server import SCRIPTS, Server
from recsys_profiles.server import Argument as Argument
from recsys_profiles.server import Command as Command


class Refused(Unavailable):
    """Redis is there, and won't run the command."""


@dataclass(frozen=True)
class Script:
    """A Lua script from the folder `scripts`. Redis runs it in one step, and logs its effects as one transaction."""

    digest: str

    @classmethod
    def named(cls, name: str, *, frees_memory: bool = False) -> "Script":
        folder = resources.files(__package__) / "scripts"
        # With a #! line, a server at its memory limit refuses the script before it has written anything.
        source = f"#!lua{' flags=allow-oom' if frees_memory else ''}\n"
        source += (folder / "common.lua").read_text() + (folder / f"{name}.lua").read_text()
        SCRIPTS[digest := hashlib.sha1(source.encode(), usedforsecurity=False).hexdigest()] = source
        return cls(digest)

    def __call__(self, touched: Sequence[Argument], *arguments: Argument) -> Command:
        return ("EVALSHA", self.digest, len(touched), *touched, *arguments)


class Connection:
    """Safe to share between threads. Every command that the store sends can be repeated."""

    def __init__(self, url: str) -> None:
        self._url, self._server = url, Server(url)
        self._cluster: Cluster | None = None

    def call(self, *command: Argument) -> Any:
        return self.send([command])[0]

    def send(self, commands: Sequence[Command]) -> list[Any]:
        """Run commands, each on keys of one slot, in one round trip a server. The last runs after all the others."""
        if not commands:
            return []
        try:
            return _checked((self._cluster or self._server).send(commands))
        except redis.RedisError as error:
            if isinstance(error, redis.exceptions.AskError) and not self._cluster:
                with _translated():
                    self._cluster = Cluster(self._url, self._server)
                return self.send(commands)
            raise _translation(error) from error

    def ask_servers(self, *command: Argument) -> list[Any]:
        """Run a command that has no key on the server, or on every primary of its cluster."""
        with _translated():
            if not self._cluster and b"cluster_enabled:1" in _checked(self._server.send([("INFO", "cluster")]))[0]:
                self._cluster = Cluster(self._url, self._server)
            servers = self._cluster.primaries() if self._cluster else [self._server]
            return _checked([server.send([command])[0] for server in servers])

    def run_behind(self, command: Command) -> bytes:
        """Of the server that has just answered. After a restart or a failover it differs, and writes may be gone."""
        return (self._cluster.owner(command) if self._cluster else self._server).run

    @property
    def is_cluster(self) -> bool:
        return self._cluster is not None

    @cached_property
    def has_slots(self) -> bool:
        """Whether a script must keep to one slot. It is tried, as a proxy for many servers may claim to be one."""
        with _translated():
            (reply,) = self._server.send([("EVAL", "return 0", 2, *(keys.in_shard(at, "users") for at in (0, 1)))])
        return isinstance(reply, Exception)

    def close(self) -> None:
        self._server.close()
        if self._cluster:
            self._cluster.close()


def _checked(replies: list[Any]) -> list[Any]:
    for reply in replies:
        if isinstance(reply, Exception):
            raise reply
    return replies


@contextlib.contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except redis.RedisError as error:
        raise _translation(error) from error


def _translation(error: redis.RedisError) -> Exception:
    if isinstance(error, redis.AuthenticationError):
        return Misconfigured(f"Redis refuses the name or password in RECSYS_REDIS_URL: {error}")
    if isinstance(error, redis.OutOfMemoryError):
        return Refused("Redis takes no writes now: it has reached its maxmemory, or the data folder's disk is full")
    if isinstance(error, redis.ResponseError):
        return Refused(f"Redis refuses: {error}")
    return Unavailable(f"Redis can't be reached: {error}")


def read_log(connection: Connection, key: str, after: int, limit: int) -> dict[int, int]:
    """From a log of changes, the next numbers that changed after a revision, each with the revision of its change.

    A log holds only each number's newest change, so it is never longer than what it is about, and needs no trimming.
    """
    reply = connection.call("ZRANGE", key, f"({after}", "+inf", "BYSCORE", "LIMIT", 0, limit, "WITHSCORES")
    return {int(number): int(float(revision)) for number, revision in zip(reply[::2], reply[1::2], strict=True)}


def as_dict(reply: Sequence[bytes]) -> dict[str, bytes]:
    """The reply to HGETALL."""
    return {name.decode(): value for name, value in zip(reply[::2], reply[1::2], strict=True)}
