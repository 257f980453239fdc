"""The records of `__transaction_state`, in Kafka's formats. Decoders raise ProtocolError."""

from kcli.protocol import codec
from kcli.protocol.errors import ProtocolError
from kcli.protocol.schema import Int8, Int16, Int32, Int64, Struct, wire

TRANSACTIONS_TOPIC = "__transaction_state"
_FLEXIBLE_VERSION = 1


class TransactionLogKey(Struct):
    transactional_id: str


class PartitionsSchema(Struct):
    topic: str
    partition_ids: list[Int32]


class TransactionLogValue(Struct):
    producer_id: Int64
    producer_epoch: Int16
    timeout_ms: Int32
    status: Int8
    partitions: list[PartitionsSchema] | None
    last_update_timestamp_ms: Int64
    start_timestamp_ms: Int64
    previous_producer_id: Int64 = wire(-1, since=1, tag=0)
    next_producer_id: Int64 = wire(-1, since=1, tag=1)
    client_transaction_version: Int16 = wire(since=1, tag=2)
    # Kafka 4.4 skips this tag. Without it, a retry that follows a failover would be fenced.
    last_producer_epoch: Int16 = wire(-1, since=1, tag=4)


def encode_key(transactional_id: str) -> bytes:
    return codec.prefixed(0, codec.encode(TransactionLogKey(transactional_id=transactional_id), 0))


def encode_value(value: TransactionLogValue) -> bytes:
    return codec.prefixed(_FLEXIBLE_VERSION, codec.encode(value, _FLEXIBLE_VERSION, True))


def decode_key(data: bytes) -> str | None:
    """Return the transactional id, or None for a record of an unknown kind."""
    if codec.read_int16(data, "transaction record key") != 0:
        return None
    return codec.decode(TransactionLogKey, data, 0, start=2).transactional_id


def decode_value(data: bytes) -> TransactionLogValue:
    version = codec.read_int16(data, "TransactionLogValue")
    if not 0 <= version <= _FLEXIBLE_VERSION:
        raise ProtocolError(f"Unknown version {version} of TransactionLogValue")
    return codec.decode(TransactionLogValue, data, version, version >= _FLEXIBLE_VERSION, start=2)
