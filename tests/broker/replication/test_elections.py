"""Who leads, and what is kept, after each kind of failure."""

import shutil
from pathlib import Path

import pytest

from tests.broker.replication.traffic import create, describe, read_all, write
from tests.support.tools import run, wait_for


def address(cluster, node):
    return cluster.node(node)["address"]


def wait_for_state(at, topic, leader, isr):
    wait_for(lambda: describe(at, topic) == [(leader, isr)])


def segments(cluster, node, topic):
    folder = Path(cluster.node(node)["log_dir"], f"{topic}-0")
    return b"".join(file.read_bytes() for file in sorted(folder.glob("*.log")))


def test_below_the_minimum_isr_acks_all_is_refused_and_nothing_new_is_read(new_cluster, topic):
    cluster = new_cluster(brokers=2)
    create(cluster, topic, "--replica-assignment", "1:2", "--config", "min.insync.replicas=2")
    first = address(cluster, 1)
    assert write(first, topic, b"both") == [None]
    cluster.kill(2)
    wait_for_state(first, topic, 1, [1])
    (error,) = write(first, topic, b"refused", retries=0)
    assert error.name() == "NOT_ENOUGH_REPLICAS"
    assert write(first, topic, b"unseen", acks=1) == [None]
    assert read_all(first, topic) == [[b"both"]]
    cluster.start(node=2)
    wait_for(lambda: read_all(first, topic) == [[b"both", b"unseen"]])


def test_a_returning_leader_cuts_what_was_never_committed(new_cluster, topic):
    cluster = new_cluster(brokers=2)
    create(cluster, topic, "--replica-assignment", "1:2", "--config", "min.insync.replicas=2")
    first, second = address(cluster, 1), address(cluster, 2)
    assert write(first, topic, b"kept") == [None]
    cluster.stop(2)
    assert write(first, topic, b"lost", b"lost too", acks=1) == [None, None]
    cluster.kill(1)
    cluster.start(node=2)  # It left while the high watermark stood still, so it may lead.
    wait_for_state(second, topic, 2, [2])
    assert write(second, topic, b"new", acks=1) == [None]
    cluster.start(node=1)
    wait_for_state(second, topic, 2, [1, 2])
    assert read_all(second, topic) == [[b"kept", b"new"]]
    cluster.stop()
    assert segments(cluster, 1, topic) == segments(cluster, 2, topic)


@pytest.mark.parametrize("how", ["by setting", "by hand"])
def test_a_replica_that_lacks_records_leads_only_by_an_unclean_election(new_cluster, topic, how):
    cluster = new_cluster(brokers=2)
    unclean = f"unclean.leader.election.enable={how == 'by setting'}"
    create(cluster, topic, "--replica-assignment", "1:2", "--config", unclean)
    first, second = address(cluster, 1), address(cluster, 2)
    assert write(first, topic, b"both") == [None]
    cluster.stop(2)
    assert write(first, topic, b"one") == [None]
    cluster.stop(1)
    cluster.start(node=2)
    if how == "by hand":
        wait_for_state(second, topic, -1, [])
        flags = ["--election-type", "unclean", "--topic", topic, "--partition", 0]
        run("kafka-leader-election", "--bootstrap-server", second, *flags)
    wait_for_state(second, topic, 2, [2])
    assert read_all(second, topic) == [[b"both"]]


def test_the_last_leader_back_with_an_empty_disk_yields_to_a_replica_with_the_data(
    new_cluster, topic
):
    cluster = new_cluster(brokers=2)
    create(cluster, topic, "--replica-assignment", "1:2")
    first = address(cluster, 1)
    assert write(first, topic, b"precious") == [None]
    cluster.stop(2)
    cluster.stop(1)
    shutil.rmtree(cluster.node(1)["log_dir"])
    cluster.start(node=1)
    assert describe(first, topic) == [(-1, [])]
    assert "damaged" in cluster.command("start", "--node", 2).stderr  # It may have had more.
    flags = ["--election-type", "unclean", "--all-topic-partitions"]
    run("kafka-leader-election", "--bootstrap-server", first, *flags)
    wait_for_state(first, topic, 2, [1, 2])
    assert read_all(first, topic) == [[b"precious"]]


