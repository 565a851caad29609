"""The user kernel and the item kernel. Each side's features are a constant, then attributes, then correlations."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from recsys.arrays import Bools, Floats, Ints, row_products
from recsys.content.segments import places_in
from recsys.content.texts import Texts
from recsys.kernel.attributes import Attributes, ItemAttributes, UserAttributes
from recsys.kernel.correlations import spectrum, standardised
from recsys.kernel.levels import Levels
from recsys.kernel.newcomers import Guess
from recsys.kernel.prank import Kernel
from recsys.kernel.settings import Weights
from recsys.profiles import Interactions

_BLOCK = 4096


@dataclass(frozen=True)
class UserSide:
    """Makes any user's features, and keeps nobody's."""

    weights: Weights
    attributes: UserAttributes
    centred: bool
    projection: NDArray[np.float32]  # from standardised levels, item by item, to correlation features

    @classmethod
    def fit(cls, data: Interactions, levels: Levels, weights: Weights, dimensions: int) -> tuple[Self, Kernel]:
        attributes = UserAttributes.fit(data.attributes.values(), weights.attributes)
        declared = np.zeros((data.user_count, len(attributes.labels)), np.float32)
        for user, own in data.attributes.items():
            declared[user] = attributes.features(own)
        values = standardised(data.users, levels.of(data), levels.are_ratings)
        shape = data.user_count, data.item_count
        alike, projection = spectrum(data.users, data.items, values, shape, dimensions, weights)
        return cls(weights, attributes, levels.are_ratings, projection), _kernel(weights, declared, alike)

    def features(self, attributes: Attributes, items: Ints, levels: Ints) -> Floats:
        fitted = items < len(self.projection)
        values = standardised(np.zeros(len(items), np.int64), levels, self.centred)
        alike = values[fitted] @ self.projection.take(items[fitted], axis=0)
        parts = [self.weights.constant**0.5], self.attributes.features(attributes), alike
        return np.concatenate(parts, dtype=np.float32)


def item_kernel(data: Interactions, levels: Levels, weights: Weights, dimensions: int) -> tuple[ItemAttributes, Kernel]:
    attributes, items = ItemAttributes.fit(data.texts, weights.attributes), np.arange(data.item_count)
    blocks = [attributes.features(data.texts, block) for block in np.array_split(items, 1 + len(items) // _BLOCK)]
    values = standardised(data.items, levels.of(data), levels.are_ratings)
    alike, _ = spectrum(data.items, data.users, values, (len(items), data.user_count), dimensions, weights)
    return attributes, _kernel(weights, np.vstack(blocks), alike)


@dataclass(frozen=True)
class ItemTable:
    """A row for each item: its features, then its own weights for the user features."""

    weights: Weights
    attributes: ItemAttributes
    texts: Texts
    table: NDArray[np.float32]  # the last row stands for all the items that came after the fit
    touched: Bools  # by row: the item had feedback
    known: Bools  # it had feedback or content
    guess: Guess  # of the columns after the attributes, for an item without feedback

    @classmethod
    def of(cls, data: Interactions, weights: Weights, attributes: ItemAttributes, rows: Floats) -> Self:
        table, end = np.pad(rows, [(0, 1), (0, 0)]), 1 + attributes.width
        table[-1, 0] = weights.constant**0.5
        counts = np.bincount(data.items, minlength=len(table))
        guess, touched = Guess.fit(table[:, 1:end], table[:, end:], counts), counts > 0
        table[~touched, end:] = guess.vectors(table[~touched, 1:end])
        known = touched | np.append(attributes.describes(data.texts, np.arange(len(rows))), False)
        return cls(weights, attributes, data.texts, table, touched, known, guess)

    def rows(self, items: Ints) -> tuple[Floats, Bools]:
        """The rows, with the content of new and edited items as it is now, and which of the items are known."""
        rows, known = self.table.take(items, axis=0, mode="clip"), self.known.take(items, mode="clip")
        if (changed := self._are_changed(items)).any():
            end, guessed = 1 + self.attributes.width, changed & ~self.touched.take(items, mode="clip")
            rows[changed, 1:end] = self.attributes.features(self.texts, items[changed])
            rows[guessed, end:] = self.guess.vectors(rows[guessed, 1:end])
            known[guessed] = self.attributes.describes(self.texts, items[guessed])
        return rows, known

    def products(self, items: Ints, vector: Floats) -> Floats:
        """`rows` times the vector, without a copy of them all. NaN for an item that is not known."""
        places = np.minimum(items, len(self.table) - 1).astype(np.int32)
        products, known = row_products(self.table, places, vector), self.known[places]
        if (changed := self._are_changed(items)).any():
            rows, known[changed] = self.rows(items[changed])
            products[changed] = np.vecdot(rows, vector)
        return np.where(known, products, np.nan)

    def _are_changed(self, items: Ints) -> Bools:
        return (items >= len(self.table) - 1) | (places_in(self.texts.changed, items) >= 0)


def _kernel(weights: Weights, attributes: Floats, correlations: Floats) -> Kernel:
    constant = np.full((len(attributes), 1), weights.constant**0.5)
    return Kernel(weights.identity, np.hstack([constant, attributes, correlations], dtype=np.float32))
