"""Invented articles in three feeds, which the demo publishes on loopback and polls as it would any others."""

import random
import threading
import time
import tomllib
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

from recsys_service import atom
from recsys_service.alerts.saving import save_alerts
from recsys_service.alerts.specs import AlertInput
from recsys_service.articles.polling import poll_due
from recsys_service.articles.subscriptions import SubscriptionInput, subscribe
from recsys_service.callers import OPERATOR
from recsys_service.feedback import add_feedback
from recsys_service.inputs import FeedbackInput
from recsys_service.service import Service

READER = "reader"
READER_TASTE = "likes astronomy and baking, skips football and markets"
ALERTS = {"Comets": "title:comet", "Bread": "title:(sourdough OR focaccia)"}
_RATINGS = {"astronomy": (5, 5, 4), "baking": (5, 4), "football": (1, 2), "markets": (2, 1)}
_FEEDS = {"Field Notes": ("astronomy", "wildlife"), "The Long Weekend": ("baking", "football", "wildlife")}
_FEEDS |= {"Morning Ledger": ("markets", "software", "astronomy")}


def publish(service: Service, folder: Path) -> str:
    """Serve the feeds until the process ends, and return where. The port differs each time, so the sources follow."""

    class Quiet(SimpleHTTPRequestHandler):
        def log_message(self, *_: object) -> None:
            pass

    folder.mkdir(exist_ok=True)
    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(Quiet, directory=str(folder)))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    url, sources = f"http://127.0.0.1:{server.server_port}", service.store.sources
    for source, fields in zip(ids := sources.page(), sources.read(ids), strict=True):
        if (parts := urlsplit(fields["url"])).hostname == "127.0.0.1" and (folder / parts.path[1:]).is_file():
            sources.change(source, {"url": url + parts.path})
    return url


def add_reader(service: Service, folder: Path, url: str) -> None:
    """Write the feeds, and have a reader follow them and rate a few articles."""
    rng, now = random.Random(0), time.time()
    entries: dict[str, list[atom.Entry]] = {name: [] for name in _FEEDS}
    for subject, written in tomllib.loads(Path(__file__).with_name("articles.toml").read_text("utf-8")).items():
        for title, opening in written["articles"].items():
            text = f"{opening}\n\n{' '.join(rng.sample(written['background'], 4))}"
            fields = {"title": title, "text": text, "tags": [subject], "authors": [f"The {subject} desk"]}
            feed = rng.choice([name for name, subjects in _FEEDS.items() if subject in subjects])
            entries[feed].append(atom.Entry(text, now - rng.uniform(600, 2 * 86_400), fields, {}))
    wishes = []
    for number, (name, own) in enumerate(entries.items()):
        own.sort(key=lambda entry: -entry.added)
        (folder / f"{number}.xml").write_bytes(atom.write_feed(name, name, "", own))
        wishes.append(SubscriptionInput(url=f"{url}/{number}.xml", private=True))
    subscribe(service, READER, wishes, OPERATOR)
    save_alerts(service, [AlertInput(user=READER, name=name, query=query) for name, query in ALERTS.items()], OPERATOR)
    poll_due(service)
    scale = service.live.view().weighting.scale
    catalogue, rows = service.live.view().catalogue, []
    for subject, ratings in _RATINGS.items():
        items = (item for number, item in enumerate(catalogue.ids) if subject in catalogue[number].tags)
        rows += [
            FeedbackInput(user=READER, item=item, rating=scale.at((stars - 1) / 4))
            for stars, item in zip(ratings, items, strict=False)
        ]
    add_feedback(service, rows, OPERATOR)
