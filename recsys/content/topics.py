"""Latent semantic analysis (Deerwester and others 1990), and short codes that approximate its vectors."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from recsys.arrays import Floats, Ints, compiled, unit_rows
from recsys.sparse import Rows, read_only

UNIT = 32767
"""Items' topics are unit vectors, kept as 16-bit multiples of 1 / UNIT."""

SAMPLE = 40_000
"""Topics are learned from at most this many items."""

_TOPICS = 96
_FADING = 100  # the topic that counts half as much as the first
_RARITY = 0.3  # about three occurrences: a term with fewer has its loadings shrunk by more than half
_HALF_TRUSTED = 1500
_TERMS = 40_000
_PASSES = 3
CODEBOOKS = 6
_CODE_SAMPLE = 8000


@dataclass(frozen=True)
class Topics:
    places: NDArray[np.int32]  # each term's row of `loadings`; 0, a row of zeros, for the others and for new terms
    loadings: NDArray[np.float32]  # terms by topics
    codebooks: NDArray[np.float32]  # a vector is near the sum of one entry from each
    trust: float = 0.0  # from 0 to 1, growing with the number of different items that the topics were learned from

    @classmethod
    def none(cls) -> Self:
        loadings, codebooks = np.zeros((1, 0), np.float32), np.zeros((CODEBOOKS, 1, 0), np.float32)
        return cls(read_only(np.zeros(1, np.int32)), read_only(loadings), read_only(codebooks))

    @classmethod
    def fit(cls, vectors: Rows, term_count: int) -> Self:
        """From items' unit-length tf-idf."""
        holders = np.bincount(vectors.columns[vectors.values > 0], minlength=term_count)
        terms = np.argsort(-holders, kind="stable")[: min(_TERMS, (holders > 1).sum())]
        size = min(_TOPICS, len(vectors) // 4, len(terms) // 4)
        if not size:
            return cls.none()
        from scipy.sparse import csr_array

        matrix = csr_array(vectors.arrays[::-1], (len(vectors), term_count))[:, terms]
        places = np.zeros(term_count + 1, np.int32)
        places[terms] = np.arange(1, len(terms) + 1)
        loadings = _smoothed(matrix, leading_directions(matrix, size))
        codebooks = _codebooks(unit_rows(matrix[:: 1 + len(vectors) // _CODE_SAMPLE] @ loadings))
        loadings = np.vstack([np.zeros(size, np.float32), loadings])
        different = len(np.unique(matrix @ np.sqrt(np.arange(1, len(terms) + 1))))
        return cls(
            read_only(places), read_only(loadings), read_only(codebooks), different / (different + _HALF_TRUSTED)
        )

    def of_terms(self, terms: Ints) -> Floats:
        return self.loadings[self.places.take(terms, mode="clip")]

    def project(self, vectors: Rows) -> NDArray[np.int16]:
        topics = np.zeros((len(vectors), self.loadings.shape[1]), np.float32)
        if topics.size:
            _add_rows(
                vectors.starts, self.places.take(vectors.columns, mode="clip"), vectors.values, self.loadings, topics
            )
        return np.rint(unit_rows(topics) * UNIT).astype(np.int16)

    def encode(self, topics: NDArray[np.int16]) -> NDArray[np.uint8]:
        rest, codes = topics / np.float32(UNIT), np.empty((len(topics), len(self.codebooks)), np.uint8)
        for level, codebook in enumerate(self.codebooks):
            codes[:, level] = _nearest(rest, codebook)
            rest -= codebook[codes[:, level]]
        return codes


def leading_directions(matrix: Any, size: int) -> Floats:
    """The leading right singular vectors, by subspace iteration (Halko, Martinsson and Tropp 2011)."""
    basis = np.random.default_rng(0).standard_normal((matrix.shape[0], size + 16), np.float32)
    for _ in range(_PASSES):
        basis = matrix @ (matrix.T @ basis)
        squares, turn = np.linalg.eigh((wide := basis.astype(np.float64)).T @ wide)
        kept = squares > squares[-1] * 1e-10
        basis = basis @ (turn[:, kept] / np.sqrt(squares[kept])).astype(np.float32)
    terms = matrix.T @ basis
    squares, turn = (part[..., ::-1][..., :size] for part in np.linalg.eigh(terms.T @ terms))
    directions = terms @ (turn / np.sqrt(squares.clip(min=1e-6)))
    return np.pad(directions, [(0, 0), (0, size - len(squares))])


def _smoothed(matrix: Any, directions: Floats) -> Floats:
    """Give each term the mean topics of the items that have it, so that a rare but telling word counts in full."""
    topics = matrix @ directions
    spread = np.linalg.norm(topics, axis=0).clip(min=1e-3)
    topics = unit_rows(topics / np.sqrt(spread) / (1 + (np.arange(len(spread), dtype=np.float32) / _FADING) ** 2))
    loadings: Floats = matrix.T @ (topics - topics.mean(0)) / (matrix.sum(0)[:, None] + _RARITY)
    return loadings


def _codebooks(vectors: Floats) -> Floats:
    """Residual quantisation: k-means, then k-means again on what that left over."""
    random, codebooks, rest = np.random.default_rng(0), [], vectors.copy()
    for _ in range(CODEBOOKS):
        centres = rest[random.permutation(len(rest))[:256]]
        for _ in range(3):
            members = np.eye(len(centres), dtype=np.float32)[_nearest(rest, centres)]
            centres = members.T @ rest / members.sum(0).clip(min=1)[:, None]
        rest -= centres[_nearest(rest, centres)]
        codebooks.append(centres)
    return np.stack(codebooks)


def _nearest(vectors: Floats, centres: Floats) -> Ints:
    nearest: Ints = (vectors @ centres.T - np.vecdot(centres, centres) / 2).argmax(1)
    return nearest


@compiled
def _add_rows(starts: Ints, places: Ints, values: Floats, loadings: Floats, topics: Floats) -> None:
    for row in range(len(starts) - 1):
        total = topics[row]
        for entry in range(starts[row], starts[row + 1]):
            value, loading = values[entry], loadings[places[entry]]
            for topic in range(len(total)):
                total[topic] += value * loading[topic]
