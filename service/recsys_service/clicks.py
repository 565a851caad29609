"""What is made of impressions: click-through by model, and lessons for training."""

import time
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from recsys.dataset import Preference
from recsys.feedback import RATING
from recsys.ranking.clicks import ignored_again, is_click, skipped_for
from recsys.weighting import Weighting
from recsys_profiles.impressions import DAY
from recsys_service.service import Service

USUAL_DAYS = 30


def click_through(service: Service, days: int = USUAL_DAYS) -> dict[str, Any]:
    """A click counts on the day, in UTC, on which its list was served."""
    today, models = int(time.time() // DAY), []
    for model, own in sorted(service.store.impressions.counts(range(today - days + 1, today + 1)).items()):
        by_day = [
            {"day": f"{datetime.fromtimestamp(day * DAY, UTC):%Y-%m-%d}"} | _rated(*counts)
            for day, counts in own.items()
        ]
        total = _rated(sum(map(max, own.values())), sum(clicked for _, clicked in own.values()))
        models.append({"model": model, **total, "by_day": by_day})
    return {"days": days, "models": models}


def _rated(lists: int, clicked: int) -> dict[str, Any]:
    lists = max(lists, clicked)  # a click can be counted before its list is, or that count may have been lost
    return {"lists": lists, "clicked": clicked, "rate": round(clicked / (lists or 1), 4)}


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
