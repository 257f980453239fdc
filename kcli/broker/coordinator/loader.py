"""Replays a partition of a compacted topic into a shard."""

from collections.abc import Iterator

from kcli.broker.coordinator.partition_writer import PartitionWriter
from kcli.broker.coordinator.shard import CoordinatorShard
from kcli.broker.coordinator.uncommitted import Uncommitted
from kcli_storage.records.batch import BatchHeader
from kcli_storage.records.codec import decode_records
from kcli_storage.records.markers import read_marker


def load(writer: PartitionWriter, shard: CoordinatorShard) -> Iterator[None]:
    """Yields wherever the caller may pause. Raises StorageError or ProtocolError on damage."""
    # Nearly every record is overwritten by a later one, so only the last of each key is decoded.
    latest: dict[bytes, bytes] = {}
    uncommitted: Uncommitted[bytes, bytes] = Uncommitted()
    for header, batch in writer.batches():
        _gather(header, batch, latest, uncommitted)
        yield
    for key, value in latest.items():
        shard.replay(key, value)
        yield
    for key, producer_id, written in uncommitted.writes():
        shard.replay_in_transaction(key, producer_id, written)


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
