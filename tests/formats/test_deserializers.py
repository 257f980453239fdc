import math
import struct

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kcli.common.errors import ConfigError
from kcli.formats.formatters.deserializers import deserializer_for
from kcli.formats.formatters.numbers import double_text, float_text
from kcli.formats.options import Options

PACKAGE = "org.apache.kafka.common.serialization."
seeded = settings(derandomize=True, database=None, deadline=None)


def show(kind, data, **properties):
    named = {f"value.deserializer.{name}": text for name, text in properties.items()}
    options = Options({"value.deserializer": f"{PACKAGE}{kind}Deserializer"} | named)
    deserialize = deserializer_for("value", options)
    assert options.warnings() == []
    return deserialize(data)


def as_float(number):
    return struct.unpack(">f", struct.pack(">f", number))[0]


@pytest.mark.parametrize(
    "text",
    [
        *("0.0", "-0.0", "1.0", "100.0", "-2.5", "0.001", "0.00123", "9.99E-4", "9999999.0"),
        *("1.0E7", "1.2345678E7", "1.0E21", "NaN", "Infinity", "-Infinity"),
    ],
)
def test_both_widths_print_as_in_java(text):
    assert double_text(float(text)) == float_text(as_float(float(text))) == text


def test_the_extremes_are_those_of_the_java_documentation():
    assert double_text(5e-324) == "4.9E-324"
    assert double_text(1.7976931348623157e308) == "1.7976931348623157E308"
    assert show("Float", bytes.fromhex("00000001")) == b"1.4E-45"
    assert show("Float", bytes.fromhex("7f7fffff")) == b"3.4028235E38"


@seeded
@given(st.floats(allow_nan=False), st.floats(allow_nan=False, width=32))
def test_a_printed_number_reads_back(double, single):
    assert float(double_text(double)) == double
    assert as_float(float(float_text(single))) == single
    assert math.copysign(1, float(double_text(double))) == math.copysign(1, double)


@pytest.mark.parametrize(
    ("kind", "data", "text"),
    [
        ("Short", b"\xff\xfe", b"-2"),
        ("Integer", b"\0\0\1\0", b"256"),
        ("Long", b"\x80" + bytes(7), b"-9223372036854775808"),
        ("Boolean", b"\1", b"true"),
        ("Boolean", b"\0", b"false"),
        ("Bytes", b"a \\~\x7f\xe9", rb"a \x5C~\x7F\xE9"),
        ("ByteArray", b"\xff\0", b"\xff\0"),
        ("ByteBuffer", b"\xff\0", b"\xff\0"),
        ("String", b"not \xff UTF-8", b"not \xff UTF-8"),
        ("UUID", b"FD7AF248-CE5C-46A5-93D7-1C0C9005B99D", b"fd7af248-ce5c-46a5-93d7-1c0c9005b99d"),
    ],
)
def test_stock_deserializers(kind, data, text):
    assert show(kind, data) == text


@pytest.mark.parametrize("kind", ["Short", "Integer", "Long", "Double", "Boolean", "UUID", "Void"])
def test_bytes_of_another_type_are_refused(kind):
    with pytest.raises(ValueError, match=f"{kind}Deserializer"):
        show(kind, b"abc")


def test_strings_in_other_encodings():
    assert show("String", b"\xe9", encoding="ISO-8859-1") == "é".encode()
    assert show("String", b"\0\xe9", **{"deserializer.encoding": "UTF-16"}) == "é".encode()
    for name in ("klingon", "hex"):
        with pytest.raises(ConfigError, match=name):
            show("String", b"", encoding=name)


@pytest.mark.parametrize("encoding", ["UTF-16", "UTF-32"])
def test_the_byte_order_is_big_endian_unless_marked(encoding):
    for text, order in (("é", "BE"), ("\ufeffé", "BE"), ("\ufeffé", "LE")):
        assert show("String", text.encode(encoding + order), encoding=encoding) == "é".encode()


def test_lists():
    def show_list(item, data):
        return show("List", data, **{"default.list.value.serde.inner": f"{PACKAGE}Serdes${item}"})

    assert show_list("ShortSerde", struct.pack(">biiihh", 0, 1, 1, 3, 7, 9)) == b"[7, null, 9]"
    assert show_list("StringSerde", struct.pack(">bii2si", 1, 2, 2, b"ab", -1)) == b"[ab, null]"
    with pytest.raises(ValueError, match="cut short"):
        show_list("StringSerde", struct.pack(">bi", 1, 2**31 - 1))
    with pytest.raises(ConfigError, match="type of its items"):
        show("List", b"")
