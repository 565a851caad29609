"""`recsys alerts`, `recsys inbox`, and importing alerts."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from recsys_cli.commands.imports import Loaded, import_group, list_separator, run_import, table_options
from recsys_cli.commands.shared import json_option, to_minute
from recsys_cli.opening import opened

if TYPE_CHECKING:
    from recsys_service.reading.options import ReadOptions
    from recsys_service.service import Service


@click.command()
@click.option("--user", help="Only this user's.")
@json_option
def alerts(user: str | None, as_json: bool) -> None:
    """List alerts, with their counts and last match."""
    from recsys_cli.terminal import print_table
    from recsys_service.alerts import saving
    from recsys_service.delivery.channels import list_failing
    from recsys_service.users import get_user

    with opened() as service:
        found = service.store.alerts.of(get_user(service, user)["id"]) if user else list(saving.every_alert(service))
        rows = sorted(saving.describe(service, found), key=lambda row: (row["user"], row["name"]))
        failing = [row for row in list_failing(service, 1000, None)["channels"] if user in (None, row["user"])]
    if as_json:
        click.echo(json.dumps(rows))
        return
    print_table(
        ["user", "name", "looks for", "matches", "last match"],
        ([row["user"], row["name"], _sought(row), row["matches"], to_minute(row["last_match"])] for row in rows),
    )
    if failing:
        columns = ["user", "kind", "state", "waiting", "error"]
        print_table(columns, ([row[name] for name in columns] for row in failing), "Channels that fail")


@click.command()
@click.argument("user")
@click.option("--format", "form", type=click.Choice(["table", "csv", "ris"]), default="table", show_default=True)
@click.option("--alert", help="Only what this alert matched.")
@click.option("--since", help="Only what was delivered from this time on, such as 2026-05-01.")
@click.option("--unread", is_flag=True, help="Only what has not been marked as read.")
def inbox(user: str, form: str, **filters: Any) -> None:
    """Print what a user's alerts have found, newest first."""
    from recsys_cli.terminal import print_table
    from recsys_service.alerts.inbox import InboxFilter, find_entries, with_items
    from recsys_service.delivery.exporting import ExportOptions, export_inbox
    from recsys_service.fields import format_seconds
    from recsys_service.inputs import checked
    from recsys_service.users import get_user

    with opened() as service:
        get_user(service, user)
        if form != "table":
            click.echo(export_inbox(service, user, checked(ExportOptions, filters | {"format": form})), nl=False)
            return
        rows = with_items(service, user, find_entries(service, user, checked(InboxFilter, filters)))
        print_table(
            ["delivered", "item", "title", "alerts", "read"],
            (
                [
                    to_minute(format_seconds(one.time)),
                    one.item,
                    fields.get("title"),
                    ", ".join(one.alerts),
                    "yes" * one.read,
                ]
                for one, fields in rows
            ),
        )


@import_group.command("alerts")
@table_options
@list_separator
def import_alerts(**arguments: Any) -> None:
    """Alerts: user, name, query or words, limits, and an e-mail address and frequency for a digest."""
    run_import(load_alerts, **arguments)


def load_alerts(service: "Service", path: Path, options: "ReadOptions") -> Loaded:
    from recsys_service.delivery.importing import AlertImport
    from recsys_service.reading.alerts import read_alerts

    rows, notes = read_alerts(path, options)
    plan = AlertImport(service, rows)
    return notes + plan.notes, len(rows), plan.write


def _sought(alert: dict[str, Any]) -> str:
    parts = [
        alert.get("query"),
        ", ".join(alert.get("words", ())),
        alert.get("examples") and f"items like {', '.join(alert['examples'])}",
        (alert.get("learned") or alert.get("topic")) and f"what is learned of {alert.get('topic') or 'the user'}",
    ]
    return " + ".join(filter(None, parts)) + (" (paused)" if alert["paused"] else "")
