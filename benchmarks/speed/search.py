"""Searching articles, beside OpenSearch."""

import contextlib
from functools import partial
from urllib.parse import urlencode

from benchmarks.peers.opensearch import warm_up
from benchmarks.speed.lists import under_a_call
from benchmarks.speed.table import Rival
from benchmarks.speed.turns import Calls
from recsys_service.search import SearchOptions, search
from tests.support import path


def search_route(user, query, **options):
    return f"/v1{path('users', user)}/search?{urlencode({'q': query} | options)}"


def time_search(stage):
    given, user = stage.input, stage.input.users[0]
    if not given.is_news:
        return
    with stage.opensearch.index(for_excerpts=True) if stage.opensearch else contextlib.nullcontext() as index:
        if index:
            index.add(given.described)
            index.merge()
            warm_up(index.search, given.queries)
        theirs = Rival("OpenSearch", index and Calls(index.search, given.queries))
        for what, options in (("search", {"personal": 0}), ("search, ordered by taste too", {})):
            taken = stage.http_calls("GET", partial(search_route, user, **options), given.queries)
            asked = [SearchOptions(q=query, **options) for query in given.queries]
            stage.report(what, "HTTP", taken, theirs, under_a_call(stage, partial(search, stage.service, user), asked))
