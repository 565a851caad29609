import pytest

from recsys.errors import InvalidInput
from recsys_service.fields import format_time

ONE_TIME = (
    "1706709900|1706709900.0|1706709900000|1706709900000000|1706709900000000000|1,706,709,900|1.7067099E9|"
    "2024-01-31T14:05:00Z|2024-01-31 14:05:00|2024-01-31t14:05z|2024-01-31T19:35:00+05:30|"
    "2024-01-31 09:05:00-05|2024-01-31 15:05:00 +0100|2024-01-31 14:05:00 UTC|20240131T140500Z|"
    "20240131140500|31/01/2024 14:05|1/31/2024 2:05 PM|31.01.2024, 14:05|2024/1/31 14:05|1/31/24 14:05|"
    "Wed, 31 Jan 2024 14:05:00 GMT|Wed Jan 31 06:05:00 PST 2024|January 31st, 2024 at 2:05 p.m.|"
    "31-JAN-24 14:05|Wed Jan 31 2024 15:05:00 GMT+0100 (Central European Time)|45322,586805556"
)


def with_column(name, cells):
    return f"user;item;{name}\n" + "".join(f"ann;i{index};{cell}\n" for index, cell in enumerate(cells))


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        *[(cell, "2024-01-31T14:05:00Z") for cell in ONE_TIME.split("|")],
        ("2024-01-31 12:05 AM", "2024-01-31T00:05:00Z"),
        ("2024-01-31 14:05:00.25+00:00", "2024-01-31T14:05:00.250000Z"),
        ("1706709900.123456", "2024-01-31T14:05:00.123456Z"),
        ("20240131", "2024-01-31T00:00:00Z"),
        ("2000", "1970-01-01T00:33:20Z"),
    ],
)
def test_spellings_of_a_time(feedback, cell, expected):
    time, missing = feedback(with_column("time", [cell, "n/a"])).rows["time"]
    assert (format_time(time), missing) == (expected, None)


@pytest.mark.parametrize(
    ("cells", "options", "first"),
    [
        (["01/02/2024", "13/02/2024"], {}, "2024-02-01T00:00:00Z"),
        (["01/02/2024", "02/13/2024"], {}, "2024-01-02T00:00:00Z"),
        (["01/02/2024"], {"dates": "month-first"}, "2024-01-02T00:00:00Z"),
        (["2024-07-01 12:00:00"], {"timezone": "Europe/Paris"}, "2024-07-01T10:00:00Z"),
        (["1 Jan 2024 12:00"], {"timezone": "Europe/Paris"}, "2024-01-01T11:00:00Z"),
        (["2024-07-01T12:00:00Z"], {"timezone": "Europe/Paris"}, "2024-07-01T12:00:00Z"),
        (["1706709900", "1706709900000"], {}, "2024-01-31T14:05:00Z"),
    ],
)
def test_times_that_depend_on_other_rows_or_on_flags(feedback, cells, options, first):
    assert format_time(feedback(with_column("time", cells), **options).rows["time"][0]) == first


def test_a_date_and_a_time_of_day_in_two_columns(feedback):
    [time] = feedback("user,item,date,time\nann,tea,31/01/2024,14:05\n").rows["time"]
    assert format_time(time) == "2024-01-31T14:05:00Z"


