"""How the values of settings are read and checked. No message repeats a value, which may hold a secret."""

import re
from datetime import time
from email.utils import parseaddr
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, PlainValidator, SecretStr
from pydantic_settings import NoDecode

from recsys.errors import InvalidInput
from recsys.scale import Scale


def _scale(value: Any) -> Scale:
    try:
        return Scale.parse(str(value))
    except InvalidInput as error:
        raise ValueError(str(error)) from None


def _names(value: Any) -> Any:
    return re.findall(r'[^\s,"\[\]]+', value) if isinstance(value, str) else value


def _sender(value: str) -> str:
    address = parseaddr(value)[1]
    if not (value.isprintable() and address.isascii() and "@" in address):
        raise ValueError("give an address, or a name and an address, such as Library <alerts@example.org>")
    return value


def _folder(value: Any) -> Path:
    if not (isinstance(value, str | Path) and str(value).strip()):
        raise ValueError("name a folder, or leave the setting out")
    try:
        return Path(value).expanduser().absolute()
    except RuntimeError:
        raise ValueError("its ~ names no home folder") from None


def _clock(value: Any) -> str:
    """Pydantic takes a number for seconds, and wants two digits for the hour."""
    match = re.fullmatch(r"(\d\d?)(:.*)?", str(value))
    if not match:
        raise ValueError("give a time of day, such as 3:30")
    return f"{match[1]:0>2}{match[2] or ':00'}"


def _key(value: SecretStr) -> SecretStr:
    """A header can't hold a line break, or end in a space."""
    key = value.get_secret_value().strip()
    if value and not (key and key.isprintable()):
        raise ValueError("give one line of text")
    return SecretStr(key)


def alternatives(urls: SecretStr) -> list[str]:
    """Celery takes several brokers, parted by semicolons."""
    return re.split(r";(?=\w+://)", urls.get_secret_value())


def _has_sound_host(url: str) -> bool:
    """Reading the port checks it."""
    parts = urlsplit(url)
    _ = parts.port
    return "://" in url and not (parts.netloc and "@" in "".join(parts[2:]))


def _server_url(value: SecretStr) -> SecretStr:
    """A raw / ? or # ends the host early, so that a part of the password is taken for the address, and printed."""
    try:
        is_sound = all(map(_has_sound_host, alternatives(value)))
    except ValueError:
        is_sound = False
    if value and not is_sound:
        raise ValueError(
            "write it as redis://:PASSWORD@HOST:PORT, and percent-encode the password and any options: "
            "%2F for /, %23 for #, %3F for ?, %40 for @"
        )
    return value


def _bucket_url(value: str) -> str:
    if value and not re.fullmatch(r"\w+://(?![^/]*:.*@)\S.*", value):
        raise ValueError("write it as s3://BUCKET/PREFIX, and give the keys in AWS_* variables")
    return value


def _public_url(value: str) -> str:
    if value and not re.fullmatch(r"(?i)https?://[^\s/?#][^\s?#]*", value):
        raise ValueError("give a whole address, such as https://example.org")
    return value


def _host(value: str) -> str:
    if re.search("[@/]", value):
        raise ValueError("give only a host's name, as the port and the login have settings of their own")
    return value


Weight = Annotated[float, Field(ge=-1000, le=1000)]
Unit = Annotated[float, Field(ge=1e-6, le=1e15)]
RatingScale = Annotated[Scale, NoDecode, PlainValidator(_scale)]
Names = Annotated[list[str], NoDecode, BeforeValidator(_names)]
Sender = Annotated[str, AfterValidator(_sender)]
Folder = Annotated[Path, BeforeValidator(_folder)]
Clock = Annotated[time, BeforeValidator(_clock)]
Key = Annotated[SecretStr, AfterValidator(_key)]
ServerUrl = Annotated[SecretStr, AfterValidator(_server_url)]
BucketUrl = Annotated[str, AfterValidator(_bucket_url)]
PublicUrl = Annotated[str, AfterValidator(_public_url)]
Host = Annotated[str, AfterValidator(_host)]
