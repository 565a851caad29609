import polars as pl
import pytest

from benchmarks.peers import text
from benchmarks.speed.inputs import READERS, from_news
from benchmarks.speed.table import Rival, beneath, report


@pytest.mark.parametrize(
    ("rival", "cells"),
    [
        (Rival("A", 4), ["A", "4.0 s", "0.50", "peer, ≤ 0.5: met"]),
        (Rival("A", 2.5), ["A", "2.5 s", "0.80", "peer, ≤ 0.5: **ahead, but short**"]),
        (Rival("A", 1), ["A", "1.0 s", "2.00", "peer, ≤ 0.5: **loses**"]),
        (beneath(("A", 0.5), ("B", 0.5)), ["A + B", "1.0 s", "2.00", "beneath, ≤ 2: met"]),
        (beneath(("A", 0.5)), ["A", "500 ms", "4.00", "beneath, ≤ 2: **loses**"]),
        (Rival("A"), ["A: skipped", "", "", ""]),
        (None, ["none", "", "", ""]),
    ],
)
def test_a_row_is_judged_by_its_rule(capsys, rival, cells):
    report("a list", "HTTP", "films", 2, rival)
    assert [cell.strip() for cell in capsys.readouterr().out.split("|")[4:-1]] == ["2.0 s", *cells]


@pytest.mark.parametrize("groups", [0, 1, 4])
def test_readers_of_any_archive_have_a_taste_that_the_peer_can_learn(tmp_path, groups):
    (archive := tmp_path / "news").mkdir()
    for number in range(240):
        head = f"From: a@example.org\nMessage-ID: <{number}@example.org>\nSubject: Note\n"
        head += f"Newsgroups: misc.g{number % groups}\n" if groups else ""
        (archive / str(number)).write_text(f"{head}\nAbout Subject{'abcdefghijklmnopqrst'[number % 20]}\n")
    given = from_news(tmp_path, archive, None)
    assert given.feedback.group_by("user").agg(pl.col("rating").n_unique())["rating"].to_list() == [2] * READERS

    (peer,), user = text.PEERS, given.users[0]
    listed = dict(zip(peer.tasks, peer.fit(peer.prepare(given)), strict=True))["auto"](user)
    assert len({item for item, _ in listed} - set(given.feedback.filter(user=user)["item"])) == 10
