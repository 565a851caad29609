"""Thresholds that learn against fixed ones, by TREC's scaled utility (T11SU), on 20 Newsgroups in date order.

python -m benchmarks.thresholds 20_newsgroups.tar.gz
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.harness import row
from benchmarks.newsgroups import read_newsgroups
from recsys.content.texts import Texts
from recsys.routing.interest_index import InterestIndex
from recsys.routing.interest_thresholds import GAIN, LOSS
from recsys.routing.interest_vectors import Vectors
from recsys.routing.interests import learn_from_vectors

FIXED = (0.01, 0.015, 0.0175, 0.02, 0.0225, 0.025, 0.03, 0.04, 0.06)
KNOWN = 2000  # articles that the service has before the alerts are made
RETRAINED = 4000  # the statistics are renewed after this many more
BATCH = 250  # the reader rates what was delivered after this many
MAX_RATINGS = 1000


def scaled_utility(delivered, relevant):
    """1 for every wanted article and no other, 1/3 for delivering nothing, and 0 at the worst."""
    utility = np.where(relevant[delivered], GAIN, -LOSS).sum() / (GAIN * relevant.sum())
    return (max(utility, -0.5) + 0.5) / 1.5


def periods(documents):
    """Stretches of the stream, each with the statistics of the articles before it, and all articles weighed by them."""
    for first in range(KNOWN, len(documents), RETRAINED):
        end, texts = min(first + RETRAINED, len(documents)), Texts.fit(documents[:first])
        yield first, end, texts, Vectors.of(documents[:end], texts)


def run(stretches, groups, examples, fixed=None, only_likes=False):
    """Each group's T11SU. A fixed threshold replaces the learned one, and the profile learns all the same."""
    index, delivered = InterestIndex(), [[] for _ in groups]
    for first, end, texts, vectors in stretches:
        stale = set(range(len(groups)))
        for start in range(first, end, BATCH):
            for alert in stale:
                rated = np.array(delivered[alert], int)
                rated = (rated[groups[alert, rated]] if only_likes else rated)[-MAX_RATINGS:]
                known = vectors.only(np.append(examples[alert], rated))
                interest = learn_from_vectors(texts, known, groups[alert, rated], {})
                index.update({alert: replace(interest, threshold=fixed) if fixed else interest})
            stale, batch = set(), np.arange(start, min(start + BATCH, end))
            for article, matches in zip(batch, index.match(vectors.only(batch)), strict=True):
                for alert in matches.alerts.tolist():
                    delivered[alert].append(article)
                    stale.add(alert)
    return np.array(
        [
            scaled_utility(np.array(own, int) - KNOWN, group[KNOWN:])
            for own, group in zip(delivered, groups, strict=True)
        ]
    )


def draw_examples(groups, seed):
    random = np.random.default_rng(seed)
    return np.array([random.choice(np.flatnonzero(group[:KNOWN]), 3, replace=False) for group in groups])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("newsgroups", type=Path, help="20_newsgroups.tar.gz")
    parser.add_argument("--seed", type=int, default=2002, help="for the choice of examples")
    arguments = parser.parse_args()
    documents, groups = read_newsgroups(arguments.newsgroups)
    stretches, examples = list(periods(documents)), draw_examples(groups, arguments.seed)
    held_out = np.arange(len(groups)) % 2 == 1  # the library's constants were chosen on the others
    row("threshold", f"T11SU, {held_out.sum()} held-out groups", f"all {len(groups)}", "groups where adaptive wins")
    row(*["---"] * 4)
    adaptive = run(stretches, groups, examples)
    row("adaptive", f"{adaptive[held_out].mean():.3f}", f"{adaptive.mean():.3f}", "")
    liking = run(stretches, groups, examples, only_likes=True)
    row("adaptive, with likes alone", f"{liking[held_out].mean():.3f}", f"{liking.mean():.3f}", "")
    for threshold in FIXED:
        fixed = run(stretches, groups, examples, threshold)
        row(
            f"fixed at {threshold}",
            f"{fixed[held_out].mean():.3f}",
            f"{fixed.mean():.3f}",
            str((adaptive > fixed).sum()),
        )


if __name__ == "__main__":
    main()
