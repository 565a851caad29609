"""Searching articles, beside OpenSearch."""

from functools import partial
from urllib.parse import urlencode

from benchmarks.harness import typical_seconds
from benchmarks.peers.opensearch import warm_up
from benchmarks.speed.lists import under_a_call
from benchmarks.speed.table import Rival
from recsys_service.search import SearchOptions, search
from tests.support import path


def search_route(user, query, **options):
    return f"/v1{path('users', user)}/search?{urlencode({'q': query} | options)}"


def time_search(stage):
    given, theirs = stage.input, None
    if not given.is_news:
        return
    if stage.opensearch:
        with stage.opensearch.index(for_excerpts=True) as index:
            index.add(given.described)
            index.merge()
            warm_up(index.search, given.queries)
            theirs = typical_seconds(index.search, given.queries)
    user = given.users[0]
    for what, options in (("search", {"personal": 0}), ("search, ordered by taste too", {})):
        taken = stage.http_seconds("GET", partial(search_route, user, **options), given.queries)
        asked = [SearchOptions(q=query, **options) for query in given.queries]
        under = under_a_call(stage, partial(search, stage.service, user), asked)
        stage.report(what, "HTTP", taken, Rival("OpenSearch", theirs), under)
