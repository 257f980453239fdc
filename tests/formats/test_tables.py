"""Where a CSV file's table begins, and which of its rows are data."""

import json

import pytest

from kcli.formats.options import Options
from kcli.formats.readers.csv_input import CsvReader
from kcli.formats.readers.lines import BadLineError

ROWS = [{"id": "1", "price": "2,5"}, {"id": "2", "price": "3"}]


def read(text, columns=None, size=1000, **properties):
    data = text.encode()
    options = Options({name.replace("_", "."): value for name, value in properties.items()})
    blocks = [data[at : at + size] for at in range(0, len(data), size)]
    parts = CsvReader(options, None, columns).read(blocks, 1000)
    return [json.loads(value) for part in parts for value in part.values]


@pytest.mark.parametrize("size", [1, 1000])
@pytest.mark.parametrize("title", ["Prices\n", "Prices;\n;\n", '"Prices; all"\n\n'])
def test_a_title_is_not_the_header(title, size):
    with pytest.warns(UserWarning, match="title above it is left out: .*Prices"):
        assert read(f"{title}id;price\n1;2,5\n2;3\n", size=size) == ROWS


@pytest.mark.parametrize("title", ["Prices, spring\n", "Prices\nSpring 2030\n\n"])
def test_a_title_may_have_a_comma_or_several_lines(title):
    with pytest.warns(UserWarning, match="title"):
        assert read(f"{title}id;price\n1;2,5\n2;3\n") == ROWS


@pytest.mark.parametrize(
    "text",
    [
        "1,Ada\n2,Bob\n",
        "1;2,5\n2;3\n",
        "Ada,ada@example.com\nBob,bob@example.com\n",
        "A-17,Ada\nA-5,Bob\n",
        "Ada,Leeds\nBob,Leeds\n",
        "Ada,2030-01-31\n",
        "7\n8\n",
        "Ada,2001,2002\nBob,1999,2005\n",
        "nail,1999,2050\nbolt,25,30\n",
    ],
)
def test_a_first_row_like_the_others_is_not_taken_for_a_header(text):
    with pytest.raises(BadLineError, match="Line 1 looks like data") as caught:
        read(text)
    assert "--columns" in caught.value.hint


@pytest.mark.parametrize(
    "text",
    [
        "ada,leeds\nbob,york\n",
        "Ada,Leeds\nBob,York\n",
        "ada\nbob\n",
        "ada,leeds\n",
        "Ada,UK\nBob,France\n",
        "Ada,NULL\nBob,York\n",
        "Ada,Main St 4\nBob,High Rd 7\n",
        "ada,admin_user\nbob,read_only\n",
        "Suriname,Paramaribo\nPeru,Lima\n",
    ],
)
def test_a_header_that_may_be_data_is_not_taken_in_silence(text):
    with pytest.warns(UserWarning, match="Line 1 is taken for the header: .*--columns"):
        assert len(read(text)) == text.count("\n") - 1


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "text",
    [
        "Name,City\nAda,Leeds\n",
        "who,city\nAda,Leeds\n",
        "WHO,CITY\nAda,Leeds\n",
        "Who,Age\nAda,36\n",
        "Who,Street\nAda,Main St 4\n",
        "user_group,role\nstaff,admin\n",
    ],
)
def test_a_header_that_shows_what_it_is_needs_no_warning(text):
    assert len(read(text)) == 1


def test_columns_name_the_fields():
    assert read("1;2,5\n2;3\n", "id,price") == ROWS
    assert read("id;price\n1;2,5\n2;3\n", "id, price") == ROWS
    assert read("Made;today\nNo.;Note;EUR\n1;a;2,5\n2;b;3\n", "id,,price", skip_lines="2") == ROWS
    assert read("10,20\n1,2\n", "10,20") == [{"10": "1", "20": "2"}]


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("name,city\nAda,Leeds\n", [["Ada", "Leeds"]]),
        ("line1,q1\nHigh St 4,5\n", [["High St 4", "5"]]),
        ("id,name\n", []),
        ("country,2029,2030\nfr,1.5,2500\n", [["fr", "1.5", "2500"]]),
        ("id,type\n1,type\n", [["1", "type"]]),
        ("note\na\nb;c\nd\ne\n", [["a"], ["b;c"], ["d"], ["e"]]),
        ("id;\n1;\n2;\n", [["1"], ["2"]]),
        ("firm,n\nTotal,5\nShell,6\n", [["Total", "5"], ["Shell", "6"]]),
        ("who,age\nAda,unknown\nBob,4\nCy,5\n", [["Ada", "unknown"], ["Bob", "4"], ["Cy", "5"]]),
        ('size,n\n5" nail,2\n', [['5" nail', "2"]]),
    ],
)
def test_data_that_only_resembles_something_else_is_sent(text, rows):
    assert [list(row.values()) for row in read(text)] == rows


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("id,n\n1,2\n2,3\nTotal,5\n", "Line 4 looks like a row of totals"),
        ("who,n\n,kg\nAda,2\nBob,3\n", "with names or units"),
        ("who,a,b\n,$,-\nZoë,2,1\nBob,3,1\n", "with names or units"),
        ("Key,Value\nid,n\n1,2\n2,3\n", "with names or units"),
        ("Made,today\nid,a,b\n1,2,3\n", r"skip\.lines"),
        ("note\na;b\n", "may be a title"),
        ("note\nyes; soon\nno; never\n", "may be a title"),
        ("Orders\nid\n1\n2\n", "with names or units"),
    ],
)
def test_rows_that_may_not_be_data_are_named(text, cause):
    with pytest.raises(BadLineError, match=cause):
        read(text)


@pytest.mark.parametrize(
    "first", [b"id,name\n1,a\n", b"name\na\n", "id,name\n1,é\n".encode("utf-16")]
)
def test_the_first_row_is_sent_before_more_arrives(first):
    def blocks():
        yield first
        pytest.fail("It waited for a second row.")

    assert len(next(CsvReader(Options({}), None).read(blocks(), 1000)).values) == 1


def test_a_table_that_arrives_after_its_titles_is_not_sent_as_one_column():
    with pytest.raises(BadLineError, match="Line 3: the first line may be a title"):
        read("Prices\nSpring\nid;price\n1;2\n", size=1)


def test_one_narrow_row_above_a_blank_line_is_a_title_but_a_table_is_not():
    with pytest.warns(UserWarning, match="header is on line 4"):
        assert read("Prices\nMay, all\n\na,b,c\n1,2,3\n") == [{"a": "1", "b": "2", "c": "3"}]
    with pytest.raises(BadLineError, match="Line 4: it has 3 cells"):
        read("who,city\nAda,Leeds\n\na,b,c\n1,2,3\n")
