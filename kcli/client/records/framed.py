"""Cut a stream of decompressed pieces between its records, so that it is never held whole."""

from collections.abc import Callable, Iterable, Iterator

from kcli_storage.errors import BatchTooLargeError, CorruptBatchError
from kcli_storage.records.codec import MAX_DECOMPRESSED_BYTES

PART_BYTES = 4 << 20
PART_RECORDS = 1 << 16


def whole_records(
    pieces: Iterable[bytes], end_of: Callable[[bytes, int], int]
) -> Iterator[tuple[bytes, int]]:
    """Yield runs of whole records with their counts, each at most a part or else one record.

    `end_of` says where the record at a position ends. It raises IndexError if it cannot see that.
    """
    held: list[bytes] = []
    size, needed = 0, 1
    for piece in pieces:
        held.append(piece)
        if (size := size + len(piece)) < needed:
            continue
        data, start = b"".join(held), 0
        held.clear()
        while True:
            stop, count, needed = _run(data, start, end_of)
            if not count:
                break
            yield data[start:stop], count
            start = stop
        held, size = [data[start:]], len(data) - start
    if size:
        raise CorruptBatchError("Its last record is cut short")


def _run(data: bytes, start: int, end_of: Callable[[bytes, int], int]) -> tuple[int, int, int]:
    """Where the run from `start` stops, its count, and the least size of the record after it."""
    pos = start
    for count in range(PART_RECORDS):
        try:
            end = end_of(data, pos)
        except IndexError:
            end = len(data) + 1
        if end - pos > MAX_DECOMPRESSED_BYTES:
            raise BatchTooLargeError(
                f"A record is over the limit of {MAX_DECOMPRESSED_BYTES} bytes"
            )
        if end > len(data) or (count and end - start > PART_BYTES):
            return pos, count, end - pos
        pos = end
    return pos, PART_RECORDS, 1
