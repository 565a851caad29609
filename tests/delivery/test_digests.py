import re
import ssl
import time
from datetime import datetime

import pytest
import trustme
from aiosmtpd.smtp import AuthResult

from recsys_profiles.inboxes import Entry
from recsys_service.alerts.routing import route_pending
from recsys_service.delivery.digests import INVITATIONS, Digest
from recsys_service.fields import DAY

DIGEST = {"kind": "digest", "address": "ann@example.org"}


def state(api):
    return api.get("/users/ann/channels")["channels"][0]["state"]


def link(mail):
    return re.search(r"https://alerts\.example\.org(/digests/\S+)", mail.get_body("plain").get_content())[1]


def test_from_confirming_to_unsubscribing(api, mailbox, arrive, work):
    ann = api.as_user("ann")
    ann.post("/users/ann/channels", DIGEST | {"confirmed": True}, status=403)
    made = ann.post("/users/ann/channels", DIGEST)
    arrive("ann", "a")
    work(DAY)
    (invitation,) = mailbox.mails
    ann.post(f"/users/ann/channels/{made['id']}/retry")
    assert "<button" in api.http.get(link(invitation)).text
    assert api.http.post(link(invitation)[:-1]).status_code == 404
    work(2 * DAY)
    assert (len(mailbox.mails), state(api)) == (1, "unconfirmed")

    assert api.http.post(link(invitation)).is_success
    arrive("ann", "best", score=2)
    work(3 * DAY)
    work(4 * DAY)
    _, digest = mailbox.mails
    assert re.findall(r"\d\. About (\w+)", digest.get_body("plain").get_content()) == ["best", "a"]
    assert (digest["From"], digest["Subject"]) == ("Bücherei <alerts@example.org>", "2 new for news")
    assert f"List-Unsubscribe: <https://alerts.example.org{link(digest)}>\r\n".encode() in mailbox.envelopes[1].content
    assert digest["List-Unsubscribe-Post"] == "List-Unsubscribe=One-Click"

    api.http.get(link(digest))
    assert state(api) == "active"
    assert api.http.post(link(digest), data={"List-Unsubscribe": "One-Click"}).status_code == 200
    assert api.http.post(link(invitation)).status_code == 404
    ann.post(f"/users/ann/channels/{made['id']}/retry", {"since": 0})
    arrive("ann", "late")
    work(5 * DAY)
    assert (len(mailbox.mails), state(api)) == (2, "unsubscribed")


def test_confirmation_mails_are_rationed_by_user_and_by_mailbox(api):
    ann = api.as_user("ann")
    for n in range(INVITATIONS):
        made = ann.post("/users/ann/channels", DIGEST | {"address": f"Ann+{n}@example.org"})
        ann.delete(f"/users/ann/channels/{made['id']}")
    assert "a day" in ann.post("/users/ann/channels", DIGEST | {"address": "b@example.org"}, status=422)["detail"]
    assert "this week" in api.as_user("bob").post("/users/bob/channels", DIGEST, status=422)["detail"]


def test_text_stays_text(api, mailbox, arrive, work):
    api.post("/users/ann/channels", DIGEST | {"address": "a@example.org\r\nBcc: b@example.org"}, status=422)
    api.post("/users/ann/channels", DIGEST | {"confirmed": True})
    name = "é\r\nBcc: b@example.org\u2028=?utf-8?q?=0ABcc:_c?=<i>"
    arrive("ann", "a", alert=name, title="<script>\n.\nx", url="javascript:x()", text="about <img src=x> " + "é" * 2000)
    work(DAY)
    (mail,), (envelope,) = mailbox.mails, mailbox.envelopes
    assert (envelope.rcpt_tos, mail["Bcc"], envelope.content.isascii()) == (["ann@example.org"], None, True)
    assert mail["Subject"] == "1 new for é Bcc: b@example.org = ?utf-8?q?=0ABcc:_c?=<i>"
    page = mail.get_body("html").get_content()
    assert ("&lt;script&gt;" in page, re.search("<script|<img|<i>|javascript:", page)) == (True, None)


def test_a_refused_digest_is_sent_later_and_a_long_one_in_parts(api, mailbox, arrive, work):
    api.post("/users/ann/channels", DIGEST | {"confirmed": True})
    arrive("ann", *map(str, range(201)))
    mailbox.refusal = "451 Try later"
    work(DAY)
    assert "451 Try later" in api.get("/channels/failing")["channels"][0]["error"]
    for days, mailbox.refusal in enumerate(["552 Mailbox full", "530 Log in first", "554 5.7.1 Relay denied"], 2):
        work(days * DAY)
        assert state(api) == "failing"
    mailbox.refusal = "550 No such user"
    work(5 * DAY)
    assert state(api) == "stopped"
    mailbox.refusal = None
    api.post("/channels/failing/retry")
    work()
    assert [mail["Subject"] for mail in mailbox.mails] == ["200 new for news", "1 new for news"]


