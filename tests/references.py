"""The pages of the manual that are generated from the code. `python -m tests.references` rewrites them."""

import json
from pathlib import Path

import click
from pydantic_core import PydanticUndefined, to_jsonable_python

from recsys_cli.main import main
from recsys_service.settings import Settings

ROOT = Path(__file__).resolve().parent.parent

SETTINGS_INTRODUCTION = """\
# Settings

Each setting is a variable, or a line in `./recsys.toml` or in the file that `RECSYS_CONFIG` names. In the file its name
is in lower case, without `RECSYS_`. A variable wins over the file, and gives a table or a list as JSON. A variable
that is nearly a setting's name, such as `RECSYS_REDIS_URI`, is refused. Other `RECSYS_*` variables are ignored.

| variable | default | meaning |
|---|---|---|
"""


def settings_page():
    page = SETTINGS_INTRODUCTION
    for name, field in Settings.model_fields.items():
        default = None if field.default is PydanticUndefined else to_jsonable_python(field.default)
        shown = "" if default is None else f"`{default if isinstance(default, str) else json.dumps(default)}`"
        page += f"| `RECSYS_{name.upper()}` | {shown} | {field.description} |\n"
    return page


def commands_page(command=main, parent=None):
    context = click.Context(command, parent, command.name, terminal_width=110, **command.context_settings)
    page = f"\n## {context.command_path}\n" if parent else "# Commands\n"
    page += f"\n```text\n{command.get_help(context)}\n```\n"
    return page + "".join(commands_page(part, context) for part in getattr(command, "commands", {}).values())


PAGES = {ROOT / "docs/settings.md": settings_page, ROOT / "docs/commands.md": commands_page}

if __name__ == "__main__":
    for path, make in PAGES.items():
        path.write_text(make())
