"""Apache Kafka's own formatters read what kcli writes to `__consumer_offsets`."""

import json
import re

import pytest

from kcli.protocol.group_records import OFFSETS_TOPIC, offsets_partition
from tests.broker.groups.consumers import Consumer, settle
from tests.interop.clients import apache_home, apache_tool
from tests.support.tools import QUICK_JVM, run

pytestmark = pytest.mark.slow


def formatted(address, group, formatter, count):
    flags = ["--topic", OFFSETS_TOPIC, "--partition", offsets_partition(group.id, 50)]
    flags += ["--offset", "earliest", "--max-messages", count, "--timeout-ms", 60_000]
    flags += ["--formatter", f"org.apache.kafka.tools.consumer.{formatter}"]
    text = run(*apache_tool("console-consumer", address), *flags).stdout
    # The formatters put nothing between two records.
    values = json.loads(f"[{text.replace('}{', '},{')}]")
    return [(each["key"]["data"], each["value"] and each["value"]["data"]) for each in values]


def test_a_groups_life_is_in_kafkas_formats(new_cluster, group_at):
    address = new_cluster().bootstrap
    group = group_at(address)
    topic = group.link.create()
    (member,) = group.stable(1, instance="a")
    member.commit(topic, 42, metadata="note", epoch=3)
    member.leave(), group.delete()

    (key, value), tombstone = formatted(address, group, "OffsetsMessageFormatter", 6)
    assert key == {"group": group.id, "topic": topic.name, "partition": 0}
    assert (value["offset"], value["leaderEpoch"], value["metadata"]) == (42, 3, "note")
    assert tombstone == (key, None)

    records = formatted(address, group, "GroupMetadataMessageFormatter", 6)
    created, stable, emptied, deleted = (value for _, value in records)
    assert [each["generation"] for each in (created, stable, emptied)] == [0, 1, 2]
    assert (stable["protocol"], stable["leader"], deleted) == ("range", member.id, None)
    assert [each["groupInstanceId"] for each in stable["members"]] == ["a"]


def test_a_consumer_groups_life_is_in_kafkas_formats(new_cluster, group_at):
    cluster = new_cluster(settings={"offsets.topic.num.partitions": 1})
    group = group_at(cluster.bootstrap)
    topic = group.link.create(2, name="orders")
    (member,) = settle(Consumer(group, topic, subscribed_topic_regex="o.*"), total=2)
    classic = group.member(version=3)
    classic.join(), classic.leave(), member.leave(), group.delete()
    (segment,) = cluster.folder.glob(f"**/{OFFSETS_TOPIC}-0/*.log")
    tool = (
        "java",
        *QUICK_JVM,
        "-cp",
        apache_home() / "libs" / "*",
        "org.apache.kafka.tools.DumpLogSegments",
    )
    text = run(*tool, "--offsets-decoder", "--files", segment).stdout
    latest, values = {}, {}
    for key, value in re.findall(r" key: (\{.*?\}\}) payload: (.*)", text):
        latest[key] = value
        if value != "<DELETE>":
            values.setdefault(json.loads(key)["type"], []).append(json.loads(value)["data"])
    assert set(latest.values()) == {"<DELETE>"}
    assert [each["epoch"] for each in values["3"]] == [2, 3, 4]
    assert values["5"][0]["subscribedTopicNames"] == values["16"][0]["topics"] == ["orders"]
    assert values["5"][1]["classicMemberMetadata"]["sessionTimeoutMs"] == 30_000
    assert values["6"][0]["assignmentEpoch"] == 2
    assert values["7"][0]["topicPartitions"][0]["partitions"] == [0, 1]
    assert values["8"][0]["assignedPartitions"][0]["assignmentEpochs"] == [2, 2]
