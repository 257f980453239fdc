"""Apache Kafka's own admin tools, on our brokers."""

import json
import re

import pytest
from kio.schema.errors import ErrorCode

from tests.interop.clients import apache_tool
from tests.support.tools import run, wait_for
from tests.support.wire.batches import T0, batch
from tests.support.wire.broker import Broker

pytestmark = pytest.mark.slow


def tool(name, broker, *flags):
    done = run(*apache_tool(name, broker.address), *flags)
    # These tools can fail and still exit with status 0.
    assert not re.search("Error|ERROR|Exception", done.stdout + done.stderr), done
    return done.stdout


def rows(text):
    return [line.split() for line in text.splitlines() if line.strip()]


@pytest.fixture(params=["bootstrap", "bootstrap3"])
def broker(request):
    with Broker(request.getfixturevalue(request.param).split(",")[0]) as link:
        yield link


@pytest.fixture
def brokers(new_cluster):
    """Three of a test's own, which it may throttle, and where only it moves leaders."""
    cluster = new_cluster(brokers=3, settings={"auto.leader.rebalance.enable": "false"})
    with Broker(cluster.bootstrap.split(",")[0]) as link:
        yield link


def filled(broker, **fields):
    """A topic whose partition 0 has three records, a second apart."""
    topic = broker.create(**fields)
    with broker.leader(topic) as leader:
        leader.append(topic, batch(b"a", b"b", b"c", timestamps=[T0, T0 + 1000, T0 + 2000]))
    return topic


def test_topics(broker, topic):
    tool("topics", broker, "--create", "--topic", topic, "--config", "segment.ms=99999")
    tool("topics", broker, "--alter", "--topic", topic, "--partitions", 3)
    broker.served(topic, 3)
    summary, *partitions = tool("topics", broker, "--describe", "--topic", topic).splitlines()
    assert f"PartitionCount: 3\tReplicationFactor: {len(broker.addresses())}" in summary
    assert "segment.ms=99999" in summary
    assert [re.search(r"Partition: (\d)\tLeader: \d", line)[1] for line in partitions] == [*"012"]
    assert topic in tool("topics", broker, "--list").split()
    tool("topics", broker, "--delete", "--topic", topic)
    wait_for(lambda: broker.describe(topic).error_code == ErrorCode.unknown_topic_or_partition)


def test_get_offsets(broker):
    name = filled(broker, partitions=2).name
    expected = {
        "latest": [f"{name}:0:3", f"{name}:1:0"],
        "max-timestamp": [f"{name}:0:2"],
        T0 + 1: [f"{name}:0:1"],
    }
    for time, lines in expected.items():
        assert tool("get-offsets", broker, "--topic", name, "--time", time).split() == lines


def test_consumer_groups(broker, group):
    topic = filled(broker)
    with broker.coordinator(group) as coordinator:
        coordinator.commit(group, topic, 3)
    shift = ("--reset-offsets", "--shift-by", -2, "--topic", topic.name, "--execute")
    reset = tool("consumer-groups", broker, "--group", group, *shift)
    assert rows(reset)[-1] == [group, topic.name, "0", "1"]
    described = tool("consumer-groups", broker, "--group", group, "--describe")
    assert [group, topic.name, "0", "1", "3", "2", "-", "-", "-"] in rows(described)
    assert [group, "Empty"] in rows(tool("consumer-groups", broker, "--list", "--state"))
    assert "successful" in tool("consumer-groups", broker, "--group", group, "--delete")
    with broker.coordinator(group) as coordinator:
        assert coordinator.committed(group, topic).committed_offset == -1


def plan(path, topic, replicas):
    partitions = [{"topic": topic.name, "partition": 0, "replicas": replicas}]
    path.write_text(json.dumps({"version": 1, "partitions": partitions}))
    return ("--reassignment-json-file", path)


def on(*replicas):
    assignments = [{"partition_index": 0, "broker_ids": replicas}]
    return {"partitions": -1, "replication_factor": -1, "assignments": assignments}


def test_reassign_partitions(brokers, tmp_path):
    topic, wanted = filled(brokers, **on(1, 2)), tmp_path / "topics.json"
    wanted.write_text(json.dumps({"version": 1, "topics": [{"topic": topic.name}]}))
    generate = ("--generate", "--topics-to-move-json-file", wanted, "--broker-list", "2,3")
    proposal = json.loads(tool("reassign-partitions", brokers, *generate).splitlines()[-1])
    assert sorted(proposal["partitions"][0]["replicas"]) == [2, 3]

    file = plan(tmp_path / "plan.json", topic, [3, 2])
    started = tool("reassign-partitions", brokers, *file, "--execute", "--throttle", 10**6)
    assert "Successfully started" in started
    wait_for(lambda: brokers.partition(topic).replica_nodes == (3, 2))
    verified = tool("reassign-partitions", brokers, *file, "--verify")
    assert f"{topic.name}-0 is completed" in verified
    assert "Clearing broker-level throttles" in verified
    assert "No partition reassignments" in tool("reassign-partitions", brokers, "--list")
    with brokers.leader(topic) as leader:
        assert leader.values(topic) == [b"a", b"b", b"c"]


def test_leader_election(brokers, tmp_path):
    topic = filled(brokers, **on(1, 2))
    tool("reassign-partitions", brokers, *plan(tmp_path / "plan.json", topic, [2, 1]), "--execute")
    wait_for(lambda: brokers.partition(topic).replica_nodes == (2, 1))
    flags = ("--election-type", "preferred", "--topic", topic.name, "--partition", 0)
    assert "Successfully completed leader election" in tool("leader-election", brokers, *flags)
    wait_for(lambda: brokers.partition(topic).leader_id == 2)
    assert "Valid replica already elected" in tool("leader-election", brokers, *flags)


def test_metadata_quorum(brokers):
    status = tool("metadata-quorum", brokers, "describe", "--status")
    assert ["LeaderId:", "1001"] in rows(status)
    assert ["ClusterId:", brokers.call("metadata", topics=[]).cluster_id] in rows(status)
    _, *nodes = rows(tool("metadata-quorum", brokers, "describe", "--replication"))
    roles = {int(node[0]): node[-1] for node in nodes}
    assert roles == {1001: "Leader", 1: "Observer", 2: "Observer", 3: "Observer"}


def test_cluster(brokers):
    def cluster(verb):
        program, *flags = apache_tool("cluster", brokers.address)
        return run(program, verb, *flags).stdout

    assert (
        cluster("cluster-id") == f"Cluster ID: {brokers.call('metadata', topics=[]).cluster_id}\n"
    )
    _, *endpoints = rows(cluster("list-endpoints"))
    assert {int(row[0]): f"{row[1]}:{row[2]}" for row in endpoints} == brokers.addresses()
