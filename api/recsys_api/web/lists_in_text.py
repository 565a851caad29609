"""Several values, typed into one field."""

import re


def lines(text: str) -> list[str]:
    return list(dict.fromkeys(filter(None, map(str.strip, text.splitlines()))))


def phrases(text: str) -> list[str]:
    """What stands between commas of any script, between semicolons, or on lines of its own."""
    return lines(re.sub("[,;\uff0c\u3001\u060c]", "\n", text))
