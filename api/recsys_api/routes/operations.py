"""Training and status."""

from typing import Any

from recsys_api import replies
from recsys_api.routing import Call, Calls
from recsys_service import schedule, status
from recsys_service.fields import Id

router = Calls("operations")


@router.post("/train", status_code=202, response_model=replies.JobAccepted)
def train(call: Call) -> Any:
    """Train now. The job reads all that was accepted before this call."""
    call.service.recorder.flush()
    return {"job": schedule.request_training(call.service)}


@router.get("/jobs/{job}", response_model=replies.Job)
def get_job(call: Call, job: Id) -> Any:
    return status.get_job(call.service, job)


@router.get("/status", response_model=replies.Status)
def get_status(call: Call) -> Any:
    return status.get_status(call.service)
