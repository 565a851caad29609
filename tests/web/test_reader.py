import time

import pytest

from recsys_api.web.lists_in_text import phrases
from recsys_api.web.rendering import segment
from tests.support import poll_all, train
from tests.web.support import HOSTILE, articles_about

OPML = '<opml version="2.0"><body><outline text="Kitchen" xmlUrl="{}"/></body></opml>'


def shown(page):
    return page.values("article", "data-item")


@pytest.fixture
def notes(api):
    """45 items, of which the highest number is the newest."""
    items = [{"id": f"a/{n}", "title": f"Note {n}", "published": 1_700_000_000 + n} for n in range(45)]
    api.post("/items", items)
    return [item["id"] for item in reversed(items)]


def test_the_first_visit_leads_to_a_list_without_script(service, api, reader, publisher):
    sky, kitchen = (publisher.feed(f"/{name}", *articles_about(name, 6)) for name in ("sky", "kitchen"))
    assert reader.get("/").path == "/welcome"
    refused = reader.post("/welcome", 422, addresses=f"{sky}\njavascript:alert(1)")
    assert "javascript:alert(1)” can't be followed" in refused.text
    assert sky in refused.texts("textarea")[0]
    assert api.get("/users/ann/subscriptions")["subscriptions"] == []

    page = reader.post("/welcome", addresses=sky, files={"opml": ("feeds.opml", OPML.format(kitchen))})
    assert "Fetching 2 sources" in page.text
    assert "Fetching your sources" in reader.post("/welcome/interests", likes="dough, rye bread,", dislikes="").text
    assert api.get("/users/ann")["likes"] == ["dough", "rye bread"]
    poll_all(service)
    assert len(shown(reader.get("/welcome/ratings"))) == 8
    page = reader.get("/")
    assert len(shown(page)) == len(page.css("article time")) == len(page.css("article .excerpt")) == 12
    assert set(page.texts("article .source")) == {"Feed at /sky", "Kitchen"}
    one_source = reader.get(page.values("article .source", "href")[0])
    assert one_source.texts("article .source") == one_source.texts("h1") * 6


def test_a_source_that_fails_is_named_as_the_cause(service, reader, publisher):
    reader.post("/welcome", addresses=publisher.put("/gone", status=404))
    poll_all(service)
    assert "could not be read" in (text := reader.get("/").text)
    assert "404" in text


def test_the_list_is_the_apis_and_has_reasons(service, api, reader):
    items = [
        {"id": row["guid"], "title": row["title"], "text": row["description"]} for row in articles_about("sky", 15)
    ]
    items += [
        {"id": row["guid"], "title": row["title"], "text": row["description"]} for row in articles_about("kitchen", 15)
    ]
    api.post("/items", items)
    train(service)
    for item, stars, topic in [("sky0", 5, ""), ("sky1", 4, ""), ("kitchen0", 5, "food")]:
        reader.post(f"/read/{item}/rate", stars=stars, topic=topic)
    assert shown(page := reader.get("/")) == api.top("ann", n=20)
    assert shown(food := reader.get("/", topic="food")) == api.top("ann", n=20, topic="food")
    assert shown(food)[0].startswith("kitchen")
    why = api.get("/users/ann/recommendations", n=20, explain=True)["items"][0]["why"]
    assert reader.get(page.values(".why", "href")[0]).texts(".reasons li") == [reason["text"] for reason in why]


def test_a_long_article_is_shown_whole(api, reader):
    paragraphs = [f"Part {number}. " + "word " * 200 + "end" for number in range(100)]
    api.post("/items", {"id": "long", "text": "\n\n".join(paragraphs)})
    assert reader.get("/read/long").texts(".prose p") == paragraphs


def test_an_excerpt_skips_quoted_lines_and_a_repeated_title(api, reader):
    title, lines = "A long title " * 40 + "ends", [f"line {number}" for number in range(500)]
    api.post("/items", {"id": "mail", "title": title, "text": "> quoted\n" * 99 + f"{title}:\n" + "\n".join(lines)})
    assert reader.get("/", order="newest").texts(".excerpt") == [" ".join(lines[:22]) + "…"]


