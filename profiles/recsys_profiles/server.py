"""One Redis server, and exchanging commands for replies with it."""

import re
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


def read_url(url: str, setting: str) -> dict[str, Any]:
    """redis-py looks at the options only when it makes a connection, so one is made, and never opened."""
    try:
        given: dict[str, Any] = parse_url(url)  # type: ignore[no-untyped-call]
        redis.BlockingConnectionPool(**given).make_connection()  # type: ignore[no-untyped-call]
    except (TypeError, ValueError, redis.RedisError) as error:
        hint = ". Check the option's spelling, and use rediss:// for TLS" if isinstance(error, TypeError) else ""
        raise Misconfigured(f"{setting} can't be read: {error}{hint}") from None
    return given


class Server:
    """The one at the URL, or another node of its cluster, with the same password and TLS."""

    def __init__(self, url: str, address: Address | None = None) -> None:
        given = read_url(url, "RECSYS_REDIS_URL")
        if address:
            given["host"], given["port"] = address
        self.host = str(given.get("host", "localhost"))
        self.run = b""
        """The name that the server drew at its start, as the newest connection heard it."""
        given["redis_connect_func"] = self._greet
        self._links = _Links(given, _CONNECT_SECONDS, _REPLY_SECONDS)
        self._hurried_links = _Links(given, _HURRIED_SECONDS, _HURRIED_SECONDS)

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
        self._links.close()
        self._hurried_links.close()

    def _greet(self, link: Any) -> None:
        link.on_connect()
        link.send_command("INFO", "server")
        self.run = b"".join(re.findall(rb"(?m)^run_id:(\w+)", link.read_response()))

    def _exchange(self, commands: Sequence[Command]) -> list[Any]:
        links = self._hurried_links if is_hurried() else self._links
        link = links.take()
        try:
            return _converse(link, commands)
        except BaseException:
            link.disconnect()  # unread replies must not reach the next caller
            raise
        finally:
            links.give_back(link)


class _Links:
    """A pool of connections, with a few kept at hand: its bookkeeping costs half a call."""

    def __init__(self, given: dict[str, Any], connect_seconds: float, reply_seconds: float) -> None:
        waits = {"timeout": reply_seconds, "socket_timeout": reply_seconds, "socket_connect_timeout": connect_seconds}
        settings = {"max_connections": 64, "retry": Retry(NoBackoff(), 0)} | waits | given | {"protocol": 2}
        self._pool: Any = redis.BlockingConnectionPool(**settings)  # type: ignore[no-untyped-call]
        self._at_hand: list[Any] = []
        self._most_at_hand = self._pool.max_connections // 16  # whoever waits for the pool can't get these

    def take(self) -> Any:
        try:
            return self._at_hand.pop()
        except IndexError:
            return self._pool.get_connection()

    def give_back(self, link: Any) -> None:
        (self._at_hand.append if len(self._at_hand) < self._most_at_hand else self._pool.release)(link)

    def close(self) -> None:
        self._pool.disconnect()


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
