"""Feedback and items over HTTP."""

from benchmarks.harness import batched, seconds, settle
from benchmarks.speed.lists import library_lists, new_list
from benchmarks.speed.table import Rival, beneath
from benchmarks.speed.turns import Calls, Combined

BATCH, BATCHES, NEW_ITEMS = 1000, 15, 500


def time_writes(stage):
    given, reply = stage.input, stage.peers.empty_reply()
    users, items = (
        given.feedback[name].sample(BATCH * BATCHES, with_replacement=True, seed=seed)
        for seed, name in enumerate(("user", "item"))
    )
    events = [{"user": user, "item": item, "event": "click"} for user, item in zip(users, items, strict=True)]
    single, client = batched(events[:200], 1), stage.client()
    write = "Redis write", Calls(stage.redis.append, single)

    def act_and_list(rows):
        client.send("POST", "/v1/feedback", rows)
        client.send("GET", new_list(rows[0]["user"]))

    acts = [[event | {"user": user}] for user, event in zip(given.users, events, strict=False)]
    taken = Calls(act_and_list, acts)
    replies = "2 empty replies", Combined(sum, [reply[1]] * 2)
    under = beneath(write, ("library call", library_lists(stage)), stage.redis.read(), replies)
    stage.report("an event, then a list", "HTTP", taken, under)
    for what, batches in (("one event", single), (f"{BATCH:,} events in a call", batched(events, BATCH))):
        taken = stage.http_calls("POST", lambda _: "/v1/feedback", batches, lambda rows: rows)
        stage.report(what, "HTTP", taken, beneath(("Redis write", Calls(stage.redis.append, batches)), reply))
    if given.is_news:
        _time_new_articles(stage, given.new_items(NEW_ITEMS))


def _time_new_articles(stage, items):
    client, theirs = stage.client(), None
    taken = seconds(lambda: (client.send("POST", "/v1/items", items), settle(stage.recsys)))
    if stage.opensearch:
        with stage.opensearch.index() as index:
            theirs = min(seconds(index.add, [item | {"id": f"{n} {item['id']}"} for item in items]) for n in range(5))
    stage.report(f"{len(items)} new articles, until searchable", "HTTP", taken, Rival("OpenSearch", theirs))
