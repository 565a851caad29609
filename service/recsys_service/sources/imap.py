"""Polls a mailbox (RFC 3501) without changing it.

The standard library's client takes a reply of any size, and repeats commands in its errors.
"""

import base64
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import count
from typing import Any, NamedTuple

from recsys_service.sources.articles import Poll, Polled, PollFailed
from recsys_service.sources.dialogue import (
    FIRST_POLL_MESSAGES,
    MAX_FETCHED_BYTES,
    MAX_REPLY_BYTES,
    Dialogue,
    Location,
    open_dialogue,
)

_LITERAL = re.compile(rb"\{(\d{1,19})\}\Z")
_STATUS = re.compile(rb"\S+ (?:OK|NO|BAD|BYE)\b", re.IGNORECASE)


def check_mailbox_url(url: str) -> None:
    """Raises ValueError unless `url` is imap://host[:port][/mailbox] or imaps://host[:port][/mailbox]."""
    _locate(url)


def poll_mailbox(poll: Poll) -> Polled:
    """The state holds the UID of the last message dealt with, and the UIDVALIDITY under which it counts."""
    with open_dialogue(poll, _locate) as server:
        session = _Session(server)
        _log_in(session, poll)
        polled = _read_mailbox(session, poll.state)
        with suppress(OSError, PollFailed):
            session.ask("LOGOUT")
    return polled


class _Reply(NamedTuple):
    text: bytes  # its untagged lines, in upper case
    literals: list[bytes]

    def number(self, pattern: bytes) -> int | None:
        found = re.findall(pattern, self.text, re.MULTILINE)
        return int(found[-1]) if found else None

    def words_after(self, name: bytes) -> list[bytes]:
        return b" ".join(re.findall(rb"^\* %b (.*)" % name, self.text, re.MULTILINE)).split()


class _Session:
    def __init__(self, server: Dialogue) -> None:
        self.server, self._tags = server, count(1)

    def ask(self, command: str, refusal: str | None = None, *, when_prompted: str | None = None) -> _Reply:
        tag = f"A{next(self._tags)} "
        self.server.send(tag + command)
        text, literals, size = bytearray(), [], 0
        while not (line := self.server.read_line()).startswith(tag.encode()):
            if line.startswith(b"+") and when_prompted:
                self.server.send(when_prompted)
                when_prompted = None
            literal = None if _STATUS.match(line) else _LITERAL.search(line)
            size += len(line) + 1 + (int(literal[1]) if literal else 0)
            if size > MAX_REPLY_BYTES:
                raise self.server.too_long()
            text += line.upper() + b"\n"
            if literal:
                literals.append(self.server.read_exactly(int(literal[1])))
        status = line[len(tag) :].upper()
        if status.startswith((b"NO [UNAVAILABLE]", b"NO [INUSE]", b"NO [LIMIT]")):
            raise self.server.failure("is not available now")
        if not status.startswith(b"OK"):
            raise self.server.failure(refusal or f"refused {command.partition(' ')[0]}")
        return _Reply(bytes(text), literals)

    def capabilities(self) -> list[bytes]:
        return self.ask("CAPABILITY").words_after(b"CAPABILITY")


def _locate(url: str) -> Location:
    location = Location.parse(url, {"imap": 143, "imaps": 993})
    if len(location.name) > 1000:
        raise ValueError("the mailbox's name is longer than 1,000 characters")
    return replace(location, name=location.name or "INBOX")


def _log_in(session: _Session, poll: Poll) -> None:
    server = session.server
    greeting = server.read_line().upper()
    if greeting.startswith(b"* PREAUTH"):
        server.credentials()  # this greeting rules out STARTTLS, so it is trusted only where a password would be
        return
    if not greeting.startswith(b"* OK"):
        raise server.failure("is not available now" if greeting.startswith(b"* BYE") else "does not answer in IMAP")
    offered = session.capabilities()
    if b"STARTTLS" in offered and not server.is_encrypted:
        session.ask("STARTTLS", "could not start TLS")
        server.start_tls()
        offered = session.capabilities()
    if not poll.username:
        raise server.failure("asks for a user name and password")
    username, password = server.credentials()
    refusal = "refused the user name or password"
    if b"AUTH=PLAIN" in offered:  # unlike LOGIN, it is defined for any Unicode
        secret = base64.b64encode(f"\0{username}\0{password}".encode()).decode()
        session.ask("AUTHENTICATE PLAIN", refusal, when_prompted=secret)
    elif b"LOGINDISABLED" in offered:
        raise server.failure("takes no password on this connection")
    else:
        session.ask(f"LOGIN {_quoted(username)} {_quoted(password)}", refusal)


def _read_mailbox(session: _Session, state: Mapping[str, Any]) -> Polled:
    name = session.server.location.name
    refusal = f"has no mailbox {name}, or does not show it to this user"
    mailbox = session.ask(f"EXAMINE {_quoted(_in_utf7(name))}", refusal)
    validity = mailbox.number(rb"^\* OK \[UIDVALIDITY (\d{1,19})\]")
    size = mailbox.number(rb"^\* (\d{1,19}) EXISTS")
    is_known = validity is not None and validity == state.get("uidvalidity")
    last = state["last"] if is_known else 0
    uids = []
    if size:
        wanted = f"UID {last + 1}:*" if is_known else f"{max(size - FIRST_POLL_MESSAGES + 1, 1)}:*"
        found = session.ask(f"UID SEARCH {wanted}", "could not list the mailbox").words_after(b"SEARCH")
        # A range that ends in * holds the newest message even when that is below its start.
        uids = sorted({int(uid) for uid in found if uid.isdigit() and len(uid) <= 10 and int(uid) > last})
    articles, done = session.server.fetch(uids, lambda uid: _download(session, uid))
    state = {"uidvalidity": validity, "last": uids[done - 1] if done else last}
    return Polled(articles, state, title=name, has_more=done < len(uids))


def _download(session: _Session, uid: int) -> bytes | None:
    reply = session.ask(f"UID FETCH {uid} (BODY.PEEK[]<0.{MAX_FETCHED_BYTES}>)", "could not send a message")
    return reply.literals[0][:MAX_FETCHED_BYTES] if reply.literals else None


def _in_utf7(name: str) -> str:
    """IMAP's own kind of it (RFC 3501, 5.1.3)."""

    def shifted(run: re.Match[str]) -> str:
        return "&" + base64.b64encode(run[0].encode("utf-16-be"), b"+,").decode().rstrip("=") + "-"

    return re.sub("[^ -~]+", shifted, name.replace("&", "&-"))


def _quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'
