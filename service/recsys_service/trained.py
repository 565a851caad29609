"""What a snapshot holds."""

from dataclasses import dataclass
from typing import Any

from recsys.content.texts import Texts
from recsys.model import Model


@dataclass(frozen=True)
class Trained:
    models: dict[str, Model[Any]]
    texts: Texts
    revision: int  # items that changed after this one may be missing from `texts`
    item_count: int
