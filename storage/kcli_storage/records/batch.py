"""The envelope of a v2 record batch, which is the same on the wire and on disk."""

import struct
from collections.abc import Iterator
from typing import NamedTuple

from fastcrc.crc32 import iscsi as crc32c

from kcli_storage.errors import CorruptBatchError, InvalidBatchError
from kcli_storage.records.compression import Buffer, Codec, compress

MAGIC = 2
HEADER = struct.Struct(">qiibIhiqqqhii")  # The fields of BatchHeader, in order.
HEADER_BYTES = HEADER.size
LENGTH_END = 12  # `length` counts the bytes from here on.
MAGIC_AT = 16
CRC_END = 21  # The CRC covers the bytes from here on, so a broker can stamp offset and epoch.

# Bits of `attributes`.
CODEC_MASK = 0x07
LOG_APPEND_TIME = 0x08
TRANSACTIONAL = 0x10
CONTROL = 0x20
DELETE_HORIZON = 0x40  # `first_timestamp` is when compaction may drop the batch's tombstones.

_UNCHECKED = struct.Struct(">qiibI")
_CHECKED = struct.Struct(">hiqqqhii")


class BatchHeader(NamedTuple):
    """The fixed fields that precede a batch's records."""

    base_offset: int
    length: int
    leader_epoch: int
    magic: int
    crc: int
    attributes: int
    last_offset_delta: int
    first_timestamp: int
    max_timestamp: int
    producer_id: int
    producer_epoch: int
    base_sequence: int
    record_count: int

    @property
    def size(self) -> int:
        """The bytes of the whole batch."""
        return self.length + LENGTH_END

    @property
    def last_offset(self) -> int:
        return self.base_offset + self.last_offset_delta

    @property
    def end_offset(self) -> int:
        """The offset that follows the batch."""
        return self.base_offset + self.last_offset_delta + 1

    @property
    def codec(self) -> int:
        return self.attributes & CODEC_MASK

    @property
    def log_append_time(self) -> bool:
        """Whether `max_timestamp` is the broker's, and stands for every record's."""
        return bool(self.attributes & LOG_APPEND_TIME)

    @property
    def is_transactional(self) -> bool:
        return bool(self.attributes & TRANSACTIONAL)

    @property
    def is_control(self) -> bool:
        return bool(self.attributes & CONTROL)


def read_header(data: Buffer, pos: int = 0) -> BatchHeader:
    """Parse the header at `pos`. The records need not be there."""
    available = len(data) - pos
    if available > MAGIC_AT and (magic := data[pos + MAGIC_AT]) != MAGIC:
        raise InvalidBatchError(f"The batch has format (magic) {magic}; only {MAGIC} is supported")
    if available < HEADER_BYTES:
        raise CorruptBatchError(f"The batch ends after {available} bytes, inside its header")
    header = tuple.__new__(BatchHeader, HEADER.unpack_from(data, pos))
    if header.length < HEADER_BYTES - LENGTH_END:
        raise CorruptBatchError(f"The batch's length, {header.length}, is less than its header's")
    return header


def split_batches(data: Buffer) -> Iterator[tuple[BatchHeader, memoryview]]:
    """Yield each whole batch. A fetch may cut its last batch off, so that one is ignored."""
    view = memoryview(data)
    pos = 0
    while len(view) - pos >= HEADER_BYTES:
        header = read_header(view, pos)
        end = pos + LENGTH_END + header.length
        if end > len(view):
            return
        yield header, view[pos:end]
        pos = end


def check_crc(batch: Buffer) -> None:
    """Raise CorruptBatchError unless `batch`, exactly one batch, matches its checksum."""
    if len(batch) < HEADER_BYTES:
        raise CorruptBatchError(f"The batch ends after {len(batch)} bytes, inside its header")
    offset, _, _, _, stored = _UNCHECKED.unpack_from(batch)
    computed = crc32c(memoryview(batch)[CRC_END:])
    if computed != stored:
        raise CorruptBatchError(
            f"The batch at offset {offset} is corrupt: its CRC is {stored:#010x}, "
            f"but its bytes give {computed:#010x}"
        )


def build_batch(
    records_bytes: Buffer,
    count: int,
    *,
    first_timestamp: int,
    max_timestamp: int,
    codec: int = Codec.NONE,
    level: int | None = None,
    producer_id: int = -1,
    producer_epoch: int = -1,
    base_sequence: int = -1,
    transactional: bool = False,
) -> bytes:
    """Wrap `count` encoded records, with offset deltas from 0, as a producer sends them."""
    body = compress(codec, records_bytes, level) if codec else records_bytes
    checked = _CHECKED.pack(
        codec | TRANSACTIONAL if transactional else codec,
        count - 1,
        first_timestamp,
        max_timestamp,
        producer_id,
        producer_epoch,
        base_sequence,
        count,
    )
    length = HEADER_BYTES - LENGTH_END + len(body)
    crc = crc32c(body, crc32c(checked))
    return b"".join((_UNCHECKED.pack(0, length, -1, MAGIC, crc), checked, body))


def restamp(batch: Buffer, *, attributes: int, max_timestamp: int) -> bytes:
    """Copy a batch with the two checksummed fields that a broker may change."""
    header = read_header(batch)._replace(attributes=attributes, max_timestamp=max_timestamp)
    return assemble(header, memoryview(batch)[HEADER_BYTES:])


def assemble(header: BatchHeader, body: Buffer) -> bytes:
    """Join a header and its records, as compressed, with the length and CRC that they need."""
    checked = HEADER.pack(*header)[CRC_END:]
    length = HEADER_BYTES - LENGTH_END + len(body)
    crc = crc32c(body, crc32c(checked))
    unchecked = _UNCHECKED.pack(header.base_offset, length, header.leader_epoch, MAGIC, crc)
    return b"".join((unchecked, checked, body))
