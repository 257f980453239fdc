"""Encodings, layouts and spreadsheet habits, in each kind of file that a tool reads."""

import json

import pytest

from kcli.common.errors import ConfigError
from kcli.common.text import read_text
from kcli.formats.options import Options
from kcli.formats.partition_files import read_plan
from kcli.formats.readers.json_input import JsonReader
from kcli.formats.readers.lines import BadLineError, LineReader
from kcli.formats.reset_file import parse_reset_file
from tests.formats.test_inputs import read, read_csv, read_json

ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "cp1252")
TEXT = "Zoë: “5 €”"

pytestmark = pytest.mark.filterwarnings("ignore:The input is not UTF-8")


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_a_file_reads_the_same_in_each_encoding(tmp_path, encoding):
    text = "plain\n" * 50_000 + TEXT
    (tmp_path / "file").write_text(text, encoding)
    assert read_text(tmp_path / "file") == text


@pytest.mark.parametrize("size", [1, 7, 1000])
@pytest.mark.parametrize("encoding", ENCODINGS)
def test_and_so_does_a_stream(tmp_path, encoding, size):
    rows = read_csv(f"id,name\n1,plain\n2,{TEXT}\n".encode(encoding), size)
    assert rows[1] == (b"2", {"id": "2", "name": TEXT})
    (schema := tmp_path / "schema").write_text('"string"')
    reader = LineReader(Options({"value.schema": str(schema)}))
    [(_, value)] = read(reader, f"{TEXT}\n".encode(encoding), size)
    assert value[1:] == TEXT.encode()


def test_a_stray_byte_does_not_garble_the_text_before_it(tmp_path):
    data = "id,name\n1,Zoë\n".encode() + "2,Zoë\n".encode("cp1252")
    with pytest.raises(BadLineError, match="Line 3 is not valid UTF-8"):
        read_csv(data)
    (tmp_path / "file").write_bytes(data)
    with pytest.raises(ConfigError, match="line 3 is not valid UTF-8"):
        read_text(tmp_path / "file")


@pytest.mark.parametrize(
    "text",
    [
        '{"key": "a",\n "value": "}"}\n{"key": "b", "value": null}',
        '{"key": "a", "value": "}"}{"key": "b", "value": null}',
        '  [ // Two\n  {"key": "a", "value": "}",},\n  {"key": "b", "value": null},\n  ]',
        '/* Not\n{"value": 1}\n*/\n{"key": "a", "value": "}"},\n{"key": "b", "value": null}',
    ],
)
@pytest.mark.parametrize("size", [1, 1000])
def test_json_in_any_layout(text, size):
    assert read_json(text.encode(), size) == [(b"a", b"}"), (b"b", None)]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"value": {"a": 1, "a": 2}}', 'has "a" more than once'),
        ('[{"value": 1},\n{"value": 2}', "not JSON"),
        ('{"value": 1} {"value": 2} and more', "Line 1: it is not JSON"),
        (
            '\n{\n "value": 1\n "key": 2\n}',
            "Line 4: .* 2 of line 4, in what began on line 2",
        ),
        ('[{"value": 1},\n{"key": 2}]', 'record 2 .* "value" is missing'),
    ],
)
def test_a_bad_document_sends_none_of_its_records(text, cause):
    with pytest.raises(BadLineError, match=cause):
        next(JsonReader(Options({})).read([text.encode() + b"\n"], 1000))


def test_a_cut_line_is_reported_before_the_stream_ends():
    def blocks():
        yield b'{"value": 1\n{"value": 2}\n'
        pytest.fail("It read on.")

    with pytest.raises(BadLineError, match="began on line 1"):
        next(JsonReader(Options({})).read(blocks(), 1000))


@pytest.mark.parametrize("count", [1, 3000])
def test_a_document_is_sent_when_it_ends_and_not_when_the_stream_does(count):
    data = json.dumps([{"value": "v"}] * count, indent=2).encode() + b"\n// More to come.\n"

    def blocks():
        yield from (data[at : at + 4096] for at in range(0, len(data), 4096))
        pytest.fail("It read on.")

    assert len(next(JsonReader(Options({})).read(blocks(), 1000)).values) == count


@pytest.mark.parametrize(
    "text",
    [
        "Before the release,,,\n\ng,t,0,5\ng,t,1,7\n",
        "g,t,0,5\n g ,t,1,7\n",
        "group,topic,partition,offset\ng,t,0,5\ng,t,1,7\nTotal,,1,12\n",
    ],
)
def test_a_reset_file_from_a_spreadsheet(text):
    assert parse_reset_file(text, "file") == {"g": {("t", 0): 5, ("t", 1): 7}}


def test_a_reset_file_keeps_odd_names():
    assert parse_reset_file('"g ",t,0,5\n', "file") == {"g ": {("t", 0): 5}}
    assert parse_reset_file("t,0,5\nTotal,0,6\n", "file") == {None: {("t", 0): 5, ("Total", 0): 6}}


def test_any_log_dir_in_any_case(tmp_path):
    entry = {"topic": "t", "partition": 0, "replicas": [1, 2], "log_dirs": ["ANY", "/Any"]}
    (tmp_path / "plan").write_text(json.dumps({"partitions": [entry]}))
    assert read_plan(str(tmp_path / "plan"))["t", 0].log_dirs == ["any", "/Any"]
