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
            low, high = map(float, str(text).split(".."))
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


_USUAL = ("0..1", "1..5", "0.5..5", "0..5", "1..10", "0..10", "0..100", "-1..1", "-2..2", "-5..5", "-10..10")


def usual_scale(low: float, high: float, has_halves: bool) -> Scale | None:
    """The narrowest for ratings from `low` to `high`. One that runs below 0 must be used on both of its sides.

    >>> [str(usual_scale(*ratings)) for ratings in [(1, 4, False), (1, 4, True), (-2, 2, False), (-1, 5, False)]]
    ['1..5', '0.5..5', '-2..2', 'None']
    """
    for usual in map(Scale.parse, _USUAL):
        is_lopsided = usual.low < -1 and (low > usual.low / 2 or high < 0)
        if low in usual and high in usual and not is_lopsided and not (has_halves and usual == Scale(1, 5)):
            return usual
    return None