def test_attributes_may_have_any_name(api, reader):
    api.post("/items", {"id": "box", "attributes": {"items": 3}})
    assert reader.get("/read/box").texts(".aside")[0] == "Items: 3"


def test_the_menu_marks_the_section_of_the_page(reader, notes):
    for path, marked in {"/": ["Read"], "/me": ["Me"], "/me/ratings": ["Me"], "/read/a%2F1": []}.items():
        assert reader.get(path).texts("header nav [aria-current]") == marked


def test_newest_first_pages_through_everything(reader, notes):
    page, seen = reader.get("/", order="newest"), []
    assert shown(reader.get(page.values("article", "data-rest")[2])) == notes[3:23]
    while following := page.values("[rel=next]", "href"):
        seen += shown(page)
        page = reader.get(following[0])
    assert seen + shown(page) == notes


def test_a_rating_cites_its_list_and_can_be_undone(api, reader, notes):
    page = reader.get("/", order="newest")
    list_id = page.values("[name=list_id]", "value")[0]
    page = reader.post(page.values(".rating", "action")[0], stars=4, list_id=list_id)
    assert "You gave 4 stars to “Note 44”" in page.text
    assert shown(page) == notes[1:21]
    assert [(row["rating"], row["list_id"]) for row in api.feedback("ann")] == [(4, list_id)]
    assert api.get("/clicks")["models"][0]["clicked"] == 1
    assert reader.get(f"/read/{segment(notes[0])}").values("[aria-pressed=true]", "value") == ["4"]

    reader.get("/", order="newest")
    assert shown(reader.post(page.values(".notice form", "action")[0], stars=0)) == notes[:20]
    assert api.feedback("ann") == []
    assert "less than or equal to 5" in reader.post(f"/read/{segment(notes[0])}/rate", stars=6).texts(".notice.bad")[0]


def test_taking_a_rating_back_takes_only_the_one_that_is_shown(api, reader):
    api.post("/feedback", {"user": "ann", "item": "a", "rating": 5, "topic": "food"})
    for stars in (2, 0):
        reader.post("/read/a/rate", stars=stars)
    assert [(row["rating"], row["topic"]) for row in api.feedback("ann")] == [(5, "food")]
    reader.post("/read/a/rate", stars=0)
    assert api.feedback("ann") == []


def test_undoing_a_changed_rating_gives_the_earlier_one(api, reader):
    api.post("/feedback", {"user": "ann", "item": "a", "rating": 5})
    assert reader.post("/read/a/rate", stars=1).values(".notice [name=stars]", "value") == ["5"]


def test_a_scale_of_two_values_has_thumbs(open_another, connect, sign_in):
    api = connect(service := open_another(rating_scale="0..1"))
    api.post("/items", {"id": "a"})
    reader = sign_in("ann", service)
    assert reader.get("/").values(".thumbs button", "value") == ["5", "1"]
    reader.post("/read/a/rate", stars=1)
    assert api.feedback("ann")[0]["rating"] == 0


def test_reading_time_is_feedback_until_the_user_declines(api, reader):
    api.post("/items", {"id": "a", "text": "Long."})
    assert reader.get("/read/a", list_id="x").values(".timing [name=list_id]", "value") == ["x"]
    reader.post("/read/a/time", 204, seconds=86_400, list_id="x")
    api.put("/users/ann", {"track_reading": False})
    reader.post("/read/a/time", 204, seconds=20)
    assert not reader.get("/read/a").css(".timing")
    assert [(row["event"], row["value"], row["list_id"]) for row in api.feedback("ann")] == [("read", 600, "x")]


def test_muting_and_undoing_it(api, reader):
    api.post("/items", [{"id": "a", "thread": "<1@x>"}, {"id": "b"}])
    page = reader.post("/mute", thread=reader.get("/").values("[name=thread]", "value")[0])
    assert shown(page) == ["b"]
    assert sorted(shown(reader.post("/unmute", mute=page.values("[name=mute]", "value")[0]))) == ["a", "b"]


