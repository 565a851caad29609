import contextlib
import csv
import os
import re
import socket
import threading
import tomllib
from functools import cache
from unittest import mock

import polars as pl
import pytest
import uvicorn

from recsys.errors import NotFound
from recsys_api.app import create_app
from recsys_service.alerts.routing import route_pending
from recsys_service.service import open_service
from recsys_service.settings import Settings, load_settings
from tests.examples import blocks, run_python, run_shell
from tests.publisher import Publisher
from tests.references import PAGES, ROOT
from tests.sources.servers import message
from tests.support import KEY, two_tastes

MANUAL = {page.name: page for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]}

# What each page's examples must print, as regular expressions.
PRINTED = {
    "README.md": [r"For 42, by auto", r'"items":\[\{"id":"space'],
    "api.md": [r'"id":"tent".*"why"', r'"rating":', r"(?m)^Two-person tent$"],
    "reading.md": [
        r"Took 1 feeds",
        r"2 new articles",
        r"(?s)Took 1 of the 1 articles.*For me.*fetched",
        r"/feeds/feed_",
    ],
    "importing.md": [r"of ratings.csv", r"sheet 'Catalogue'", r"id from column 'Kundennummer'"],
    "alerts.md": [r'"alerts":\["eclipses"\]', r"ann +Comets"],
    "delivery.md": [r'"secret":"whsec_', r'"state":"unconfirmed"', r"/inboxes/inbox_"],
    "queries.md": [r'"items":\[\{"id":"cheese"'],
    "web.md": [r"/sign-in/invitation_\d", r"/sign-in/invitation_console"],
    "models.md": [r"For 42, by clique", r"auto blends with"],
    "kernel-perceptron.md": [],
    "evaluation.md": [r'"als": \{', r"NDCG"],
    "operations.md": ["recsys_training_failed 0", "recsys_worker_up", "recsys_store_up 1", r"Restored \d\d users"],
}


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_a_generated_page_is_current(path):
    assert path.read_text() == PAGES[path](), "run `python -m tests.references`"


def test_every_link_leads_to_its_file_and_heading():
    links = [
        (page, *link)
        for page in MANUAL.values()
        for link in re.findall(r"\]\((?!http)([^)#]*)#?(.*?)\)", page.read_text())
    ]
    assert links
    for page, name, anchor in links:
        target = page.parent / name if name else page
        assert target.exists(), page.name
        headings = re.findall(r"(?m)^#+ (.*)", target.read_text()) if anchor else [""]
        assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings], page.name


def test_containers_are_given_every_setting():
    given = re.findall(r"RECSYS_(\w+):", (ROOT / "docker-compose.yml").read_text())
    assert Settings.model_fields.keys() - set(map(str.lower, given)) == {"broker_url", "snapshot_url"}


def test_the_image_is_built_from_every_package():
    packages = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["hatch"]["build"]["targets"]["wheel"]
    taken = (ROOT / ".dockerignore").read_text().splitlines()
    assert [path for path in packages["packages"] if "!" + path.partition("/")[0] not in taken] == []


def write_files(folder, feed_url):
    items, feedback = two_tastes()
    pl.DataFrame(feedback).with_columns(pl.col("user").replace("space-fan0", "42")).write_csv(folder / "ratings.csv")
    (films := pl.DataFrame(items).select("id", "title")).write_csv(folder / "films.csv")
    films.write_excel(folder / "products.xlsx", "Catalogue")
    (folder / "customers.csv").write_text("Kundennummer;Alter\n42;30\n")
    (folder / "my-feeds.opml").write_text(f'<opml><body><outline text="A" xmlUrl="{feed_url}"/></body></opml>')
    (folder / "archive.mbox").write_bytes(b"From a Mon Jan  1 00:00:00 2024\n" + message("archived"))
    table = re.findall(r"(?m)^\| (?:user|ann|bob) .*", MANUAL["alerts.md"].read_text())
    with (folder / "alerts.csv").open("w") as file:
        csv.writer(file).writerows([cell.strip() for cell in row.split("|")[1:-1]] for row in table)


@pytest.fixture(scope="module")
def follow(tmp_path_factory):
    """Follows a page, on one trained store with its API. It has no worker, so nothing is sent or polled unasked."""
    folder = tmp_path_factory.mktemp("manual")
    settings = {"CONFIG": os.devnull, "DATA_DIR": str(folder / "data"), "API_KEY": KEY, "TRAIN_SECONDS": "0"}
    settings |= dict.fromkeys(["ALLOWED_HOSTS", "SMTP_HOST"], "127.0.0.1") | {"SMTP_SENDER": "alerts@example.org"}

    @contextlib.contextmanager
    def inside():
        environment = {name: value for name, value in os.environ.items() if not name.upper().startswith("RECSYS_")}
        environment |= {f"RECSYS_{name}": value for name, value in settings.items()}
        with contextlib.chdir(folder), mock.patch.dict(os.environ, environment, clear=True):
            yield

    def local(code):
        code = code.replace("127.0.0.1:8000", address)
        return re.sub(r"(https?|(\w+))://[\w.]*example\.org", lambda url: f"{url[2] or 'http'}://{site}", code)

    @cache
    def follow(name):
        shell, python = ("".join(blocks(MANUAL[name], language)) for language in ("sh", "python"))
        with inside():
            printed = run_shell(local(blocks(MANUAL["api.md"], "sh")[0] + shell))
            more, names = run_python(local(python))
        return f"{printed}\n{more}", names

    with contextlib.ExitStack() as stack:
        publisher, listener = map(stack.enter_context, [Publisher(), socket.create_server(("127.0.0.1", 0))])
        address, site = f"127.0.0.1:{listener.getsockname()[1]}", f"127.0.0.1:{publisher.server_port}"
        settings["PUBLIC_URL"] = f"http://{address}"
        publisher.feed("/blog", {"title": "blogged"})
        write_files(folder, publisher.feed("/feed", {"title": "fetched"}))
        with inside():
            service = stack.enter_context(open_service(load_settings()))
            run_shell("recsys import feedback ratings.csv; recsys train")
        service.wake = lambda task: route_pending(service) if task == "route" else None
        server = uvicorn.Server(uvicorn.Config(create_app(service), log_config=None, ws="none"))
        (thread := threading.Thread(target=server.run, args=([listener],))).start()
        stack.callback(thread.join)
        stack.callback(setattr, server, "should_exit", True)
        yield follow


@pytest.mark.parametrize("name", PRINTED)
def test_a_pages_examples_run(follow, name):
    printed, _ = follow(name)
    assert [pattern for pattern in PRINTED[name] if not re.search(pattern, printed)] == [], printed


def test_no_pages_examples_are_left_out():
    with_examples = {name for name, page in MANUAL.items() if blocks(page, "sh") + blocks(page, "python")}
    assert with_examples - {"benchmarks.md"} == set(PRINTED)


def test_the_examples_engine_takes_any_form_of_an_id_and_unknown_ones(follow):
    engine = follow("evaluation.md")[1]["engine"]
    assert engine.recommend("4") == engine.recommend(4.0) == engine.recommend(4) != engine.recommend("nobody")
    assert len(engine.recommend("nobody")) == 10
    assert all(1 <= rating <= 5 for rating in engine.predict(4, [2, "unheard of"]))
    with pytest.raises(NotFound):
        engine.similar("unheard of")
