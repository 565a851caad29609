"""What is known of users and items apart from the values of their ratings: the inputs of a learned prior."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from recsys.arrays import Floats, Ints
from recsys.collaborative.days import Ratings
from recsys.content.terms import Field
from recsys.content.texts import Texts

MOST_HABITS, MOST_TERMS, MOST_TOPICS = 32, 64, 16
FEWEST_HOLDERS = 3
LEAST_SPREAD = 0.05  # magnifying a column that hardly varies would make a newcomer who differs an extreme case
_BLOCK = 4096


@dataclass(frozen=True)
class Traits:
    """A row for each user or item: a constant, then columns that are centred and scaled."""

    table: Floats
    centres: Floats
    spreads: Floats

    @classmethod
    def of(cls, *columns: Floats) -> Self:
        table = np.column_stack([np.ones(len(columns[0]), np.float32), *(part.astype(np.float32) for part in columns)])
        centres = table.mean(axis=0, dtype=np.float64)
        centres[0] = 0
        table -= centres
        spreads = np.sqrt(np.square(table).mean(axis=0, dtype=np.float64)).clip(min=LEAST_SPREAD)
        spreads[0] = 1 / 3  # a looser prior for the constant than for the others
        table /= spreads
        return cls(table, centres, spreads)

    def unscaled(self, slopes: Floats) -> tuple[Floats, Floats]:
        """From the slopes of the table's columns, the intercept and the slopes of the columns as they were given."""
        slopes = slopes / self.spreads[:, None]
        return slopes[0] - self.centres @ slopes, slopes[1:]


def habits(ratings: Ratings, seed: int) -> tuple[Floats, Floats, Floats]:
    """The leading singular vectors of who rated what: for users, for items, and the items' loadings.

    A user's row is the sum of their items' loadings over the root of their number, as in SVD++ (Koren 2008).
    """
    from scipy.sparse import csr_array
    from sklearn.utils.extmath import randomized_svd

    of_users, of_items = np.diff(ratings.starts), np.bincount(ratings.items)
    damping = ((of_items + 3.0) ** -0.25).astype(np.float32)
    entries = (of_users**-0.5).astype(np.float32)[ratings.users] * damping[ratings.items]
    matrix = csr_array((entries, ratings.items, ratings.starts), copy=True)
    size = min(MOST_HABITS, min(matrix.shape) // 8)
    if not size:
        return np.zeros((len(of_users), 0)), np.zeros((len(of_items), 0)), np.zeros((len(of_items), 0))
    axes = randomized_svd(matrix, size, n_iter=3, random_state=seed)[2].T
    users, loadings = matrix @ axes, axes * damping[:, None]
    user_unit, item_unit = np.sqrt(np.mean(users**2)), np.sqrt(np.mean(loadings**2))
    return users / user_unit, loadings / item_unit, loadings / user_unit


def eras(ratings: Ratings) -> Floats:
    """How early or late each item's ratings came, from -1/2 to 1/2."""
    dated, counts = ~np.isnan(ratings.times), np.bincount(ratings.items)
    if not dated.any():
        return np.zeros(len(counts))
    steps = np.quantile(ratings.times[dated], np.linspace(0, 1, 64), overwrite_input=True)
    shares = (np.arange(65) / 63 - 0.5)[steps.searchsorted(ratings.times)]
    shares *= dated
    return np.bincount(ratings.items, shares, len(counts)) / (counts + 1)


def contents(texts: Texts, items: Ints) -> tuple[Ints, Floats]:
    """The commonest telling terms, and for each item whether it has them, followed by its leading topics."""
    terms = np.flatnonzero((texts.document_frequencies >= FEWEST_HOLDERS) & (texts.idfs > 0))
    terms = terms[texts.fields(terms) != Field.TITLE]  # each is there as a word too
    terms = np.sort(terms[np.argsort(-texts.frequencies(terms), kind="stable")[:MOST_TERMS]])
    blocks = np.split(items, range(_BLOCK, len(items), _BLOCK))
    return terms, np.block(
        [[texts.presence(block, terms), texts.topics(block)[:, :MOST_TOPICS].copy()] for block in blocks]
    )
