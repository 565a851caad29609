"""Feedback as models see it: for each user, one row per item, oldest first."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from recsys.arrays import Bools, Floats, Ints, compiled
from recsys.content.texts import NO_TEXTS, Texts
from recsys.feedback import RATING, Feedback
from recsys.scale import Scale
from recsys.sparse import owners
from recsys.weighting import LIKED, Weighting

NOBODY = 0
"""The key of a visitor who is not stored."""


def user_key(user: str) -> int:
    """A number that stands for the user in snapshots, so that they hold no ids."""
    return int.from_bytes(hashlib.blake2b(user.encode(), digest_size=8).digest()) >> 1 | 1


@dataclass(frozen=True)
class Opinions:
    """All that a user did with an item, summed up in one row. Rows are ordered by time, then by arrival."""

    items: NDArray[np.int32]
    ratings: NDArray[np.float32]  # the newest rating; NaN for none
    strengths: NDArray[np.float32]  # see `Weighting`; below 0 the item is disliked
    times: NDArray[np.float64]  # of the newest feedback; NaN for none
    counts: NDArray[np.int32]  # how many ratings and events
    acted: Bools  # anything more than a view

    def columns(self, rows: Any) -> dict[str, Any]:
        return {name: getattr(self, name)[rows] for name in _COLUMNS}


_COLUMNS = [column.name for column in fields(Opinions)]


@dataclass(frozen=True)
class Profile(Opinions):
    """One user's opinions as they are now."""

    key: int = NOBODY
    likes: tuple[str, ...] = ()  # words or phrases that the user has declared
    dislikes: tuple[str, ...] = ()
    attributes: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, feedback: Feedback, events: Sequence[str], weighting: Weighting, key: int = NOBODY) -> Self:
        _, *columns = _summarise(np.array([0, len(feedback.item)]), feedback, events, weighting)
        return cls(*columns, key=key)  # type: ignore[misc]

    @classmethod
    def liking(cls, items: Sequence[int] | Ints) -> Self:
        """A visitor of whom we know only that they like these items."""
        size = len(items)
        feedback = Feedback(np.asarray(items, np.int32), np.ones(size, np.uint16), *np.full((2, size), np.nan))
        return cls.of(feedback, ["like"], Weighting())

    def followed_by(self, newer: "Profile") -> Self:
        kept = self.columns(~np.isin(self.items, newer.items))
        joined: dict[str, Any] = {name: np.concatenate([old, getattr(newer, name)]) for name, old in kept.items()}
        return replace(self, **joined)


@dataclass(frozen=True)
class Interactions(Opinions):
    """Everybody's opinions, user after user: what models are fitted on."""

    starts: NDArray[np.int64]  # user u has the rows from starts[u] up to starts[u + 1]
    keys: NDArray[np.int64]  # each user's `user_key`
    item_count: int
    weighting: Weighting
    texts: Texts = NO_TEXTS
    attributes: Mapping[int, Mapping[str, Any]] = field(default_factory=dict)  # by user, for those who have any

    @classmethod
    def of(
        cls, feedback: Feedback, starts: Ints, keys: Ints, events: Sequence[str], weighting: Weighting, item_count: int
    ) -> Self:
        """`feedback` holds one user after another, and `starts` says where each begins, and where the last ends."""
        new_starts, *columns = _summarise(starts, feedback, events, weighting)
        return cls(*columns, new_starts, np.asarray(keys, np.int64), item_count, weighting)  # type: ignore[call-arg]

    @property
    def user_count(self) -> int:
        return len(self.keys)

    @property
    def scale(self) -> Scale:
        return self.weighting.scale

    @cached_property
    def users(self) -> NDArray[np.int32]:
        """The user of each row."""
        return owners(self.starts)

    def profile(self, user: int) -> Profile:
        own = self.columns(slice(*self.starts[user : user + 2].tolist()))
        return Profile(**own, key=int(self.keys[user]), attributes=self.attributes.get(user, {}))

    def where(self, keep: Bools) -> Self:
        """The same users and items, with only these rows."""
        if keep.all():
            return self
        rows = np.flatnonzero(keep)
        return replace(self, **self.columns(rows), starts=rows.searchsorted(self.starts))


