"""What arrives after a schema was inferred is taken whole, or stops the run with advice."""

import json
import re
from datetime import UTC, datetime

import pytest

from tests.pipeline.support import (
    checkpoint_of,
    committed,
    create,
    dead_letter_files,
    fill,
    parquet_rows,
    records,
    run_once,
    send,
    settled_records,
    write_file,
)

pytestmark = [
    pytest.mark.slow,
    pytest.mark.timeout(600),
    pytest.mark.usefixtures("spark"),
    pytest.mark.filterwarnings("ignore:The source .* has no schema"),
]


def test_a_fraction_and_a_new_field_reach_a_sink_that_can_take_them(bootstrap, topic, tmp_path):
    first = {"account": 12345678, "zip": "02134", "amount": 5, "_key": "own"}
    fill(bootstrap, f"{topic}-a", [first])
    sink = {"type": "topic", "topic": f"out-{topic}", "key": "account"}
    path = write_file(tmp_path, sources={"all": {"pattern": f"{topic}-.*"}}, sink=sink)
    run_once(path, bootstrap)
    later = [
        {"account": 2, "amount": 7},
        {"account": "02134"},
        {"account": 3, "Amount": 0.5, "new": True},
    ]
    fill(bootstrap, f"{topic}-b", later)
    with pytest.warns(UserWarning, match="now has `amount` DOUBLE, `new` BOOLEAN"):
        totals = run_once(path, bootstrap)

    found = [(r.key(), json.loads(r.value())) for r in settled_records(bootstrap, f"out-{topic}")]
    rest = {"zip": None, "_key_2": None}
    assert found == [
        (b"12345678", {"account": 12345678, "zip": "02134", "amount": 5, "_key_2": "own"}),
        (b"2", {"account": 2, "amount": 7, "new": None, **rest}),
        (b"3", {"account": 3, "amount": 0.5, "new": True, **rest}),
    ]
    assert [(e["topic"], e["offset"]) for e in dead_letter_files(path)] == [(f"{topic}-b", 1)]
    assert (totals.rows_out, totals.dead_letters) == (2, 1)


def test_a_sum_takes_a_new_field_and_stops_at_a_fraction(bootstrap, topic, tmp_path):
    from kcli.pipeline import PipelineError

    fill(bootstrap, topic, [{"amount": 5}])
    options = {
        "sql": "SELECT sum(amount) AS total FROM t",
        "sink": {"type": "parquet", "path": "o"},
    }
    path = write_file(tmp_path, sources={"t": {"topic": topic}}, batch_records=1, **options)
    run_once(path, bootstrap)
    send(bootstrap, topic, [{"amount": 2, "note": "x"}])
    with pytest.warns(UserWarning, match="now has `note` STRING"):
        run_once(path, bootstrap)
    send(bootstrap, topic, [{"amount": 0.5}])
    with pytest.raises(
        PipelineError, match=r"offset 2 of .* needs `amount` DOUBLE.* state"
    ) as error:
        run_once(path, bootstrap)
    assert parquet_rows(tmp_path / "o") == [{"total": 7}]
    assert committed(bootstrap, f"{tmp_path.name}-pipeline") == 2

    wider, as_before = re.findall(r'schema: "(.*?)"', error.value.hint)
    assert wider == "`amount` DOUBLE, `note` STRING"
    write_file(tmp_path, sources={"t": {"topic": topic, "schema": as_before}}, **options)
    send(bootstrap, topic, [{"amount": 1}])
    run_once(path, bootstrap)
    assert parquet_rows(tmp_path / "o") == [{"total": 8}]
    assert [letter["offset"] for letter in dead_letter_files(path)] == [2]


