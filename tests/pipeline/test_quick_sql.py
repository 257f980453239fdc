"""`kcli sql` with no Spark: what it reads, and what it makes of it."""

import csv
import io
import json
import os
import pty
import random
import signal
import subprocess
import sys
from decimal import Decimal

import pytest

import kcli
from kcli.pipeline.sql import arrow_rows, fetching
from kcli.pipeline.sql.on_duckdb import Database, QueryFailure
from kcli.pipeline.sql.shapes import JsonShape
from tests.pipeline.sql_corpus import FOR_GOOD, ORDERS, PEOPLE, START_MS
from tests.pipeline.support import create, fill, send


@pytest.fixture
def sql(kcli_here, topic):
    """The rows of a query, in which $T is the test's topic."""

    def run(query, *flags):
        done = kcli_here(
            "sql", query.replace("$T", topic), "--engine=duckdb", "--output=json", *flags
        )
        return [tuple(row.values()) for row in json.loads(done.stdout, parse_float=Decimal)]

    return run


def send_keyed(bootstrap, topic, pairs, **options):
    with kcli.Producer({"bootstrap.servers": bootstrap}) as producer:
        for key, value in pairs:
            data = json.dumps(value).encode() if isinstance(value, dict) else value
            producer.send(topic, data, key=key and key.encode(), **options)


def test_types_do_not_depend_on_the_size_of_a_topic(sql, bootstrap, topic):
    record = {"account": 12345678, "zip": "02134", "at": "2026-01-01T05:30:00+05:30", "n": 1}
    odd = record | {"n": 0.5, "rare": {"x": 7}}
    fill(bootstrap, topic, [*[record] * 6000, odd, *[record] * 6000])
    assert sql("SELECT DISTINCT string(account), zip, at FROM $T") == [
        ("12345678", "02134", "2026-01-01T00:00:00.000000Z")
    ]
    assert sql("SELECT sum(n), sum(rare.x), count(*) FROM $T") == [(Decimal("12000.5"), 7, 12001)]
    assert [kind for _, kind, _ in sql("DESCRIBE $T")[:5]] == [
        *("bigint", "string", "timestamp", "double", "struct<x:bigint>")
    ]


@pytest.mark.parametrize(
    ("usual", "late", "wanted"),
    [
        (b"1.5", b"9007199254740993", Decimal(9007199254740993)),
        (b"1.5", b"0.1234567890123456789", Decimal("0.1234567890123456789")),
        (b"9007199254740993", b"0.5", Decimal("0.5")),
        (b"1", b"123456789012345678901234567890", 123456789012345678901234567890),
        (b"1", b'"n/a"', "n/a"),
        (b'"x"', b"1.10", "1.10"),
        (b"null", b"3", 3),
        (b"[]", b"[3]", [3]),
        (b'"2026-01-01"', b'"2026-02-30"', "2026-02-30"),
        (b'"2026-01-01"', b'"2026-01-01T10:00Z"', "2026-01-01T10:00:00.000000Z"),
        (b'"2026-01-01T10:00:00Z"', b'"soon"', "soon"),
    ],
)
def test_a_late_value_is_not_changed(sql, bootstrap, topic, monkeypatch, usual, late, wanted):
    monkeypatch.setattr(fetching, "_FIRST_CHUNK_RECORDS", 1)
    monkeypatch.setattr(fetching, "_CHUNK_RECORDS", 1)
    create(bootstrap, topic)
    for value in (b"null", usual, late):
        send(bootstrap, topic, [b'{"v":%b}' % value])
    assert sql("SELECT v FROM $T ORDER BY _offset DESC")[0] == (wanted,)


def test_arrow_reads_what_python_would():
    values = [json.dumps(order, indent=n % 2 or None).encode() for n, order in enumerate(ORDERS)]
    objects, shape = [*map(arrow_rows.parse_object, values), None], JsonShape()
    for each in objects:
        shape.learn(each)
    layout = shape.layout()
    assert arrow_rows.read_fitting([*values, None], layout) == {
        name: arrow_rows.column_of(objects, field) for name, field in layout.fields()
    }
    for bad in ([b""], [b"null"], [b'{"id":', b"1}"], [b"{} {}"], [b'{"id":', b"1} {}"], [b"{}x"]):
        assert arrow_rows.read_fitting([*values, *bad], layout) is None
    assert arrow_rows.read_fitting([*values, b'{"note":"a\nb"}'], layout) is None


