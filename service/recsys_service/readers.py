"""Whoever a list is for: their profile, and what they may and want to see."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from recsys.arrays import Ints
from recsys.profiles import NOBODY, Profile, user_key
from recsys.weighting import LIKED
from recsys_profiles import records
from recsys_profiles.attempts import needs_leisure
from recsys_profiles.users import LiveUser
from recsys_service import declared
from recsys_service.callers import OPERATOR, Caller
from recsys_service.live import View
from recsys_service.service import Service

LONG_HISTORY = 3000


@dataclass(frozen=True)
class Reader:
    """A user, or nobody, with a view of the store that is no older than their feedback."""

    view: View
    stored: LiveUser
    key: int
    knows_hidden: bool  # only the key does, which may ask what is like an item that is sold out
    _profiles: dict[str | None, Profile] = field(default_factory=dict, init=False)

    @classmethod
    def of(cls, service: Service, user: str | None, topic: str | None = None, caller: Caller | None = None) -> "Reader":
        stored = service.store.users.live(user, topic) if user else LiveUser(None, (), None, service.store.head())
        return cls.of_stored(service, user, stored, caller)

    @classmethod
    def of_stored(cls, service: Service, user: str | None, stored: LiveUser, caller: Caller | None = None) -> "Reader":
        key = user_key(user) if user else NOBODY
        return cls(service.live.view_with_texts(stored.head), stored, key, caller == OPERATOR)

    @cached_property
    def audiences(self) -> tuple[str, ...]:
        return declared.audiences(self.stored.declared)

    @cached_property
    def subscriptions(self) -> dict[str, float]:
        """Each source's group, and when the user subscribed."""
        return {declared.group_of(source): own["since"] for source, own in self._members("subscription").items()}

    def profile(self, topic: str | None = None) -> Profile:
        if topic not in self._profiles:
            self._profiles[topic] = self._profile(topic)
        return self._profiles[topic]

    def _profile(self, topic: str | None) -> Profile:
        own = records.unpack(self.stored.log)
        if len(own) > LONG_HISTORY:
            needs_leisure("reading a long history")
        if topic:
            own = own[own["topic"] == (self.stored.topic or -1)]
        profile = Profile.of(records.as_feedback(own), self.view.events, self.view.weighting, self.key)
        if not self.stored.declared:
            return profile
        topics = self._members("topic")
        sayings = [topics.get(topic, {})] if topic else [self.stored.declared, *topics.values()]
        likes = tuple(word for saying in sayings for word in saying.get("likes", ()))
        # What is unwanted under one topic may be the very point of another.
        attributes = self.stored.declared.get("attributes", {})
        return replace(profile, attributes=attributes, likes=likes, dislikes=tuple(sayings[0].get("dislikes", ())))

    def may_have_met(self, items: Sequence[int]) -> bool:
        """Any of these. It is far quicker than making a profile."""
        met = records.unpack(self.stored.log)["item"]
        return len(met) > LONG_HISTORY or bool(np.equal.outer(items, met).any())

    def number(self, item: str) -> int | None:
        """None for an item that is unknown, or that this reader must not learn of."""
        if (number := self.view.catalogue.numbers.get(item)) is None:
            return None
        found = self.view.catalogue[number]
        return number if found.is_visible_to(self.audiences) and (self.knows_hidden or not found.hidden) else None

    def numbers(self, items: Iterable[str]) -> tuple[int, ...]:
        return tuple(number for number in map(self.number, items) if number is not None)

    def muted_labels(self) -> tuple[tuple[str, str], ...]:
        """As `Item.labels` gives them."""
        if not self.stored.declared:
            return ()
        labels = {"author": ("author", str.casefold), "source": ("group", declared.group_of), "thread": ("thread", str)}
        mutes = (pair for mute in self._members("mute").values() for pair in mute.items())
        return tuple((labels[kind][0], labels[kind][1](name)) for kind, name in mutes if kind in labels)

    def muted_items(self) -> Ints:
        """Those with a muted word, and, while the user has any, those whose words are not known yet."""
        found = [self.view.texts.holding(mute["word"]) for mute in self._members("mute").values() if "word" in mute]
        unread = np.arange(self.view.analysed_items, len(self.view.catalogue)) if found else ()
        return np.concatenate([*found, np.array(unread, np.int64)])

    def backlogs(self, profile: Profile) -> dict[str, float]:
        """The subscriptions from which the user has liked nothing yet."""
        if not self.subscriptions:
            return {}
        liked = profile.items[profile.strengths >= LIKED].tolist()
        proven = {group for item in liked for group in self.view.catalogue[item].groups}
        return {group: since for group, since in self.subscriptions.items() if group not in proven}

    def _members(self, kind: str) -> dict[str, Any]:
        return declared.members(self.stored.declared, kind)
