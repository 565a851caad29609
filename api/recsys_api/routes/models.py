"""Trainings' reports, and pinning their settings."""

from datetime import datetime
from typing import Annotated, Any

from fastapi import Body, Query
from pydantic import ConfigDict, Field

from recsys_api.replies import Reply
from recsys_api.routing import Call, Calls
from recsys_profiles.jobs import KEPT_JOBS
from recsys_service import reports
from recsys_service.fields import Id
from recsys_service.inputs import Input

router = Calls("models")

SettingsByModel = dict[str, dict[str, Any]]


class Estimate(Reply):
    """A measure, and its 95% confidence interval over users."""

    value: float
    low: float
    high: float


class Report(Reply):
    model_config = ConfigDict(extra="allow")

    job: str
    finished: datetime
    trained_on: dict[str, int]
    pinned: str | None = Field(description="The training whose settings this one had to use")
    settings: SettingsByModel
    measures: dict[str, dict[str, Estimate]] = Field(description="By model, then by measure, on held-out feedback")
    judges: int = Field(description="How many users they were measured on")
    blend: dict[str, Any] = Field(description="What `auto` is made of: `network`, `trees`, `scorers`, `left_out`")


class Pin(Reply):
    job: str
    settings: SettingsByModel
    since: datetime


class Reports(Reply):
    reports: list[Report]
    pin: Pin | None


class Pinned(Reply):
    pin: Pin
    training: str | None = Field(description="The job that rolls back, unless these settings are in service already")


class ReportsQuery(Input):
    n: int = Field(10, ge=1, le=KEPT_JOBS)


class PinInput(Input):
    job: Id | None = Field(None, description="When left out, the newest training")


@router.get("/reports", response_model=Reports)
def list_reports(call: Call, query: Annotated[ReportsQuery, Query()]) -> Any:
    """What the latest trainings measured and chose, newest first."""
    return reports.list_reports(call.service, query.n)


@router.get("/reports/{job}", response_model=Report)
def get_report(call: Call, job: Id) -> Any:
    return reports.get_report(call.service, job)


@router.put("/models/pin", response_model=Pinned)
def pin(call: Call, body: Annotated[PinInput, Body()]) -> Any:
    """Keep to one training's settings from now on. Pinning an earlier one's rolls back to them."""
    return reports.pin_settings(call.service, body.job)


@router.delete("/models/pin", status_code=204)
def unpin(call: Call) -> None:
    """Let trainings choose settings again, from the next one on."""
    reports.unpin_settings(call.service)
