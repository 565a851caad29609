"""Gradient-boosted trees as LightGBM grew them, kept and run as plain arrays."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from recsys.arrays import Floats, Ints, compiled
from recsys.sparse import read_only

DEPTH = 4
_INNER = 2**DEPTH - 1
_BLOCK = 128  # rows, which stay in the cache from one tree to the next


@dataclass(frozen=True)
class Trees:
    """Each tree is complete, with node n's children at 2n + 1 and 2n + 2, so that running it takes no branch."""

    features: NDArray[np.uint8]
    thresholds: NDArray[np.float32]
    values: NDArray[np.float32]  # of every node; the leaves' are the output

    @classmethod
    def of(cls, roots: list[dict[str, Any]]) -> Self:
        features, thresholds = np.zeros((len(roots), _INNER), np.uint8), np.full((len(roots), _INNER), np.inf)
        values = np.zeros((len(roots), 2 * _INNER + 1), np.float32)

        def fill(tree: int, place: int, node: dict[str, Any]) -> None:
            values[tree, place] = node.get("leaf_value", node.get("internal_value"))
            if place < _INNER:
                if "split_feature" in node:
                    features[tree, place], thresholds[tree, place] = node["split_feature"], node["threshold"]
                fill(tree, 2 * place + 1, node.get("left_child", node))
                fill(tree, 2 * place + 2, node.get("right_child", node))

        for tree, root in enumerate(roots):
            fill(tree, 0, root)
        return cls(*map(read_only, (features, thresholds.astype(np.float32), values)))

    def part(self, first: int, last: int) -> Self:
        return type(self)(self.features[first:last], self.thresholds[first:last], self.values[first:last])

    def times(self, factor: float) -> Self:
        return replace(self, values=read_only(self.values * np.float32(factor)))

    def __len__(self) -> int:
        return len(self.features)

    def run(self, rows: Floats) -> Floats:
        sums = np.zeros(len(rows), np.float32)
        if len(self):
            _run(rows, self.features, self.thresholds, self.values, sums)
        return sums

    def contributions(self, row: Floats) -> Floats:
        """By how much each feature's splits move the output, along the paths that this row takes."""
        trees, parts, nodes = np.arange(len(self)), np.zeros(len(row)), np.zeros(len(self), np.int64)
        for _ in range(DEPTH):
            features = self.features[trees, nodes]
            children = 2 * nodes + 1 + (row[features] > self.thresholds[trees, nodes])
            np.add.at(parts, features, self.values[trees, children] - self.values[trees, nodes])
            nodes = children
        return parts


@compiled
def _run(rows: Floats, features: Ints, thresholds: Floats, values: Floats, sums: Floats) -> None:
    one = np.uint64(1)
    for first in range(0, len(rows), _BLOCK):
        block, own_sums = rows[first : first + _BLOCK], sums[first : first + _BLOCK]
        for tree in range(len(features)):
            own_features, own_thresholds, own_values = features[tree], thresholds[tree], values[tree]
            for row in range(len(block)):
                node = np.uint64(0)
                for _ in range(DEPTH):
                    node = node + node + one + np.uint64(block[row, own_features[node]] > own_thresholds[node])
                own_sums[row] += own_values[node]
