"""Which rows are late, and when windows close."""

import json
import random
import time
from collections import Counter
from datetime import UTC, datetime

import pytest

from tests.pipeline.support import (
    create,
    dead_letter_files,
    forget_last_commit,
    parquet_rows,
    run_once,
    running,
    send,
    write_file,
)

pytestmark = [
    pytest.mark.slow,
    pytest.mark.timeout(900),
    pytest.mark.usefixtures("spark"),
    pytest.mark.filterwarnings("ignore:Rows still in open windows"),
]

START = 1_577_836_800
IN_2099 = 4_070_908_800 - START
COUNT = "SELECT window.start, count(*) AS n FROM events GROUP BY window(at, '1 minute')"


def at(*seconds):
    return [{"id": s, "at": datetime.fromtimestamp(START + s, UTC).isoformat()} for s in seconds]


def pipeline(folder, topic, sql=COUNT, watermark=(), source=(), **options):
    watermark = {"column": "at", "delay": "10s", "idle": "1h", **dict(watermark)}
    watermark = {name: value for name, value in watermark.items() if value}
    source = {"topic": topic, "schema": "id LONG, at TIMESTAMP", **dict(source)}
    options.setdefault("sink", {"type": "parquet", "path": "out"})
    sources = {"events": source | {"watermark": watermark}}
    return write_file(folder, sources=sources, sql=sql, **options)


def windows(folder):
    """The count of each window, by its first second."""
    rows = parquet_rows(folder / "out") if list(folder.glob("out/*.parquet")) else []
    counts = {int(row["start"].timestamp()) - START: row["n"] for row in rows}
    assert len(counts) == len(rows)
    return counts


def reasons(path):
    return {json.loads(e["value"])["id"]: e["reason"] for e in dead_letter_files(path)}


