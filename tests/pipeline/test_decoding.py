"""Each format's good records become rows, and its bad ones dead letters."""

import base64
import io
import json
import time

import confluent_kafka
import fastavro
import pytest

from tests.pipeline.support import (
    create,
    dead_letter_files,
    fill,
    orders,
    parquet_rows,
    run_once,
    send,
    unordered,
    write_file,
)

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600), pytest.mark.usefixtures("spark")]

FIELDS = [{"name": "id", "type": "int"}, {"name": "name", "type": ["null", "string"]}]
AVRO = {"type": "record", "name": "Person", "fields": FIELDS}
PREFIX = b"\0\0\0\0\7"


def avro(number, name):
    data = io.BytesIO()
    fastavro.schemaless_writer(data, AVRO, {"id": number, "name": name})
    return data.getvalue()


# A source's options, its good values with their rows, and its bad values with their reasons.
CASES = {
    "json": (
        {"schema": "id INT, name STRING"},
        {
            '{"id": 1, "name": "é"}'.encode(): (1, "é"),
            b' {"id": 2, "more": [1]}\n': (2, None),
        },
        {
            b'{"id": 3': "not JSON",
            b'{"id": 3} junk': "Extra data",
            b'{"id": 3}{"id": 4}': "Extra data",
            b'{"id": 3},{"id": 4}': "Extra data",
            b'{"id": 3}]}': "Extra data",
            b"{'id': 3}": "not JSON",
            b'{"id": "three"}': "'id' is not of the schema's type, INT",
            b'{"id": 3.5}': "type",
            b'{"id": 3000000000}': "type",
            b'{"id": 3, "name": "\xff"}': "not UTF-8",
            b'[{"id": 3}]': "not an object",
            b"null": "not an object",
            b"3": "not an object",
            b" ": "not JSON",
            b"": "empty",
            None: "no value",
        },
    ),
    "csv": (
        {"format": "csv", "schema": "id INT, name STRING", "delimiter": "|"},
        {b"1|a,b": (1, "a,b"), b'2|"x|""y"""\r\n': (2, 'x|"y"'), b"3|": (3, None)},
        {
            b'4|"open': "quote",
            b"4": "cells",
            b"4|a|b": "3 cells",
            b"four|a": "schema",
            b"4|a\n5|b": "not one line",
            b"4|\xff": "not UTF-8",
            b"\n": "not one line",
            b"": "empty",
        },
    ),
    "avro": (
        {"format": "avro", "schema": json.dumps(AVRO)},
        {avro(0, "starts with zero"): (0, "starts with zero"), avro(2, None): (2, None)},
        {
            avro(3, "cut short")[:-2]: "not Avro",
            avro(3, "x") + b"junk": "not Avro",
            b"\2\2\xfe\xff\xff\xff\x07": "not Avro",  # It claims a string of 1 GB.
            PREFIX + avro(3, "x"): "registry_prefix",
            b"": "empty",
            None: "no value",
        },
    ),
    "prefixed": (
        {"format": "avro", "schema": "person.avsc", "registry_prefix": True},
        {PREFIX + avro(1, "a"): (1, "a")},
        {b"\1" + PREFIX[1:] + avro(3, "x"): "prefix", b"\0\0": "prefix", PREFIX: "not Avro"},
    ),
    "text": ({"format": "text"}, {b"1 one": (1, "one")}, {b"2 \xff": "not UTF-8"}),
}


def value_of(letter):
    if "value_base64" in letter:
        return base64.b64decode(letter["value_base64"])
    return None if letter["value"] is None else letter["value"].encode()


def test_every_record_is_a_row_or_a_dead_letter(bootstrap, topic, tmp_path):
    (tmp_path / "person.avsc").write_text(json.dumps(AVRO))
    for name, (_, good, bad) in CASES.items():
        fill(bootstrap, f"{topic}-{name}", [*good, *bad])
    selects = [f"SELECT '{n}' AS source, id, name FROM {n}" for n in CASES if n != "text"]
    selects += ["SELECT 'text', int(left(value, 1)), substr(value, 3) FROM text"]
    path = write_file(
        tmp_path,
        sources={name: {"topic": f"{topic}-{name}", **case[0]} for name, case in CASES.items()},
        sql=" UNION ALL ".join(selects),
        sink={"type": "parquet", "path": "out"},
    )
    totals = run_once(path, bootstrap)

    rows = [(name, *row) for name, (_, good, _) in CASES.items() for row in good.values()]
    assert {tuple(row.values()) for row in parquet_rows(tmp_path / "out")} == set(rows)
    letters = {(e["topic"], e["partition"], e["offset"]): e for e in dead_letter_files(path)}
    for name, (_, good, bad) in CASES.items():
        for offset, (value, reason) in enumerate(bad.items(), len(good)):
            letter = letters[f"{topic}-{name}", 0, offset]
            assert value_of(letter) == value
            assert reason in letter["reason"]
    assert (totals.rows_out, totals.dead_letters) == (len(rows), len(letters))
    assert totals.rows_in == len(rows) + len(letters)


def test_rows_carry_their_record_and_leave_out_aborted_ones(spark, bootstrap, topic):
    from kcli.pipeline import read_topic

    create(bootstrap, topic)
    producer = confluent_kafka.Producer({"bootstrap.servers": bootstrap, "transactional.id": topic})
    producer.init_transactions(60)
    for number, end in enumerate([producer.abort_transaction, producer.commit_transaction]):
        producer.begin_transaction()
        producer.produce(topic, f'{{"n": {number}}}', "k", timestamp=1000, headers={"h": "v"})
        producer.flush(60)
        end(60)
    table = read_topic(spark, topic, {"bootstrap.servers": bootstrap})
    (row,) = table.selectExpr("* EXCEPT (_timestamp)", "unix_millis(_timestamp) AS ms").collect()
    assert row.asDict(True) == {
        "n": 1,
        "_key": "k",
        "_topic": topic,
        "_partition": 0,
        "_offset": 2,
        "ms": 1000,
        "_headers": [{"key": "h", "value": "v"}],
    }


def test_where_sources_start(bootstrap, topic, tmp_path):
    now_ms = time.time_ns() // 1_000_000
    starts = {
        "latest": "latest",
        "offsets": {0: 2},
        "age": "1 hour",
        "time": "2001-09-09T01:46:40Z",
    }
    for name in starts:
        create(bootstrap, f"{topic}-{name}", configs={"retention.ms": "-1"})
        for row, at in zip(orders(0, 4), (10**11, 10**12, 10**12 + 1, now_ms), strict=True):
            send(bootstrap, f"{topic}-{name}", [row], timestamp=at)
    path = write_file(
        tmp_path,
        sources={
            n: {"topic": f"{topic}-{n}", "schema": "id INT", "start": s} for n, s in starts.items()
        },
        sql=" UNION ALL ".join(f"SELECT '{name}' AS start, id FROM `{name}`" for name in starts),
        sink={"type": "parquet", "path": "out"},
    )
    run_once(path, bootstrap)
    send(bootstrap, f"{topic}-latest", orders(4, 5))
    run_once(path, bootstrap)
    wanted = {"latest": [4], "offsets": [2, 3], "age": [3], "time": [1, 2, 3]}
    rows = [{"start": name, "id": number} for name in wanted for number in wanted[name]]
    assert unordered(parquet_rows(tmp_path / "out")) == unordered(rows)
