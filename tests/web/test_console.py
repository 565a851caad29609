import time
from dataclasses import replace
from html import escape

import pytest
from hypothesis import given
from hypothesis import strategies as st

from recsys_api.web import console
from recsys_api.web.console import paging
from recsys_api.web.console.plots import Point, lay_out, round_levels
from recsys_profiles import keys
from recsys_service import overview
from recsys_service.alerts.routing import route_pending
from recsys_service.articles.polling import poll_due
from recsys_service.delivery.sending import deliver_due
from recsys_service.schedule import request_training
from tests.support import path
from tests.web.support import HOSTILE

NIGHTS = [1_700_000_000 + 86_400 * night for night in range(3)]


def record_night(service, when, users, size, measures):
    """Leaves the store as a training would, but for its models."""
    jobs = service.store.jobs
    with (lease := jobs.lease()).held():
        job = jobs.start(lease, jobs.get(request_training(service, "nightly")), when)
        estimates = {model: {"ndcg": {"value": at, "low": at - 0.05, "high": at + 0.05}} for model, at in measures}
        report = {"settings": {"clique": {"size": size}}, "measures": estimates, "judges": users, "pinned": None}
        report["blend"] = {"trees": 0, "scorers": ["clique"], "left_out": []}
        counts = {"users": users, "items": 5, "feedback": 9 * users}
        jobs.finish(lease, replace(job, state="done", finished=when + 65, trained_on=counts), "none", report)
        lease.write({keys.HEAD: {"snapshot": None}})
    return job.id


@pytest.fixture
def nights(service):
    runs = [(100, 7, [("auto", 0.2)]), (150, 8, [("auto", 0.3), ("clique", 0.1)])]
    runs += [(1200, 9, [("auto", 0.4), ("clique", 0.15)])]
    return [record_night(service, when, *run) for when, run in zip(NIGHTS, runs, strict=True)]


def follow(visitor, first, selector):
    """What each page of a paged table holds."""
    pages = [visitor.get(first)]
    while onward := pages[-1].values("a[rel=next]", "href"):
        pages.append(visitor.get(onward[0]))
    return [page.texts(selector) for page in pages]


def test_no_reader_reaches_any_of_it(service, reader):
    reader.http.cookies["recsys_console"] = reader.http.cookies["recsys_reader"]
    for route in console.router.routes:
        ask = reader.post if "POST" in route.methods else reader.get
        ask(route.path.replace("{", "").replace("}", ""), 403, user="eve")
    assert not service.store.jobs.recent()
    assert not service.store.users.exists("eve")


@pytest.mark.parametrize(
    ("page", "advice"),
    [
        ("", "Nothing to recommend yet"),
        ("/training", "No training yet"),
        ("/quality", "Nothing has been measured yet"),
        ("/quality/clicks", "No lists were served in this time"),
        ("/sources", "No source is failing"),
        ("/sources/all", "No sources yet"),
        ("/alerts", "No alerts yet"),
        ("/alerts/deliveries", "No delivery is failing"),
        ("/users", "No users yet"),
    ],
)
def test_an_empty_service_says_so(operator, page, advice):
    assert operator.get("/console" + page).texts(".empty h2") == [advice]


def test_the_overview_has_counts_growth_and_health(api, operator, nights):
    api.post("/feedback", [{"user": "ann", "item": item, "rating": 5} for item in "ab"])
    page = operator.get("/console")
    assert page.texts(".growth .figure") == ["1", "2", "2"]
    assert page.texts(".growth circle")[:3] == ["users, 14 Nov: 100", "users, 15 Nov: 150", "users, 16 Nov: 1,200"]
    assert page.texts(".health .badge")[:2] == ["Not running", "Not running"]
    assert page.texts(".tiles .figure")[:3] == ["0", "0", "0.400"]


def test_quality_is_plotted_night_by_night(operator, nights):
    page = operator.get("/console/quality")
    assert page.texts(".series-0 circle") == ["auto, 14 Nov: 0.200", "auto, 15 Nov: 0.300", "auto, 16 Nov: 0.400"]
    assert page.texts(".legend li") == ["auto 0.400", "clique 0.150"]
    assert page.texts(".measures td") == ["0.400 ±0.050", "0.150 ±0.050"]
    assert operator.get("/console/quality", model=["clique", "gone"]).texts(".legend li") == ["clique 0.150"]
    run = operator.get(f"/console/training/{nights[1]}")
    assert run.texts(".bars title") == ["auto: 0.3000, from 0.2500 to 0.3500", "clique: 0.1000, from 0.0500 to 0.1500"]
    assert run.texts("mark") == ["size=8"]
    assert run.is_inert
    operator.get("/console/training/unknown", 404)


