"""Feedback that the scorers don't see, and the questions that it answers."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Self

import numpy as np

from recsys.arrays import Bools, Floats, Ints
from recsys.dataset import Dataset
from recsys.profiles import Profile
from recsys.weighting import LIKED

NEWEST_SHARE = 0.05
OWN_SHARE, MOST_OWN = 0.12, 30
MOST_STEPS = 30
COLD_SHARE = 0.04
MOST_USERS = 8000
MOST_QUESTIONS = 25_000
MOST_COLD_QUESTIONS = 4000
_REPEATS = 0.02
_SAMPLE = 1_000_000


@dataclass(frozen=True)
class Question:
    """What did a user with this profile go on to like? The sooner, the higher its gain."""

    kind: Literal["next", "return", "new", "click"]
    user: int
    profile: Profile
    items: Ints
    gains: Floats
    among: Ints | None = None  # None: all that the scorers know


@dataclass(frozen=True)
class HoldOut:
    """Three parts are hidden: everybody's newest feedback, which shows what is rising; the last few entries of some
    other users, so that a quiet week still has much to teach; and all feedback on a few items, as if they were new.
    """

    data: Dataset
    order: Ints  # the entries, user after user, each by time and arrival
    is_later: Bools
    cold_items: Ints
    moment: float  # after which all is hidden

    @classmethod
    def of(cls, data: Dataset, seed: int = 0, cold_share: float = COLD_SHARE) -> Self:
        random, size = np.random.default_rng(seed), len(data.users)
        times = np.nan_to_num(data.feedback.time, nan=-np.inf)
        order = np.lexsort((times, data.users))
        lengths = np.diff(data.starts)[data.users]
        from_end = np.empty(size, np.int64)
        from_end[order] = data.starts[1:][data.users] - np.arange(size)
        dated = times[np.isfinite(times)]
        moment = float(np.quantile(dated, 1 - NEWEST_SHARE, method="higher")) if len(dated) else np.inf
        is_later = times > moment
        others = np.setdiff1d(np.flatnonzero(np.diff(data.starts) > 2), data.users[is_later])
        is_drawn = np.isin(data.users, random.permutation(others)[:MOST_USERS])
        is_later |= is_drawn & (from_end <= np.clip(OWN_SHARE * lengths, 1, MOST_OWN))
        counts = np.bincount(data.feedback.item, minlength=data.item_count)
        # The best-known items stay, as the others' links run through them.
        spare = np.flatnonzero((counts > 0) & (counts <= np.quantile(counts, 0.98) if size else False))
        spare = spare[data.texts.has_text(spare)]
        return cls(data, order, is_later, np.sort(random.permutation(spare)[: int(cold_share * len(spare))]), moment)

    @cached_property
    def has_repeats(self) -> bool:
        rows = self.data.interactions
        return bool(np.count_nonzero(rows.counts[rows.acted & np.isnan(rows.ratings)] > 1) > _REPEATS * len(rows.items))

    @cached_property
    def order_matters(self) -> bool:
        """Whether the same neighbours recur from one history to another more often than they do when shuffled."""
        items, users = self.data.feedback.item[self.order][:_SAMPLE].astype(np.int64), self.data.users[:_SAMPLE]
        shuffled = items[np.lexsort((np.random.default_rng(0).random(len(users)), users))]

        def recurring(items: Ints) -> int:
            pairs = (items[:-1] << 32 | items[1:])[users[:-1] == users[1:]]
            return int(np.count_nonzero(np.diff(np.sort(pairs)) == 0))

        return recurring(items) > 1.1 * recurring(shuffled)

    @cached_property
    def _is_warm(self) -> Bools:
        return ~np.isin(np.arange(self.data.item_count), self.cold_items)

    def choices(self, question: Question) -> Ints:
        """The items among which the question is asked, ascending."""
        if question.among is not None:
            return question.among
        allowed, profile = self._is_warm.copy(), question.profile
        allowed[profile.items[profile.strengths < 0 if self.has_repeats else profile.acted]] = False
        return allowed.nonzero()[0]

    @cached_property
    def is_cold(self) -> Bools:
        return np.isin(self.data.feedback.item, self.cold_items)

    def known(self) -> Dataset:
        return self.data.where(~self.is_later & ~self.is_cold)

    def hidden(self, users: Ints) -> Dataset:
        return self.data.where(self.is_later & ~self.is_cold & np.isin(self.data.users, users))

    def users(self) -> Ints:
        """Those who have something hidden."""
        return np.unique(self.data.users[self.is_later | self.is_cold])

    def questions(self, users: Ints) -> Iterator[Question]:
        data, is_cold = self.data, self.is_cold
        is_known, total = ~self.is_later & ~is_cold, max(len(np.unique(data.users[self.is_later])), 1)
        clicks: dict[int, list[tuple[int, Ints]]] = {}
        for click in data.preferences:
            clicks.setdefault(click.user, []).append((click.clicked, np.unique([click.clicked, *click.skipped])))
        for user in users.tolist():
            entries = self.order[data.starts[user] : data.starts[user + 1]]
            whole = data.interactions.profile(user)
            liked = whole.items[whole.strengths >= LIKED]
            liked = liked if len(liked) else whole.items[np.isnan(whole.ratings) & (whole.strengths > 0)]
            known, later = entries[is_known[entries]], entries[self.is_later[entries] & ~is_cold[entries]]
            items = data.feedback.item[later]
            are_liked = np.isin(items, liked)
            for step in range(
                min(len(later), max(round(MOST_QUESTIONS / total), 1) if self.order_matters else 1, MOST_STEPS)
            ):
                if len(known) + step and (is_liked := are_liked[step:]).any():
                    is_return = self.order_matters and not step and data.feedback.time[later[0]] > self.moment
                    gains = 1 / np.arange(1, len(is_liked) + 1) ** int(self.order_matters and not is_return)
                    profile = data.profile(user, np.append(known, later[:step]))
                    yield Question(
                        "return" if is_return else "next", user, profile, items[step:][is_liked], gains[is_liked]
                    )
            new = np.sort(liked[~self._is_warm[liked]]).astype(np.int64)
            if len(known) and len(new) and user * 7919 % len(data.keys) < MOST_COLD_QUESTIONS:
                yield Question("new", user, data.profile(user, known), new, np.ones(len(new)), self.cold_items)
            for clicked, shown in clicks.get(user, ())[-MOST_STEPS:]:
                if clicked in items:  # else the scorers have seen the click
                    profile = data.profile(user, np.append(known, later[: (items == clicked).argmax()]))
                    yield Question("click", user, profile, np.array([clicked]), np.ones(1), shown)
