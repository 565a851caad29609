import json
import socket
import threading
from contextlib import contextmanager, suppress
from dataclasses import replace

import pytest

from recsys_service.sources import dialogue, guard, imap, nntp
from recsys_service.sources.articles import Poll, PollFailed
from recsys_service.sources.imap import check_mailbox_url, poll_mailbox
from recsys_service.sources.nntp import check_newsgroup_url, poll_newsgroup
from tests.sources import servers
from tests.sources.servers import HOST, PASSWORD, USERNAME, message

authority, trusted = servers.authority, servers.trusted
news_server, mail_server = servers.news_server, servers.mail_server
pytestmark = pytest.mark.usefixtures("trusted")


class Source:
    """A fresh group or mailbox, polled as the service does it."""

    def __init__(self, server, name=None):
        is_news = server.scheme == "nntp"
        self.server, self.state = server, {}
        self.name = name or (server.new_group() if is_news else server.new_mailbox())
        self.poller = poll_newsgroup if is_news else poll_mailbox

    def post(self, *subjects):
        self.server.post(self.name, *map(message, subjects))

    def poll(self, **changes):
        polled = self.poller(self.server.poll(self.name, state=self.state, **changes))
        self.state = json.loads(json.dumps(polled.state))
        return polled

    def titles(self, **changes):
        polled = self.poll(**changes)
        return "".join(article.title for article in polled.articles) + "+" * polled.has_more


@pytest.fixture(params=["news_server", "mail_server"])
def source(request):
    return Source(request.getfixturevalue(request.param))


@contextmanager
def scripted(greeting, *answers):
    """For what no sound server does. Yields its port and the lines that it heard."""
    heard = []

    def serve():
        with suppress(OSError), listener.accept()[0] as peer, peer.makefile("rb") as lines:
            peer.sendall(greeting + b"\r\n")
            for line, answer in zip(lines, [*answers, None], strict=False):
                heard.append(line.strip().decode())
                if answer is None:
                    break
                peer.sendall(answer + b"\r\n")

    with socket.create_server((HOST, 0)) as listener:
        thread = threading.Thread(target=serve, daemon=True)
        thread.start()
        yield listener.getsockname()[1], heard
        thread.join(10)


def poll_scripted(scheme, port):
    poller = poll_newsgroup if scheme == "nntp" else poll_mailbox
    return poller(Poll(f"{scheme}://{HOST}:{port}/a.b", USERNAME, PASSWORD, allowed=[HOST]))


@pytest.mark.parametrize("tls", [False, True])
def test_only_what_is_new_is_fetched(source, tls):
    assert source.titles(tls=tls) == ""
    source.post("a", "b")
    assert source.titles(tls=tls) == "ab"
    assert source.titles(tls=tls) == ""
    source.post("c")
    assert source.titles(tls=tls) == "c"


def test_a_body_arrives_unchanged(source):
    body = "Grüße\n.\n..two dots\nA1 OK done\n{5}"
    source.server.post(source.name, message("a", body, Message_ID=f"<{source.name}@example.org>"))
    (article,) = source.poll().articles
    assert (article.text, article.guid) == (body, f"<{source.name}@example.org>")


def test_the_first_poll_takes_the_newest_and_later_ones_miss_nothing(source, monkeypatch):
    monkeypatch.setattr(nntp, "FIRST_POLL_MESSAGES", 2)
    monkeypatch.setattr(imap, "FIRST_POLL_MESSAGES", 2)
    monkeypatch.setattr(dialogue, "MAX_POLL_MESSAGES", 3)
    source.post(*"abcd")
    assert source.titles() == "cd"
    source.post(*"efghij")
    assert [source.titles(), source.titles()] == ["efg+", "hij"]
    monkeypatch.setattr(dialogue, "MAX_POLL_BYTES", 1)
    source.post(*"kl")
    assert [source.titles(), source.titles()] == ["k+", "l"]


def test_a_huge_message_is_cut_short(source):
    source.server.post(source.name, message("a", ("word " * 100 + "\n") * 5000), message("b"))
    huge, small = source.poll().articles
    assert (huge.title, small.text) == ("a", "Some words.")
    assert len(huge.text or "") < dialogue.MAX_FETCHED_BYTES


@pytest.mark.parametrize("tls", [False, True])
def test_certificates_are_verified(source, tls, monkeypatch):
    url = source.server.url(source.name, tls=tls).replace(HOST, "localhost")
    with pytest.raises(PollFailed, match=r"certificate .* mismatch"):
        source.poll(url=url)
    monkeypatch.delenv("SSL_CERT_FILE")
    with pytest.raises(PollFailed, match=r"certificate .* not trusted"):
        source.poll(tls=tls)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"password": "wrong-secret"}, "refused the user name or password"),
        ({"password": "secret\r\nQUIT"}, "control character"),
        ({"username": None, "password": None}, "asks for a user name"),
        ({"allowed": []}, "not at a public address"),
    ],
)
def test_a_failure_names_its_cause_and_no_secret(source, changes, cause):
    with pytest.raises(PollFailed, match=cause) as failure:
        source.poll(**changes)
    assert "secret" not in str(failure.value)


def test_a_missing_group_or_mailbox(source):
    with pytest.raises(PollFailed, match=r"has no (such newsgroup|mailbox)"):
        Source(source.server, "not.there").poll()


@pytest.mark.parametrize("kind", [servers.NewsServer, servers.MailServer])
def test_a_password_goes_in_the_clear_only_to_a_listed_host(kind, authority, monkeypatch):
    with kind(authority, tls=False) as server:
        source = Source(server)
        source.post("a")
        assert source.titles() == "a"
        monkeypatch.setattr(guard, "is_permitted", lambda host, address, allowed: address == HOST)
        with pytest.raises(PollFailed, match="the password was not sent"):
            source.poll(allowed=[])


