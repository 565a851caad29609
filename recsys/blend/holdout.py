"""Feedback that the scorers don't see, and the questions that it answers."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Self

import numpy as np

from recsys.arrays import Bools, Floats, Ints
from recsys.blend.steps import in_steps
from recsys.collaborative.popular import is_ordinary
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
    """What did a user with this profile go on to like? The sooner, the higher its gain.

    Only "again", "viewed" and "click" count items that they had met. Those are so easy to guess that they would
    drown the rest.
    """

    kind: Literal["next", "return", "new", "click", "again", "viewed"]
    user: int
    profile: Profile
    items: Ints
    gains: Floats
    among: Ints | None = None  # None: all that the scorers know


@dataclass(frozen=True)
class HoldOut:
    """Three parts are hidden: everybody's newest feedback, which shows what is rising; the last few steps of some
    other users, so that a quiet week still has much to teach; and all feedback on a few items, as if they were new.
    """

    data: Dataset
    order: Ints  # this and the next are from `in_steps`
    ends: Ints
    is_later: Bools
    cold_items: Ints
    moment: float  # after which all is hidden

    @classmethod
    def of(cls, data: Dataset, seed: int = 0, cold_share: float = COLD_SHARE) -> Self:
        random, size = np.random.default_rng(seed), len(data.users)
        order, ends = in_steps(data)
        times, is_end = data.times(ends), ends == np.arange(size)
        lengths = np.bincount(data.users[is_end], minlength=len(data.keys))
        from_end = np.empty(size, np.int64)  # in steps
        from_end[order] = lengths.cumsum()[data.users] - is_end[order].cumsum() + is_end[order]
        dated = times[np.isfinite(times) & is_ordinary(data.users)]
        moment = float(np.quantile(dated, 1 - NEWEST_SHARE, method="higher")) if len(dated) else np.inf
        is_later = times > moment
        others = np.setdiff1d(np.flatnonzero(lengths > 2), data.users[is_later])
        is_drawn = np.isin(data.users, random.permutation(others)[:MOST_USERS])
        is_later |= is_drawn & (from_end <= np.clip(OWN_SHARE * lengths[data.users], 1, MOST_OWN))
        counts = np.bincount(data.feedback.item, minlength=data.item_count)
        # The best-known items stay, as the others' links run through them.
        spare = np.flatnonzero((counts > 0) & (counts <= np.quantile(counts, 0.98) if size else False))
        spare = spare[data.texts.has_text(spare)]
        cold_items = np.sort(random.permutation(spare)[: int(cold_share * len(spare))])
        return cls(data, order, ends, is_later, cold_items, moment)

    @cached_property
    def has_repeats(self) -> bool:
        rows = self.data.interactions
        return bool(np.count_nonzero(rows.counts[rows.acted & np.isnan(rows.ratings)] > 1) > _REPEATS * len(rows.items))

    @property
    def has_views(self) -> bool:
        return "view" in self.data.events and self.data.events.index("view") + 1 in self.data.feedback.kind

    @cached_property
    def order_matters(self) -> bool:
        """Whether the same neighbours recur from one history to another more often than they do when shuffled."""
        steps = self.order[self.ends[self.order] == self.order][:_SAMPLE]
        items, users = self.data.feedback.item[steps].astype(np.int64), self.data.users[steps]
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
        if question.kind == "again":
            allowed[profile.items[profile.strengths < 0]] = False
        else:
            allowed[profile.items[profile.acted] if question.kind == "viewed" else profile.items] = False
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
        data, total = self.data, max(len(np.unique(self.data.users[self.is_later])), 1)
        most = min(max(round(MOST_QUESTIONS / total), 1) if self.order_matters else 1, MOST_STEPS)
        clicks: dict[int, list[tuple[int, Ints]]] = {}
        for click in data.preferences:
            clicks.setdefault(click.user, []).append((click.clicked, np.unique([click.clicked, *click.skipped])))
        for user in users.tolist():
            known, later, liked = self._history(user)
            items = data.feedback.item[later]
            firsts = np.sort(np.unique(items, return_index=True)[1])
            firsts = firsts[~np.isin(items[firsts], data.feedback.item[known])]
            are_liked = np.isin(items[firsts], liked)
            for step, first in enumerate(firsts[:most].tolist()):
                if len(known) + first and (is_liked := are_liked[step:]).any():
                    time = data.feedback.time[self.ends[later[first]]]
                    is_return = self.order_matters and not step and time > self.moment
                    gains = 1 / np.arange(1, len(is_liked) + 1) ** int(self.order_matters and not is_return)
                    profile, wanted = data.profile(user, np.append(known, later[:first])), items[firsts[step:]]
                    yield Question("return" if is_return else "next", user, profile, wanted[is_liked], gains[is_liked])
            new = np.sort(liked[~self._is_warm[liked]]).astype(np.int64)
            if len(known) and len(new) and user * 7919 % len(data.keys) < MOST_COLD_QUESTIONS:
                yield Question("new", user, data.profile(user, known), new, np.ones(len(new)), self.cold_items)
            for clicked, shown in clicks.get(user, ())[-MOST_STEPS:]:
                if clicked in items:  # else the scorers have seen the click
                    profile = data.profile(user, np.append(known, later[: (items == clicked).argmax()]))
                    yield Question("click", user, profile, np.array([clicked]), np.ones(1), shown)

    def questions_with_repeats(self, users: Ints) -> Iterator[Question]:
        for user in users.tolist():
            known, later, liked = self._history(user)
            # Anywhere, also within a step, since to play a song again at once is a habit too.
            known, later = np.split(np.append(known, later), [len(known) + user % max(len(later), 1)])
            if len(known) and len(wanted := np.intersect1d(self.data.feedback.item[later], liked)):
                yield Question("again", user, self.data.profile(user, known), wanted, np.ones(len(wanted)))

    def questions_with_views(self, users: Ints) -> Iterator[Question]:
        for user in users.tolist():
            known, later, liked = self._history(user)
            wanted = np.intersect1d(self.data.feedback.item[later], liked)
            if len(wanted) and not (profile := self.data.profile(user, known)).acted.all():
                yield Question("viewed", user, profile, wanted, np.ones(len(wanted)))

    def questions_until(self, end: float, users: Ints) -> Iterator[Question]:
        """What did those who came back between the cut and this time like then?"""
        times = self.data.times()
        is_asked = (times > self.moment) & (times <= end)
        for user in users[np.isin(users, self.data.users[is_asked])].tolist():
            known, later, liked = self._history(user)
            wanted = np.intersect1d(self.data.feedback.item[later[is_asked[later]]], liked)
            if len(known) and len(wanted):
                yield Question("return", user, self.data.profile(user, known), wanted, np.ones(len(wanted)))

    def _history(self, user: int) -> tuple[Ints, Ints, Ints]:
        """The known entries, the later ones, and the items that the user likes in the end."""
        entries = self.order[self.data.starts[user] : self.data.starts[user + 1]]
        entries, whole = entries[~self.is_cold[entries]], self.data.interactions.profile(user)
        liked = whole.items[whole.strengths >= LIKED]
        liked = liked if len(liked) else whole.items[np.isnan(whole.ratings) & (whole.strengths > 0)]
        return entries[~self.is_later[entries]], entries[self.is_later[entries]], liked