def test_a_follower_that_lags_leaves_the_isr_before_it_is_fenced(new_cluster, topic):
    settings = {"replica.lag.time.max.ms": 600, "broker.session.timeout.ms": 120_000}
    cluster = new_cluster(brokers=2, settings=settings)
    create(cluster, topic, "--replica-assignment", "1:2")
    first = address(cluster, 1)
    cluster.pause(2)
    assert write(first, topic, b"waits for the shrink") == [None]
    cluster.resume(2)
    wait_for_state(first, topic, 1, [1, 2])


def test_leadership_returns_to_the_preferred_replica_by_itself(new_cluster, topic):
    cluster = new_cluster(brokers=2, settings={"leader.imbalance.check.interval.seconds": 1})
    create(cluster, topic, "--replica-assignment", "1:2")
    second = address(cluster, 2)
    cluster.stop(1)
    wait_for_state(second, topic, 2, [2])
    cluster.start(node=1)
    wait_for_state(second, topic, 1, [1, 2])


def test_a_whole_cluster_restarts_with_its_leaders_where_they_were(new_cluster, topic):
    settings = {"metadata.log.max.record.bytes.between.snapshots": 100}
    cluster = new_cluster(brokers=3, controllers=3, settings=settings)
    create(cluster, topic, "--partitions", 6)
    before = describe(cluster.bootstrap, topic)
    cluster.stop()
    cluster.start()
    assert describe(cluster.bootstrap, topic) == before


def test_with_no_majority_admin_says_so_and_leaders_go_on_serving(new_cluster, topic):
    cluster = new_cluster(brokers=2, controllers=3)
    create(cluster, topic, "--replica-assignment", "1:2")
    cluster.kill(1001)
    cluster.kill(1002)
    flags = ["--bootstrap-server", cluster.bootstrap, "--create", "--topic", "other"]
    assert "majority" in run("kafka-topics", *flags, status=1).stderr
    assert write(cluster.bootstrap, topic, b"still") == [None]
    assert read_all(cluster.bootstrap, topic) == [[b"still"]]


def test_a_topic_recreated_while_a_broker_was_down_starts_empty_there(new_cluster, topic):
    cluster = new_cluster(brokers=2)
    create(cluster, topic, "--replica-assignment", "1:2")
    first, second = address(cluster, 1), address(cluster, 2)
    assert write(first, topic, b"old") == [None]
    cluster.kill(2)
    run("kafka-topics", "--bootstrap-server", first, "--delete", "--topic", topic)
    create(cluster, topic, "--replica-assignment", "1:2")
    cluster.start(node=2)
    wait_for_state(first, topic, 1, [1, 2])
    cluster.stop(1)
    assert read_all(second, topic) == [[]]
    folder = Path(cluster.node(2)["log_dir"])
    wait_for(lambda: [each.name for each in folder.glob(f"{topic}-*")] == [f"{topic}-0"])


def test_a_folder_from_another_cluster_is_set_aside_and_not_deleted(new_cluster, topic):
    home, away = new_cluster(), new_cluster()
    assert write(home.bootstrap, topic, b"precious") == [None]
    away.stop()
    shutil.copytree(home.folder / f"data-1/{topic}-0", away.folder / f"data-1/{topic}-0")
    away.start()
    (segment,) = away.folder.glob(f"data-1/{topic}-0.*-stray/*.log")
    assert b"precious" in segment.read_bytes()


def test_a_broker_refuses_a_metadata_log_that_has_gone_backwards(new_cluster, topic, tmp_path):
    cluster = new_cluster(brokers=2)
    cluster.stop()
    metadata = cluster.node(1001)["log_dir"]
    shutil.copytree(metadata, tmp_path / "backup")
    cluster.start()
    for number in range(8):
        create(cluster, f"{topic}-{number}")
    cluster.stop()
    shutil.rmtree(metadata)
    shutil.copytree(tmp_path / "backup", metadata)
    assert "gone backwards" in cluster.command("start", status=1).stderr


def test_lost_metadata_is_refused_however_often_the_node_is_started(new_cluster, topic):
    cluster = new_cluster()
    assert write(cluster.bootstrap, topic, b"precious") == [None]
    cluster.stop()
    for file in cluster.folder.glob("data-1/**/raft.*"):
        file.unlink()
    for _ in range(5):  # By then the new log is as long as the lost one.
        assert "gone backwards" in cluster.command("start", status=1).stderr
    assert (cluster.folder / f"data-1/{topic}-0").is_dir()
