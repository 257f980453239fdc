"""The requests of a transactional producer. Each method makes one attempt.

They are the versions before KIP-890, in which the client adds its partitions to the transaction.
"""

from collections.abc import Collection, Iterable, Mapping

from kcli.client.network.brokers import COORDINATOR_MOVED, GROUP, TRANSACTION, Brokers
from kcli.client.network.connection import ANY_VERSION, Versions
from kcli.client.producer.queues import ProducerIdentity
from kcli.client.producer.settings import ProducerSettings
from kcli.client.records.epochs import epoch_in
from kcli.client.records.reported import GroupMetadata
from kcli.client.types import name_some
from kcli.common.topic_partition import TopicPartition, by_topic
from kcli.protocol.errors import ErrorCode, KafkaError
from kcli.protocol.messages.add_offsets_to_txn import AddOffsetsToTxnRequest
from kcli.protocol.messages.add_partitions_to_txn import (
    AddPartitionsToTxnRequest,
    AddPartitionsToTxnTopic,
)
from kcli.protocol.messages.end_txn import EndTxnRequest
from kcli.protocol.messages.init_producer_id import InitProducerIdRequest
from kcli.protocol.messages.txn_offset_commit import (
    TxnOffsetCommitRequest,
    TxnOffsetCommitRequestPartition,
    TxnOffsetCommitRequestTopic,
)
from kcli.protocol.schema import Request, S

_ADD_PARTITIONS_VERSIONS, _END_VERSIONS, _COMMIT_VERSIONS = (0, 3), (0, 4), (0, 4)
_MOVED = (
    *COORDINATOR_MOVED,
    ErrorCode.REQUEST_TIMED_OUT,
)
_HINTS: dict[int, str] = {
    ErrorCode.INVALID_TRANSACTION_TIMEOUT: (
        "Keep transaction.timeout.ms within the broker's transaction.max.timeout.ms."
    ),
}


class TransactionRequests:
    """For one thread at a time. A refusal is a KafkaError."""

    def __init__(self, settings: ProducerSettings, brokers: Brokers) -> None:
        self.identity = ProducerIdentity()
        self._settings, self._brokers = settings, brokers
        self._id = settings.transactional_id or ""

    def new_epoch(self) -> None:
        """Fence every earlier epoch. Since Kafka 2.5 this fails if we are fenced ourselves."""
        request = InitProducerIdRequest(
            transactional_id=self._id,
            transaction_timeout_ms=self._settings.transaction_timeout_ms,
            producer_id=self.identity.producer_id,
            producer_epoch=self.identity.epoch,
        )
        response = self._call(request, ANY_VERSION)
        self._check([response.error_code], "give the producer an id")
        self.identity = ProducerIdentity(response.producer_id, response.producer_epoch)

    def add_partitions(self, partitions: Collection[TopicPartition]) -> None:
        request = AddPartitionsToTxnRequest(
            v3_and_below_transactional_id=self._id,
            v3_and_below_producer_id=self.identity.producer_id,
            v3_and_below_producer_epoch=self.identity.epoch,
            v3_and_below_topics=[
                AddPartitionsToTxnTopic(name=topic, partitions=indexes)
                for topic, indexes in by_topic(partitions).items()
            ],
        )
        topics = self._call(request, _ADD_PARTITIONS_VERSIONS).results_by_topic_v3_and_below
        codes = (p.partition_error_code for topic in topics for p in topic.results_by_partition)
        self._check(codes, f"add {name_some(partitions)} to the transaction")

    def add_offsets(self, group: str) -> None:
        request = AddOffsetsToTxnRequest(
            transactional_id=self._id,
            producer_id=self.identity.producer_id,
            producer_epoch=self.identity.epoch,
            group_id=group,
        )
        code = self._call(request, ANY_VERSION).error_code
        self._check([code], f"add group {group!r} to the transaction")

    def commit_offsets(self, offsets: Mapping[TopicPartition, int], group: GroupMetadata) -> None:
        request = TxnOffsetCommitRequest(
            transactional_id=self._id,
            group_id=group.group_id,
            producer_id=self.identity.producer_id,
            producer_epoch=self.identity.epoch,
            generation_id_or_member_epoch=group.generation_id,
            member_id=group.member_id,
            group_instance_id=group.instance_id,
        )
        for topic, indexes in by_topic(offsets).items():
            partitions = [
                TxnOffsetCommitRequestPartition(
                    partition_index=partition.partition,
                    committed_offset=offsets[partition],
                    committed_leader_epoch=epoch_in(offsets, partition),
                )
                for partition in (TopicPartition(topic, index) for index in indexes)
            ]
            request.topics.append(TxnOffsetCommitRequestTopic(name=topic, partitions=partitions))
        node = self._brokers.coordinator(group.group_id)
        topics = self._brokers.call(node.id, request, _COMMIT_VERSIONS).topics
        codes = (partition.error_code for topic in topics for partition in topic.partitions)
        self._check(codes, f"take the offsets of group {group.group_id!r}", group.group_id)

    def end(self, *, commit: bool) -> None:
        request = EndTxnRequest(
            transactional_id=self._id,
            producer_id=self.identity.producer_id,
            producer_epoch=self.identity.epoch,
            committed=commit,
        )
        code = self._call(request, _END_VERSIONS).error_code
        self._check([code], f"{'commit' if commit else 'abort'} the transaction")

    def _call(self, request: Request[S], versions: Versions) -> S:
        if not self._brokers.nodes:
            self._brokers.refresh()  # To know where else to ask, should the coordinator die.
        node = self._brokers.coordinator(self._id, TRANSACTION)
        return self._brokers.call(node.id, request, versions)

    def _check(self, codes: Iterable[int], action: str, group: str | None = None) -> None:
        if not (refusals := {ErrorCode(code) for code in codes if code}):
            return
        code = min(refusals, key=lambda c: (c is ErrorCode.OPERATION_NOT_ATTEMPTED, c.retriable))
        if code in _MOVED:
            self._brokers.forget_coordinator(group or self._id, GROUP if group else TRANSACTION)
        raise KafkaError(code, f"The coordinator would not {action}", hint=_HINTS.get(code))