def test_pinning_rolling_back_and_unpinning(service, operator, nights):
    jobs = service.store.jobs
    page = operator.get("/console/training")
    assert page.texts("tbody button") == ["Pin settings", "Roll back", "Roll back"]
    assert page.texts("td[data-label=Took]") == ["1:05"] * 3
    newest, _, oldest = page.values("tbody form", "action")
    assert "no training is needed" in operator.post(newest).text
    assert jobs.state().waiting is None
    page = operator.post(oldest)
    assert (jobs.pin().settings, jobs.state().waiting.reason) == ({"clique": {"size": 7}}, "settings pinned")
    assert page.texts("tbody .badge") == ["Queued", "In service", "Done", "Done", "Pinned"]
    operator.post(page.values("tbody form", "action")[-1])
    assert jobs.pin() is None


def test_a_training_shows_its_progress_and_its_failure(service, operator):
    assert "Waiting for a worker" in operator.post("/console/training").text
    jobs = service.store.jobs
    with (lease := jobs.lease()).held():
        job = jobs.start(lease, jobs.state().waiting, time.time())
        jobs.report(lease, replace(job, progress=0.4, step="learning the blend"))
        assert "40%: learning the blend" in operator.get("/console/pulse").text
        jobs.finish(lease, replace(job, state="failed", finished=time.time(), error=HOSTILE))
    page = operator.get("/console/training")
    assert page.texts(".cause") == [HOSTILE + "."]
    assert page.is_inert


def test_click_through(api, operator):
    api.post("/items", [{"id": item} for item in "abc"])
    lists = [api.get(path("users", user, "recommendations")) for user in "wxyz"]
    api.post("/feedback", {"user": "w", "item": "a", "event": "click", "list_id": lists[0]["list_id"]})
    assert operator.get("/console/quality/clicks", days=7).texts("tbody td") == ["4", "1", "25.0%"]
    assert "25.0%" in operator.get("/console").texts(".figure")
    operator.get("/console/quality/clicks", 422, days=0)


def test_failing_sources_are_found_among_the_rest_and_polled(service, api, operator, publisher, monkeypatch):
    monkeypatch.setattr(paging, "ROWS", 2)
    monkeypatch.setattr(overview, "_SOURCES_AT_ONCE", 2)
    broken = [publisher.put(f"/broken{n}", status=500) for n in range(3)]
    titled = publisher.put("/titled", f"<rss version='2.0'><channel><title>{escape(HOSTILE)}</title></channel></rss>")
    api.post("/sources", [{"url": url} for url in (*broken, titled, publisher.feed("/a"), publisher.feed("/b"))])
    poll_due(service)
    first, second = follow(operator, "/console/sources", "tbody bdi")
    assert (len(first), sorted(first + second)) == (2, broken)
    assert list(map(len, follow(operator, "/console/sources/all", "tbody tr"))) == [2, 2, 2]
    for n in range(3):
        publisher.feed(f"/broken{n}")
    for action in operator.get("/console/sources").values("tbody form", "action"):
        assert operator.post(action).path == "/console/sources"
    poll_due(service)
    assert operator.get("/console/sources").texts("tbody bdi") == second


@pytest.mark.parametrize(("button", "sent"), [("Send again", 2), ("Send all again", 2), ("Skip one", 1)])
def test_a_failing_delivery_is_sent_again(service, api, operator, publisher, button, sent):
    api.put(path("users", HOSTILE, "alerts", "comets"), {"query": "comet"})
    api.post(path("users", HOSTILE, "channels"), {"kind": "webhook", "url": publisher.put("/hook", status=410)})
    api.post("/items", [{"id": "a", "title": "A comet"}, {"id": "b", "title": "Another comet, far out"}])
    route_pending(service)
    deliver_due(service)
    page = operator.get("/console/alerts/deliveries")
    assert (page.texts("tbody .badge"), page.texts("tbody a"), page.is_inert) == (["Stopped"], [HOSTILE], True)
    publisher.put("/hook")
    (form,) = [form for form in page.css("main form") if form.text(strip=True) == button]
    operator.post(form.attributes["action"], **{one.attrs["name"]: one.attrs["value"] for one in form.css("input")})
    deliver_due(service)
    assert api.get(path("users", HOSTILE, "channels"))["channels"][0]["sent"] == sent
    assert "No delivery is failing" in operator.get("/console/alerts/deliveries").text


