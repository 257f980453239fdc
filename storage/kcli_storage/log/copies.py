"""What a follower checks in the batches from its leader."""

from kcli_storage.errors import InvalidBatchError, OffsetOutOfRangeError
from kcli_storage.records.batch import CONTROL, BatchHeader, check_crc, split_batches
from kcli_storage.records.compression import Buffer
from kcli_storage.records.markers import read_marker
from kcli_storage.segment.segment import MAX_SPAN


def checked_copies(
    data: Buffer, name: str, start_offset: int, expected: int, epoch: int
) -> list[tuple[BatchHeader, memoryview]]:
    """Split batches that must follow a log that ends at the offset `expected`, in `epoch`."""
    batches = list(split_batches(data))
    for header, batch in batches:
        check_crc(batch)
        if header.attributes & CONTROL:
            read_marker(batch)
        gap = header.base_offset - expected
        # Compaction leaves gaps, and the leader's log may start inside its first batch.
        least = -header.last_offset_delta if expected == start_offset else 0
        if gap and not least <= gap <= MAX_SPAN - header.last_offset_delta:
            raise OffsetOutOfRangeError(
                f"A batch for {name} starts at offset {header.base_offset}, "
                f"where {expected} comes next"
            )
        if header.last_offset_delta < 0:
            raise InvalidBatchError(f"The batch at offset {expected} ends before it starts")
        if header.leader_epoch < epoch:
            raise epoch_error(name, header.leader_epoch, epoch)
        expected, epoch = header.end_offset, header.leader_epoch
    return batches


def epoch_error(name: str, epoch: int, latest: int) -> InvalidBatchError:
    return InvalidBatchError(f"Leader epoch {epoch} cannot follow {latest} in {name}")
