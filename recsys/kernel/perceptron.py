"""One ordinal model of collaborative and content evidence."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from recsys.arrays import Floats, Ints
from recsys.content.segments import places_in
from recsys.content.texts import Texts
from recsys.kernel.levels import Levels
from recsys.kernel.newcomers import Guess
from recsys.kernel.prank import Examples, Kernel, learn, shuffled_visits
from recsys.kernel.settings import KernelPerceptronSettings
from recsys.kernel.sides import ItemTable, UserSide, item_kernel
from recsys.model import Model, ModelSettings, Reason
from recsys.profiles import Interactions, Opinions, Profile

MOST_EXAMPLES = 2000
"""A user's own part is learned from this many of their newest opinions."""

SPREAD = 3.0
"""Thresholds start evenly spaced, this many margins either side of 0, so that a few ratings are enough."""

_GOLDEN = (5**0.5 - 1) / 2


@dataclass(frozen=True)
class Taste:
    """A user's side of the score, as a weight for each column of the items' table."""

    vector: Floats
    items: Ints  # of the user's own examples
    weights: Floats  # of those examples


@dataclass(frozen=True)
class KernelPerceptron(Model[Taste]):
    """Perceptron ranking (Crammer and Singer 2001) with a joint kernel (Basilico and Hofmann 2004).

    score(u, i) = the sum over all examples (v, j) of weight(v, j) * K_user(u, v) * K_item(i, j), in margins

    A user with neither attributes nor feedback on a known item gets no opinion, and neither does an item with
    neither content nor feedback.
    """

    name: ClassVar[str] = "kernel-perceptron"
    Settings: ClassVar[type[ModelSettings]] = KernelPerceptronSettings

    levels: Levels
    thresholds: NDArray[np.float64]  # in margins
    margin: float
    passes: int
    users: UserSide
    items: ItemTable
    joint: NDArray[np.float32]  # weights for the user features times the item features
    guess: Guess  # of the taste of a user without feedback
    unseen: NDArray[np.int64]  # items in random order, to stand for the lowest level; none where levels are ratings

    @classmethod
    def fit(cls, data: Interactions, settings: KernelPerceptronSettings) -> Self:
        from scipy.sparse import csr_array

        random, levels = np.random.default_rng(settings.seed), Levels.fit(data)
        for_users, for_items = settings.weights(levels.are_ratings)
        users, users_kernel = UserSide.fit(data, levels, for_users, settings.dimensions)
        attributes, items_kernel = item_kernel(data, levels, for_items, settings.dimensions)
        is_described = attributes.describes(data.texts, np.arange(data.item_count))
        known = np.flatnonzero(is_described | (np.bincount(data.items, minlength=data.item_count) > 0))
        unseen = random.permutation(known[:0] if levels.are_ratings else known)
        examples = _with_unseen(data, levels.of(data), unseen, random)

        margin = settings.margin * (len(levels) - 1)  # a mistake moves a weight by up to 1 for each threshold
        visits = shuffled_visits(examples.users, settings.passes, random)
        first = np.linspace(-SPREAD, SPREAD, len(levels) - 1) * margin
        weights, thresholds = learn(examples, visits, (users_kernel, items_kernel), first, margin)
        del visits

        people, things = users_kernel.features, items_kernel.features
        matrix = csr_array((weights / np.float32(margin), (examples.users, examples.items)), (len(people), len(things)))
        of_users, of_items = matrix @ things, matrix.T @ people
        joint = people.T @ of_users
        items = ItemTable.of(data, for_items, attributes, np.hstack([things, of_items * for_items.identity]))
        tastes = np.hstack([people @ joint + of_users * for_users.identity, people])
        guess = Guess.fit(people[:, 1 : 1 + len(users.attributes.labels)], tastes, np.diff(data.starts))
        pool = unseen[: 2 * MOST_EXAMPLES]
        return cls(levels, np.sort(thresholds / margin), margin, settings.passes, users, items, joint, guess, pool)

    def with_texts(self, texts: Texts) -> Self:
        return replace(self, items=replace(self.items, texts=texts))

    def personalise(self, profile: Profile) -> Taste | None:
        newest = Opinions(**profile.columns(slice(-MOST_EXAMPLES, None)))
        items, levels = newest.items, self.levels.of(newest)
        rows, known = self.items.rows(items)
        if not known.all():
            items, levels, rows = items[known], levels[known], rows[known]
        if not len(items):
            if not (profile.attributes and self.users.weights.attributes and self.guess.intercepts.any()):
                return None
            guessed = self.guess.vectors(self.users.attributes.features(profile.attributes))
            return Taste(guessed, items, np.empty(0, np.float32))
        person = self.users.features(profile.attributes, items, levels)
        vector = np.concatenate([person @ self.joint, person])
        if len(self.unseen):
            drawn = self.unseen[: 2 * len(items)]
            drawn = drawn[~np.isin(drawn, profile.items)][: len(items)]
            rows, levels = np.vstack([rows, self.items.rows(drawn)[0]]), np.append(levels, np.zeros_like(drawn))
        features = rows[:, : self.joint.shape[1]]
        weights = self._own_weights(features, levels, rows @ vector)
        vector[: features.shape[1]] += weights @ features
        return Taste(vector, items, weights[: len(items)])

    def score(self, state: Taste, items: Ints) -> Floats:
        return self.items.products(items, state.vector)

    def predict(self, state: Taste, items: Ints) -> Floats:
        return self.levels.expected(self.score(state, items), self.thresholds)

    def explain(self, state: Taste, item: int) -> list[Reason]:
        (row,), width = self.items.rows(np.array([item]))[0], self.joint.shape[1]
        # Each side's first feature is the constant, which says nothing of how alike two users or items are.
        parts = state.weights * (self.items.rows(state.items)[0][:, 1:width] @ row[1:width])
        reasons = [Reason("item", part, own) for part, own in zip(parts.tolist(), state.items.tolist(), strict=True)]
        reasons.append(Reason("popularity", float(row[width] * state.vector[width])))
        return [*reasons, Reason("baseline", float(row @ state.vector) - sum(reason.weight for reason in reasons))]

    def _own_weights(self, features: Floats, levels: Ints, offsets: Floats) -> Floats:
        """Learn afresh the terms that have the user's identity kernel, with all else held still."""
        places = np.arange(len(levels), dtype=np.int32)
        user = Kernel(self.users.weights.identity, np.zeros((1, 0), np.float32))
        kernels = user, Kernel(self.items.weights.identity, features)
        examples = Examples(np.zeros_like(places), places, levels, offsets * self.margin)
        order = np.argsort(places * _GOLDEN % 1)  # mixes old with new and seen with unseen, the same way each time
        visits = np.concatenate([order] * self.passes)
        weights, _ = learn(examples, visits, kernels, self.thresholds * self.margin, self.margin, step=0)
        return weights * np.float32(user.identity / self.margin)


def _with_unseen(data: Interactions, levels: Ints, pool: Ints, random: np.random.Generator) -> Examples:
    """The feedback, and for each row up to one item of the pool that its user has not seen, at the lowest level."""
    users: Ints = data.users
    items: Ints = data.items
    if len(pool):
        firsts = users.astype(np.int64) * data.item_count
        drawn, seen = np.sort(firsts + random.choice(pool, len(users))), np.sort(firsts + items)
        drawn = drawn[(np.diff(drawn, prepend=-1) > 0) & (places_in(seen, drawn) < 0)]
        users, items = (
            np.concatenate(parts, dtype=np.int32)
            for parts in zip((users, items), np.divmod(drawn, data.item_count), strict=True)
        )
    return Examples(
        users, items, np.pad(levels.astype(np.int32), (0, len(users) - len(levels))), np.zeros(len(users), np.float32)
    )
