"""`recsys models`: what training measured and chose."""

import json
from typing import Any

import click

from recsys_cli.commands.evaluate import print_measures
from recsys_cli.commands.operations import train_now
from recsys_cli.commands.shared import describe_counts, json_option
from recsys_cli.opening import opened


@click.group(invoke_without_command=True)
@click.option("--job", help="Show this training's report.  [default: the newest]")
@click.option("-n", type=click.IntRange(1), default=10, show_default=True, help="How many trainings to list.")
@json_option
@click.pass_context
def models(context: click.Context, job: str | None, n: int, as_json: bool) -> None:
    """Show each model's quality and settings, and earlier trainings."""
    if context.invoked_subcommand:
        if job:
            raise click.UsageError("--job only shows a report: to pin one, write `recsys models pin JOB`")
        return
    from recsys_service.reports import get_report, list_reports

    with opened() as service:
        listed, chosen = list_reports(service, n), get_report(service, job) if job else None
    if as_json:
        click.echo(json.dumps(chosen or listed))
        return
    if listed["reports"]:
        _print_report(chosen or listed["reports"][0])
        _print_history(listed["reports"])
    else:
        click.echo("There is no report yet: `recsys train` makes one.")
    if listed["pin"]:
        click.echo(f"The settings of {listed['pin']['job']} are pinned.")


@models.command()
@click.argument("job", required=False)
def pin(job: str | None) -> None:
    """Keep to the newest training's settings, or roll back to JOB's."""
    from recsys_service.reports import pin_settings

    with opened() as service:
        pinned = pin_settings(service, job)
        click.echo(f"Pinned the settings of {pinned['pin']['job']}.")
        if pinned["training"]:
            train_now(service)


@models.command()
def unpin() -> None:
    """Let trainings choose settings again."""
    from recsys_service.reports import unpin_settings

    with opened() as service:
        unpin_settings(service)
    click.echo("The next training will choose its own settings.")


def _print_report(report: dict[str, Any]) -> None:
    from recsys_cli.terminal import print_table

    click.echo(f"Training {report['job']} ended at {_time(report)}, on {describe_counts(report['trained_on'])}.")
    if any(report["measures"].values()):
        click.echo(f"Measured on the held-out feedback of {report['judges']:,} users, with 95% confidence intervals:")
        print_measures(report["measures"])
    else:
        click.echo("There was too little feedback to measure the models.")
    blend = report["blend"]
    roles = dict.fromkeys(blend["scorers"], "used") | dict.fromkeys(blend["left_out"], "left out")
    rows = [
        [name, roles.get(name), " ".join(f"{key}={value}" for key, value in report["settings"].get(name, {}).items())]
        for name in dict.fromkeys([*roles, *report["settings"]])
    ]
    method = f"{blend['trees']:,} trees" if blend["trees"] else "fixed weights"
    method = f"a network and {blend['trees']:,} trees" if blend.get("network") else method
    print_table(["model", "in auto", "settings"], rows, f"auto blends with {method}")


def _print_history(reports: list[dict[str, Any]]) -> None:
    from recsys_cli.terminal import print_table

    rows = []
    for report in reports:
        auto = report["measures"].get("auto", {})
        figures = [f"{auto[name]['value']:.3f}" if name in auto else "" for name in ("ndcg", "rmse")]
        rows.append([report["job"], _time(report), *figures, "pinned" if report["pinned"] else "chosen"])
    print_table(["training", "ended", "auto's NDCG", "RMSE", "settings"], rows)


def _time(report: dict[str, Any]) -> str:
    return f"{report['finished'][:19]}Z"
