"""All that training reads, with the feedback as it was given, so that it can be split by time."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from recsys.arrays import Bools, Floats, Ints
from recsys.content.texts import NO_TEXTS, Texts
from recsys.feedback import Feedback
from recsys.profiles import Interactions, Profile
from recsys.sparse import kept_starts, owners
from recsys.weighting import Weighting


@dataclass(frozen=True)
class Preference:
    """A click on an item of a list, and the items above it that the user passed over (Joachims 2002)."""

    user: int  # a place in `Dataset.keys`
    clicked: int
    skipped: Sequence[int]


@dataclass(frozen=True)
class Dataset:
    feedback: Feedback  # user after user, each in order of arrival
    starts: NDArray[np.int64]  # user u has the entries from starts[u] up to starts[u + 1]
    keys: NDArray[np.int64]  # each user's `user_key`
    events: Sequence[str]
    weighting: Weighting
    item_count: int
    texts: Texts = NO_TEXTS
    attributes: Mapping[int, Mapping[str, Any]] = field(default_factory=dict)  # by user, for those who declared any
    preferences: Sequence[Preference] = ()
    ignored: Mapping[int, Mapping[int, int]] = field(default_factory=dict)  # user -> item -> times shown, untouched
    published: Floats | None = None  # each item's date in Unix seconds; not finite for none

    @cached_property
    def users(self) -> NDArray[np.int32]:
        """The user of each entry."""
        return owners(self.starts)

    @cached_property
    def interactions(self) -> Interactions:
        summed = Interactions.of(self.feedback, self.starts, self.keys, self.events, self.weighting, self.item_count)
        return replace(summed, texts=self.texts, attributes=self.attributes)

    def times(self, entries: Ints | slice = slice(None)) -> Floats:
        """For sorting and comparing: feedback with no time is the oldest."""
        return np.nan_to_num(self.feedback.time[entries], nan=-np.inf)

    def where(self, keep: Bools) -> Self:
        """The same users and items, with only these entries."""
        return replace(self, feedback=self._entries(keep), starts=kept_starts(self.starts, keep))

    def rearranged(self, entries: Ints) -> Self:
        """In another order of arrival, which leaves each entry with its user."""
        return replace(self, feedback=self._entries(entries))

    def profile(self, user: int, entries: Ints | None = None) -> Profile:
        """From all of the user's entries, or only these."""
        own = self._entries(slice(self.starts[user], self.starts[user + 1]) if entries is None else entries)
        profile = Profile.of(own, self.events, self.weighting, int(self.keys[user]))
        return replace(profile, attributes=self.attributes[user]) if user in self.attributes else profile

    def _entries(self, which: Any) -> Feedback:
        return Feedback(*(getattr(self.feedback, column.name)[which] for column in fields(Feedback)))
