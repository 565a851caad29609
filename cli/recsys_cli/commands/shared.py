"""Options and phrases that several commands have."""

from pathlib import Path

import click

EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, as the API does.")


def describe_counts(counts: dict[str, int]) -> str:
    return f"{counts['users']:,} users, {counts['items']:,} items and {counts['feedback']:,} ratings and events"


def to_minute(time: str | None) -> str | None:
    return time and f"{time[:10]} {time[11:16]} UTC"
