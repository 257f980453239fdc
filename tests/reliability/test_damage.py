"""Damaged files under real nodes, as users meet them. tests/simulation tries every kind."""

import json
import os
import shutil
from random import Random

import pytest

from kcli.cluster.errors import ClusterError
from kcli.cluster.formatting import format_node, initial_quorum, with_formatted_quorum
from tests.broker.cleaning.support import delete_records, read_with_librdkafka, start_of
from tests.reliability.support import connect
from tests.storage.damages import WAYS
from tests.support.tools import run, wait_for
from tests.support.wire.batches import batch

VALUES = [b"%d" % number * 100 for number in range(40)]


def fill(cluster, name, replicas=1):
    with connect(cluster) as broker:
        topic = broker.create(name=name, replication_factor=replicas)
        with broker.leader(topic) as leader:
            for value in VALUES:
                leader.append(topic, batch(value))
        return topic, cluster.folder / f"data-{broker.partition(topic).leader_id}" / f"{name}-0"


def read(cluster, name):
    return [value for _, _, value in read_with_librdkafka(cluster.bootstrap, name)]


def segment_in(folder):
    return folder / f"{0:020}.log"


def test_a_leader_that_lost_records_is_refilled(new_cluster):
    cluster = new_cluster(brokers=3)
    (_, removed), (_, cut) = fill(cluster, "removed", 3), fill(cluster, "cut", 3)
    whole = [segment_in(folder).read_bytes() for folder in (removed, cut)]
    cluster.stop()
    shutil.rmtree(removed)
    os.truncate(segment_in(cut), 1000)
    assert "damaged" not in cluster.command("start").stderr
    wait_for(lambda: cluster.status()["under_replicated"] == [])
    assert read(cluster, "removed") == read(cluster, "cut") == VALUES
    assert [segment_in(folder).read_bytes() for folder in (removed, cut)] == whole
    assert f"removed-0 is damaged: {removed} is missing" in cluster.logs()


def test_small_files_are_mended(new_cluster):
    cluster = new_cluster()
    topic, folder = fill(cluster, "orders")
    with connect(cluster) as broker:
        delete_records(broker, "orders", 12)
        broker.create(name="last")
    cluster.stop()
    (folder / "partition.metadata").write_bytes(b"")
    bounds = folder / "log.bounds"
    bounds.write_bytes(bounds.read_bytes().replace(b"12 0 ", b"32 0 "))
    raft = folder.parent / "__cluster_metadata-0/raft.log"
    raft.write_bytes(raft.read_bytes().rstrip(b"\0")[:-1])
    cluster.start()
    with connect(cluster) as broker:
        assert start_of(broker, topic) == 12
        assert not broker.describe("last").error_code
    assert read(cluster, "orders") == VALUES[12:]


def test_the_only_replica_stops_by_name_and_can_go_on(new_cluster):
    cluster = new_cluster()
    _, folder = fill(cluster, "orders")
    fill(cluster, "other")
    cluster.stop()
    os.truncate(segment_in(folder), segment_in(folder).stat().st_size - 1)
    said = "These partitions are damaged, and stay offline: orders-0."
    assert said in cluster.command("start").stderr
    status = cluster.command("status", "--output", "json", status=None)
    assert said in status.stderr
    assert json.loads(status.stdout)["damaged"] == [
        {"topic": "orders", "partition": 0, "brokers": [1]}
    ]
    assert f"orders-0 is damaged: {segment_in(folder)} has" in cluster.logs()
    assert read(cluster, "other") == VALUES
    address = ("--bootstrap-server", cluster.bootstrap)
    offsets = run("kafka-get-offsets", *address, "--topic", "orders", status=1)
    assert "orders-0 is offline: it has no leader: its log on broker 1 is damaged" in offsets.stderr
    election = ("--election-type", "unclean", "--topic", "orders", "--partition", 0)
    run("kafka-leader-election", *address, *election)
    assert read(cluster, "orders") == VALUES[:-1]
    assert "orders-0 has lost its records at offsets 39 to 39" in cluster.logs()


def test_a_directory_that_lost_its_identity_is_not_given_to_another_node(new_cluster):
    cluster = new_cluster(brokers=2)
    fill(cluster, "orders", 2)
    cluster.stop()
    one, two = cluster.folder / "data-1", cluster.folder / "data-2"
    (one / "meta.properties").unlink()
    cluster.start()
    wait_for(lambda: cluster.status()["under_replicated"] == [])
    assert read(cluster, "orders") == VALUES
    cluster.stop()
    (one / "meta.properties").unlink()
    shutil.rmtree(two)
    one.rename(two)
    assert "belongs to node 1, not to node 2" in cluster.command("start", status=1).stderr


@pytest.mark.parametrize("way", WAYS)
def test_a_formatted_quorum_is_mended_or_refused(tmp_path, way):
    values = {
        "process.roles": "controller",
        "node.id": "1",
        "listeners": "CONTROLLER://localhost:9093",
        "controller.listener.names": "CONTROLLER",
        "controller.quorum.bootstrap.servers": "localhost:9093",
        "log.dirs": str(tmp_path),
    }
    quorum = initial_quorum(values, "1@localhost:9093:a,2@localhost:9094:b,3@localhost:9095:c")
    format_node(tmp_path / "node.properties", values, quorum, "cluster", skip_formatted=False)
    files, random = [tmp_path / "quorum.properties", tmp_path / "quorum.copy"], Random(0)
    for file in files * 10:
        way(file, random)
        assert with_formatted_quorum(values) == values | quorum
    way(files[1], random)
    files[0].write_bytes(b"")
    with pytest.raises(ClusterError, match=r"quorum\.properties is damaged"):
        with_formatted_quorum(values)
