"""The markers that end a transaction: sent by its coordinator, appended by each leader."""

from collections.abc import Callable, Sequence

from kcli.broker.refusals import refusal_for
from kcli.broker.replication.partition import Partition
from kcli.broker.replication.replicas import ReplicaManager
from kcli.broker.transactions.metadata import TransactionMetadata, TxnState
from kcli.broker.transactions.peers import Peers
from kcli.broker.transactions.rules import LAST_EPOCH
from kcli.common.clock import Clock, sleep, with_deadline
from kcli.common.pending import Pending, start
from kcli.common.topic_partition import TopicPartition, by_topic
from kcli.metadata.image import MetadataImage
from kcli.protocol.errors import ErrorCode, KafkaError
from kcli.protocol.messages.write_txn_markers import (
    WritableTxnMarker,
    WritableTxnMarkerPartitionResult,
    WritableTxnMarkerResult,
    WritableTxnMarkerTopic,
    WritableTxnMarkerTopicResult,
    WriteTxnMarkersRequest,
    WriteTxnMarkersResponse,
)
from kcli_storage.errors import StorageError

REPLICATION_TIMEOUT_MS = 5000

# A partition that has seen a later epoch has nothing of this transaction left open.
_MARKED = (ErrorCode.NONE, ErrorCode.INVALID_PRODUCER_EPOCH)


class MarkerWriter:
    """Appends to the partitions that this broker leads, and calls `on_marker` at once."""

    def __init__(
        self,
        clock: Clock,
        replicas: ReplicaManager,
        on_marker: Callable[[Partition, WritableTxnMarker], None],
    ) -> None:
        self._clock, self._replicas, self._on_marker = clock, replicas, on_marker

    async def write(self, request: WriteTxnMarkersRequest) -> WriteTxnMarkersResponse:
        response = WriteTxnMarkersResponse()
        waits: list[tuple[WritableTxnMarkerPartitionResult, Pending[ErrorCode]]] = []
        for marker in request.markers:
            topics = []
            for topic in marker.topics:
                results = [
                    WritableTxnMarkerPartitionResult(partition_index=index)
                    for index in topic.partition_indexes
                ]
                waits += [(r, self._append(topic.name, r.partition_index, marker)) for r in results]
                topics.append(WritableTxnMarkerTopicResult(name=topic.name, partitions=results))
            response.markers.append(
                WritableTxnMarkerResult(producer_id=marker.producer_id, topics=topics)
            )
        settled = Pending.gather([wait for _, wait in waits])
        if not settled.done:
            await with_deadline(self._clock, settled, REPLICATION_TIMEOUT_MS, [])
            await sleep(self._clock, 0)  # What follows may append, so replication finishes first.
        for result, wait in waits:
            result.error_code = wait.value if wait.done else ErrorCode.REQUEST_TIMED_OUT
        return response

    def _append(self, topic: str, index: int, marker: WritableTxnMarker) -> Pending[ErrorCode]:
        try:
            partition = self._replicas.led(topic, index)
            _check_epoch(partition, marker)
            appended = partition.append_marker(
                marker.producer_id,
                marker.producer_epoch,
                marker.transaction_result,
                marker.coordinator_epoch,
            )
        except (KafkaError, StorageError) as error:
            return Pending.of(refusal_for(error).code)
        self._on_marker(partition, marker)
        return partition.settled(appended.end_offset, replicated=True) or Pending.of(ErrorCode.NONE)


def _check_epoch(partition: Partition, marker: WritableTxnMarker) -> None:
    """In version 2, a marker with the epoch of the open transaction is a late one for the last."""
    if marker.producer_id < 0 or marker.producer_epoch < 0:
        raise KafkaError(ErrorCode.INVALID_REQUEST)
    known = partition.log.producer(marker.producer_id)
    if (
        marker.transaction_version >= 2
        and known
        and known.transaction_start >= 0
        and known.producer_epoch == marker.producer_epoch != LAST_EPOCH
    ):
        raise KafkaError(ErrorCode.INVALID_PRODUCER_EPOCH)


class MarkerSender:
    """Carries a coordinator's markers to the leaders of a transaction's partitions."""

    def __init__(
        self, own_id: int, image: MetadataImage, peers: Peers, local: MarkerWriter
    ) -> None:
        self._own_id, self._image, self._peers, self._local = own_id, image, peers, local

    async def send(
        self, txn: TransactionMetadata, partitions: Sequence[TopicPartition], coordinator_epoch: int
    ) -> list[TopicPartition]:
        """Try once, and return the partitions that still need a marker. Deleted ones do not."""
        by_leader: dict[int, list[TopicPartition]] = {}
        for each in partitions:
            if state := self._image.topics.partition(*each):
                by_leader.setdefault(state.leader, []).append(each)
        attempts = [
            start(self._send_to(leader, _request(txn, led, coordinator_epoch)))
            for leader, led in by_leader.items()
        ]
        marked = {each for some in await Pending.gather(attempts) for each in some}
        return [each for led in by_leader.values() for each in led if each not in marked]

    async def _send_to(self, leader: int, request: WriteTxnMarkersRequest) -> list[TopicPartition]:
        is_here = leader == self._own_id
        response = await (
            self._local.write(request) if is_here else self._peers.call(leader, request)
        )
        return [
            TopicPartition(topic.name, result.partition_index)
            for marker in (response.markers if response else ())
            for topic in marker.topics
            for result in topic.partitions
            if result.error_code in _MARKED
        ]


def _request(
    txn: TransactionMetadata, partitions: list[TopicPartition], coordinator_epoch: int
) -> WriteTxnMarkersRequest:
    marker = WritableTxnMarker(
        producer_id=txn.producer.id,
        producer_epoch=txn.producer.epoch,
        transaction_result=txn.state is TxnState.PREPARE_COMMIT,
        coordinator_epoch=coordinator_epoch,
        transaction_version=txn.version,
        topics=[
            WritableTxnMarkerTopic(name=topic, partition_indexes=indexes)
            for topic, indexes in by_topic(partitions).items()
        ],
    )
    return WriteTxnMarkersRequest(markers=[marker])
