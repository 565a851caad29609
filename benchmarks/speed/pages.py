"""The web pages, each beside the API's call for what it shows."""

from urllib.parse import urlencode

from benchmarks.speed.lists import new_list
from benchmarks.speed.search import search_route
from benchmarks.speed.table import beneath
from benchmarks.speed.turns import Calls
from recsys_api.web.reading import PAGE
from recsys_service.signing_in import invite
from tests.support import path

VISITORS = 40


def time_pages(stage):
    given = stage.input
    users = given.users[:VISITORS]
    item, query = dict(zip(users, given.items, strict=False)), {}
    pages = {
        "the reader's list": (users, lambda _: "/", lambda user: new_list(user, n=PAGE)),
        "an item": (users, lambda user: path("read", item[user]), lambda user: "/v1" + path("items", item[user])),
        "what was learned": (users, lambda _: "/me", lambda user: f"/v1{path('users', user)}/learned"),
        "the console": ([None] * VISITORS, lambda _: "/console", lambda _: "/v1/status"),
    }
    if given.is_news:
        query |= zip(users, given.queries, strict=False)
        pages["search"] = (
            users,
            lambda user: "/search?" + urlencode({"q": query[user]}),
            lambda user: search_route(user, query[user], n=PAGE),
        )
    for what, page in pages.items():
        time_page(stage, what, *page)


def time_page(stage, what, users, page, call):
    """The user None is the operator."""
    under, client, cookies = stage.http_calls("GET", call, users), stage.client(), {}
    for user in set(users):
        link = invite(stage.service, user, "http://127.0.0.1", is_reusable=True)
        cookies[user] = {"Cookie": client.cookie_from(link.removeprefix("http://127.0.0.1"))}
    taken = Calls(lambda user: client.send("GET", page(user), headers=cookies[user]), users)
    stage.report(what, "web page", taken, beneath(("the API's call", under)))
