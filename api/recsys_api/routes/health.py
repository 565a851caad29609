"""What monitoring asks for. These need no key, and tell nothing of any user or item."""

from fastapi import APIRouter, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST

from recsys.errors import Unavailable
from recsys_api import metrics

router = APIRouter(tags=["health"])


@router.get("/healthz")
async def is_alive() -> dict[str, str]:
    return {"status": "alive"}


@router.get("/readyz")
def is_ready(request: Request) -> dict[str, str]:
    """503 until the process has loaded its models and tried them, and whenever Redis doesn't answer."""
    if not (live := request.app.state.service.live).is_warm:
        raise Unavailable("this process is still warming up")
    live.view()
    return {"status": "ready"}


@router.get("/metrics", response_class=Response)
def get_metrics(request: Request) -> Response:
    return Response(metrics.render(request.app.state.service), media_type=CONTENT_TYPE_LATEST)