def test_arrow_reads_times_with_nanoseconds():
    fine = "1969-12-31T23:59:59.123456789"
    records = [
        {"at": fine + zone, "o": {"t": fine[:-2]}, "s": fine} for zone in ("", "Z", "-08:00")
    ]
    records.append({"s": json.dumps({"at": fine})})
    shape = JsonShape()
    for each in records:
        shape.learn(each)
    layout = shape.layout()
    assert arrow_rows.read_fitting([json.dumps(each).encode() for each in records], layout) == {
        name: arrow_rows.column_of(records, field) for name, field in layout.fields()
    }


def test_no_field_is_lost_to_its_name(sql, bootstrap, topic):
    records = [{"e": 1, "E": 2, "_key": "own", "amount": 3}, {"Amount": 4}]
    create(bootstrap, topic)
    send_keyed(bootstrap, topic, zip("ab", records, strict=True))
    assert sql("SELECT e, E_2, _key_2, _key, amount FROM $T") == [
        (1, 2, "own", "a", 3),
        (None, None, None, "b", 4),
    ]


def test_a_type_that_surprises_is_named(kcli_here, bootstrap, topic):
    fill(bootstrap, topic, [{"n": n, "at": "2026-01-01T10:00:00Z"} for n in (9, "10")])
    for query, lines, caution in [
        ("SELECT max(n) AS m FROM {}", "m\n9\n", "try_cast(n AS DOUBLE)"),
        ("SELECT n FROM {} WHERE at LIKE '2026-01-01T%'", "n\n", "with no T"),
        ("SELECT max(try_cast(n AS DOUBLE)) AS m FROM {} WHERE at LIKE '2026%'", "m\n10.0\n", ""),
    ]:
        done = kcli_here("sql", query.format(topic), "--engine=duckdb")
        assert (done.stdout, caution in done.stderr) == (lines, True)
        assert bool(done.stderr) == bool(caution)


def test_a_bad_record_fails_a_total(kcli_here, sql, bootstrap, topic):
    fill(bootstrap, topic, [{"n": 1}, b'{"n": 2', {"n": 4}, None])
    done = kcli_here("sql", f"SELECT sum(n) FROM {topic}", status=1)
    assert (done.stdout, "offset 1 of partition 0" in done.stderr) == ("", True)
    done = kcli_here("sql", f"SELECT sum(n), count(*) FROM {topic}", "--skip-bad-records")
    assert done.stdout == "sum(n),count(1)\n5,3\n"
    assert "cannot be decoded: 1." in done.stderr
    assert sql("SELECT n FROM $T LIMIT 2", "--skip-bad-records") == [(1,), (4,)]
    assert sql("SELECT sum(n) FROM $T WHERE _offset > 1") == [(4,)]


def test_records_of_any_size_are_read_or_refused(kcli_here, sql, bootstrap, topic):
    wide = {f"k{n}": n for n in range(2001)}
    fill(bootstrap, topic, [{"map": wide}, b'{"deep":%b}' % (b"[" * 500 + b"]" * 500), wide])
    assert json.loads(sql("SELECT `map` FROM $T LIMIT 1")[0][0]) == wide
    assert "200 levels" in kcli_here("sql", f"SELECT 1 FROM {topic} LIMIT 2", status=1).stderr
    assert "2,000 fields" in kcli_here("sql", f"SELECT 1 FROM {topic}", status=1).stderr


