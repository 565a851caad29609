"""The table, and the rules that its rows are judged by."""

import os
import platform
import re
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


def report(what, interface, label, ours, rival=None, unit=duration):
    if rival is None or rival.cost is None:
        row(what, interface, label, unit(ours), f"{rival.name}: skipped" if rival else "none", "", "", "")
        return
    ratio, rule = ours / rival.cost, rival.rule
    verdict = "met" if ratio <= rule.highest_ratio else "**loses**" if ratio > 1 else "**ahead, but short**"
    judged = f"{rule.name}, ≤ {rule.highest_ratio:g}: {verdict}"
    row(
        what, interface, label, unit(ours), rival.name, unit(rival.cost), f"{ratio:.{2 if ratio > 0.1 else 3}f}", judged
    )


def print_heading(opensearch):
    versions = {"Python": platform.python_version(), "recsys": metadata.version("recsys")} | redis_version()
    versions |= {name: next((found.version for found in metadata.distributions(name=name)), None) for name in LIBRARIES}
    versions["OpenSearch"] = opensearch and opensearch.version
    memory = f"{psutil.virtual_memory().total / 2**30:.0f} GB"
    print(f"{os.cpu_count()} cores of {_processor()}, {memory}, {platform.system()}.")
    print(", ".join(f"{name} {version}" for name, version in versions.items() if version) + ".")
    if missing := [name for name, version in versions.items() if not version]:
        print(f"Skipped, since they are missing: {', '.join(missing)}.")
    print()
    row(*(columns := ("what", "interface", "input", "recsys", "peer", "its time", "ratio", "rule")))
    row(*["---"] * len(columns))


def _processor():
    listed = Path("/proc/cpuinfo")
    found = listed.exists() and re.search(r"model name\s*: (.+)", listed.read_text())
    return found[1] if found else platform.machine()
