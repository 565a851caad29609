"""What the demo prints."""

import shlex
from urllib.parse import quote

import click

from recsys_cli.commands.lists import print_list
from recsys_cli.demo.news import READER, READER_TASTE
from recsys_cli.demo.sample import SHOWCASE
from recsys_cli.terminal import print_table
from recsys_service.alerts.inbox import InboxOptions, list_inbox
from recsys_service.callers import OPERATOR
from recsys_service.list_options import ListOptions
from recsys_service.lists import recommend
from recsys_service.service import Service
from recsys_service.signing_in import invite


def show_lists(service: Service) -> None:
    tastes = SHOWCASE | {READER: READER_TASTE}
    for user in (_viewer(service), READER):
        taste = f" ({tastes[user]})" if user in tastes else ""
        print_list(f"For {user}{taste}", recommend(service, user, ListOptions(n=5, record=False), OPERATOR))


def show_inbox(service: Service) -> None:
    found = list_inbox(service, READER, InboxOptions(n=3))["items"]
    rows = [(", ".join(one["alerts"]), one["title"]) for one in found]
    print_table(["alert", "title"], rows, f"In the inbox of {READER}")


def show_links(service: Service, url: str) -> None:
    path = f"/v1/users/{quote(_viewer(service), safe='')}/recommendations"
    click.echo(f"Open the reader:  {invite(service, READER, url, is_reusable=True)}")
    click.echo(f"Open the console: {invite(service, None, url, is_reusable=True)}\n")
    click.echo(f"Every call is described at {url}/docs. Try this one:\n")
    click.echo(shlex.join(["curl", "-H", f"Authorization: Bearer {service.settings.key()}", url + path]))
    click.echo(f"\nOther commands reach the demo with RECSYS_DATA_DIR={shlex.quote(str(service.settings.data_dir))}")


def _viewer(service: Service) -> str:
    users = service.store.users
    return next(filter(users.exists, SHOWCASE), None) or users.page(None, 1)[0]
