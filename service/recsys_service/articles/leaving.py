"""The private sources that have gone while a user followed them.

Their articles can outlast them, so erasing the user must find them. And a mailbox that the user follows again must get
its old id, or its mail would be new to their alerts.
"""

import hashlib
from collections.abc import Mapping
from typing import Any

from recsys_service.declared import LIMITS, members
from recsys_service.service import Service


def note_left(
    service: Service, user: str, source: str, fields: Mapping[str, Any], subscription: Mapping[str, Any]
) -> None:
    """Only whoever gave a login can get its source back: the password is not checked against the old one."""
    if not fields.get("private"):
        return
    if len(members(service.store.users.declared([user])[0], "left")) < LIMITS["subscription"]:
        name = _login(fields) if subscription.get("gave_login_of") == source else source
        service.store.users.amend(user, {f"left:{name}": source})


def sources_left(service: Service, declared: Mapping[str, Any]) -> list[str]:
    """Those that nobody has added again."""
    return _gone(service, list(members(declared, "left").values()))


def source_left(service: Service, declared: Mapping[str, Any], fields: Mapping[str, Any]) -> str | None:
    """The one that had this address and user name."""
    source = declared.get(f"left:{_login(fields)}")
    return source if source and _gone(service, [source]) else None


def _gone(service: Service, sources: list[str]) -> list[str]:
    return [one for one, fields in zip(sources, service.store.sources.read(sources), strict=True) if not fields]


def _login(fields: Mapping[str, Any]) -> str:
    return hashlib.blake2b(repr((fields["given_url"], fields.get("username"))).encode(), digest_size=10).hexdigest()
