"""Lists in the terminal."""

import sys
from typing import TYPE_CHECKING, Any

import click

from recsys_cli.commands.shared import json_option
from recsys_cli.opening import opened

if TYPE_CHECKING:
    from recsys_service.list_options import ListOptions
    from recsys_service.service import Service


@click.command()
@click.argument("user", required=False)
@click.option("--all", "everybody", is_flag=True, help="Write every user's list as JSON Lines.")
@click.option("-n", type=int, help="How many items.  [default: 10]")
@click.option("--model", help="A model by name.  [default: auto]")
@click.option("--topic", help="Learn only from the user's feedback under this topic.")
@click.option("--group", multiple=True, help="Only items in this group.")
@click.option("--scope", type=click.Choice(["subscribed", "all"]), help="The user's own sources, or everything.")
@click.option("--tag", multiple=True, help="Only items with this tag.")
@click.option("--since", help="Only items published from this time on.")
@click.option("--filter", help="Conditions on attributes, such as 'stock>0 AND store:12'.")
@click.option("--seen", type=click.Choice(["exclude", "include", "only"]), help="What the user has acted on.")
@click.option("--diversity", type=float, help="From 0 to 1: how much of the score to give up for variety.")
@click.option("--fold/--no-fold", default=None, help="Give only the best of near-duplicates.  [default: fold]")
@click.option("--fields", multiple=True, help="An attribute to give with each item, in JSON.")
@click.option("--explain", is_flag=True, help="Give each item's reasons.")
@json_option
def recommend(user: str | None, everybody: bool, as_json: bool, **given: Any) -> None:
    """Show USER's list."""
    import orjson

    from recsys_service import lists
    from recsys_service.callers import OPERATOR
    from recsys_service.inputs import checked
    from recsys_service.list_options import ListOptions

    if everybody == bool(user):
        raise click.UsageError("name a user, or pass --all")
    options = checked(ListOptions, {name: value for name, value in given.items() if value is not None} | _UNSHOWN)
    with opened() as service:
        if user is None:
            _write_all(service, options)
        elif as_json:
            click.echo(orjson.dumps(lists.recommend(service, user, options, OPERATOR)))
        else:
            note = "" if service.store.users.exists(user) else " (unknown)"
            print_list(f"For {user}{note}", lists.recommend(service, user, options, OPERATOR))


_UNSHOWN = {"record": False}


def print_list(title: str, listed: dict[str, Any]) -> None:
    from recsys_cli.terminal import print_table

    explained = any("why" in entry for entry in listed["items"])
    rows = [
        [place, entry["id"], entry.get("title"), f"{entry['score']:.3f}"]
        + (["; ".join(reason["text"] for reason in entry["why"])] if explained else [])
        for place, entry in enumerate(listed["items"], 1)
    ]
    print_table(["", "item", "title", "score", *["why"] * explained], rows, f"{title}, by {listed['model']}")


def _write_all(service: "Service", options: "ListOptions") -> None:
    from recsys_cli.terminal import progress_bar
    from recsys_service.everybody import all_lists

    output = sys.stdout.buffer  # before the progress bar redirects it
    with progress_bar("making lists", service.store.users.counts()[0]) as advance:
        for count, lines in all_lists(service, options):
            output.write(lines)
            advance(count)
