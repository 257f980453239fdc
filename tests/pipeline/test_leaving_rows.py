"""Streams whose rows can leave their result, and streams with a LIMIT."""

import pytest

from tests.pipeline.keyed_topics import Outputs, history
from tests.pipeline.support import (
    ORDER,
    dead_letter_files,
    fill,
    forget_last_commit,
    orders,
    run_once,
    send,
    unordered,
    write_file,
)

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600), pytest.mark.usefixtures("spark")]


def spent(**amounts):
    return [{"customer": name, "amount": amount} for name, amount in amounts.items()]


@pytest.fixture
def out(bootstrap, topic, tmp_path, postgres):
    return Outputs(f"{topic}-out", tmp_path, bootstrap, postgres=postgres)


def test_only_a_group_that_was_there_gets_a_tombstone(bootstrap, topic, tmp_path, out):
    fill(bootstrap, topic, spent(a=4, b=0, c=2))
    groups = "SELECT customer, sum(amount) AS n FROM o GROUP BY customer HAVING n > 0"
    sql = f"SELECT customer, 8 / n AS x FROM ({groups})"
    sources = {"o": {"topic": topic, "schema": ORDER}}
    path = write_file(tmp_path, sources=sources, sql=sql, sink=out.sink("topic"))
    run_once(path, bootstrap)
    send(bootstrap, topic, spent(a=-4, b=-1, c=0))
    run_once(path, bootstrap)
    forget_last_commit(path)
    run_once(path, bootstrap)
    *first, last = history(bootstrap, out.name)
    assert sorted(first) == [("a", {"customer": "a", "x": 2}), ("c", {"customer": "c", "x": 4})]
    assert last == ("a", None)


def test_a_checkpoint_that_knew_no_deletes_goes_on(monkeypatch, bootstrap, topic, tmp_path, out):
    """Spark's state has only the aggregates that the query uses, and must still fit."""
    fill(bootstrap, topic, spent(a=4, b=1))
    groups = "SELECT customer, max(id) AS unused, sum(amount) AS amount FROM o GROUP BY 1"
    sql = f"SELECT customer, amount FROM ({groups}) WHERE amount > 0"
    sources = {"o": {"topic": topic, "schema": ORDER}}
    path = write_file(tmp_path, sources=sources, sql=sql, sink=out.sink("postgres"))
    with monkeypatch.context() as earlier:
        earlier.setattr("kcli.pipeline.runtime.job._removing", lambda sink, *_: sink)
        run_once(path, bootstrap)
    send(bootstrap, topic, spent(a=-9, b=1))
    run_once(path, bootstrap)
    assert out.rows("postgres") == spent(b=2)


def test_a_session_that_is_merged_leaves(bootstrap, topic, tmp_path, out):
    fill(bootstrap, topic, [{"id": second, "customer": "a"} for second in (0, 15)])
    sql = (
        "SELECT unix_seconds(session_window.start) AS start, count(*) AS n FROM o "
        "GROUP BY customer, session_window(timestamp_seconds(id), '10 seconds')"
    )
    sources = {"o": {"topic": topic, "schema": ORDER}}
    path = write_file(tmp_path, sources=sources, sql=sql, sink=out.sink("postgres", "start"))
    run_once(path, bootstrap)
    assert out.rows("postgres") == unordered({"start": s, "n": 1} for s in (0, 15))
    send(bootstrap, topic, [{"id": 8, "customer": "a"}])
    run_once(path, bootstrap)
    assert out.rows("postgres") == [{"start": 0, "n": 3}]


@pytest.mark.usefixtures("two_partitions")
def test_a_limit_spans_runs_and_reads_every_record(bootstrap, topic, tmp_path, out):
    fill(bootstrap, topic, [*orders(0, 100), b"bad"], partitions=2)
    sources = {"o": {"topic": topic, "schema": ORDER}}
    sink = out.sink("parquet")
    path = write_file(tmp_path, sources=sources, sql="SELECT id FROM o LIMIT 5", sink=sink)
    totals = run_once(path, bootstrap)
    assert (totals.rows_in, totals.rows_out, totals.lag) == (101, 5, 0)
    send(bootstrap, topic, [*orders(100, 200), b"worse"])
    totals = run_once(path, bootstrap)
    assert (totals.rows_in, totals.rows_out, totals.lag) == (101, 0, 0)
    assert [letter["value"] for letter in dead_letter_files(path)] == ["bad", "worse"]
    assert len(out.rows("parquet")) == 5
