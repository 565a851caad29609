"""The tables, and the rules that their rows are judged by."""

import os
import platform
import re
import sys
from collections import defaultdict
from importlib import metadata
from pathlib import Path
from typing import NamedTuple

import psutil

from benchmarks.harness import duration, redis_version, row

LIBRARIES = ("implicit", "scikit-surprise", "lenskit", "scikit-learn")


class Rule(NamedTuple):
    name: str
    highest_ratio: float


PEER, BENEATH, LIMIT = Rule("peer", 0.5), Rule("beneath", 2), Rule("limit", 1)


class Rival(NamedTuple):
    name: str
    cost: float | None = None  # None if it was skipped
    rule: Rule = PEER


def beneath(*parts):
    """What a call can't do without, from pairs of a name and a cost."""
    return Rival(" + ".join(part[0] for part in parts), sum(part[1] for part in parts), BENEATH)


def megabytes(size):
    return f"{size / 2**20:,.0f} MB"


_rows = defaultdict(dict)


def report(what, interface, label, ours, rival=None, unit=duration):
    """Note a figure for the next table, and show it meanwhile."""
    cells = ["", "", unit(ours), ""]
    if rival and rival.cost is None:
        cells[0] = f"{rival.name}: skipped"
    elif rival:
        ratio = ours / rival.cost
        written = f"{ratio:.{0 if ratio >= 10 else 2 if ratio > 0.1 else 3}f}"
        judged = written if ratio <= rival.rule.highest_ratio else f"**{written}**"
        cells = [rival.name, rival.rule.name, unit(ours), judged]
    _rows[what, interface][label] = cells
    print(what, interface, label, *filter(None, cells), sep="; ", file=sys.stderr, flush=True)


def print_table(title):
    """What was reported since the last one, with the inputs side by side."""
    if not _rows:
        return
    labels = list(dict.fromkeys(label for by_label in _rows.values() for label in by_label))
    print(f"\n### {title}\n")
    row(*(columns := ["what", "through", "beside", "rule", *(cell for label in labels for cell in (label, "ratio"))]))
    row(*["---"] * len(columns))
    for key, by_label in _rows.items():
        rivals = ("; ".join(dict.fromkeys(filter(None, (own[at] for own in by_label.values())))) for at in (0, 1))
        row(*key, *rivals, *(cell for label in labels for cell in by_label.get(label, [""] * 4)[2:]))
    _rows.clear()


def print_heading(opensearch):
    versions = {"Python": platform.python_version(), "recsys": metadata.version("recsys")} | redis_version()
    versions |= {name: next((found.version for found in metadata.distributions(name=name)), None) for name in LIBRARIES}
    versions["OpenSearch"] = opensearch and opensearch.version
    memory = f"{psutil.virtual_memory().total / 2**30:.0f} GB"
    print(f"{os.cpu_count()} cores of {_processor()}, {memory}, {platform.system()}.")
    print(", ".join(f"{name} {version}" for name, version in versions.items() if version) + ".")
    if missing := [name for name, version in versions.items() if not version]:
        print(f"Skipped, since they are missing: {', '.join(missing)}.")


def _processor():
    listed = Path("/proc/cpuinfo")
    found = listed.exists() and re.search(r"model name\s*: (.+)", listed.read_text())
    return found[1] if found else platform.machine()
