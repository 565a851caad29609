"""Export and restore."""

from pathlib import Path

import click

from recsys_cli.commands.shared import describe_counts
from recsys_cli.opening import opened


@click.command()
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
def export(folder: Path) -> None:
    """Write all that users gave us into DIR, in open formats."""
    from recsys_cli.terminal import progress_bar
    from recsys_service.backup import export_store

    with opened() as service:
        total = sum(service.store.users.counts()) + service.store.head().items
        with progress_bar("exporting", total) as advance:
            counts = export_store(service, folder, advance)
    click.echo(f"Exported {describe_counts(counts)} to {folder}.")


@click.command()
@click.argument("folder", metavar="DIR", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--merge", is_flag=True, help="Add what it lacks to a store that is not empty.")
@click.option("--no-tokens", is_flag=True, help="Leave out all tokens, sessions, sign-in links and feed URLs.")
def restore(folder: Path, merge: bool, no_tokens: bool) -> None:
    """Load an export into an empty store."""
    from recsys_cli.terminal import progress_bar
    from recsys_service.backup import read_manifest, restore_store

    manifest = read_manifest(folder)
    with opened() as service, progress_bar("restoring", sum(manifest["counts"].values())) as advance:
        restore_store(service, folder, manifest, advance, merge=merge, tokens=not no_tokens)
    click.echo(f"Restored {describe_counts(manifest['counts'])}.")
