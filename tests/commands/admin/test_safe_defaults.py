"""The admin tools change nothing that was not meant, and report no success that is not one."""

import pytest
from confluent_kafka import KafkaException, Producer

from tests.commands.admin.support import Tools, write_plan


def test_a_dot_in_a_name_deletes_and_grows_no_other_topic(tools, topic):
    dotted, dashed = f"{topic}.v1", f"{topic}-v1"
    for name in (dotted, dashed):
        tools.create(name)

    def left():
        return tools.topics("--list", "--topic", f"{topic}.*").stdout.split()

    for words in (["--delete"], ["--alter", "--partitions", 2]):
        assert rf"'{topic}\.v1'" in tools.topics(*words, "--topic", dotted, status=1).stderr
    tools.topics("--delete", "--topic", f"{dotted},{topic}-old.*", status=1)
    assert (left(), tools.replicas(dashed)) == ([dashed, dotted], [[1]])
    tools.topics("--delete", "--topic", rf"{topic}\.v1")
    tools.topics("--delete", "--topic", dotted, "--if-exists", status=1)  # As a retry would.
    assert left() == [dashed]
    tools.topics("--delete", "--topic", f"({dotted})")
    assert left() == []


def test_a_pattern_deletes_no_internal_topic(tools, topic, group):
    tools.create(topic, [3])
    tools.commit(group, topic, [2])

    def doomed(pattern):
        return tools.json("topics", "--delete", "--dry-run", "--topic", pattern)["matched"]

    assert (topic in doomed(".*"), "__consumer_offsets" in doomed(".*")) == (True, False)
    assert doomed("__consumer_offsets") == ["__consumer_offsets"]
    tools.topics("--delete", "--dry-run", "--topic", "__consumer.*", status=1)


def test_deleting_a_mistyped_setting_fails(on_either, topic):
    on_either.create(topic)
    for entity, slip, meant in (
        (["--topic", topic], "retension.ms", "retention.ms"),
        (["--broker", 1], "log.retension.ms", "log.retention.ms"),
        (["--broker-defaults"], "log.retension.ms", "log.retention.ms"),
    ):
        done = on_either.run("configs", "--alter", *entity, "--delete-config", slip, status=1)
        assert (done.stdout, f"Did you mean {meant}?" in done.stderr) == ("", True)
    both = ("--alter", "--topic", topic, "--delete-config", "retention.ms,segment.ms")
    assert [on_either.json("configs", *both)["deleted"] for _ in range(2)] == [["retention.ms"], []]
    unset = "leader.replication.throttled.rate,log.retention.bytes"
    assert (
        on_either.json("configs", "--alter", "--broker", 1, "--delete-config", unset)["deleted"]
        == []
    )


@pytest.mark.slow
def test_one_bad_scram_mechanism_changes_neither(apache, group):
    alter = ("configs", "--alter", "--user", group, "--add-config")
    tools, good = Tools(apache), "SCRAM-SHA-256=[password=a]"
    tools.run(*alter, f"{good},SCRAM-SHA-512=[iterations=1,password=b]", status=1)
    tools.run(*alter, good, "--delete-config", "SCRAM-SHA-512", status=1)
    assert tools.json("configs", "--describe", "--user", group) == []


def test_the_disk_use_of_a_mistyped_topic_is_not_zero(tools, topic):
    tools.create(topic)
    done = tools.run("log-dirs", "--describe", "--topic-list", topic[:-1], status=1)
    assert f"Did you mean {topic}?" in done.stderr


def test_an_abort_never_splits_a_live_transaction(on_either, topic, group):
    tools = on_either
    tools.create(topic, [0, 0])
    settings = {"bootstrap.servers": tools.address, "transactional.id": group, "log_level": 0}
    producer = Producer(settings)
    producer.init_transactions(60)
    producer.begin_transaction()
    for partition in range(2):
        producer.produce(topic, b"v", partition=partition)
    assert producer.flush(30) == 0
    slip = tools.run(
        "transactions", "forceTerminateTransaction", "--transactionalId", group[:-1], status=1
    )
    assert f"Did you mean {group}?" in slip.stderr
    abort = ("transactions", "abort", "--topic", topic, "--partition", 0)
    stranger = ("--producer-id", 987_654_321, "--producer-epoch", 0, "--coordinator-epoch", 0)
    assert "no open transaction" in tools.run(*abort, *stranger, status=1).stderr
    assert f"{topic}-0, {topic}-1" in tools.run(*abort, "--start-offset", 0).stderr
    with pytest.raises(KafkaException, match=r"(?i)fenced"):
        producer.commit_transaction(30)


def test_a_cancelled_plan_does_not_verify_and_frees_no_other_move(new_cluster, tmp_path):
    tools = Tools(new_cluster(brokers=2).bootstrap)
    for name in ("kept", "cancelled"):
        tools.create(name, [400], assignment=[[1]], value=bytes(10_000))
        plan = write_plan(tmp_path, name, [2])
        tools.reassign("--execute", "--additional", *plan, "--throttle", 1000)
    assert "in progress" in tools.reassign("--verify", *plan).stdout
    assert tools.json("reassign-partitions", "--cancel", *plan)["throttles_cleared"] is False
    assert "throttled.rate=1000" in tools.run("configs", "--describe", "--broker", 2).stdout
    assert "1 rather than 2" in tools.reassign("--verify", *plan, status=1).stdout
