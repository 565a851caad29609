"""Kills each process of a busy `recsys serve`, then checks that nothing was lost or doubled.

python -m benchmarks.faults [ROUNDS] [SEED]
"""

import contextlib
import csv
import itertools
import json
import random
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import psutil

from benchmarks.harness import duration, row
from recsys.errors import Unavailable
from recsys_profiles.embedded import EmbeddedRedis
from recsys_profiles.store import Store
from tests.publisher import Publisher
from tests.support import KEY, Recsys, two_tastes, wait_for

VICTIMS = ("Redis", "api", "worker", "trainer", "import", "supervisor", "all")
READERS = ("ann", "bob", "cy")
PATIENCE_SECONDS = 240


class Site:
    """The service, its clients, and all that they have been told is stored."""

    def __init__(self, folder, receiver):
        self.recsys = Recsys(folder, allowed_hosts="127.0.0.1", train_seconds=0, rating_scale="1..5")
        self.folder, self.receiver, self.stopping = folder, receiver, threading.Event()
        self.store = Store(EmbeddedRedis(folder / "data").url)
        self.feedback, self.articles, self.jobs = [], [], set()
        self.output, self.importer = (folder / "output").open("a"), None
        self.imports_wanted = threading.Semaphore(0)

    def launch(self, *arguments):
        command = self.recsys.command(*arguments)
        return subprocess.Popen(command, env=self.recsys.env, stdout=self.output, stderr=self.output)

    def serve(self):
        self.recsys.process = self.launch("serve", "--port", self.recsys.port)

    def call(self, method, route, body=None):
        """Sent again until it is acknowledged, as a client should. The only refusal allowed is a 503."""

        def attempt():
            reply = self.recsys.api.http.request(
                method, "/v1" + route, json=body, headers={"Authorization": f"Bearer {KEY}"}
            )
            assert reply.is_success or reply.status_code == 503, (route, reply.status_code, reply.text)
            return reply.is_success and reply

        return wait_for(attempt, PATIENCE_SECONDS).json()

    def stock(self):
        items, ratings = two_tastes()
        self.call("POST", "/items", items)
        self.send_feedback(ratings)
        for reader in READERS:
            self.call("PUT", f"/users/{reader}/alerts/comets", {"query": "comet"})
            self.call("POST", f"/users/{reader}/channels", {"kind": "webhook", "url": self.receiver.put(f"/{reader}")})

    def send_feedback(self, rows):
        self.call("POST", "/feedback", rows)
        self.feedback += rows

    def publish(self, article):
        self.call("POST", "/items", {"id": article, "title": f"A comet called {article}"})
        self.articles.append(article)

    def train(self):
        self.jobs.add(job := self.call("POST", "/train")["job"])
        wait_for(lambda: self.call("GET", f"/jobs/{job}")["finished"], PATIENCE_SECONDS)

    def write(self, rng):
        for number in self.rounds(0.1):
            events = [_event(rng, "shopper") | {"id": f"{number}.{part}"} for part in range(5)]
            self.send_feedback([*events, {"user": f"rater{number // 30}", "item": f"space{number % 30}", "rating": 4}])
            assert self.call("GET", f"/users/{events[0]['user']}/recommendations?seen=include")["items"]
            if number % 5 == 0:
                self.publish(f"article{number}")

    def import_files(self, rng):
        """Events with no id, many of them alike. An import that fails is run again."""
        for number in self.rounds(0.1):
            if not self.imports_wanted.acquire(blocking=False):
                continue
            rows = [_event(rng, f"file{number}-") for _ in range(2000)]
            with (file := self.folder / "events.csv").open("w") as output:
                table = csv.DictWriter(output, rows[0])
                table.writeheader()
                table.writerows(rows)
            wait_for(lambda file=file: self._import(file), PATIENCE_SECONDS)
            self.feedback += rows

    def _import(self, file):
        self.importer = self.launch("import", "feedback", file)
        return self.importer.wait() == 0

    def keep_training(self):
        for _ in self.rounds(1):
            self.train()

    def rounds(self, pause):
        return itertools.takewhile(lambda _: not self.stopping.wait(pause), itertools.count())

    def deliveries(self):
        """For each reader and article, the id of every message that has come."""
        ids = defaultdict(list)
        for path, headers, body in list(self.receiver.requests):
            with contextlib.suppress(ValueError):  # its sender was killed before the body was out
                ids[path[1:], json.loads(body)["data"]["item"]["id"]].append(headers["webhook-id"])
        return ids

    def start_import(self):
        """Returns once the import has read its file, and is about to write."""
        before = self.recsys.output().count("Took user from")
        self.imports_wanted.release()
        wait_for(lambda: self.recsys.output().count("Took user from") > before, PATIENCE_SECONDS)

    def processes(self, victim):
        if victim == "import":
            return [self.importer] if self.importer and self.importer.poll() is None else []
        if victim == "supervisor":
            return [self.recsys.process]
        if victim == "all":
            parts = [self.processes(part) for part in ("supervisor", "Redis", "import")]
            return [*itertools.chain(*parts), *self.recsys.family()]
        with contextlib.suppress(psutil.NoSuchProcess, Unavailable):
            if victim == "Redis":  # any of the processes may have started it
                return [psutil.Process(int(self.store.server_infos()[0]["process_id"]))]
            if victim != "trainer" or self.store.jobs.state().running:
                names = {victim, f"recsys_workers.{victim}"}
                return [process for process in self.recsys.family() if names & set(process.cmdline())]
        return []


