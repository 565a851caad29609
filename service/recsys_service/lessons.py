"""What training learns from impressions."""

import time
from collections.abc import Sequence

from recsys.dataset import Preference
from recsys.feedback import RATING
from recsys.ranking.clicks import ignored_again, is_click, skipped_for
from recsys.weighting import Weighting
from recsys_service.service import Service


class Lessons:
    """Gathers `Dataset.preferences` and `Dataset.ignored`, a batch of users at a time."""

    def __init__(self, service: Service) -> None:
        self._store = service.store
        self._cited: list[tuple[str, Preference, int, float]] = []
        self.ignored: dict[int, dict[int, int]] = {}

    def read(self, places: dict[str, int]) -> None:
        """`places` has each user's place in the data set."""
        all_shown = self._store.impressions.of(list(places), time.time()) if places else []
        if not (viewers := {user: own for user, own in zip(places, all_shown, strict=True) if own}):
            return
        for (user, shown), history in zip(viewers.items(), self._store.feedback.histories(list(viewers)), strict=True):
            touched, by_id = set(history.records["item"].tolist()), {one.list_id: one for one in shown}
            if ignored := ignored_again(((one.time, one.items) for one in shown), touched):
                self.ignored[places[user]] = ignored
            for item, kind, _, value, _, serial in history.records.tolist() if history.notes else ():
                cited = by_id.get(history.notes.get(serial, {}).get("list_id", ""))
                if cited and (skipped := skipped_for(item, [*cited.earlier, *cited.items], touched)):
                    self._cited.append((cited.list_id, Preference(places[user], item, skipped), kind, value))

    def preferences(self, events: Sequence[str], weighting: Weighting) -> list[Preference]:
        """One for each list and item, however much feedback cites them."""
        clicks = {
            (list_id, preference.clicked): preference
            for list_id, preference, kind, value in self._cited
            if is_click(weighting, None if kind == RATING else events[kind - 1], value)
        }
        return list(clicks.values())
