"""Every setting, declared once. docs/settings.md is generated from this file."""

import contextlib
import difflib
import os
import secrets
import tempfile
import tomllib
from datetime import time
from pathlib import Path
from typing import Any, Literal

import platformdirs
from pydantic import Field, SecretStr, ValidationError, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict, SettingsError

from recsys.errors import Misconfigured
from recsys.scale import Scale
from recsys.weighting import EVENT_UNITS, EVENT_WEIGHTS, Weighting
from recsys_service.fields import Event
from recsys_service.setting_types import (
    BucketUrl,
    Clock,
    Folder,
    Host,
    Key,
    Names,
    PublicUrl,
    RatingScale,
    Sender,
    ServerUrl,
    Unit,
    Weight,
)

PREFIX = "RECSYS_"
CONFIG_VARIABLE = "RECSYS_CONFIG"
DEFAULT_CONFIG = "recsys.toml"
_NEAR_MISS = 0.85  # one slip in API_KEY is above it, and Kubernetes's REDIS_PORT or SNAPSHOT_PORT below


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix=PREFIX, env_ignore_empty=True, frozen=True)

    data_dir: Folder = Field(
        default_factory=lambda: platformdirs.user_data_path("recsys"),
        description="The folder for the embedded Redis, the snapshots and the key. A relative path starts at the "
        "working directory, even in a settings file. Unset: `recsys` in your user's data folder, such as "
        "`~/.local/share/recsys`",
    )
    redis_url: ServerUrl | None = Field(
        None, description="Redis or Valkey, 7 or later. Percent-encode its password. Unset: an embedded server"
    )
    broker_url: ServerUrl | None = Field(None, description="Celery's broker. Unset: the same server")
    snapshot_url: BucketUrl | None = Field(
        None,
        description="Such as `s3://bucket/recsys`, for machines that share no disk. The endpoint and keys come from "
        "the usual `AWS_*` variables. It needs the extra `s3`",
    )
    public_url: PublicUrl | None = Field(
        None, description="Where users reach the service, if not at its own address, such as `https://example.org`"
    )
    api_key: Key | None = Field(
        None, description="The service's key. Unset: made at first start, and kept as `api-key` in the data folder"
    )
    user_calls_per_minute: int = Field(
        1200, ge=0, description="The [rate limit](limits.md) of one user, in each API process. 0 lifts it"
    )
    rating_scale: RatingScale | None = Field(
        None,
        description="Such as `1..5`. Unset: that of the first imported file, or else `0.5..5`. It is kept with the "
        "data from the first rating on, and after that can only be widened, by serving or importing ratings with "
        "a wider one. Stored ratings keep their numbers, so a 5 of 5 becomes a 5 of 10",
    )
    liked_rating: float | None = Field(
        None, description='The lowest rating that means "liked". Unset: three quarters of the way up the scale'
    )
    event_weights: dict[Event, Weight] = Field(
        EVENT_WEIGHTS,
        description="How much one event of each name counts, added to these defaults. Other names count 1. An item "
        "is liked from 1 up, and a negative weight bars it from the user's lists",
    )
    event_units: dict[Event, Unit] = Field(
        EVENT_UNITS, description="The `value` that counts as one event, added to these defaults. For other names, 1"
    )
    seen: Literal["exclude", "include", "only"] = Field(
        "exclude", description="Whether lists hold what the user has already acted on: `exclude`, `include` or `only`"
    )
    train_at: Clock = Field(
        time(3), description="When to retrain each night, such as `3:30`, in the worker's local time (`TZ`)"
    )
    train_seconds: float = Field(
        20, ge=0, le=86_400, description="How long a training may spend on trying other settings. 0 tries none"
    )
    poll_minutes: float = Field(30, ge=1, description="How often each source is polled, unless it asks for less")
    keep_days: float = Field(30, ge=1, description="How long a fetched article stays if nobody acts on it")
    allowed_hosts: Names = Field(
        default_factory=list,
        description="Private or loopback hosts, addresses and networks that sources and webhooks may be on, parted "
        "by commas",
    )
    smtp_host: Host | None = Field(None, description="The mail server for digests, which also need `RECSYS_PUBLIC_URL`")
    smtp_port: int | None = Field(None, ge=1, le=65_535, description="Unset: 587, 465 or 25, as its security implies")
    smtp_security: Literal["starttls", "tls", "none"] = Field("starttls", description="`starttls`, `tls` or `none`")
    smtp_username: str | None = Field(None, description="Unset: no login")
    smtp_password: SecretStr | None = Field(None, description="The login's password")
    smtp_sender: Sender | None = Field(
        None, description="Whom digests come from, such as `Library <alerts@example.org>`"
    )
    stemming: bool = Field(False, description="Whether the learned filters reduce words to stems, by `language`")

    @classmethod
    def settings_customise_sources(cls, *_: Any, **sources: Any) -> tuple[Any, ...]:
        """The environment wins over what is passed in, which is the file."""
        return sources["env_settings"], sources["init_settings"]

    @field_validator("event_weights")
    @classmethod
    def _keep_meanings(cls, given: dict[str, float]) -> dict[str, float]:
        weights = EVENT_WEIGHTS | given
        if weights["view"] < 0 or max(weights["dislike"], weights["hide"]) >= 0:
            raise ValueError("`dislike` and `hide` must have negative weights, and `view` must not")
        return weights

    @field_validator("event_units")
    @classmethod
    def _add_default_units(cls, given: dict[str, float]) -> dict[str, float]:
        return EVENT_UNITS | given

    def weighting(self, scale: Scale | None) -> Weighting:
        """`scale` is the one kept with the data."""
        scale = scale or self.rating_scale or Scale()
        liked = None if self.liked_rating is None else min(max(self.liked_rating, scale.at(0.001)), scale.high)
        return Weighting(scale, liked, self.event_weights, self.event_units)

    def make_data_dir(self) -> Path:
        self.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        return self.data_dir

    def key(self) -> str:
        if self.api_key:
            return self.api_key.get_secret_value()
        path = self.make_data_dir() / "api-key"
        if not path.exists():
            # Linking a finished file lets processes that start together agree on one key.
            with tempfile.NamedTemporaryFile("w", dir=self.data_dir) as draft, contextlib.suppress(FileExistsError):
                print(secrets.token_urlsafe(32), file=draft, flush=True)
                os.fsync(draft.fileno())
                os.link(draft.name, path)
        if not (key := path.read_text().strip()):
            raise Misconfigured(f"{path} is empty: delete it to have a new key made")
        return key


