"""A linear model from each item to every other."""

import math
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from recsys.arrays import Bools, Floats, Ints, compiled
from recsys.collaborative.item_links import LinkModel, as_matrix, histories
from recsys.model import ModelSettings
from recsys.profiles import Interactions
from recsys.sparse import read_only

_LEVELS = 32767
_USERS_AT_ONCE = 4096
_DENSE_FROM = 0.01  # BLAS beats a sparse product from about this density on


class EaseSettings(ModelSettings):
    shrinkage: float = Field(1.0, gt=0, description="The penalty, as a multiple of a guess from the data's density")
    dropout: float = Field(2.0, ge=0, description="A further penalty, as a multiple of each item's own count")
    damping: float = Field(0.15, ge=0, le=1, description="How much an item's popularity is held against it")
    max_items: int = Field(4500, ge=1, description="Only this many, the best known. Time grows with its cube")


@dataclass(frozen=True)
class Ease(LinkModel):
    """Embarrassingly shallow autoencoder (Steck 2019), with the penalty that dropout amounts to (Steck 2020).

    score(i) = sum over the user's items j of B(j, i), where B minimises |X - XB|^2 + penalties on B with a zero
    diagonal: B = I - P / diag(P), for P = inverse(X'X + penalties). A user's row of X is divided by the fourth root of
    its length, and B's column for i by i's count ** damping.

    Items past `max_items`, and users with none of the others, get no opinion; `walk` covers them.
    """

    name: ClassVar[str] = "ease"
    Settings: ClassVar[type[ModelSettings]] = EaseSettings
    alternatives: ClassVar = ({"dropout": 0.5, "damping": 0.0}, {"dropout": 5.0, "shrinkage": 2.0})
    half_lives: ClassVar = (math.inf, 8.0, 1.5)

    items: NDArray[np.int32]  # ascending
    links: NDArray[np.int16]  # B, in units of `unit`: half the memory to read for each request
    unit: float

    @classmethod
    def fit(cls, data: Interactions, settings: EaseSettings) -> Self:
        from scipy.linalg import blas, lapack

        data = histories(data)
        counts = np.bincount(data.items, minlength=data.item_count)
        items = np.sort(np.argsort(-counts, kind="stable")[: min(settings.max_items, np.count_nonzero(counts > 1))])
        matrix, is_linked = as_matrix(data)[:, items], np.isin(np.arange(data.item_count), items)
        if not len(items):
            return cls(is_linked, items.astype(np.int32), np.zeros((0, 0), np.int16), 1.0)
        lengths = np.diff(matrix.indptr)
        say = lengths.clip(min=1) ** -0.5  # so that the busiest users don't drown the others out
        matrix.data *= np.sqrt(say * lengths.sum() / (say @ lengths)).astype(np.float32).repeat(lengths)
        if matrix.nnz < _DENSE_FROM * data.user_count * len(items):
            gram = (matrix.T @ matrix).toarray()
        else:
            # SciPy's BLAS throughout: the threads of numpy's would go on spinning while LAPACK works.
            gram = np.zeros((len(items), len(items)), np.float32, "F")
            for at in range(0, data.user_count, _USERS_AT_ONCE):
                gram = blas.ssyrk(1, matrix[at : at + _USERS_AT_ONCE].toarray().T, 1, gram, overwrite_c=True)
        squares = gram.diagonal().copy()
        penalty = settings.shrinkage * 10 * math.sqrt(squares @ squares / squares.sum())
        np.fill_diagonal(gram, squares * (1 + settings.dropout) + penalty)
        factor, _ = lapack.spotrf(gram if gram.flags.f_contiguous else gram.T, overwrite_a=True)
        upper, _ = lapack.spotri(factor, overwrite_c=True)
        links = np.add(upper, upper.T, order="C")
        links /= -upper.diagonal() * counts[items].astype(np.float32) ** settings.damping
        np.fill_diagonal(links, 0)
        unit = float(max(links.max(), -links.min(), 1e-9)) / _LEVELS
        links /= unit
        return cls(is_linked, read_only(items.astype(np.int32)), read_only(np.rint(links).astype(np.int16)), unit)

    def covers(self, items: Bools) -> bool:
        return bool(self.is_linked[items].all())

    def links_to(self, item: int, items: Ints) -> Floats:
        if not self.is_linked[item]:
            return np.zeros(len(items), np.float32)
        links: Ints = self.links[self.items.searchsorted(items), self.items.searchsorted(item)]
        return np.multiply(links, np.float32(self.unit))

    def tally(self, items: Ints, weights: Floats) -> Floats:
        totals = np.zeros((len(weights), len(self.is_linked)), np.float32)
        _add_rows(self.items.searchsorted(items), weights * np.float32(self.unit), self.links, self.items, totals)
        return totals


@compiled
def _add_rows(rows: Ints, weights: Floats, links: Ints, items: Ints, totals: Floats) -> None:
    sums = np.zeros((len(weights), len(items)), np.float32)
    for at in range(len(rows)):
        row = links[rows[at]]
        for way in range(len(weights)):
            weight, own = weights[way, at], sums[way]
            if weight > 0:
                for column in range(len(row)):
                    own[column] += weight * np.float32(row[column])
    for way in range(len(weights)):
        for column in range(len(items)):
            totals[way, items[column]] = sums[way, column]
