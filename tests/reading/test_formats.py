import csv
import gzip
import io
import json
from contextlib import suppress
from datetime import UTC, datetime

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from recsys.column_names import FEEDBACK
from recsys.errors import InvalidInput
from recsys_service.fields import format_time
from recsys_service.inputs import FeedbackInput
from recsys_service.reading import formats, grid
from recsys_service.reading.cells import guard_formula
from recsys_service.reading.delimited import read_delimited
from recsys_service.reading.feedback import SCHEMA, read_feedback
from recsys_service.reading.options import ReadOptions
from recsys_service.reading.records import read_items

HEADER = "user,item,rating,time\n"
BODY = "José,007,4.5,1700000000\nbob,12,3,1700000060\nbob,7,1,1700000120\n"
CLEAN = HEADER + BODY
ROWS = [("José", "007", 4.5, 1700000000), ("bob", "12", 3, 1700000060), ("bob", "7", 1, 1700000120)]
OBJECTS = [dict(zip(("userId", "itemId", "rating", "timestamp"), row, strict=True)) for row in ROWS]


def taken(file):
    return file.rows.select("user", "item", "rating", pl.col("time") // 10**6).rows()


SAVED_AS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "colons, no header": BODY.replace(",", "::"),
    "blanks": CLEAN.replace(",", " "),
    "aligned": "  " + CLEAN.replace(",", "   ").replace("\n", " \n  "),
    "decimal comma": CLEAN.replace(",", ";").replace(".", ","),
    "decimal comma, no header": BODY.replace(",", ";").replace(".", ","),
    "spaces after commas": CLEAN.replace(",", ", "),
    "spaces around quotes": CLEAN.replace("007", ' "007" '),
    "zeros kept by a formula": CLEAN.replace("007", '="007"'),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "empty rows": "\n" + CLEAN.replace("\n", "\n,,,\n  \n"),
    "title": "Ratings by user and item\nUser,admin\nDate,2024-01-01\n\n" + CLEAN,
    "title, no header": "Our ratings\n" + BODY,
    "totals": CLEAN + "Total,26,8.5,5100000180\n",
    "header again": CLEAN.replace("bob,7", HEADER + "bob,7"),
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "other headers": "User-ID,Product ID,Rating (1-5),Created At\n" + BODY,
    "row numbers": "".join(f"{number or ''},{line}\n" for number, line in enumerate(CLEAN.splitlines())),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "utf-8 with a mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "windows-1252": CLEAN.encode("cp1252"),
    "gzip": gzip.compress(CLEAN.encode(), mtime=0),
    "json lines": "// ratings\n" + "\n".join(map(json.dumps, OBJECTS)),
    "json array": json.dumps(OBJECTS, indent=2),
    "wrapped json array": json.dumps({"count": 3, "ratings": OBJECTS}),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_every_form_gives_the_clean_files_rows(feedback, form):
    file = feedback(SAVED_AS[form])
    assert taken(file) == ROWS
    assert file.rows.schema == SCHEMA


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (CLEAN + "ann,8,4,5,1700000000\n", "line 5, column 5.*beyond the header"),
        (CLEAN + 'ann,"8,4,1700000000\n', "line 5 opens a quote"),
        (HEADER + '"a\nb",1,4,\n\nann,2,x,\n', "line 5, column 'rating': 'x'"),
        (HEADER + '"a\nb", 1,4,\n\nann,2,x,\n', "line 5, column 'rating': 'x'"),
        (BODY + CLEAN, "data above the header"),
        ("Kunde,Artikel,Note\n1,2,3\n", "--column user=HEADER.*'Kunde', 'Artikel', 'Note'"),
        ("ann,tea\nbob,jam\n", "--header or --no-header"),
        ("0,1,2\n5,6,3\n", "--header or --no-header"),
        ("1,2,3,lorem\n", "column 4 could be anything"),
        ("user,item,rating,Rating\na,b,1,2\n", "--column rating=3"),
        ('{"user": 1, "item": 2}\n{"user": 1,\n', "line 3.*not JSON"),
        ('{"user": 1, "item": 2}\n\n{"user": [1], "item": 2}', "line 3, column 'user'.*a list"),
        ('{"user": "\\ud800", "item": 2}', "half of a character"),
        pytest.param("[" * 100_000, "nested too deeply", id="deep"),
        pytest.param("a," * 2000 + "a", "the limit is 1,000", id="wide"),
        pytest.param(gzip.compress(CLEAN.encode())[:-9], "cut short", id="gzip"),
        (b"PK\x03\x04rest", "can't be read as a spreadsheet"),
        (b"PAR1\x15rest", "Parquet file can't be read"),
        (CLEAN.encode("utf-16-le"), "--encoding"),
        ("user,item\n1,Чёрный чай\n2,Варенье\n".encode("cp1251"), "--encoding"),
        ("<html><table>", "HTML"),
    ],
)
def test_a_file_that_cant_be_read_for_certain_is_refused(feedback, content, message):
    with pytest.raises(InvalidInput, match=message):
        feedback(content)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InvalidInput, match=r"gone\.csv.*No such file"):
        read_feedback(tmp_path / "gone.csv", ReadOptions(), None)


