"""Topics as tables, alone and beside a stream."""

import json

import pytest

from tests.pipeline.keyed_topics import Outputs, history, put
from tests.pipeline.servers import serving
from tests.pipeline.support import (
    QUICK_JVM,
    checkpoint_of,
    create,
    dead_letter_files,
    forget_last_commit,
    parquet_rows,
    run_once,
    send,
    unordered,
    write_file,
)
from tests.support.tools import environment

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600), pytest.mark.usefixtures("spark")]

BY_CITY = "SELECT city, count(*) AS n FROM people GROUP BY city"


def person(city, age=30):
    return {"city": city, "age": age}


@pytest.fixture
def people(bootstrap, topic):
    """Its source, in which a, b and c live in X, X and Y."""
    create(bootstrap, topic, 2)
    put(bootstrap, topic, {"a": person("X"), "b": person("X"), "c": person("Y")})
    return {"people": {"topic": topic, "as": "table", "schema": "city STRING, age INT"}}


@pytest.fixture
def out(bootstrap, topic, tmp_path, postgres):
    return Outputs(f"{topic}-out", tmp_path, bootstrap, postgres=postgres)


def test_a_count_follows_a_move_and_a_delete(kcli_here, bootstrap, topic, tmp_path, people):
    path = write_file(tmp_path, sources=people, sql=BY_CITY, sink={"type": "console"})
    first = kcli_here("pipeline", "run", path, "--once").stdout
    assert sorted(first.splitlines()) == ['{"city":"X","n":2}', '{"city":"Y","n":1}']
    put(bootstrap, topic, [("a", person("Y")), ("b", None), (None, person("Z")), ("c", b"bad")])
    second = kcli_here("pipeline", "run", path, "--once").stdout
    assert sorted(second.splitlines()) == ['{"_deleted":true,"city":"X"}', '{"city":"Y","n":2}']
    reasons = sorted(letter["reason"][:21] for letter in dead_letter_files(path))
    assert reasons == ["the record has no key", "the value is not JSON"]

    shown = json.loads(kcli_here("pipeline", "check", path, "--output", "json").stdout)
    assert (shown["mode"], shown["key"]) == ("update", ["city"])
    assert shown["rows"] == [{"city": "Y", "n": 2}]
    kcli_here("pipeline", "reset", path)
    assert not (checkpoint_of(path) / "tables").exists()


def test_a_filter_sends_only_what_changed(monkeypatch, bootstrap, topic, tmp_path, people, out):
    def again(sql):
        before = len(history(bootstrap, out.name))
        run_once(write_file(tmp_path, sources=people, sql=sql, sink=out.sink("topic")), bootstrap)
        return sorted(history(bootstrap, out.name)[before:])

    create(bootstrap, out.name)
    sql = "WITH x AS (SELECT city FROM people WHERE city <> 'Y') SELECT * FROM x"
    assert again(sql) == [("a", {"city": "X"}), ("b", {"city": "X"})]
    put(bootstrap, topic, {"a": person("Y"), "b": person("X", 31), "c": None, "d": person("Z")})
    with monkeypatch.context() as patch:  # It does not run the query on all rows.
        patch.delattr("kcli.pipeline.tables.result.StoredResult.replace")
        assert again(sql) == [("a", None), ("d", {"city": "Z"})]
    forget_last_commit(tmp_path / "pipeline.yaml")
    assert again(sql) == []
    # With no new record, and with another column.
    assert again("SELECT age FROM people WHERE city <> 'Z'") == [
        ("a", {"age": 30}),
        ("b", {"age": 31}),
        ("d", None),
    ]


def test_a_key_of_the_sinks_own_follows_its_rows(bootstrap, topic, tmp_path, people, out):
    """Of the rows that share one, it has the latest, and the one before when that has gone."""
    path = write_file(tmp_path, sources=people, sink=out.sink("postgres", "city"))
    put(bootstrap, topic, {"b": person("X", 40)})
    run_once(path, bootstrap)
    assert out.rows("postgres") == unordered([person("X", 40), person("Y")])
    put(bootstrap, topic, {"b": None, "c": person(None)})
    run_once(path, bootstrap)
    assert out.rows("postgres") == unordered([person("X"), person(None)])