@pytest.mark.parametrize("most_timed", [128, 1], ids=["observed", "read again"])
def test_a_backlog_loses_no_row(bootstrap, topic, tmp_path, monkeypatch, most_timed):
    monkeypatch.setattr("kcli.pipeline.sources.reading.MOST_TIMED", most_timed)
    sparse, chance = list(range(0, 600, 20)), random.Random(14)
    early = sorted(sparse + [chance.randrange(60) for _ in range(90)])
    late = sorted(sparse + [chance.randrange(540, 600) for _ in range(90)])
    create(bootstrap, topic, 2)
    path = pipeline(tmp_path, topic, batch_records=60)
    for half in (slice(60), slice(60, None)):
        for partition, seconds in enumerate((early, late)):
            send(bootstrap, topic, at(*[*seconds, 900][half]), partition)
        assert run_once(path, bootstrap).dead_letters == 0
    assert windows(tmp_path) == Counter(second // 60 * 60 for second in early + late)


def test_late_rows_and_wrong_clocks_are_dead_letters(bootstrap, topic, tmp_path):
    create(bootstrap, topic)
    path = pipeline(tmp_path, topic)
    send(bootstrap, topic, at(5, IN_2099, 100))
    assert run_once(path, bootstrap).dead_letters == 1
    # The watermark is at 90. The window of 61 is still open, so that row can be counted.
    send(bootstrap, topic, at(1, 2, 59, 61, 200))
    totals = run_once(path, bootstrap)
    assert (totals.dead_letters, totals.late) == (3, 3)
    assert windows(tmp_path) == {0: 1, 60: 2}
    found = reasons(path)
    assert found.pop(IN_2099) == "the time in 'at' is far ahead of the clock"
    assert sorted(found) == [1, 2, 59]
    assert all("late" in reason for reason in found.values())


def test_a_clock_that_is_a_little_ahead_makes_no_row_late(bootstrap, topic, tmp_path):
    now = int(time.time()) - START
    create(bootstrap, topic)
    path = pipeline(tmp_path, topic, watermark={"delay": "10m"})
    for second in (now + 3000, now):
        send(bootstrap, topic, at(second))
        assert run_once(path, bootstrap).dead_letters == 0


def test_a_row_is_in_all_of_its_sliding_windows_or_in_none(bootstrap, topic, tmp_path):
    create(bootstrap, topic)
    path = pipeline(tmp_path, topic, COUNT.replace("'1 minute'", "'60 seconds', '30 seconds'"))
    send(bootstrap, topic, at(110))
    run_once(path, bootstrap)
    send(bootstrap, topic, at(89, 90, 300))
    run_once(path, bootstrap)
    assert list(reasons(path)) == [89]
    assert windows(tmp_path) == {60: 2, 90: 2}


def test_a_row_at_exactly_the_delay_is_not_late_nor_lost_in_a_replay(bootstrap, topic, tmp_path):
    create(bootstrap, topic)
    path = pipeline(tmp_path, topic, "SELECT id FROM events", source={"deduplicate": "id"})
    send(bootstrap, topic, at(100))
    run_once(path, bootstrap)
    send(bootstrap, topic, at(90, 89, 100))
    run_once(path, bootstrap)
    forget_last_commit(path)
    run_once(path, bootstrap)
    assert sorted(row["id"] for row in parquet_rows(tmp_path / "out")) == [90, 100]
    assert [json.loads(letter["value"])["id"] for letter in dead_letter_files(path)] == [89]


def test_no_row_is_late_for_a_query_that_closes_nothing(bootstrap, topic, tmp_path):
    create(bootstrap, topic)
    send(bootstrap, topic, at(500, 600, 1))
    totals = run_once(
        pipeline(tmp_path, topic, "SELECT id FROM events", batch_records=1), bootstrap
    )
    assert (totals.rows_out, totals.dead_letters) == (3, 0)


def test_a_partition_holds_the_others_back_until_it_is_idle(bootstrap, topic, tmp_path):
    create(bootstrap, topic, 2)
    send(bootstrap, topic, at(5, 100), 0)
    with pytest.warns(UserWarning, match=f"waits for {topic}-1"):
        run_once(pipeline(tmp_path, topic), bootstrap)
    assert windows(tmp_path) == {}
    run_once(pipeline(tmp_path, topic, watermark={"idle": "1ms"}), bootstrap)
    assert windows(tmp_path) == {0: 1}

    send(bootstrap, topic, at(95), 1)
    send(bootstrap, topic, at(200), 0)
    with running(pipeline(tmp_path, topic, watermark={"idle": "3s"}), bootstrap) as wait:
        wait(lambda: len(list(tmp_path.glob("out/*.parquet"))) == 2)
    assert windows(tmp_path) == {0: 1, 60: 2}


def test_once_does_not_wait_for_an_empty_partition(bootstrap, topic, tmp_path):
    create(bootstrap, topic, 2)
    send(bootstrap, topic, at(5, 100), 0)
    run_once(pipeline(tmp_path, topic, watermark={"idle": None}), bootstrap)
    assert windows(tmp_path) == {0: 1}


def test_a_source_that_is_used_twice(bootstrap, topic, tmp_path):
    create(bootstrap, topic, 2)
    send(bootstrap, topic, at(1, 2, 3, 4, 300), 0)
    send(bootstrap, topic, at(70, 130, 200, 250, 300), 1)
    twice = "(SELECT at FROM events UNION ALL SELECT at FROM events)"
    run_once(pipeline(tmp_path, topic, COUNT.replace("events", twice), batch_records=4), bootstrap)
    assert windows(tmp_path) == {0: 8, 60: 2, 120: 2, 180: 2}


def test_a_watermark_set_in_code_waits_for_the_backlog(spark, bootstrap, topic, tmp_path):
    from pyspark.sql import functions as F

    from kcli.pipeline import Pipeline

    create(bootstrap, topic, 2)
    send(bootstrap, topic, at(1, 2, 3, 4, 300), 0)
    send(bootstrap, topic, at(70, 130, 200, 300), 1)
    job = Pipeline(spark, tmp_path / "job", {"bootstrap.servers": bootstrap}, batch_records=2)
    events = job.source(topic, schema="at TIMESTAMP").withWatermark("at", "10 seconds")
    counts = events.groupBy(F.window("at", "1 minute")).agg(F.count("*").alias("n"))
    sink = {"type": "parquet", "path": tmp_path / "out"}
    job.run(counts.select("window.start", "n"), sink, once=True)
    assert windows(tmp_path) == {0: 4, 60: 1, 120: 1, 180: 1}


def in_code(folder, topic, timed):
    """A pipeline that counts the windows of `timed`, an expression of `events`."""
    (folder / "job.py").write_text(
        "from pyspark.sql import functions as F\n"
        "def job(events):\n"
        f"    counts = {timed}.groupBy(F.window('t', '1 minute')).count()\n"
        "    return counts.selectExpr('window.start', 'count AS n')\n"
    )
    sources = {"events": {"topic": topic, "schema": "id LONG, at TIMESTAMP"}}
    sink = {"type": "parquet", "path": "out"}
    return write_file(folder, sources=sources, python="job.py:job", sink=sink)


@pytest.mark.parametrize("uses", [1, 2])
def test_a_watermark_set_in_code_keeps_dead_letters(bootstrap, topic, tmp_path, uses):
    create(bootstrap, topic)
    rows = "events" + ".union(events)" * (uses - 1)
    timed = f"{rows}.where('id > 0').selectExpr('at AS t').withWatermark('t', '10 seconds')"
    path = in_code(tmp_path, topic, timed)
    send(bootstrap, topic, at(5, IN_2099, 100))
    run_once(path, bootstrap)
    send(bootstrap, topic, at(1, 2, 61, 200))
    assert run_once(path, bootstrap).late == 2
    assert windows(tmp_path) == {0: uses, 60: 2 * uses}
    assert sorted(reasons(path)) == [1, 2, IN_2099]


def test_a_row_that_is_late_by_a_derived_time_fails_the_run(bootstrap, topic, tmp_path):
    from kcli.pipeline import PipelineError

    create(bootstrap, topic)
    timed = "events.selectExpr('{} AS t').withWatermark('t', '10 seconds')"
    path = in_code(tmp_path, topic, timed.format(f"timestamp_seconds(id + {START})"))
    send(bootstrap, topic, at(5, 100))
    run_once(path, bootstrap)
    send(bootstrap, topic, at(1, 61, 200))
    for _ in range(2):
        with pytest.raises(PipelineError, match="after the query's own watermark"):
            run_once(path, bootstrap)
    run_once(in_code(tmp_path, topic, timed.format("at")), bootstrap)
    assert windows(tmp_path) == {0: 1, 60: 2}
    assert list(reasons(path)) == [1]


def test_a_join_of_a_source_with_itself_keeps_its_late_rows(spark, bootstrap, topic, tmp_path):
    from kcli.pipeline import Pipeline

    create(bootstrap, topic)
    job = Pipeline(spark, tmp_path / "job", {"bootstrap.servers": bootstrap})
    events = job.source(topic, schema="id LONG, at TIMESTAMP")
    left = events.selectExpr("id", "at AS a").withWatermark("a", "10 seconds")
    right = events.selectExpr("at AS b").withWatermark("b", "20 seconds")
    pairs = left.join(right, left.a == right.b).select("id")
    for seconds, late in (((100,), 0), ((79, 85), 1)):
        send(bootstrap, topic, at(*seconds))
        assert job.run(pairs, {"type": "parquet", "path": tmp_path / "out"}, once=True).late == late
    assert sorted(row["id"] for row in parquet_rows(tmp_path / "out")) == [85, 100]


def test_a_watermark_that_was_thrown_into_the_future_comes_back(
    bootstrap, topic, tmp_path, monkeypatch
):
    create(bootstrap, topic)
    send(bootstrap, topic, at(5, 70, IN_2099))
    with monkeypatch.context() as as_in_an_old_checkpoint:  # There, Spark moved it.
        as_in_an_old_checkpoint.setattr(
            "kcli.pipeline.runtime.watermarks.Watermarks.advance", lambda *_: 0
        )
        run_once(pipeline(tmp_path, topic, watermark={"max_ahead": "40000d"}), bootstrap)
    assert windows(tmp_path) == {0: 1, 60: 1}
    path = pipeline(tmp_path, topic)
    send(bootstrap, topic, at(80, 130, 300))
    with pytest.warns(UserWarning, match="to 2098-12-31.* back at 2020-01-01T00:02:00"):
        run_once(path, bootstrap)
    assert windows(tmp_path) == {0: 1, 60: 1, 120: 1}
    assert list(reasons(path)) == [80]
