"""No way of moving a record from 2020 leaves it for retention to delete."""

import random
import time

import pytest

from kcli.client.retention import would_drop
from tests.client.peers import Peers
from tests.operations.support import IN_2020, copy_tool, json_lines, own_settings, tool
from tests.support.tools import run

WEEK_MS = 7 * 86_400_000


@pytest.fixture(params=["copy", "load", "produce"])
def move(request, ours, topic):
    """Move a fresh record and then an old one to `{topic}-2`."""
    ours.write(topic, [b"fresh"])  # It keeps the source's segment.
    ours.write(topic, [b"old"], timestamp=IN_2020)
    shape = {"topic": topic, "partitions": 1, "replication_factor": 1, "configs": {}}
    records = [
        {"topic": topic, "partition": 0, "value": "fresh"},
        {"topic": topic, "partition": 0, "value": "old", "timestamp": IN_2020},
    ]
    end = {"end": {"records": {topic: 2}, "commits": 0}}

    def move(*flags, status=0):
        if request.param == "copy":
            return copy_tool(ours, topic, f"{topic}-2", *flags, status=status)
        lines = [{"kcli_dump": 1}, {"shape": shape}, *records, end]
        if request.param == "produce":
            flags, lines = (*flags, "--input", "json"), records
        flags += ("--topic", f"{topic}-2")
        return tool(request.param, ours, *flags, input=json_lines(lines), status=status)

    return move


def test_a_new_topic_keeps_old_records_and_says_so(move, ours, topic):
    assert "retention.ms=-1, so that it keeps its records" in move().stderr
    assert own_settings(ours, f"{topic}-2") == {"retention.ms": "-1"}
    assert ours.read(f"{topic}-2")[1].timestamp()[1] == IN_2020


def test_a_topic_that_would_drop_them_is_refused_until_they_are_restamped(move, ours, topic):
    ours.create(f"{topic}-2")
    assert "--restamp" in move(status=1).stderr
    assert ours.values(f"{topic}-2") == []
    started_ms = time.time() * 1000 - 1
    move("--restamp")
    stored = [(m.value(), m.timestamp()[1] >= started_ms) for m in ours.read(f"{topic}-2")]
    assert (stored, own_settings(ours, f"{topic}-2")) == ([(b"fresh", True), (b"old", True)], {})


def test_a_clusters_short_retention_and_stamping_do_not_reach_a_new_topic(new_cluster, ours, topic):
    settings = {"log.retention.ms": 60_000, "log.message.timestamp.type": "LogAppendTime"}
    brief, earlier_ms = (
        Peers(new_cluster(settings=settings).bootstrap),
        int(time.time() - 90) * 1000,
    )
    ours.write(topic, [b"a"], timestamp=earlier_ms)
    run("kcli", "copy", "--from", ours.address, "--to", brief.address, "--topic", topic)
    assert own_settings(brief, topic)["retention.ms"] == "-1"
    assert brief.read(topic)[0].timestamp()[1] == earlier_ms


def test_a_topic_that_the_broker_made_for_the_producer_keeps_them_too(ours, topic):
    data = json_lines([{"value": "old", "timestamp": "2020-01-01T00:00Z"}])
    tool("produce", ours, "--topic", topic, "--input", "json", input=data)
    assert own_settings(ours, topic) == {"retention.ms": "-1"}


@pytest.mark.parametrize("name", ["copy", "load"])
def test_records_are_not_left_to_retention_by_size(ours, topic, name):
    for each in (topic, f"{topic}-old"):
        ours.create(each, **{"retention.bytes": "1000"})
    ours.write(topic, [random.Random(1).randbytes(2000)])
    data = tool("dump", ours, "--topic", topic).stdout if name == "load" else None

    def move(to_topic, status):
        if name == "copy":
            return copy_tool(ours, topic, to_topic, status=status).stderr
        return tool("load", ours, "--topic", to_topic, input=data, status=status).stderr

    assert "gets retention.bytes=-1" in move(f"{topic}-new", 0)
    assert own_settings(ours, f"{topic}-new") == {"retention.bytes": "-1"}
    assert "would soon delete the first records" in move(f"{topic}-old", 1)


def test_a_record_with_no_timestamp_is_not_taken_for_an_old_one(ours, topic):
    data = json_lines([{"topic": topic, "partition": 0, "value": "a", "timestamp": -1}])
    ours.create(topic)
    tool("load", ours, input=data)
    copy_tool(ours, topic, f"{topic}-2")
    assert own_settings(ours, f"{topic}-2") == {}
    assert ours.read(f"{topic}-2")[0].timestamp()[1] == -1


@pytest.mark.parametrize(
    ("settings", "age_ms", "drops"),
    [
        ({}, WEEK_MS - 60_000, True),
        ({}, WEEK_MS - 86_400_000, False),
        ({"retention.ms": "-1"}, 2 * WEEK_MS, False),
        ({"retention.ms": "60000"}, 1000, False),
        ({"cleanup.policy": "compact"}, 2 * WEEK_MS, False),
        ({"cleanup.policy": "compact,delete"}, 2 * WEEK_MS, True),
    ],
)
def test_which_records_count_as_dropped(settings, age_ms, drops):
    timestamp_ms = int(time.time() * 1000) - age_ms
    assert would_drop({"retention.ms": str(WEEK_MS)} | settings, timestamp_ms) == drops
