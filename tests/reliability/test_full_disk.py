import errno
import itertools
import os
import shutil

import pytest
from kio.schema.errors import ErrorCode

from tests.broker.replication.traffic import Traffic, create, read_all, write
from tests.broker.transactions.support import Session, read_committed
from tests.reliability.support import SETTINGS, Work, connect
from tests.support.clusters import Cluster
from tests.support.tools import run, wait_for
from tests.support.wire.batches import batch


def fill(disk):
    filler = disk / "filler"
    with filler.open("ab", buffering=0) as file, pytest.raises(OSError) as refusal:
        while True:
            file.write(bytes(65_536))
    assert refusal.value.errno == errno.ENOSPC
    return filler


def check_refused(leader, topic):
    results = (leader.produce(topic, batch(b"%10000d" % each)) for each in itertools.count())
    refusal = next(result for result in results if result.error_code)
    assert refusal.error_code == ErrorCode.kafka_storage_error
    assert "the disk is full" in refusal.error_message


def test_a_full_disk_refuses_writes_serves_reads_and_heals(small_disk, new_cluster, topic):
    cluster = new_cluster(settings={"log.dirs": small_disk / "data"})
    create(cluster, topic)
    create(cluster, "spare")
    assert write(cluster.bootstrap, topic, b"before") == [None]
    lines = ("x" * 1000 + "\n") * 8000
    flags = ["--bootstrap-server", cluster.bootstrap, "--topic", "spare"]
    assert "disk is full" in run("kafka-console-producer", *flags, input=lines, status=1).stderr
    assert "disk is full" in cluster.logs()
    cluster.kill()
    cluster.start()
    assert read_all(cluster.bootstrap, topic) == [[b"before"]]
    run("kafka-topics", *flags, "--delete")
    assert write(cluster.bootstrap, topic, b"y" * 500_000) == [None]


@pytest.mark.parametrize("freed", [64 * 1024, 3 * 1024 * 1024])
def test_the_first_group_and_transaction_go_on_once_there_is_room(small_disk, new_cluster, freed):
    cluster = new_cluster(settings={"log.dirs": small_disk / "data"})
    with connect(cluster) as broker:
        topic = broker.create()
        broker.append(topic, batch(b"before"))
        filler = fill(small_disk)
        for kind in (0, 1):  # Each makes an internal topic, of 50 partitions.
            broker.call("find_coordinator", 3, key="first", key_type=kind)
        wait_for(lambda: "__consumer_offsets-0: the disk is full" in cluster.logs())
        os.truncate(filler, filler.stat().st_size - freed)
        broker.create()  # As any change of metadata does, this has the broker try them again.
        with broker.coordinator("first") as coordinator:
            coordinator.commit("first", topic, 1)
            assert coordinator.committed("first", topic).committed_offset == 1
        session = Session(broker).init()
        session.write(topic, b"after")
        session.end(commit=True)
        wait_for(lambda: read_committed(broker, topic) == [b"before", b"after"])
    filler.unlink()
    cluster.kill()
    cluster.start()
    with connect(cluster) as broker, broker.coordinator("first") as coordinator:
        assert coordinator.committed("first", topic).committed_offset == 1
    assert "damaged" not in cluster.logs()


@pytest.mark.parametrize("ending", ["kill", "stop"])
def test_partitions_that_found_no_room_are_not_missed_later(small_disk, new_cluster, ending):
    cluster = new_cluster(settings={"log.dirs": small_disk / "data"})
    with connect(cluster) as broker:
        topic, filler = broker.create(), fill(small_disk)
        broker.call("find_coordinator", 3, key="first", key_type=0)
        wait_for(lambda: "__consumer_offsets-0: the disk is full" in cluster.logs())
    cluster.command(ending)
    filler.unlink()
    cluster.start()
    with connect(cluster) as broker, broker.coordinator("first") as coordinator:
        coordinator.commit("first", topic, 1)
        assert coordinator.committed("first", topic).committed_offset == 1


def test_compaction_goes_on_once_there_is_room(small_disk, new_cluster):
    cluster = new_cluster(settings=SETTINGS | {"log.dirs": small_disk / "data"})
    with connect(cluster) as broker:
        table = broker.create(configs={"max.compaction.lag.ms": 1})
        broker.append(table, batch(bytes(100_000), b"new" * 30_000, key=b"key"))
        filler = fill(small_disk)
        assert not broker.alter_config(table, "cleanup.policy", "compact").error_code
        wait_for(lambda: "Cannot clean" in cluster.logs())
        assert len(broker.values(table)) == 2
        filler.unlink()
        wait_for(lambda: broker.values(table) == [b"new" * 30_000])


@pytest.mark.slow
def test_a_disk_fills_up_under_a_whole_cluster_and_its_log_files(small_disk, brokers, topic):
    cluster = Cluster(small_disk / "cluster", brokers=brokers, settings=SETTINGS)
    try:
        work = Work(cluster, brokers)
        create(cluster, topic)
        with Traffic(cluster.bootstrap, topic, 1) as traffic:
            traffic.wait_for_progress()
            with connect(cluster) as broker, broker.leader(work.records) as leader:
                filler = fill(small_disk)
                check_refused(leader, work.records)
                assert leader.values(work.records)[0] == b"before"
            cluster.kill(1)
            cluster.start(node=1)
            filler.unlink()
            traffic.wait_for_progress()
            traffic.verify()
        work.check_healed()
    finally:
        cluster.close()


def put_third_broker_on(disk, cluster):
    cluster.stop(3)
    data = shutil.move(cluster.folder / "data-3", disk)
    (cluster.folder / "data-3").symlink_to(data)
    cluster.start(node=3)


def create_on(broker, replicas):
    assignments = [{"partition_index": 0, "broker_ids": replicas}]
    return broker.create(-1, replication_factor=-1, assignments=assignments)


@pytest.mark.slow
def test_a_follower_whose_own_disk_is_full_falls_behind_and_catches_up(small_disk, new_cluster):
    cluster = new_cluster(brokers=3, settings=SETTINGS | {"replica.lag.time.max.ms": 1000})
    put_third_broker_on(small_disk, cluster)
    with connect(cluster) as broker:
        topic = create_on(broker, [1, 3, 2])
        filler = fill(small_disk)
        broker.append(topic, batch(bytes(100_000)))
        assert 3 not in broker.partition(topic).isr_nodes
        assert "the disk is full" in cluster.logs()
        filler.unlink()
        wait_for(lambda: len(broker.partition(topic).isr_nodes) == 3)
    cluster.stop(1)
    cluster.stop(2)
    assert read_all(cluster.bootstrap, topic.name) == [[bytes(100_000)]]


@pytest.mark.slow
def test_a_leader_whose_own_disk_is_full_stays_and_refuses_writes(small_disk, new_cluster):
    cluster = new_cluster(brokers=3, settings=SETTINGS)
    put_third_broker_on(small_disk, cluster)
    with connect(cluster) as broker:
        topic = create_on(broker, [3, 1, 2])
        with broker.leader(topic) as leader:
            leader.append(topic, batch(b"before"))
            filler = fill(small_disk)
            check_refused(leader, topic)
            assert broker.partition(topic).leader_id == 3
            assert leader.values(topic) == [b"before"]
            filler.unlink()
            leader.append(topic, batch(b"after"))
    cluster.stop(3)
    assert read_all(cluster.bootstrap, topic.name) == [[b"before", b"after"]]
