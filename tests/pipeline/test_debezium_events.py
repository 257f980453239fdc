"""How one of Debezium's events is read. Spark does not start."""

import json

import pytest

import tests.pipeline.support  # noqa: F401

from pyspark.sql import types  # isort: skip

from kcli.pipeline.errors import PipelineError
from kcli.pipeline.sources.debezium import EventReader, described_columns

KEY = b'{"id":1}'
MONEY, WHOLE = types.DecimalType(10, 2), types.DecimalType(10, 0)
TEXT, MOMENT = types.StringType(), types.TimestampNTZType()


def named(name, kind="int64", **parameters):
    return {"type": kind, "name": f"io.debezium.{name}", "parameters": parameters}


def event(value, field=None, op="c"):
    payload = {"op": op, "after": {"x": value}, "source": {"lsn": 7}}
    row = {"field": "after", "type": "struct", "fields": [{"field": "x", **(field or {})}]}
    whole = {"schema": {"type": "struct", "fields": [row]}, "payload": payload}
    return json.dumps(whole if field else payload).encode()


def read(kind, value, key=KEY):
    return EventReader({"x": ("x", kind)}).read(key, value, None, None)


@pytest.mark.parametrize(
    ("value", "field", "kind", "wanted"),
    [
        ("+x4=", None, MONEY, "-12.50"),
        ("1234", None, MONEY, "-26588.24"),
        ("12.5", None, MONEY, "12.50"),
        (12.5, None, MONEY, "12.50"),
        ("+x4=", named("Decimal", "bytes", scale="1"), MONEY, "-125.00"),
        ("+x4=", named("Decimal", "bytes", scale="2"), types.DoubleType(), -12.5),
        ({"scale": 4, "value": "MDk="}, None, TEXT, "1.2345"),
        (-165, None, types.DateType(), "1969-07-20"),
        (-165, named("Date", "int32"), TEXT, "1969-07-20"),
        (1893553445678901, None, MOMENT, "2030-01-02T03:04:05.678901"),
        (1500, named("Timestamp"), MOMENT, "1970-01-01T00:00:01.500000"),
        (-1500, named("MicroTimestamp"), MOMENT, "1969-12-31T23:59:59.998500"),
        (1500, named("Timestamp"), types.LongType(), 1500),
        ("2030-01-02T03:00:00+02:00", None, types.TimestampType(), "2030-01-02T01:00:00Z"),
        (2**63 - 1, named("MicroTimestamp"), TEXT, "infinity"),
        (47045000001, named("MicroTime"), TEXT, "13:04:05.000001"),
        (0, named("Time", "int32"), TEXT, "00:00:00"),
        (93600500000, named("MicroDuration"), TEXT, "PT93600.5S"),
        ("oQA=", named("Bits", "bytes", length="10"), TEXT, "0010100001"),
        ([18262, None], None, types.ArrayType(types.DateType()), ["2020-01-01", None]),
    ],
)
def test_a_value_is_decoded(value, field, kind, wanted):
    assert json.loads(read(kind, event(value, field)).row) == {"x": wanted}


@pytest.mark.parametrize(
    ("value", "field", "kind", "wanted"),
    [
        (1893553445678, None, MOMENT, "may be milliseconds or microseconds"),
        ("1234", None, WHOLE, "may be a number or base64"),
        ({"scale": 4, "value": "MDk="}, None, MONEY, "does not fit DECIMAL(10,2)"),
        (2**63 - 1, named("MicroTimestamp"), MOMENT, "infinity"),
        (2146033979, None, types.DateType(), "does not fit DATE"),
        (1 << 31, None, types.IntegerType(), "does not fit INT"),
        (1.5, None, types.IntegerType(), "does not fit INT"),
    ],
)
def test_a_value_is_never_guessed_or_rounded(value, field, kind, wanted):
    fault = read(kind, event(value, field)).fault
    assert fault.startswith("the field 'x' cannot be read: ") and wanted in fault


@pytest.mark.parametrize(
    "value",
    [
        "__debezium_unavailable_value",
        "X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ==",
        ["__debezium_unavailable_value"],
        ["b68a35a7-17ad-35b3-af2a-ae46edb4545a"],
        list(b"__debezium_unavailable_value"),
    ],
)
def test_a_placeholder_is_no_value(value):
    row, change, _ = read(TEXT, event(value, op="u"))
    assert (row, change.unchanged, change.starts) == ("{}", ["x"], False)


@pytest.mark.parametrize("value", [b"", b"\xff", b"[]", b'{"x":1}', b'{"op":"c"}', b'{"op":"t"}'])
def test_other_records_are_dead_letters(value):
    assert "not one of Debezium's" in read(TEXT, value).fault


def test_a_key_is_the_same_with_its_schema():
    wrapped = b'{"schema": {"type": "struct"}, "payload": {"id": 1}}'
    assert read(TEXT, None, wrapped).change.key == read(TEXT, event("a")).change.key
    assert "needs a primary key" in read(TEXT, event("a"), None).fault


def test_a_new_field_stops_an_inferred_schema():
    value = event(1, named("Date", "int32"))
    assert described_columns([b"bad", value]) == "`x` DATE"
    with pytest.raises(PipelineError, match="add `x` DATE"):
        EventReader({"y": ("y", TEXT)}, "add {}").read(KEY, value, None, None)