def test_latest_is_the_topic_as_a_table(kcli_here, sql, bootstrap, topic):
    create(bootstrap, topic, 2, configs=FOR_GOOD)
    send_keyed(bootstrap, topic, [("c2", b"{bad"), *PEOPLE[:3]], partition=0, timestamp=9)
    send_keyed(bootstrap, topic, PEOPLE[3:5], partition=0, timestamp=1)
    assert sql("SELECT city, count(*) FROM latest($T) GROUP BY 1") == [("Y", 2)]
    assert sql("SELECT $T._key FROM LATEST( `$T` ) WHERE _offset < 4") == [("c2",)]
    send_keyed(bootstrap, topic, [("c0", {"city": "old"})], partition=1, timestamp=5)
    send_keyed(bootstrap, topic, [("c2", {"city": "new"})], partition=1, timestamp=10)
    assert sql("SELECT p.city FROM latest($T) p ORDER BY _key") == [("Y",), ("new",)]
    send(bootstrap, topic, [{"city": "Z"}])
    assert "no key" in kcli_here("sql", f"SELECT * FROM latest({topic})", status=1).stderr


@pytest.fixture
def fetched(monkeypatch):
    """The sizes of the batches that have been polled."""
    counts = []
    poll = kcli.Consumer.poll_batches

    def counted(*arguments, **options):
        batches = poll(*arguments, **options)
        counts.extend(map(len, batches))
        return batches

    monkeypatch.setattr(kcli.Consumer, "poll_batches", counted)
    return counts


def test_filters_and_limits_reach_the_fetch(sql, bootstrap, topic, fetched):
    create(bootstrap, topic, 3, configs=FOR_GOOD)
    for minute in range(2):
        records = [{"n": n} for n in range(300)]
        send(bootstrap, topic, records, timestamp=START_MS + 60_000 * minute)
    for ending, rows, records in [
        ("WHERE _partition = 1", 200, 200),
        ("WHERE _partition IN (0, 2) AND (195 <= _offset AND n >= 0)", 10, 10),
        ("WHERE _timestamp > TIMESTAMP '2026-01-01 00:01:00' - INTERVAL 1 SECOND", 300, 300),
        ("LIMIT 5", 5, 200),
        ("WHERE _partition = 1 OR n = 0", 202, 600),
        ("WHERE n = 299 LIMIT 1", 1, 600),
    ]:
        fetched.clear()
        assert len(sql(f"SELECT n FROM $T {ending}")) == rows
        assert sum(fetched) <= records
    assert sql("SELECT count(*) FROM $T LIMIT 1") == [(600,)]
    assert sql("SELECT count(*) OVER () AS n FROM $T LIMIT 1") == [(600,)]


def test_pushdown_changes_no_answer(sql, bootstrap, topic):
    chance = random.Random(14)
    create(bootstrap, topic, 3, configs=FOR_GOOD)
    with kcli.Producer({"bootstrap.servers": bootstrap}) as producer:
        for n in range(24):
            producer.send(topic, b'{"n":%d}' % n, partition=n % 3, timestamp=chance.randrange(1, 9))

    def test():
        column = chance.choice(["_partition", "_offset", "_timestamp"])
        bounds = [f"{chance.randrange(-1, 5 if column == '_partition' else 9)}" for _ in range(2)]
        if column == "_timestamp":
            bounds = [f"timestamp_micros({b}000 + {chance.choice([0, 500])})" for b in bounds]
        forms = ["{c} {o} {0}", "{0} {o} {c}", "{c} BETWEEN {0} AND {1}", "{c} IN ({0}, {1})"]
        operator = chance.choice(["<", "<=", "=", ">", ">="])
        return chance.choice(forms).format(*bounds, c=column, o=operator)

    for _ in range(15):
        tests = " AND ".join(test() for _ in range(chance.randrange(1, 3)))
        limit = chance.choice(["", "LIMIT 3", "LIMIT 2 OFFSET 1"])
        unpushed = sql(f"SELECT n FROM $T WHERE ({tests}) IS TRUE {limit}")
        assert sql(f"SELECT n FROM $T WHERE {tests} {limit}") == unpushed, tests


def test_a_field_outside_the_selection_is_still_a_column(sql, bootstrap, topic):
    fill(bootstrap, topic, [*[{"n": 1}] * 1500, {"n": 2, "late": 3}])
    assert sql("SELECT n, late + 1 FROM $T LIMIT 1") == [(1, None)]
    assert sql("SELECT sum(n) FROM $T WHERE _offset > 9999") == [(None,)]


