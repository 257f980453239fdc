"""The flags that transcripts miss, and the JSON that is promised."""

import pytest

from tests.commands.admin.support import Tools
from tests.support.tools import run


def test_topics_as_json(tools, topic):
    create = ("topics", "--create", "--topic", topic, "--if-not-exists")
    assert tools.json(*create, "--config", "retention.ms = 5000") == {
        "topic": topic,
        "created": True,
    }
    assert tools.json(*create) == {"topic": topic, "created": False}
    grown = tools.json("topics", "--alter", "--topic", topic, "--partitions", 2)
    assert grown == [{"topic": topic, "partition_count": 2}]
    [listed] = tools.json("topics", "--list", "--topic", topic)
    assert listed == {"topic": topic, "id": listed["id"], "internal": False, "partition_count": 2}
    state = {"leader": 1, "replicas": [1], "isr": [1], "elr": [], "last_known_elr": []}
    assert tools.json("topics", "--describe", "--topic", topic) == [
        listed
        | {
            "replication_factor": 1,
            "configs": {"min.insync.replicas": "1", "retention.ms": "5000"},
            "partitions": [{"partition": i, **state, "adding": [], "removing": []} for i in (0, 1)],
        }
    ]
    assert tools.json("topics", "--delete", "--topic", topic) == {
        "deleted": [topic],
        "matched": [topic],
    }
    assert tools.json("topics", "--describe", "--topic", topic, "--if-exists") == []


def test_pages_span_topics_and_partitions_sort_as_numbers(tools, topic):
    for suffix in "ab":
        tools.create(f"{topic}-{suffix}", [0] * 11)
    describe = ("--describe", "--topic", f"{topic}.*")
    paged = tools.topics(*describe, "--partition-size-limit-per-response", 3).stdout
    assert paged == tools.topics(*describe).stdout and paged.count("\tPartition: ") == 22
    lines = tools.run("get-offsets", "--topic", f"{topic}-a").stdout.splitlines()
    assert lines == [f"{topic}-a:{index}:0" for index in range(11)]


def test_if_one_topic_cannot_grow_none_does(tools, topic):
    tools.create(f"{topic}-a", [0])
    tools.create(f"{topic}-b", [0] * 5)
    done = tools.topics("--alter", "--topic", f"{topic}.*", "--partitions", 3, status=1)
    assert f"{topic}-b" in done.stderr and "INVALID_PARTITIONS" in done.stderr
    assert len(tools.replicas(f"{topic}-a")) == 1


def test_a_string_too_long_for_the_wire_is_refused_before_it_is_sent(closed_port):
    tools, long = Tools(closed_port), "1" * 40_000
    for words, status in [
        (("topics", "--create", "--topic", "t", "--config", f"retention.ms={long}"), 1),
        (("topics", "--create", "--topic", "t", "--config", f"{long}=1"), 1),
        (("topics", "--create", "--topic", long), 2),
        (("consumer-groups", "--describe", "--group", long), 2),
    ]:
        assert "longer than 32,767 bytes" in tools.run(*words, status=status).stderr


def test_a_slip_in_a_name_gets_the_nearest(tools, topic, group):
    tools.create(topic)
    tools.commit(group, topic, [0])
    assert (
        f"Did you mean {topic}?" in tools.topics("--delete", "--topic", topic[1:], status=1).stderr
    )
    done = tools.groups("--describe", "--group", group[1:], "--group", group, status=1)
    assert f"Did you mean {group}?" in done.stderr and group in done.stdout


def test_offsets_as_json_and_by_date(tools, topic):
    tools.create(topic, [5, 1])
    assert tools.json("get-offsets", "--topic", topic, "--time", "1970-01-01T00:00:03Z") == [
        {"topic": topic, "partition": 0, "offset": 2},
        {"topic": topic, "partition": 1, "offset": None},
    ]
    found = tools.json("get-offsets", "--topic", topic, "--time", "99999d ago")
    assert [each["offset"] for each in found] == [0, 0]


def test_older_spellings(tools, topic, group):
    tools.create(topic, [2])
    tools.commit(group, topic, [1])
    words = ("--broker-list", tools.address, "-topic", topic, "--time", "-1", "--offsets", 1)
    done = run("kafka-get-offsets", *words)
    assert (done.stdout, "--offsets no longer" in done.stderr) == (f"{topic}:0:2\n", True)
    done = tools.groups("--new-consumer", "-describe", "--group", group)
    assert topic in done.stdout and "--new-consumer no longer" in done.stderr


def test_a_live_group_as_json(tools, topic, group):
    tools.create(topic, [5, 2])
    tools.commit(group, topic, [1])
    describe = ("consumer-groups", "--describe", "--group", group)
    with tools.members(group, [topic], {"client.id": "c", "group.instance.id": "i"}):
        [members] = tools.json(*describe, "--members")
        [offsets] = tools.json(*describe)
        [state] = tools.json(*describe, "--state")
        listed = tools.json("consumer-groups", "--list", "--state", "STABLE")
    [member] = members["members"]
    who = {"member_id": member["member_id"], "client_id": "c", "host": "/127.0.0.1"}
    assigned = {"assignment": {topic: [0, 1]}, "target_assignment": None}
    assert member == who | assigned | {"instance_id": "i", "epoch": None}
    shared = who | {"topic": topic, "leader_epoch": None}
    assert offsets["offsets"] == [
        shared | {"partition": 0, "current_offset": 1, "log_end_offset": 5, "lag": 4},
        shared | {"partition": 1, "current_offset": None, "log_end_offset": 2, "lag": None},
    ]
    summary = {"group": group, "type": "Classic", "state": "Stable"}
    assert summary in listed
    assert state == summary | {
        "coordinator": {"id": 1, "address": tools.address},
        "assignor": "range",
        "member_count": 1,
        "epoch": None,
        "target_epoch": None,
    }


