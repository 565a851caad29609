"""Several values, typed into one field."""

import re
from collections.abc import Iterable

_OTHER = "[^,;\uff0c\u3001\u060c\r\n]"
_QUOTED = '(?:"(?:[^"]|"")*+"|“[^“”]*+”)'
_SPACE = r"[^\S\r\n]*+"
_PART = re.compile(f"{_SPACE}-?{_SPACE}{_QUOTED}{_OTHER}*|{_OTHER}+")
_PLAIN = re.compile(rf'(?![-"“\s])(?:(?!\^){_OTHER})+(?<!\s)')


def lines(text: str) -> list[str]:
    return _distinct(text.splitlines())


def parts(text: str) -> list[str]:
    """What stands between commas of any script, semicolons or line breaks. Quotes hold one together."""
    return _distinct(_PART.findall(text))


def phrases(text: str) -> list[str]:
    return list(dict.fromkeys(filter(None, map(unquoted, parts(text)))))


def unquoted(part: str) -> str:
    return part[1:-1].replace('""', '"') if re.fullmatch(_QUOTED, part) else part


def quoted(phrase: str) -> str:
    """In quotes, unless it would be read back as it is."""
    return phrase if _PLAIN.fullmatch(phrase) else '"' + phrase.replace('"', '""') + '"'


def _distinct(texts: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(filter(None, map(str.strip, texts))))
