"""Byte for byte against the tools of Kafka, where transcripts cannot look: widths and spaces."""

from pathlib import Path

import pytest
from confluent_kafka import Producer

from tests.commands.admin.support import Tools, write_plan
from tests.support.clusters import REFERENCE
from tests.support.tools import run

pytestmark = pytest.mark.slow


@pytest.fixture
def ours(apache3):
    return Tools(apache3)


@pytest.fixture
def theirs(apache3):
    return Tools(apache3, run(*REFERENCE, "home", timeout=170).stdout.strip() + "/bin")


@pytest.fixture
def same(ours, theirs):
    def compare(name, *words, ordered=True, between=lambda: None, keep=lambda line: True):
        expected = theirs.run(name, *words).stdout
        between()
        printed = ours.run(name, *words).stdout
        arrange = list if ordered else sorted
        wanted = arrange(filter(keep, expected.splitlines(keepends=True)))
        assert wanted
        assert arrange(filter(keep, printed.splitlines(keepends=True))) == wanted

    return compare


def test_live_and_static_members(ours, same, topic, group):
    topic, group = f"{topic}-with-a-name-past-the-column", f"{group}-with-a-name-past-the-column"
    ours.create(topic, [3, 2, 0])
    ours.create(topic[:9], [1])
    ours.commit(group, topic, [1])
    ours.commit(group, topic[:9], [1])
    static = {"client.id": "a-client-with-a-long-name", "group.instance.id": "a-long-instance-name"}
    with ours.members(group, [topic], static, {"client.id": "b"}):
        describe = ("consumer-groups", "--describe", "--group", group)
        same(*describe, ordered=False)
        same(*describe, "--verbose", ordered=False)
        same(*describe, "--members", ordered=False)
        same(*describe, "--members", "--verbose", ordered=False)
        same(*describe, "--state", "--verbose")


def test_the_new_consumer_protocol(ours, same, topic, group):
    ours.create(topic, [1, 1])
    with ours.members(group, [topic], {"group.protocol": "consumer"}):
        describe = ("consumer-groups", "--describe", "--group", group)
        same(*describe, "--verbose", ordered=False)
        same(*describe, "--members", "--verbose")
        same(*describe, "--state", "--verbose")
        listing = ("consumer-groups", "--list", "--state", "stable", "--type", "consumer")
        same(*listing, keep=lambda line: line.startswith(("GROUP", group)))


def test_idle_groups(ours, same, topic, group):
    ours.create(topic, [3])
    names = [group, f'{group} "odd", long and \U0001f600']
    groups = [word for name in names for word in ("--group", name)]
    reset = ("consumer-groups", "--reset-offsets", *groups, "--topic", topic, "--to-latest")
    same(*reset, "--execute", ordered=False)
    same(*reset, "--dry-run", "--export", ordered=False)
    same("consumer-groups", "--describe", *groups)
    same("consumer-groups", "--describe", "--members", "--verbose", *groups)

    def commit_again():
        ours.commit(group, topic, [1])

    forget = ("--delete-offsets", "--group", group, "--topic", topic)
    same("consumer-groups", *forget, between=commit_again)
    commit_again()
    same("consumer-groups", "--delete", "--group", group, between=commit_again)


def test_topics_and_the_cluster(ours, same, topic):
    with ours.admin() as admin:
        admin.topics.create(topic, assignment=[[1, 2], [2, 3]])
        topic_id = admin.topics.find([topic])[topic].id
    same("topics", "--describe", "--topic", topic)
    same("topics", "--describe", f"--topic-id={topic_id}")
    same("cluster", "list-endpoints", "--include-fenced-brokers", ordered=False)
    same("cluster", "api-versions", ordered=False)
    steady = ("ClusterId", "Leader", "CurrentVoters")
    same("metadata-quorum", "describe", "--status", keep=lambda line: line.startswith(steady))
    same("metadata-quorum", "describe", "--replication", keep=lambda line: line.startswith("Node"))


def test_reassignments_and_elections(ours, same, topic, tmp_path):
    ours.create(topic, assignment=[[1], [1]])
    plan = write_plan(tmp_path, topic, [1], [1])
    rollback = ours.json("reassign-partitions", "--execute", "--additional", *plan)["rollback"]
    plan = write_plan(tmp_path, topic, [1], [1], log_dirs=rollback["partitions"][0]["log_dirs"])
    same("reassign-partitions", "--execute", "--additional", *plan)
    same("reassign-partitions", "--verify", "--preserve-throttles", *plan)
    plan = write_plan(tmp_path, topic, [1])  # Kafka names several in no fixed order.
    election = ("--election-type", "preferred", "--path-to-json-file", plan[1])
    same("leader-election", *election, "--admin.config", "/dev/null", keep=lambda x: "Valid" in x)


def test_quotas_of_a_user_with_a_client(ours, same, group):
    quotas = "producer_byte_rate=50000000"  # Kafka prints several in no fixed order.
    entity = ("--entity-type", "clients", "--entity-default", "--entity-type", "users")
    ours.run("configs", "--alter", *entity, "--entity-name", group, "--add-config", quotas)
    same("configs", "--describe", "--user", group, "--client-defaults")
    same("groups", "--list", "--protocol", group)


def test_a_dump_of_transactions_and_of_both_kinds_of_group(ours, theirs, topic, group, tmp_path):
    ours.create(topic, [300], value=bytes(50))
    producer = Producer(
        {"bootstrap.servers": ours.address, "transactional.id": group, "log_level": 0}
    )
    producer.init_transactions(60)
    producer.begin_transaction()
    producer.produce(topic, None, "é", headers={"a": b"", "b": None})
    producer.flush(30)
    producer.abort_transaction(30)
    for protocol in ("classic", "consumer"):
        with ours.members(f"{group}-{protocol}", [topic], {"group.protocol": protocol}):
            pass
    with ours.admin() as admin:
        folders = [Path(admin.log_dirs.usage(broker)[0].path) for broker in (1, 2, 3)]
    for flag, pattern, mark in (
        ("--print-data-log", f"{topic}-0/*.[lt][ox][gn]*", b""),
        ("--offsets-decoder", "__consumer_offsets-*/*.log", group.encode()),
        ("--transaction-log-decoder", "__transaction_state-*/*.log", group.encode()),
    ):
        found = {p.parent.name + p.name: p for folder in folders for p in folder.glob(pattern)}
        copies = []
        for name, path in found.items():
            if mark in (data := path.read_bytes()):
                (tmp_path / name).mkdir()
                copies.append(tmp_path / name / path.name)
                copies[-1].write_bytes(data)
        words = (flag, "--files", ",".join(map(str, copies)))
        expected = run(f"{theirs.prefix}kafka-dump-log", *words).stdout
        assert " key: " in expected
        assert run("kafka-dump-log", *words).stdout.splitlines() == expected.splitlines()
