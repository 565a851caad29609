"""What every model is: a shared part fitted each night, and a personal part made from the live profile."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, Literal, Self, TypeVar

import numpy as np
from pydantic import BaseModel, ConfigDict

from recsys.arrays import Floats, Ints
from recsys.content.texts import Texts
from recsys.profiles import Interactions, Profile

State = TypeVar("State")


class ModelSettings(BaseModel):
    """A model's settings, each with its default and its check."""

    model_config = ConfigDict(frozen=True, extra="forbid")


@dataclass(slots=True)  # not frozen, which is much slower to build: one list can have thousands
class Reason:
    """One contribution to a score. A model's reasons for an item add up to that item's score."""

    kind: Literal["item", "neighbours", "popularity", "word", "habit", "baseline"]
    weight: float
    item: int | None = None  # for "item": one in the user's own profile
    count: int | None = None  # for "neighbours": how many
    word: str | None = None  # for "word": as a person would write it, such as "orbit" or "author: le guin"


class Model(ABC, Generic[State]):
    """A model only learns and scores; ranking is written once, in `recsys.ranking`.

    A subclass is a frozen dataclass whose fields are arrays, JSON values, settings or other such dataclasses, which is
    what lets `recsys.snapshot` store it. It never changes once fitted, and its arrays may be read-only. Items are
    numbers from 0, and any method may be given ones that arrived after the fit.
    """

    name: ClassVar[str]
    Settings: ClassVar[type[ModelSettings]]
    alternatives: ClassVar[tuple[dict[str, Any], ...]] = ()  # changes to the settings, worth trying each night

    @classmethod
    @abstractmethod
    def fit(cls, data: Interactions, settings: Any) -> Self:
        """Learn the shared part. Empty data is no error."""

    @abstractmethod
    def personalise(self, profile: Profile) -> State | None:
        """The user's own part, or None if this model can say nothing about them."""

    @abstractmethod
    def score(self, state: State, items: Ints) -> Floats:
        """How high each item belongs in the user's list, whatever others are asked about. NaN is "no opinion"."""

    @abstractmethod
    def explain(self, state: State, item: int) -> list[Reason]:
        """The parts of the score of an item on which the model has an opinion."""

    def explain_each(self, state: State, items: Ints) -> list[list[Reason]]:
        """`explain` for several items, which a model can override to share work among them."""
        return [self.explain(state, item) for item in items.tolist()]

    def with_texts(self, texts: Texts) -> Self:
        """The same model, reading items from `texts`: those of the fit, with the documents that have come since."""
        return self

    def candidates(self, state: State, items: Ints, n: int) -> Ints:
        """Those of `items`, ascending, that are worth scoring to find the best n. The rest count as "no opinion"."""
        return items

    def predict(self, state: State, items: Ints) -> Floats:
        """The rating that the user would give each item. NaN is "no opinion"."""
        return np.full(len(items), np.nan, np.float32)

    def predict_for(self, profile: Profile, items: Ints) -> Floats:
        """`personalise`, then `predict`. A model can override it if ratings need less than lists do."""
        state = self.personalise(profile)
        return np.full(len(items), np.nan, np.float32) if state is None else self.predict(state, items)

    def similar(self, item: int, items: Ints) -> Floats:
        return self.similar_between(np.array([item]), items).ravel()

    def similar_between(self, anchors: Ints, items: Ints) -> Floats:
        """A row for each anchor: how alike it and each of `items` are, up to 1. NaN is "no opinion"."""
        return np.full((len(anchors), len(items)), np.nan, np.float32)

    def similar_candidates(self, item: int, items: Ints, n: int) -> Ints:
        """As `candidates`, for `similar`."""
        return items
