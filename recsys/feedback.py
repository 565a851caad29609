"""Feedback as it was given. This loads no compiler, as every process that opens the store needs it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

RATING = 0
"""The `kind` of a rating. An event's kind is 1 plus the place of its name in a list of event names."""


@dataclass(frozen=True)
class Feedback:
    """Ratings and events as they were given, in order of arrival."""

    item: NDArray[np.int32]
    kind: NDArray[np.uint16]
    value: NDArray[np.float64]  # the rating, or the event's value; NaN for none
    time: NDArray[np.float64]  # Unix seconds; NaN for none
