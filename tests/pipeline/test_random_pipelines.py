"""Random records, partitions, batch sizes and restarts: each sink has what plain Python gets.

TEST_PIPELINE_SEEDS=20 runs each query with that many seeds, which also take it to every sink.
"""

import contextlib
import json
import os
import random
from collections import defaultdict
from datetime import UTC, datetime

import pytest

from tests.pipeline.keyed_topics import Outputs, history, put
from tests.pipeline.support import (
    create,
    dead_letter_files,
    forget_last_commit,
    run_once,
    send,
    unordered,
    write_file,
)

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900), pytest.mark.usefixtures("spark")]

SINKS = ("postgres", "topic", "parquet", "opensearch")
SCHEMA = "id INT, who STRING, city STRING, n INT"
ROUNDS = 3


def totals(rows):
    sums = defaultdict(int)
    for row in rows:
        sums[row["city"]] += row["n"]
    return [{"city": city, "total": total} for city, total in sums.items()]


def joined(rows, people):
    pairs = ((row, people.get(row["who"])) for row in rows)
    return [{"id": row["id"], "city": p["city"], "n": row["n"]} for row, p in pairs if p]


def top(rows, column):
    return sorted(rows, key=lambda row: (-row[column], row.get("id", 0), row["city"] or ""))[:2]


class World:
    """The stream `s`, with each row as it joined `t` then, and the tables `t` and `u`."""

    def __init__(self):
        self.s, self.s_with_t, self.t, self.u = [], [], {}, {}


SUMS = "SELECT city, sum(n) AS total FROM {} GROUP BY city"
JOIN = "SELECT {0}.id, t.city, {0}.n FROM {0} JOIN t ON {0}.who = t._key"
# Each query's sources, its SQL, its sink's key, and its answer.
QUERIES = {
    "stream-filter": (
        "s",
        "SELECT id, who, city, n FROM s WHERE n > 0",
        "id",
        lambda w: [r for r in w.s if r["n"] > 0],
    ),
    "stream-having": (
        "s",
        SUMS.format("s") + " HAVING total > 0",
        None,
        lambda w: [r for r in totals(w.s) if r["total"] > 0],
    ),
    "stream-and-table": (
        "st",
        SUMS.format(f"({JOIN.format('s')})"),
        None,
        lambda w: totals(w.s_with_t),
    ),
    "stream-top": (
        "s",
        SUMS.format("s") + " ORDER BY total DESC, city LIMIT 2",
        None,
        lambda w: top(totals(w.s), "total"),
    ),
    "table-top": (
        "t",
        "SELECT id, who, city, n FROM t ORDER BY n DESC, id LIMIT 2",
        None,
        lambda w: top(w.t.values(), "n"),
    ),
    "table-filter": (
        "t",
        "SELECT id, who, city, n FROM t WHERE n > 0",
        "id",
        lambda w: [r for r in w.t.values() if r["n"] > 0],
    ),
    "table-join": ("tu", JOIN.format("u"), "id", lambda w: joined(w.u.values(), w.t)),
    "table-having": (
        "t",
        SUMS.format("t") + " HAVING total > 0",
        None,
        lambda w: [r for r in totals(w.t.values()) if r["total"] > 0],
    ),
}
SEEDS = range(int(os.environ.get("TEST_PIPELINE_SEEDS", 1)))
CASES = [
    (query, SINKS[(index + seed) % len(SINKS)], seed)
    for seed in SEEDS
    for index, query in enumerate(QUERIES)
]


class Killed(Exception):
    pass


@contextlib.contextmanager
def killed_somewhere(chance, sink):
    """End a run just before or after one of the writes that outlast it, if it gets that far."""
    from kcli.pipeline.sinks import keyed, topic
    from kcli.pipeline.sinks.parquet.sink import Parquet
    from kcli.pipeline.tables.journal import TableJournal

    left = chance.randrange(5)

    def mortal(write):
        def pass_a_moment():
            nonlocal left
            left -= 1
            if left < 0:
                raise Killed

        def wrapped(*arguments):
            pass_a_moment()
            result = write(*arguments)
            pass_a_moment()
            return result

        return wrapped

    kind = {"topic": topic.Topic, "parquet": Parquet}.get(sink, keyed.KeyedSink)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(kind, "write", mortal(kind.write))
        patch.setattr(TableJournal, "save", mortal(TableJournal.save))
        try:
            yield
        except Exception:  # In a batch's planning, Spark wraps it.
            if left >= 0:
                raise


def run_with_a_mishap(chance, path, bootstrap, sink):
    mishap = chance.choice(["none", "kill", "replay"])
    if mishap == "kill":
        with killed_somewhere(chance, sink):
            run_once(path, bootstrap)
    elif mishap == "replay":
        run_once(path, bootstrap)
        forget_last_commit(path)
    run_once(path, bootstrap)
    return mishap


def random_records(chance, ids, table):
    """`table` is brought up to date. None stands for a stream, which has no tombstones."""
    records = []
    for _ in range(chance.randint(3, 7)):
        key, kind = chance.choice("abcde"), chance.random()
        row = {"id": next(ids), "who": chance.choice("abcde"), "n": chance.randint(-4, 6)}
        row["city"] = chance.choice(["X", "Y", "Z", None])
        value = b"{bad" if kind < 0.1 else None if kind < 0.35 and table is not None else row
        records.append((key, value))
        if table is not None and value is None:
            table.pop(key, None)
        elif table is not None and value is row:
            table[key] = row
    return records


