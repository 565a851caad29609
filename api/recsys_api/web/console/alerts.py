"""Everybody's alerts, and the deliveries that fail."""

from fastapi import Response

from recsys_api.web.console.paging import page_asked_for
from recsys_api.web.pages import Pages, Visit
from recsys_service.alerts import saving
from recsys_service.callers import OPERATOR
from recsys_service.delivery import channels

router = Pages("console")

DELIVERIES = "/console/alerts/deliveries"


@router.get("/console/alerts")
def list_alerts(visit: Visit) -> Response:
    service, (n, cursor) = visit.service, page_asked_for(visit)
    if user := visit.query.get("user"):
        listed = {"alerts": saving.describe(service, service.store.alerts.of(user)), "next": None}
        return visit.page("console/alerts.html", user=user, **listed)
    return visit.page("console/alerts.html", user="", **saving.list_alerts(service, n, cursor))


@router.get(DELIVERIES)
def list_failing_deliveries(visit: Visit) -> Response:
    return visit.page("console/deliveries.html", **channels.list_failing(visit.service, *page_asked_for(visit)))


@router.post(DELIVERIES + "/retry")
def retry_deliveries(visit: Visit) -> Response:
    channels.retry_failing(visit.service)
    return visit.redirect(DELIVERIES, "All are tried again now. Each leaves this list when it gets through.")


@router.post(DELIVERIES + "/{user}/{channel}/retry")
def retry_delivery(visit: Visit, user: str, channel: str) -> Response:
    channels.retry_channel(
        visit.service, user, channel, channels.Retry(skip="skip" in visit.form, since=None), OPERATOR
    )
    return visit.redirect(visit.came_from, "It is tried again now, and leaves this list when it gets through.")
