"""The `recsys` command."""

import atexit
import gc
import signal
import sys
from typing import Any

import click

from recsys.errors import RecsysError
from recsys_cli.commands import alerts, backup, evaluate, imports, lists, models, operations, roles, sources
from recsys_cli.commands.invite import invite
from recsys_cli.demo.command import demo


class Commands(click.Group):
    def invoke(self, context: click.Context) -> Any:
        # Leaving by an exception lets the last user of an embedded Redis shut it down.
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))
        gc.set_threshold(20_000)  # by default, every large batch sets off a walk through all that is held
        atexit.register(gc.freeze)  # and so does leaving
        try:
            return super().invoke(context)
        except BrokenPipeError:
            raise
        except (RecsysError, OSError) as error:
            raise click.ClickException(str(error)) from error

    def list_commands(self, context: click.Context) -> list[str]:
        return list(self.commands)


main = Commands(
    "recsys",
    help="Self-hosted recommendations and personal filtering. Settings are RECSYS_* variables, or ./recsys.toml.",
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    commands=[
        demo,
        roles.serve,
        invite,
        imports.import_group,
        sources.sources,
        alerts.alerts,
        alerts.inbox,
        operations.train,
        lists.recommend,
        evaluate.evaluate,
        models.models,
        operations.status,
        operations.key,
        backup.export,
        backup.restore,
        roles.api,
        roles.worker,
        roles.scheduler,
        roles.health,
    ],
)
click.version_option(package_name="recsys")(main)