def test_the_limit_on_size_counts_unpacked_bytes(feedback, monkeypatch):
    for module in (grid, formats):
        monkeypatch.setattr(module, "MAX_FILE_BYTES", 1000)
    with pytest.raises(InvalidInput, match="once unpacked"):
        feedback(gzip.compress((CLEAN * 100).encode()))


def test_flags_settle_what_the_file_leaves_open(feedback):
    russian = "Оценка~Кто~Что\n4~Иван~чай\n".encode("cp1251")
    columns = {"user": "кто", "item": "Что", "rating": "1"}
    assert taken(feedback(russian, encoding="cp1251", separator="~", columns=columns)) == [("Иван", "чай", 4, None)]
    assert feedback("ann,tea\nbob,jam\n", header=False).rows["user"].to_list() == ["ann", "bob"]
    assert taken(feedback("1,2,3\n", columns={"user": "2", "item": "1"})) == [("2", "1", 3, None)]
    ignoring = feedback(CLEAN, columns={"time": ""})
    assert ignoring.rows["time"].count() == 0
    assert "Ignored column 'time'" in ignoring.notes


def test_parquet(feedback):
    file = io.BytesIO()
    time = pl.Series([datetime(2023, 11, 14, 22, 13, 20, tzinfo=UTC)]).dt.convert_time_zone("Asia/Tokyo")
    columns = {"user": [7.0], "item": [2**60 + 1], "rating": pl.Series([4.1], dtype=pl.Float32), "time": time}
    pl.DataFrame(columns | {"more": [[1]]}).write_parquet(file)
    assert taken(feedback(file.getvalue())) == [("7", str(2**60 + 1), 4.1, 1700000000)]


def test_spreadsheets(feedback, workbook):
    when = datetime.fromisoformat("2023-11-14 22:13:20")
    rows = [[], ["Ratings"], ["user", "item", "rating", "time"], [7.0, "007", 4.5, when], [" bob ", 12, "3,5"]]
    expected = [("7", "007", 4.5, 1700000000), ("bob", "12", 3.5, None)]
    assert taken(feedback(workbook(Notes=[["Read me"]], Data=rows))) == expected
    two = workbook(May=[*rows, ["ann", 1, "good"]], June=rows)
    assert taken(feedback(two, sheet="june")) == expected
    with pytest.raises(InvalidInput, match=r"'May', 'June'.*--sheet"):
        feedback(two)
    with pytest.raises(InvalidInput, match="row 6, column 'rating': 'good'"):
        feedback(two, sheet="1")
    with pytest.raises(InvalidInput, match="nearly all empty"):
        feedback(workbook(Far={0: ["user", "item"], 1_000_000: [None] * 200 + ["x"]}))


