import contextlib
import os
import re
import resource
import signal
import sys

import pytest
from confluent_kafka import Producer
from kio.schema.errors import ErrorCode

from tests.broker.replication.traffic import Traffic, create, read_all
from tests.reliability.support import SETTINGS, Work, connect
from tests.support.clusters import Cluster
from tests.support.tools import unavailable, wait_for
from tests.support.wire.batches import batch
from tests.support.wire.broker import Broker, produce_fields, produced

WITH_256_DESCRIPTORS = ("sh", "-c", 'ulimit -n 256 && exec kcli "$@"', "sh")


@contextlib.contextmanager
def no_descriptors(cluster, only=None):
    """No node can open anything, as when other programs have used up the machine's files."""
    if sys.platform != "linux":
        unavailable("only Linux can lower the limit of a running process")
    pids = [node["pid"] for node in cluster.status()["nodes"] if only in (None, node["id"])]
    limits = resource.prlimit(pids[0], resource.RLIMIT_NOFILE)
    for pid in pids:
        resource.prlimit(pid, resource.RLIMIT_NOFILE, (0, limits[1]))
    yield
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            resource.prlimit(pid, resource.RLIMIT_NOFILE, limits)


def test_thousands_of_partitions_need_only_256_descriptors(tmp_path, topic):
    cluster, count = Cluster(tmp_path / "cluster", program=WITH_256_DESCRIPTORS), 2000
    try:
        if sys.platform == "linux":
            assert resource.prlimit(cluster.node(1)["pid"], resource.RLIMIT_NOFILE) == (256, 256)
        create(cluster, topic, "--partitions", count)
        values = [[b"%5000d" % index] for index in range(count)]
        producer = Producer({"bootstrap.servers": cluster.bootstrap})
        for index, (value,) in enumerate(values):
            producer.produce(topic, value, partition=index)
        assert producer.flush(120) == 0
        cluster.kill()
        cluster.start()
        assert read_all(cluster.bootstrap, topic, count) == values
    finally:
        cluster.close()


def test_a_crowd_of_clients_leaves_the_node_descriptors_for_its_own_work(tmp_path):
    with contextlib.ExitStack() as stack:
        cluster = Cluster(tmp_path / "cluster", program=WITH_256_DESCRIPTORS)
        stack.callback(cluster.close)
        first = stack.enter_context(Broker(cluster.bootstrap))
        assert first.versions("create_topics")
        with pytest.raises(ConnectionError):
            for _ in range(256):
                stack.enter_context(Broker(cluster.bootstrap)).call("api_versions", 0)
        assert "ulimit -n leaves room for 80" in cluster.logs()
        # The hint for a mistyped setting needs an import, and a new topic needs files.
        mistyped = {"retention.sm": 1}
        assert "retention.ms" in first.try_create("refused", configs=mistyped).error_message
        assert not first.try_create("wide", num_partitions=200).error_code


def test_code_that_cannot_be_loaded_costs_only_the_request_that_needs_it(new_cluster):
    cluster = new_cluster()
    with connect(cluster) as bystander, connect(cluster) as unlucky:
        topic = bystander.create()
        bystander.append(topic, batch(b"before"))
        unlucky.call("api_versions", 0)
        with no_descriptors(cluster):
            with pytest.raises(ConnectionError):
                unlucky.call("list_transactions", 0)
            assert re.search("Closing a connection .* Too many open files", cluster.logs())
            mistyped = bystander.try_create("refused", configs={"retention.sm": 1})
            assert "Too many open files" in mistyped.error_message
            bystander.append(topic, batch(b"meanwhile"))
            assert bystander.values(topic) == [b"before", b"meanwhile"]
        assert bystander.call("list_transactions", 0).error_code == ErrorCode.none


def test_a_codec_that_cannot_be_loaded_costs_only_the_batch_that_needs_it(new_cluster):
    """Were the connection closed, the client would send again the batch that was stored."""
    cluster = new_cluster()
    with connect(cluster) as broker:
        topic = broker.create(2, configs={"cleanup.policy": "compact"})
        plain, packed = batch(b"plain", key=b"k"), batch(bytes(1000), key=b"k", codec="zstd")
        broker.append(topic, plain)
        with no_descriptors(cluster):
            results = produced(
                broker.call("produce", None, **produce_fields(topic, {0: plain, 1: packed}))
            )
        assert results[0].error_code == ErrorCode.none
        assert results[1].error_code == ErrorCode.kafka_storage_error
        assert broker.append(topic, packed, 1) == 0


def test_a_broker_with_no_descriptors_becomes_a_coordinator_once_it_has_some(new_cluster):
    cluster = new_cluster(controllers=1, settings=SETTINGS)
    with connect(cluster) as broker:
        broker.create()
        with no_descriptors(cluster, only=1):
            broker.call("find_coordinator", 3, key="x", key_type=1)
            wait_for(lambda: "__transaction_state-0: Too many open files" in cluster.logs())
        asked = {"transactional_id": "x", "transaction_timeout": 5}
        wait_for(lambda: not broker.call("init_producer_id", 2, **asked).error_code)


def test_a_node_with_no_descriptors_ends_on_sigterm(new_cluster):
    cluster = new_cluster()
    pid = cluster.node(1)["pid"]
    with connect(cluster) as broker:
        topic = broker.create()
        broker.append(topic, batch(b"kept"))
        with no_descriptors(cluster):
            broker.send("list_transactions", 0)
            wait_for(lambda: "Too many open files" in cluster.logs())
            os.kill(pid, signal.SIGTERM)
            wait_for(lambda: cluster.node(1)["state"] == "stopped")
    cluster.start()
    assert read_all(cluster.bootstrap, topic.name) == [[b"kept"]]


@pytest.mark.slow
def test_descriptors_run_out_under_a_whole_cluster(new_cluster, brokers, topic):
    cluster = new_cluster(brokers=brokers, settings=SETTINGS)
    work = Work(cluster, brokers)
    create(cluster, topic, "--config", "segment.ms=100")
    with Traffic(cluster.bootstrap, topic, 1) as traffic, contextlib.ExitStack() as links:
        traffic.wait_for_progress()
        broker = links.enter_context(connect(cluster))
        broker.create()
        with no_descriptors(cluster):
            newcomer = links.enter_context(connect(cluster))
            newcomer.send("api_versions", 0)
            wanted = {"name": "meanwhile", "num_partitions": 1, "replication_factor": 1}
            broker.send("create_topics", topics=[wanted], timeout=30)
            wait_for(lambda: "no file descriptor left" in cluster.logs())
            wait_for(lambda: "raft.log: Too many open files" in cluster.logs())
            wait_for(lambda: re.search(rf"{topic}-0/.*: Too many open files", cluster.logs()))
        assert newcomer.receive().error_code == ErrorCode.none
        broker.receive()  # It is an error if the shortage outlasted its patience.
        wait_for(lambda: broker.describe("meanwhile").partitions)
        traffic.wait_for_progress()
        traffic.verify()
    work.check_healed()
