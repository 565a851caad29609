"""Sign-in links and the sessions that they are exchanged for. Only digests of either are stored.

A user's are among their tokens, so erasure takes them. The operator's digests are made with the service's key, so
another key finds none of them.
"""

import hmac
import secrets
import time
from typing import NamedTuple

from recsys.errors import InvalidInput, NotFound
from recsys_service.callers import Caller
from recsys_service.fields import DAY, check_id
from recsys_service.service import Service
from recsys_service.users import MAX_SECRETS, create_secret

PATH = "/sign-in/"
LINK_DAYS = 7
READER_DAYS = 90
CONSOLE_DAYS = 7

_ONCE, _REUSABLE, _SESSION = "invitation", "pass", "session"
_CONSOLE = "console"


class Invitation(NamedTuple):
    user: str | None  # None for the console
    is_reusable: bool


def invite(service: Service, user: str | None, base_url: str, *, is_reusable: bool = False) -> str:
    """A link that signs the user in, who is created if need be, or with None the operator."""
    try:
        user = None if user is None else check_id(user)
    except ValueError as error:
        raise InvalidInput(str(error), field="user") from None
    return base_url.rstrip("/") + PATH + _issue(service, user, _REUSABLE if is_reusable else _ONCE, LINK_DAYS)


def find_invitation(service: Service, secret: str) -> Invitation:
    for kind in (_ONCE, _REUSABLE):
        if holder := _holder(service, secret, kind):
            return Invitation(holder.user, kind == _REUSABLE)
    raise NotFound("this sign-in link has been used, or has expired: ask for a new one")


def sign_in(service: Service, secret: str) -> tuple[str, int]:
    """Exchange a link's secret for a session's. Also returns how many seconds the session lasts."""
    user = find_invitation(service, secret).user
    _revoke(service, secret, _ONCE)
    days = CONSOLE_DAYS if user is None else READER_DAYS
    return _issue(service, user, _SESSION, days), days * DAY


def signed_in(service: Service, secret: str) -> Caller | None:
    return _holder(service, secret, _SESSION)


def sign_out(service: Service, secret: str) -> None:
    _revoke(service, secret, _SESSION)


def _issue(service: Service, user: str | None, kind: str, days: int) -> str:
    now = time.time()
    if user is None:
        console, secret = service.store.agenda(_CONSOLE), f"{kind}_{_CONSOLE}_{secrets.token_urlsafe(32)}"
        while expired := console.claim(now, 0):
            console.remove(expired)
        console.add(_digest(service, secret), now + days * DAY)
        return secret
    for age, token in enumerate(reversed(service.store.tokens.of_kind(user, kind)), 1):
        if age >= MAX_SECRETS or token.details["expires"] <= now:
            service.store.tokens.revoke(token)
    return create_secret(service, user, kind, {"expires": now + days * DAY})[0]


def _holder(service: Service, secret: str, kind: str) -> Caller | None:
    if secret.startswith(f"{kind}_{_CONSOLE}_"):
        user, (expires,) = None, service.store.agenda(_CONSOLE).times([_digest(service, secret)])
    elif token := service.store.tokens.find(secret, kind):
        user, expires = token.user, token.details["expires"]
    else:
        return None
    return Caller(user) if expires and expires > time.time() else None


def _revoke(service: Service, secret: str, kind: str) -> None:
    if secret.startswith(f"{kind}_{_CONSOLE}_"):
        service.store.agenda(_CONSOLE).remove(_digest(service, secret))
    elif token := service.store.tokens.find(secret, kind):
        service.store.tokens.revoke(token)


def _digest(service: Service, secret: str) -> str:
    return hmac.new(service.settings.key().encode(), secret.encode(), "sha256").hexdigest()
