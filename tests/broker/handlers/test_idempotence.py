import pytest
from kio.schema.errors import ErrorCode

from tests.support.tools import wait_for
from tests.support.wire.batches import T0, batch
from tests.support.wire.broker import LATEST, Broker, produce_fields, produced


def pair(producer_id, sequence, epoch=0):
    return batch(b"a", b"b", producer=(producer_id, epoch, sequence))


def write_seven(broker, topic, producer_id):
    for sequence in range(0, 14, 2):
        assert broker.append(topic, pair(producer_id, sequence)) == sequence


def assert_last_five_are_remembered(broker, topic, producer_id):
    for sequence in (12, 4, 8, 6, 10):
        assert broker.append(topic, pair(producer_id, sequence)) == sequence
    forgotten = broker.produce(topic, pair(producer_id, 2))
    assert forgotten.error_code == ErrorCode.out_of_order_sequence_number
    assert broker.list_offset(topic, LATEST).offset == 14
    assert broker.append(topic, pair(producer_id, 14)) == 14


def test_producer_ids_differ_across_brokers(brokers):
    ids = []
    for address in brokers.addresses().values():
        with Broker(address) as broker:
            ids += [broker.new_producer_id() for _ in range(3)]
    assert len(set(ids)) == 9
    assert min(ids) >= 0


def test_a_retry_of_any_of_the_last_five_batches_returns_its_first_offset(broker):
    topic, producer_id = broker.create(), broker.new_producer_id()
    write_seven(broker, topic, producer_id)
    assert_last_five_are_remembered(broker, topic, producer_id)


@pytest.mark.parametrize("ending", ["stop", "kill"])
def test_retries_are_known_and_ids_are_not_reused_after_a_restart(new_cluster, ending):
    cluster = new_cluster()
    with Broker(cluster.bootstrap) as broker:
        topic, producer_id = broker.create(), broker.new_producer_id()
        write_seven(broker, topic, producer_id)
    cluster.command(ending)
    cluster.start()
    with Broker(cluster.bootstrap) as broker:
        assert_last_five_are_remembered(broker, topic, producer_id)
        assert broker.new_producer_id() != producer_id


def test_retries_are_known_after_a_failover(new_cluster):
    cluster = new_cluster(brokers=3)
    with Broker(cluster.node(2)["address"]) as broker:
        replicas = [{"partition_index": 0, "broker_ids": [1, 2, 3]}]
        topic = broker.create(-1, replication_factor=-1, assignments=replicas)
        with broker.leader(topic) as leader:
            producer_id = leader.new_producer_id()
            write_seven(leader, topic, producer_id)
        cluster.kill(1)
        wait_for(lambda: broker.partition(topic).leader_id in (2, 3))
        with broker.leader(topic) as leader:
            wait_for(lambda: leader.list_offset(topic, LATEST).offset == 14)
            assert_last_five_are_remembered(leader, topic, producer_id)


def test_a_gap_fails_every_batch_in_flight_behind_it(broker):
    topic, producer_id = broker.create(), broker.new_producer_id()
    for sequence in (0, 4, 6, 2, 4):
        broker.send("produce", **produce_fields(topic, {0: pair(producer_id, sequence)}))
    results = [produced(broker.receive())[0] for _ in range(5)]
    gap = ErrorCode.out_of_order_sequence_number
    assert [result.error_code for result in results] == [0, gap, gap, 0, 0]
    assert broker.list_offset(topic, LATEST).offset == 6


def test_a_batch_that_overlaps_an_earlier_one_is_not_a_retry(broker):
    topic, producer_id = broker.create(), broker.new_producer_id()
    broker.append(topic, pair(producer_id, 0))
    longer = batch(b"a", b"b", b"c", producer=(producer_id, 0, 0))
    assert broker.produce(topic, longer).error_code == ErrorCode.out_of_order_sequence_number


def test_sequences_belong_to_a_producer_and_a_partition(broker):
    topic, first, second = broker.create(2), broker.new_producer_id(), broker.new_producer_id()
    assert broker.append(topic, pair(first, 0)) == 0
    assert broker.append(topic, pair(second, 0)) == 2
    assert broker.append(topic, pair(first, 0), 1) == 0
    assert broker.append(topic, pair(first, 2)) == 4


def test_a_new_epoch_starts_at_zero_and_fences_the_old(broker):
    topic, producer_id = broker.create(), broker.new_producer_id()
    broker.append(topic, pair(producer_id, 0))
    continued = broker.produce(topic, pair(producer_id, 2, epoch=1))
    assert continued.error_code == ErrorCode.out_of_order_sequence_number
    assert broker.append(topic, pair(producer_id, 0, epoch=1)) == 2
    for version in broker.versions("produce"):
        fenced = broker.produce(topic, pair(producer_id, 2), version=version)
        assert fenced.error_code == ErrorCode.invalid_producer_epoch


def test_a_producer_that_the_log_has_no_trace_of_can_write_and_its_sequence_wraps(broker):
    topic, producer_id = broker.create(), broker.new_producer_id()
    broker.append(topic, batch(b"from another producer"))
    assert broker.append(topic, pair(producer_id, 2**31 - 1)) == 1
    assert broker.append(topic, pair(producer_id, 1)) == 3
    assert broker.append(topic, pair(producer_id, 2**31 - 1)) == 1


def test_describe_producers_gives_each_ones_last_write(broker):
    topic, producer_id = broker.create(2), broker.new_producer_id()
    broker.append(topic, batch(b"not idempotent"))
    broker.append(topic, pair(producer_id, 0, epoch=3))
    topics = [{"name": topic.name, "partition_indexes": [0, 1, 2]}]
    written, empty, unknown = broker.call("describe_producers", topics=topics).topics[0].partitions
    (state,) = written.active_producers
    assert (state.producer_id, state.producer_epoch, state.last_sequence) == (producer_id, 3, 1)
    assert (state.last_timestamp, state.current_txn_start_offset) == (T0, -1)
    assert (empty.error_code, empty.active_producers) == (0, ())
    assert unknown.error_code == ErrorCode.unknown_topic_or_partition
