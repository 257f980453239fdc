import random

import confluent_kafka
import pytest

from kcli import Producer, TopicPartition
from kcli.client.network.brokers import Brokers
from kcli.client.settings import ClientSettings
from kcli.ui.api import CALLS
from kcli.ui.changes import PendingChange
from kcli.ui.cursors import PartitionCursor
from kcli.ui.scan import RecordSearch, scan
from kcli.ui.target import Client, ViewTarget
from tests.broker.cleaning.support import EAGER, PROMPTLY_COMPACTED
from tests.support.tools import run, wait_for
from tests.ui.support import Seeder, numbers, read_all, serving, text


def test_pages_follow_time_across_partitions_from_any_start(view, seed, topic):
    seed.topic(topic, partitions=3, count=130)
    assert numbers(read_all(view, topic=topic)) == [*range(129, -1, -1)]
    assert numbers(read_all(view, topic=topic, offset=10)) == [*range(30, 130)]
    assert numbers(read_all(view, topic=topic, timestamp_ms=seed.time_of(7))) == [*range(7, 130)]
    assert numbers(read_all(view, topic=topic, partition=1, offset=41)) == [124, 127]
    assert read_all(view, topic=topic, offset=1000) == []
    assert read_all(view, topic=topic, timestamp_ms=seed.time_of(1000)) == []
    assert "0 to 2" in view.call("read_records", 409, topic=topic, partition=3)["error"]


@pytest.mark.parametrize("codec", ["none", "lz4"])
def test_paging_loses_and_repeats_nothing_whatever_the_batches_and_times(view, seed, topic, codec):
    chance = random.Random(codec)
    seed.topic(topic, partitions=4, **{"segment.bytes": "1048576"})
    sent = []
    with Producer(seed.properties | {"compression.type": codec}) as producer:
        for n in range(400):
            value = chance.randbytes(chance.choice([0, 10, 10, 10, 5000] * 8 + [700_000]))
            place = {"partition": chance.randrange(3), "timestamp": chance.randrange(1, 500)}
            sent.append(producer.send(topic, value, key=b"k%d" % n, **place))
            if chance.random() < 0.2:
                producer.flush()
    stored = [delivery.result() for delivery in sent]
    for query, step in (({}, -1), ({"offset": 0}, 1)):
        for search in ("", "k1"):
            found = numbers(read_all(view, topic=topic, search=search, place="key", **query))
            wanted = [n for n in range(400) if search in f"k{n}"][::step]
            by_partition = {"key": lambda n: stored[n].partition}
            assert sorted(found, **by_partition) == sorted(wanted, **by_partition)


@pytest.mark.slow
def test_it_reads_apache_kafka(apache, topic):
    seed = Seeder(apache)
    with seed.admin, serving("--bootstrap-server", apache) as view:
        seed.topic(topic, partitions=3)
        for n in range(9):
            place = {"partition": n % 3, "timestamp": seed.time_of(n)}
            seed.send(topic, bytes(100_000 * n), key=b"k%d" % n, **place)
        assert numbers(read_all(view, topic=topic)) == [*range(8, -1, -1)]
        assert numbers(read_all(view, topic=topic, offset=0)) == [*range(9)]
        assert view.call("describe_topic", topic=topic)["bytes"] > 3_600_000
        described = view.call("describe_cluster", filter=topic)
        assert described["controller"] == described["partitions"][0]["leader"]


def test_transaction_markers_are_not_records(view, seed, bootstrap, topic):
    seed.topic(topic)
    producer = confluent_kafka.Producer({"bootstrap.servers": bootstrap, "transactional.id": topic})
    producer.init_transactions(30)
    for n in range(3):
        producer.begin_transaction()
        producer.produce(topic, b"v", b"k%d" % n)
        producer.commit_transaction(30)
    assert numbers(read_all(view, topic=topic)) == [2, 1, 0]
    assert "no record" in view.call("read_record", 409, topic=topic, partition=0, offset=1)["error"]


def test_paging_crosses_the_gaps_that_compaction_leaves(kafka_cluster):
    cluster = kafka_cluster(settings=EAGER)
    seed = Seeder(cluster.bootstrap_servers)
    with seed.admin, serving("--dir", cluster.folder) as view:
        seed.topic("t", **{name: str(value) for name, value in PROMPTLY_COMPACTED.items()})
        with Producer(seed.properties) as producer:
            for n in range(120):
                producer.send_many("t", [b"v"] * 51, keys=[b"k%d" % n] + [b"k999"] * 50).result()
        kept = [*range(120), 999]
        wait_for(lambda: numbers(read_all(view, topic="t", offset=0)) == kept)
        assert numbers(read_all(view, topic="t")) == kept[::-1]


@pytest.mark.parametrize("backwards", [False, True])
def test_batches_that_cannot_all_be_held_are_fetched_again(seed, topic, backwards, monkeypatch):
    monkeypatch.setattr("kcli.ui.cursors._HELD_BYTES", 0)
    monkeypatch.setattr("kcli.ui.scan._SLICE_S", 60)
    seed.topic(topic, partitions=3, count=12)
    cursors = [
        PartitionCursor(TopicPartition(topic, index), 0, 4, backwards=backwards)
        for index in range(3)
    ]
    with Brokers(ClientSettings(seed.properties)) as brokers:
        found = scan(brokers, cursors, RecordSearch("", "anywhere"), 50)
    assert [int(match.key.start[1:]) for match in found] == sorted(range(12), reverse=backwards)