def test_one_click_is_offered_only_over_https(api, open_another, mailbox, arrive, work):
    api.post("/users/ann/channels", DIGEST | {"confirmed": True})
    arrive("ann", "a")
    work(DAY, open_another(**mailbox.settings | {"public_url": "http://alerts.example.org"}))
    (digest,) = mailbox.mails
    assert ("List-Unsubscribe" in digest, "List-Unsubscribe-Post" in digest) == (True, False)


def test_an_unset_public_url_is_named(open_another, connect, mailbox):
    api = connect(open_another(**mailbox.settings | {"public_url": None}))
    assert "RECSYS_PUBLIC_URL" in api.post("/users/ann/channels", DIGEST, status=422)["detail"]


@pytest.mark.filterwarnings("ignore:Session.login_data", "ignore:Requiring AUTH")
@pytest.mark.parametrize("security", ["starttls", "tls"])
def test_tls_is_verified_and_the_login_used(security, api, open_another, open_mailbox, work, tmp_path, monkeypatch):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    mailbox = open_mailbox(
        **{"tls_context" if security == "starttls" else "ssl_context": context},
        authenticator=lambda *given: AuthResult(success=tuple(given[-1]) == (b"me", b"right"), handled=False),
        auth_required=True,
        auth_require_tls=security == "starttls",
    )

    def error(password, days):
        login = {"smtp_security": security, "smtp_username": "me", "smtp_password": password}
        work(days * DAY, open_another(**mailbox.settings | login))
        return api.get("/users/ann/channels")["channels"][0]["error"]

    api.post("/users/ann/channels", DIGEST)
    assert "certificate" in error("right", 0)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    assert "RECSYS_SMTP_PASSWORD" in error("wrong", 1)
    assert (error("right", 2), len(mailbox.mails)) == (None, 1)


@pytest.mark.parametrize(
    ("wish", "now", "expected"),
    [
        ({}, "2026-03-28T06:59Z", "2026-03-28T07:00Z"),
        ({}, "2026-03-28T07:00Z", "2026-03-29T06:00Z"),
        ({"hour": 2}, "2026-03-28T12:00Z", "2026-03-29T01:00Z"),
        ({"hour": 2}, "2026-10-25T00:00Z", "2026-10-26T01:00Z"),
        ({"frequency": "weekly"}, "2026-03-23T07:00Z", "2026-03-30T06:00Z"),
        (
            {"frequency": "weekly", "weekday": "friday", "timezone": "pacific/auckland"},
            "2026-06-01T00:00Z",
            "2026-06-04T20:00Z",
        ),
    ],
)
def test_a_digest_keeps_the_users_clock(wish, now, expected):
    digest = Digest(**DIGEST | {"timezone": "Europe/Paris"} | wish)
    assert digest.next_round(datetime.fromisoformat(now).timestamp()) == datetime.fromisoformat(expected).timestamp()


def test_a_digest_or_feed_of_one_alert_tells_nothing_of_the_others(service, api, mailbox, work):
    api.post("/alerts", [{"user": "ann", "name": name, "query": name} for name in ("comet", "vacancy")])
    api.post("/users/ann/channels", DIGEST | {"confirmed": True, "alerts": ["comet"], "per_day": 2})
    feed = api.post("/users/ann/inbox/feeds", {"alert": "comet"})["url"]
    api.post("/items", {"id": "a", "title": "News", "text": "A comet, and a Vacancy"})
    route_pending(service)
    work(DAY)
    (mail,) = mailbox.mails
    assert mail["Subject"] == "1 new for comet"
    assert re.findall(r"<(?:b|strong)>(\w+)<", mail.get_body("html").get_content())[-1:] == ["comet"]
    assert "vacancy" not in mail.get_body("plain").get_content() + api.http.get(feed).text


def two_a_day(service, api, user, days):
    entries = [
        Entry(f"{day}-{score}", ["news"], [], score, time.time() + day * DAY) for day in days for score in (1, 2)
    ]
    api.post("/items", [{"id": entry.item} for entry in entries])
    service.store.users.change([(user, {})])
    service.store.inboxes.deliver({user: entries})


def listed(mailbox):
    return [re.findall(r"\d\. (\S+)", mail.get_body("plain").get_content()) for mail in mailbox.mails]


def test_each_day_of_an_outage_has_its_own_share(service, api, mailbox, work):
    api.post("/users/ann/channels", DIGEST | {"confirmed": True, "per_day": 1})
    two_a_day(service, api, "ann", [0])
    mailbox.refusal = "451 Not now"
    work(DAY)
    two_a_day(service, api, "ann", [1, 2, 3])
    mailbox.refusal = None
    for day in (3, 4):
        work(day * DAY)
    assert listed(mailbox) == [["0-2"], ["1-2", "2-2", "3-2"]]


