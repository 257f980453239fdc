"""Looking after a pipeline: its limit on dead letters, its status, and retries."""

import json
import re
import threading

import pytest

from tests.pipeline.keyed_topics import put
from tests.pipeline.support import (
    ORDER,
    checkpoint_of,
    committed,
    create,
    dead_letter_files,
    fill,
    forget_last_commit,
    orders,
    parquet_rows,
    run_once,
    running,
    send,
    settled_records,
    unordered,
    write_file,
)
from tests.support.tools import run, wait_for

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900), pytest.mark.usefixtures("spark")]

PARQUET = {"type": "parquet", "path": "out"}


def words(first, last):
    return [{"id": f"x{n}"} for n in range(first, last)]


def status(kcli_here, path):
    return json.loads(kcli_here("pipeline", "status", path, "--output", "json").stdout)


def listed(kcli_here, path, *flags):
    lines = kcli_here("pipeline", "dead-letters", path, *flags).stdout.splitlines()
    return [json.loads(line) for line in lines]


def test_a_first_run_of_only_dead_letters_fails_in_place(kcli_here, bootstrap, topic, tmp_path):
    def file(schema):
        sources = {topic: {"schema": schema}}
        return write_file(tmp_path, sources=sources, sink=PARQUET, batch_records=4)

    fill(bootstrap, topic, words(0, 6))
    path = file("id INT")
    for command in (["check"], ["run", "--once"]):
        errors = kcli_here("pipeline", *command, path, status=1).stderr
        assert re.search("Every record is a dead letter.*'id'", errors)
        assert "is valid" not in errors
    found = status(kcli_here, path)
    assert (found["state"], found["lag"], found["dead_letters"]) == ("failed", 6, 0)
    assert "Every record" in found["last_error"]["message"]
    run_once(file("id STRING"), bootstrap)
    assert unordered(parquet_rows(tmp_path / "out")) == words(0, 6)
    assert dead_letter_files(path) == []
    assert status(kcli_here, path)["state"] == "stopped"


def test_a_first_batch_of_dead_letters_is_not_the_whole_run(bootstrap, topic, tmp_path):
    fill(bootstrap, topic, [b"bad", b"bad", *orders(0, 1)])
    path = write_file(tmp_path, sources={topic: {"schema": ORDER}}, sink=PARQUET, batch_records=2)
    assert run_once(path, bootstrap).dead_letters == 2


def test_mostly_dead_letters_stop_a_batch_before_a_topic_has_it(bootstrap, topic, tmp_path):
    from kcli.pipeline import PipelineError

    def file(schema, **options):
        sink = {"type": "topic", "topic": f"{topic}-out"}
        return write_file(tmp_path, sources={topic: {"schema": schema}}, sink=sink, **options)

    fill(bootstrap, topic, [{"id": 1}] * 100 + words(0, 400))
    assert run_once(file("id INT"), bootstrap).dead_letters == 400
    send(bootstrap, topic, [{"id": 2}, *words(400, 501)])
    with pytest.raises(PipelineError, match="501 of the last 1,000 records"):
        run_once(file("id INT"), bootstrap)
    assert committed(bootstrap, f"{tmp_path.name}-pipeline") == 500
    assert run_once(file("id STRING"), bootstrap).rows_out == 102
    assert len(settled_records(bootstrap, f"{topic}-out")) == 202
    send(bootstrap, topic, [b"bad"] * 600)
    assert run_once(file("id STRING", max_dead_letters=1000), bootstrap).dead_letters == 600


def test_a_live_pipeline_outlasts_a_bad_record_and_shows_its_status(
    kcli_here, bootstrap, topic, tmp_path
):
    fill(bootstrap, topic, [b"bad"], partitions=2)
    source = {"schema": "at TIMESTAMP", "watermark": {"column": "at", "delay": "1m", "idle": "0s"}}
    path = write_file(tmp_path, sources={topic: source}, sink=PARQUET)
    assert [status(kcli_here, path)[name] for name in ("state", "lag")] == ["new", 1]
    with running(path, bootstrap) as wait:
        wait((checkpoint_of(path) / "spark/commits/0").exists)
        send(bootstrap, topic, [{"at": "2020-01-01T00:05:00Z"}, {"at": "2099-01-01T00:00:00Z"}], 0)
        wait(lambda: committed(bootstrap, f"{tmp_path.name}-pipeline") == 3)
        assert status(kcli_here, path)["state"] == "running"
    send(bootstrap, topic, [b"unread"] * 4)
    command = ["kcli", "pipeline", "status", path, "--bootstrap-server", bootstrap]
    without_java = {"JAVA_HOME": str(tmp_path)}
    found = json.loads(run(*command, "--output", "json", env=without_java).stdout)
    assert (found["state"], found["lag"], found["rows_out"]) == ("stopped", 4, 1)
    assert found["rows_in_per_second"] >= found["rows_out_per_second"]
    assert found["watermark"] == "2020-01-01T00:04:00.000Z"
    assert list(found["dead_letters_by_reason"].values()) == [1, 1]
    assert "\n  1: the time in 'at' is far ahead" in kcli_here(*command[1:]).stdout


