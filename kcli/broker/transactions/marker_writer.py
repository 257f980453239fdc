"""Writes markers to the partitions that this broker leads."""

from collections.abc import Callable

from kcli.broker.refusals import refusal_for
from kcli.broker.replication.partition import Partition
from kcli.broker.replication.replicas import ReplicaManager
from kcli.broker.transactions.rules import LAST_EPOCH
from kcli.common.clock import Clock, sleep, with_deadline
from kcli.common.pending import Pending
from kcli.protocol.errors import ErrorCode, KafkaError
from kcli.protocol.messages.write_txn_markers import (
    WritableTxnMarker,
    WritableTxnMarkerPartitionResult,
    WritableTxnMarkerResult,
    WritableTxnMarkerTopicResult,
    WriteTxnMarkersRequest,
    WriteTxnMarkersResponse,
)
from kcli_storage.errors import StorageError

REPLICATION_TIMEOUT_MS = 5000


class MarkerWriter:
    """Calls `on_marker` as soon as it has appended one."""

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
