import time

import pytest

from recsys_api import web
from recsys_service import signing_in
from recsys_service.signing_in import invite
from tests.support import KEY, Recsys

URL = "http://testserver"


def is_signed_in(service, visitor, role="reader"):
    return signing_in.signed_in(service, visitor.http.cookies[f"recsys_{role}"]) is not None


@pytest.mark.parametrize(("user", "role"), [("ann", "reader"), (None, "console")])
def test_a_link_outlasts_prefetching_and_works_once(service, api, raw_redis, user, role):
    link = invite(service, user, URL)
    for fetch in (api.http.head, api.http.get, api.http.get):
        assert fetch(link).status_code == 200
    assert not api.http.cookies
    assert api.http.post(link, headers={"Sec-Fetch-Site": "cross-site"}).status_code == 403

    cookie = api.http.post(link, follow_redirects=False).headers["set-cookie"]
    assert "HttpOnly" in cookie
    assert "SameSite=lax" in cookie
    assert "Secure" not in cookie
    assert "has been used" in api.http.post(link).text
    secret = api.http.cookies[f"recsys_{role}"]
    assert signing_in.signed_in(service, secret).user == user
    readers = {b"hash": raw_redis.hgetall, b"zset": lambda key: raw_redis.zrange(key, 0, -1), b"string": raw_redis.get}
    assert secret[-43:] not in str([(key, readers[raw_redis.type(key)](key)) for key in raw_redis.scan_iter()])


def test_the_cookie_is_secure_behind_https(open_another, sign_in):
    visitor = sign_in("ann", open_another(public_url="https://news.example.org"))
    assert [cookie.secure for cookie in visitor.http.cookies.jar] == [True]


def test_no_secret_passes_for_another(service, api, reader):
    link = invite(service, None, URL).rpartition("/")[2]
    for secret in (link, link.replace("invitation", "session"), api.as_user("ann").key, KEY):
        assert signing_in.signed_in(service, secret) is None
    session = reader.http.cookies["recsys_reader"]
    assert api.http.get("/v1/users/ann", headers={"Authorization": f"Bearer {session}"}).status_code == 401
    assert api.http.post(f"/sign-in/{session}").status_code == 404


def test_sessions_end(service, open_another, api, sign_in, monkeypatch):
    leaving, erased, staying, operator = sign_in("ann"), sign_in("bob"), sign_in("ann"), sign_in(None)
    secret, link = leaving.http.cookies["recsys_reader"], invite(service, "cy", URL)
    assert "You are signed out" in leaving.post("/sign-out").text
    api.post("/users/bob/erase")
    assert signing_in.signed_in(service, secret) is None
    assert not is_signed_in(service, erased)

    rekeyed = open_another(api_key="another")
    assert is_signed_in(service, operator, "console")
    assert not is_signed_in(rekeyed, operator, "console")
    assert is_signed_in(rekeyed, staying)

    later = time.time() + (signing_in.READER_DAYS + 1) * 86_400
    monkeypatch.setattr(time, "time", lambda: later)
    assert not is_signed_in(service, staying)
    assert not is_signed_in(service, operator, "console")
    assert api.http.post(link).status_code == 404


def test_every_page_checks_the_role_and_every_form_its_token(api, reader, operator):
    operator.http.cookies["recsys_reader"] = operator.http.cookies["recsys_console"]
    reader.http.cookies["recsys_console"] = reader.http.cookies["recsys_reader"]
    for route in web.routes():
        if route.path.startswith(("/static", "/sign-in", "/docs")):
            continue
        own, other = (operator, reader) if route.path.startswith("/console") else (reader, operator)
        path, method = route.path_format.format_map(dict.fromkeys(route.param_convertors, "1")), min(route.methods)
        for http in (api.http, other.http):
            assert http.request(method, path, data={"csrf": other.csrf}).status_code == 403, path
        if method == "POST":
            own.post(path, 403, csrf=other.csrf)
            assert own.http.post(path).status_code == 403


def test_browsers_get_error_pages_and_programs_problems(api):
    page = api.http.get("/nowhere", headers={"Accept": "text/html"})
    assert (page.status_code, "There is no page" in page.text) == (404, True)
    assert "default-src 'none'" in page.headers["content-security-policy"]
    assert "unsafe" not in page.headers["content-security-policy"]
    assert api.http.get("/v1/nowhere", headers={"Accept": "text/html"}).json()["status"] == 404
    assert "/sign-out" not in api.http.get("/openapi.json").json()["paths"]


def test_the_command_prints_a_link(shared_redis, api, tmp_path):
    recsys = Recsys(tmp_path, redis_url=shared_redis.url, public_url=URL)
    assert api.http.post(recsys.run("invite", "ann/b").strip()).url.path == "/welcome"
    assert api.get("/users/ann%2Fb")["id"] == "ann/b"
    assert "either USER or --console" in recsys.run("invite", check=False)


def test_the_demos_kind_of_link_lands_a_plain_client_on_the_list_again_and_again(service, api):
    api.post("/items", {"id": "a"})
    link = invite(service, "ann", URL, is_reusable=True)
    for _ in range(2):
        api.http.cookies.clear()
        assert api.http.get(link).text.count("<article") == 1
