"""`recsys sources`, and importing lists of feeds and archives of articles."""

import json
import sys
from itertools import islice
from pathlib import Path
from typing import Any

import click

from recsys_cli.commands.imports import import_group
from recsys_cli.commands.shared import EXISTING_FILE, json_option, to_minute
from recsys_cli.opening import opened

_ARTICLES_AT_ONCE = 1000

sources = click.Group("sources", help="Feeds, newsgroups and mailboxes. With --user, that user's subscriptions.")
user_option = click.option("--user", help="The subscriber.")


@sources.command("list")
@user_option
@json_option
def list_sources(user: str | None, as_json: bool) -> None:
    """Show each source, with its last error."""
    from recsys_cli.terminal import print_table
    from recsys_service.articles import subscriptions
    from recsys_service.articles.sources import describe_sources

    with opened() as service:
        if user:
            rows = subscriptions.list_subscriptions(service, user)
        else:
            rows = describe_sources(service, service.store.sources.page())
    if as_json:
        click.echo(json.dumps(rows))
        return
    rows = [row | {"last_success": to_minute(row["last_success"])} for row in rows]
    columns = ["id", "title", "url", "folder" if user else "subscribers", "last_success", "last_error"]
    print_table([name.replace("_", " ") for name in columns], ([row[name] for name in columns] for row in rows))


@sources.command()
@click.argument("url")
@user_option
@click.option("--folder", help="Where the user keeps it.")
@click.option("--username", help="For a login. The password is asked for, or read from standard input.")
@click.option("--private/--public", default=None, help="Whether only subscribers see its articles.")
def add(user: str | None, folder: str | None, **given: Any) -> None:
    """Add a feed or a site's page, nntps://host/group or imaps://host/Mailbox."""
    from recsys_service.articles import subscriptions
    from recsys_service.articles.addresses import SourceInput
    from recsys_service.articles.sources import add_sources
    from recsys_service.callers import OPERATOR
    from recsys_service.inputs import checked

    if folder and not user:
        raise click.UsageError("--folder needs --user")
    if given["username"]:
        given["password"] = _read_password()
    with opened() as service:
        if user:
            wish = checked(subscriptions.SubscriptionInput, given | ({"folder": folder} if folder else {}))
            (row,) = subscriptions.subscribe(service, checked_user(user), [wish], OPERATOR)
        else:
            (row,) = add_sources(service, [checked(SourceInput, given)])
    click.echo(f"Added the {'private' if row['private'] else 'public'} source {row['id']}.")


@sources.command()
@click.argument("source", metavar="ID")
@user_option
def remove(source: str, user: str | None) -> None:
    """Remove a source, or only one user's subscription."""
    from recsys_service.articles import subscriptions
    from recsys_service.articles.sources import remove_source

    with opened() as service:
        if user:
            subscriptions.unsubscribe(service, user, source)
        else:
            remove_source(service, source)


@sources.command()
@click.argument("ids", metavar="[ID]...", nargs=-1)
def poll(ids: tuple[str, ...]) -> None:
    """Poll these sources, or all, now and in this process."""
    from recsys_cli.terminal import printable
    from recsys_service.articles import polling
    from recsys_service.articles.sources import describe_sources, poll_soon

    with opened() as service:
        for source in (asked := list(ids) or service.store.sources.page()):
            poll_soon(service, source)
        click.echo(f"{polling.poll_due(service):,} new articles.")
        failed = [row for row in describe_sources(service, asked) if row["last_error"]]
    if failed:
        raise click.ClickException("\n".join(printable(f"{row['url']}: {row['last_error']}") for row in failed))


@sources.command("opml")
@click.option("--user", required=True, help="The subscriber.")
def write_opml(user: str) -> None:
    """Print a user's feeds as OPML."""
    from recsys_service.articles.lists_of_feeds import export_opml

    with opened() as service:
        click.echo(export_opml(service, user))


@import_group.command()
@click.argument("path", metavar="FILE", type=EXISTING_FILE)
@click.option("--user", help="Who subscribes. Without it, the feeds are polled for everybody.")
def opml(path: Path, user: str | None) -> None:
    """A feed reader's list of feeds, with its folders."""
    from recsys_cli.terminal import printable
    from recsys_service.articles.lists_of_feeds import import_opml
    from recsys_service.callers import OPERATOR

    with opened() as service:
        result = import_opml(service, user and checked_user(user), path.read_bytes(), OPERATOR)
    for cause in result["skipped"]:
        click.echo(printable(f"Skipped {cause}"))
    click.echo(f"Took {len(result['subscriptions']):,} feeds from {path.name}.")


@import_group.command()
@click.argument("path", type=click.Path(exists=True, path_type=Path))
def news(path: Path) -> None:
    """Articles and mail: an mbox, a Maildir, or a folder or archive of raw articles. They never expire."""
    from recsys_cli.terminal import printable, progress_bar
    from recsys_service.articles.ingest import ingest
    from recsys_service.sources.archives import read_archive

    articles = read_archive(path, skipped=lambda name, cause: click.echo(printable(f"Skipped {name}: {cause}")))
    count = new = 0
    with opened() as service, progress_bar(f"importing {path.name}", None) as advance:
        while part := list(islice(articles, _ARTICLES_AT_ONCE)):
            count, new = count + len(part), new + ingest(service, part)
            advance(len(part), f"importing {path.name}: {count:,} articles")
    rest = f" The other {count - new:,} are cross-posts, or were already there." if new < count else ""
    click.echo(f"Took {new:,} of the {count:,} articles of {path.name}.{rest}")


def checked_user(user: str) -> str:
    from recsys_service.inputs import UserInput, checked

    return checked(UserInput, {"id": user}).id


def _read_password() -> str:
    return str(click.prompt("Password", hide_input=True)) if sys.stdin.isatty() else sys.stdin.readline().rstrip("\r\n")
