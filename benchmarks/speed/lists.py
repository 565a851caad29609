"""Lists over HTTP."""

import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import count
from urllib.parse import urlencode

import numpy as np

from benchmarks.harness import Client, seconds
from benchmarks.speed.table import Rival, beneath, unlike
from benchmarks.speed.turns import OnOneThread, measure
from recsys.ranking.recommender import Request
from recsys_service.callers import OPERATOR
from recsys_service.list_options import ListOptions, RankOptions, VisitorOptions
from recsys_service.lists import make_list, rank, recommend_to_visitor
from recsys_service.readers import Reader
from tests.support import path

CLIENTS, CROWD_SECONDS = 32, 3
_serial = count()


def new_list(user, **options):
    """Leaving out an item that doesn't exist keeps the list out of the cache."""
    query = urlencode(options | {"exclude": f"no-item-{next(_serial)}"}, doseq=True)
    return f"/v1{path('users', user)}/recommendations?{query}"


def like_for_like(model, peer):
    """`auto` asks several models, and a peer only one."""
    return unlike(peer) if model == "auto" else peer


def library_lists(stage, **options):
    """The library's work on the same snapshot, with each profile already fetched."""
    readers = [Reader.of(stage.service, user) for user in stage.input.users]
    return OnOneThread(partial(make_list, stage.service, options=ListOptions(**options)), readers)


def under_a_list(stage, **options):
    return beneath(("library call", library_lists(stage, **options)), *stage.under_a_read)


def under_a_call(stage, work, cases):
    """The service's own function, which reads Redis itself."""
    return beneath(("the call in process", OnOneThread(work, cases)), stage.under_a_read[1])


def time_lists(stage):
    given, peers, service = stage.input, stage.peers, stage.service

    def time_list(what, task, **options):
        taken = stage.http_calls("GET", partial(new_list, **options), given.users)
        stage.report(what, "HTTP", taken, like_for_like(task, peers.reply(task)), under_a_list(stage, **options))

    for model in given.models:
        time_list(f"`{model}` list", model, model=model)
    time_list("list of 100", None, n=100)
    time_list("list with reasons", None, explain=True)
    time_list("list with diversity", None, diversity=0.5)
    time_list("list with a basket", None, context=given.items[:2])
    for tag, _ in Counter(tag for item in given.described for tag in item.get("tags", ())).most_common(3)[-1:]:
        time_list("list filtered by a tag", None, tag=[tag])
    if given.is_news:
        time_list("list filtered by an attribute", None, filter="length>1000")
    again = stage.http_calls("GET", lambda user: f"/v1{path('users', user)}/recommendations", given.users[:40])
    for user in again.cases:
        again.work(user)
    stage.report("the same list again", "HTTP", again, beneath(*stage.under_a_read))

    items, visitor = given.items[:100], Reader.of(service, None)
    recommender, nobody, numbers = visitor.view.recommender, visitor.profile(), visitor.numbers(items)
    call = "library call", OnOneThread(lambda number: recommender.similar(number, nobody, Request()), numbers)
    for what, parts in (("similar items", [call]), ("the same similar items again", [])):
        taken = stage.http_calls("GET", lambda item: f"/v1{path('items', item)}/similar", items)
        stage.report(what, "HTTP", taken, peers.reply("similar"), beneath(*parts, *stage.under_a_read))
    body = {"items": given.to_rank}
    taken = stage.http_calls("POST", lambda user: f"/v1{path('users', user)}/rank", given.users, lambda _: body)
    under = under_a_call(stage, partial(rank, service, options=RankOptions(**body), caller=OPERATOR), given.users)
    stage.report(f"ranking {len(given.to_rank)} items", "HTTP", taken, unlike(peers.reply("predict")), under)
    visits = {
        user: [{"item": item, "event": "like"} for item in given.feedback.filter(user=user)["item"]]
        for user in given.users
    }
    taken = stage.http_calls("POST", lambda _: "/v1/recommendations", visits.values(), lambda own: {"feedback": own})
    checked = [VisitorOptions(feedback=own) for own in visits.values()]
    under = under_a_call(stage, partial(recommend_to_visitor, service, caller=OPERATOR), checked)
    stage.report("a visitor's list", "HTTP", taken, unlike(peers.reply("auto")), under)

    crowd = "empty replies", _slowest_percent(peers.port, lambda _: "/", given.users)
    for model in ("auto", "latent" if given.is_news else "als"):
        theirs = Rival(peers.fastest(model), _slowest_percent(peers.port, partial(peers.route, model), given.users))
        taken = _slowest_percent(stage.recsys.port, partial(new_list, model=model), given.users)
        work = CLIENTS * sum(measure(library_lists(stage, model=model), stage.redis.read()[1]))
        under = beneath((f"{CLIENTS} library calls and Redis reads", work), crowd)
        what = f"`{model}` list, 99th percentile of {CLIENTS} clients"
        stage.report(what, "HTTP", taken, like_for_like(model, theirs), under)


def _slowest_percent(port, route, users):
    """All are connected first, since a busy server is slow to accept a burst of connections."""
    clients = [Client(port) for _ in range(CLIENTS)]
    for client in clients:
        client.send("GET", route(users[0]))
    deadline = time.monotonic() + CROWD_SECONDS

    def ask(first):
        client, taken = clients[first], []
        while time.monotonic() < deadline:
            taken.append(seconds(client.send, "GET", route(users[(first + CLIENTS * len(taken)) % len(users)])))
        return taken

    with ThreadPoolExecutor(CLIENTS) as pool:
        return np.quantile(np.concatenate(list(pool.map(ask, range(CLIENTS)))), 0.99)