def _refuse_near_misses() -> None:
    """Other names are left alone, as is a real one with words added, such as RECSYS_OLD_API_KEY."""
    known = [*map(str.upper, Settings.model_fields), CONFIG_VARIABLE.removeprefix(PREFIX)]
    for variable, value in os.environ.items():
        if value and variable.upper().startswith(PREFIX):
            name = variable.upper().removeprefix(PREFIX)
            for likely in difflib.get_close_matches(name, known, 1, _NEAR_MISS):
                if f"_{likely}_" not in f"_{name}_":
                    raise Misconfigured(f"{variable} is not a setting: did you mean {PREFIX}{likely}?")


def load_settings() -> Settings:
    """From RECSYS_* variables and the TOML file that RECSYS_CONFIG names, or else ./recsys.toml."""
    _refuse_near_misses()
    path = Path(os.environ.get(CONFIG_VARIABLE) or DEFAULT_CONFIG)
    try:
        wanted = os.environ.get(CONFIG_VARIABLE) or path.exists()
        return Settings(**tomllib.loads(path.expanduser().read_text("utf-8-sig")) if wanted else {})
    except (OSError, RuntimeError, UnicodeError, tomllib.TOMLDecodeError) as error:
        raise Misconfigured(f"the settings file {path} can't be read: {error}") from None
    except SettingsError as error:
        raise Misconfigured(f'{error}: write it as JSON, such as {{"share": 2}}') from None
    except ValidationError as error:
        name, cause = error.errors()[0]["loc"][0], error.errors()[0]["msg"].removeprefix("Value error, ")
        if name not in Settings.model_fields:
            raise Misconfigured(f"{path} has the unknown setting {name}") from None
        raise Misconfigured(f"the setting {name} (RECSYS_{str(name).upper()}) is wrong: {cause}") from None
