"""A PostgreSQL table, through Debezium and a pipeline, into a copy that must equal it."""

import pytest

from tests.pipeline import debezium
from tests.pipeline.support import create, dead_letter_files, records, run_once, write_file
from tests.support.tools import wait_for

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900), pytest.mark.usefixtures("spark")]

# Each column's type in PostgreSQL, a value, and its type for events that have no schema.
COLUMNS = {
    "n": ("smallint", "3", "SMALLINT"),
    "price": ("numeric(10, 2)", "-12.50", "DECIMAL(10, 2)"),
    "free": ("numeric", "1.2345", "DECIMAL(20, 8)"),
    "day": ("date", "'1969-07-20'", "DATE"),
    "at": ("timestamp", "'2030-01-02 03:04:05.678901'", "TIMESTAMP_NTZ"),
    "zoned": ("timestamptz", "'2030-01-02 03:04:05.678901+02'", "TIMESTAMP"),
    "big": ("text", "repeat('b', 3000)", "STRING"),
    "raw": ("bytea", "repeat('c', 3000)::bytea", "BINARY"),
    "ms": ("timestamp(3)", "'1971-01-02 03:04:05.678'", None),
    "clock": ("time", "'13:04:05.123456'", None),
    "span": ("interval", "'26 hours 0.5 seconds'", None),
    "bits": ("bit(10)", "B'0010100001'", None),
    "tags": ("text[]", "array_fill('t'::text, ARRAY[900])", None),
    "days": ("date[]", "array_fill('2020-01-01'::date, ARRAY[900])", None),
}
TOASTED = ("big", "raw", "tags", "days")


def test_a_copy_follows_its_table(bootstrap, postgres, topic, tmp_path):
    def insert(key):
        return f"INSERT INTO {topic} VALUES ({key}, {', '.join(c[1] for c in COLUMNS.values())})"

    def change(*statements, events):
        nonlocal sent
        sent += events
        for statement in statements:
            postgres.execute(statement)
        wait_for(lambda: all(len(records(bootstrap, t)) == sent for t in topics.values()), 200)
        for name, path in paths.items():
            run_once(path, bootstrap)
            listed = ", ".join(["id", *(COLUMNS if name == "full" else plain)])
            copy, original = (
                f"SELECT {listed} FROM {topic}{end} ORDER BY id" for end in (name, "")
            )
            assert postgres.execute(copy) == postgres.execute(original)
            assert dead_letter_files(path) == []

    definitions = ", ".join(f"{name} {column[0]}" for name, column in COLUMNS.items())
    postgres.execute(f"CREATE TABLE {topic} (id int PRIMARY KEY, {definitions})")
    for name in TOASTED:
        postgres.execute(f"ALTER TABLE {topic} ALTER {name} SET STORAGE EXTERNAL")
    postgres.execute(insert(1))
    plain = {name: column[2] for name, column in COLUMNS.items() if column[2]}
    schemas = {"full": None, "bare": "id INT" + "".join(f", {n} {k}" for n, k in plain.items())}
    sent, paths, topics = 0, {}, {name: f"{name}.public.{topic}" for name in schemas}
    for name, schema in schemas.items():
        create(bootstrap, topics[name], 3)
        postgres.execute(f"CREATE TABLE {topic}{name} (LIKE {topic} INCLUDING ALL)")
        source = {"topic": topics[name], "format": "debezium", "schema": schema}
        sink = {"type": "postgres", "url": postgres.url, "table": topic + name}
        paths[name] = write_file(tmp_path, name, sources={"t": source}, sink=sink)

    engines = {"full": {}, "bare": {"converter.schemas.enable": "false"}}
    with (
        debezium.capturing(tmp_path / "debezium", postgres, bootstrap, topic, engines),
        pytest.warns(UserWarning, match=r"inferred: .*`price` DECIMAL\(10, ?2\)"),
    ):
        change(insert(2), insert(3), f"UPDATE {topic} SET n = 4 WHERE id = 2", events=4)
        change(
            f"UPDATE {topic} SET n = 5, price = NULL WHERE id = 1",
            f"UPDATE {topic} SET id = 7 WHERE id = 2",
            f"UPDATE {topic} SET id = 8, n = 6 WHERE id = 7",
            f"DELETE FROM {topic} WHERE id = 3",
            f"INSERT INTO {topic} (id) VALUES (2)",
            events=10,
        )
        change(insert(4), f"TRUNCATE {topic}", insert(5), events=3)
