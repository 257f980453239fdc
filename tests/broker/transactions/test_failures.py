"""Transactions on real clusters whose brokers are killed and frozen."""

import itertools
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from confluent_kafka import Consumer, KafkaError, KafkaException, Producer, TopicPartition
from kio.schema.errors import ErrorCode

from tests.broker.transactions.support import Session, read_committed, stable_offset
from tests.support.tools import wait_for
from tests.support.wire.batches import batch
from tests.support.wire.broker import Broker, Topic, produced

SMALL = {"transaction.state.log.num.partitions": 3, "offsets.topic.num.partitions": 3}
QUICK_CLIENT = {
    "retry.backoff.ms": 20,
    "reconnect.backoff.max.ms": 200,
    "log_level": 0,
    # librdkafka can lose track of its coordinator if it bootstraps again in mid-transaction.
    "metadata.recovery.strategy": "none",
}


def connect(cluster, node=1):
    with Broker(cluster.bootstrap.split(",")[0]) as first:
        return Broker(first.addresses()[node])


def placed_on(broker, *nodes):
    assignments = [{"partition_index": 0, "broker_ids": list(nodes)}]
    return broker.create(-1, replication_factor=-1, assignments=assignments)


def coordinated_by(broker, node, **options):
    sessions = (Session(broker, **options) for _ in itertools.count())
    return next(each for each in sessions if each.coordinator().node_id == node).init()


@pytest.mark.parametrize("v2", [False, True], ids=["v1", "v2"])
def test_a_new_coordinator_finishes_what_a_dead_one_decided(new_cluster, v2):
    cluster = new_cluster(brokers=4, controllers=1, settings=SMALL)
    with connect(cluster) as broker:
        Session(broker).coordinator()
        home = broker.partition(Topic("__transaction_state", None), 0)
        coordinator, (away,) = home.leader_id, {1, 2, 3, 4} - set(home.replica_nodes)
    with connect(cluster, home.replica_nodes[1]) as broker:
        topic, session = placed_on(broker, away), coordinated_by(broker, coordinator, v2=v2)
        session.write(topic, b"a")
        cluster.kill(away)
        assert session.try_end(commit=True).error_code == ErrorCode.none
        assert session.describe().transaction_state == "PrepareCommit"
        cluster.kill(coordinator)
        cluster.start(node=away)
        wait_for(lambda: session.coordinator().node_id != coordinator)
        assert session.try_end(commit=True).error_code == ErrorCode.none
        assert read_committed(broker, topic) == [b"a"]


def test_a_write_that_a_marker_overtakes_during_its_check_is_refused(new_cluster):
    cluster = new_cluster(brokers=2, controllers=1, settings=SMALL)
    with connect(cluster) as broker, connect(cluster) as writer:
        writer.call("api_versions", 0)
        topic, session = placed_on(broker, 1), coordinated_by(broker, 2)
        assert session.add(topic) == ErrorCode.none
        cluster.pause(2)
        writer.send("produce", 11, **session.produce_fields(topic, session.batch(b"delayed")))
        broker.describe(topic.name)  # By now the check has begun.
        assert writer.is_silent(1.2)  # Past the time in which it would ask again.
        topics = [{"name": topic.name, "partition_indexes": [0]}]
        broker.call("write_txn_markers", markers=[session.identity | {"topics": topics}])
        cluster.resume(2)
        assert produced(writer.receive())[0].error_code == ErrorCode.not_enough_replicas
        assert broker.append(topic, batch(b"plain")) == 1
        assert stable_offset(broker, topic) == 2


@pytest.mark.parametrize("ending", ["stop", "kill"])
def test_open_and_aborted_transactions_outlive_a_restart(new_cluster, ending):
    cluster = new_cluster(settings=SMALL)
    with connect(cluster) as broker:
        topic, slow = broker.create(), Session(broker).init()
        slow.write(topic, b"aborted")
        slow.end(commit=False)
        slow.write(topic, b"slow")
        Session(broker).init(timeout=3).write(topic, b"abandoned")
    getattr(cluster, ending)()
    cluster.start()
    with connect(cluster) as slow.broker:
        assert stable_offset(slow.broker, topic) == 2
        slow.end(commit=True)
        wait_for(lambda: stable_offset(slow.broker, topic) == 6)
        assert read_committed(slow.broker, topic) == [b"slow"]


