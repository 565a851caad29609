"""The range that ratings lie in."""

import math
from dataclasses import dataclass

from recsys.errors import InvalidInput


@dataclass(frozen=True)
class Scale:
    """The lowest and the highest rating.

    >>> 4.5 in Scale.parse("1..5")
    True
    """

    low: float = 0.5
    high: float = 5.0

    @classmethod
    def parse(cls, text: str) -> "Scale":
        try:
            low, high = map(float, text.split(".."))
        except ValueError:
            low = high = math.nan
        if not -1e6 <= low < high <= 1e6:
            raise InvalidInput(f"{text!r} is not a rating scale: write the lowest and highest rating, as in 1..5")
        return cls(low, high)

    def __str__(self) -> str:
        return f"{self.low:.15g}..{self.high:.15g}"

    def __contains__(self, rating: float) -> bool:
        return self.low <= rating <= self.high

    def covers(self, other: "Scale") -> bool:
        return other.low in self and other.high in self

    def at(self, share: float) -> float:
        """The rating that lies this share of the way up."""
        return self.low + share * (self.high - self.low)