def test_an_open_group_needs_no_login_and_may_have_gaps(news_server):
    source = Source(news_server, news_server.new_group("open"))
    news_server.post(source.name, message("a"), message("b", Message_ID="<cancelled@example.org>"), message("c"))
    news_server.control("cancel", "<cancelled@example.org>")
    assert source.titles(username=None, password=None) == "ac"


@pytest.mark.parametrize("last", [2, 3, 900])
def test_a_renumbered_group_is_read_afresh(news_server, last):
    source = Source(news_server)
    source.post(*"abc")
    source.state = {"last": last, "id": "<another@example.org>"}
    assert [source.titles(), source.titles()] == ["abc", ""]


def test_a_group_is_read_afresh_if_no_article_has_the_last_number(news_server):
    source = Source(news_server)
    news_server.post(source.name, message("a"), message("b", Message_ID="<gap@example.org>"), message("c"))
    news_server.control("cancel", "<gap@example.org>")
    source.state = {"last": 2, "id": "<another@example.org>"}
    assert [source.titles(), source.titles()] == ["ac", ""]


def test_a_recreated_mailbox_is_read_afresh(mail_server):
    source = Source(mail_server)
    source.post("a", "b")
    assert source.titles() == "ab"
    with mail_server.client() as client:
        client.delete(source.name)
    mail_server.new_mailbox(source.name)
    source.post(*"cde")
    assert source.titles() == "cde"


@pytest.mark.parametrize("name", ["Listes/Été & 台北 日本語📬", 'a "quoted" \\ name'])
def test_any_mailbox_is_read_and_left_unseen(mail_server, name):
    source = Source(mail_server, mail_server.new_mailbox(name))
    source.post("a")
    polled = poll_mailbox(replace(mail_server.poll(name), url=mail_server.url(name.replace(" ", "%20"))))
    assert (polled.title, len(polled.articles)) == (name, 1)
    with mail_server.client() as client:
        assert client.status(mail_server.quoted(name), "(UNSEEN)")[1][-1].endswith(b"(UNSEEN 1)")


def test_a_server_older_than_capabilities_and_overviews():
    unknown, article = b"500 what?", b"220 2 <2@x>\r\n" + message("old") + b"."
    login = [unknown, b"200 reader", unknown, unknown, b"381 more", b"281 ok"]
    reading = [b"211 1 1 2 a.b", unknown, unknown, b"423 no", article, b"223 2 <2@x>"]
    with scripted(b"200 hi", *login, *reading) as (port, _):
        polled = poll_scripted("nntp", port)
    assert ([one.title for one in polled.articles], polled.state) == (["old"], {"last": 2, "id": "<2@x>"})


def test_login_is_quoted_and_a_refusal_is_not_repeated():
    script = [b"* OK", b"* CAPABILITY IMAP4rev1\r\nA1 OK", b"A2 BAD " + PASSWORD.encode()]
    with scripted(*script) as (port, heard), pytest.raises(PollFailed, match=r"refused the user name or password$"):
        poll_scripted("imap", port)
    assert heard[-1] == r'A2 LOGIN "reader" "sésame\"\\1"'


@pytest.mark.parametrize(
    ("scheme", "script", "cause"),
    [
        ("nntp", [b"* OK"], "does not answer in NNTP"),
        ("nntp", [b"400 busy"], "not available now"),
        ("nntp", [b"200 hi"], "closed the connection"),
        ("nntp", [b"200 hi", b"101 list\r\nnever ending"], "took too long"),
        ("imap", [b"200 hi"], "does not answer in IMAP"),
        ("imap", [b"* OK", b"* still thinking"], "took too long"),
        ("imap", [b"* OK", b"* 1 FETCH (BODY[] {99999999999}"], "more than 16 MB"),
        ("imap", [b"* OK", b"* CAPABILITY STARTTLS\r\nA1 OK", b"A2 NO"], "could not start TLS"),
    ],
)
def test_a_misbehaving_server(scheme, script, cause, monkeypatch):
    if cause == "took too long":
        monkeypatch.setattr(dialogue, "DEADLINE_SECONDS", 0.2)
    with scripted(*script) as (port, _), pytest.raises(PollFailed, match=cause):
        poll_scripted(scheme, port)


@pytest.mark.parametrize(
    ("check", "url", "cause"),
    [
        (check_newsgroup_url, "news:sci.space", "must begin with"),
        (check_newsgroup_url, "nntp:///sci.space", "no valid host"),
        (check_newsgroup_url, "nntp://example.org", "one newsgroup"),
        (check_newsgroup_url, "nntp://example.org/sci.*", "one newsgroup"),
        (check_newsgroup_url, "nntp://example.org/sci.space/12", "one newsgroup"),
        (check_newsgroup_url, "nntp://example.org/a%0D%0APOST", "control character"),
        (check_mailbox_url, "imap://example.org/a\nb", "control character"),
        (check_mailbox_url, "imap://example.org:secret/INBOX", "port"),
        (check_mailbox_url, "imaps://ada:secret@example.org/INBOX", "apart from the URL"),
        (check_mailbox_url, "imaps://example.org/C#", "%23"),
    ],
)
def test_a_bad_url_is_refused_with_its_cause(check, url, cause):
    with pytest.raises(ValueError, match=cause) as refusal:
        check(url)
    assert "secret" not in str(refusal.value)
