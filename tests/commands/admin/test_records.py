"""Deleting records, and the tools that look at logs and transactions."""

import json
import shutil
from pathlib import Path

import pytest
from confluent_kafka import Producer

from kcli.client.network.list_offsets import EARLIEST
from kcli.common.topic_partition import TopicPartition
from tests.support.tools import run


@pytest.fixture
def tools(on_either):
    return on_either


def starts(tools, topic, count):
    with tools.admin() as admin:
        found = admin.offsets.all_at([TopicPartition(topic, i) for i in range(count)], EARLIEST)
    return [offset for _, offset in sorted(found.items())]


def segment(tools, topic, folder):
    """A copy of the last segment of a topic's first partition."""
    [broker] = tools.json("log-dirs", "--describe", "--topic-list", topic)
    [log_dir] = broker["log_dirs"]
    assert log_dir["replicas"][0]["size_bytes"] > 0
    return Path(shutil.copy(max(Path(log_dir["path"], f"{topic}-0").glob("*.log")), folder))


@pytest.fixture
def open_transaction(tools, topic, group):
    tools.create(topic, [2])
    producer = Producer(
        {"bootstrap.servers": tools.address, "transactional.id": group, "log_level": 0}
    )
    producer.init_transactions(30)
    producer.begin_transaction()
    producer.produce(topic, b"\x1b[2J", b"k", headers={"h": b"1"})
    assert producer.flush(30) == 0
    return producer


def test_deleting_without_a_file(tools, topic):
    tools.create(topic, [10, 3])
    by_time = ("delete-records", "--topic", topic, "--before-time", "1970-01-01T00:00:05Z")
    planned = tools.json(*by_time, "--dry-run")
    assert [p["new_start"] for p in planned["partitions"]] == [4, 3] and not planned["executed"]
    refused = tools.run("delete-records", "--topic", topic, "--before-offset", 5, status=1)
    assert f"{topic}-1: it is past the end, 3" in refused.stderr
    assert starts(tools, topic, 2) == [0, 0]
    tools.run(*by_time)
    assert starts(tools, topic, 2) == [4, 3]
    done = tools.run("delete-records", "--topic", f"{topic}:0", "--before-offset", -1)
    assert done.stdout.endswith(f"partition: {topic}-0\tlow_watermark: 10\n")


def test_one_compacted_topic_stops_the_whole_file(tools, topic, tmp_path):
    tools.create(topic, [3])
    tools.create(f"{topic}c", configs={"cleanup.policy": "compact"})
    entries = [{"topic": name, "partition": 0, "offset": -1} for name in (topic, f"{topic}c")]
    file = tmp_path / "offsets.json"
    file.write_text(json.dumps({"partitions": entries}, indent=2), "utf-16", newline="\r\n")
    assert "compact" in tools.run("delete-records", "--offset-json-file", file, status=1).stderr
    assert starts(tools, topic, 1) == [0]


def test_a_plain_pair_names_a_partition(tools, topic, open_transaction):
    pair = (topic, 0)
    with tools.admin() as admin:
        [state] = admin.transactions.producers([pair], broker_id=1)
        producer = state.producer_id, state.producer_epoch, state.coordinator_epoch
        admin.transactions.abort(pair, *producer)
        assert [each.start_offset for each in admin.transactions.producers([pair])] == [None]
        assert admin.records.plan_deletion({pair: 1})[pair].new_start == 1
        assert admin.records.delete({pair: 1}).failures == {}
        assert admin.offsets.all_at([pair], "earliest") == {pair: 1}
        assert admin.partitions.elect_leaders("preferred", [pair]).not_needed == [pair]
        assert list(admin.log_dirs.describe(1, [pair]).current) == [pair]


def test_a_transaction_is_aborted_by_its_offset(tools, topic, group, open_transaction, tmp_path):
    place = ("--topic", topic, "--partition", 0)
    described = tools.json("transactions", "describe", "--transactional-id", group)
    assert described["partitions"] == [{"topic": topic, "partition": 0}]
    assert (
        tools.json(
            "transactions", "find-hanging", "--broker-id", 1, *place, "--max-transaction-timeout", 0
        )
        == []
    )
    assert (
        "start at 2"
        in tools.run("transactions", "abort", *place, "--start-offset", 1, status=1).stderr
    )
    tools.run("transactions", "abort", *place, "--start-offset", 2)
    done = tools.run("transactions", "--output", "json", "describe-producers", *place)
    assert [state["start_offset"] for state in json.loads(done.stdout)] == [None]
    lines = run(
        "kafka-dump-log", "--files", segment(tools, topic, tmp_path), "--print-data-log"
    ).stdout.splitlines()
    assert lines[-3].endswith("sequence: 0 headerKeys: [h] key: k payload: \x1b[2J")
    assert " endTxnMarker: ABORT coordinatorEpoch: " in lines[-1]


def test_a_transaction_that_its_coordinator_does_not_know_is_hanging(
    tools, topic, open_transaction, monkeypatch
):
    with tools.admin() as admin:
        partitions = [TopicPartition(topic, 0)]
        monkeypatch.setattr(admin.transactions, "find", lambda **_: [])
        assert admin.transactions.hanging(partitions, 600_000) == []
        assert [state.start_offset for state in admin.transactions.hanging(partitions, -1)] == [2]


def test_damage_is_reported_and_the_rest_is_dumped(tools, topic, tmp_path):
    tools.create(topic, [3], value=b"value")
    log = segment(tools, topic, tmp_path)
    [whole] = json.loads(run("kafka-dump-log", "--files", log, "--output", "json").stdout)
    assert (sum(batch["count"] for batch in whole["entries"]), whole["problems"]) == (3, [])
    size = sum(batch["size"] for batch in whole["entries"])
    log.write_bytes(log.read_bytes()[:size].replace(b"value", b"VALUE", 1) + b"torn")
    log.with_suffix(".index").write_bytes((7).to_bytes(4) + bytes(4))
    files = f"{tmp_path}/absent.log,{log},{log.with_suffix('.index')}"
    done = run("kafka-dump-log", "--files", files, "--print-data-log", status=1)
    globbed = run("kafka-dump-log", "--files", *files.split(","), "--print-data-log", status=1)
    assert globbed.stdout == done.stdout
    for text in (
        "isvalid: false",
        "payload: VALUE",
        "Found 4 invalid bytes",
        "offset: 7 position: 0",
    ):
        assert text in done.stdout
    for cause in ("No such file", "fails its checksum", "the entry for offset 7 leads to a batch"):
        assert cause in done.stderr
    refused = run("kafka-dump-log", "--files", log, "--share-group-state-decoder", status=1)
    assert "not supported" in refused.stderr
