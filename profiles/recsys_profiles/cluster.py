"""Sending each command to the node of a Redis Cluster that has its slot.

redis-py's cluster client would parse the replies its own way, and run a batch's commands in no fixed order.
"""

import contextlib
import threading
import time
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import redis
from redis.crc import REDIS_CLUSTER_HASH_SLOTS, key_slot
from redis.exceptions import AskError, MovedError, TryAgainError

from recsys_profiles.attempts import is_hurried
from recsys_profiles.server import Address, Command, Server

_REDIRECTIONS = 5
_MOVING_SECONDS = 2
_ELSEWHERE = (AskError, TryAgainError)  # a MovedError is an AskError too


class Cluster:
    def __init__(self, url: str, seed: Server) -> None:
        self._url, self._seed, self._lock = url, seed, threading.Lock()
        self._nodes: dict[Address, Server] = {}
        self._owners = [seed] * REDIS_CLUSTER_HASH_SLOTS
        self._read_map()

    def primaries(self) -> list[Server]:
        self._read_map()
        return list(dict.fromkeys(self._owners))

    def owner(self, command: Command) -> Server:
        return self._owners[_slot(command)]

    def send(self, commands: Sequence[Command]) -> list[Any]:
        """Each node gets its commands in order, and the last command runs after all the others."""
        places = defaultdict(list)
        for place, command in enumerate(commands):
            places[self.owner(command)].append(place)
        replies: list[Any] = [None] * len(commands)
        try:
            for node, own in sorted(places.items(), key=lambda pair: pair[1][-1]):
                for place, reply in zip(own, node.send([commands[place] for place in own]), strict=True):
                    replies[place] = reply
            first = next((place for place, reply in enumerate(replies) if isinstance(reply, _ELSEWHERE)), len(replies))
            for place in range(first, len(replies)):
                if isinstance(replies[place], _ELSEWHERE) or place == len(replies) - 1:
                    replies[place] = self._follow(commands[place])
        except (redis.ConnectionError, redis.TimeoutError):
            self._read_map()  # a replica may have taken over, for the next call
            raise
        return replies

    def close(self) -> None:
        for node in self._nodes.values():
            node.close()

    def _follow(self, command: Command) -> Any:
        """While a slot is moving, a command on several of its keys may have to wait for the end of the move."""
        deadline = time.monotonic() + (0 if is_hurried() else _MOVING_SECONDS)
        while isinstance(reply := self._redirected(command), TryAgainError) and time.monotonic() < deadline:
            time.sleep(0.02)
        return reply

    def _redirected(self, command: Command) -> Any:
        (reply,) = self.owner(command).send([command])
        for _ in range(_REDIRECTIONS):
            if isinstance(reply, MovedError):
                self._owners[reply.slot_id] = node = self._node(reply.host, reply.port)
                (reply,) = node.send([command])
            elif isinstance(reply, AskError):  # the slot is on its way there
                _, reply = self._node(reply.host, reply.port).send([("ASKING",), command])
        return reply

    def _read_map(self) -> None:
        for asked in (self._seed, *self._nodes.values()):
            with contextlib.suppress(redis.ConnectionError, redis.TimeoutError):
                (ranges,) = asked.send([("CLUSTER", "SLOTS")])
                for first, last, primary, *replicas in () if isinstance(ranges, Exception) else ranges:
                    nodes = [self._node((host or b"").decode(), port) for host, port, *_ in (primary, *replicas)]
                    self._owners[first : last + 1] = nodes[:1] * (last - first + 1)
                return

    def _node(self, host: str, port: int) -> Server:
        with self._lock:
            if (address := (host or self._seed.host, port)) not in self._nodes:
                self._nodes = self._nodes | {address: Server(self._url, address)}
            return self._nodes[address]


def _slot(command: Command) -> int:
    key = command[3 if command[0] == "EVALSHA" else 1]
    return key_slot(key if isinstance(key, bytes) else str(key).encode())
