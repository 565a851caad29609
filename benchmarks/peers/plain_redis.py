"""Redis itself, through redis-py, on the service's own server: so its writes too are synced to disk."""

import orjson

from benchmarks.harness import batched, own_redis
from benchmarks.speed.turns import Calls

_PREFIX, _AT_ONCE = "benchmark:", 5000


class PlainRedis:
    def __init__(self, recsys):
        self._server = own_redis(recsys)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._server.close()

    def read(self):
        self._server.set(_PREFIX, bytes(2000))
        return "Redis read", Calls(self._server.get, [_PREFIX] * 500)

    def append(self, rows):
        """Each row goes at the end of its user's list, in one command for each user of a batch."""
        for batch in batched(rows, _AT_ONCE):
            by_user = {}
            for row in batch:
                by_user.setdefault(row["user"], []).append(orjson.dumps(row))
            pipeline = self._server.pipeline(transaction=False)
            for user, own in by_user.items():
                pipeline.rpush(f"{_PREFIX}user:{user}", *own)
            pipeline.execute()

    def put(self, items):
        for batch in batched(items, _AT_ONCE):
            self._server.hset(f"{_PREFIX}items", mapping={item["id"]: orjson.dumps(item) for item in batch})

    def clear(self):
        for keys in batched(self._server.keys(f"{_PREFIX}*"), _AT_ONCE):
            self._server.delete(*keys)

    def dump(self):
        for keys in batched(self._server.keys(), _AT_ONCE):
            pipeline = self._server.pipeline(transaction=False)
            for key in keys:
                pipeline.dump(key)
            pipeline.execute()

    def process_id(self):
        return self._server.info("server")["process_id"]
