"""What is special to each sink."""

import io
import json
from datetime import UTC, date, datetime
from decimal import Decimal

import fastavro
import pytest

from tests.pipeline.servers import PASSWORD
from tests.pipeline.support import (
    ORDER,
    create,
    dead_letter_files,
    fill,
    forget_last_commit,
    orders,
    run_once,
    send,
    settled_records,
    unordered,
    write_file,
)

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600), pytest.mark.usefixtures("spark")]


def test_postgres_gets_a_table_with_any_names_and_types(postgres, bootstrap, topic, tmp_path):
    fill(bootstrap, topic, orders(1, 2))
    table, column = f'{topic}"; DROP TABLE x; %s', 'A "b".c %s $1'
    columns = (
        f"id AS `{column}`, 12345678901234567890.12 AS exact, double('-inf') AS low, X'00ff' AS b, "
        "timestamp'2030-01-01 00:00:00.000001Z' AS at, date'2030-01-02' AS day, true AS yes, "
        "named_struct('list', array(1, 2)) AS nested, string(NULL) AS nothing"
    )
    path = write_file(
        tmp_path,
        sources={"o": {"topic": topic, "schema": ORDER}},
        sql=f"SELECT {columns} FROM o",
        sink={"type": "postgres", "url": postgres.url, "table": table},
    )
    run_once(path, bootstrap)
    assert postgres.rows(table) == [
        {
            column: 1,
            "exact": Decimal("12345678901234567890.12"),
            "low": float("-inf"),
            "b": b"\0\xff",
            "at": datetime(2030, 1, 1, 0, 0, 0, 1, UTC),
            "yes": True,
            "day": date(2030, 1, 2),
            "nested": {"list": [1, 2]},
            "nothing": None,
            "_topic": topic,
            "_partition": 0,
            "_offset": 0,
        }
    ]


@pytest.mark.usefixtures("two_partitions")
def test_postgres_keeps_the_latest_row_that_it_accepts(postgres, bootstrap, topic, tmp_path):
    postgres.execute(f"CREATE TABLE {topic} (customer text UNIQUE, id int CHECK (id <> 99))")
    create(bootstrap, topic, partitions=2, configs={"retention.ms": "-1"})
    send(bootstrap, topic, orders(0, 100), partition=1, timestamp=5000)
    send(bootstrap, topic, [{"customer": "c0", "id": -1}], partition=1, timestamp=1000)
    send(bootstrap, topic, [{"customer": "c2", "id": -2}], partition=0, timestamp=2000)
    send(bootstrap, topic, [{"id": -3}, {"customer": "\0", "id": -4}], partition=0, key=b"k")
    path = write_file(
        tmp_path,
        sources={"o": {"topic": topic, "schema": ORDER}},
        sql="SELECT customer, id FROM o",
        sink={"type": "postgres", "url": postgres.url, "table": topic, "key": "customer"},
        dead_letters=f"{topic}-bad",
    )
    assert run_once(path, bootstrap).dead_letters == 3
    latest = {row["customer"]: row["id"] for row in orders(0, 99)} | {"c0": -1}
    assert {row["customer"]: row["id"] for row in postgres.rows(topic)} == latest
    letters = {json.loads(r.value())["id"]: r for r in settled_records(bootstrap, f"{topic}-bad")}
    assert sorted(letters) == [-4, -3, 99]
    assert (letters[-3].key(), letters[-3].value()) == (b"k", b'{"id": -3}')
    headers = dict(letters[99].headers())
    assert b"check constraint" in headers.pop("kcli.reason")
    assert headers == {"kcli.topic": topic.encode(), "kcli.partition": b"1", "kcli.offset": b"99"}


def test_a_table_that_does_not_fit_is_named(kcli_here, postgres, bootstrap, topic, tmp_path):
    fill(bootstrap, topic, orders(0, 1))
    postgres.execute(f"CREATE TABLE {topic} (id int PRIMARY KEY, customer text)")
    sink = {"type": "postgres", "url": postgres.url, "table": topic, "key": "id"}
    for sql, change, wanted in [
        ("SELECT id, amount FROM o", {}, 'column "amount"'),
        ("SELECT id, customer FROM o", {"key": None}, "With no 'key'"),
        ("SELECT id, customer FROM o", {"key": "customer"}, "no primary key or unique index"),
        (f"SELECT id, 1 AS {'x' * 64} FROM o", {}, "63 bytes"),
        ("SELECT id FROM o", {"url": postgres.url.replace("@", "x@")}, "authentication failed"),
    ]:
        sources = {"o": {"topic": topic, "schema": ORDER}}
        path = write_file(tmp_path, sources=sources, sql=sql, sink=sink | change)
        errors = kcli_here("pipeline", "check", path, status=1).stderr
        assert wanted in errors
        assert PASSWORD not in errors


