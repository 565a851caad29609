"""What follows what."""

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

_PRIOR = 3.0
_USUAL_LINKS = 200


class SequenceSettings(ModelSettings):
    window: int = Field(20, ge=1, le=100, description="How many places apart two items of a history can be")
    decay: float = Field(0.88, gt=0, le=1, description="What each further place between them leaves of their link")
    damping: float = Field(0.5, ge=0, le=1, description="How much an item's popularity is held against it")
    links: int | None = Field(None, ge=1, description="For each item, each way. Unset: by the catalogue's size")


@dataclass(frozen=True)
class Sequence(LinkModel):
    """Sequential rules (Ludewig and Jannach 2018), with the user's newest items counting most.

    follows(j, i) = sum of decay ** (places between) over all histories in which i came soon after j, over j's count
    score(i) = sum over the user's items j of 0.5 ** (places back / 3) * sqrt(follows(j, i) / i's count ** damping)

    For the blend it also tallies what comes before the user's items: within one sitting the order is often chance.
    """

    name: ClassVar[str] = "sequence"
    Settings: ClassVar[type[ModelSettings]] = SequenceSettings
    half_lives: ClassVar = (3.0, 1.0, 6.0)

    after: Rows
    before: Rows
    usual_pause: float  # the median of the seconds between a user's items

    @classmethod
    def fit(cls, data: Interactions, settings: SequenceSettings) -> Self:
        data = histories(data)
        weights, counts = np.sqrt(interest_in(data)), np.bincount(data.items, minlength=data.item_count) + _PRIOR
        following = settings.decay ** (GAPS - 1).clip(min=0) * ((GAPS > 0) & (settings.window >= GAPS))
        count = settings.links or affordable_links(data, _USUAL_LINKS)

        def links(closeness: Floats) -> Rows:
            pairing = Pairing(weights, closeness, 1 / counts, counts**-settings.damping)
            return strongest_links(data, pairing, count, power=0.5)

        usual_pause, after, before = _usual_pause(data), links(following), links(following[::-1].copy())
        return cls(np.diff(after.starts) + np.diff(before.starts) > 0, after, before, usual_pause)

    def reweigh(self, weights: Floats, times: Floats) -> None:
        """The last way also fades with time, and so stands for the present sitting."""
        weights[-1] /= np.sqrt(1 + np.fmax(times[-1] - times, 0) / self.usual_pause)

    @property
    def ways(self) -> int:
        return 2 * len(self.half_lives)

    def links_to(self, item: int, items: Ints) -> Floats:
        return self.after.column(item, items)

    def tally(self, items: Ints, weights: Floats) -> Floats:
        totals = np.zeros((2 * len(weights), len(self.after)), np.float32)
        add_links(items, weights, self.after.arrays, totals[: len(weights)])
        add_links(items, weights, self.before.arrays, totals[len(weights) :])
        return totals


def _usual_pause(data: Interactions) -> float:
    pauses = np.diff(data.times)
    pauses = pauses[(pauses > 0) & (data.users[1:] == data.users[:-1])]
    return float(np.median(pauses, overwrite_input=True)) if len(pauses) else 1.0
