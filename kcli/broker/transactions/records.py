"""Transactions, to and from the records of `__transaction_state`."""

from kcli.broker.coordinator.context import CoordinatorRecord
from kcli.broker.transactions.metadata import (
    NO_PRODUCER,
    ProducerIdAndEpoch,
    TransactionMetadata,
    TxnState,
)
from kcli.common.topic_partition import TopicPartition, by_topic
from kcli.protocol.errors import ProtocolError
from kcli.protocol.transaction_records import (
    PartitionsSchema,
    TransactionLogValue,
    encode_key,
    encode_value,
)


def encode(txn_id: str, txn: TransactionMetadata | None) -> CoordinatorRecord:
    return encode_key(txn_id), None if txn is None else encode_value(to_record(txn))


def to_record(txn: TransactionMetadata) -> TransactionLogValue:
    topics = [
        PartitionsSchema(topic=topic, partition_ids=indexes)
        for topic, indexes in by_topic(txn.partitions).items()
    ]
    return TransactionLogValue(
        producer_id=txn.producer.id,
        producer_epoch=txn.producer.epoch,
        timeout_ms=txn.timeout_ms,
        status=txn.state,
        partitions=None if txn.state is TxnState.EMPTY else topics,
        last_update_timestamp_ms=txn.updated_ms,
        start_timestamp_ms=txn.started_ms,
        previous_producer_id=txn.before_bump.id,
        next_producer_id=txn.next_producer_id,
        client_transaction_version=txn.version,
        last_producer_epoch=txn.before_bump.epoch,
    )


def from_record(value: TransactionLogValue) -> TransactionMetadata:
    if not min(TxnState) <= value.status <= max(TxnState):
        raise ProtocolError(f"Unknown transaction state {value.status}")
    before_bump = ProducerIdAndEpoch(value.previous_producer_id, value.last_producer_epoch)
    return TransactionMetadata(
        producer=ProducerIdAndEpoch(value.producer_id, value.producer_epoch),
        timeout_ms=value.timeout_ms,
        updated_ms=value.last_update_timestamp_ms,
        state=TxnState(value.status),
        partitions=tuple(
            TopicPartition(each.topic, index)
            for each in value.partitions or ()
            for index in each.partition_ids
        ),
        started_ms=value.start_timestamp_ms,
        before_bump=before_bump if before_bump.epoch >= 0 else NO_PRODUCER,
        next_producer_id=value.next_producer_id,
        version=value.client_transaction_version,
    )
