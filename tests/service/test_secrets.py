"""What becomes of tokens, sessions, sign-in links and feed URLs in a restore and in a merge of users."""

import html
import json
import re
from itertools import count

import pytest

from recsys_profiles.keys import shard_of
from recsys_service import signing_in
from recsys_service.alerts.routing import route_pending
from recsys_service.backup import export_store, read_manifest, restore_store

URL = "http://testserver"
FEEDS = ("feeds", "inbox/feeds")


class Secrets:
    """One of each kind, for one user."""

    def __init__(self, service, api, user):
        self.service, self.api, self.path = service, api, f"/users/{user}"
        self.made = {kind: api.post(f"{self.path}/{kind}", {}) for kind in ("tokens", *FEEDS)}
        self.link, used = (signing_in.invite(service, user, URL).rpartition("/")[2] for _ in range(2))
        self.session, _ = signing_in.sign_in(service, used)

    def end(self):
        for kind, made in self.made.items():
            self.api.delete(f"{self.path}/{kind}/{made['id']}")
        signing_in.sign_in(self.service, self.link)
        signing_in.sign_out(self.service, self.session)

    def working(self):
        http, bearer = self.api.http, {"Authorization": f"Bearer {self.made['tokens']['token']}"}
        works = {kind: http.get(self.made[kind]["url"]).is_success for kind in FEEDS} | {
            "tokens": http.get("/v1" + self.path, headers=bearer).status_code != 401,
            "link": http.get(signing_in.PATH + self.link).is_success,
            "session": signing_in.signed_in(self.service, self.session),
        }
        return {kind for kind in works if works[kind]}


ALL = {*FEEDS, "tokens", "link", "session"}


@pytest.fixture
def export(service, tmp_path):
    folders = (tmp_path / f"export-{number}" for number in count())

    def write():
        export_store(service, folder := next(folders), int)
        return folder

    return write


@pytest.fixture
def restore(service):
    return lambda folder, **more: restore_store(service, folder, read_manifest(folder), int, merge=True, **more)


@pytest.mark.parametrize("how", ["one by one", "erasure"])
def test_no_restore_brings_back_what_is_known_to_have_ended(service, api, raw_redis, export, restore, how):
    ann, bob = Secrets(service, api, "ann"), Secrets(service, api, "bob")
    before = export()
    ann.end() if how == "one by one" else api.post("/users/ann/erase")
    after = export()
    restore(before)
    assert (ann.working(), bob.working()) == (set(), ALL)
    for folders in ([after], [after, before], [before, after]):
        raw_redis.flushall()
        for folder in folders:
            restore(folder)
        assert (ann.working(), bob.working()) == (set(), ALL)


def test_an_export_that_lists_no_endings_is_restored_with_its_tokens_or_without(
    service, api, raw_redis, export, restore
):
    ann, folder = Secrets(service, api, "ann"), export()
    manifest = read_manifest(folder)
    del manifest["sha256"]["ended-tokens.jsonl"]
    (folder / "ended-tokens.jsonl").unlink()
    (folder / "manifest.json").write_text(json.dumps(manifest))
    raw_redis.flushall()
    restore(folder, tokens=False)
    assert (api.get("/users/ann"), ann.working()) == ({"id": "ann"}, set())
    restore(folder)
    assert ann.working() == ALL


NEIGHBOUR = next(name for name in map(str, count()) if shard_of(name) == shard_of("guest"))


@pytest.mark.parametrize("heirs", [["ann"], [NEIGHBOUR], ["ann", "bob"], ["ann", NEIGHBOUR]])
def test_feeds_follow_a_merge_and_nothing_else_does(service, api, raw_redis, export, restore, heirs):
    api.post("/items", {"id": "a"})
    guest, last = Secrets(service, api, "guest"), heirs[-1]
    vote = re.search(r'href="(.*?/votes/.*?)"', html.unescape(api.http.get(guest.made["feeds"]["url"]).text))[1]
    unmerged = export()
    for source, heir in zip(["guest", *heirs], heirs, strict=False):
        api.post(f"/users/{heir}/merge", {"from": source})
    assert guest.working() == set(FEEDS)

    merged = export()
    raw_redis.flushall()
    restore(merged)
    restore(unmerged)
    assert guest.working() == set(FEEDS)
    for kind in FEEDS:
        assert [feed["id"] for feed in api.get(f"/users/{last}/{kind}")["feeds"]] == [guest.made[kind]["id"]]
    assert api.http.post(html.unescape(vote)).is_success
    assert [row["event"] for row in api.feedback(last)] == ["like"]

    api.delete(f"/users/{last}/feeds/{guest.made['feeds']['id']}")
    assert guest.working() == {"inbox/feeds"}
    api.post(f"/users/{last}/erase")
    restore(unmerged)
    assert guest.working() == set()


def test_a_feed_and_a_channel_keep_to_an_alert_that_a_merge_renames(service, api, publisher):
    for user, query in (("ann", "sheep"), ("guest", "goat")):
        api.put(f"/users/{user}/alerts/mine", {"query": query})
    url = api.post("/users/guest/inbox/feeds", {"alert": "mine"})["url"]
    api.post("/users/guest/channels", {"kind": "webhook", "url": publisher.put("/hook"), "alerts": ["mine"]})
    api.post("/items", [{"id": title, "title": title} for title in ("old goat", "old sheep")])
    route_pending(service)
    api.post("/users/ann/merge", {"from": "guest"})
    api.post("/items", [{"id": title, "title": title} for title in ("new goat", "new sheep")])
    route_pending(service)
    assert re.findall("<title>(... .*?)</title>", api.http.get(url).text) == ["new goat", "old goat"]
    (name,) = [alert["name"] for alert in api.get("/alerts")["alerts"] if alert["query"] == "goat"]
    assert api.get("/users/ann/channels")["channels"][0]["alerts"] == [name]


NEIGHBOUR = next(f"u{n}" for n in count() if shard_of(f"u{n}") == shard_of("ann"))


@pytest.mark.parametrize(("heir", "is_cut_short"), [("bob", False), (NEIGHBOUR, False), (NEIGHBOUR, True)])
def test_a_process_that_has_met_a_token_sees_what_another_does_with_it(
    service, open_another, monkeypatch, heir, is_cut_short
):
    own, others = service.store.tokens, open_another().store.tokens
    secret, token = own.create("ann", "feed", {})
    assert own.find(secret, "feed").user == "ann"
    with monkeypatch.context() as patch:
        if is_cut_short:
            patch.setattr(others, "_end", lambda *_: None)
        others.move(token, heir)
    moved = own.find(secret, "feed")
    assert moved.user == heir
    others.revoke(moved)
    assert own.find(secret, "feed") is None
