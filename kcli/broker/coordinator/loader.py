"""A shard's entries, to and from its journal."""

from collections.abc import Iterator

from kcli.broker.coordinator.uncommitted import Uncommitted
from kcli.broker.groups.journal import Journal
from kcli.broker.groups.offsets.manager import Entry, Shard
from kcli.protocol.errors import ErrorCode
from kcli.protocol.group_records import (
    GroupMetadataKey,
    GroupMetadataValue,
    OffsetCommitKey,
    OffsetCommitValue,
    decode_key,
    decode_value,
    encode_key,
    encode_value,
)
from kcli_storage.records.batch import TRANSACTIONAL, BatchHeader, restamp
from kcli_storage.records.codec import Record, decode_records, encode_batch
from kcli_storage.records.markers import read_marker

RawRecord = tuple[bytes, bytes | None]

TOO_LARGE = (ErrorCode.MESSAGE_TOO_LARGE, ErrorCode.RECORD_LIST_TOO_LARGE)

# A client must hear of the coordinator's trouble, not of a partition that it never asked about.
_CLIENT_ERRORS = {
    ErrorCode.UNKNOWN_TOPIC_OR_PARTITION: ErrorCode.COORDINATOR_NOT_AVAILABLE,
    ErrorCode.NOT_ENOUGH_REPLICAS: ErrorCode.COORDINATOR_NOT_AVAILABLE,
    ErrorCode.NOT_ENOUGH_REPLICAS_AFTER_APPEND: ErrorCode.COORDINATOR_NOT_AVAILABLE,
    ErrorCode.REQUEST_TIMED_OUT: ErrorCode.COORDINATOR_NOT_AVAILABLE,
    ErrorCode.NOT_LEADER_OR_FOLLOWER: ErrorCode.NOT_COORDINATOR,
    ErrorCode.KAFKA_STORAGE_ERROR: ErrorCode.NOT_COORDINATOR,
    ErrorCode.MESSAGE_TOO_LARGE: ErrorCode.UNKNOWN_SERVER_ERROR,
    ErrorCode.RECORD_LIST_TOO_LARGE: ErrorCode.UNKNOWN_SERVER_ERROR,
}


def client_error(error: ErrorCode) -> ErrorCode:
    return _CLIENT_ERRORS.get(error, error)


def encode(entry: Entry) -> RawRecord:
    return encode_key(entry.key), None if entry.value is None else encode_value(entry.value)


def append(
    journal: Journal,
    entries: list[RawRecord],
    wall_ms: int,
    producer: tuple[int, int] | None = None,
) -> ErrorCode:
    """Append one batch, so that all of `entries` survive or none does.

    With a producer's id and epoch, the batch is part of its transaction.
    """
    records = [Record(0, wall_ms, key, value) for key, value in entries]
    if producer is None:
        return journal.append(encode_batch(records))
    sequence = journal.next_sequence(*producer)
    batch = encode_batch(
        records, producer_id=producer[0], producer_epoch=producer[1], base_sequence=sequence
    )
    return journal.append(restamp(batch, attributes=TRANSACTIONAL, max_timestamp=wall_ms))


def load(journal: Journal, shard: Shard) -> Iterator[None]:
    """Replay a journal, yielding wherever the caller may pause.

    Raises StorageError or ProtocolError if it is damaged.
    """
    # Nearly every record is overwritten by a later one, so only the last of each key is decoded.
    latest: dict[bytes, bytes] = {}
    uncommitted: Uncommitted[bytes, bytes] = Uncommitted()
    for header, batch in journal.batches():
        _gather(header, batch, latest, uncommitted)
        yield
    others = []
    for raw_key, raw_value in latest.items():
        match decode_key(raw_key):
            case OffsetCommitKey() as key:
                shard.replay(Entry(key, decode_value(OffsetCommitValue, raw_value)))
            case GroupMetadataKey() as group_key:
                shard.replay(Entry(group_key, decode_value(GroupMetadataValue, raw_value)))
            case None:
                others.append((raw_key, raw_value))
        yield
    if others:
        from kcli.broker.groups.consumer.records import restore

        shard.groups.update(restore(others))
    for raw_key, producer_id, written in uncommitted.writes():
        if isinstance(offset_key := decode_key(raw_key), OffsetCommitKey):
            value = None if written is None else decode_value(OffsetCommitValue, written)
            shard.replay_in_transaction(offset_key, producer_id, value)


def _gather(
    header: BatchHeader,
    batch: bytes,
    latest: dict[bytes, bytes],
    uncommitted: Uncommitted[bytes, bytes],
) -> None:
    if header.is_control:
        if header.record_count:  # Compaction empties a marker once its records are gone.
            latest.update(uncommitted.end(header.producer_id, read_marker(batch).committed))
        return
    for _, _, key, value, _ in decode_records(batch):
        if key is None:
            continue
        if value is None:
            latest.pop(key, None)
            uncommitted.delete(key)
        elif header.is_transactional:
            uncommitted.add(key, header.producer_id, value)
        else:
            latest[key] = value
            uncommitted.overwrite(key)
