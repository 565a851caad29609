"""A network with one hidden layer over the blend's features, kept and run as plain arrays."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from recsys.arrays import Floats, compiled, vectorised
from recsys.sparse import read_only

ABSENT = -99.0
"""Stands for "no opinion", below every real value."""

_KNEE = 1.0  # of a feature's usual size: beyond it, the feature counts by about its fourth root


@dataclass(frozen=True)
class Inputs:
    """Brings long-tailed features of any size to mean 0 and spread 1, and no further out than in the sample."""

    terms: NDArray[np.float32]  # a column for each feature: its knee, lowest, highest, mean and spread

    @classmethod
    def of(cls, sample: Floats) -> Self:
        given = np.ma.masked_equal(sample, ABSENT)
        knees = (_KNEE * np.abs(given).mean(axis=0)).filled(0).clip(min=1e-9)
        ends = given.min(axis=0).filled(0), given.max(axis=0).filled(0)
        terms = np.array([knees, *ends, np.zeros(len(knees)), np.ones(len(knees))], np.float32)
        squashed = np.ma.array(cls(read_only(terms.copy())).read(sample), np.float64, mask=given.mask)
        terms[3:] = squashed.mean(axis=0).filled(0), squashed.std(axis=0).filled(0).clip(min=0.05)
        return cls(read_only(terms))

    def read(self, rows: Floats) -> Floats:
        _squash(rows, self.terms, inputs := np.empty_like(rows))
        return inputs


@dataclass(frozen=True)
class Network:
    """output = offset + x . direct + max(x @ hidden + biases, 0) . outputs, for the inputs x."""

    inputs: Inputs
    direct: NDArray[np.float32]
    hidden: NDArray[np.float32]
    biases: NDArray[np.float32]
    outputs: NDArray[np.float32]
    offset: float = 0.0

    @classmethod
    def mean_of(cls, parts: list[Self]) -> Self:
        """One wider network, from some that read their inputs alike."""
        direct = read_only(np.mean([part.direct for part in parts], axis=0))
        hidden = read_only(np.hstack([part.hidden for part in parts]))
        biases = read_only(np.hstack([part.biases for part in parts]))
        outputs = read_only(np.hstack([part.outputs / len(parts) for part in parts]))
        return cls(parts[0].inputs, direct, hidden, biases, outputs, sum(part.offset for part in parts) / len(parts))

    def times(self, factor: float) -> Self:
        direct, outputs = (read_only(weights * np.float32(factor)) for weights in (self.direct, self.outputs))
        return replace(self, direct=direct, outputs=outputs, offset=self.offset * factor)

    def run(self, rows: Floats) -> Floats:
        sums = np.full(len(rows), self.offset, np.float32)
        _run(self.inputs.read(rows), self.direct, self.hidden, self.biases, self.outputs, sums)
        return sums

    def contributions(self, rows: Floats) -> Floats:
        """Around any row the network is linear: each feature's weight there, times its distance from the mean."""
        inputs = self.inputs.read(rows)
        slopes = self.direct + (self.outputs * (inputs @ self.hidden + self.biases > 0)) @ self.hidden.T
        return np.asarray(slopes * inputs)


@compiled
def _squash(rows: Floats, terms: Floats, inputs: Floats) -> None:
    knees, lows, highs, means, spreads = terms[0], terms[1], terms[2], terms[3], terms[4]
    for row in range(len(rows)):
        given, found = rows[row], inputs[row]
        for at in range(len(given)):
            value = np.divide(min(max(given[at], lows[at]), highs[at]), knees[at])
            root = np.sqrt(np.float32(1) + abs(value))
            value = np.divide(np.divide(value, root * np.sqrt(root)) - means[at], spreads[at])
            found[at] = np.float32(0) if given[at] == np.float32(ABSENT) else value


@vectorised
def _run(inputs: Floats, direct: Floats, hidden: Floats, biases: Floats, outputs: Floats, sums: Floats) -> None:
    """Row by row: a matrix product would round an item's result differently according to its place."""
    units, last = np.empty(len(biases), np.float32), len(direct) - 1
    for row in range(len(inputs)):
        own, total = inputs[row], np.float32(0)
        for unit in range(len(units)):
            units[unit] = biases[unit]
        for at in range(0, last - 2, 4):  # four features for each pass over the units
            a, b, c, d = own[at], own[at + 1], own[at + 2], own[at + 3]
            for unit in range(len(units)):
                units[unit] += (
                    a * hidden[at, unit]
                    + b * hidden[at + 1, unit]
                    + c * hidden[at + 2, unit]
                    + d * hidden[at + 3, unit]
                )
        for at in range(len(direct) // 4 * 4, len(direct)):
            for unit in range(len(units)):
                units[unit] += own[at] * hidden[at, unit]
        for at in range(len(direct)):
            total += own[at] * direct[at]
        for unit in range(len(units)):
            total += max(units[unit], np.float32(0)) * outputs[unit]
        sums[row] += total
