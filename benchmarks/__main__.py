"""Time every feature through every interface, beside the fastest peer, and print the results as Markdown."""

import argparse
import contextlib
import sys
import tempfile
import traceback
from functools import partial
from itertools import chain
from pathlib import Path

from benchmarks.peers.opensearch import OpenSearch
from benchmarks.speed import alerts, commands, inputs, library, lists, pages, search, starting, writes
from benchmarks.speed.stage import Stage
from benchmarks.speed.table import print_heading, print_table, print_verdicts

ON_EACH_INPUT = {
    "library": library.time_calls,
    "lists": lists.time_lists,
    "search": search.time_search,
    "pages": pages.time_pages,
    "commands": commands.time_commands,
    "training": library.time_training,
    "restart": starting.time_restart,
    "writes": writes.time_writes,  # after the others, since it changes the store
    "interests": alerts.time_interests,
}
SECTIONS = ["start", *ON_EACH_INPUT, "archive", "alerts"]


def parse():
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    add = partial(parser.add_argument, nargs="+", metavar="N")
    add("--ratings", type=Path, action="append", default=[], metavar="FILE", help="ratings, then any file of items")
    parser.add_argument("--zeros", choices=["rating", "unrated", "skip"], help="what a rating of 0 means")
    add("--news", type=Path, nargs=None, action="append", default=[], metavar="ARCHIVE", help="of news or mail")
    add("--articles", type=int, default=[None], help="sizes of the collections made from each (default: its own)")
    add("--alerts", type=int, default=[1000, 100_000], help="how many the last archive is routed against")
    add("--opensearch", nargs=None, metavar="URL", help="an OpenSearch on this machine, with no password")
    add("--only", choices=SECTIONS, default=SECTIONS, metavar="SECTION", help="any of " + ", ".join(SECTIONS))
    given = parser.parse_args()
    if any(len(files) > 2 for files in given.ratings):
        parser.error("--ratings takes one file of ratings and one of items: repeat it for another data set")
    for file in chain(given.news, *given.ratings):
        if not file.exists():
            parser.error(f"there is no {file}")
    if min(given.alerts) < 1:
        parser.error("--alerts must be at least 1")
    return given


def main():
    given, failed = parse(), []
    opensearch = given.opensearch and OpenSearch(given.opensearch)
    chosen = [name for name in ON_EACH_INPUT if name in given.only]

    @contextlib.contextmanager
    def surviving(name):
        try:
            yield
        except Exception:
            traceback.print_exc()
            failed.append(name)

    def on_input(read, *arguments):
        with surviving(str(arguments[0])), tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
            stage = Stage(read(Path(folder), *arguments), Path(folder), stack, opensearch)
            commands.load(stage, is_timed="commands" in chosen)
            for name in chosen:
                with surviving(f"{name} on {stage.input.label}"):
                    ON_EACH_INPUT[name](stage)

    print_heading(opensearch)
    if "start" in given.only:
        with surviving("start"):
            starting.time_starting()
    print_table("Starting")
    for files in given.ratings if set(chosen) - {"search", "interests"} else ():
        on_input(partial(inputs.from_ratings, zeros=given.zeros), *files)
    print_table("Ratings")
    for archive in given.news:
        for size in given.articles if chosen else ():
            on_input(inputs.from_news, archive, size)
        if "archive" in given.only:
            with surviving("archive"):
                commands.time_archive(archive)
    print_table("Articles")
    if given.news and "alerts" in given.only:
        with surviving("alerts"):
            alerts.time_alerts(given.news[-1], given.alerts, opensearch)
    print_table("Boolean alerts")
    print_verdicts()
    if failed:
        sys.exit("The table is incomplete. These failed: " + "; ".join(failed))


if __name__ == "__main__":
    main()
