import time
from dataclasses import replace

from playwright.sync_api import expect

from tests.support import KEY, wait_for


def test_an_operator_walks_the_console(site, browse, publisher):
    page, jobs = browse(None), site.service.store.jobs

    def go_to(name):
        page.get_by_role("navigation", name="Main").get_by_role("link", name=name).click()
        expect(page.get_by_role("heading", level=1)).to_have_text(name)

    # The test takes the worker's part, so that the progress stands still to be seen.
    with (lease := jobs.lease()).held(wait=True):
        go_to("Training")
        page.get_by_role("button", name="Train now").click()
        expect(page.locator("#pulse")).to_contain_text("Waiting for a worker")
        job = jobs.start(lease, jobs.state().waiting, time.time())
        jobs.report(lease, replace(job, progress=0.4, step="learning the blend"))
        expect(page.locator("#pulse")).to_contain_text("40%: learning the blend")
        counts = dict.fromkeys(["users", "items", "feedback"], 0)
        done = replace(job, state="done", finished=time.time(), trained_on=counts)
        jobs.finish(lease, done, report={"settings": {}, "measures": {}})
    run = page.get_by_role("row").filter(has_text=job.id[:8])
    page.once("dialog", lambda question: question.accept())
    run.get_by_role("button", name="Roll back").click()
    run.get_by_role("button", name="Unpin").click()
    expect(page.locator(".notice")).to_have_text("The next training will choose its own settings.")
    go_to("Quality")

    url = publisher.put("/lighthouses", status=500)
    (source,) = site.api.post("/users/keeper/subscriptions", {"url": url})["subscriptions"]
    wait_for(lambda: site.api.get(f"/sources/{source['id']}")["last_error"])
    go_to("Overview")
    expect(page.locator(".health .badge").first).to_have_text("Running")
    page.get_by_role("link", name="Failing sources").click()
    publisher.feed("/lighthouses", {"guid": "lamp", "title": "A new lamp for the lighthouse"})
    page.get_by_role("row").filter(has_text=url).get_by_role("button", name="Poll now").click()
    wait_for(lambda: site.api.top("keeper", record=False))

    site.api.put("/users/keeper/alerts/Lamps", {"query": "lamp"})
    go_to("Alerts")
    page.get_by_role("link", name="keeper").click()
    expect(page.locator(".compared h2 bdi")).to_have_text(["A new lamp for the lighthouse"] * 2)
    page.get_by_label("Second model").select_option("clique")
    expect(page.get_by_role("region", name="The list by clique")).to_be_visible()

    go_to("Users")
    page.get_by_label("Reader's name").fill("keeper's friend")
    page.get_by_role("button", name="Make a link").click()
    page.goto(page.get_by_label("Sign-in link").input_value())
    expect(page.get_by_role("main")).to_contain_text("keeper's friend")


def test_the_reference_makes_a_call_and_asks_no_other_host(site, browse):
    page, asked = browse(None), []
    page.on("request", lambda request: asked.append(request.url))
    page.goto("/docs")
    page.get_by_role("button", name="Authorize").first.click()
    page.locator(".modal-ux input").fill(KEY)
    page.locator(".modal-ux .authorize").click()
    page.locator(".modal-ux .btn-done").click()
    page.locator('[data-path="/v1/status"]').click()
    page.get_by_role("button", name="Try it out").click()
    page.get_by_role("button", name="Execute").click()
    expect(page.locator(".live-responses-table")).to_contain_text('"backlog"')
    assert [url for url in asked if not url.startswith(site.url)] == []
