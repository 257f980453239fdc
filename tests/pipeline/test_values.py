"""A value with one meaning is read, and any other is a dead letter with its reason."""

import json
import random
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

from tests.pipeline import support  # noqa: F401  (It skips these where Spark is missing.)

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]

NOON = datetime(2026, 1, 1, 10, tzinfo=UTC)
DEAD = object()
# For each type, the JSON of a value, and what it is read as.
VALUES = {
    "INT": {
        **dict.fromkeys(["7", "7.0", '"7"', '" 7 "', '"+7"', '"007"', "7e0", "700e-2"], 7),
        **dict.fromkeys(["7.5", '"7,0"', "7.0000000000000000000001", "1e-30", "true"], DEAD),
        **dict.fromkeys(['""', '"seven"', "[7]", "2147483648", "1e999", '"0x7"', '"7L"'], DEAD),
        "-2147483648": -(2**31),
        "0E-8": 0,
    },
    "BIGINT": {"9007199254740993.0": 2**53 + 1, str(2**63 - 1): 2**63 - 1, str(2**63): DEAD},
    "DECIMAL(20,2)": {
        **dict.fromkeys(["12.5", '"12.50"', "12.5000", "1.25e1"], Decimal("12.5")),
        **dict.fromkeys(['"12,50"', '"1,250"', "12.505", '"$12"', "1e18", "NaN"], DEAD),
        "123456789012345678.910": Decimal("123456789012345678.91"),
    },
    "DOUBLE": {
        **dict.fromkeys(["1.5", '"1.5"', "15e-1"], 1.5),
        **dict.fromkeys(['"1,5"', '"1.5d"', '"0x1p3"', "1e999", "false"], DEAD),
        **dict.fromkeys(["-Infinity", '"-Infinity"'], float("-inf")),
    },
    "BOOLEAN": {"true": True, '"TRUE"': True, "0": False, "2": DEAD, '"maybe"': DEAD},
    "STRING": {
        **{text: text for text in ["1.10", "12345678.5", "1e3", "true", '{"a":[1.10,"2"]}']},
        '"02134"': "02134",
        r'" 1, \"2\": 3\\"': ' 1, "2": 3\\',
    },
    "DATE": {
        **dict.fromkeys(['"2026-01-01"', '"20260101"', "20260101", '"2026/1/1"'], date(2026, 1, 1)),
        **dict.fromkeys(['"01/02/2026"', '"2026"', '"2026-02-30"', "20454", '"today"'], DEAD),
        **dict.fromkeys(['"2026-01-01 junk"', '"2026-01-01T23:00:00-05:00"'], DEAD),
        '"2026-01-01T00:00:00Z"': date(2026, 1, 1),
    },
    "TIMESTAMP": {
        **dict.fromkeys(["1767261600", '"2026-01-01T10:00:00Z"', '"2026-01-01 10:00"'], NOON),
        **dict.fromkeys(['"2026-01-01T11:00+01:00"', '"20260101T100000Z"'], NOON),
        **dict.fromkeys(['"2026-01-01 11:00:00 +0100"', '"2026-01-01t10:00:00z"'], NOON),
        '"2026-01-01T11:00:00+01:00[Europe/Paris]"': NOON,
        '"2026-01-01 11:00:00 Europe/Paris"': NOON,
        "1767261600.5": NOON.replace(microsecond=500_000),
        "1767261600.000001": NOON.replace(microsecond=1),
        **dict.fromkeys(["1767261600000", '"2026"', '"10:00:00"', '"2026-01-01T25:00:00Z"'], DEAD),
        '"2026-01-01 10:00:00 CST"': DEAD,
    },
    "TIMESTAMP_NTZ": {'"2026-01-01T10:00"': datetime(2026, 1, 1, 10), '"2026-01-01T10:00Z"': DEAD},
    "BINARY": {'"a2NsaQ=="': b"kcli", '"not base64!"': DEAD},
    "ARRAY<STRUCT<n: INT>>": {
        '[{"n": "7"}, null, {"N": 8.0}, {}]': [{"n": 7}, None, {"n": 8}, {"n": None}],
        json.dumps('[{"n": 7.0000000000000000000001}]'): DEAD,
        **dict.fromkeys(['[{"n": 7.5}]', '{"n": 7}', "[7]", '"[] junk"'], DEAD),
    },
    "MAP<STRING, INT>": {'{"a": "1", "A": 2}': {"a": 1, "A": 2}, '{"a": 1, "a": 2}': DEAD},
}


def decode(spark, texts, **options):
    """Each text's fields, or the reason why it has none."""
    from kcli.pipeline.definition.source import Source
    from kcli.pipeline.sources.decoding import PARSED, decoder
    from kcli.pipeline.sources.reasons import why_undecodable

    source = Source("s", **options)
    parts = decoder(source)
    hexes = ", ".join(f"X'{text.encode().hex()}'" for text in texts)
    records = spark.range(1, numPartitions=1).selectExpr(
        f"posexplode(array({hexes})) AS (offset, value)", "'t' AS topic", "0 AS partition"
    )
    parsed = records.withColumn(PARSED, parts.parsed)
    rows = parsed.select(parts.is_good, parts.fields, parts.reason).collect()
    return [
        fields.asDict(True) if is_good else reason or why_undecodable(source, text.encode())
        for text, (is_good, fields, reason) in zip(texts, rows, strict=True)
    ]


