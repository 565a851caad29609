"""The optimiser that the network and the forecast share."""

import numpy as np

from recsys.arrays import Floats, compiled

_DRIFT, _SIZE = 0.1, 0.01  # how quickly the means of the slopes and of their squares follow them


class AdamW:
    """Loshchilov and Hutter 2019, at a rate that falls to 0 over `steps`. It changes the flat `weights` in place."""

    def __init__(self, weights: Floats, steps: int, rate: float, decay: float, floor: float) -> None:
        """Slopes well under `floor` move a weight little."""
        self._weights, self._means = weights, np.zeros((2, len(weights)), np.float32)
        self._steps, self._rate, self._decay, self._floor, self._done = steps, rate, decay, floor, 0

    def step(self, slopes: Floats) -> None:
        done = self._done = self._done + 1
        shares = 1 - (1 - _DRIFT) ** done, 1 - (1 - _SIZE) ** done
        terms = np.array([*shares, self._floor, self._rate * (1 - done / self._steps), self._decay], np.float32)
        _step(self._weights, slopes, self._means[0], self._means[1], terms)


@compiled
def _step(weights: Floats, slopes: Floats, drift: Floats, size: Floats, terms: Floats) -> None:
    drift_share, size_share, floor, rate, decay = terms[0], terms[1], terms[2], terms[3], terms[4]
    for at in range(len(weights)):
        drift[at] += np.float32(_DRIFT) * (slopes[at] - drift[at])
        size[at] += np.float32(_SIZE) * (slopes[at] * slopes[at] - size[at])
        move = np.divide(np.divide(drift[at], drift_share), np.sqrt(np.divide(size[at], size_share)) + floor)
        weights[at] -= rate * (move + decay * weights[at])
