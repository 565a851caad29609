"""An alert as the editor's fields, and back."""

import re
from collections.abc import Mapping
from typing import Any

from starlette.datastructures import ImmutableMultiDict

from recsys.errors import InvalidInput
from recsys_api.web.lists_in_text import lines, parts, phrases, quoted, unquoted
from recsys_service.alerts.specs import AlertSpec
from recsys_service.inputs import checked

_LINES = ("authors", "tags")
_PLAIN = ("name", "query", "topic", "threshold", "stemming", "filter")
_WEIGHTED = re.compile(r"(?s)(.*)\^\s*(-?[\d.]+(?:e-?\d+)?)")
_NOTHING_ASKED = {"query": "write a query", "words": "give some words, or tick an example"}

Fields = dict[str, Any]


def fields_of_alert(alert: Mapping[str, Any]) -> Fields:
    words = (quoted(word) + f"^{weight:.15g}" * (weight != 1) for word, weight in alert.get("words", {}).items())
    is_learned, is_weighted = alert.get("learned") or alert.get("topic"), alert.get("words") or alert.get("examples")
    return {
        "kind": "learned" if is_learned else "words" if is_weighted else "query",
        "words": ", ".join(words),
        "languages": ", ".join(alert.get("languages", ())),
        "paused": alert.get("paused", False),
        **{name: str(alert.get(name, "")) for name in _PLAIN},
        **{name: "\n".join(alert.get(name, ())) for name in _LINES},
        **{name: alert.get(name, []) for name in ("examples", "groups")},
    }


def fields_of_form(form: ImmutableMultiDict[str, Any]) -> Fields:
    texts = {name: str(form.get(name, "")) for name in (*_PLAIN, *_LINES, "words", "languages")}
    return {name: text.replace("\r\n", "\n").strip() for name, text in texts.items()} | {
        "name": texts["name"].strip() if "is_new" in form else texts["name"],
        "kind": form.get("kind") if form.get("kind") in ("words", "learned") else "query",
        "paused": "paused" in form,
        "examples": list(map(str, form.getlist("examples"))),
        "groups": list(map(str, form.getlist("groups"))) + lines(str(form.get("other_groups", ""))),
    }


def is_blank(fields: Fields) -> bool:
    asked = {"query": fields["query"], "words": phrases(fields["words"]) or fields["examples"], "learned": True}
    return not asked[fields["kind"]]


def spec_of(fields: Fields) -> AlertSpec:
    """The fields that the editor hides for this kind of alert don't count."""
    if is_blank(fields):
        raise InvalidInput(_NOTHING_ASKED[fields["kind"]], field=fields["kind"])
    given = {name: fields[name] for name in ("query", "stemming", "filter", "groups", "paused")}
    given |= {name: lines(fields[name]) for name in _LINES} | {"languages": phrases(fields["languages"])}
    if fields["kind"] != "query":
        given |= {"words": dict(map(_weighted, parts(fields["words"])))}
        given |= {"examples": fields["examples"], "threshold": fields["threshold"]}
    if fields["kind"] == "learned":
        given |= {"learned": not fields["topic"], "topic": fields["topic"]}
    return checked(AlertSpec, {name: value for name, value in given.items() if value})


def _weighted(part: str) -> tuple[str, str]:
    if found := _WEIGHTED.fullmatch(part):
        return unquoted(found[1].strip()), found[2]
    phrase, weight = (part[1:].strip(), "-1") if part.startswith("-") else (part, "1")
    if "^" in phrase and unquoted(phrase) == phrase:
        raise InvalidInput(f"in {part[:60]!r}, a number must follow ^, as in orbit^2", field="words")
    return unquoted(phrase), weight


def split_at_fault(query: str, error: InvalidInput) -> tuple[str, str, str] | None:
    """The query before, at and after the character that the error names."""
    if not (error.field == "query" and (found := re.search(r"at character (\d+)", str(error)))):
        return None
    at = int(found[1]) - 1
    return query[:at], query[at : at + 1] or " ", query[at + 1 :]
