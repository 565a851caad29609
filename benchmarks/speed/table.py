"""The tables, and the rules that their rows are judged by."""

import os
import platform
import re
import sys
from collections import Counter, defaultdict
from importlib import metadata
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import psutil

from benchmarks.harness import duration, redis_version, row
from benchmarks.speed.turns import Calls, Combined, measure

LIBRARIES = ("implicit", "scikit-surprise", "lenskit", "scikit-learn")

RULES = {"peer": 0.5, "beneath": 2, "limit": 1}
"""The highest ratio that meets each."""


class Rival(NamedTuple):
    name: str
    cost: float | Calls | Combined | None = None  # None if it was skipped
    rule: str = "peer"
    is_judge: bool = True


def beneath(*parts):
    """What a call can't do without, from pairs of a name and a cost."""
    return Rival(" + ".join(part[0] for part in parts), Combined(sum, [part[1] for part in parts]), "beneath")


def unlike(rival):
    """A peer that does other work is shown, and judges nothing."""
    return rival and rival._replace(is_judge=False)


def megabytes(size):
    return f"{size / 2**20:,.0f} MB"


class Figure(NamedTuple):
    written: str
    ours: float
    rivals: dict[str, Rival]  # by rule

    @property
    def verdict(self):
        """One rule that is met is enough, and the first counts."""
        judges = [rival for rule in RULES if (rival := self.rivals.get(rule)) and rival.cost and rival.is_judge]
        met = (rival.rule for rival in judges if self.ours / rival.cost <= RULES[rival.rule])
        return next(met, "missed" if judges else "not judged")

    def cells(self, rules):
        return [f"**{self.written}**" if self.verdict == "missed" else self.written, *map(self._ratio, rules)]

    def _ratio(self, rule):
        if not (rival := self.rivals.get(rule)):
            return ""
        if rival.cost is None:
            return "skipped"
        ratio = self.ours / rival.cost
        written = f"{ratio:.{0 if ratio >= 10 else 2 if ratio > 0.1 else 3}f}"
        return written if rival.is_judge else f"({written})"


_rows, _verdicts = defaultdict(dict), Counter()


def report(what, interface, label, ours, *rivals, unit=duration):
    """Measure a figure for the next table, and show it meanwhile."""
    rivals = list(filter(None, rivals))
    ours, *costs = measure(ours, *(rival.cost for rival in rivals))
    by_rule = {rival.rule: rival._replace(cost=cost) for rival, cost in zip(rivals, costs, strict=True)}
    figure = _rows[what, interface][label] = Figure(unit(ours), ours, by_rule)
    _verdicts[figure.verdict] += 1
    print(what, interface, label, *figure.cells(RULES), sep="; ", file=sys.stderr, flush=True)


def print_table(title):
    """What was reported since the last one, with the inputs side by side."""
    if not _rows:
        return
    labels = list(dict.fromkeys(label for by_label in _rows.values() for label in by_label))
    rules = [rule for rule in RULES if any(rule in one.rivals for own in _rows.values() for one in own.values())]
    print(f"\n### {title}\n")
    ratios = [f"÷ {rule}" for rule in rules]
    row(*(columns := ["what", "through", *(cell for label in labels for cell in (label, *ratios)), *rules]))
    row(*["---"] * len(columns))
    for key, figures in _rows.items():
        cells = [figures[label].cells(rules) if label in figures else [""] * (1 + len(rules)) for label in labels]
        names = ({one.rivals[rule].name: None for one in figures.values() if rule in one.rivals} for rule in rules)
        row(*key, *chain(*cells), *map("; ".join, names))
    _rows.clear()


def print_verdicts():
    counts = ", ".join(f"{verdict} {count}" for verdict, count in _verdicts.items())
    print(f"\nFigures, by the first rule that they meet: {counts}.")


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
