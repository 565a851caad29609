"""The reader's alerts, and the editor with its preview."""

from typing import Any

from fastapi import Response

from recsys.errors import InvalidInput
from recsys_api.web import alert_form
from recsys_api.web.inbox import matches_as_entries
from recsys_api.web.pages import Pages, Visit
from recsys_api.web.rendering import sentence
from recsys_service import interests, learned
from recsys_service.alerts import preview, saving
from recsys_service.alerts.specs import AlertInput
from recsys_service.articles.subscriptions import list_subscriptions
from recsys_service.delivery import channels
from recsys_service.inputs import checked
from recsys_service.readers import Reader

router = Pages("reader")

_PREVIEWED, _OFFERED_EXAMPLES = 8, 20


@router.get("/alerts")
def list_alerts(visit: Visit) -> Response:
    alerts = saving.describe(visit.service, visit.service.store.alerts.of(visit.user))
    return visit.page(
        "alerts.html",
        alerts=[alert | {"form": alert_form.fields_of_alert(alert)} for alert in sorted(alerts, key=_by_name)],
        channels=channels.list_channels(visit.service, visit.user),
        topics=interests.topic_names(visit.service, visit.user),
    )


def _by_name(alert: dict[str, Any]) -> str:
    return str(alert["name"]).casefold()


@router.get("/alerts/edit")
def edit_alert(visit: Visit) -> Response:
    """With no `name` it is a new alert, which may start from a `query`."""
    name = visit.query.get("name")
    alert = saving.get_alert(visit.service, visit.user, name) if name else {"query": visit.query.get("query", "")}
    return _editor(visit, alert_form.fields_of_alert(alert), is_new=not name)


@router.post("/alerts/edit")
def save_alert(visit: Visit) -> Response:
    fields, is_new = alert_form.fields_of_form(visit.form), "is_new" in visit.form
    if "preview" in visit.form:
        return _editor(visit, fields, is_new=is_new)
    try:
        if not (name := fields["name"]):
            raise InvalidInput("give the alert a name", field="name")
        if is_new and name in visit.service.store.alerts.numbers_of([visit.user])[0]:
            raise InvalidInput(f"you already have an alert called “{name}”: choose another name", field="name")
        alert = checked(AlertInput, alert_form.spec_of(fields).model_dump() | {"user": visit.user, "name": name})
        saving.save_alerts(visit.service, [alert], visit.caller)
    except InvalidInput as error:
        return _editor(visit, fields, is_new=is_new, refusal=error)
    outlook = "It is paused." if alert.paused else "What it finds from now on goes to your inbox."
    return visit.redirect("/alerts", f"Saved “{name}”. {outlook}")


@router.post("/alerts/preview")
def preview_alert(visit: Visit) -> Response:
    return visit.page("alert_preview.html", **_preview(visit, visit.reader(), alert_form.fields_of_form(visit.form)))


@router.post("/alerts/pause")
def pause_alert(visit: Visit) -> Response:
    name, paused = visit.form.get("name", ""), "paused" in visit.form
    saving.pause_alert(visit.service, visit.user, name, paused)
    return visit.redirect("/alerts", f"“{name}” is {'paused' if paused else 'watching again'}.")


@router.post("/alerts/remove")
def remove_alert(visit: Visit) -> Response:
    saving.delete_alert(visit.service, visit.user, name := visit.form.get("name", ""))
    return visit.redirect("/alerts", f"Deleted “{name}”. What it found stays in your inbox.")


def _editor(visit: Visit, fields: alert_form.Fields, *, is_new: bool, refusal: InvalidInput | None = None) -> Response:
    service, user = visit.service, visit.user
    reader = visit.reader()
    catalogue = reader.view.catalogue
    shown = {catalogue.ids[item]: catalogue[item].title for item in reader.numbers(fields["examples"])}
    examples = {item: shown.get(item, "An item that is no longer shown") for item in fields["examples"]}
    liked = [item for item in learned.recent_opinions(reader) if item["liked"] and item["is_shown"]]
    topics = set(interests.topic_names(service, user))
    return visit.page(
        "alert_editor.html",
        422 if refusal else 200,
        form=fields,
        is_new=is_new,
        refusal=refusal,
        examples=examples | {item["id"]: item["title"] for item in liked[:_OFFERED_EXAMPLES]},
        sources={source["group"]: source["title"] or source["url"] for source in list_subscriptions(service, user)},
        topics=sorted(topics | set(filter(None, [fields["topic"]]))),
        **_preview(visit, reader, fields),
    )


def _preview(visit: Visit, reader: Reader, fields: alert_form.Fields) -> dict[str, Any]:
    if alert_form.is_blank(fields):
        return {"found": None, "fault": None}
    try:
        spec = alert_form.spec_of(fields | {"examples": [one for one in fields["examples"] if reader.numbers([one])]})
        found = preview.preview_alert(visit.service, visit.user, spec, _PREVIEWED, visit.caller)
    except InvalidInput as error:
        place = alert_form.split_at_fault(fields["query"], error)
        return {"found": None, "fault": {"cause": sentence(str(error)), "field": error.field, "place": place}}
    return {"found": found | {"items": matches_as_entries(visit, found["items"])}, "fault": None}
