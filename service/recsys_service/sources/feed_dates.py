"""The dates of entries, in the standard forms and as sites write them in their own languages."""

import re
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

_LONGEST = 80
_RFC_822 = re.compile(
    r"([^\W\d]+\.?,? )?\d\d? [A-Za-z]{3} \d{2,4} \d\d?:\d\d(:\d\d)?( [+-]\d{4}| GMT| UTC?| Z| [ECMP][SD]T)?"
)
_UNIX_DATE = re.compile(r"[A-Za-z]{3} [A-Za-z]{3} \d\d? [\d:]{8} [+-]\d{4} \d{4}")
_WEEKDAY = re.compile(r"^[^\W\d]+\.?, *(?=\d)")
_LANGUAGES = "en de fr es pt it nl sv da pl cs ru uk tr el ja zh ko"
_ORDERS = {r"\d{4}\D": "YMD", r"\d\d?\.\d\d?\.": "DMY"}
_SETTINGS = {"PARSERS": ["absolute-time"], "REQUIRE_PARTS": ["day", "month", "year"]}


def read_date(text: str, language: str | None = None) -> datetime | None:
    """In UTC, which is also assumed where no zone is given. `language` is tried first."""
    text = " ".join(text.split())
    if len(text) > _LONGEST or not re.search(r"\d", text):
        return None
    with suppress(ValueError, OverflowError):
        if moment := _standard(text) or _localized(text, language):
            moment = moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC)
            return moment if moment.timestamp() > 0 else None  # zero and year 1 are how programs say "unknown"
    return None


def _standard(text: str) -> datetime | None:
    with suppress(ValueError):
        is_mail_style = _RFC_822.fullmatch(text) or _UNIX_DATE.fullmatch(text)
        return parsedate_to_datetime(text) if is_mail_style else datetime.fromisoformat(text.upper())
    return None


def _localized(text: str, language: str | None) -> datetime | None:
    # Imported late because it loads slowly and few feeds need it.
    import dateparser
    from dateparser.data import language_order

    own = (language or "").lower().partition("-")[0]
    # A weekday adds nothing, and can pass for a month: "mar" is Tuesday in Spanish, French and Italian.
    text = _WEEKDAY.sub("", text)
    order = next((order for start, order in _ORDERS.items() if re.match(start, text)), None)
    settings = _SETTINGS | ({"DATE_ORDER": order} if order else {})
    for languages in (own, _LANGUAGES) if own in language_order else (_LANGUAGES,):
        moment: datetime | None = dateparser.parse(text, languages=languages.split(), settings=settings)
        if moment:
            return moment
    return None
