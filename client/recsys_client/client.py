"""The calls that a site makes most."""

import secrets
from collections.abc import Callable, Iterable, Mapping, Sequence
from http import HTTPStatus
from typing import Any, Self, Unpack, cast
from urllib.parse import quote

import httpx

from recsys_client.batches import Batch, Row
from recsys_client.shapes import Feedback, Id, Item, ListOptions, Page, RankedItem
from recsys_client.transport import ApiError, as_plain, encode, send

_URL_REFUSED = HTTPStatus.REQUEST_URI_TOO_LONG, HTTPStatus.BAD_REQUEST  # by httpx or a proxy, and by the service


class Client:
    """`key` is the service's key or a user's token. It can be shared between threads, though a batch can't.

    A call that meets a lost connection, a 429 or a 502 to 504 is tried again `retries` times, with growing pauses.
    """

    def __init__(self, url: str, key: str, *, retries: int = 5, timeout: float = 30) -> None:
        headers = {"Authorization": f"Bearer {key}", "Content-Type": "application/json"}
        self._http = httpx.Client(base_url=url.rstrip("/") + "/v1", headers=headers, timeout=timeout)
        self._retries = retries

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def feedback_batch(self) -> Batch[Feedback]:
        """An event without an `id` gets one, so that a retry can't count it twice."""
        return self._batch("feedback", _with_id)

    def item_batch(self) -> Batch[Item]:
        return self._batch("items", encode)

    def add_feedback(self, rows: Iterable[Feedback]) -> int:
        """Any number of rows. Returns how many were new."""
        return _send_all(self.feedback_batch(), rows)

    def put_items(self, items: Iterable[Item]) -> int:
        """Any number of items. Returns how many were new or different."""
        return _send_all(self.item_batch(), items)

    def delete_item(self, item: Id) -> None:
        self.call("DELETE", "items", item)

    def recommend(self, user: Id, **options: Unpack[ListOptions]) -> Page:
        return self._list("users", user, "recommendations", options=options)

    def similar(self, item: Id, **options: Unpack[ListOptions]) -> Page:
        return self._list("items", item, "similar", options=options)

    def recommend_to_visitor(self, feedback: Sequence[Mapping[str, Any]], **options: Unpack[ListOptions]) -> Page:
        return cast(Page, self.call("POST", "recommendations", body={"feedback": feedback, **options}, is_safe=True))

    def rank(self, user: Id, items: Iterable[Id], model: str = "auto") -> list[RankedItem]:
        body = {"items": list(items), "model": model}
        return list(self.call("POST", "users", user, "rank", body=body, is_safe=True)["items"])

    def merge_users(self, user: Id, *, source: Id) -> None:
        self.call("POST", "users", user, "merge", body={"from": source}, is_safe=True)

    def erase_user(self, user: Id) -> None:
        self.call("POST", "users", user, "erase", is_safe=True)

    def call(
        self, method: str, *path: Id, body: Any = None, query: Mapping[str, Any] | None = None, is_safe: bool = False
    ) -> Any:
        """Any call under /v1, with each part of its path apart. A POST is tried again only if it `is_safe`."""
        retries = self._retries if is_safe or method.upper() != "POST" else 0
        try:
            return send(self._http, method, _url(path), None if body is None else encode(body), query or {}, retries)
        except httpx.InvalidURL as error:  # all its parts are escaped, so only its length can be wrong
            advice = "a URL holds at most 65,535 bytes: give fewer ids in `exclude` or `context`, or shorter options"
            raise ApiError(advice, HTTPStatus.REQUEST_URI_TOO_LONG.value) from error

    def _list(self, *path: Id, options: Mapping[str, Any]) -> Page:
        """Options go in the body only if they must, since an older service takes them in the URL alone."""
        given = as_plain(options)  # once, as a generator can't be read again
        try:
            return cast(Page, self.call("GET", *path, query=given))
        except ApiError as error:
            if error.status not in _URL_REFUSED:
                raise
        return cast(Page, self.call("POST", *path, body=given, is_safe=True))

    def _batch(self, route: str, encode_row: Callable[[Row], bytes]) -> Batch[Row]:
        return Batch(encode_row, lambda rows: send(self._http, "POST", route, rows, {}, self._retries)["new"])


def _url(parts: Iterable[Id]) -> str:
    names = list(map(str, parts))
    if not {"", ".", ".."}.isdisjoint(names):
        raise ValueError("an id can't be empty, . or ..")
    return "".join("/" + quote(name, safe="") for name in names)


def _with_id(row: Feedback) -> bytes:
    return encode({**row, "id": secrets.token_urlsafe(12)} if row.get("event") and row.get("id") is None else row)


def _send_all(batch: Batch[Row], rows: Iterable[Row]) -> int:
    with batch:
        for row in rows:
            batch.add(row)
    return batch.new
