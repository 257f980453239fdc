"""Admin and its tools on clusters whose nodes die, freeze and move."""

import pytest

from kcli.client.network.list_offsets import LATEST
from kcli.common.topic_partition import TopicPartition
from tests.commands.admin.support import Tools, write_plan
from tests.support.tools import wait_for


def state(tools, topic, partition=0):
    with tools.admin() as admin:
        return admin.topics.find([topic])[topic].partitions[partition]


@pytest.mark.parametrize("fault", ["kill", "pause"])
def test_admin_rides_through_the_loss_of_the_broker_that_it_uses(new_cluster, fault):
    cluster = new_cluster(brokers=3)
    tools = Tools(cluster.bootstrap)
    tools.create("t", [4], assignment=[[1, 2, 3]])
    groups = [f"g{index}" for index in range(6)]
    partition = TopicPartition("t", 0)
    # So long that only noticing the loss, and not a timeout, can end the wait.
    patient = {"request.timeout.ms": 3_600_000, "default.api.timeout.ms": 3_600_000}
    with Tools(cluster.node(1)["address"]).admin(**patient) as admin:
        for group in groups:
            admin.group_offsets.commit(group, {partition: 3})
        getattr(cluster, fault)(1)
        assert admin.offsets.all_at([partition], LATEST) == {partition: 4}
        fetched = admin.group_offsets.fetch(groups)
        assert [fetched[group][partition].offset for group in groups] == [3] * 6
        admin.topics.create("u", replication_factor=2)


def test_a_topic_whose_known_leader_has_left_is_not_taken_for_missing(new_cluster):
    cluster = new_cluster(brokers=2)
    tools = Tools(cluster.node(1)["address"])
    tools.create("known", [4], assignment=[[2, 1]])
    tools.create("new", [5], assignment=[[1]])
    known, new = TopicPartition("known", 0), TopicPartition("new", 0)
    with tools.admin() as admin, admin.session.reusing_leaders():
        assert admin.offsets.all_at([known], LATEST) == {known: 4}
        cluster.stop(2)
        wait_for(lambda: state(tools, "known").leader == 1)
        assert admin.offsets.all_at([known, new], LATEST) == {known: 4, new: 5}


def test_admin_rides_through_a_restart_of_the_whole_cluster(new_cluster):
    cluster = new_cluster()
    with Tools(cluster.bootstrap).admin() as admin:
        admin.topics.create("t")
        cluster.kill()
        cluster.start()
        assert list(admin.topics.find()) == ["t"]


def test_a_broker_that_advertises_the_wrong_address(new_cluster, closed_port):
    cluster = new_cluster()
    tools = Tools(cluster.bootstrap)
    tools.create("t")
    cluster.stop()
    [properties] = cluster.folder.glob("*.properties")
    with properties.open("a") as file:
        file.write(f"\nadvertised.listeners=PLAINTEXT://{closed_port}\n")
    cluster.start()
    said = tools.run("get-offsets", "--topic", "t", status=1).stderr
    assert closed_port in said and "advertised.listeners" in said


def test_an_offline_partition_fails_only_what_includes_it(new_cluster):
    cluster = new_cluster(brokers=3)
    tools = Tools(cluster.bootstrap)
    tools.create("t", [4, 4], assignment=[[1], [3]])
    tools.create("wide", assignment=[[1, 3]], configs={"min.insync.replicas": "2"})
    tools.commit("g", "t", [1, 1])
    cluster.kill(3)
    wait_for(lambda: state(tools, "t", 1).leader is None)

    done = tools.reset("--group", "g", "--all-topics", "--to-latest", "--execute", status=1)
    assert "t-1 is offline" in done.stderr and "Gave up" not in done.stderr
    assert tools.committed("g") == [1, 1]
    tools.reset("--group", "g", "--topic", "t:0", "--to-latest", "--execute")
    assert tools.committed("g") == [4, 1]
    done = tools.groups("--describe", "--group", "g", status=1)
    assert [x.split()[3:6] for x in done.stdout.splitlines()[2:]] == [
        ["4", "4", "0"],
        ["1", "-", "-"],
    ]
    done = tools.run("get-offsets", "--topic", "t", status=1)
    assert (done.stdout, "t-1 is offline" in done.stderr) == ("t:0:4\n", True)

    def filtered(name):
        found = tools.json("topics", "--describe", "--exclude-internal", f"--{name}-partitions")
        return [f"{t['topic']}-{p['partition']}" for t in found for p in t["partitions"]]

    assert filtered("unavailable") == ["t-1"]
    assert filtered("under-replicated") == filtered("under-min-isr") == ["t-1", "wide-0"]
    assert "\tLeader: none\t" in tools.topics("--describe", "--topic", "t").stdout
    elect = ("leader-election", "--election-type", "unclean", "--topic", "t", "--partition", 1)
    assert "t-1" in tools.run(*elect, status=1).stderr

    def fenced():
        endpoints = tools.json("cluster", "list-endpoints", "--include-fenced-brokers")
        return [endpoint["id"] for endpoint in endpoints if endpoint["fenced"]]

    assert fenced() == [3]
    assert (
        tools.run("cluster", "unregister", "-i", 3).stdout == "Broker 3 is no longer registered.\n"
    )
    wait_for(lambda: not fenced())
    assert "unregister broker 77" in tools.run("cluster", "unregister", "-i", 77, status=1).stderr


@pytest.mark.slow
def test_with_no_controller_the_tools_say_so_and_do_not_retry(new_cluster, tmp_path):
    cluster = new_cluster(brokers=2)
    tools = Tools(cluster.bootstrap)
    tools.create("t", [2], assignment=[[1, 2]])
    cluster.kill(1001)
    for words in [
        ("topics", "--create", "--topic", "u"),
        ("reassign-partitions", "--execute", *write_plan(tmp_path, "t", [2])),
        ("leader-election", "--election-type", "preferred", "--all-topic-partitions"),
        ("metadata-quorum", "describe", "--status"),
    ]:
        said = tools.run(*words, status=1).stderr
        assert "REQUEST_TIMED_OUT" in said and "majority" in said and "Gave up" not in said
    assert "Leader: 1" in tools.topics("--describe", "--topic", "t").stdout
    assert tools.run("get-offsets", "--topic", "t").stdout == "t:0:2\n"