@pytest.mark.parametrize("kept_in", ["files", "a topic"])
def test_a_retried_letter_counts_once(kcli_here, bootstrap, topic, tmp_path, kept_in):
    from tests.pipeline.test_checkpoints import delete_records

    def file(kind):
        which = {"topic": topic} if kept_in == "files" else {"pattern": topic}
        return write_file(
            tmp_path,
            sources={"o": which | {"schema": f"id {kind}"}},
            sql="SELECT count(*) AS n, sum(_offset) AS offsets, max(_topic) AS topic, "
            "max(_headers[0].value) AS header, unix_millis(min(_timestamp)) AS oldest FROM o",
            sink=PARQUET,
            **({} if kept_in == "files" else {"dead_letters": f"{topic}-bad"}),
        )

    create(bootstrap, topic)
    send(bootstrap, topic, words(0, 1), timestamp=1000)
    send(bootstrap, topic, [{"id": 1}, b"\xff"])
    send(bootstrap, topic, words(3, 4), headers=[("h", b"kept")])
    path = file("INT")
    run_once(path, bootstrap)
    assert [letter.get("value") for letter in listed(kcli_here, path)] == [
        '{"id": "x0"}',
        None,
        '{"id": "x3"}',
    ]
    delete_records(bootstrap, topic, before=1)
    file("STRING")
    for _ in range(2):
        assert [letter["offset"] for letter in listed(kcli_here, path, "--retry")] == [2]
        forget_last_commit(path)
        run_once(path, bootstrap)
        expected = {"n": 3, "offsets": 4, "topic": topic, "header": "kept", "oldest": 1000}
        assert parquet_rows(tmp_path / "out") == [expected]
    assert committed(bootstrap, f"{tmp_path.name}-pipeline") == 4
    kcli_here("pipeline", "reset", path)
    assert listed(kcli_here, path) == []


def test_a_retry_that_was_cut_short_and_a_failed_batch(kcli_here, bootstrap, topic, tmp_path):
    def file(kind):
        sources = {topic: {"schema": f"id {kind}"}}
        return write_file(tmp_path, sources=sources, sql=sql, sink=sink, max_dead_letters=1)

    from kcli.pipeline import files
    from kcli.pipeline.runtime import retrying
    from kcli.pipeline.runtime.status import inspecting

    sql, sink = f"SELECT string(id) AS id FROM {topic}", PARQUET
    fill(bootstrap, topic, [{"id": 1}, *words(0, 1)])
    run_once(path := file("INT"), bootstrap)
    send(bootstrap, topic, words(1, 2))
    assert "2 of the last" in kcli_here("pipeline", "run", path, "--once", status=1).stderr
    plan = files.load(file("STRING"))
    with inspecting(plan, {"bootstrap.servers": bootstrap}, None) as (checkpoint, kafka):
        assert retrying.resend(plan, checkpoint, kafka) == 1
        checkpoint.state.retried_batch = -1  # As if it was killed after its transaction.
        checkpoint.save()
    assert listed(kcli_here, path, "--retry") == []
    assert sorted(row["id"] for row in parquet_rows(tmp_path / "out")) == ["1", "x0", "x1"]


def test_rejected_rows_are_retried_once_the_table_is_fixed(
    kcli_here, postgres, bootstrap, topic, tmp_path
):
    postgres.execute(f"CREATE TABLE {topic} (id int PRIMARY KEY CONSTRAINT small CHECK (id < 2))")
    fill(bootstrap, topic, [{"id": n} for n in range(4)])
    sink = {"type": "postgres", "url": postgres.url, "table": topic, "key": "id"}
    path = write_file(tmp_path, sources={topic: {"schema": "id INT"}}, sink=sink)
    run_once(path, bootstrap)
    postgres.execute(f"ALTER TABLE {topic} DROP CONSTRAINT small")
    assert listed(kcli_here, path, "--retry") == []
    assert sorted(row["id"] for row in postgres.rows(topic)) == [0, 1, 2, 3]