def test_an_index_keeps_the_latest_document_that_it_accepts(opensearch, bootstrap, topic, tmp_path):
    name = f"{topic}.é%"
    index = f"{topic}.%C3%A9%25"
    opensearch.call("PUT", index, {"mappings": {"properties": {"likes": {"type": "integer"}}}})
    posts = [("a/1", "1"), ("b", "2"), ("a/1", "3"), ("c", "many"), ("x" * 513, "4"), ("", "5")]
    fill(bootstrap, topic, [{"id": key, "likes": likes} for key, likes in posts])
    path = write_file(
        tmp_path,
        sources={topic: {"schema": "id STRING, likes STRING"}},
        sink={"type": "elasticsearch", "url": opensearch.url, "index": name, "key": "id"},
    )
    run_once(path, bootstrap)
    assert {i: d["likes"] for i, d in opensearch.documents(index).items()} == {"a/1": "3", "b": "2"}
    reasons = {letter["offset"]: letter["reason"] for letter in dead_letter_files(path)}
    assert sorted(reasons) == [3, 4, 5]
    assert "mapper_parsing_exception" in reasons[3]


AVRO = {"type": "record", "name": "Row", "fields": [{"name": "customer", "type": "string"}]}


def prefixed_avro(row):
    data = io.BytesIO()
    fastavro.schemaless_writer(data, AVRO, row)
    return b"\0\0\0\0\7" + data.getvalue()


@pytest.mark.parametrize(
    ("options", "columns", "key", "value"),
    [
        ({"key": ["id", "customer"]}, "id, customer", b'["1","c1"]', b'{"id":1,"customer":"c1"}'),
        ({"format": "csv"}, "id, ' a,\"b'", None, b'1," a,""b"'),
        ({"format": "text", "key": "id", "delivery": "at-least-once"}, "id, customer", b"1", b"c1"),
        (
            {"format": "avro", "schema": json.dumps(AVRO), "schema_id": 7},
            "customer",
            None,
            prefixed_avro({"customer": "c1"}),
        ),
    ],
    ids=["json", "csv", "text", "avro"],
)
def test_a_topic_is_created_and_written(bootstrap, topic, tmp_path, options, columns, key, value):
    fill(bootstrap, topic, orders(1, 2))
    path = write_file(
        tmp_path,
        sources={"o": {"topic": topic, "schema": ORDER}},
        sql=f"SELECT {columns} FROM o",
        sink={"type": "topic", "topic": f"{topic}-out", **options},
    )
    run_once(path, bootstrap)
    (record,) = settled_records(bootstrap, f"{topic}-out")
    assert (record.key(), record.value()) == (key, value)


def test_what_is_too_large_for_a_topic_is_kept(bootstrap, topic, tmp_path):
    large = {"id": 9, "customer": "x" * 3000, "amount": 1.0}
    fill(bootstrap, topic, [*orders(0, 2), large])
    for name in ("out", "bad"):
        create(bootstrap, f"{topic}-{name}", configs={"max.message.bytes": "2000"})
    path = write_file(
        tmp_path,
        sources={topic: {"schema": ORDER}},
        sink={"type": "topic", "topic": f"{topic}-out"},
        dead_letters=f"{topic}-bad",
    )
    run_once(path, bootstrap)
    forget_last_commit(path)
    run_once(path, bootstrap)
    rows = [json.loads(record.value()) for record in settled_records(bootstrap, f"{topic}-out")]
    assert unordered(rows) == unordered(orders(0, 2))
    (pointer,) = settled_records(bootstrap, f"{topic}-bad")
    assert dict(pointer.headers())["kcli.kept.in"].endswith(b"dead-letters")
    assert [json.loads(letter["value"]) for letter in dead_letter_files(path)] == [large]
