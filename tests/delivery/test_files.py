import csv
import io
import json
from functools import partial

import feedparser
import pytest
import rispy

from recsys_service.delivery.channels import follow_link
from recsys_service.fields import DAY

SHEET = """\
Patron,Alert name,Search,Keywords,Language,E-mail,Frequency
ann,Comets,"comet AND ""tail length\""",,en|fr,ann@example.org,Weekly
ann,Power,,"solar cell:2,5; wind; coal:-1",,ann@example.org,weekly
007,,goat*,,,,
"""


def export(api, **query):
    return api.http.get("/v1/users/ann/inbox/export", params=query, headers={"Authorization": f"Bearer {api.key}"})


@pytest.fixture
def load(run, mailbox, tmp_path):
    def invoke(text, *more, **options):
        (tmp_path / "alerts.csv").write_text(text)
        env = {f"RECSYS_{name.upper()}": str(value) for name, value in mailbox.settings.items()}
        return run("import", "alerts", tmp_path / "alerts.csv", *more, **env | options)

    return invoke


def test_the_inbox_is_a_feed_until_it_is_revoked(api, arrive):
    arrive("ann", "a", "b")
    arrive("ann", "c", alert="other")
    every, one = (api.post("/users/ann/inbox/feeds", wish) for wish in ({}, {"alert": "other"}))
    feed = feedparser.parse((reply := api.http.get(every["url"])).content)
    assert (feed.bozo, [entry.title for entry in feed.entries]) == (False, ["About c", "About b", "About a"])
    assert [entry.title for entry in feedparser.parse(api.http.get(one["url"]).content).entries] == ["About c"]
    assert api.http.get(every["url"], headers={"If-None-Match": reply.headers["ETag"]}).status_code == 304
    api.delete(f"/users/ann/inbox/feeds/{every['id']}")
    assert api.http.get(every["url"]).status_code == 404
    assert [feed["id"] for feed in api.get("/users/ann/inbox/feeds")["feeds"]] == [one["id"]]


def test_exports_are_read_back_as_they_were_meant(api, arrive, run):
    assert export(api).text.count("\n") == 1
    paper = {"title": "=1+1\nER  - ", "authors": ["Le Guin, U.", "Zoë"], "identifiers": ["doi:10.1000/182"]}
    arrive("ann", "paper", **paper, published="2024-02-03", html="<p>An <b>abstract</b></p>")
    arrive("ann", "other", alert="other")
    (row,) = csv.DictReader(io.StringIO(export(api, alert="news").content.decode("utf-8-sig")))
    assert (row["title"], row["authors"], row["doi"]) == ("'=1+1\nER  - ", "Le Guin, U.; Zoë", "10.1000/182")
    _, record = rispy.loads(export(api, format="ris").text)
    assert (record["title"], record["authors"], record["year"]) == ("=1+1 ER -", paper["authors"], "2024")
    assert (record["doi"], record["abstract"]) == ("10.1000/182", "An abstract")
    assert len(rispy.loads(run("inbox", "ann", "--format", "ris", "--alert", "other"))) == 1
    assert "About other" in run("inbox", "ann", COLUMNS="200")
    assert "no user" in run("inbox", "nobody", succeeds=False)


def test_a_spreadsheet_makes_alerts_and_digests(service, api, load, run, arrive):
    def digests():
        return [(one["frequency"], one["alerts"], one["state"]) for one in api.get("/users/ann/channels")["channels"]]

    assert "Took 3 of the 3" in load(SHEET)
    assert "Took 0 of the 3" in load(SHEET)
    arrive("007", "a", alert="goat*")
    goats, comets, power = json.loads(run("alerts", "--json"))
    assert (goats["user"], goats["name"], goats["matches"]) == ("007", "goat*", 1)
    assert (comets["query"], comets["languages"]) == ('comet AND "tail length"', ["en", "fr"])
    assert power["words"] == {"solar cell": 2.5, "wind": 1, "coal": -1}
    assert "goat" not in run("alerts", "--user", "ann")
    assert digests() == [("weekly", ["Comets", "Power"], "active")]

    assert "Took 1 of the 3" in load(SHEET.replace("Weekly", "daily"))
    assert digests() == [("weekly", ["Power"], "active"), ("daily", ["Comets"], "active")]
    for channel in service.store.channels.of(["ann"]):
        follow_link(service, channel, "unsubscribe")
    assert "has unsubscribed" in load(SHEET)
    assert {state for _, _, state in digests()} == {"unsubscribed"}


