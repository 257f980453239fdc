import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kcli.common import text
from kcli.common.errors import ConfigError
from kcli.config.properties import format_properties, parse_properties, read_properties
from tests.support.tools import require, run


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("a=1\nb:2\nc 3\nd\t= \f4\ne", {"a": "1", "b": "2", "c": "3", "d": "4", "e": ""}),
        ("  # no\n! no\n\na=b # yes ", {"a": "b # yes "}),
        ("a==b\nc = :d", {"a": "=b", "c": ":d"}),
        ("a=1,\\\n    2,\\\r\n\t#3", {"a": "1,2,#3"}),
        ("a=1\\\\\nb=2\\", {"a": "1\\", "b": "2"}),
        ("# no \\\na=1", {"a": "1"}),
        ("a=1\\\n\nb=2", {"a": "1", "b": "2"}),
        (r"a\ b\=c=\ \t\n\q\u00e9\ud83d\ude00", {"a b=c": " \t\nqé\U0001f600"}),
        ("a=1\ra=2", {"a": "2"}),
        ("a=1\u2028b\x0b", {"a": "1\u2028b\x0b"}),
    ],
)
def test_syntax(source, expected):
    assert parse_properties(source) == expected


@settings(derandomize=True, database=None, deadline=None)
@given(st.dictionaries(st.text(), st.text()))
def test_what_is_formatted_parses_back(properties):
    assert parse_properties(format_properties(properties)) == properties


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("mark", "encoding"),
    [("", "latin-1"), ("", "utf-8")]
    + [("\ufeff", name) for name in ("utf-8", "utf-16-le", "utf-16-be")],
)
def test_how_a_file_was_saved_changes_nothing(tmp_path, mark, encoding, newline):
    path = tmp_path / "a.properties"
    path.write_bytes(f"{mark}a=é{newline}b=1\\{newline} 2{newline}".encode(encoding))
    assert read_properties(path) == {"a": "é", "b": "12"}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "No such file"),
        (b"a=1\nlog.dirs=C:\\users", r"line 2: \\u must"),
        (b"\xff\xfea\x00b", "not valid UTF-16"),
        (b"PK\x03\x04\x00\x00", "not a text file"),
        ("a=é".encode("utf-16-le"), "not a text file"),
        ("a=é".encode("utf-32"), "not a text file"),
        (b"a" * 101, "larger than"),
    ],
)
def test_a_bad_file_is_named_with_the_cause(tmp_path, monkeypatch, content, cause):
    monkeypatch.setattr(text, "MAX_FILE_BYTES", 100)
    path = tmp_path / "bad.properties"
    if content:
        path.write_bytes(content)
    with pytest.raises(ConfigError, match=f"bad.properties.*{cause}"):
        read_properties(path)


JAVA_READER = """
import java.util.*;

public class Read {
    static String hex(Object text) { return HexFormat.of().formatHex(text.toString().getBytes()); }

    public static void main(String[] arguments) throws Exception {
        for (var lines = new Scanner(System.in); lines.hasNextLine(); System.out.println()) {
            var properties = new Properties();
            var source = HexFormat.of().parseHex(lines.nextLine());
            properties.load(new java.io.ByteArrayInputStream(source));
            properties.forEach((key, value) -> System.out.print(hex(key) + "=" + hex(value) + " "));
        }
    }
}
"""


@pytest.mark.slow
def test_random_text_reads_as_it_does_in_java(tmp_path):
    require("java", "javac")
    chance = random.Random(1)
    pieces = [*"abtn=: \t\f#!\\\\\n\n\r", "\r\n", "\\\n", r"\u0041"]
    sources = ["".join(chance.choices(pieces, k=chance.randrange(16))) + "\nz" for _ in range(5000)]
    (tmp_path / "Read.java").write_text(JAVA_READER)
    lines = "".join(f"{source.encode().hex()}\n" for source in sources)
    answers = run("java", tmp_path / "Read.java", input=lines).stdout.splitlines()
    for source, answer in zip(sources, answers, strict=True):
        ours = {
            f"{k.encode().hex()}={v.encode().hex()}" for k, v in parse_properties(source).items()
        }
        assert ours == set(answer.split()), source
