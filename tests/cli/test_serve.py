"""The real processes, from outside."""

import json
import re
import shlex
import subprocess

import httpx
import pytest

from recsys_cli.demo.titles import TITLES
from tests.sources import servers
from tests.support import Api, Recsys, RedisServer, has_ended, titles, two_tastes, wait_for

authority, trusted = servers.authority, servers.trusted
news_server, mail_server = servers.news_server, servers.mail_server


def test_serve_trains_by_itself_survives_deaths_and_leaves_nothing_behind(tmp_path):
    recsys = Recsys(tmp_path, api_key="")
    with recsys.serving() as keyless:
        api = Api(keyless.http, recsys.run("key").strip())
        assert (tmp_path / "data/api-key").stat().st_mode & 0o077 == 0
        assert {link.laddr.ip for process in recsys.family() for link in process.net_connections()} == {"127.0.0.1"}
        api.post("/feedback", two_tastes()[1])
        wait_for(lambda: api.get("/status")["snapshot"])
        assert api.top("space-fan0")[0].startswith("space")
        api.put("/users/u1/alerts/eclipses", {"query": "eclipse"})
        api.post("/items", {"id": "news", "title": "An eclipse"})
        assert wait_for(lambda: api.get("/users/u1/inbox")["items"])[0]["alerts"] == ["eclipses"]
        assert "already serving" in recsys.run("serve", check=False)

        victims = recsys.family()
        assert len(victims) >= 3
        for process in victims:
            process.kill()
        wait_for(lambda: all(map(has_ended, victims)) and api.http.get("/readyz").is_success)
        job = api.post("/train")["job"]
        wait_for(lambda: api.get(f"/jobs/{job}")["state"] == "done")
        assert api.get(f"/jobs/{job}")["trained_on"]["feedback"] == 920
        family = recsys.family()
    assert recsys.process.returncode == 0
    assert all(map(has_ended, family))
    assert json.loads(recsys.run("status", "--json"))["feedback"] == 920


def test_an_outside_redis_may_go_down_and_come_back(tmp_path):
    with RedisServer(tmp_path) as redis:
        recsys = Recsys(tmp_path, redis_url=redis.url)
        with recsys.serving() as api:
            api.post("/feedback", {"user": "u", "item": "a", "rating": 3})
            wait_for(lambda: api.get("/status")["worker"] and api.get("/status")["scheduler"])
            assert not (tmp_path / "data/redis").exists()
            redis.stop()
            assert "can't be reached" in api.get("/users/u/recommendations", status=503)["detail"]
            api.post("/train", status=503)
            assert [api.http.get(route).status_code for route in ("/healthz", "/readyz")] == [200, 503]
            redis.start()
            assert len(api.feedback("u")) == 1
            job = api.post("/train")["job"]
            wait_for(lambda: api.get(f"/jobs/{job}")["state"] == "done")
    assert "starting it again" not in recsys.output()


@pytest.mark.usefixtures("trusted")
def test_serve_polls_a_feed_a_newsgroup_and_a_mailbox_into_a_list(tmp_path, publisher, news_server, mail_server):
    news_server.post(group := news_server.new_group(), servers.message("news"))
    mail_server.post(mailbox := mail_server.new_mailbox(), servers.message("mail"))
    login = {"username": servers.USERNAME, "password": servers.PASSWORD}
    wishes = [{"url": news_server.url(group, tls=True)} | login, {"url": mail_server.url(mailbox, tls=True)} | login]
    with Recsys(tmp_path, allowed_hosts=servers.HOST).serving() as api:
        ann = api.as_user("ann")
        ann.post("/users/ann/subscriptions", [*wishes, {"url": publisher.feed("/f", {"title": "feed"})}])
        wait_for(lambda: all(row["last_poll"] for row in api.get("/sources")["sources"]))
        assert [row["last_error"] for row in api.get("/sources")["sources"]] == [None] * 3
        assert (sorted(titles(ann, "ann")), titles(api, "bob")) == (["feed", "mail", "news"], [])


def test_the_demos_links_and_curl_line_work_before_and_after_its_training(tmp_path):
    recsys = Recsys(tmp_path, redis_url="redis://127.0.0.1:1/must-not-be-used")
    with recsys.serving("demo", "--data-dir", tmp_path / "demo"):
        wait_for(lambda: "Meanwhile" in recsys.output())
        _, _, header, url = next(shlex.split(line) for line in recsys.output().splitlines() if line.startswith("curl "))
        to_reader, to_console = re.findall(r"Open the \w+: +(\S+)", recsys.output())

        def try_everything():
            with httpx.Client(trust_env=False, follow_redirects=True, timeout=30) as browser:
                assert [browser.get(to_reader).text.count("<article") for _ in range(2)] == [20, 20]
                for page in ("/me", "/search?q=comet", "/inbox"):
                    browser.get(httpx.URL(url).join(page)).raise_for_status()
                assert browser.get(to_console).raise_for_status().url.path == "/console"
                listed = browser.get(url, headers=[header.split(": ")]).json()
            assert len([entry for entry in listed["items"] if entry["title"] in TITLES["Sci-Fi"]]) >= 8
            return listed["model"]

        assert try_everything() in ("rocchio", "auto")
        wait_for(lambda: "Ctrl-C" in recsys.output(), 150)
        assert try_everything() == "auto"
    before, after = recsys.output().split("Trained on 401 users")
    assert "rocchio" in before
    assert "Comets" in after
    assert not (tmp_path / "data").exists()


def test_help_loads_nothing_heavy(tmp_path):
    recsys = Recsys(tmp_path)
    trace = subprocess.run(
        recsys.command("--help"), env=recsys.env | {"PYTHONPROFILEIMPORTTIME": "1"}, capture_output=True, text=True
    )
    loaded = {line.split("|")[-1].strip() for line in trace.stderr.splitlines()}
    assert "click" in loaded
    assert not loaded & {"numpy", "pydantic", "redis", "celery", "fastapi", "polars", "rich"}
