"""Declaring pages, so that none can forget to check the session or a form's origin.

    router = Pages("reader")  # or "console"

    @router.post("/alerts/{name}/remove")
    def remove_alert(visit: Visit, name: str) -> Response:
        ...
        return visit.redirect("/alerts", "The alert is gone.")

The function runs in a thread, unless it is `usually_quick`. Bad input that it lets through sends a form's user back
with the message, and any other error of ours becomes an error page.
"""

import hmac
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from http import HTTPStatus

import orjson
from fastapi import Request, Response
from fastapi.responses import PlainTextResponse
from pydantic import ValidationError
from starlette.datastructures import ImmutableMultiDict
from starlette.exceptions import HTTPException
from starlette.routing import Route
from starlette.types import Message

from recsys.errors import InvalidInput, RecsysError
from recsys_api.incoming import path_parameters, read_body
from recsys_api.problems import as_problem
from recsys_api.routing import Endpoint, OwnRoute, in_thread, run_small
from recsys_api.web.rendering import HEADERS, render, sentence
from recsys_api.web.visits import Role, Visit, is_scripted, session_cookie
from recsys_service.callers import Forbidden
from recsys_service.signing_in import signed_in

__all__ = ["Pages", "Visit", "cause_of", "error_page", "refuse_other_sites"]


class Pages:
    def __init__(self, role: Role) -> None:
        self.role = role
        self.routes: list[Route] = []

    def get(self, path: str) -> Callable[[Endpoint], Endpoint]:
        return partial(self._add, "GET", path)

    def post(self, path: str) -> Callable[[Endpoint], Endpoint]:
        return partial(self._add, "POST", path)

    def _add(self, method: str, path: str, page: Endpoint) -> Endpoint:
        self.routes.append(_PageRoute(self.role, method, path, page))
        return page


class _PageRoute(OwnRoute):
    def __init__(self, role: Role, method: str, path: str, page: Callable[..., Response]) -> None:
        super().__init__(method, path, page)
        self._role = role

    async def respond(self, request: Request) -> Response:
        visit = None

        def show() -> Response:
            if visit is None:
                return render("signed_out.html", 403, role=self._role)
            response: Response = self.endpoint(visit, **path_parameters(request))
            return response

        def admit_and_show() -> Response:
            nonlocal visit
            visit = visit or _admit(request, self._role)  # a second attempt is not a second call
            return show()

        try:
            if request.method == "POST":  # a stranger's form is not read
                if visit := await in_thread(request, _admit, request, self._role):
                    visit = await _with_form(visit)
                response = await in_thread(request, show)
            elif self.is_usually_quick:
                response = await run_small(request, self._pace, admit_and_show, None)
            else:
                response = await in_thread(request, admit_and_show)
        except (RecsysError, ValidationError, HTTPException) as error:
            is_mendable = isinstance(error, InvalidInput | ValidationError) and request.method == "POST"
            if visit and is_mendable and "referer" in request.headers and not visit.is_scripted:
                return visit.redirect(visit.came_from, cause_of(error), is_error=True)
            return error_page(request, error, visit)
        if "content-security-policy" not in response.headers:
            response.headers.update(HEADERS)
        return response


def _admit(request: Request, role: Role) -> Visit | None:
    service, secret = request.app.state.service, request.cookies.get(session_cookie(role), "")
    if (caller := signed_in(service, secret)) is None or (caller.user is None) != (role == "console"):
        if is_scripted(request):
            raise HTTPException(403, "you are signed out: reload the page")
        return None
    if caller.user is not None:
        service.rates.admit(caller.user)
    return Visit(request, role, caller, secret)


async def _with_form(visit: Visit) -> Visit:
    refuse_other_sites(visit.request)
    body = await read_body(visit.request, visit.caller)

    async def again() -> Message:
        return {"type": "http.request", "body": body}

    async with Request(visit.request.scope, again).form(max_files=5) as sent:
        parts = sent.multi_items()
        form = ImmutableMultiDict([(name, part) for name, part in parts if isinstance(part, str)])
        files = {name: await part.read() for name, part in parts if not isinstance(part, str) and part.filename}
    if not hmac.compare_digest(form.get("csrf", "").encode(errors="replace"), visit.csrf.encode()):
        raise Forbidden("this form is from an earlier sign-in: go back, reload the page, and send it again")
    return replace(visit, form=form, files=files)


def refuse_other_sites(request: Request) -> None:
    if request.headers.get("sec-fetch-site", "none") not in ("same-origin", "none"):
        raise Forbidden("this form was sent from another site")


def cause_of(error: Exception) -> str:
    """The API's own words for it, as a sentence."""
    return sentence(orjson.loads(as_problem(error).body)["detail"])


def error_page(request: Request, error: Exception, visit: Visit | None = None) -> Response:
    problem = as_problem(error)
    status, cause = HTTPStatus(problem.status_code), cause_of(error)
    page = (
        PlainTextResponse(cause, status, HEADERS)
        if is_scripted(request)
        else render("error.html", status, visit=visit, status=status, cause=cause)
    )
    if wait := problem.headers.get("retry-after"):
        page.headers["Retry-After"] = wait
    return page