def test_an_inferred_table_widens_and_keeps_keys_of_any_bytes(bootstrap, topic, tmp_path, out):
    create(bootstrap, topic)
    path = write_file(tmp_path, sources={topic: {"as": "table"}}, sink=out.sink("postgres"))
    put(bootstrap, topic, {"\xfe": {"n": 1}, "\xff": {"n": 2}, "\0": {"n": 3}})
    with pytest.warns(UserWarning, match="inferred"):
        run_once(path, bootstrap)
        put(bootstrap, topic, {"\xff": None, "\0": {"n": 3.5, "new": "x"}})
        run_once(path, bootstrap)
    assert out.rows("postgres") == unordered([{"n": 1, "new": None}, {"n": 3.5, "new": "x"}])


def test_an_older_record_in_a_later_batch_loses(spark, bootstrap, topic, tmp_path):
    """A key moves to another partition when its topic grows. Also with URIs, from a program."""
    from kcli.pipeline import Pipeline, read_topic

    create(bootstrap, topic, 2)
    cluster, options = {"bootstrap.servers": bootstrap}, {"as_": "table", "format": "text"}

    def again():
        pipeline = Pipeline(spark, (tmp_path / "checkpoint").as_uri(), cluster)
        rows = pipeline.source(topic, **options).select("_key", "value")
        pipeline.run(rows, {"type": "parquet", "path": (tmp_path / "out").as_uri()}, once=True)
        return {row["_key"]: row["value"] for row in parquet_rows(tmp_path / "out")}

    put(bootstrap, topic, {"a": b"new", "b": None}, partition=0, timestamp=2000)
    put(bootstrap, topic, {"a": b"newer, by a slow clock"}, partition=0, timestamp=500)
    assert again() == {"a": "newer, by a slow clock"}
    put(bootstrap, topic, {"a": b"old", "b": b"old", "c": b""}, partition=1, timestamp=1000)
    wanted = {"a": "newer, by a slow clock", "c": ""}
    assert again() == wanted
    assert {
        r["_key"]: r.value for r in read_topic(spark, topic, cluster, **options).collect()
    } == wanted
    put(bootstrap, topic, {"a": None, "c": None}, partition=1, timestamp=3000)
    assert again() == {}


def test_a_stream_joins_the_table_of_its_batch(bootstrap, topic, tmp_path, people, out):
    orders = f"{topic}-orders"
    create(bootstrap, orders)
    (tmp_path / "job.py").write_text(
        "def f(orders, people):\n"
        "    return orders.join(people, orders.who == people._key, 'left').select('id', 'city')"
    )
    sources = people | {"orders": {"topic": orders, "schema": "id INT, who STRING"}}
    sink = out.sink("postgres", "id")
    path = write_file(tmp_path, sources=sources, python="job.py:f", sink=sink, batch_records=2)
    send(bootstrap, orders, [{"id": n, "who": who} for n, who in enumerate("cd")])
    run_once(path, bootstrap)
    put(bootstrap, topic, {"c": person("Z"), "d": b"bad"})
    send(bootstrap, orders, [{"id": 2, "who": "c"}])
    assert run_once(path, bootstrap).lag == 0
    wanted = unordered({"id": n, "city": city} for n, city in enumerate(["Y", None, "Z"]))
    assert out.rows("postgres") == wanted

    put(bootstrap, topic, {"c": None})
    forget_last_commit(path)
    run_once(path, bootstrap)
    assert out.rows("postgres") == wanted
    assert [letter["value"] for letter in dead_letter_files(path)] == ["bad"]


