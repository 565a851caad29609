"""The `filter` language: conditions on items' attributes, such as `stock>0 AND (store:12 OR online:true)`."""

import math
import re
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Literal

import lark

from recsys.errors import InvalidInput

MAX_LENGTH = 2000
MAX_DEPTH = 20

Value = float | str

_ANY_NUMBER = re.compile(r"[+-]?(\d+(\.\d*)?|\.\d+)([eE][+-]?\d+)?")
_CODE = re.compile(r"0\d+|\d{16,}")  # stored as text, as no number has its digits

_GRAMMAR = r"""
?start: either
?either: term | term (_OR term)+ -> any_of | term (_AND? term)+ -> all_of
?term: NAME OPERATOR VALUE -> comparison | _NOT term -> none_of | "(" either ")"
_AND.2: /and(?=[\s(])/i
_OR.2: /or(?=[\s(])/i
_NOT.2: /not(?=[\s(])/i
OPERATOR: ">=" | "<=" | "!=" | /[:=<>]/
NAME: /"(\\.|[^"\\])*"/ | /[^\s:=<>!()"]+/
VALUE: /"(\\.|[^"\\])*"/ | /[^\s=<>()"\[\]*]+/
%ignore /\s+/
"""


@dataclass(frozen=True)
class Comparison:
    attribute: str
    operator: str
    value: Value


@dataclass(frozen=True)
class Combination:
    kind: Literal["all_of", "any_of", "none_of"]
    parts: tuple["Condition", ...]


Condition = Comparison | Combination


def comparable(value: str | float) -> Value:
    """The form in which values are compared, so that 12 matches "12" and "Red" matches "red", but 7 not "007"."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, str) and not re.fullmatch(r"-?(0|[1-9]\d*)(\.\d+)?", value):
        return value.casefold()
    number = float(value)
    return number if math.isfinite(number) and abs(number) < 2**53 else str(value)


@lru_cache(maxsize=1024)
def parse_condition(text: str) -> Condition:
    """
    >>> parse_condition("stock > 0")
    Comparison(attribute='stock', operator='>', value=0.0)
    """
    if len(text) > MAX_LENGTH:
        raise InvalidInput(f"a filter is at most {MAX_LENGTH:,} characters long", field="filter")
    try:
        return _build(_parser().parse(text), 0)
    except lark.UnexpectedInput as error:
        token = getattr(error, "token", None)
        if token is not None and token.type == "$END":
            cause = "it ends too early"
        elif re.match(r"(?i)(and|or)[\s(]", text[error.pos_in_stream :]) and token and "RPAR" in _accepted(error):
            cause = "AND and OR are mixed without brackets"
        else:
            cause = f"{text[error.pos_in_stream :][:20]!r} is not expected at character {error.column}"
        example = "write conditions such as stock>0 AND (store:12 OR online:true)"
        raise InvalidInput(f"the filter can't be read: {cause}; {example}", field="filter") from None


def _accepted(error: lark.UnexpectedInput) -> set[str]:
    return set(getattr(error, "expected", ()))


@cache
def _parser() -> lark.Lark:
    return lark.Lark(_GRAMMAR, parser="lalr")


def _build(tree: lark.Tree[lark.Token], depth: int) -> Condition:
    if depth > MAX_DEPTH:
        raise InvalidInput(f"a filter is nested at most {MAX_DEPTH} deep", field="filter")
    if tree.data != "comparison":
        parts = tuple(_build(part, depth + 1) for part in tree.children if isinstance(part, lark.Tree))
        return Combination(str(tree.data), parts)  # type: ignore[arg-type]
    name, operator, value = (_unquote(str(token)) for token in tree.children)
    test = ":" if operator in ("=", "!=") else operator
    values = _readings(value, test, is_quoted=str(tree.children[2]).startswith('"'))
    tests = tuple(Comparison(name, test, one) for one in values)
    found = Combination("any_of", tests) if tests[1:] else tests[0]
    return Combination("none_of", (found,)) if operator == "!=" else found


def _readings(text: str, test: str, *, is_quoted: bool) -> list[Value]:
    """
    >>> [_readings(text, test, is_quoted=False) for text in (".5", "007") for test in "<:"]
    [[0.5], ['.5', 0.5], ['007', 7.0], ['007']]
    """
    value = comparable(text)
    if is_quoted or not isinstance(value, str) or not _ANY_NUMBER.fullmatch(text):
        return [value]
    if _CODE.fullmatch(text):
        return [value] if test == ":" else [value, float(text)]
    return [value, float(text)] if test == ":" else [float(text)]


def _unquote(text: str) -> str:
    return re.sub(r"\\(.)", r"\1", text[1:-1]) if text.startswith('"') else text
