"""Polls a newsgroup (RFC 3977), with STARTTLS (RFC 4642) and login (RFC 4643)."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from recsys_service.sources.articles import Poll, Polled, PollFailed
from recsys_service.sources.dialogue import FIRST_POLL_MESSAGES, MAX_FETCHED_BYTES, Dialogue, Location, open_dialogue

MAX_NUMBERS_LISTED = 2000

_GROUP_NAME = re.compile(r"[^\s!*,?\[\\\]]+")
_STATUS = re.compile(rb"([1-5]\d\d)(?: (.*))?")
_GROUP_RANGE = re.compile(rb"(\d{1,19}) +(\d{1,19}) +(\d{1,19})")
_OVERVIEW = re.compile(rb"(\d{1,19})\t(?:(?:[^\t]*\t){5}(\d{1,19}))?")
_NO_SUCH_ARTICLE = (420, 423, 430)
_UNSUPPORTED = (500, 501, 503)
_REFUSALS = {
    400: "is not available now",
    411: "has no such newsgroup, or does not show it to this user",
    480: "asks for a user name and password that may read this newsgroup",
    481: "refused the user name or password",
    483: "asks for TLS: use nntps://",
    502: "denies access",
}


def check_newsgroup_url(url: str) -> None:
    """Raises ValueError unless `url` is nntp://host[:port]/group or nntps://host[:port]/group."""
    _locate(url)


def poll_newsgroup(poll: Poll) -> Polled:
    """The state holds the number of the last article dealt with, and its Message-ID to notice renumbering."""
    with open_dialogue(poll, _locate) as server:
        _prepare(server)
        if poll.username:
            _log_in(server)
        polled = _read_group(server, poll.state)
        with suppress(OSError, PollFailed):
            _ask(server, "QUIT", 205)
    return polled


def _locate(url: str) -> Location:
    location = Location.parse(url, {"nntp": 119, "nntps": 563})
    if not _GROUP_NAME.fullmatch(location.name) or "/" in location.name or len(location.name.encode()) > 497:
        raise ValueError("the URL must end in the name of one newsgroup, as in nntps://news.example.org/sci.space")
    return location


def _prepare(server: Dialogue) -> None:
    """MODE READER comes first, since it may follow neither STARTTLS nor a login."""
    _status(server, "the connection", 200, 201)
    offered = _capabilities(server)
    if not offered or b"MODE-READER" in offered:
        _ask(server, "MODE READER", 200, 201, 480, *_UNSUPPORTED)
        offered = _capabilities(server)
    # A server that lists no capabilities may still know the command, and INN offers it even with no certificate.
    may_have_tls = not server.is_encrypted and (not offered or b"STARTTLS" in offered)
    if may_have_tls and _ask(server, "STARTTLS", 382, 480, 502, 580, *_UNSUPPORTED)[0] == 382:
        server.start_tls()


def _capabilities(server: Dialogue) -> set[bytes]:
    if _ask(server, "CAPABILITIES", 101, 480, 502, *_UNSUPPORTED)[0] != 101:
        return set()
    return {label.upper() for line in _block(server).splitlines() for label in line.split()[:1]}


def _log_in(server: Dialogue) -> None:
    username, password = server.credentials()
    if _ask(server, f"AUTHINFO USER {username}", 281, 381)[0] == 381:
        _ask(server, f"AUTHINFO PASS {password}", 281)


def _read_group(server: Dialogue, state: Mapping[str, Any]) -> Polled:
    group = server.location.name
    if not (found := _GROUP_RANGE.match(_ask(server, f"GROUP {group}", 211)[1])):
        raise server.failure("gave no article numbers for the newsgroup")
    count, low, high = map(int, found.groups())
    if not count or high < low:
        return Polled(state=state or {"last": high, "id": None}, title=group)
    last = state.get("last")
    if last is None or last > high:
        last = high - FIRST_POLL_MESSAGES
    elif state["id"] and (there := _id_at(server, last)) != state["id"]:
        # With no article there, it may only have been cancelled, so none after it is skipped.
        last = high - FIRST_POLL_MESSAGES if there else min(last, high - FIRST_POLL_MESSAGES)
    elif last == high:
        return Polled(state=state, title=group)
    first = max(last + 1, low, 1)
    end = min(high, first + MAX_NUMBERS_LISTED - 1)
    sizes = _sizes(server, first, end)
    numbers = sorted(sizes)
    articles, done = server.fetch(numbers, lambda number: _download(server, number, sizes[number]))
    last = numbers[done - 1] if done < len(numbers) else end
    return Polled(articles, {"last": last, "id": _id_at(server, last)}, title=group, has_more=last < high)


def _id_at(server: Dialogue, number: int) -> str | None:
    code, answer = _ask(server, f"STAT {number}", 223, *_NO_SUCH_ARTICLE, *_UNSUPPORTED)
    found = re.search(rb"<[!-~]{1,250}>", answer)
    return found[0].decode() if found and code == 223 else None


def _sizes(server: Dialogue, first: int, last: int) -> dict[int, int]:
    """The articles in a range, each with its size in bytes, or 0 where the server doesn't say."""
    for command in ("OVER", "XOVER"):
        code, _ = _ask(server, f"{command} {first}-{last}", 224, *_NO_SUCH_ARTICLE, *_UNSUPPORTED)
        if code in _NO_SUCH_ARTICLE:
            return {}
        if code == 224:
            rows = filter(None, map(_OVERVIEW.match, _lines(server)))
            return {int(row[1]): int(row[2] or 0) for row in rows if first <= int(row[1]) <= last}
    return dict.fromkeys(range(first, last + 1), 0)


def _download(server: Dialogue, number: int, size: int) -> bytes | None:
    # NNTP can't send the start of a body alone.
    command = "HEAD" if size > MAX_FETCHED_BYTES else "ARTICLE"
    code, _ = _ask(server, f"{command} {number}", 220, 221, *_NO_SUCH_ARTICLE)
    return None if code in _NO_SUCH_ARTICLE else _block(server)


def _block(server: Dialogue) -> bytes:
    kept = bytearray()
    for line in _lines(server):
        if len(kept) < MAX_FETCHED_BYTES:
            kept += line + b"\n"
    return bytes(kept[:MAX_FETCHED_BYTES])


def _lines(server: Dialogue) -> Iterator[bytes]:
    while (line := server.read_line()) != b".":
        yield line.removeprefix(b".")


def _ask(server: Dialogue, command: str, *expected: int) -> tuple[int, bytes]:
    server.send(command)
    return _status(server, command.partition(" ")[0], *expected)


def _status(server: Dialogue, subject: str, *expected: int) -> tuple[int, bytes]:
    if not (found := _STATUS.fullmatch(server.read_line())):
        raise server.failure("does not answer in NNTP")
    code = int(found[1])
    if code not in expected:
        raise server.failure(f"{_REFUSALS.get(code, f'refused {subject}')} (NNTP {code})")
    return code, found[2] or b""
