"""Click-through."""

from datetime import date
from typing import Annotated, Any

from fastapi import Query
from pydantic import Field

from recsys_api.replies import Reply
from recsys_api.routing import Call, Calls
from recsys_profiles.impressions import COUNTED_DAYS
from recsys_service import clicks
from recsys_service.inputs import Input

router = Calls("operations")


class Period(Input):
    days: int = Field(clicks.USUAL_DAYS, ge=1, le=COUNTED_DAYS, description="How many days, today included")


class Counts(Reply):
    lists: int
    clicked: int = Field(description="How many of the lists had a click or other feedback in favour")
    rate: float


class DayCounts(Counts):
    day: date


class ModelCounts(Counts):
    model: str
    by_day: list[DayCounts]


class ClickThrough(Reply):
    days: int
    models: list[ModelCounts]


@router.get("/clicks", response_model=ClickThrough)
def click_through(call: Call, query: Annotated[Period, Query()]) -> Any:
    """For each model, how many lists it served, and how many of them had feedback in favour that cites them."""
    call.service.recorder.flush()
    return clicks.click_through(call.service, query.days)
