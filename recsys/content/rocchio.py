"""Rocchio's relevance feedback."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from recsys.content.filters import Linear, LinearModel
from recsys.model import ModelSettings
from recsys.profiles import Profile

_DISLIKE_WEIGHT = 0.25


@dataclass(frozen=True)
class Rocchio(LinearModel):
    """The cosine between an item's tf-idf and the mean of the liked items less a quarter of that of the disliked.

    After Rocchio (1971), "Relevance feedback in information retrieval". It has no opinion for a reader who has
    neither liked nor disliked an item with text.
    """

    name: ClassVar[str] = "rocchio"
    Settings: ClassVar[type[ModelSettings]] = ModelSettings

    def personalise(self, profile: Profile) -> Linear | None:
        if (examples := self.examples(profile, background=0)) is None:
            return None
        liked, disliked = examples.liked, examples.strengths < 0
        likes, dislikes = np.count_nonzero(liked) or 1, np.count_nonzero(disliked) or 1
        shares = liked / likes - disliked * (_DISLIKE_WEIGHT / dislikes)
        terms, weights = self.texts.rows(examples.items, "tfidf").weighted_sum(shares)
        length = np.sqrt(weights @ weights)
        return Linear(terms, weights / length) if length else None
