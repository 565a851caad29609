"""One input in one store, with the service and the peers, each started when a section first needs it."""

import contextlib
from functools import cached_property

import recsys
from benchmarks.harness import Client, opened, serving, timed
from benchmarks.peers import collaborative, text
from benchmarks.peers.hosting import hosted
from benchmarks.peers.plain_redis import PlainRedis
from benchmarks.speed.table import report
from benchmarks.speed.turns import Calls
from tests.support import Recsys


class Stage:
    def __init__(self, given, folder, stack, opensearch):
        self.input, self.opensearch, self.stack = given, opensearch, stack
        self.recsys = Recsys(folder, user_calls_per_minute=10**6)
        self.service = stack.enter_context(opened(self.recsys))
        self.redis = stack.enter_context(PlainRedis(self.recsys))
        self._running, self._is_serving = stack.enter_context(contextlib.ExitStack()), False
        self.first_training = None

    def report(self, what, interface, *figures, **options):
        report(what, interface, self.input.label, *figures, **options)

    @cached_property
    def peers(self):
        return self.stack.enter_context(hosted((text if self.input.is_news else collaborative).PEERS, self.input))

    @cached_property
    def fitted(self):
        """The library's engine, and the seconds that it took."""
        return timed(recsys.fit, *self.input.frames())

    def client(self):
        """Starts the service, unless it is running."""
        if not self._is_serving:
            self._running.enter_context(serving(self.recsys))
            self._is_serving = True
        return Client(self.recsys.port)

    def stop_serving(self):
        self._running.close()
        self._is_serving = False

    def http_calls(self, method, route, cases, body=lambda case: None):
        client = self.client()
        return Calls(lambda case: client.send(method, route(case), body(case)), cases)

    @property
    def under_a_read(self):
        return self.redis.read(), self.peers.empty_reply()