@pytest.mark.parametrize(
    ("line", "cells"),
    [
        ('1,5" disk,3', ("1", '5" disk', "3")),
        ('1,"Great" and "Good",3', ("1", '"Great" and "Good"', "3")),
        (r'1,"say \"hi\"",3', ("1", 'say "hi"', "3")),
        (r'1,"C:\",3', ("1", "C:\\", "3")),
    ],
)
def test_stray_quotes_are_kept(line, cells):
    assert read_delimited(line, ",", FEEDBACK).cells.rows() == [cells]


AWKWARD = st.text(st.sampled_from("'=+-@\t\r\n \",;|:\\.0aé\0") | st.characters(codec="utf-8"), min_size=1, max_size=6)
IDS = (AWKWARD | st.sampled_from(["NULL", "Total", "user", "1.0", "1E+10"])).filter(lambda text: text not in "..")


@settings(max_examples=40)
@given(st.lists(st.tuples(AWKWARD, AWKWARD), min_size=1, max_size=5), st.sampled_from(",;\t"), st.sampled_from("\r\n"))
def test_cells_agree_with_the_standard_librarys_writer(rows, separator, line_end):
    rows = [tuple(cell.replace("'", "x") for cell in row) for row in rows]
    file = io.StringIO()
    csv.writer(file, delimiter=separator, lineterminator=line_end, quoting=csv.QUOTE_ALL).writerows(rows)
    assert read_delimited(file.getvalue(), separator, FEEDBACK).cells.rows() == rows


@st.composite
def stored_feedback(draw):
    row = {"user": draw(IDS), "item": draw(IDS), "time": draw(st.none() | st.integers(-(10**16), 10**17))}
    row |= {name: draw(st.none() | IDS) for name in ("id", "topic", "list_id")}
    if draw(st.booleans()):
        return row | {"rating": draw(st.just(0.0) | st.floats(0, 10))}
    return row | {"event": draw(st.sampled_from(["view", "+1", "null"])), "value": draw(st.none() | st.floats(0, 1e15))}


@settings(max_examples=50)
@given(st.lists(stored_feedback(), max_size=4), st.sampled_from(["always", "non_numeric"]))
def test_an_export_is_read_back_exactly(feedback, rows, quoting):
    stored = pl.DataFrame(rows, schema=SCHEMA)
    times = pl.Series([None if time is None else format_time(time) for time in stored["time"]], dtype=pl.String)
    text = stored.with_columns(guard_formula(pl.col(pl.String)), time=times).write_csv(quote_style=quoting)
    assert feedback(text, "0..10").rows.rows() == stored.rows()


def test_valid_utf_8_is_never_taken_for_another_encoding(feedback):
    assert feedback("user,item\n0,\x91\n").rows["item"].to_list() == ["\x91"]


def test_formulas_are_guarded():
    cells = pl.Series(["=1+1", "'=1", "@a", "'a", "a=b"]).to_frame().select(guard_formula(pl.all())).to_series()
    assert cells.to_list() == ["'=1+1", "''=1", "'@a", "'a", "a=b"]


PIECES = [
    *',,,;\t\n\n\r" {}[]:.-\\é',
    "::",
    "user",
    "id",
    "item",
    "rating",
    "event",
    "time",
    "1",
    "0",
    "1e999",
    "2/3/24",
]


@settings(max_examples=60)
@given(st.sampled_from(list(SAVED_AS.values())), st.integers(0, 90), st.lists(st.sampled_from(PIECES), max_size=6))
def test_a_damaged_file_is_refused_or_gives_valid_rows(saved, content, at, pieces):
    content = content.encode() if isinstance(content, str) else content
    path = saved(content[:at] + "".join(pieces).encode() + content[at + 2 :])
    with suppress(InvalidInput):
        assert all(item.id for item in read_items(path, ReadOptions()).rows)
    with suppress(InvalidInput):
        for row in read_feedback(path, ReadOptions(), None).rows.to_dicts():
            assert FeedbackInput(**row | {"time": row["time"] and format_time(row["time"])}).user == row["user"]
