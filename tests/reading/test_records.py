import io
import json
from datetime import UTC, date, datetime

import polars as pl
import pytest

from recsys.errors import InvalidInput
from recsys_service.reading.options import ReadOptions
from recsys_service.reading.records import read_items, read_users


@pytest.fixture
def records(saved):
    def read(content, reader=read_items, **options):
        return [row.model_dump(exclude_unset=True) for row in reader(saved(content), ReadOptions(**options)).rows]

    return read


def test_items_from_a_table(records):
    assert records(
        "movieId,Title,genres,Author,Price,shelf,In stock,released,hidden\n"
        '007,"Tea, Please",Drama|Comedy,"Doe, J.; Roe, R.","1,234.50",012,TRUE,1995,no\n'
        "8,,(no genres listed),,n/a,13,false,,\n"
    ) == [
        {
            "id": "007",
            "title": "Tea, Please",
            "tags": ["Drama", "Comedy"],
            "authors": ["Doe, J.", "Roe, R."],
            "published": datetime(1995, 1, 1, tzinfo=UTC),
            "hidden": False,
            "attributes": {"price": 1234.5, "shelf": "012", "in stock": True},
        },
        {"id": "8", "attributes": {"shelf": "13", "in stock": False}},
    ]


@pytest.mark.parametrize("cell", ["a|b", "a; b", '"a, b"', "\"['a', 'b']\"", '"[""a"", ""b""]"'])
def test_spellings_of_a_list(records, cell):
    assert records(f"id,tags\n1,{cell}\n") == [{"id": "1", "tags": ["a", "b"]}]


def test_flags_for_lists_and_columns(records):
    content = 'id,tags,keywords,cost,x\n1,"a, b/c",d,3,4\n'
    assert records(content, list_separator="/", columns={"cost": "", "stock": "x"}) == [
        {"id": "1", "tags": ["a, b", "c", "d"], "attributes": {"stock": 4}}
    ]


def test_json_keeps_its_types(records):
    item = {"id": "1", "tags": ["a, b"], "identifiers": {"doi": "10.1/x"}, "attributes": {"size": "12", "at": [1, 2]}}
    [read] = records(json.dumps(item | {"box": {"depth": 3.5}, "title": None}))
    assert read == item | {"attributes": item["attributes"] | {"box.depth": 3.5}}


def test_parquet_keeps_its_types(records):
    file = io.BytesIO()
    pl.DataFrame({"id": [7.0], "tags": [["a", "b"]], "stock": [3], "seen": [date(2024, 1, 2)]}).write_parquet(file)
    assert records(file.getvalue()) == [
        {"id": "7", "tags": ["a", "b"], "attributes": {"stock": 3, "seen": "2024-01-02"}}
    ]


def test_numbers_typed_as_text_in_a_spreadsheet(records, workbook):
    book = workbook(Users=[["User ID", "income", "height"], ["a", "52.000,5", 1.825], ["b", "61.000", 1.7]])
    expected = [{"income": 52000.5, "height": 1.825}, {"income": 61000, "height": 1.7}]
    for decimal in (None, "comma"):
        assert [user["attributes"] for user in records(book, read_users, decimal=decimal)] == expected


def test_what_is_doubtful_is_noted(saved):
    notes = "\n".join(read_items(saved("id,price\n1,2\n2,3\n1,ask us\n"), ReadOptions()).notes)
    assert "'ask us' at line 4" in notes
    assert "repeat an id" in notes


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id,title\n1,a\n,b\n", "line 3, column 'id'"),
        ("id,title\n1,Tea, Please\n", "line 2.*put quotes around"),
        ("id,hidden\n1,maybe\n", "'maybe' is not true or false"),
        ("id,size,Size\n1,2,3\n", "two columns are named 'size'"),
        ("id,attributes\n1,red\n", "not an object"),
        pytest.param("id,title\n1," + "x" * 10_001, "line 2, column 'title'.*10000", id="long"),
        ('{"id": 1}\n{"id": 2, "cast": [{"name": "x"}]}', "line 2, column 'cast'.*--column 2="),
        ("1,2,3\n", "--column id=POSITION"),
    ],
)
def test_wrong_cells_are_named(records, content, message):
    with pytest.raises(InvalidInput, match=message):
        records(content)


def test_the_layouts_of_movielens(records):
    flags = "|".join("1" if index in (1, 18) else "0" for index in range(19))
    assert records(f"9|Café (1990)|02-Mar-1990||http://example.org/9|{flags}\n".encode("latin-1")) == [
        {
            "id": "9",
            "title": "Café (1990)",
            "published": datetime(1990, 3, 2, tzinfo=UTC),
            "url": "http://example.org/9",
            "tags": ["Action", "Western"],
        }
    ]
    assert records('09::"Tea" Time: II, The::A|B\n') == [
        {"id": "09", "title": '"Tea" Time: II, The', "tags": ["A", "B"]}
    ]
    user = {"id": "9", "attributes": {"age": 25, "gender": "F", "occupation": "artist", "zip": "12345"}}
    assert records("9|25|F|artist|12345\n", read_users) == records("9::F::25::2::12345\n", read_users) == [user]


def test_a_title_that_is_also_a_headers_name_stays_data(records):
    titles = ["Game", "Bell, Book, Candle", "Tea", "Jam"]
    content = "".join(f"{number}::{title}::Drama\n" for number, title in enumerate(titles))
    assert [item["title"] for item in records(content)] == titles


def test_a_list_that_another_file_would_split_otherwise_is_noted(saved):
    def notes(cells, **options):
        return "\n".join(read_items(saved(f"id,groups\n1,Toys|Games\n2,{cells}"), ReadOptions(**options)).notes)

    assert "'Home, Garden' at line 3" in notes('"Home, Garden"')
    assert "--list-separator" not in notes('"Home, Garden"', list_separator="|") + notes('"Home, Garden|Toys"')
