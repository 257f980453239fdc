"""`--wait-for-lag` says what it waits for, and ends only when that is done."""

import subprocess

from confluent_kafka import Consumer, Producer

from kcli.operations.groups.backlog import BacklogMeter
from tests.commands.admin.support import Tools
from tests.commands.admin.test_lag import start
from tests.support.tools import wait_for


def test_a_topic_with_no_commits_is_named_and_can_be_left_out(tools, topic, group):
    changelog = f"{topic}-changelog"
    tools.create(topic, [5])
    tools.create(changelog, [3])
    tools.commit(group, topic, [5])
    wait = ("--group", group, "--wait-for-lag", 0, "--wait")
    with tools.members(group, [topic, changelog]):
        with start(tools, *wait, "60s", stderr=subprocess.PIPE, text=True) as waiting:
            said = waiting.stderr.readline()
            waiting.terminate()
        assert said.startswith("Waiting") and f"add --exclude-topic {changelog}" in said
        [found] = tools.json("consumer-groups", *wait, "60s", "--exclude-topic", ".*-changelog")
        assert [row["topic"] for row in found["partitions"]] == [topic]
        assert "not excluded" in tools.groups(*wait, "0s", "--exclude-topic", ".*", status=1).stderr


def test_aborted_records_hold_up_no_wait(tools, topic, group):
    tools.create(topic, [1])
    tools.commit(group, topic, [1])
    producer = Producer(
        {"bootstrap.servers": tools.address, "transactional.id": group, "log_level": 0}
    )
    producer.init_transactions(30)
    producer.begin_transaction()
    producer.produce(topic, b"open")
    assert producer.flush(30) == 0
    with tools.admin() as admin:
        meter = BacklogMeter(admin, group)
        found = meter.measure()
        assert (found.lag, found.lag_ms is None) == (1, False)
        producer.abort_transaction(30)
        wait_for(lambda: meter.measure().lag == 0)
        producer.begin_transaction()
        producer.produce(topic, b"kept")
        producer.commit_transaction(30)
        assert meter.measure().lag >= 3


def test_a_mistyped_group_gets_a_suggestion(tools, topic, group):
    tools.create(topic, [5])
    tools.commit(group, topic, [5])
    done = tools.groups("--group", group[:-1], "--wait-for-lag", 0, "--wait", "0s", status=1)
    assert f"Did you mean {group}?" in done.stderr


def test_a_rebalance_does_not_hide_an_unread_topic(new_cluster):
    tools = Tools(new_cluster(settings={"group.initial.rebalance.delay.ms": 120_000}).bootstrap)
    tools.create("read", [5])
    tools.create("unread", [3])
    tools.commit("g", "read", [5])
    consumer = Consumer({"bootstrap.servers": tools.address, "group.id": "g", "log_level": 0})
    consumer.subscribe(["read", "unread"])
    try:
        with tools.admin() as admin:
            wait_for(lambda: admin.groups.describe(["g"])["g"].is_active)
        wait = ("--group", "g", "--wait-for-lag", 0, "--wait", "0s")
        assert "rebalancing" in tools.groups(*wait, status=1).stderr
        tools.groups(*wait, "--topic", "read")
    finally:
        consumer.close()
