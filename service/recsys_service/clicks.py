"""Click-through by model."""

import time
from datetime import UTC, datetime
from typing import Any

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
