"""Item-to-item by a random walk, for catalogues of any size."""

import math
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from pydantic import Field

from recsys.arrays import Floats, Ints
from recsys.collaborative.item_links import LinkModel, add_links, histories, interest_in
from recsys.collaborative.pairs import GAPS, Pairing, affordable_links, strongest_links
from recsys.model import ModelSettings
from recsys.profiles import Interactions
from recsys.sparse import Rows

_USUAL_LINKS = 300


class WalkSettings(ModelSettings):
    damping: float = Field(0.12, ge=0, le=1, description="Beta: how much an item's popularity is held against it")
    links: int | None = Field(None, ge=1, description="How many are kept for each item. Unset: by the catalogue's size")


@dataclass(frozen=True)
class Walk(LinkModel):
    """Three steps: from the user to their items, to those items' users, and to their items (RP3beta; Paudel 2016).

    score(i) = sum over the user's items j, and the users v who have both j and i, of
               1 / sqrt(j's count * v's count) / i's count ** damping

    A user with no item that others have gets no opinion.
    """

    name: ClassVar[str] = "walk"
    Settings: ClassVar[type[ModelSettings]] = WalkSettings
    alternatives: ClassVar = ({"damping": 0.35},)
    half_lives: ClassVar = (math.inf, 3.0)

    links: Rows

    @classmethod
    def fit(cls, data: Interactions, settings: WalkSettings) -> Self:
        data = histories(data)
        interest = interest_in(data)
        fans = np.bincount(data.items, interest, data.item_count).clip(min=1)
        lengths = np.bincount(data.users, interest, data.user_count).clip(min=1)
        interest *= (lengths**-0.25).astype(np.float32)[data.users]
        pairing = Pairing(interest, (GAPS != 0).astype(np.float32), fans**-0.5, fans**-settings.damping)
        links = strongest_links(data, pairing, settings.links or affordable_links(data, _USUAL_LINKS))
        return cls(np.diff(links.starts) > 0, links)

    def links_to(self, item: int, items: Ints) -> Floats:
        return self.links.column(item, items)

    def tally(self, items: Ints, weights: Floats) -> Floats:
        add_links(items, weights, self.links.arrays, totals := np.zeros((len(weights), len(self.links)), np.float32))
        return totals
