"""Users' declared profiles and tokens, and merging and erasing users."""

from typing import Any

from recsys.errors import InvalidInput, NotFound
from recsys_profiles.tokens import FEED, INBOX, TOKEN, Token
from recsys_service.alerts.moving import hand_over_alerts
from recsys_service.articles.subscriptions import hand_over
from recsys_service.callers import Caller
from recsys_service.declared import plain_fields
from recsys_service.delivery.moving import hand_over_channels, skip_mailed
from recsys_service.fields import format_time, now_microseconds, page_of_ids
from recsys_service.inputs import UserChanges
from recsys_service.service import Service

MAX_SECRETS = 100


def list_users(service: Service, n: int, cursor: str | None) -> dict[str, Any]:
    users, following = page_of_ids(service.store.users.page, n, cursor)
    rows = zip(users, service.store.users.declared(users), strict=True)
    return {"users": [{"id": user} | plain_fields(declared) for user, declared in rows], "next": following}


def get_user(service: Service, user: str) -> dict[str, Any]:
    if not service.store.users.exists(user):
        raise NotFound(f"there is no user {user!r}")
    return {"id": user} | plain_fields(service.store.users.declared([user])[0])


def put_user(service: Service, user: str, declared: UserChanges, caller: Caller) -> dict[str, Any]:
    if "audiences" in (changes := declared.changes()):
        caller.must_be_operator("changing `audiences`")
    service.store.users.change([(user, changes)])
    service.store.alerts.make_stale(user)
    return get_user(service, user)


def merge_users(service: Service, source: str, target: str) -> None:
    if source == target:
        raise InvalidInput("a user can't be merged into themselves", field="from")
    service.store.users.check_mergeable()
    hand_over(service, source, target)
    skip_mailed(service, source, target)  # before the target's entries gain alerts, which would look as if mailed
    renamed = hand_over_alerts(service, source, target)
    skip_mailed(service, target, source)  # once the target has the source's entries
    hand_over_channels(service, source, target, renamed)
    # Tokens and sessions end instead: whoever held a visitor's must not come to speak for the user.
    for kind in (FEED, INBOX):
        for feed in service.store.tokens.of_kind(source, kind):
            if feed.details.get("alert") in renamed:
                feed.details["alert"] = renamed[feed.details["alert"]]
            service.store.tokens.move(feed, target)
    service.store.users.merge(source, target, now_microseconds())


def erase_user(service: Service, user: str) -> None:
    hand_over(service, user, None)
    hand_over_alerts(service, user, None)
    hand_over_channels(service, user, None, {})
    service.store.users.erase(user)


def create_token(service: Service, user: str, name: str | None) -> dict[str, Any]:
    """The token itself is in this reply only."""
    secret, token = create_secret(service, user, TOKEN, {"name": name})
    return _describe(token) | {"token": secret}


def list_tokens(service: Service, user: str) -> list[dict[str, Any]]:
    return list(map(_describe, service.store.tokens.of_kind(user, TOKEN)))


def create_secret(service: Service, user: str, kind: str, details: dict[str, Any]) -> tuple[str, Token]:
    if len(service.store.tokens.of_kind(user, kind)) >= MAX_SECRETS:
        raise InvalidInput(f"a user has at most {MAX_SECRETS} {kind}s: revoke one first", field="user")
    return service.store.tokens.create(user, kind, details | {"created": format_time(now_microseconds())})


def revoke_secret(service: Service, user: str, kind: str, digest: str) -> None:
    if not (tokens := [token for token in service.store.tokens.of_kind(user, kind) if token.digest == digest]):
        raise NotFound(f"the user has no {kind} with the id {digest!r}")
    service.store.tokens.revoke(tokens[0])


def _describe(token: Token) -> dict[str, Any]:
    return {"id": token.digest, "name": token.details["name"], "created": token.details["created"]}
