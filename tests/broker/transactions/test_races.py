"""Markers and verifications (KIP-890) at a partition's leader, in orders that a test chooses.

The leader is broker 1. The test plays the coordinator, broker 2, and the followers.
"""

import pytest

from kcli.broker.transactions.markers import REPLICATION_TIMEOUT_MS, MarkerSender
from kcli.broker.transactions.metadata import ProducerIdAndEpoch, TransactionMetadata, TxnState
from kcli.common.pending import start
from kcli.common.topic_partition import TopicPartition
from kcli.metadata.records import PartitionRecord, TopicRecord
from kcli.protocol.errors import ErrorCode
from kcli.protocol.messages import add_partitions_to_txn as add
from kcli.protocol.messages import write_txn_markers as markers
from kcli.protocol.messages.produce import PartitionProduceData, ProduceRequest, TopicProduceData
from kcli.protocol.transaction_records import TRANSACTIONS_TOPIC
from kcli_storage.records.batch import TRANSACTIONAL, restamp
from kcli_storage.records.markers import read_marker
from tests.broker.replication.lone_broker import MOMENT_MS, TOPIC, TOPIC_ID, LoneBroker, running

PRODUCER_ID, COORDINATOR_ID = 7, b"c" * 16
REFUSED = ErrorCode.TRANSACTION_ABORTABLE


class Leader(LoneBroker):
    def __init__(self, folder):
        super().__init__(folder)
        state = PartitionRecord(topic_id=COORDINATOR_ID, replicas=[2], isr=[2], leader=2)
        self.replay(TopicRecord(name=TRANSACTIONS_TOPIC, id=COORDINATOR_ID), state)

    def add_partition(self):
        self.replay(PartitionRecord(topic_id=TOPIC_ID, index=1, replicas=[1], isr=[1], leader=1))

    def write(self, producer_ids=(PRODUCER_ID,), epoch=0, sequence=0):
        """Write to a partition for each producer id. The reply is each partition's error."""
        topic = TopicProduceData(name=TOPIC)
        for index, id in enumerate(producer_ids):
            batch = self.batch(producer_id=id, producer_epoch=epoch, base_sequence=sequence)
            batch = restamp(batch, attributes=TRANSACTIONAL, max_timestamp=self.process.wall_ms())
            topic.partition_data.append(PartitionProduceData(index=index, records=batch))
        request = ProduceRequest(transactional_id="copier", acks=1, topic_data=[topic])
        reply = self.ask(request, 11)
        return reply.map(lambda r: [each.error_code for each in r.responses[0].partition_responses])

    def verify(self, error=ErrorCode.NONE):
        """Answer the latest verification as the coordinator."""
        results = [
            add.AddPartitionsToTxnPartitionResult(partition_index=index, partition_error_code=error)
            for index in self.other.requests[-1].transactions[0].topics[0].partitions
        ]
        topic = add.AddPartitionsToTxnTopicResult(name=TOPIC, results_by_partition=results)
        txn = add.AddPartitionsToTxnResult(topic_results=[topic])
        self.other.respond(add.AddPartitionsToTxnResponse(results_by_transaction=[txn]))

    def begin(self):
        written = self.write()
        self.verify()
        assert written.value == [ErrorCode.NONE]

    def mark(self, **fields):
        topic = markers.WritableTxnMarkerTopic(name=TOPIC, partition_indexes=[0])
        marker = markers.WritableTxnMarker(producer_id=PRODUCER_ID, topics=[topic], **fields)
        reply = self.ask(markers.WriteTxnMarkersRequest(markers=[marker]))
        return reply.map(lambda response: response.markers[0].topics[0].partitions[0].error_code)

    def send_markers(self, state, coordinator_epoch):
        """As a coordinator on this broker does. The reply is the partitions still unmarked."""
        sender = MarkerSender(1, self.image, None, self.process.broker.transactions.markers)
        txn = TransactionMetadata(ProducerIdAndEpoch(PRODUCER_ID, 0), 1000, 0, state)
        return start(sender.send(txn, [TopicPartition(TOPIC, 0)], coordinator_epoch))

    def replicate(self):
        for follower in (2, 3):
            self.fetch(follower, self.partition.log.end_offset)
        self.world.run(MOMENT_MS)


@pytest.fixture
def leader(tmp_path):
    yield from running(tmp_path, Leader)


def test_a_marker_counts_once_it_is_replicated(leader):
    marked = leader.mark()
    assert not marked.done
    leader.replicate()
    assert marked.value == ErrorCode.NONE


def test_a_marker_that_is_not_replicated_in_time_must_be_sent_again(leader):
    unmarked = leader.send_markers(TxnState.PREPARE_COMMIT, 0)
    leader.world.run(REPLICATION_TIMEOUT_MS + MOMENT_MS)
    assert unmarked.value == [(TOPIC, 0)]


@pytest.mark.parametrize("state", [TxnState.PREPARE_COMMIT, TxnState.PREPARE_ABORT])
def test_a_marker_has_the_decision_and_fences_earlier_coordinators(leader, state):
    unmarked = leader.send_markers(state, 5)
    leader.replicate()
    [(_, batch)] = leader.partition.log.batches(0)
    assert read_marker(batch).committed is (state is TxnState.PREPARE_COMMIT)
    assert unmarked.value == []
    assert leader.mark(coordinator_epoch=4).value == ErrorCode.TRANSACTION_COORDINATOR_FENCED


def test_a_late_marker_of_version_2_does_not_end_the_next_transaction(leader):
    leader.begin()
    late = leader.mark(transaction_version=2)
    leader.replicate()
    assert (late.value, leader.partition.stable_offset) == (ErrorCode.INVALID_PRODUCER_EPOCH, 0)


def test_only_a_write_in_an_open_transaction_of_its_own_epoch_goes_unverified(leader):
    leader.begin()
    assert leader.write(sequence=1).value == [ErrorCode.NONE]
    assert not leader.write(epoch=1).done
    leader.verify(REFUSED)
    leader.mark()
    assert not leader.write(sequence=2).done


@pytest.mark.parametrize(
    "overtake",
    [Leader.mark, lambda leader: leader.change(leader_epoch=2)],
    ids=["marker", "election"],
)
def test_a_verification_is_void_if_a_marker_may_have_overtaken_it(leader, overtake):
    written = leader.write()
    overtake(leader)
    leader.verify()
    assert not written.done
    leader.verify(REFUSED)
    assert written.value == [REFUSED]


def test_one_producers_verification_does_not_pass_anothers_batch(leader):
    leader.add_partition()
    written = leader.write([PRODUCER_ID, PRODUCER_ID + 1])
    leader.verify()
    assert written.value == [ErrorCode.NONE, ErrorCode.INVALID_PRODUCER_ID_MAPPING]


def test_a_partition_that_arrives_during_a_verification_is_not_covered_by_it(leader):
    written = leader.write([PRODUCER_ID, PRODUCER_ID])
    leader.add_partition()
    leader.verify()
    assert written.value == [ErrorCode.NONE, ErrorCode.NOT_LEADER_OR_FOLLOWER]
