"""Which row a key holds, and which key a row has."""

import json
import random
import shutil

import pytest

import kcli
from kcli.pipeline.sinks.base import Written, rejection
from kcli.pipeline.sinks.newest import NewestRecords
from kcli.pipeline.spark.lineage import ORIGIN
from kcli.pipeline.state.checkpoint import Checkpoint
from tests.pipeline.support import (
    ORDER,
    checkpoint_of,
    create,
    fill,
    forget_last_commit,
    orders,
    run_once,
    send,
    settled_records,
    unordered,
    write_file,
)
from tests.support.tools import wait_for

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900), pytest.mark.usefixtures("two_partitions")]


class Table:
    def __init__(self, server, name):
        self.server, self.name = server, name
        self.sink = {"type": "postgres", "url": server.url, "table": name}

    def rows(self):
        return self.server.rows(self.name)

    def drop_note(self):
        self.server.execute(f"COMMENT ON COLUMN {self.name}._offset IS NULL")


class Documents:
    def __init__(self, server, name):
        self.server, self.name = server, name
        self.sink = {"type": "opensearch", "url": server.url, "index": name}

    def rows(self):
        return list(self.server.documents(self.name).values())

    def drop_note(self):
        self.server.call("PUT", f"{self.name}/_mapping", {"_meta": {}})


@pytest.fixture(params=["postgres", "opensearch"])
def target(request, topic):
    kind = Table if request.param == "postgres" else Documents
    return kind(request.getfixturevalue(request.param), topic)


def recreate(bootstrap, topic, rows):
    with kcli.Admin({"bootstrap.servers": bootstrap}) as admin:
        admin.topics.delete([topic])
        wait_for(lambda: not admin.topics.find([topic]), 60)
    fill(bootstrap, topic, rows)


def test_a_recreated_topic_overwrites_nothing(kcli_here, target, bootstrap, topic, tmp_path):
    def ids_after_a_run():
        run_once(path, bootstrap)
        return sorted(row["id"] for row in target.rows())

    fill(bootstrap, topic, orders(0, 3))
    path = write_file(tmp_path, sources={topic: {"schema": ORDER}}, sink=target.sink)
    assert ids_after_a_run() == [0, 1, 2]
    assert "_topic_id" not in target.rows()[0]

    target.drop_note()  # As an earlier kcli left it: only the checkpoint knows the first topic.
    recreate(bootstrap, topic, orders(3, 5))
    kcli_here("pipeline", "reset", path)
    assert ids_after_a_run() == [0, 1, 2, 3, 4]

    shutil.rmtree(checkpoint_of(path))  # Now only the sink knows, and the same topic is read again.
    assert ids_after_a_run() == [0, 1, 2, 3, 4]


def test_an_older_record_in_a_later_batch_loses(postgres, bootstrap, topic, tmp_path):
    create(bootstrap, topic, partitions=2, configs={"retention.ms": "-1"})
    send(bootstrap, topic, [{"customer": name, "id": 9} for name in "abc"], 0, timestamp=5000)
    path = write_file(
        tmp_path,
        sources={"o": {"topic": topic, "schema": ORDER}},
        sql="WITH x AS (SELECT customer, id FROM o) SELECT * FROM (SELECT * FROM x) y",
        sink=Table(postgres, topic).sink | {"key": "customer"},
    )
    run_once(path, bootstrap)
    send(bootstrap, topic, [{"customer": name, "id": 1} for name in "ad"], 1, timestamp=4000)
    send(bootstrap, topic, [{"customer": "b", "id": 2}], 1, timestamp=6000)
    send(bootstrap, topic, [{"customer": "c", "id": n} for n in (4, 3)], 0, timestamp=1000)
    for _ in range(2):
        run_once(path, bootstrap)
        latest = {row["customer"]: row["id"] for row in postgres.rows(topic)}
        assert latest == {"a": 9, "b": 2, "c": 3, "d": 1}
        forget_last_commit(path)


