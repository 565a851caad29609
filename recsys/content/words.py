"""From a document to its words: the one pipeline that filters and alerts share."""

import operator
import re
import threading
import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from typing import Literal

import regex
import Stemmer

from recsys.content.documents import Document
from recsys.content.markup import as_read, visible_text

# Bytes from 128 up are parts of characters, and are dealt with later.
_SPACED = bytes(byte if byte > 127 or chr(byte).isalnum() else 32 for byte in range(256))
_SPACED_LOWER = _SPACED.lower()
_LINED_LOWER = _SPACED_LOWER.replace(b" ", b"\n")
# In other scripts, such as the Indic ones, a mark is part of the spelling.
_ACCENTS = regex.compile(
    r"(?<=[\p{Latin}\p{Greek}\p{Cyrillic}\p{Hebrew}\p{Arabic}\d])(?<!(?i:и)(?=\u0306))\p{M}+"
    r"|[\p{Default_Ignorable_Code_Point}\u0640--\u200b]",
    regex.V1,
)
_STROKED = {"ø": "o", "ł": "l", "đ": "d", "ð": "d", "ħ": "h", "\u0131": "i", "æ": "ae", "œ": "oe"}
_UNSTROKE = str.maketrans(_STROKED | {old.upper(): new.upper() for old, new in _STROKED.items()})
_PILE_OF_MARKS = regex.compile(r"([\p{M}\uff9e\uff9f]{30})[\p{M}\uff9e\uff9f]+")
_SIGNS = regex.compile(r"[\p{So}\p{Sk}\ufdfa\ufdfb]")  # the last two would each unfold into a whole phrase
UNSPACED_LETTER = r"[[\p{Han}\p{Hiragana}\p{Katakana}ー〆\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]&&[\p{L}\p{Nl}]]"
_SPACED_LETTER = rf"[[\p{{L}}\p{{N}}]--{UNSPACED_LETTER}]"
_RUNS = regex.compile(
    rf"({UNSPACED_LETTER}[{UNSPACED_LETTER}\p{{M}}]*)|({_SPACED_LETTER}[{_SPACED_LETTER}\p{{M}}]*)", regex.V1
)
_LONE = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}]")
_CHARACTER = regex.compile(r".\p{M}*")

_SIGNATURE = re.compile(r"\n-- ?\r?\n")
_SIGNATURE_LINES, _SIGNATURE_LENGTH = 10, 800
_QUOTE = re.compile(r"(\n[ \t]{0,4}(?:[|:] ?)?>[^\n]*)")


def plain_text(document: Document) -> str:
    """What a reader sees of the text, or else of the HTML.

    >>> plain_text(Document(html="<p>Fish &amp; <b>ch</b>ips</p><script>fry()</script>Peas")).split()
    ['Fish', '&', 'chips', 'Peas']
    """
    return as_read(document.text) if document.text or not document.html else visible_text(document.html)


def words(text: str, keep_case: bool = False, run_ends: bool = False) -> list[str]:
    """Every word, in order, without case or accents. Scripts that have no spaces give overlapping pairs.

    With `run_ends`, the last character of a run of pairs follows them by itself.

    >>> words("Zoë's CAFÉ in 東京都")
    ['zoe', 's', 'cafe', 'in', '東京', '京都']
    """
    pieces = text.encode(errors="replace").translate(_SPACED if keep_case else _SPACED_LOWER).decode().split()
    if text.isascii():
        return pieces
    found: list[str] = []
    for piece in pieces:
        if piece.isascii():
            found.append(piece)
        else:
            found += (_remembered_words if len(piece) < 40 else _unicode_words)(piece, keep_case, run_ends)
    return found


def lined_words(text: str) -> bytes:
    """`words` in UTF-8, one to a line, perhaps among empty lines. For ASCII, no string is made of any."""
    return text.encode().translate(_LINED_LOWER) if text.isascii() else "\n".join(words(text)).encode()


def normalized(form: Literal["NFC", "NFKC", "NFKD"], text: str) -> str:
    """Of a pile of marks only 30 are kept, as in UAX #15, since ordering them takes the square of their number."""
    return unicodedata.normalize(form, _PILE_OF_MARKS.sub(r"\1", text) if len(text) > 30 else text)


def _unicode_words(piece: str, keep_case: bool, run_ends: bool) -> tuple[str, ...]:
    piece = normalized("NFKD", _SIGNS.sub(" ", piece))  # or "™" would become letters of its word
    piece = _ACCENTS.sub("", piece if keep_case else piece.casefold()).translate(_UNSTROKE)
    found: list[str] = []
    for unspaced, word in _RUNS.findall(normalized("NFC", piece)):
        characters = unspaced if word or unspaced.isalpha() else _CHARACTER.findall(unspaced)
        found += map(operator.add, characters, characters[1:]) if len(characters) > 1 else [word or unspaced]
        if run_ends and len(characters) > 1:
            found.append(characters[-1])
    return tuple(found)


_remembered_words = lru_cache(maxsize=50_000)(_unicode_words)


def lone_characters(text: str) -> list[str]:
    """The characters that `words` gives only in pairs, though each can be a word by itself. Each comes once.

    >>> lone_characters("Le 黒猫")
    ['黒', '猫']
    """
    return [] if text.isascii() else _LONE.findall("".join(dict.fromkeys(normalized("NFKC", text))))


def stem(words: Sequence[str], language: str) -> list[str]:
    """Snowball's stems. No language means English, and one that has no stemmer keeps its words.

    >>> stem(["orbits", "orbiting"], "en-GB")
    ['orbit', 'orbit']
    """
    stemmer = stemmer_for(re.split("[-_]", language.lower())[0] or "en")
    return list(stemmer.stemWords(words) if stemmer else words)


def stemmer_for(language: str) -> "Stemmer.Stemmer | None":
    """This thread's own, since a stemmer keeps state."""
    return _stemmer(language, threading.get_ident())


@lru_cache(maxsize=1024)
def _stemmer(language: str, thread: int) -> "Stemmer.Stemmer | None":
    try:
        return Stemmer.Stemmer("no" if language in ("nb", "nn") else language)
    except (KeyError, UnicodeError):
        return None


def split_reply(text: str) -> tuple[str, str, str]:
    r"""What the author wrote, what they quoted, and their signature.

    >>> [part.split() for part in split_reply("> Tea?\nYes.\n-- \nAnn")]
    [['Yes.'], ['>', 'Tea?'], ['Ann']]
    """
    text, signature = "\n" + text, ""
    *_, last = None, *_SIGNATURE.finditer(text)
    if last and len(rest := text[last.end() :].strip()) <= _SIGNATURE_LENGTH and rest.count("\n") < _SIGNATURE_LINES:
        text, signature = text[: last.start()], rest
    parts = _QUOTE.split(text) if ">" in text else [text]
    return "".join(parts[::2]), "".join(parts[1::2]), signature