def test_a_merged_users_past_has_one_days_share(service, api, mailbox, work):
    api.post("/users/ann/channels", DIGEST | {"confirmed": True, "per_day": 1})
    two_a_day(service, api, "guest", range(-9, 0))
    api.post("/users/ann/merge", {"from": "guest"})
    work(DAY)
    assert list(map(len, listed(mailbox))) == [1]


def test_a_digest_that_is_asked_for_again_comes_now_under_another_id(api, mailbox, arrive, work):
    made = api.post("/users/ann/channels", DIGEST | {"confirmed": True, "per_day": 1})
    arrive("ann", "a", title="a")
    work(DAY)
    arrive("ann", "b", title="b")
    api.post(f"/users/ann/channels/{made['id']}/retry", {"since": 0})
    work()
    assert len({mail["Message-ID"] for mail in mailbox.mails}) == 2
    work(2 * DAY)
    assert listed(mailbox) == [["a"], ["a"], ["b"]]


def test_merged_users_get_one_mail_from_two_like_digests(api, mailbox, arrive, work):
    arrive("ann", "for-both")
    for user in ("ann", "guest"):
        api.post(f"/users/{user}/channels", DIGEST | {"confirmed": True})
        arrive(user, f"for-{user}", "for-both")
    api.post("/users/ann/merge", {"from": "guest"})
    work(DAY)
    assert [mail["Subject"] for mail in mailbox.mails] == ["3 new for news"]


def test_a_merge_keeps_a_working_digest_beside_a_stopped_one(api, mailbox, arrive, work):
    for user in ("ann", "guest"):
        api.post(f"/users/{user}/channels", DIGEST | {"confirmed": True})
    arrive("ann", "a")
    mailbox.refusal = "550 5.1.1 No such user"
    work(DAY)
    api.post("/users/ann/merge", {"from": "guest"})
    assert [one["state"] for one in api.get("/users/ann/channels")["channels"]] == ["stopped", "active"]


@pytest.mark.parametrize("hour", [8, 9])
@pytest.mark.parametrize(("mailed", "other"), [("guest", "ann"), ("ann", "guest")])
def test_a_merge_mails_nothing_that_the_address_has_had(api, mailbox, arrive, work, mailed, other, hour):
    api.post("/users/ann/channels", DIGEST | {"confirmed": True})
    api.post("/users/guest/channels", DIGEST | {"confirmed": True, "hour": hour})
    arrive(mailed, "old", "both", title=None)
    work(DAY)
    arrive(other, "both", "new", title=None)
    api.post("/users/ann/merge", {"from": "guest"})
    work(3 * DAY)
    first, *later = listed(mailbox)
    assert (first, {item for mail in later for item in mail}) == (["old", "both"], {"new"})


def test_a_merge_still_mails_what_a_daily_limit_left_out(api, mailbox, arrive, work):
    api.post("/users/guest/channels", DIGEST | {"confirmed": True, "per_day": 1})
    arrive("guest", "a", "b", title=None)
    work(DAY)
    api.post("/users/ann/channels", DIGEST | {"confirmed": True})
    arrive("ann", "a", "b", title=None)
    api.post("/users/ann/merge", {"from": "guest"})
    work(3 * DAY)
    assert {item for mail in listed(mailbox) for item in mail} == {"a", "b"}


def test_a_merge_does_not_repeat_a_mail_that_waits_for_another_try(api, mailbox, arrive, work):
    for user in ("ann", "guest"):
        api.post(f"/users/{user}/channels", DIGEST | {"confirmed": True})
        arrive(user, "a", title="a")
    mailbox.refusal = "451 Not now"
    work(DAY)
    api.post("/users/ann/merge", {"from": "guest"})
    mailbox.refusal = None
    for day in (2, 4):
        work(day * DAY)
    assert listed(mailbox) == [["a"]]


@pytest.mark.parametrize("wider", [[], ["news", "more"]])
def test_a_merge_joins_like_digests_whose_alerts_overlap(api, mailbox, arrive, work, wider):
    for user, alerts in {"ann": ["news"], "guest": wider}.items():
        api.post("/alerts", [{"user": user, "name": name, "query": name} for name in ("news", "more")])
        api.post(f"/users/{user}/channels", DIGEST | {"confirmed": True, "alerts": alerts})
    api.post("/users/ann/merge", {"from": "guest"})
    arrive("ann", "a", title="a")
    arrive("ann", "b", title="b", alert="more")
    work(DAY)
    assert listed(mailbox) == [["a", "b"]]