def _summarise(starts: Ints, feedback: Feedback, events: Sequence[str], weighting: Weighting) -> tuple[Any, ...]:
    kinds = [(0.0, 1.0, False, False)]
    kinds += [
        (weighting.event_weights.get(name, 1.0), weighting.event_units.get(name, 1.0), name == "view", name == "like")
        for name in events
    ]
    steps = np.array(weighting.steps, np.float64)
    item, kind, value, time = map(np.ascontiguousarray, (feedback.item, feedback.kind, feedback.value, feedback.time))
    starts = np.asarray(starts, np.int64)
    return _sum_up(starts, _by_time(starts, time), item, kind, value, time, np.array(kinds, np.float64), steps)


def _by_time(starts: Ints, times: Floats) -> Ints:
    """Each user's entries by time and arrival, undated ones first, counted from the user's own first.

    numba's stable sort would take longer to compile than all the rest.
    """
    places = np.empty(len(times), np.int32)
    for first, end in pairwise(starts.tolist()):
        places[first:end] = np.fmax(times[first:end], -np.inf).argsort(kind="stable")
    return places


@compiled
def _rating_strength(rating: float, steps: Floats) -> float:
    low, neutral, liked, high = float(steps[0]), float(steps[1]), float(steps[2]), float(steps[3])
    if rating >= high:
        return 2.0
    if rating >= liked:
        return LIKED + (rating - liked) / (high - liked)
    if rating >= neutral:
        return LIKED * (rating - neutral) / (liked - neutral)
    return 2 * (rating - neutral) / (neutral - low)


@compiled
def _sum_up(
    starts: Ints, by_time: Ints, item: Ints, kind: Ints, value: Floats, time: Floats, kinds: Floats, steps: Floats
) -> tuple[Any, ...]:
    size = len(item)
    items, counts, acted = np.empty(size, np.int32), np.empty(size, np.int32), np.empty(size, np.bool_)
    ratings, strengths, times = np.empty(size, np.float32), np.empty(size, np.float32), np.empty(size, np.float64)
    new_starts, amounts = np.empty(len(starts), np.int64), np.empty(len(kinds), np.float64)
    for at in range(len(kinds)):
        amounts[at] = 0
    new_starts[0] = row = 0
    for user in range(len(starts) - 1):
        first, count = starts[user], starts[user + 1] - starts[user]
        order = np.empty(count, np.int64)
        for at in range(count):
            order[at] = first + by_time[first + at]

        # Chain each entry to the one before it for the same item, through an open-addressed table.
        slots = 2 * count + 1
        newest, before, is_newest = np.empty(slots, np.int64), np.empty(count, np.int64), np.empty(count, np.bool_)
        for slot in range(slots):
            newest[slot] = -1
        for at in range(count):
            slot = item[order[at]] * 2654435761 % slots
            while newest[slot] >= 0 and item[order[newest[slot]]] != item[order[at]]:
                slot = (slot + 1) % slots
            before[at], newest[slot], is_newest[at] = newest[slot], at, True
            if before[at] >= 0:
                is_newest[before[at]] = False

        for last in range(count):
            if not is_newest[last]:
                continue
            rating, stated, against, implied, approved, at = np.nan, 0.0, 0.0, 0.0, False, last
            counts[row], acted[row] = 0, False
            while at >= 0:  # from the newest back, so that the user's last word decides
                entry, at = order[at], before[at]
                own = kind[entry]
                weight, unit, is_view, is_like = kinds[own, 0], kinds[own, 1], kinds[own, 2], kinds[own, 3]
                counts[row] += 1
                acted[row] |= not is_view
                if own == RATING:
                    if np.isnan(rating):
                        rating, stated = value[entry], _rating_strength(value[entry], steps)
                        approved |= stated >= LIKED and against == 0
                    continue
                approved |= is_like > 0 and against == 0
                if weight < 0 and approved:
                    continue
                old = amounts[own]
                amounts[own] += 1.0 if np.isnan(value[entry]) or weight < 0 else value[entry] / unit
                gain = weight * np.log2((1 + amounts[own]) / (1 + old))
                against, implied = against + min(gain, 0.0), implied + max(gain, 0.0)
            at = last
            while at >= 0:
                amounts[kind[order[at]]], at = 0.0, before[at]
            if against < 0:
                strengths[row] = against + min(stated, 0.0)
            else:
                strengths[row] = stated if stated < LIKED and not np.isnan(rating) else stated + implied
            items[row], ratings[row], times[row] = item[order[last]], rating, time[order[last]]
            row += 1
        new_starts[user + 1] = row
    return new_starts, items[:row], ratings[:row], strengths[:row], times[:row], counts[:row], acted[:row]