def test_everybodys_alerts_and_the_users_are_paged(api, operator, monkeypatch):
    monkeypatch.setattr(paging, "ROWS", 2)
    alerts = [{"user": user, "name": f"of {user}", "query": "comet"} for user in ("ann", "bob")]
    api.post("/alerts", [*alerts, {"user": HOSTILE, "name": HOSTILE, "words": [HOSTILE], "tags": [HOSTILE]}])
    assert follow(operator, "/console/alerts", "tbody th") == [["of ann", "of bob"], [HOSTILE]]
    page = operator.get("/console/alerts", user=HOSTILE)
    assert (page.texts("tbody th"), page.is_inert) == ([HOSTILE], True)
    assert follow(operator, "/console/users", ".people a") == [[HOSTILE, "ann"], ["bob"]]
    operator.get("/console/alerts", 422, cursor="nonsense")


def test_an_invitation_signs_that_reader_in_once(service, operator):
    operator.get("/console/users")
    assert operator.post("/console/users/invite", user=" ").css(".notice.bad")
    page = operator.post("/console/users/invite", user=HOSTILE)
    assert page.is_inert
    assert "exists already" not in page.text
    assert "exists already" in operator.post("/console/users/invite", user=HOSTILE).text
    service.store.users.change([(" padded ", {})])
    assert "exists already" in operator.post("/console/users/invite", user=" padded ").text
    (link,) = page.values("#link", "value")
    assert HOSTILE in operator.get(link).text
    assert "recsys_reader" in operator.http.post(link, follow_redirects=False).cookies
    operator.get(link, 404)


def test_a_look_up_gives_the_lists_that_are_served_and_leaves_no_trace(service, shop, operator):
    page = operator.get("/console/users/lists", user="space-fan0", left="clique", right="popular")
    for model, place in (("clique", 1), ("popular", 2)):
        served = shop.get("/users/space-fan0/recommendations", model=model, explain=True, record=False)["items"]
        assert page.texts(f".compared:nth-child({place}) h2 bdi") == [item["title"] for item in served]
        assert page.texts(f".compared:nth-child({place}) ul li") == [why["text"] for i in served for why in i["why"]]
    assert shop.get("/clicks")["models"] == []
    assert service.store.impressions.of(["space-fan0"], time.time()) == [[]]
    assert "popular fills in" in operator.get("/console/users/lists", user="nobody", left="clique").text
    assert not service.store.users.exists("nobody")
    assert operator.get(f"/console/training/{service.store.jobs.state().last.id}").texts("tbody th")


def test_a_look_up_keeps_text_as_text_and_names_what_is_wrong(api, operator):
    api.post("/items", [{"id": item, "title": HOSTILE, "url": "javascript:alert(1)"} for item in "ab"])
    api.post("/feedback", {"user": HOSTILE, "item": "a", "rating": 4})
    page = operator.get("/console/users/lists", user=HOSTILE)
    assert page.is_inert
    assert page.texts(".compared h2") == [f"{HOSTILE} In both"] * 2
    assert page.texts("tbody td")[:2] == [HOSTILE, "rated 4"]
    assert "no model 'magic'" in operator.get("/console/users/lists", 422, user="ann", left="magic").text
    operator.get("/console/users/lists", 422)


@given(st.lists(st.floats(0, 50).map(lambda value: round(value, 6)) | st.integers(0, 10**9), min_size=1, max_size=9))
def test_every_point_is_inside_its_plot_and_higher_values_are_higher(values):
    points = [Point(f"2024-01-0{day}", value) for day, value in enumerate(values, 1)]
    dots = lay_out({"one": points}, str, from_zero=False).lines[0].dots
    assert all(0 <= dot.x <= 100 and 0 <= dot.y <= 100 for dot in dots)
    heights = [dot.y for _, dot in sorted(zip(values, dots, strict=True), key=lambda pair: pair[0])]
    assert heights == sorted(heights, reverse=True)
    assert 2 <= len(round_levels(min(values), max(values))) <= 6