def test_deleting_some_of_several_fails_and_says_which(tools, topic, group):
    tools.create(topic, [1, 1])
    tools.commit(group, topic, [1, 1])
    done = tools.groups("--delete-offsets", "--group", group, "--topic", f"{topic}:0,2", status=1)
    assert f"{topic}-2" in done.stderr and tools.committed(group) == [1, 1]
    forget = ("--delete-offsets", "--group", group, "--topic", f"{topic}:1")
    deleted = [{"topic": topic, "partition": 1}]
    assert tools.json("consumer-groups", *forget) == {"group": group, "deleted": deleted}
    done = tools.groups("--delete", "--group", group, "--group", f"{group}-no", status=1)
    assert done.stdout == f"These consumer groups were deleted successfully: '{group}'\n"
    assert f"'{group}-no': it does not exist (GROUP_ID_NOT_FOUND)" in done.stderr


def test_groups_are_listed_from_every_broker(tools3, topic, group):
    tools3.create(topic)
    names = [f"{group}-{index}" for index in range(9)]
    for name in names:
        tools3.commit(name, topic, [0])
    assert [x for x in tools3.groups("--list").stdout.splitlines() if group in x] == names


def test_a_broker_of_kafka_2_4(bootstrap_2_4, topic, group):
    tools = Tools(bootstrap_2_4)
    tools.create(topic, [5])
    tools.reset(
        "--group", group, "--topic", topic, "--to-datetime", "1970-01-01T00:00:03Z", "--execute"
    )
    assert tools.committed(group) == [2]
    listed = tools.json("consumer-groups", "--list", "--state", "empty")
    assert {"group": group, "type": "Classic", "state": "Empty"} in listed
    described = tools.topics("--describe", "--topic", topic).stdout
    assert "TopicId" not in described and described.endswith("Elr: N/A\tLastKnownElr: N/A\n")
    assert tools.run("cluster", "cluster-id").stdout.startswith("Cluster ID: ")
    too_new = [
        ("get-offsets", "--topic", topic, "--time", "max-timestamp"),
        ("cluster", "list-endpoints", "--include-fenced-brokers"),
        ("metadata-quorum", "describe", "--status"),
    ]
    for words in too_new:
        assert "UNSUPPORTED_VERSION" in tools.run(*words, status=1).stderr


def test_the_cluster_and_its_quorum_as_json(tools3):
    endpoints = tools3.json("cluster", "list-endpoints")
    assert ",".join(f"{e['host']}:{e['port']}" for e in endpoints) == tools3.address
    assert endpoints[0].keys() == {"id", "host", "port", "rack", "fenced", "type"}
    quorum = tools3.json("metadata-quorum", "describe", "--status")
    assert {"cluster_id": quorum["cluster_id"]} == tools3.json("cluster", "cluster-id")
    roles = [(node["id"], node["role"]) for node in quorum["nodes"]]
    assert roles == [(1001, "leader"), (1, "observer"), (2, "observer"), (3, "observer")]
    lines = tools3.run("metadata-quorum", "describe", "--replication", "--human-readable").stdout
    assert " ms ago" in lines
    [first, *_] = tools3.json("cluster", "api-versions")
    assert {"key": 3, "name": "Metadata", "min_version": 0, "max_version": 13} in first["apis"]
    joined = run("kcli", "cluster", "cluster-id", "-b", tools3.address)
    assert joined.stdout == f"Cluster ID: {quorum['cluster_id']}\n"


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ("topics --list --toipc t", 2, "Did you mean --topic?"),
        ("topics --create --topic t --partitions 1 --replica-assignment 1", 2, "cannot be used"),
        ("topics --create --topic t --replica-assignment 1:2,3", 2, "different numbers"),
        ("topics --create --topic t --replication-factor 40000", 2, "too large"),
        ("topics --describe --topic-id nope", 2, "not an id"),
        ("topics --describe --if-exists", 2, "--topic"),
        ("topics --list --unavailable-partitions", 2, "--describe"),
        ("consumer-groups --list --type share", 2, "Classic, Consumer"),
        ("consumer-groups --delete --group g --topic t", 2, "--delete-offsets"),
        ("consumer-groups --describe --group g --execute", 2, "--reset-offsets"),
        ("consumer-groups --describe --group g --state stable", 2, "only with --list"),
        ("consumer-groups --delete-offsets --group a --group b --topic t", 2, "only one"),
        ("get-offsets --time -7", 2, "too small"),
        ("leader-election --election-type preferred --topic t", 2, "--partition"),
        ("reassign-partitions --list --throttle 5", 2, "--execute"),
        ("reassign-partitions --verify", 2, "--reassignment-json-file"),
        ("reassign-partitions --list --bootstrap-controller ADDRESS", 2, "only one"),
        ("metadata-quorum describe --status --human-readable", 2, "--replication"),
        ("metadata-quorum add-controller", 1, "not supported"),
        ("metadata-quorum remove-controller -i 1 -d x", 1, "not supported"),
    ],
)
def test_refusals_need_no_broker(closed_port, words, status, message):
    done = Tools(closed_port).run(*words.replace("ADDRESS", closed_port).split(), status=status)
    assert message in done.stderr and not done.stdout
