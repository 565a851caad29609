"""Routing real articles against standing queries: in one call, and the whole way from POST to inbox."""

import contextlib
import random
import re
from functools import partial

import orjson

from benchmarks.harness import Client, batched, fresh_service, seconds, settle, timed, train
from benchmarks.peers.hosting import hosted
from benchmarks.peers.opensearch import warm_up
from benchmarks.peers.plain_redis import PlainRedis
from benchmarks.peers.text import ROUTED_AT_ONCE
from benchmarks.speed.inputs import read_news, vocabulary
from benchmarks.speed.lists import under_a_call
from benchmarks.speed.pages import VISITORS, time_page
from benchmarks.speed.table import Rival, beneath, report
from benchmarks.speed.turns import Calls, Combined
from recsys.content.documents import Document
from recsys.routing.index import AlertIndex
from recsys.routing.query import parse_query
from recsys_service.alerts.routing import try_routing
from recsys_service.inputs import ItemInput
from tests.support import path

ROUTED, BATCH = 1000, 100
SHAPES = ("{r}", "{a} AND {b}", "{a} AND {b} AND {c}", "({a} OR {b}) AND {c}", "{a} AND {b} AND NOT {c}", '"{a} {b}"')


def time_alerts(archive, sizes, opensearch):
    """The texts are reduced to plain words, so that both engines must find the same matches."""
    texts = [" ".join(re.findall(r"[a-z]{1,40}", article["text"].lower())) for article in read_news(archive)]
    items = [{"id": str(number), "text": text} for number, text in enumerate(texts[:ROUTED])]
    queries, saved, index = _make_queries(texts, max(sizes)), 0, AlertIndex()
    _index(AlertIndex(), {0: queries[0]})  # loads the parser and the kernels
    with fresh_service() as recsys, opensearch.index() if opensearch else contextlib.nullcontext() as percolator:
        for size in sorted(set(sizes)):
            label, new = f"{size:,} alerts", dict(enumerate(queries[saved:size], saved))
            indexing = seconds(_index, index, new)
            alerts = [{"user": number // 10, "name": number, "query": query} for number, query in new.items()]
            taken = seconds(_save, recsys, alerts)
            theirs = percolator and seconds(percolator.add_queries, new)
            rival = Rival("OpenSearch", theirs and theirs / len(new))
            with PlainRedis(recsys) as plain:
                writing = seconds(plain.append, alerts)
            under = beneath(("library call", indexing / len(new)), ("Redis writes", writing / len(new)))
            report("saving alerts, each", "HTTP", label, taken / len(new), rival, under)
            with PlainRedis(recsys) as plain, hosted([], None) as empty:
                _time_routing(recsys, label, items, index, percolator, plain, empty)
            _time_delivery(recsys, label, items)
            saved = size


def _make_queries(texts, count):
    rare = vocabulary(texts, 0.00025, max(0.001, 2 / len(texts)))
    common, rng = vocabulary(texts, 0.001, 0.05), random.Random(0)
    drawn = (dict(zip("rabc", (rng.choice(rare), *rng.sample(common, 3)), strict=True)) for _ in range(count))
    return [SHAPES[number % len(SHAPES)].format(**words) for number, words in enumerate(drawn)]


def _index(index, queries):
    index.update({number: parse_query(query).compiled() for number, query in queries.items()})


def _save(recsys, alerts):
    client = Client(recsys.port)
    for batch in batched(alerts, 5000):
        client.send("POST", "/v1/alerts", batch)
    client.send("POST", "/v1/route", {"id": "loads the index", "text": "x"})


def _route(client, items):
    return orjson.loads(client.send("POST", "/v1/route", items))["matches"]


def _time_routing(recsys, label, items, index, percolator, plain, empty):
    if percolator:
        percolator.merge()
        warm_up(percolator.percolate, [own for batch in batched(items, 10) for own in (batch[:1], batch)])
        ours = {(match["item"], match["alert"]) for match in _route(Client(recsys.port), items[:BATCH])}
        assert ours == percolator.percolate(items[:BATCH]), "recsys and OpenSearch found different matches"
    for what, size in (("routing one article", 1), (f"routing {BATCH} articles", BATCH)):
        batches, client = batched(items, size), Client(recsys.port)
        taken = Calls(partial(_route, client), batches)
        # It may be quicker in smaller calls.
        splits = {1, min(size, 10), size}
        theirs = percolator and Combined(min, [Calls(partial(percolator.percolate_in, n), batches) for n in splits])
        call = Calls(index.match, batched([Document(text=item["text"]) for item in items], size))
        report(what, "library", label, call)
        under = beneath(("library call", call), plain.read(), empty.empty_reply())
        report(what, "HTTP", label, taken, Rival("OpenSearch's percolator", theirs), under)


def _time_delivery(recsys, label, items, what="POST to inbox"):
    recsys.api.post("/items", {"id": f"warming up for {label}", "text": "x"})
    settle(recsys)
    batches, client = batched([item | {"id": f"{label} {item['id']}"} for item in items], BATCH), Client(recsys.port)
    matches, routing = timed(lambda: [_route(client, batch) for batch in batches])
    taken = seconds(lambda: ([client.send("POST", "/v1/items", batch) for batch in batches], settle(recsys)))
    with PlainRedis(recsys) as plain:
        writing = sum(seconds(plain.put, batch) for batch in batches) + sum(
            seconds(plain.append, own) for own in matches
        )
    under = beneath(("`POST /v1/route`", routing), ("Redis writes", writing))
    report(f"{what}, {len(items):,} articles", "HTTP", label, taken, under)
    report(
        f"{what}: matches for each article", "HTTP", label, sum(map(len, matches)) / len(items), unit="{:.1f}".format
    )


def time_interests(stage):
    """Each reader has an alert of weighted words, and one that follows their ratings."""
    given = stage.input
    if not given.is_news:
        return
    kinds = [{"words": query.split(" AND ")} for query in given.queries]
    alerts = [{"user": user, "name": "words"} | kind for user, kind in zip(given.users, kinds, strict=False)]
    alerts += [{"user": user, "name": "learned", "learned": True} for user in given.users]
    stage.client()
    train(stage.recsys)  # or the writes before may set one off in the midst of the timing
    _save(stage.recsys, alerts)
    settle(stage.recsys)
    items = given.new_items(3 * BATCH)
    taken = stage.http_calls("POST", lambda _: "/v1/route", batched(items, ROUTED_AT_ONCE), lambda batch: batch)
    checked = batched([ItemInput(**item) for item in items], ROUTED_AT_ONCE)
    under = under_a_call(stage, partial(try_routing, stage.service), checked)
    what = f"routing {ROUTED_AT_ONCE} articles to {len(alerts)} profiles"
    stage.report(what, "HTTP", taken, stage.peers.reply("route"), under)
    _time_delivery(stage.recsys, given.label, items, f"POST to inbox, by {len(alerts)} profiles")
    users = given.users[:VISITORS]
    time_page(stage, "the inbox", users, lambda _: "/inbox", lambda user: f"/v1{path('users', user)}/inbox?n=20")
