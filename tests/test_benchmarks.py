import http.server
import threading

import polars as pl
import pytest

from benchmarks import harness
from benchmarks.peers import text
from benchmarks.speed import turns
from benchmarks.speed.inputs import READERS, from_news
from benchmarks.speed.table import Rival, beneath, print_table, report, unlike
from benchmarks.speed.turns import TURNS, Calls, Combined, measure


def printed(capsys):
    print_table("Title")
    lines = [line for line in capsys.readouterr().out.splitlines() if line.startswith("|")]
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines]


@pytest.mark.parametrize(
    ("rivals", "cells"),
    [
        ([Rival("A", 4)], ["2.0 s", "0.50", "A"]),
        ([Rival("A", 2.5)], ["**2.0 s**", "0.80", "A"]),
        ([Rival("A", 1)], ["**2.0 s**", "2.00", "A"]),
        ([beneath(("A", 0.5), ("B", 0.5))], ["2.0 s", "2.00", "A + B"]),
        ([beneath(("A", 0.5))], ["**2.0 s**", "4.00", "A"]),
        ([Rival("A", 1), beneath(("B", 1))], ["2.0 s", "2.00", "2.00", "A", "B"]),
        ([Rival("A", 1), beneath(("B", 0.8))], ["**2.0 s**", "2.00", "2.50", "A", "B"]),
        ([unlike(Rival("A", 1))], ["2.0 s", "(2.00)", "A"]),
        ([unlike(Rival("A", 8)), beneath(("B", 0.5))], ["**2.0 s**", "(0.25)", "4.00", "A", "B"]),
        ([Rival("A")], ["2.0 s", "skipped", "A"]),
        ([None], ["2.0 s"]),
    ],
)
def test_a_figure_must_meet_one_of_its_rules(capsys, rivals, cells):
    report("a list", "HTTP", "films", 2, *rivals)
    assert printed(capsys)[-1] == ["a list", "HTTP", *cells]


def test_inputs_stand_side_by_side(capsys):
    report("a list", "HTTP", "small", 1, Rival("A", 4))
    report("a list", "HTTP", "large", 3, Rival("B", 1))
    report("a search", "HTTP", "large", 5)
    heading, _, *rows = printed(capsys)
    assert heading[2:] == ["small", "÷ peer", "large", "÷ peer", "peer"]
    assert rows == [
        ["a list", "HTTP", "1.0 s", "0.25", "**3.0 s**", "3.00", "A; B"],
        ["a search", "HTTP", "", "", "5.0 s", "", ""],
    ]


@pytest.mark.parametrize("groups", [0, 1, 4])
def test_readers_of_any_archive_have_a_taste_that_the_peer_can_learn(tmp_path, groups):
    (archive := tmp_path / "news").mkdir()
    for number in range(240):
        head = f"From: a@example.org\nMessage-ID: <{number}@example.org>\nSubject: Note\n"
        head += f"Newsgroups: misc.g{number % groups}\n" if groups else ""
        (archive / str(number)).write_text(f"{head}\nAbout Subject{'abcdefghijklmnopqrst'[number % 20]}\n")
    given = from_news(tmp_path, archive, None)
    assert given.feedback.group_by("user").agg(pl.col("rating").n_unique())["rating"].to_list() == [2] * READERS

    peer, user = text.PEERS[0], given.users[0]
    listed = dict(zip(peer.tasks, peer.fit(peer.prepare(given)), strict=True))["auto"](user)
    assert len({item for item, _ in listed} - set(given.feedback.filter(user=user)["item"])) == 10


def test_a_machine_that_slows_down_slows_both_sides_alike(monkeypatch):
    done = []

    def seconds(work, case):
        done.append(work)
        return work * (1e-4 if len(done) < 4 * TURNS else 2e-4)

    monkeypatch.setattr(turns, "seconds", seconds)
    ours, theirs, fixed = measure(Calls(1, range(5 * TURNS)), Combined(sum, [Calls(3, range(5 * TURNS))] * 2), 7)
    assert (theirs / ours, fixed) == (pytest.approx(6), 7)


def test_processes_run_in_turns_and_the_median_counts():
    times = iter([1, 2, 9, 4, 3, 5])
    assert measure(*(turns.Runs(lambda: next(times)) for _ in range(2))) == [3, 4]


def test_a_client_goes_on_after_the_server_has_closed_its_idle_connection(monkeypatch):
    class Impatient(http.server.BaseHTTPRequestHandler):
        protocol_version, timeout = "HTTP/1.1", 0.3

        def do_GET(self):
            self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n[]")

    monkeypatch.setattr(harness, "IDLE_SECONDS", 0.2)
    with http.server.HTTPServer(("127.0.0.1", 0), Impatient) as server:
        client = harness.Client(server.server_port)
        for _ in range(2):
            (connection := threading.Thread(target=server.handle_request, daemon=True)).start()
            assert client.send("GET", "/") == b"[]"
            connection.join()