@pytest.mark.parametrize("name", ["list_topics", "describe_topic", "read_records"])
def test_each_call_fetches_the_metadata_once(seed, topic, name, monkeypatch):
    seed.topic(topic, partitions=3, count=3)
    fetches, refresh = [], Brokers.refresh
    monkeypatch.setattr(Brokers, "refresh", lambda *args: fetches.append(args) or refresh(*args))
    call = CALLS[name]
    asked = call.arguments(**{"filter" if name == "list_topics" else "topic": topic})
    with Client(ViewTarget(seed.properties, None), PendingChange()) as client:
        call.function(client, asked)
    assert len(fetches) == 1


@pytest.mark.parametrize("first_step", ["offsets", "records"])
def test_a_leader_that_moves_during_a_call_is_followed(bootstrap3, topic, first_step):
    seed, partition = Seeder(bootstrap3), TopicPartition(topic, 0)
    with seed.admin, Client(ViewTarget(seed.properties, None), PendingChange()) as client:
        seed.admin.topics.create(topic, assignment=[[1]])
        seed.send(topic, b"v")
        assert client.brokers.leader(partition) == 1
        seed.admin.partitions.reassign({partition: [2]})
        wait_for(lambda: seed.admin.topics.find([topic])[topic].partitions[0].replicas == [2])
        if first_step == "offsets":
            assert client.admin.offsets.all_at([partition], "latest") == {partition: 1}
        cursor = PartitionCursor(partition, 0, 1, backwards=True)
        assert len(scan(client.brokers, [cursor], RecordSearch("", "anywhere"), 1)) == 1


def test_search_by_place(view, seed, topic):
    seed.topic(topic)
    seed.send(topic, b"-", key=b"k0 Needle")
    seed.send(topic, b"a NEEDLE (.*)", key=b"k1")
    seed.send(topic, None, key=b"k2", headers=[("trace", b"needle"), ("none", None)])

    def offsets(search, place="anywhere"):
        return [r["offset"] for r in read_all(view, topic=topic, search=search, place=place)]

    assert offsets("needle") == [2, 1, 0]
    assert [offsets("needle", place) for place in ("key", "value", "header")] == [[0], [1], [2]]
    assert offsets("trace=nee") == [2]
    assert offsets(".*") == [1]


def test_the_tail_has_only_what_is_new_and_counts_what_it_skips(view, seed, topic):
    seed.topic(topic, count=5)
    ends = view.call("read_records", topic=topic)["ends"]
    assert view.call("read_records", topic=topic, after=ends)["records"] == []
    with Producer(seed.properties) as producer:
        producer.send_many(topic, [b"x"] * 60)
    page = view.call("read_records", topic=topic, after=ends)
    assert [record["offset"] for record in page["records"]] == [*range(64, 14, -1)]
    assert page["left"] == 10


def test_what_is_sent_comes_back_and_a_list_has_only_its_start(view, seed, topic):
    seed.topic(topic)
    binary, long = {"encoding": "hex", "data": "00ff"}, "a" + "é" * 500_000
    headers = [["a", text("")], ["a", None]]
    stored = view.call(
        "send_record", topic=topic, key=binary, value=text(long[:9]), headers=headers
    )
    record = view.call("read_record", topic=topic, **stored)
    assert record["key"] == binary | {"bytes": 2}
    assert record["headers"] == [["a", text("") | {"bytes": 0}], ["a", None]]
    stored = view.call("send_record", topic=topic, value=text(long))
    assert read_all(view, topic=topic)[0]["value"] == text(long[:120]) | {"bytes": 1_000_001}
    assert view.call("read_record", topic=topic, **stored)["value"]["data"] == long


def test_only_what_reads_as_it_is_written_is_text(view, seed, topic):
    seed.topic(topic)
    for value in ("a\tb\r\n שלום".encode(), b"\x1b[0m", b"\xc3", "a\u202ebc".encode()):
        seed.send(topic, value)
    encodings = [record["value"]["encoding"] for record in read_all(view, topic=topic, offset=0)]
    assert encodings == ["text", "hex", "hex", "hex"]


def test_a_send_that_fails_says_why(view, seed, topic):
    assert "does not exist" in view.call("send_record", 409, topic=topic)["error"]
    seed.topic(topic, **{"max.message.bytes": "1000"})
    not_hex = {"encoding": "hex", "data": "xyz"}
    assert "key is not hex" in view.call("send_record", 409, topic=topic, key=not_hex)["error"]
    assert (
        "large"
        in view.call("send_record", 409, topic=topic, value=text("x" * 2000))["error"].lower()
    )
    assert read_all(view, topic=topic) == []