@pytest.mark.parametrize(
    ("sql", "cause"),
    [("SELECT n AS k FROM t", "the sink"), ("SELECT concat('n', n) AS k FROM t", "makes text")],
)
def test_a_key_never_changes_its_spelling(bootstrap, topic, tmp_path, sql, cause):
    from kcli.pipeline import PipelineError

    fill(bootstrap, topic, [{"n": 12345678}, {"n": 0.5}])
    sink = {"type": "topic", "topic": f"{topic}-out", "key": "k"}
    path = write_file(tmp_path, sources={"t": {"topic": topic}}, sql=sql, sink=sink)
    keep_schema(path, "`n` BIGINT")
    with pytest.raises(PipelineError, match=cause):
        run_once(path, bootstrap)
    assert records(bootstrap, f"{topic}-out") == []


def test_a_table_and_its_parquet_files_widen(bootstrap, topic, tmp_path):
    create(bootstrap, topic)
    send(bootstrap, topic, [{"n": 1}], key=b"a")
    sources = {"t": {"topic": topic, "as": "table"}}
    sql = "SELECT _key, n, rank() OVER (ORDER BY n) AS place FROM t"
    path = write_file(tmp_path, sources=sources, sql=sql, sink={"type": "parquet", "path": "o"})
    run_once(path, bootstrap)
    send(bootstrap, topic, [{"n": 0.5}], key=b"b")
    with pytest.warns(UserWarning, match="now has `n` DOUBLE"):
        run_once(path, bootstrap)
    found = {tuple(row.values()) for row in parquet_rows(tmp_path / "o")}
    assert found == {("b", 0.5, 1), ("a", 1, 2)}


def test_a_checkpoint_keeps_the_schema_that_an_earlier_release_inferred(bootstrap, topic, tmp_path):
    fill(bootstrap, topic, [{"n": 7, "at": "2026-01-01T10:00:00Z"}])
    for name in ("old", "new"):
        sink = {"type": "parquet", "path": name}
        path = write_file(tmp_path, name, sources={"t": {"topic": topic}}, sink=sink)
        if name == "old":
            keep_schema(path, "`n` DOUBLE, `at` STRING")
        run_once(path, bootstrap)
    assert repr(parquet_rows(tmp_path / "old")) == "[{'n': 7.0, 'at': '2026-01-01T10:00:00Z'}]"
    (row,) = parquet_rows(tmp_path / "new")
    assert (repr(row["n"]), row["at"]) == ("7", datetime(2026, 1, 1, 10, tzinfo=UTC))


def test_a_program_is_told_which_schema_to_give(spark, bootstrap, topic, tmp_path):
    from kcli.pipeline import Pipeline, PipelineError

    fill(bootstrap, topic, [{"n": 1}])
    pipeline = Pipeline(spark, tmp_path / "checkpoint", {"bootstrap.servers": bootstrap})
    rows = pipeline.source(topic)
    send(bootstrap, topic, [{"n": 1.5}])
    with pytest.raises(PipelineError, match="needs `n` DOUBLE"):
        pipeline.run(rows, {"type": "console"}, once=True)


def test_check_runs_a_commented_query_on_the_wider_schema(kcli_here, bootstrap, topic, tmp_path):
    fill(bootstrap, topic, [{"n": 1, "code": "9"}, {"n": 2.5, "code": "10"}])
    (path := tmp_path / "p.yaml").write_text(
        f"sources: {{t: {{topic: {topic}}}}}\nsink: {{type: console}}\n"
        "sql: >\n  -- The large ones.\n  SELECT n FROM t -- Not all.\n  WHERE n > 2; -- The end.\n"
    )
    keep_schema(path, "`n` BIGINT, `code` STRING")
    done = kcli_here("pipeline", "check", path)
    assert re.findall(r"\b\d\.\d\b", done.stdout) == ["2.5"]
    assert "'code' holds numbers as text" in done.stderr
    assert "will need: `n` DOUBLE" in done.stderr


def keep_schema(path, schema):
    checkpoint_of(path).mkdir(parents=True)
    state = {"version": 1, "inferred_schemas": {"t": schema}}
    (checkpoint_of(path) / "kcli.json").write_text(json.dumps(state))
