"""What a user has only viewed may be listed again. A product may be bought tomorrow, while a news page is done with."""

from dataclasses import dataclass

import numpy as np

from recsys.arrays import Floats, Ints
from recsys.content.segments import places_in
from recsys.profiles import Profile


@dataclass(frozen=True)
class Reminders:
    """A viewed item's score moves by lasting + fresh / sqrt(1 + the other items since)."""

    lasting: float = 0.0
    fresh: float = 0.0

    def pulls(self, profile: Profile, items: Ints) -> Floats | float:
        if not (self.lasting or self.fresh) or profile.acted.all():
            return 0
        rows = np.flatnonzero(~profile.acted)
        rows = rows[profile.items[rows].argsort()]
        places = places_in(profile.items[rows], items)
        pulls = self.lasting + self.fresh / np.sqrt(len(profile.items) - rows[places])
        return np.where(places < 0, 0, pulls).astype(np.float32)


NO_REMINDERS = Reminders()