def test_each_type_reads_what_has_one_meaning(spark):
    schema = ", ".join(f"c{index} {kind}" for index, kind in enumerate(VALUES))
    cases = [
        (f"c{index}", kind, text, wanted)
        for index, kind in enumerate(VALUES)
        for text, wanted in (VALUES[kind] | {"null": None}).items()
    ]
    texts = [f'{{"{name}": {text}}}' for name, _, text, _ in cases]
    wrong = []
    for (name, kind, text, wanted), row in zip(
        cases, decode(spark, texts, schema=schema), strict=True
    ):
        found = row[name] if isinstance(row, dict) else DEAD if f"field '{name}" in row else row
        if kind == "TIMESTAMP" and isinstance(found, datetime):
            found = found.astimezone(UTC)
        if found != wanted:
            wrong.append((kind, text, found))
    assert wrong == []


def test_fields_are_found_in_any_case_and_never_guessed(spark):
    schema = "id INT, e STRING, time INT FROM E, own STRING FROM _key, o STRUCT<n: INT>"
    empty = dict.fromkeys(["id", "e", "time", "own", "o"])
    cases = {
        '{"e": "trade", "E": 5, "_key": "k"}': empty | {"e": "trade", "time": 5, "own": "k"},
        '{"E": "5"}': empty | {"time": 5},
        '{"ID": 1}': empty | {"id": 1},
        '{"ID": 1, "id": 2}': empty | {"id": 2},
        '{"id": 1, "id": 1, "x": 1, "x": 2}': empty | {"id": 1},
        '{"id": null}': empty,
        '\ufeff{"id": 1}': empty | {"id": 1},
        '{"ID": 1, "Id": 2}': "the field 'id' is there twice, with two values",
        '{"id": 1, "id": 2}': "the field 'id' is there twice, with two values",
        '{"o": {"n": 1, "n": 2}}': "the field 'o.n' is there twice, with two values",
        '{"o": {"n": "x"}}': "the field 'o.n' is not of the schema's type, INT",
        '{"other": 1}': "the record has none of the schema's fields",
        "{}": "the record has none of the schema's fields",
    }
    assert decode(spark, cases, schema=schema) == list(cases.values())


def test_csv_tells_null_from_empty(spark):
    cases = {
        "1\t\t": {"n": 1, "s": None, "d": None},
        '""\t""\t""': {"n": None, "s": "", "d": None},
        '"7.0"\t a"b \t12.50\r\n': {"n": 7, "s": ' a"b ', "d": Decimal("12.5")},
        "1\tx\t12,50": "the field 'd' is not of the schema's type, DECIMAL(9,2)",
        "1\tx": "the line has 2 cells, and the schema has 3",
    }
    options = {"format": "csv", "delimiter": "\t", "schema": "n INT, s STRING, d DECIMAL(9,2)"}
    assert decode(spark, cases, **options) == list(cases.values())


def test_a_variant_keeps_the_sort_of_its_value(spark):
    values = [1.5, "1.5", True, "true", {"a": [1, "2"]}, '{"a": 1}']
    texts = [json.dumps({"v": value, "n": "7"}) for value in values]
    rows = decode(spark, texts, schema="v VARIANT, n INT")
    assert [json.loads(row["v"].toJson()) for row in rows] == values


def test_the_quick_reader_and_the_careful_one_agree(spark):
    """A byte order mark sends a record to the careful one. Most of these are a little damaged."""
    chance = random.Random(14)
    schema = "a INT, b STRING, c DOUBLE, d TIMESTAMP, e ARRAY<STRUCT<f: DECIMAL(4,1), g: DATE>>"
    fields = {"a": -120, "b": 'é"\n', "c": 0.25, "d": "2028-02-28T23:59:59.5+01:00"}
    fields |= {"e": [{"f": 12.5, "g": "2026-04-30"}, {"f": "1"}], "more": {"x": [1.5, None]}}
    texts = []
    for _ in range(1500):
        text = json.dumps(dict(chance.sample(list(fields.items()), chance.randint(1, 6))))
        at = chance.randrange(len(text))
        letter = chance.choice(["", *'01239-.,:"\\ {}[]aAef\t'])
        texts.append(text[:at] + letter + text[at + chance.randint(0, 1) :])
    rows = decode(spark, [*texts, *(f"\ufeff{text}" for text in texts)], schema=schema)
    pairs = zip(texts, rows, rows[len(texts) :], strict=False)
    assert [(text, quick, careful) for text, quick, careful in pairs if quick != careful] == []
    assert sum(isinstance(row, dict) for row in rows) > len(rows) // 6
    for text, row in zip(texts, rows, strict=False):
        assert isinstance(row, str) or isinstance(json.loads(text), dict)


def test_an_inferred_schema_may_be_deep_and_oddly_named(spark):
    from kcli.pipeline.definition.source import Source
    from kcli.pipeline.sources.inference import infer_schema

    name, record = "a b.'`\\${c}", {"n": 1}
    for _ in range(8):
        record = {name: record}
    text = json.dumps(record)
    schema = infer_schema(Source("s"), [text.encode()])
    assert decode(spark, [text], schema=schema, is_inferred=True) == [record]


def test_avro_fields_whose_names_clash_are_kept(spark):
    from kcli.pipeline.definition.source import Source
    from kcli.pipeline.sources.decoding import PARSED, decoder

    fields = [{"name": name, "type": "int"} for name in ("e", "E", "_key")]
    schema = json.dumps({"type": "record", "name": "R", "fields": fields})
    parts = decoder(Source("s", format="avro", schema=schema))
    records = spark.sql("SELECT X'020406' AS value").withColumn(PARSED, parts.parsed)
    assert records.select(parts.fields).first()[0].asDict() == {"e": 1, "E_2": 2, "_key_2": 3}