def test_settings_shape_the_log_and_bound_timeouts_and_idleness(new_cluster):
    limits = {"transaction.max.timeout.ms": 5000, "transactional.id.expiration.ms": 200}
    cluster = new_cluster(settings=SMALL | limits)
    with connect(cluster) as broker:
        session = Session(broker)
        assert session.try_init(timeout=6).error_code == ErrorCode.invalid_transaction_timeout
        session.init(timeout=5)
        wait_for(lambda: session.call("list_transactions").transaction_states == ())
        assert session.try_init(timeout=5).producer_id != session.id
        log = broker.describe("__transaction_state")
        assert (len(log.partitions), log.is_internal) == (3, True)
        assert broker.topic_config(log, "cleanup.policy") == "compact"


def test_an_older_broker_is_imitated_without_version_2(new_cluster):
    with connect(new_cluster(settings={"kcli.api.version.caps": "PRODUCE:11"})) as broker:
        names = {"client_software_name": "wire", "client_software_version": "1"}
        features = broker.call("api_versions", 4, **names).finalized_features
        assert {each.name: each.max_version_level for each in features}["transaction.version"] == 1


def retrying(call, *arguments):
    for _ in range(2):
        try:
            return call(*arguments)
        except KafkaException as error:
            if not error.args[0].retriable():
                raise
    return call(*arguments)


class Copier:
    """Writes each number to three partitions, and the next as a group's offset, atomically.

    It aborts every fourth attempt. librdkafka can wait for ever on a group coordinator that has
    left the cluster, so only the soak, which restarts its copier, sends offsets to three brokers.
    """

    def __init__(self, bootstrap, topic, group, sends_offsets):
        self.sends_offsets = sends_offsets
        common = QUICK_CLIENT | {"bootstrap.servers": bootstrap}
        self.topic, self.next, self.stopping = topic, 0, threading.Event()
        self.producer = Producer(common | {"transactional.id": group, "linger.ms": 0})
        reading = {"group.id": group, "enable.partition.eof": True, "enable.auto.commit": False}
        self.consumer = Consumer(common | reading)

    def run(self):
        retrying(self.producer.init_transactions, 30)
        self.producer.list_topics(self.topic, 30)
        for attempt in itertools.count():
            if self.stopping.is_set():
                return
            try:
                self.attempt(commit=attempt % 4 != 3)
            except KafkaException as error:
                assert error.args[0].txn_requires_abort(), error
                retrying(self.producer.abort_transaction, 30)

    def attempt(self, commit):
        producer, offsets = self.producer, [TopicPartition(self.topic, 0, self.next + 1)]
        producer.begin_transaction()
        for partition in range(3):
            producer.produce(self.topic, str(self.next), partition=partition)
        if self.sends_offsets:
            metadata = self.consumer.consumer_group_metadata()
            retrying(producer.send_offsets_to_transaction, offsets, metadata, 30)
        producer.flush(30)
        retrying(producer.commit_transaction if commit else producer.abort_transaction, 30)
        self.next += commit

    def read(self, partition):
        self.consumer.assign([TopicPartition(self.topic, partition, 0)])
        numbers = []
        while not (message := wait_for(lambda: self.consumer.consume(1, 0.1))[0]).error():
            numbers.append(int(message.value()))
        assert message.error().code() == KafkaError._PARTITION_EOF
        return numbers


@pytest.mark.parametrize("count", [1, 3])
def test_confluent_kafka_is_exactly_once_while_each_broker_is_killed(new_cluster, group, count):
    cluster = new_cluster(brokers=count, settings=SMALL)
    with connect(cluster) as broker:
        topic = broker.create(3, replication_factor=count)
    copier = Copier(cluster.bootstrap, topic.name, group, sends_offsets=count == 1)

    def await_progress():
        wanted = copier.next + 5
        wait_for(lambda: copier.next >= wanted or (running.done() and running.result()), 60)

    with ThreadPoolExecutor() as pool:
        running = pool.submit(copier.run)
        try:
            for node in range(1, count + 1):
                await_progress()
                cluster.kill(node)
                if count > 1:
                    await_progress()
                cluster.start(node=node)
            await_progress()
        finally:
            copier.stopping.set()
        running.result()
    for partition in range(3):
        wait_for(lambda p=partition: len(copier.read(p)) >= copier.next)
        assert copier.read(partition) == list(range(copier.next))
    if copier.sends_offsets:
        (saved,) = copier.consumer.committed([TopicPartition(topic.name, 0)], 30)
        assert saved.offset == copier.next
    copier.consumer.close()
