"""What a page's function is given: who is there, what they sent, and the ways to answer."""

import base64
import hashlib
import hmac
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple
from urllib.parse import urlsplit

import orjson
from fastapi import Request, Response
from fastapi.responses import RedirectResponse
from markupsafe import Markup
from starlette.datastructures import ImmutableMultiDict

from recsys_api.routing import base_url
from recsys_api.web.rendering import HEADERS, hidden, render
from recsys_service.callers import Caller
from recsys_service.inputs import Checked, checked
from recsys_service.readers import Reader
from recsys_service.service import Service

Role = Literal["reader", "console"]
Fields = ImmutableMultiDict[str, str]

_FLASH = "recsys_flash"
_FLASH_SECONDS = 60
_FLASH_LENGTH = 400  # a cookie holds 4,096 bytes


class Undo(NamedTuple):
    """The form that takes a deed back."""

    action: str
    fields: dict[str, str]


@dataclass(frozen=True)
class Visit:
    request: Request
    role: Role
    caller: Caller
    secret: str = field(repr=False)  # the session's
    form: Fields = field(default_factory=ImmutableMultiDict)
    files: dict[str, bytes] = field(default_factory=dict)  # without file fields that were left empty

    @property
    def service(self) -> Service:
        service: Service = self.request.app.state.service
        return service

    @property
    def user(self) -> str:
        assert self.caller.user is not None, "the console has no user"
        return self.caller.user

    def reader(self, topic: str | None = None) -> Reader:
        """The user as they are now."""
        return Reader.of(self.service, self.user, topic, self.caller)

    @property
    def query(self) -> Fields:
        return self.request.query_params

    @property
    def base_url(self) -> str:
        return base_url(self.request)

    @property
    def path(self) -> str:
        return str(self.request.scope["path"])

    @property
    def section(self) -> str:
        """The start of the path, as far as the main menu names it."""
        return "/".join(self.path.split("/")[: 3 if self.role == "console" else 2])

    @cached_property
    def csrf(self) -> str:
        return self._seal("csrf")

    @cached_property
    def csrf_field(self) -> Markup:
        return hidden({"csrf": self.csrf})

    @property
    def is_scripted(self) -> bool:
        """Whether the page's script asks, which wants no redirect, and an error as plain text."""
        return is_scripted(self.request)

    @property
    def came_from(self) -> str:
        """The path and query of the page that the form was on."""
        parts = urlsplit(self.request.headers.get("referer", ""))
        if not parts.path.startswith("/") or parts.path.startswith(("//", "/\\")):
            return home(self.role)
        return parts.path + (f"?{parts.query}" if parts.query else "")

    def asked(self, kind: type[Checked]) -> Checked:
        """The query's parameters that `kind` names, checked. A blank one counts as left out."""
        return _picked(kind, self.query)

    def sent(self, kind: type[Checked]) -> Checked:
        """The same of the form."""
        return _picked(kind, self.form)

    def page(self, template: str, status: int = 200, /, **values: Any) -> Response:
        sealed = None if self.is_scripted else self.request.cookies.get(_FLASH)
        response = render(template, status, visit=self, flash=sealed and self._opened(sealed), **values)
        if sealed:
            set_cookie(self.request, response, _FLASH, "", 0)
        return response

    def redirect(
        self, path: str, message: str | None = None, *, is_error: bool = False, undo: Undo | None = None
    ) -> Response:
        """Go to a page, which shows the message once."""
        response = see_other(path)
        if message:
            flash = {"text": message[:_FLASH_LENGTH], "is_error": is_error, "undo": undo and undo._asdict()}
            packed = base64.urlsafe_b64encode(orjson.dumps(flash)).decode().rstrip("=")
            set_cookie(self.request, response, _FLASH, f"{packed}.{self._seal(packed)}", _FLASH_SECONDS)
        return response

    def _opened(self, sealed: str) -> Any:
        packed, _, seal = sealed.partition(".")
        is_ours = hmac.compare_digest(seal.encode(), self._seal(packed).encode())
        return orjson.loads(base64.urlsafe_b64decode(packed + "==")) if is_ours else None

    def _seal(self, text: str) -> str:
        return hashlib.blake2b(text.encode(), key=self.secret.encode()[-64:], digest_size=16).hexdigest()


def _picked(kind: type[Checked], fields: Fields) -> Checked:
    return checked(kind, {name: fields[name] for name in kind.model_fields if fields.get(name)})


def home(role: Role) -> str:
    return "/" if role == "reader" else "/console"


def session_cookie(role: Role) -> str:
    """There is one for each role, so that an operator can be a reader too."""
    return f"recsys_{role}"


def is_scripted(request: Request) -> bool:
    return request.headers.get("x-requested-with") == "fetch"


def see_other(path: str) -> Response:
    return RedirectResponse(path, 303, HEADERS)


def set_cookie(request: Request, response: Response, name: str, value: str, seconds: int) -> None:
    is_secure = base_url(request).lower().startswith("https:")
    response.set_cookie(name, value, seconds, secure=is_secure, httponly=True, samesite="lax")