def test_a_topic_from_creation_to_deletion(view, seed, topic):
    def config(name):
        configs = view.call("topic_configs", topic=topic)["configs"]
        return next((c["value"], c["is_own"]) for c in configs if c["name"] == name)

    view.call("create_topic", topic=topic, partitions=60, configs={"retention.ms": "5000000"})
    assert "exists" in view.call("create_topic", 409, topic=topic)["error"]
    seed.send(topic, b"x", partition=59)
    [listed] = view.call("list_topics", filter=topic.upper())["topics"]
    assert (listed["partitions"], listed["records"]) == (60, 1)
    rows = view.call("describe_topic", topic=topic, page=9)["rows"]
    assert [row["partition"] for row in rows] == [*range(50, 60)]
    assert rows[-1]["bytes"] == listed["bytes"] > 0
    assert config("retention.ms") == ("5000000", True)
    view.call("alter_topic", 409, topic=topic, name="retention.ms", value="soon")
    view.call("alter_topic", topic=topic, name="retention.ms", value=None)
    assert not config("retention.ms")[1]
    view.call("delete_topic", topic=topic)
    assert "does not exist" in view.call("describe_topic", 409, topic=topic)["error"]


@pytest.mark.parametrize(
    ("choice", "offsets"),
    [
        ({"to": "earliest"}, [0, 0]),
        ({"to": "latest"}, [10, 10]),
        ({"to": "offset", "amount": 99}, [10, 10]),
        ({"to": "shift", "amount": -4}, [0, 2]),
        ({"to": "time", "amount": 1_700_000_009_000}, [5, 4]),
    ],
    ids=str,
)
def test_a_reset_does_what_its_preview_said(view, seed, topic, group, choice, offsets):
    seed.topic(topic, partitions=2, count=20)
    seed.commit(group, topic, 3, 6)
    preview = view.call("preview_reset", group=group, **choice)
    assert seed.committed(group) == [3, 6]
    seed.send(topic, b"later", partition=0)
    view.call("reset_group", **preview)
    assert seed.committed(group) == [move["new"] for move in preview["moves"]] == offsets


def test_a_stale_preview_is_refused_and_the_command_shares_the_history(view, seed, topic, group):
    seed.topic(topic, count=10)
    seed.commit(group, topic, 3)
    stale = view.call("preview_reset", group=group, to="latest")
    address = seed.properties["bootstrap.servers"]
    tool = ("kcli", "consumer-groups", "--bootstrap-server", address, "--group", group)
    run(*tool, "--reset-offsets", "--topic", topic, "--to-offset", 1, "--execute")
    assert "changed since the preview" in view.call("reset_group", 409, **stale)["error"]
    assert view.call("describe_group", group=group)["lag"] == 9
    view.call("reset_group", **view.call("preview_reset", group=group, to="undo"))
    assert seed.committed(group) == [3]


def test_internal_topics_are_hidden_and_safe(view, seed, topic, group):
    seed.topic(topic)
    seed.commit(group, topic, 0)
    assert view.call("list_topics", filter="__consumer")["topics"] == []
    assert view.call("list_topics", filter="__consumer", internal=True)["topics"][0]["internal"]
    for write in ("delete_topic", "send_record"):
        assert "is internal" in view.call(write, 409, topic="__consumer_offsets")["error"]
    change = {"topic": "__consumer_offsets", "name": "cleanup.policy", "value": "delete"}
    assert "is internal" in view.call("alter_topic", 409, **change)["error"]


def test_a_cluster_known_by_one_address_outlasts_that_broker_and_comes_back(kafka_cluster):
    cluster = kafka_cluster(brokers=2)
    with serving("--bootstrap-server", cluster.bootstrap_servers.split(",")[0]) as view:

        def states():
            nodes = view.call("describe_cluster", None).get("nodes", ())
            return {node["id"]: node["state"] for node in nodes}

        view.call("create_topic", topic="t")
        view.call("create_topic", topic="lone", partitions=2, replication_factor=1)
        assert view.call("describe_cluster")["controller"] == 1001
        assert "not a local" in view.call("control_node", 409, node=1, action="kill")["error"]
        cluster.kill(1)
        view.call("describe_topic", None, topic="missing")  # A failure drops the connections.
        wait_for(lambda: states() == {1: "down", 2: "running", 1001: "running"})
        assert len(view.call("read_records", topic="lone")["offline"]) == 1
        assert view.call("describe_topic", topic="lone")["unhealthy"] == 1
        cluster.kill()
        view.call("list_topics", 503)
        cluster.start()
        wait_for(lambda: set(states().values()) == {"running"})


def test_the_default_cluster_is_local_and_can_be_started_from_nothing(kafka_cluster):
    cluster = kafka_cluster()
    with serving(env={"KCLI_CLUSTER_DIR": str(cluster.folder)}) as view:
        view.call("control_node", node=1, action="stop")
        described = view.call("describe_cluster")
        assert described["away"]
        assert described["nodes"][0]["state"] == "stopped"
        view.call("control_node", node=1, action="start")
        assert view.call("describe_cluster")["controller"] == 1
        assert "no node 5" in view.call("control_node", 409, node=5, action="kill")["error"]