def _event(rng, prefix):
    return {"user": f"{prefix}{rng.randrange(200)}", "item": f"space{rng.randrange(30)}", "event": "click"}


def strike(site, victim, probe):
    """Returns the seconds until a write is taken, until it reaches every webhook, and until all else works too."""
    while not (processes := site.processes(victim)):
        site.start_import()  # the last one, or the training, had ended too soon
    started, now = time.monotonic(), time.time()
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()
    if victim in ("supervisor", "all"):
        site.recsys.process.wait()
        site.serve()  # as systemd or Docker would, but only once
    site.publish(probe)
    written = time.monotonic()
    for role in ("worker", "scheduler"):
        site.store.fall_silent(role)  # so that only a new heartbeat counts
    wait_for(lambda: site.deliveries().keys() >= {(reader, probe) for reader in READERS}, PATIENCE_SECONDS)
    delivered = time.monotonic()
    wait_for(lambda: site.store.jobs.state().last_success.finished > now, PATIENCE_SECONDS)
    wait_for(lambda: all(map(site.call("GET", "/status").get, ("worker", "scheduler"))), PATIENCE_SECONDS)
    assert site.recsys.process.poll() is None
    return written - started, delivered - started, time.monotonic() - started


def audit(site):
    """Each count of things gone wrong."""
    owed = {(reader, article) for reader in READERS for article in site.articles}
    with contextlib.suppress(TimeoutError):
        wait_for(lambda: site.deliveries().keys() >= owed, PATIENCE_SECONDS)
    site.recsys.run("export", export := site.folder / "export")
    with (export / "feedback.csv").open(encoding="utf-8-sig") as file:
        stored = Counter((one["user"], one["item"], one["id"]) for one in csv.DictReader(file))
    sent = Counter((one["user"], one["item"], one.get("id", "")) for one in site.feedback)
    items, entries = (
        list(map(json.loads, (export / name).read_text().splitlines())) for name in ("items.jsonl", "inboxes.jsonl")
    )
    inboxes, messages = Counter((one["user"], one["item"]) for one in entries), site.deliveries()
    matches = sum(count for count, _ in site.store.inboxes.matches([(reader, "comets") for reader in READERS]))
    repeats = sum(len(ids) - 1 for ids in messages.values())
    print(f"\n{sent.total():,} ratings and events, {len(site.articles):,} articles, {len(site.jobs)} trainings,")
    print(f"{len(owed):,} matches, and {repeats} webhooks repeated with the same id.\n")
    return {
        "feedback lost": (sent - stored).total(),
        "feedback doubled": (stored - sent).total(),
        "feedback miscounted": abs(site.call("GET", "/status")["feedback"] - sent.total()),
        "articles lost": len(set(site.articles) - {item["id"] for item in items if "title" in item}),
        "matches lost": len(owed - inboxes.keys()),
        "matches doubled": (inboxes - Counter(owed)).total() + max(matches - len(owed), 0),
        "webhooks lost": len(owed - messages.keys()),
        "webhooks repeated with another id": sum(len(set(ids)) - 1 for ids in messages.values()),
        "trainings failed": sum(job.state == "failed" for job in site.store.jobs.recent()),
    }


def run(site, rounds, seed):
    rng, times = random.Random(seed), defaultdict(list)
    site.stock()
    site.train()
    with ThreadPoolExecutor() as pool:
        clients = [pool.submit(work, random.Random(rng.random())) for work in (site.write, site.import_files)]
        clients.append(pool.submit(site.keep_training))
        try:
            for number, victim in enumerate(VICTIMS * rounds):
                time.sleep(rng.uniform(0, 2))
                site.start_import()
                time.sleep(rng.uniform(0, 0.05))
                times[victim].append(strike(site, victim, f"probe{number}"))
                print(victim, *map(duration, times[victim][-1]), sep="\t", file=sys.stderr)
        finally:
            site.stopping.set()
            for client in clients:
                client.result()
    row("killed", "times", "a write is taken", "it reaches the webhooks", "a training is published")
    row(*["---"] * 5)
    for victim, own in times.items():
        spans = (f"{statistics.median(one):.1f} s ({max(one):.1f})" for one in zip(*own, strict=True))
        row(victim, len(own), *spans)
    return audit(site)


def main(rounds=3, seed=0):
    with tempfile.TemporaryDirectory() as folder, Publisher() as receiver:
        site = Site(Path(folder), receiver)
        site.serve()
        try:
            wrong = run(site, rounds, seed)
        except (AssertionError, TimeoutError, httpx.HTTPError):
            print(site.recsys.output()[-20_000:], file=sys.stderr)
            raise
        finally:
            site.recsys.process.terminate()
            site.recsys.process.wait()
    for what, count in wrong.items():
        print(f"{what}: {count}")
    if any(wrong.values()):
        sys.exit("Not every fault was survived.")
    print(f"All {rounds * len(VICTIMS)} faults were survived.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
