import json

from tests.service.test_articles import entry
from tests.sources.servers import message


def test_the_readers_commands(run, publisher, tmp_path):
    def listed(*more):
        return sorted(item["title"] for item in json.loads(run("recommend", "me", "--json", *more))["items"])

    def sources(*more):
        return json.loads(run("sources", "list", "--json", *more))

    url, broken = publisher.feed("/?feed=rss2", entry("fetched")), publisher.put("/broken", status=500)
    outlines = f'<outline text="Blogs"><outline text="A" xmlUrl="{url}"/></outline>'
    (opml := tmp_path / "feeds.opml").write_text(f"<opml><body>{outlines}</body></opml>")
    assert "Took 1 feeds" in run("import", "opml", opml)
    run("import", "opml", opml, "--user", "me")
    assert [(row["private"], row["subscribers"]) for row in sources()] == [(False, 1)]
    assert 'text="Blogs"' in run("sources", "opml", "--user", "me")
    assert "private source" in run("sources", "add", broken, "--user", "me", "--private")
    assert "500" in run("sources", "poll", succeeds=False, RECSYS_ALLOWED_HOSTS="127.0.0.1")
    (failing,) = [row["id"] for row in sources("--user", "me") if row["last_error"]]
    run("sources", "remove", failing, "--user", "me")
    assert [row["url"] for row in sources()] == [url]

    (mbox := tmp_path / "archive.mbox").write_bytes((b"From a Mon Jan  1 00:00:00 2024\n" + message("old") + b"\n") * 2)
    assert "Took 1 of the 2" in run("import", "news", mbox)
    assert (listed(), listed("--scope", "all")) == (["fetched"], ["fetched", "old"])