@pytest.mark.parametrize(
    ("addresses", "expected"),
    [
        ("new new two", {"new": "ab", "two": "c"}),
        ("one new two", {"one": "a", "new": "b", "two": "c"}),
        ("two one one", {"one": "bc", "two": "a"}),
        ("two two two", {"two": "abc"}),
    ],
)
@pytest.mark.parametrize("was_refused", [False, True])
def test_a_moved_alert_takes_its_waiting_matches_along(load, mailbox, arrive, work, addresses, expected, was_refused):
    def sheet(addresses):
        rows = zip("abc", addresses.split(), strict=True)
        return "user,name,query,email\n" + "".join(f"ann,{name},x,{to}@example.org\n" for name, to in rows)

    load(sheet("one one two"))
    for name in "abc":
        arrive("ann", f"item-{name}", alert=name)
    if was_refused:
        mailbox.refusal = "450 Not now"
        work(DAY)
        mailbox.refusal = None
    for _ in range(2):
        load(sheet(addresses))
    for days in (8, 16):
        work(days * DAY)
    sent = [(mail["To"].partition("@")[0], mail.get_body("plain").get_content()) for mail in mailbox.mails]
    found = [(to, name) for to, text in sent for name in "abc" if f"item-{name}" in text]
    assert sorted(found) == sorted((to, name) for to, names in expected.items() for name in names)


def addressed(api):
    return [(one["address"], one["frequency"], one["alerts"]) for one in api.get("/users/ann/channels")["channels"]]


def test_rows_for_one_mailbox_and_time_share_a_digest_until_they_say_never(api, load):
    head = "user,query,email,frequency,weekday\n"
    load(head + "ann,a,ann@example.org,daily,\nann,b,Ann@example.org,daily,friday\nann,c,ann@example.org,,friday")
    assert addressed(api) == [("ann@example.org", "daily", ["a", "b"]), ("ann@example.org", "weekly", ["c"])]
    assert "Took 2 of the 3" in load(head + "ann,a,ann@example.org,never,\nann,b,,,\nann,c,,None,")
    assert addressed(api) == [("ann@example.org", "daily", ["b"])]


def test_a_new_schedule_keeps_the_digest_and_so_its_links(api, load, arrive, work, mailbox):
    load("user,query,email,frequency\nann,news,ann@example.org,weekly")
    (before,) = api.get("/users/ann/channels")["channels"]
    arrive("ann", "a")
    work()
    assert "Took 1 of" in load("user,query,email,frequency\nann,news,ann@example.org,daily")
    work(DAY)
    (after,) = api.get("/users/ann/channels")["channels"]
    assert (after["id"], after["frequency"], len(mailbox.mails)) == (before["id"], "daily", 1)


def test_an_import_neither_doubles_nor_hides_a_digest_that_it_cannot_change(api, load):
    api.post("/users/ann/channels", {"kind": "digest", "address": "ann@example.org", "confirmed": True})
    assert "still gets" not in load("user,query,email\nann,news,ann@example.org")
    assert addressed(api) == [("ann@example.org", "daily", [])]
    assert "ann@example.org still gets 'news'" in load("user,query,email\nann,news,new@example.org")


def test_a_wrong_row_is_named_and_nothing_is_written(load, run):
    refusal = partial(load, succeeds=False)
    for row, column in (
        ("bob,x,(comet OR,,,,", "Search"),
        ("bob,x,#NAME?,wind,,,", "Search"),
        ("bob,x,,,,,", "Search"),
        ("bob,x,,wind:much,,,", "Keywords"),
        ("bob,x,comet,,,bob at home,", "E-mail"),
        ("bob,x,comet,,,bob@example.org,hourly", "Frequency"),
        ("ann,Comets,other,,,,", "Alert name"),
    ):
        assert f"line 5, column {column!r}" in refusal(SHEET + row)
    assert "RECSYS_PUBLIC_URL" in refusal(SHEET, RECSYS_PUBLIC_URL="")
    assert json.loads(run("alerts", "--json")) == []
