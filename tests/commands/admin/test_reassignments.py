"""Reassignments and elections."""

import json

import pytest

from kcli.common.topic_partition import TopicPartition
from kcli.formats.partition_files import Target
from kcli.operations.reassignment.moves import ReassignmentRun
from kcli.protocol.errors import KafkaError
from tests.commands.admin.support import Tools, write_plan
from tests.support.tools import run, wait_for

SENDERS = "leader.replication.throttled.replicas"


def throttled(tools, topic):
    return tools.json("topics", "--describe", "--topic", topic)[0]["configs"].get(SENDERS)


def test_generate_execute_wait_and_roll_back(tools3, topic, tmp_path):
    tools3.create(topic, [3, 3], assignment=[[1], [1]])
    (tmp_path / "topics.json").write_text(json.dumps({"topics": [{"topic": topic}]}))
    generate = ("--generate", "--topics-to-move-json-file", tmp_path / "topics.json")
    assert "Unknown broker id 9" in tools3.reassign(*generate, "--broker-list", 9, status=1).stderr
    proposed = tools3.json("reassign-partitions", *generate, "--broker-list", "2,3")["proposed"]
    plan = tmp_path / "plan.json"
    execute = ("--execute", "--additional", "--reassignment-json-file", plan, "--wait", "60s")
    plan.write_text(json.dumps(proposed))
    result = tools3.json("reassign-partitions", *execute, "--preserve-throttles")
    assert (result["complete"], tools3.replicas(topic)) == (True, [[2], [3]])
    # A rollback names directories, which a broker that has only one need not move anything to.
    assert "any" not in result["rollback"]["partitions"][0]["log_dirs"]
    plan.write_text(json.dumps(result["rollback"]), encoding="utf-16")
    assert f"replica {topic}-1-1 completed successfully" in tools3.reassign(*execute).stdout
    assert tools3.replicas(topic) == [[1], [1]]
    assert tools3.run("get-offsets", "--topic", topic).stdout == f"{topic}:0:3\n{topic}:1:3\n"


def test_a_bad_plan_changes_nothing(tools3, topic, tmp_path):
    tools3.create(topic, assignment=[[1], [1]])

    def refused(plan, *words):
        done = tools3.reassign(
            "--execute", "--additional", "--throttle", 5000, *plan, *words, status=1
        )
        assert (done.stdout, tools3.replicas(topic)) == ("", [[1], [1]])
        return done.stderr

    assert "Unknown broker id 77" in refused(write_plan(tmp_path, topic, [2], [77]))
    assert f"{topic}-2" in refused(write_plan(tmp_path, topic, [2], [2], [2]))
    assert "no log directory /x" in refused(write_plan(tmp_path, topic, [2], log_dirs=["/x"]))
    keep = "--disallow-replication-factor-change"
    assert "from 1 to 2" in refused(write_plan(tmp_path, topic, [2], [2, 3]), keep)
    assert throttled(tools3, topic) is None


def test_what_the_controller_accepts_of_a_refused_plan_is_taken_back(tools3, topic):
    names = [f"{topic}-kept", f"{topic}-gone"]
    for name in names:
        tools3.create(name, assignment=[[1, 2]])
    plan = {TopicPartition(name, 0): Target([2, 1], ["any", "any"]) for name in names}
    with tools3.admin() as admin:
        move = ReassignmentRun(admin, plan, additional=True)
        admin.topics.delete(names[1:])
        with pytest.raises(KafkaError, match=f"{topic}-gone-0"):
            move.start()
    wait_for(lambda: tools3.replicas(names[0]) == [[1, 2]])


def test_a_slow_move_is_waited_for_sped_up_and_cancelled(new_cluster, tmp_path):
    tools = Tools(new_cluster(brokers=2).bootstrap)
    tools.create("t", [400], assignment=[[1]], value=bytes(10_000))
    plan = write_plan(tmp_path, "t", [2])
    done = tools.reassign("--execute", *plan, "--throttle", 1000, "--wait", "200ms", status=1)
    assert "rollback" in done.stdout and "did not complete in 0.2 s" in done.stderr
    assert throttled(tools, "t") == "0:1"
    move = {"topic": "t", "partition": 0, "replicas": [2, 1], "adding": [2], "removing": [1]}
    assert tools.json("reassign-partitions", "--list") == [move]
    assert "--additional" in tools.reassign("--execute", *plan, status=1).stderr
    assert tools.topics("--describe", "--under-replicated-partitions").stdout == ""
    assert tools.reassign("--cancel", *plan).stdout.splitlines() == [
        "Successfully cancelled partition reassignment for: t-0",
        "None of the specified partition moves are active.",
        "Clearing broker-level throttles on brokers 1,2",
        "Clearing topic-level throttles on topic t",
    ]
    assert (tools.replicas("t"), throttled(tools, "t")) == ([[1]], None)
    assert "1 rather than 2" in tools.reassign("--verify", *plan, "--wait", "60s", status=1).stdout
    tools.reassign("--execute", *plan, "--throttle", 1000)
    faster = ("--execute", "--additional", *plan, "--throttle", 10**9, "--wait", "60s")
    assert tools.json("reassign-partitions", *faster)["throttles_cleared"] is True
    assert (tools.replicas("t"), throttled(tools, "t")) == ([[2]], None)


def test_kcli_refuses_a_move_between_its_directories(new_cluster, tmp_path):
    dirs = [str(tmp_path / name) for name in "ab"]
    tools = Tools(new_cluster(settings={"log.dirs": ",".join(dirs)}).bootstrap)
    tools.create("t")
    before = tools.json("reassign-partitions", "--execute", *write_plan(tmp_path, "t", [1]))
    assert before["rollback"]["partitions"][0]["log_dirs"] == ["any"]
    [other] = [path for path in dirs if not (tmp_path / path / "t-0").exists()]
    done = tools.reassign("--execute", *write_plan(tmp_path, "t", [1], log_dirs=[other]), status=1)
    assert "does not serve AlterReplicaLogDirs" in done.stderr


def test_elections_from_a_file(tools3, topic, tmp_path):
    tools3.create(topic, assignment=[[1, 2], [1, 2]])
    plan = write_plan(tmp_path, topic, [2, 1], [1, 2])
    tools3.reassign("--execute", "--additional", *plan, "--wait", "60s", "--preserve-throttles")
    elect = ("leader-election", "--election-type", "PREFERRED", "--path-to-json-file", plan[1])
    write_plan(tmp_path, topic, [1], [1], [1])
    assert f"{topic}-2" in tools3.run(*elect, status=1).stderr
    write_plan(tmp_path, topic, [1], [1])
    assert tools3.json(*elect) == {
        "elected": [{"topic": topic, "partition": 0}],
        "not_needed": [{"topic": topic, "partition": 1}],
    }


def test_tools_find_the_cluster_through_its_controller(new_cluster):
    cluster = new_cluster(brokers=2)
    controller = cluster.node(1001)["address"]
    run("kafka-topics", "--zookeeper", controller, "--create", "--topic", "t")
    assert Tools(controller).topics("--list").stdout == "t\n"
    through = ("--bootstrap-controller", controller)
    assert (
        "LeaderId:               1001"
        in run("kafka-metadata-quorum", *through, "describe", "--status").stdout
    )
    assert "No partition" in run("kafka-reassign-partitions", *through, "--list").stdout
    listed = json.loads(run("kafka-cluster", "list-endpoints", *through, "--output", "json").stdout)
    assert [(node["id"], node["type"]) for node in listed] == [(1001, "controller")]