@pytest.mark.parametrize(
    ("sql", "source"),
    [
        ("SELECT id, max_by(n, _offset) AS n FROM o GROUP BY id", {}),
        ("SELECT id, n FROM o", {"deduplicate": ["id", "n"]}),
        ("SELECT a.id, b.n FROM o a JOIN o b ON a._offset = b._offset", {}),
    ],
    ids=["aggregate", "deduplication", "join"],
)
def test_a_retry_sends_held_rows_but_none_over_a_newer_one(
    kcli_here, postgres, bootstrap, topic, tmp_path, sql, source
):
    columns = "id int PRIMARY KEY, n int CONSTRAINT small CHECK (n < 2) CHECK (n < 9)"
    postgres.execute(f"CREATE TABLE {topic} ({columns})")
    create(bootstrap, topic)
    sources = {"o": {"topic": topic, "schema": "id INT, n INT"} | source}
    sink = {"type": "postgres", "url": postgres.url, "table": topic, "key": "id"}
    path = write_file(tmp_path, sources=sources, sql=sql, sink=sink)
    for values in ({0: 0, 1: 2, 2: 3, 3: 4, 4: 9}, {2: 1, 3: 5}):
        send(bootstrap, topic, [{"id": key, "n": n} for key, n in values.items()])
        run_once(path, bootstrap)
    assert len(listed(kcli_here, path)) == 5

    postgres.execute(f"ALTER TABLE {topic} DROP CONSTRAINT small")
    for _ in range(2):
        (left,) = listed(kcli_here, path, "--retry")
        assert json.loads(left["value"]) == {"id": 4, "n": 9}
        assert {row["id"]: row["n"] for row in postgres.rows(topic)} == {0: 0, 1: 2, 2: 1, 3: 5}
        forget_last_commit(path)


def test_a_retry_brings_a_table_into_step(kcli_here, postgres, bootstrap, topic, tmp_path):
    columns = "id bytea PRIMARY KEY, n int CONSTRAINT small CHECK (n < 2) CHECK (n < 9)"
    postgres.execute(f"CREATE TABLE {topic} ({columns})")
    create(bootstrap, topic)
    put(bootstrap, topic, {"held": {"n": 1}, "large": {"n": 2}, "huge": {"n": 9}, "was": {"n": 3}})
    path = write_file(
        tmp_path,
        sources={"t": {"topic": topic, "schema": "n INT", "as": "table"}},
        sql="SELECT binary(_key) AS id, n FROM t",
        sink={"type": "postgres", "url": postgres.url, "table": topic, "key": "id"},
        max_dead_letters=4,
    )
    run_once(path, bootstrap)
    postgres.execute(f"CREATE TABLE {topic}_uses (id bytea REFERENCES {topic})")
    postgres.execute(f"INSERT INTO {topic}_uses VALUES ('held')")
    put(bootstrap, topic, {"held": None, "was": {"n": 0}})
    run_once(path, bootstrap)
    assert len(listed(kcli_here, path)) == 4

    postgres.execute(f"DROP TABLE {topic}_uses")
    postgres.execute(f"ALTER TABLE {topic} DROP CONSTRAINT small")
    (left,) = listed(kcli_here, path, "--retry")
    assert json.loads(left["value"])["n"] == 9
    assert {row["id"]: row["n"] for row in postgres.rows(topic)} == {b"large": 2, b"was": 0}
    put(bootstrap, topic, {"large": None})
    run_once(path, bootstrap)
    assert postgres.rows(topic) == [{"id": b"was", "n": 0}]


def test_a_pattern_reads_only_whole_names(bootstrap, topic, tmp_path, monkeypatch):
    for name in (topic, f"{topic}-other"):
        fill(bootstrap, name, orders(0, 1))
    path = write_file(tmp_path, sources={"o": {"pattern": topic, "schema": ORDER}}, sink=PARQUET)
    with monkeypatch.context() as as_in_an_old_checkpoint:
        loose = {"subscribePattern": topic}
        as_in_an_old_checkpoint.setattr(
            "kcli.pipeline.sources.reading._subscription", lambda *_: loose
        )
        assert run_once(path, bootstrap).rows_in == 2
    for name in (topic, f"{topic}-other"):
        send(bootstrap, name, orders(1, 2))
    with pytest.warns(UserWarning, match=f"whole name of {topic}-other"):
        assert run_once(path, bootstrap).rows_in == 1


def test_a_stopped_pipeline_runs_again(spark, bootstrap, topic, tmp_path):
    from kcli.pipeline import Pipeline

    fill(bootstrap, topic, orders(0, 3))
    pipeline = Pipeline(spark, tmp_path / "job", {"bootstrap.servers": bootstrap})
    rows = pipeline.source(topic, schema=ORDER).select("id")
    sink = {"type": "parquet", "path": tmp_path / "out"}
    thread = threading.Thread(target=pipeline.run, args=(rows, sink))
    thread.start()
    try:
        wait_for(lambda: (tmp_path / "job/spark/commits/0").exists() or not thread.is_alive(), 600)
    finally:
        pipeline.stop()
        thread.join()
    send(bootstrap, topic, orders(3, 5))
    assert pipeline.run(rows, sink, once=True).rows_out == 2
