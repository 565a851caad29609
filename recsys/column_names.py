"""The headers that each field usually goes by."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property


def key(header: str) -> str:
    """A header without case, punctuation or a unit: `User-ID` is `userid` and `Rating (1-5)` is `rating`."""
    plain = unicodedata.normalize("NFKC", header[:200]).casefold()
    plain = re.sub(r"(?<=\w)\s*(\(.*\)|\[.*\]|:(token|float)(_seq)?)\s*$", "", plain)
    return re.sub(r"[\W_]", "", plain)


@dataclass(frozen=True)
class Kind:
    """A kind of file: for each field the keys of its usual headers, as words, the likeliest first.

    With `open_ended`, other columns are kept too. A file whose header is `exported` is our own, and is taken as it is.
    `own_data` names the list that holds such rows in a user's own export.
    """

    names: Mapping[str, str]
    required: tuple[str, ...]
    open_ended: bool = False
    exported: tuple[str, ...] = ()
    own_data: str | None = None

    @cached_property
    def _fields(self) -> dict[str, str]:
        return {name: field for field, names in self.names.items() for name in names.split()}

    def fit(self, row: Iterable[str | None]) -> tuple[int, int]:
        """How much a row looks like the header: the required fields that it names, and all that it names."""
        named = {self._fields.get(key(cell)) for cell in row if cell} - {None}
        return len(named.intersection(self.required)), len(named)

    def also_named(self, columns: Mapping[str, str]) -> "Kind":
        given = {field: key(name) for field, name in columns.items() if name and not name.isdecimal()}
        usual = {field: names for field, names in self.names.items() if field not in given}
        return replace(self, names=usual | given)


def _ids(nouns: str) -> str:
    return " ".join(noun + ending for ending in ("id", "", "no", "number", "key", "code") for noun in nouns.split())


_USER = (
    _ids("user customer member visitor reader reviewer account client person profile subscriber listener")
    + " uid username login"
)
_ITEM = (
    _ids("item movie product article book film song track document doc post video game anime business")
    + " iid sku asin isbn stockcode artistid contentid"
)
_TIME = (
    "time timestamp datetime ts date createdat created ratedat daterated eventtime eventtimestamp eventdate "
    "unixtime unixreviewtime reviewtime reviewdate ratingdate orderdate purchasedate invoicedate timestampms when"
)

_FEEDBACK = {
    "user": _USER,
    "item": _ITEM,
    "rating": "rating ratings stars starrating score bookrating userrating myrating overall grade vote",
    "event": "event eventtype eventname action interaction interactiontype feedbacktype behavior behaviour",
    "value": "value eventvalue plays playcount count quantity qty seconds dwelltime weight",
    "time": _TIME,
    "id": "id feedbackid eventid interactionid",
    "topic": "topic",
    "list_id": "listid",
}
FEEDBACK = Kind(_FEEDBACK, required=("user", "item"), exported=tuple(_FEEDBACK), own_data="feedback")

ITEMS = Kind(
    {
        "id": f"id {_ITEM} guid",
        "title": "title name headline itemname productname movietitle booktitle producttitle subject",
        "text": "text body content description abstract summary overview plot synopsis",
        "html": "html bodyhtml",
        "url": "url link permalink imdburl producturl",
        "authors": "authors author bookauthor creators creator",
        "tags": "tags tag genres genre keywords labels",
        "groups": "groups group categories category newsgroups department",
        "attributes": "attributes",
        "language": "language lang",
        "identifiers": "identifiers",
        "thread": "thread threadid",
        "published": "published publishedat publishdate publicationdate pubdate releasedate released date",
        "expires": "expires expiresat expiry expirydate",
        "hidden": "hidden ishidden",
        "audiences": "audiences",
    },
    required=("id",),
    open_ended=True,
)

USERS = Kind(
    {
        "id": f"id {_USER}",
        "attributes": "attributes",
        "likes": "likes interests",
        "dislikes": "dislikes",
        "audiences": "audiences",
    },
    required=("id",),
    open_ended=True,
)
