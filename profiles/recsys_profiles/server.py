"""One Redis server, and exchanging commands for replies with it."""

from collections.abc import Callable, Sequence
from typing import Any

import hiredis
import redis
from redis.backoff import NoBackoff
from redis.connection import parse_url
from redis.retry import Retry

from recsys.errors import Misconfigured
from recsys_profiles.attempts import is_hurried

Argument = bytes | str | int | float
Command = Sequence[Argument]
Address = tuple[str, int]

SCRIPTS: dict[Argument, str] = {}
"""Each script's source by its digest."""

_CONNECT_SECONDS = 1
_REPLY_SECONDS = 4
_HURRIED_SECONDS = 0.05
_pack: Callable[[Command], bytes] = hiredis.pack_command  # type: ignore[assignment]


class Server:
    """The one at the URL, or another node of its cluster, with the same password and TLS."""

    def __init__(self, url: str, address: Address | None = None) -> None:
        try:
            given = parse_url(url) | (dict(zip(("host", "port"), address, strict=True)) if address else {})  # type: ignore[no-untyped-call]
        except ValueError as error:
            raise Misconfigured(f"RECSYS_REDIS_URL can't be read: {error}") from None
        self.host = str(given.get("host", "localhost"))
        self._pool = _open_pool(given, _CONNECT_SECONDS, _REPLY_SECONDS)
        self._hurried_pool = _open_pool(given, _HURRIED_SECONDS, _HURRIED_SECONDS)
        self._hurried_links: list[Any] = []

    def send(self, commands: Sequence[Command]) -> list[Any]:
        """A command's refusal is returned in the place of its reply."""
        try:
            replies = self._exchange(commands)
        except redis.ConnectionError:  # an idle connection may have been dropped unnoticed
            replies = self._exchange(commands)
        for place, reply in enumerate(replies):
            if isinstance(reply, redis.exceptions.NoScriptError):
                (loaded,) = self._exchange([("SCRIPT", "LOAD", SCRIPTS[commands[place][1]])])
                if isinstance(loaded, Exception):
                    raise loaded
                start = place - (place > 0 and commands[place - 1] == ("ASKING",))
                return replies[:start] + self.send(commands[start:])  # what follows a script may rely on it
        return replies

    def close(self) -> None:
        self._pool.disconnect()
        self._hurried_pool.disconnect()

    def _exchange(self, commands: Sequence[Command]) -> list[Any]:
        if is_hurried():
            # Few hurried calls run at once, so their links are kept at hand: the pool's bookkeeping costs half a call.
            link, give_back = self._hurried_link(), self._hurried_links.append
        else:
            link, give_back = self._pool.get_connection(), self._pool.release
        try:
            return _converse(link, commands)
        except BaseException:
            link.disconnect()  # unread replies must not reach the next caller
            raise
        finally:
            give_back(link)

    def _hurried_link(self) -> Any:
        try:
            return self._hurried_links.pop()
        except IndexError:
            return self._hurried_pool.get_connection()


def _converse(link: Any, commands: Sequence[Command]) -> list[Any]:
    """redis-py's Pipeline does the same, at a cost above that of the round trip itself."""
    link.send_packed_command([b"".join(map(_pack, map(tuple, commands)))])
    replies = []
    for _ in commands:
        try:
            replies.append(link.read_response())
        except redis.ResponseError as error:
            replies.append(error)
    return replies


def _open_pool(given: dict[str, Any], connect_seconds: float, reply_seconds: float) -> Any:
    waits = {"timeout": reply_seconds, "socket_timeout": reply_seconds, "socket_connect_timeout": connect_seconds}
    settings = {"max_connections": 64, "retry": Retry(NoBackoff(), 0)} | waits | given | {"protocol": 2}
    return redis.BlockingConnectionPool(**settings)  # type: ignore[no-untyped-call]