@pytest.mark.parametrize(
    ("cells", "options", "values"),
    [
        (["1,234.5", "1,234"], {}, [1234.5, 1234]),
        (["1.234,5", "1.234"], {}, [1234.5, 1234]),
        (["1\xa0234,5", "1'234,5", "0,125"], {}, [1234.5, 1234.5, 0.125]),
        (["1.234"], {"decimal": "comma"}, [1234]),
        (["1.234"], {"decimal": "point"}, [1.234]),
        (["\uff14.5", "1e3", "NULL"], {}, [4.5, 1000, None]),
    ],
)
def test_spellings_of_a_number(feedback, cells, options, values):
    assert feedback(with_column("value", cells), **options).rows["value"].to_list() == values


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (with_column("time", ["01/01/2024", "01/02/2024"]), {}, "line 3, column 'time': '01/02/2024'.*--dates"),
        (with_column("time", ["24-01-31"]), {}, "--dates"),
        (with_column("time", ["13/01/2024", "14/01/2024", "01/15/2024"]), {}, "line 4.*not a time"),
        (with_column("time", ["2024-02-30"]), {}, "not a time"),
        (with_column("time", ["2024-02-03 25:00"]), {}, "not a time"),
        (with_column("time", ["2024-02-03 10:00 IST"]), {}, "not a time"),
        (with_column("time", ["14:05"]), {}, "not a time"),
        (with_column("time", ["1e30"]), {}, "not a time"),
        (with_column("time", ["2024-03-31 02:30"]), {"timezone": "Europe/Paris"}, "not a time in Europe/Paris"),
        (with_column("time", ["2024-03-31"]), {"timezone": "Paris"}, "--timezone Paris"),
        (with_column("value", ["12", "1.234"]), {}, "line 3.*--decimal"),
        (with_column("value", ["1,234"]), {}, "--decimal"),
        (with_column("value", ["-1"]), {}, "not from 0"),
        (with_column("rating", ["inf"]), {}, "not a number"),
        (with_column("rating", ["4½"]), {}, "not a number"),
        (with_column("rating", [4, ""]), {}, "line 3.*--event"),
        (with_column("rating", [4, 6]), {"scale": "1..5"}, "line 3.*'6' is outside the rating scale, 1..5"),
        (with_column("rating", [4, 0]), {"scale": "1..5"}, "--zeros"),
        (with_column("rating", [0, 0, 8]), {"scale": "0..10"}, "--zeros"),
        (with_column("rating", [4, 3, 5, 55]), {}, "'55' stands out"),
        (with_column("rating", [4, 300]), {}, "--column value=3"),
        (with_column("rating", [4, -1]), {}, "'-1' fits no usual"),
        (with_column("Note", [4, 1]), {}, "--column rating=3"),
        (with_column("event", ["rating"]), {}, "is no event"),
        (with_column("event", ["x" * 65]), {}, "longer than 64"),
        (with_column("topic", ["x" * 201]), {}, "longer than 200"),
        (with_column("id", ["order-1", "order-1"]), {}, "line 3.*--column id="),
        ("user,item\nann,tea\n", {"event": "rating"}, "--event rating"),
        ("user,item\nann,tea\n", {"columns": {"usr": "1"}}, "the fields are user, item"),
        ("user,item\nann,tea\n", {"columns": {"time": "When"}}, "names no column"),
        ("user,item,rating,value\nann,tea,4,30\n", {}, "value with no event"),
        ("user,item\nann,..\n", {}, "not an id"),
        ("user,item\nann," + "é" * 513, {}, "not an id"),
        ("user,item\nann,9.78031E+12\n", {}, "spreadsheet has rounded"),
        ("user,item\nNULL,tea\n", {}, "missing id"),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_wrong_or_ambiguous_cells_are_named(feedback, content, options, message):
    with pytest.raises(InvalidInput, match=message):
        feedback(content, **options)


@pytest.mark.parametrize(
    ("ratings", "scale"),
    [
        ([2, 4], "1..5"),
        ([2, 4.5], "0.5..5"),
        ([0, 1, 5], "0..5"),
        ([3, 8], "1..10"),
        ([0, 0, 0, 1], "0..1"),
        ([-1, 0, 0, 1], "-1..1"),
        ([-9.5, 7], "-10..10"),
        ([20, 85], "0..100"),
    ],
)
def test_the_scale_is_a_usual_one(feedback, ratings, scale):
    assert str(feedback(with_column("rating", ratings)).scale) == scale


@pytest.mark.parametrize(
    ("options", "rows", "scale"),
    [
        ({"zeros": "rating"}, [(0, None), (8, None)], "0..10"),
        ({"zeros": "skip"}, [(8, None)], "1..10"),
        ({"zeros": "unrated"}, [(None, "read"), (8, None)], "1..10"),
        ({"zeros": "unrated", "event": "Save"}, [(None, "save"), (8, None)], "1..10"),
    ],
)
def test_zeros(feedback, options, rows, scale):
    file = feedback(with_column("rating", [0, 8]), **options)
    assert (file.rows.select("rating", "event").rows(), str(file.scale)) == (rows, scale)


def test_a_row_with_a_rating_and_an_event_gives_both(feedback):
    file = feedback("user,item,rating,event,value,id\na,x,4,Purchase,2,k\na,y,,view,,m\na,z,5,rating,,n\n")
    assert file.rows.select("item", "rating", "event", "value", "id").rows() == [
        ("x", 4, None, None, "k"),
        ("x", None, "purchase", 2, "k:purchase"),
        ("y", None, "view", None, "m"),
        ("z", 5, None, None, "n"),
    ]


def test_bare_pairs_are_clicks(feedback):
    file = feedback("user,item,browser\nann,tea,lynx\n")
    assert (file.rows["event"].to_list(), file.scale) == (["click"], None)
    assert "Ignored column 'browser'" in file.notes
    assert "`click`" in file.notes[-1]


def test_ids_are_kept_but_for_a_data_frames_point_zero(feedback):
    file = feedback("user,item\nAnn,7.0\nann,12.0\n")
    assert file.rows.select("user", "item").rows() == [("Ann", "7"), ("ann", "12")]
    assert any("'Ann' and 'ann'" in note for note in file.notes)
    assert feedback("user,item\na,7.0\na,7.1\n").rows["item"].to_list() == ["7.0", "7.1"]


def test_a_line_for_each_user_is_told_from_a_table(feedback):
    assert feedback("2 10 5\n0\n1 7\n").rows.select("user", "item").rows() == [("0", "10"), ("0", "5"), ("2", "7")]
    assert feedback("2 10 5\n2 11 4\n").rows["rating"].to_list() == [5, 4]
