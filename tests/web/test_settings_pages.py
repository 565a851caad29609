"""The inbox, alerts, sources, feeds, and what the service knows about a reader."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from recsys_api.web import alert_form
from recsys_api.web.lists_in_text import phrases, quoted
from recsys_service.alerts import routing
from recsys_service.alerts.specs import AlertSpec
from tests.support import poll_all, wait_for
from tests.web.support import HOSTILE

PAGES = [
    "/inbox",
    "/alerts",
    "/alerts/edit",
    "/alerts/delivery",
    "/sources",
    "/feeds",
    "/me",
    "/me/ratings",
    "/me/erase",
]


def arrive(service, api, **texts):
    api.post("/items", [{"id": item, "title": item.title(), "text": text} for item, text in texts.items()])
    routing.route_pending(service)


def test_every_page_has_something_to_say_to_a_newcomer_and_nothing_to_a_stranger(reader):
    for path in PAGES:
        assert reader.get(path).texts("h1")
    reader.http.cookies.clear()
    for path in [*PAGES, "/me/download", "/inbox/export", "/sources/export"]:
        reader.get(path, 403)


@pytest.mark.parametrize(
    "alert",
    [
        {"query": 'mars AND "sample return"', "stemming": "en", "paused": True, "filter": "year>2020"},
        {"words": {"mars": 1, "red planet": 2.5, "candy": -1}, "examples": ["a"], "threshold": 0.3, "query": "nasa"},
        {"learned": True, "authors": ["Le Guin, U.", "Lem"], "tags": ["c++"], "languages": ["en", "de"]},
        {"topic": "sky", "groups": ["sci.space"], "words": {"comet": 1}},
        {"words": {"1,000 genomes": 2, "Smith, John": 1, "-ve": 1, "x^2": 1, '5" disk': 0.1234567, '"a"; b': -1}},
    ],
)
def test_the_editor_loses_nothing_of_an_alert(alert):
    assert alert_form.spec_of(alert_form.fields_of_alert(alert)) == AlertSpec(**alert)


@given(st.lists(st.text('a ,;"“”^-\n\u3001', min_size=1, max_size=6), unique=True))
def test_any_phrases_are_read_back_from_their_field(typed):
    assert phrases(", ".join(map(quoted, typed))) == typed


def test_quotes_are_found_as_people_type_them():
    fields = alert_form.fields_of_alert({}) | {"kind": "words", "words": '“Smith, J.”^2,\xa0"b, c", - "d, e", 5" disk'}
    assert alert_form.spec_of(fields).words == {"Smith, J.": 2, "b, c": 1, "d, e": -1, '5" disk': 1}


def test_a_broken_query_is_shown_with_its_place_and_nothing_typed_is_lost(reader, api):
    page = reader.post("/alerts/edit", 422, is_new="yes", name="Sky", query="mars AND venus OR moon", tags="space")
    assert "character" in page.texts("[role=alert]")[0]
    assert page.texts(".fault") == page.texts("#query") == ["mars AND venus OR moon"]
    assert len(page.css(".fault mark")) == 1
    assert page.texts("#tags") == ["space"]
    assert not api.get("/users/ann/alerts")["alerts"]


def test_an_alert_is_previewed_saved_paused_and_deleted_without_script(service, reader, api):
    arrive(service, api, old="A rover on Mars", other="Soup")
    form = {"is_new": "yes", "name": "Sky", "kind": "query", "query": "mars", "words": "left over"}
    assert reader.post("/alerts/edit", preview="yes", **form).texts(".sample mark") == ["Mars"]
    assert reader.post("/alerts/edit", **form).path == "/alerts"
    assert "already have" in reader.post("/alerts/edit", 422, **form | {"query": "soup"}).text
    assert reader.get("/alerts/edit", name="Sky").texts("#query") == ["mars"]
    assert "words" not in api.get("/users/ann/alerts/Sky")
    assert reader.post("/alerts/pause", name="Sky", paused="yes").texts(".rows .badge") == ["Paused"]
    assert not reader.post("/alerts/pause", name="Sky").css(".rows .badge")
    assert "No alerts yet" in reader.post("/alerts/remove", name="Sky").text


def test_the_editor_keeps_an_example_that_has_been_hidden(reader, api):
    api.post("/items", [{"id": item, "text": "comet"} for item in "ab"])
    api.put("/users/ann/alerts/Sky", {"examples": ["a"]})
    api.post("/items", [{"id": item, "title": "Secret", "hidden": True} for item in "ab"])
    page = reader.get("/alerts/edit", name="Sky")
    assert (page.values("[name=examples][checked]", "value"), "Secret" in page.text) == (["a"], False)
    assert reader.post("/alerts/edit", name="Sky", kind="words", examples="a").path == "/alerts"
    reader.post("/alerts/edit", 422, name="Sky", kind="words", examples="b")
    assert api.get("/users/ann/alerts/Sky")["examples"] == ["a"]


def test_the_inbox_filters_marks_and_exports(service, reader, api, sign_in):
    for name in ("mars", "soup"):
        api.put(f"/users/ann/alerts/{name}", {"query": name})
    arrive(service, api, one="Water on Mars", two="Mars again", three="Hot soup")
    page = reader.get("/inbox", alert="mars")
    assert sorted(page.texts("article h2")) == ["One", "Two"]
    assert page.texts(".excerpt mark") == ["Mars", "Mars"]
    arrive(service, api, four="Late news of Mars")
    reader.post("/inbox/mark-all", alert="mars", newest=page.values("[name=newest]", "value")[0])
    assert reader.get("/inbox", unread=1).texts("article h2") == ["Four", "Three"]
    assert len(reader.post("/inbox/mark", item="one", read="false").css("article")) == 3
    assert reader.get("/inbox/export", alert="soup", format="ris").reply.text.count("TI  - ") == 1
    assert not sign_in("bob").get("/inbox").css("article")


def test_a_webhooks_secret_and_a_feeds_address_are_shown_once(reader, api, publisher, sign_in):
    assert "http" in reader.post("/alerts/delivery", 422, kind="webhook", url="ftp://x").texts("[role=alert]")[0]
    (secret,) = reader.post("/alerts/delivery", kind="webhook", url=publisher.put("/hook")).values("#secret", "value")
    page = reader.get("/alerts/delivery")
    assert secret.startswith("whsec_")
    assert secret not in page.reply.text
    bob, (remove,) = sign_in("bob"), page.values(".rows form", "action")
    bob.post(remove, 404)
    assert not reader.post(remove).css(".rows li")
    for kind in ("feed", "inbox"):
        (url,) = reader.post("/feeds", kind=kind, title="").values("#secret", "value")
        assert reader.http.get(url).status_code == 200
        page = reader.get("/feeds")
        assert url not in page.reply.text
        (revoke,) = page.values(".rows form", "action")
        bob.post(revoke, 404, kind=kind)
        reader.post(revoke, kind=kind)
        assert reader.http.get(url).status_code == 404


def test_feeds_and_alerts_say_when_what_they_follow_is_gone(reader, api):
    reader.post("/me/topics", name="sky", likes="comet")
    api.put("/users/ann/alerts/Sky", {"topic": "sky"})
    api.put("/users/ann/alerts/All", {"learned": True})
    for fields in ({"topic": "sky"}, {}, {"kind": "inbox", "alert": "Sky"}, {"kind": "inbox"}):
        reader.post("/feeds", **fields)

    def marks():
        return [reader.get(path).texts(".rows .badge") for path in ("/feeds", "/alerts")]

    assert marks() == [[], []]
    reader.post("/me/topics/remove", name="sky")
    assert marks() == [["No such topic"], ["No such topic"]]
    reader.post("/me/topics", name="sky")
    reader.post("/alerts/remove", name="Sky")
    assert marks() == [["No such alert"], []]


def test_a_reader_cannot_vouch_for_a_digests_address(open_another, sign_in):
    service = open_another(smtp_host="127.0.0.1", smtp_sender="news@example.org", public_url="http://testserver")
    reader, form = sign_in("ann", service), {"kind": "digest", "address": "ann@example.org", "frequency": "weekly"}
    reader.post("/alerts/delivery", 403, confirmed="true", **form)
    assert "Waiting for your confirmation" in reader.post("/alerts/delivery", **form).text


def test_sources_show_their_health_and_move_as_opml(service, reader, api, publisher, sign_in):
    reader.post("/sources", url=publisher.feed("/good", {"title": "A", "guid": "a"}, {"title": "B", "guid": "b"}))
    reader.post("/sources", url=publisher.put("/bad", status=500), folder="Broken")
    assert reader.post("/sources", 422, url="gopher://x").values("#url", "value") == ["gopher://x"]
    poll_all(service)
    good = api.get("/users/ann/subscriptions")["subscriptions"][0]["id"]
    rated = zip(service.store.sources.articles(good), (5, 1), strict=True)
    api.post("/feedback", [{"user": "ann", "item": item, "rating": rating} for item, rating in rated])
    page = reader.post(f"/sources/{good}/change", title="Mine", folder="News")
    assert page.texts(".folder") == ["Broken 1", "News 1"]
    assert page.texts(".share") == ["Nothing read yet", "Liked 1 of 2 read"]
    assert "500" in page.texts(".trouble")[0]
    bob, opml = sign_in("bob"), reader.get("/sources/export").reply.content
    bob.post(f"/sources/{good}/change", 422, title="Taken")
    assert bob.post("/sources/import", files={"opml": ("a.opml", opml)}).texts(".folder") == page.texts(".folder")
    assert reader.post(f"/sources/{good}/remove").texts(".folder") == ["Broken 1"]


def test_a_muted_source_says_so_and_can_be_unmuted(reader, api, publisher):
    for place in ("/a", "/b"):
        source = api.post("/users/ann/subscriptions", {"url": publisher.feed(place)})["subscriptions"][0]["id"]
    api.post("/users/ann/mutes", {"source": source})
    api.post("/users/ann/mutes", {"word": "soup"})
    page = reader.get("/sources")
    assert page.texts(".rows .badge") == page.texts(f"#source-{source} .badge") == ["Muted"]
    page = reader.post(*page.values(".rows form[action*=mutes]", "action"))
    assert (page.path, page.texts(".rows .badge")) == ("/sources", [])


def test_saving_a_source_leaves_its_title_the_feeds_own(service, reader, api, publisher):
    source = api.post("/users/ann/subscriptions", {"url": publisher.feed("/f")})["subscriptions"][0]["id"]
    poll_all(service)
    page = reader.get("/sources")
    form = {name: page.values(f".change [name={name}]", "value")[0] for name in ("title", "shown")}
    reader.post(f"/sources/{source}/change", folder="News", **form)
    service.store.sources.change(source, {"title": "Renamed"})
    (row,) = api.get("/users/ann/subscriptions")["subscriptions"]
    assert (row["title"], row["folder"]) == ("Renamed", "News")


def test_an_opml_file_fills_in_names_and_folders_but_replaces_none(reader, api, publisher):
    named, bare = publisher.feed("/a"), publisher.feed("/b")
    api.post("/users/ann/subscriptions", {"url": named, "title": "Mine", "folder": "Home"})
    api.post("/users/ann/subscriptions", {"url": bare})
    feeds = "".join(f'<outline text="Theirs" xmlUrl="{url}"/>' for url in (named, bare))
    opml = f'<opml><body><outline text="Work">{feeds}</outline></body></opml>'
    page = reader.post("/sources/import", files={"opml": ("a.opml", opml.encode())})
    assert (page.texts(".folder"), page.texts(".rows h3")) == (["Home 1", "Work 1"], ["Mine", "Theirs"])


def test_what_was_learned_can_be_corrected(service, reader, api):
    texts = {"one": "comet tail", "two": "comet dust", "three": "comet ice", "four": "garlic soup", "five": "a comet"}
    api.post("/items", [{"id": item, "text": text, "tags": [text[:5]]} for item, text in texts.items()])
    ratings = {"one": 5, "two": 5, "three": 4, "four": 1}
    api.post("/feedback", [{"user": "ann", "item": item, "rating": rating} for item, rating in ratings.items()])
    page = reader.get("/me")
    assert page.texts(".for .term")[0] == "comet"
    assert page.texts(".themes .what > span") == ["comet"]
    assert reader.post("/me/words", word="comet", wanted="less").texts(".chips .bad span") == ["comet"]
    assert api.top("ann") == ["five"]
    reader.post("/me/mutes", kind="word", text="comet")
    assert api.top("ann") == []
    assert reader.get("/me/ratings", about="tag: comet").texts(".opinions a") == [
        "comet ice",
        "comet dust",
        "comet tail",
    ]
    assert reader.post("/me/ratings/forget", item="two").texts(".opinions a") == ["comet ice", "comet tail"]
    assert reader.post("/me/topics", name="Sky", likes="moon, red planet").texts(".chips .good span") == [
        "moon",
        "red planet",
    ]
    assert not reader.post("/me/reading-time").css("[name=track_reading][checked]")
    assert api.get("/users/ann")["track_reading"] is False


def test_a_rating_from_a_private_source_that_was_left_can_be_forgotten(service, reader, api, publisher):
    reader.post("/sources", url=publisher.feed("/f", {"title": "Classified", "guid": "a", "category": "spies"}))
    poll_all(service)
    (item,), (source,) = api.top("ann"), api.get("/users/ann/subscriptions")["subscriptions"]
    api.post("/feedback", {"user": "ann", "item": item, "rating": 5})
    assert reader.get("/me/ratings", about="tag: spies").css(".opinions li")
    reader.post(f"/sources/{source['id']}/remove")
    assert not reader.get("/me/ratings", about="tag: spies").css(".opinions li")
    assert not reader.get("/alerts/edit").css("[name=examples]")
    for page in map(reader.get, ("/me", "/me/ratings")):
        assert "classified" not in page.reply.text.lower()
        assert (page.texts(".opinions .badge"), page.values(".opinions [name=item]", "value")) == (["★ 5"], [item])
        assert not page.css(".opinions a")
    reader.post("/me/ratings/forget", item=item)
    assert not api.feedback("ann")


def test_erasure_needs_the_word_and_ends_the_session(reader, api):
    api.post("/feedback", {"user": "ann", "item": "one", "rating": 5})
    assert reader.get("/me/download").reply.json()["feedback"][0]["item"] == "one"
    reader.get("/me/erase")
    assert "Nothing was erased" in reader.post("/me/erase", confirmation="yes").text
    cookies = dict(reader.http.cookies)
    assert reader.post("/me/erase", confirmation="Erase").texts("h1") == ["Your data is erased"]
    api.get("/users/ann", status=404)
    reader.http.cookies.update(cookies)
    reader.get("/me", 403)


def test_hostile_text_stays_text(service, reader, api, publisher):
    reader.post("/alerts/edit", is_new="yes", name=HOSTILE, query="script")
    reader.post("/sources", url=publisher.feed("/feed"), folder=HOSTILE)
    item = {"id": HOSTILE, "title": HOSTILE, "text": HOSTILE, "authors": [HOSTILE], "url": "javascript:alert(1)"}
    api.post("/items", item)
    routing.route_pending(service)
    api.post("/feedback", {"user": "ann", "item": HOSTILE, "rating": 5})
    pages = [
        reader.post("/me/topics", name=HOSTILE, likes=HOSTILE),
        reader.post("/me/mutes", kind="author", text=HOSTILE),
        reader.post("/feeds", title=HOSTILE),
        reader.post("/alerts/preview", query="script"),
        reader.post("/alerts/edit", 422, name=HOSTILE, query=HOSTILE, words=HOSTILE, other_groups=HOSTILE),
        *map(reader.get, PAGES[:-1]),
    ]
    for page in pages:
        assert "<script>" in page.text
        assert page.is_inert


def test_an_alert_from_preview_to_inbox_in_a_browser(site, browse):
    from playwright.sync_api import expect

    site.api.post("/items", {"id": "quokka-old", "title": "An old story", "text": "A quokka smiled."})
    page = browse("alerted")
    page.goto("/inbox")
    page.get_by_role("link", name="Make an alert").click()
    page.get_by_label("Name").fill("Marsupials")
    page.fill("#query", "quokka AND (")
    expect(page.locator("#preview .fault mark")).to_be_visible(timeout=30_000)
    expect(page.locator("#query")).to_have_attribute("aria-invalid", "true")
    page.fill("#query", "quokka")
    expect(page.locator("#preview .sample mark")).to_have_text("quokka", timeout=30_000)
    page.get_by_role("button", name="Save alert").click()
    expect(page.locator(".rows h2")).to_have_text("Marsupials")

    site.api.post("/items", {"id": "quokka-new", "title": "A new story", "text": "The quokka is back."})
    wait_for(lambda: site.api.get("/users/alerted/inbox")["items"])
    page.get_by_role("link", name="Inbox").click()
    expect(page.locator("article h2")).to_have_text("A new story")
    expect(page.locator("#unread")).to_have_text("1")
    page.get_by_role("link", name="A new story").click()
    expect(page.locator("#unread")).to_have_text("0")
    assert site.api.get("/users/alerted/inbox")["unread"] == 0
