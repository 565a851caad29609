"""What ratings and events mean: how strongly each speaks for or against an item."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from recsys.scale import Scale

LIKED = 1.0
"""The strength from which an item counts as liked: one click, or the lowest rating that means "liked"."""

STEP_STRENGTHS = (-2.0, 0.0, LIKED, 2.0)
"""Those of `Weighting.steps`."""

EVENT_WEIGHTS = {"view": 0.25, "click": 1.0, "read": 1.0, "save": 2.0, "like": 2.0, "purchase": 3.0}
EVENT_WEIGHTS |= {"dislike": -2.0, "hide": -1.0}
EVENT_UNITS = {"read": 30.0, "view": 30.0}


@dataclass(frozen=True)
class Weighting:
    """Turns feedback into a signed strength.

    A rating runs from -2 at the bottom of the scale, through 0 at `neutral` and 1 at `liked`, to 2 at the top.
    Events of one name add up to `weight * log2(1 + amount)`, where each adds 1 to the amount, or its value
    divided by the name's unit. A name that is not listed has weight 1 and unit 1.
    """

    scale: Scale = field(default_factory=Scale)
    liked_from: float | None = None
    event_weights: Mapping[str, float] = field(default_factory=EVENT_WEIGHTS.copy)
    event_units: Mapping[str, float] = field(default_factory=EVENT_UNITS.copy)

    @property
    def liked(self) -> float:
        """The lowest rating that means "liked": unless set, three quarters of the way up, so 4 on 1..5."""
        return self.scale.at(0.75) if self.liked_from is None else self.liked_from

    @property
    def neutral(self) -> float:
        """Ratings below this one mean "disliked": 3 on 1..5."""
        return self.scale.low + (self.liked - self.scale.low) * 2 / 3

    @property
    def steps(self) -> tuple[float, ...]:
        """The ratings that mean lowest, neutral, liked and highest."""
        return self.scale.low, self.neutral, self.liked, self.scale.high