def test_a_replay_sends_the_rows_that_chance_first_chose(bootstrap, topic, tmp_path, people, out):
    put(bootstrap, topic, {f"k{n}": person("X", n) for n in range(50)})
    sql = "SELECT _key AS k FROM people ORDER BY rand() LIMIT 3"
    path = write_file(tmp_path, sources=people, sql=sql, sink=out.sink("postgres"))
    run_once(path, bootstrap)
    first = out.rows("postgres")
    forget_last_commit(path)
    run_once(path, bootstrap)
    assert len(first) == 3 and out.rows("postgres") == first


def test_a_killed_driver_has_sent_each_change_once(bootstrap, topic, tmp_path, out):
    create(bootstrap, topic)
    values = [("a", {"n": 1}), ("b", {"n": 2}), ("a", None), ("c", {"n": 3}), ("b", {"n": 4})]
    put(bootstrap, topic, values)
    sources = {topic: {"as": "table", "schema": "n INT"}}
    path = write_file(tmp_path, sources=sources, sink=out.sink("topic"), batch_records=2)
    journal = checkpoint_of(path) / "tables/journal.json"
    command = ["kcli", "pipeline", "run", path, "--bootstrap-server", bootstrap]

    def has_stored_a_second_batch():
        return journal.exists() and json.loads(journal.read_text())["batch"] >= 1

    env = environment(**QUICK_JVM)
    with serving(command, tmp_path / "log", has_stored_a_second_batch, env=env) as driver:
        driver.kill()
    run_once(path, bootstrap)
    assert sorted(history(bootstrap, out.name), key=repr) == sorted(values, key=repr)


def test_a_new_column_is_read_from_the_earlier_records(bootstrap, tmp_path, people, out):
    for schema in ("city STRING", "city STRING, age BIGINT"):
        people["people"]["schema"] = schema
        run_once(write_file(tmp_path, sources=people, sink=out.sink("parquet")), bootstrap)
    assert out.rows("parquet") == unordered(map(person, "XXY"))


def test_what_cannot_be_kept_in_step_is_refused(kcli_here, tmp_path, people, out):
    def again(status=1, sources=people, **document):
        path = write_file(tmp_path, sources=sources, **{"sink": out.sink("postgres")} | document)
        return kcli_here("pipeline", "run", path, "--once", status=status).stderr

    assert "needs a 'key'" in again(sql="SELECT a.age FROM people a JOIN people b USING (city)")
    assert "'mode' of a query of tables to this sink is update" in again(mode="append")
    again(0, {"people": people["people"] | {"as": "stream"}}, sink={"type": "console"})
    assert "has not kept the source 'people' as a table" in again()


@pytest.mark.usefixtures("two_partitions")
def test_a_few_keys_are_found_without_reading_the_rest(spark, tmp_path):
    """Through merges too, which keep the files few."""
    from pyspark.sql import functions as F

    from kcli.pipeline.state.checkpoint import Checkpoint
    from kcli.pipeline.tables.journal import TableJournal
    from kcli.pipeline.tables.store import HASH, Hashes, Store, working_session

    session, journal = working_session(spark), TableJournal(Checkpoint(str(tmp_path)))
    store = Store(session, journal, "numbers", ["id"], F.lit(True))

    def entries(count, value):
        return session.range(count).withColumns({HASH: F.xxhash64("id"), "value": F.lit(value)})

    store.add(entries(200_000, 0), is_small=False)
    for value in range(1, 10):
        store.add(entries(10 - value, value), is_small=True)
    journal.save()
    assert len(list((tmp_path / "tables").glob("segment-*"))) == 4

    found = store.find(Hashes(entries(120, 0).select(HASH)))
    assert {row.id: row.value for row in found.collect()} == {n: max(0, 9 - n) for n in range(120)}
    plan = found._jdf.queryExecution().executedPlan()
    plan = plan.executedPlan() if plan.nodeName() == "AdaptiveSparkPlan" else plan
    plan = plan.plan() if plan.nodeName() == "ResultQueryStage" else plan
    assert plan.collectLeaves().head().metrics().apply("numOutputRows").value() < 40_000
    assert store.find(Hashes(entries(20_000, 0).select(HASH))).count() == 20_000
