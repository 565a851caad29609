"""OpenSearch, with one shard, no replica, and an index of its own for each use."""

import contextlib
import secrets
import time
from itertools import cycle
from urllib.parse import urlsplit

import orjson

from benchmarks.harness import Client, batched

_MOST_MATCHES, _WARMING_SECONDS = 20_000, 10
_FIELDS = {"title": {"type": "text"}, "text": {"type": "text"}, "tags": {"type": "keyword"}}


class OpenSearch:
    def __init__(self, url):
        parts = urlsplit(url)
        self._client = Client(parts.port or 9200, parts.hostname)
        self.version = self.call("GET", "/")["version"]["number"]

    def call(self, method, route, body=None):
        return orjson.loads(self._client.send(method, route, body, {"Content-Type": "application/json"}))

    @contextlib.contextmanager
    def index(self, *, for_excerpts=False):
        name = f"/recsys-benchmark-{secrets.token_hex(4)}"
        settings = {"number_of_replicas": 0, "max_result_window": _MOST_MATCHES, "refresh_interval": -1}
        fields = _FIELDS | {"query": {"type": "percolator"}}
        if for_excerpts:  # or it would analyse each hit's text again
            fields["text"] = {"type": "text", "index_options": "offsets"}
        self.call("PUT", name, {"settings": settings, "mappings": {"dynamic": False, "properties": fields}})
        try:
            yield Index(lambda route, body=None: self.call("POST", name + route, body))
        finally:
            self.call("DELETE", name)


class Index:
    def __init__(self, post):
        self._post = post

    def add(self, documents):
        """Returns once they can be found."""
        for batch in batched(documents, 5000):
            lines = (line for document in batch for line in ({"index": {"_id": document["id"]}}, document))
            assert not self._post("/_bulk?filter_path=errors", b"\n".join(map(orjson.dumps, lines)) + b"\n")["errors"]
        self._post("/_refresh")

    def add_queries(self, queries):
        self.add([{"id": number, "query": _parsed(query, ["text"])} for number, query in queries.items()])

    def merge(self):
        self._post("/_forcemerge?max_num_segments=1")
        self._post("/_refresh")

    def search(self, query):
        """Ten titles, each with an excerpt, as recsys gives."""
        excerpt = {"fields": {"text": {"number_of_fragments": 1}}}
        body = {"query": _parsed(query, ["title", "text"]), "_source": ["title"], "highlight": excerpt}
        return self._post("/_search", body | {"track_total_hits": False})

    def percolate(self, items):
        """Pairs of an item and an alert. Nothing is scored, which is its quickest way."""
        matching = {"percolate": {"field": "query", "documents": [{"text": item["text"]} for item in items]}}
        body = {"query": {"constant_score": {"filter": matching}}, "size": _MOST_MATCHES, "_source": False}
        hits = self._post("/_search", body)["hits"]["hits"]
        return {(items[slot]["id"], hit["_id"]) for hit in hits for slot in hit["fields"]["_percolator_document_slot"]}

    def percolate_in(self, size, items):
        return [self.percolate(batch) for batch in batched(items, size)]


def warm_up(work, cases):
    """Java compiles what it runs often."""
    deadline, cases = time.monotonic() + _WARMING_SECONDS, cycle(cases)
    while time.monotonic() < deadline:
        work(next(cases))


def _parsed(query, fields):
    return {"query_string": {"query": query, "fields": fields}}