def test_a_query_may_start_with_a_comment(kcli_here):
    for comment in ("-- note", "--output", "--x=1", "/* a */ -- b"):
        assert kcli_here("sql", f"{comment}\nSELECT 1 AS n", "--output", "csv").stdout == "n\n1\n"


def test_csv_keeps_text_as_text_and_numbers_as_numbers(kcli_here):
    cells = "'=cmd' AS `@a`, '+x', '-1+1', ' =1', '\t', -5, -1.5, '-7', 'a=b', '', NULL"
    lines = kcli_here("sql", f"SELECT {cells}").stdout
    heading, row = csv.reader(io.StringIO(lines))
    assert heading[0] == "'@a"
    assert row == ["'=cmd", "'+x", "'-1+1", "' =1", "'\t", "-5", "-1.5", "-7", "a=b", "", ""]
    assert lines.endswith(',"",\n')


def test_mistakes_are_named_at_once(kcli_here, bootstrap, topic):
    fill(bootstrap, f"{topic}.log-1", [{"amount": 1}])
    for query, wanted in {
        f"SELECT * FROM `{topic}.log-2`": f"Did you mean '{topic}.log-1'?",
        f"SELECT * FROM {topic}.log-1": "needs backticks",
        f"SELECT amont FROM `{topic}.log-1` LIMIT 1": "Did you mean `amount`?",
    }.items():
        assert wanted in kcli_here("sql", query, status=1).stderr
    kcli_here("sql", "SELECT 1", "--engine=duckdb", "--master=local", status=2)


def run_without(modules, bootstrap, query):
    """In a process that has no Java, and cannot import the modules."""
    program = (
        f"import sys; sys.modules.update(dict.fromkeys({modules}));"
        "from kcli.commands.main import main; main()"
    )
    command = [sys.executable, "-c", program, "sql", "--bootstrap-server", bootstrap]
    variables = os.environ | {"PATH": "", "JAVA_HOME": ""}
    return subprocess.run(command, input=query, env=variables, capture_output=True, text=True)


def test_it_needs_only_its_own_extra(bootstrap, topic):
    fill(bootstrap, topic, [{"n": 1}, {"n": 2}])
    script = f"\ufeff-- All\r\nSELECT sum(n) FROM {topic};\r\nSELECT soundex('a');"
    done = run_without(["pyspark", "yaml", "psycopg", "pytz", "msgspec"], bootstrap, script)
    assert (done.returncode, done.stdout) == (1, "sum(n)\n3\n")
    assert "the function soundex" in done.stderr
    assert 'pip install ".[spark]"' in done.stderr
    assert 'pip install ".[sql]"' in run_without(["duckdb"], bootstrap, "SELECT 1").stderr


def test_duckdb_reaches_nothing_outside(tmp_path):
    (tmp_path / "file").write_text("a")
    with Database() as database:
        for name in ("autoinstall_known_extensions", "autoload_known_extensions"):
            assert database.evaluate(f"current_setting('{name}')") is False
        with pytest.raises(QueryFailure, match="disabled"):
            database.run(f"SELECT * FROM read_text('{tmp_path}/file')")


def test_the_prompt_outlasts_a_mistake_and_an_interrupt(bootstrap, topic):
    fill(bootstrap, topic, [{"n": n} for n in range(2000)])
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "kcli", "sql", "--bootstrap-server", bootstrap, "--output=csv"]

    def after(typed, wanted):
        os.write(ours, typed.encode())
        written = b""
        while wanted.encode() not in written:
            written += os.read(ours, 65536)
        return written.decode()

    with subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs) as child:
        os.close(theirs)
        try:
            after("", "sql> ")
            assert "cannot be resolved" in after(f"SELECT m FROM {topic};\n", "sql> ")
            tables = ", ".join(f"{topic} {name}" for name in "abcd")
            after(
                f"SELECT 6 * 7; SELECT sum(a.n * b.n % 7 * c.n % 7 * d.n) FROM {tables};\n", "\n42"
            )
            child.send_signal(signal.SIGINT)
            after("", "sql> ")
            assert "1999000" in after(f"SELECT sum(n)\nFROM {topic};\n", "sql> ")
            os.write(ours, b"exit\n")
            assert child.wait() == 0
        finally:
            child.kill()
            os.close(ours)
