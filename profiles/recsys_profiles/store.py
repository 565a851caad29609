"""The store as a whole: opening it, and what belongs to no user or item."""

import secrets
import time

import orjson

from recsys.errors import Misconfigured
from recsys.scale import Scale
from recsys_profiles import keys
from recsys_profiles.agenda import Agenda
from recsys_profiles.alerts import Alerts
from recsys_profiles.article_keys import ArticleKeys
from recsys_profiles.channels import Channels
from recsys_profiles.connection import Connection, Refused
from recsys_profiles.feedback import FeedbackLogs
from recsys_profiles.head import FORMAT, READ_HEAD, Head
from recsys_profiles.impressions import Impressions
from recsys_profiles.inboxes import Inboxes
from recsys_profiles.items import Items
from recsys_profiles.jobs import Jobs
from recsys_profiles.leases import Lease
from recsys_profiles.sources import Sources
from recsys_profiles.tokens import Tokens
from recsys_profiles.users import Users

OLDEST_SERVER = 7
_WRITING = ("aof_rewrite_in_progress", "aof_rewrite_scheduled", "rdb_bgsave_in_progress")


class Store:
    """Connects on first use, so that a process can start while Redis is down."""

    def __init__(self, url: str) -> None:
        self._redis = Connection(url)
        self.items = Items(self._redis)
        self.feedback = FeedbackLogs(self._redis)
        self.users = Users(self._redis, self.feedback)
        self.impressions = Impressions(self._redis)
        self.tokens = Tokens(self._redis)
        self.jobs = Jobs(self._redis)
        self.sources = Sources(self._redis)
        self.alerts = Alerts(self._redis)
        self.inboxes = Inboxes(self._redis)
        self.article_keys = ArticleKeys(self._redis)
        self.channels = Channels(self._redis)

    def open(self) -> Head:
        """Make sure that the server keeps what it is given, and mark a new store with its format."""
        self._check_server()
        if self.head().store is None:
            self._redis.send(
                [
                    ("HSETNX", keys.HEAD, "format", FORMAT),
                    ("HSETNX", keys.HEAD, "store", orjson.dumps(secrets.token_hex(8))),
                ]
            )
        return self.head()

    def close(self) -> None:
        self._redis.close()

    def agenda(self, name: str) -> Agenda:
        return Agenda(self._redis, name)

    def lease(self, name: str) -> Lease:
        return Lease(self._redis, name)

    def head(self) -> Head:
        return Head.parse(self._redis.call(*READ_HEAD), self._redis)

    def set_scale(self, scale: Scale, *, replace: bool = False) -> Scale:
        """Returns the scale that holds now, which without `replace` is the one that was set first."""
        self._redis.call("HSET" if replace else "HSETNX", keys.HEAD, "scale", orjson.dumps([scale.low, scale.high]))
        return self.head().scale or scale

    def beat(self, role: str, seconds: int) -> None:
        """Note that a process in this role is alive, for so long."""
        self._redis.call("SET", keys.heartbeat(role), 1, "EX", seconds)

    def is_alive(self, role: str) -> bool:
        return bool(self._redis.call("EXISTS", keys.heartbeat(role)))

    def fall_silent(self, role: str) -> None:
        self._redis.call("DEL", keys.heartbeat(role))

    @property
    def is_cluster(self) -> bool:
        return self._redis.is_cluster

    def rewrite_files(self) -> bool:
        """Have Redis write its files anew, which is the only way to get erased data out of them. Says if it did."""
        before, outcomes = self._wait_for_writers(), []  # one that is under way may have begun before the erasure
        for is_used, command, outcome in (
            (any(info["aof_enabled"] == "1" for info in before), "BGREWRITEAOF", "aof_last_bgrewrite_status"),
            (any(self._settings("save")), "BGSAVE", "rdb_last_bgsave_status"),
        ):
            if is_used:
                self._redis.ask_servers(command)
                outcomes += [(info["run_id"], info[outcome]) for info in self._wait_for_writers()]
        return set(outcomes) <= {(info["run_id"], "ok") for info in before}  # a restarted server always says ok

    def risk(self) -> str | None:
        """What a crash could lose on a server that is accepted all the same."""
        if any(info.get("aof_enabled") == "0" for info in self.server_infos()):
            return "a crash of Redis loses all since its last save: set appendonly to yes, and appendfsync to always"
        if set(self._settings("appendfsync")) - {b"always"}:
            return "a crash can lose Redis's last acknowledged writes: set appendfsync to always"
        return None

    def _wait_for_writers(self) -> list[dict[str, str]]:
        while True:
            infos = self.server_infos()
            if not any(info.get(name) == "1" for info in infos for name in _WRITING):
                return infos
            time.sleep(0.05)

    def _check_server(self) -> None:
        for info in self.server_infos():
            if int(info["redis_version"].split(".")[0]) < OLDEST_SERVER:
                raise Misconfigured(f"this is Redis {info['redis_version']}, and recsys needs {OLDEST_SERVER} or later")
            # The volatile policies spare profiles, but not receipts, leases or the lists that users were shown.
            if info.get("maxmemory", "0") != "0" and info.get("maxmemory_policy", "noeviction") != "noeviction":
                raise Misconfigured("this Redis would evict users' data when full: set maxmemory-policy to noeviction")
            if info.get("aof_enabled") == "0" and b"" in self._settings("save"):
                raise Misconfigured(
                    "this Redis keeps nothing on disk: set appendonly to yes, and appendfsync to always"
                )

    def server_infos(self) -> list[dict[str, str]]:
        replies = self._redis.ask_servers("INFO")
        return [dict(line.split(":", 1) for line in reply.decode().splitlines() if ":" in line) for reply in replies]

    def _settings(self, name: str) -> list[bytes]:
        try:
            return [value for reply in self._redis.ask_servers("CONFIG", "GET", name) for value in reply[1:]]
        except Refused:  # hosted servers forbid CONFIG
            return []