@pytest.mark.usefixtures("two_partitions")
@pytest.mark.parametrize(("query", "sink", "seed"), CASES)
def test_a_sink_has_the_answer(request, bootstrap, topic, tmp_path, query, sink, seed):
    names, sql, key, answer = QUERIES[query]
    chance, world, ids, bad = random.Random(f"{query} {seed}"), World(), iter(range(1000)), 0
    servers = {sink: request.getfixturevalue(sink)} if sink in ("postgres", "opensearch") else {}
    out = Outputs(f"{topic}-out", tmp_path, bootstrap, **servers)
    if sink == "topic" and query == "stream-and-table":
        key = "city"
    sources = {}
    for name in names:
        create(bootstrap, f"{topic}-{name}", chance.randint(1, 3))
        kind = "stream" if name == "s" else "table"
        sources[name] = {"topic": f"{topic}-{name}", "as": kind, "schema": SCHEMA}

    for _ in range(ROUNDS):
        for name in sorted(names, key="tus".index):
            records = random_records(chance, ids, None if name == "s" else getattr(world, name))
            put(bootstrap, f"{topic}-{name}", records)
            bad += sum(isinstance(value, bytes) for _, value in records)
            if name == "s":
                rows = [value for _, value in records if isinstance(value, dict)]
                world.s += rows
                world.s_with_t += joined(rows, world.t)
        size = chance.choice([3, 5, 100])
        document = {"sources": sources, "sql": sql, "sink": out.sink(sink, key)}
        path = write_file(tmp_path, **document, batch_records=size, max_dead_letters=1000)
        mishap = run_with_a_mishap(chance, path, bootstrap, sink)
        assert out.rows(sink) == unordered(answer(world)), mishap

    assert len(dead_letter_files(path)) == bad
    if sink == "topic" and query != "stream-and-table":
        held = {}
        for record_key, value in history(bootstrap, out.name):
            assert held.get(record_key) != value, "a record that changes nothing"
            held[record_key] = value


START, WINDOW, DELAY = 1_577_836_800, 60, 20
WINDOWS = f"""
    SELECT unix_seconds(window.start) AS start, sum(n) AS total
    FROM s GROUP BY window(at, '{WINDOW} seconds')
"""
WINDOWS_IN_CODE = f"""
def job(s):
    s.withWatermark("at", "{DELAY} seconds").createOrReplaceTempView("s")
    return s.sparkSession.sql({WINDOWS!r})
"""
WINDOW_CASES = [
    (set_by, SINKS[(2 * index + seed) % len(SINKS)], seed)
    for seed in SEEDS
    for index, set_by in enumerate(("source", "query"))
]


def random_times(chance, newest, closed):
    """A partition's next seconds: some within the delay of its `newest`, and some `closed`."""
    seconds = []
    for _ in range(chance.randint(2, 4)):
        seconds.append(newest + chance.choice([-DELAY, chance.randint(-DELAY, 2 * WINDOW)]))
        newest = max(newest, seconds[-1])
    seconds.append(newest + chance.randint(1, WINDOW))
    for _ in range(chance.randint(1, 2) if closed else 0):
        late = closed - chance.choice([1, chance.randint(1, 3 * WINDOW)])
        seconds.insert(chance.randint(0, len(seconds)), late)
    return seconds


@pytest.mark.filterwarnings("ignore:Rows still in open windows")
@pytest.mark.parametrize(("set_by", "sink", "seed"), WINDOW_CASES)
def test_a_row_is_in_its_window_or_is_late(request, bootstrap, topic, tmp_path, set_by, sink, seed):
    chance, ids = random.Random(f"windows {set_by} {seed}"), iter(range(1000))
    servers = {sink: request.getfixturevalue(sink)} if sink in ("postgres", "opensearch") else {}
    out = Outputs(f"{topic}-out", tmp_path, bootstrap, **servers)
    source = {"topic": topic, "schema": "id INT, at TIMESTAMP, n INT"}
    document = {"sources": {"s": source}, "sink": out.sink(sink, "start")}
    document["mode"] = "append" if sink == "parquet" else "update"
    if set_by == "source":
        source["watermark"] = {"column": "at", "delay": f"{DELAY}s"}
        document["sql"] = WINDOWS
    else:
        (tmp_path / "job.py").write_text(WINDOWS_IN_CODE)
        document["python"] = "job.py:job"
    newest = [START] * chance.randint(2, 3)
    create(bootstrap, topic, len(newest))
    sums, late, closed = defaultdict(int), [], 0

    for _ in range(ROUNDS):
        for partition, before in enumerate(newest):
            seconds, rows = random_times(chance, before, closed), []
            for second in seconds:
                at = datetime.fromtimestamp(second, UTC).isoformat()
                rows.append({"id": next(ids), "at": at, "n": chance.randint(1, 99)})
                if second < closed:
                    late.append(rows[-1]["id"])
                else:
                    sums[second - second % WINDOW] += rows[-1]["n"]
            send(bootstrap, topic, rows, partition)
            newest[partition] = max(seconds)
        closed = (min(newest) - DELAY) // WINDOW * WINDOW
        path = write_file(tmp_path, **document, batch_records=chance.choice([5, 8, 100]))
        mishap = run_with_a_mishap(chance, path, bootstrap, sink)
        shown = [start for start in sums if start < closed or sink != "parquet"]
        assert out.rows(sink) == unordered({"start": s, "total": sums[s]} for s in shown), mishap
        assert sorted(json.loads(e["value"])["id"] for e in dead_letter_files(path)) == late