def test_search_marks_words_and_explains_a_bad_query(api, reader):
    api.post("/items", [{"id": "a", "text": "A comet returns"}, {"id": "b", "text": "Bread rises"}])
    assert (shown(page := reader.get("/search", q="comet")), page.texts("mark")) == (["a"], ["comet"])
    assert "Nothing found" in reader.get("/search", q="otter").text
    assert reader.get("/search", 422, q="a AND b OR c").texts(".notice.bad")


def test_hostile_text_stays_text(api, reader):
    fields = {"title": HOSTILE, "text": HOSTILE, "authors": [HOSTILE], "tags": [HOSTILE], "thread": HOSTILE}
    api.post("/items", {"id": HOSTILE, "url": "javascript:alert(3)", "published": time.time()} | fields)
    api.put("/users/ann", {"likes": [HOSTILE]})
    path = f"/read/{segment(HOSTILE)}"
    pages = [reader.get(one) for one in ("/", path, f"{path}/why", "/welcome/ratings", "/search?q=alert")]
    pages += [reader.get("/", topic=HOSTILE), reader.post(f"{path}/rate", stars=5)]
    for page in pages:
        assert page.is_inert
        assert HOSTILE in page.text
    assert phrases(*reader.get("/welcome/interests").values("#likes", "value")) == [HOSTILE]


def test_an_article_loads_nothing_from_other_hosts(api, reader):
    html = f"""<article><p>Look {HOSTILE}<img src="/a.png" alt="<b>A cat"><img src="/pixel" width="1"></p>
    <video poster="/p.png"><source src="/a.mp4"></video><iframe src="/frame"></iframe></article>"""
    api.post("/items", {"id": "a", "url": "https://example.org/", "html": html})
    page = reader.get("/read/a")
    assert page.is_inert
    assert not page.css("main [src], main [poster], article article")
    assert page.texts(".prose a") == ["Image", "Image: <b>A cat", "Video"]
    assert page.values(".prose a", "href")[1:] == ["https://example.org/a.png", "https://example.org/a.mp4"]


def test_markup_in_a_title_and_a_text_is_read_as_a_browser_shows_it(api, reader):
    text = f'<style>{"p {color: black}" * 500}</style><p onclick="x()">Oak <b>desk</b></p><script>alert(1)</script>'
    sent = {"title": "Caf&eacute; <em>Q&amp;A</em>", "text": text}
    api.post("/items", {"id": "a"} | sent)
    assert sent.items() <= api.get("/items/a").items()
    for query, titles in {"café desk": [sent["title"]], "black OR amp OR em": []}.items():
        assert [found["title"] for found in api.get("/users/ann/search", q=query)["items"]] == titles
    assert reader.get("/", order="newest").texts("article .excerpt") == ["Oak desk"]
    assert reader.get("/search", q="café").texts("article h2") == ["Café Q&A"]
    page = reader.get("/read/a")
    assert (page.texts("h1"), page.texts(".prose b"), page.is_inert) == (["Café Q&A"], ["desk"], True)


def test_an_embedded_image_does_not_make_html_too_long(api):
    api.post("/items", {"id": "a", "html": f'<img src="data:image/png;base64,{"A" * 2_100_000}"><p>Oak</p>'})
    assert api.get("/items/a")["html"] == "<img><p>Oak</p>"


def test_a_hidden_item_has_no_page(api, reader):
    api.post("/items", {"id": "a", "title": "Draft", "hidden": True})
    for path in ("/read/a", "/read/a/why"):
        assert "Draft" not in reader.get(path, 404).text


def test_a_reader_reaches_nobody_elses_articles(service, api, reader, sign_in, publisher):
    bob = sign_in("bob")
    bob.post("/welcome", addresses=publisher.feed("/sky", *articles_about("sky", 2)))
    poll_all(service)
    page = bob.get("/")
    path = f"/read/{segment(shown(page)[0])}"
    reader.post(f"{path}/rate", 422, stars=5)
    reader.post(f"{path}/time", 422, seconds=5)
    reader.get(path, 404)
    reader.get(f"{path}/why", 404)
    for other in (page.values(".source", "href")[0], "/?order=newest", "/search?q=sky", "/welcome/ratings", "/welcome"):
        assert "Feed at" not in (seen := reader.get(other)).text
        assert shown(seen) == []
    assert api.feedback("ann") == []
