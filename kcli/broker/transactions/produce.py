"""Takes the transactional batches of a Produce request through the TransactionVerifier."""

from collections.abc import Callable, Iterator
from contextlib import suppress

from kcli.broker.replication.partition import Partition
from kcli.broker.replication.replicas import ReplicaManager
from kcli.broker.transactions.verifier import TransactionalProducer, TransactionVerifier
from kcli.common.topic_partition import TopicIdPartition
from kcli.metadata.topics import INTERNAL_TOPICS
from kcli.protocol.codec import Buffer
from kcli.protocol.errors import ErrorCode, KafkaError
from kcli.protocol.messages.produce import ProduceRequest
from kcli_storage.errors import StorageError
from kcli_storage.records.batch import TRANSACTIONAL, BatchHeader, read_header

# Raises KafkaError for a batch that must not be appended.
BatchCheck = Callable[[Partition, Buffer], None]

_NOT_ENLISTED = "The partition is not in an ongoing transaction of this producer."
_NO_ANSWER = "The transaction's coordinator is not ready to confirm this write."


async def verify(
    verifier: TransactionVerifier, replicas: ReplicaManager, request: ProduceRequest, version: int
) -> BatchCheck:
    """The check holds only until the caller next waits."""
    adds_partitions = version >= 12
    batches = list(_transactional(replicas, request, version))
    first = batches[0][1] if batches else None
    identity = (first.producer_id, first.producer_epoch) if first else (-1, -1)
    checked = {partition.key: partition for partition, _ in batches}
    producer = TransactionalProducer(request.transactional_id or "", *identity, adds_partitions)
    refusals: dict[TopicIdPartition, ErrorCode] = {}

    def check(partition: Partition, batch: Buffer) -> None:
        header = read_header(batch)
        if checked.get(partition.key) is not partition:  # It came to this broker during the check.
            raise KafkaError(ErrorCode.NOT_LEADER_OR_FOLLOWER)
        if (header.producer_id, header.producer_epoch) != identity:
            message = "The request has batches of more than one producer."
            raise KafkaError(ErrorCode.INVALID_PRODUCER_ID_MAPPING, message)
        is_in_order = verifier.is_in_order(partition, header, adds_partitions)
        if error := refusals.get(partition.key):
            raise _refusal(error, version)
        if not is_in_order:
            message = f"Sequence {header.base_sequence} came before the producer's first batch."
            raise KafkaError(ErrorCode.OUT_OF_ORDER_SEQUENCE_NUMBER, message)

    if not all(producer.is_open_in(each) for each in checked.values()):
        for topic in request.topic_data:
            for data in topic.partition_data:
                data.records = bytes(data.records or b"")  # The frame's memory goes at a wait.
        refusals = await verifier.verify(producer, list(checked.values()))
    return check


def _transactional(
    replicas: ReplicaManager, request: ProduceRequest, version: int
) -> Iterator[tuple[Partition, BatchHeader]]:
    for topic in request.topic_data:
        named = topic.topic_id if version >= 13 else topic.name
        for data in topic.partition_data:
            with suppress(KafkaError, StorageError):  # It will be refused when it is appended.
                partition = replicas.led(named, data.index)
                header = read_header(data.records or b"")
                if header.attributes & TRANSACTIONAL and partition.topic not in INTERNAL_TOPICS:
                    yield partition, header


def _refusal(error: ErrorCode, version: int) -> KafkaError:
    if error is ErrorCode.COORDINATOR_NOT_AVAILABLE:
        return KafkaError(ErrorCode.NOT_ENOUGH_REPLICAS, _NO_ANSWER)  # Every client retries this.
    if error is ErrorCode.TRANSACTION_ABORTABLE:
        return KafkaError(error if version >= 11 else ErrorCode.INVALID_TXN_STATE, _NOT_ENLISTED)
    return KafkaError(error)