def test_the_newest_record_wins_however_the_batches_fall(spark, tmp_path, monkeypatch):
    monkeypatch.setattr("kcli.pipeline.sinks.newest._MOST_PARTS", 2)
    dice, table = random.Random(6), {}
    records = [(dice.randrange(12), dice.randrange(3), dice.randrange(9)) for _ in range(70)]
    # The first of these is rejected, so the older one in the last batch must get through.
    refused, records = {0}, [(99, 0, 100), *records, (99, 1, 0)]

    def store(rows):
        found = [(key, origin._partition, origin._offset) for key, origin in rows.collect()]
        table.update({key: offset for key, _, offset in found if offset not in refused})
        return Written(0, [rejection(("t", p, o), None, "") for _, p, o in found if o in refused])

    newest = NewestRecords(Checkpoint(str(tmp_path / "odd [1]*")), ["k"])
    for number, first in enumerate(range(0, len(records), 15)):
        values = ", ".join(
            f"({key}, {partition}, {n}L, {time})"
            for n, (key, partition, time) in list(enumerate(records))[first : first + 15]
        )
        origin = "struct('t' _topic, p _partition, o _offset, timestamp_millis(ms) _timestamp)"
        batch = spark.sql(f"SELECT k, {origin} {ORIGIN} FROM VALUES {values} AS t(k, p, o, ms)")
        newest.write(batch, number, store)

    ages, best = {}, {}
    for n, (key, partition, time) in enumerate(records):
        if n not in refused:
            ages[key, partition] = max(time, ages.get((key, partition), 0))
            best[key] = max(best.get(key, ()), (ages[key, partition], partition, n))
    assert table == {key: rank[2] for key, rank in best.items()}


def test_every_group_is_a_row(target, bootstrap, topic, tmp_path):
    names = [None, None, "", "[null]", "x" * 600]
    fill(bootstrap, topic, [{"id": 1, "customer": name} for name in names])
    path = write_file(
        tmp_path,
        sources={"o": {"topic": topic, "schema": ORDER}},
        sql="SELECT customer, count(*) AS n FROM o GROUP BY customer",
        sink=target.sink,
        batch_records=len(names),
    )
    send(bootstrap, topic, [{"id": 2}])
    assert run_once(path, bootstrap).dead_letters == 0
    wanted = [{"customer": None, "n": 3}, *({"customer": name, "n": 1} for name in names[2:])]
    assert unordered(target.rows()) == unordered(wanted)


def test_a_topic_keeps_the_key_of_its_source(bootstrap, topic, tmp_path):
    create(bootstrap, topic)
    keys = [b"k", b"\xff\0\xc3", b"", None]
    for number, key in enumerate(keys):
        send(bootstrap, topic, [{"id": number}], key=key)
    path = write_file(
        tmp_path,
        sources={"o": {"topic": topic, "schema": ORDER}},
        sql="SELECT id FROM (SELECT id FROM o) WHERE id >= 0",
        sink={"type": "topic", "topic": f"{topic}-out"},
    )
    run_once(path, bootstrap)
    found = settled_records(bootstrap, f"{topic}-out")
    assert {json.loads(r.value())["id"]: r.key() for r in found} == dict(enumerate(keys))


def test_the_newest_record_of_two_topics_wins(postgres, bootstrap, topic, tmp_path):
    for name, stamps in (("a", (9000, 1000)), ("b", (5000, 5000))):
        create(bootstrap, f"{topic}-{name}", configs={"retention.ms": "-1"})
        for number, stamp in enumerate(stamps):
            send(bootstrap, f"{topic}-{name}", [{"id": number, "customer": name}], timestamp=stamp)
    both = "SELECT id, customer FROM a UNION ALL SELECT bigint(id), customer FROM b"
    path = write_file(
        tmp_path,
        sources={name: {"topic": f"{topic}-{name}", "schema": ORDER} for name in "ab"},
        sql=f"SELECT customer, id FROM ({both}) WHERE id >= 0",
        sink=Table(postgres, topic).sink | {"key": "id"},
    )
    run_once(path, bootstrap)
    assert {row["id"]: row["customer"] for row in postgres.rows(topic)} == {0: "a", 1: "b"}
