from kio.schema.errors import ErrorCode

from tests.support.tools import wait_for
from tests.support.wire.batches import batch, header_of, split
from tests.support.wire.broker import LATEST, Broker


def test_only_the_leader_serves_a_partition(brokers):
    topic = brokers.create(replication_factor=2)
    leader_id = brokers.partition(topic).leader_id
    for node_id, address in brokers.addresses().items():
        code = ErrorCode.none if node_id == leader_id else ErrorCode.not_leader_or_follower
        with Broker(address) as broker:
            wait_for(lambda: broker.describe(topic.name).partitions)
            assert broker.produce(topic, batch(b"a")).error_code == code
            assert broker.list_offset(topic, LATEST).error_code == code
            # Later versions may read from a follower.
            assert broker.fetch(topic, version=10).error_code == code


def test_replicas_and_leaders_are_spread_evenly(brokers):
    partitions = brokers.describe(brokers.create(6, replication_factor=3).name).partitions
    assert sorted(one.leader_id for one in partitions) == [1, 1, 2, 2, 3, 3]
    for one in partitions:
        assert sorted(one.replica_nodes) == sorted(one.isr_nodes) == [1, 2, 3]
        assert one.leader_id == one.replica_nodes[0]


def hand_over(broker, topic, replicas):
    moves = [{"name": topic.name, "partitions": [{"partition_index": 0, "replicas": replicas}]}]
    broker.call("alter_partition_reassignments", topics=moves)
    wait_for(lambda: list(broker.partition(topic).replica_nodes) == replicas)
    broker.call("elect_leaders", topic_partitions=[{"topic": topic.name, "partitions": [0]}])
    wait_for(lambda: broker.partition(topic).leader_id == replicas[0])
    broker.wait_until_served(topic, 0)


def test_epochs_agree_everywhere_after_a_change_of_leader(brokers, group):
    topic = brokers.create(replication_factor=3)
    with brokers.leader(topic) as old:
        old.append(topic, batch(b"a", b"b"))
        hand_over(brokers, topic, list(reversed(brokers.partition(topic).replica_nodes)))
        wait_for(lambda: old.list_offset(topic, LATEST).error_code)
        assert old.produce(topic, batch(b"x")).error_code == ErrorCode.not_leader_or_follower
    epoch = brokers.partition(topic).leader_epoch
    assert epoch > 0
    with brokers.leader(topic) as new:
        wait_for(lambda: new.produce(topic, batch(b"c")).error_code == ErrorCode.none)
        assert [header_of(one).leader_epoch for one in split(new.fetch(topic).records)] == [
            0,
            epoch,
        ]
        assert new.list_offset(topic, LATEST).leader_epoch == epoch
        assert [new.end_of_epoch(topic, one).end_offset for one in (0, epoch)] == [2, 3]
        diverging = new.fetch(topic, 3, last_fetched_epoch=0).diverging_epoch
        assert (diverging.epoch, diverging.end_offset) == (0, 2)
        assert new.fetch(topic, current_leader_epoch=0).error_code == ErrorCode.fenced_leader_epoch
    with brokers.coordinator(group) as coordinator:
        coordinator.commit(group, topic, 3, epoch)
        assert coordinator.committed(group, topic).committed_leader_epoch == epoch
