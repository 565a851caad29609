"""Multinomial naive Bayes."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from recsys.content.evidence import trust
from recsys.content.filters import Linear, LinearModel
from recsys.model import ModelSettings
from recsys.profiles import Profile

_OWN_SHARE = 0.05
_EXTRA_ARTICLES = 100  # that every word is taken to be in, so that the rarest don't decide


@dataclass(frozen=True)
class NaiveBayes(LinearModel):
    """The log of how much likelier an item's words are among the liked items than among the others.

    Each side draws words from a mixture of its own items and the whole collection, so a word that the reader has never
    met says nothing. After McCallum and Nigam (1998), with tf-idf for counts as in Rennie et al. (2003). It has no
    opinion for a reader who has judged no item with text.
    """

    name: ClassVar[str] = "naive-bayes"
    Settings: ClassVar[type[ModelSettings]] = ModelSettings

    def personalise(self, profile: Profile) -> Linear | None:
        if (examples := self.examples(profile, background=0)) is None:
            return None
        terms, rows = self.texts.rows(examples.items, "tfidf").compact()
        everything = self.texts.entry_count + _EXTRA_ARTICLES * self.texts.term_count
        collection = (self.texts.frequencies(terms) + _EXTRA_ARTICLES) / everything
        logs = []
        for side in (examples.liked, ~examples.liked):
            counts = rows.column_sums(side, len(terms))
            own = counts / total if (total := counts.sum()) else collection
            logs.append(np.log(_OWN_SHARE * own + (1 - _OWN_SHARE) * collection))
        return Linear(terms, (logs[0] - logs[1]) * trust(np.bincount(rows.columns)))
