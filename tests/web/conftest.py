import contextlib
import os
import shutil

import pytest
from fastapi.testclient import TestClient

from recsys_api.app import create_app
from recsys_service.service import open_service
from recsys_service.settings import Settings
from recsys_service.signing_in import invite
from tests.support import KEY, Recsys
from tests.web.support import Visitor

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--no-first-run"]
LOOPBACK_ONLY = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server"]


@pytest.fixture
def sign_in(service):
    """Gives a signed-in `Visitor`: a reader, or with None the operator."""
    with contextlib.ExitStack() as stack:

        def visitor(user, service=service):
            url = service.settings.public_url or "http://testserver"
            http = stack.enter_context(TestClient(create_app(service), base_url=url))
            assert http.post(invite(service, user, url), follow_redirects=False).status_code == 303
            return Visitor(http, "console" if user is None else "reader")

        yield visitor


@pytest.fixture
def reader(sign_in):
    return sign_in("ann")


@pytest.fixture
def operator(sign_in):
    return sign_in(None)


@pytest.fixture(scope="session")
def chromium():
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("there is no browser: install Debian's chromium")
    return program


@pytest.fixture(scope="session")
def site(chromium, tmp_path_factory):
    """One `recsys serve` for all browser tests, so each should use names of its own. It has `url`, `api`, `service`."""
    folder = tmp_path_factory.mktemp("site")
    site = Recsys(folder, allowed_hosts="127.0.0.1", rating_scale="1..5", train_seconds=0, config=os.devnull)
    with site.serving(), open_service(Settings(data_dir=folder / "data", api_key=KEY)) as site.service:
        site.url = f"http://127.0.0.1:{site.port}"
        yield site


@pytest.fixture(scope="module")
def browser(chromium):
    """Playwright keeps an event loop running in this thread, so it must not outlast the file that uses it."""
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=20_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET + LOOPBACK_ONLY)


@pytest.fixture
def browse(site, browser):
    """Gives a Playwright page, signed in as a reader, or with None as the operator.

    An error in a script, or anything that the content security policy blocks, fails the test.
    """
    faults = []
    with contextlib.ExitStack() as stack:

        def page_of(user, **options):
            page = stack.enter_context(browser.new_context(base_url=site.url, **options)).new_page()
            page.on("pageerror", faults.append)
            page.on("console", lambda note: faults.append(note.text) if "Content Security" in note.text else None)
            page.goto(invite(site.service, user, site.url, is_reusable=True))
            return page

        yield page_of
    assert not faults
