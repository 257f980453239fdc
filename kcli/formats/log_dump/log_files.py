"""Readers of the files in a partition's folder, Kafka's or kcli's. None of them writes."""

import os
import struct
import zlib
from bisect import bisect_right
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

from fastcrc.crc32 import iscsi as crc32c

from kcli.client.records import legacy
from kcli.common.errors import KcliError
from kcli_storage.errors import StorageError
from kcli_storage.records.batch import CRC_END, HEADER_BYTES, MAGIC_AT, BatchHeader, read_header

_OFFSET_ENTRY = struct.Struct(">ii")
_TIME_ENTRY = struct.Struct(">qi")
_ABORTED = struct.Struct(">hqqqq")
_SNAPSHOT = struct.Struct(">hIi")  # Version, the CRC of what follows it, and a count.
_PRODUCER = struct.Struct(">qhiqiqiq")


class Batch(NamedTuple):
    position: int
    header: BatchHeader
    data: bytes

    @property
    def is_valid(self) -> bool:
        if self.header.magic in legacy.MAGICS:
            return zlib.crc32(memoryview(self.data)[MAGIC_AT:]) == self.header.crc
        return crc32c(memoryview(self.data)[CRC_END:]) == self.header.crc


class Aborted(NamedTuple):
    version: int
    producer_id: int
    first_offset: int
    last_offset: int
    last_stable_offset: int


class ProducerSnapshotEntry(NamedTuple):
    producer_id: int
    producer_epoch: int
    last_sequence: int
    last_offset: int
    offset_delta: int
    timestamp_ms: int
    coordinator_epoch: int
    transaction_start_offset: int


def base_offset(path: Path) -> int:
    digits = path.name.partition(".")[0]
    if not digits.isdecimal():
        raise KcliError(f"{path} is not named after its first offset, as a segment's files are.")
    return int(digits)


def headers(file: BinaryIO, position: int = 0) -> Iterator[tuple[int, BatchHeader]]:
    """Each whole batch's position and header, up to the first thing that is not one."""
    size = os.fstat(file.fileno()).st_size
    while position >= 0:
        start = os.pread(file.fileno(), HEADER_BYTES, position)
        is_old = len(start) > MAGIC_AT and start[MAGIC_AT] in legacy.MAGICS
        try:
            header = legacy.envelope(start) if is_old else read_header(start)
        except StorageError:
            return
        if position + header.size > size:
            return
        yield position, header
        position += header.size


def batches(file: BinaryIO) -> Iterator[Batch]:
    for position, header in headers(file):
        yield Batch(position, header, os.pread(file.fileno(), header.size, position))


def invalid_tail(file: BinaryIO, position: int) -> int:
    """How many bytes follow the last batch. Zeros are space that a broker has reserved."""
    file.seek(position)
    block = file.read(1 << 20)
    while block and not block.strip(b"\0"):
        block = file.read(1 << 20)
    return os.fstat(file.fileno()).st_size - position if block else 0


def offset_index(path: Path) -> list[tuple[int, int]]:
    """Offsets and their positions."""
    base = base_offset(path)
    return [(base + offset, position) for offset, position in _entries(path, _OFFSET_ENTRY, 0)]


def time_index(path: Path) -> list[tuple[int, int]]:
    """Timestamps and their offsets."""
    base = base_offset(path)
    return [(timestamp, base + offset) for timestamp, offset in _entries(path, _TIME_ENTRY, 1)]


def batch_with(file: BinaryIO, index: list[tuple[int, int]], offset: int) -> BatchHeader | None:
    """The first batch to reach an offset, found through an offset index."""
    before = bisect_right(index, offset, key=lambda entry: entry[0])
    position = index[before - 1][1] if before else 0
    return next((h for _, h in headers(file, position) if h.last_offset >= offset), None)


def batch_at(file: BinaryIO, position: int, offset: int) -> BatchHeader | None:
    """The batch that an index entry leads to. Old messages have one entry for a whole append."""
    found = (header for _, header in headers(file, position))
    return next((h for h in found if h.magic not in legacy.MAGICS or h.last_offset >= offset), None)


def aborted_transactions(path: Path) -> list[Aborted]:
    return [Aborted(*entry) for entry in _unpack(path, path.read_bytes(), _ABORTED)]


def producers(path: Path) -> list[ProducerSnapshotEntry]:
    data = path.read_bytes()
    if len(data) < _SNAPSHOT.size or _SNAPSHOT.unpack_from(data)[:2] != (1, crc32c(data[6:])):
        raise KcliError(f"{path} is damaged, or is not a snapshot of producers.")
    return [
        ProducerSnapshotEntry(*entry) for entry in _unpack(path, data[_SNAPSHOT.size :], _PRODUCER)
    ]


def _entries(path: Path, layout: struct.Struct, offset_field: int) -> Iterator[tuple[int, ...]]:
    """An index in use is longer than its entries, and zeros fill the rest."""
    for number, entry in enumerate(_unpack(path, path.read_bytes(), layout)):
        if number and not entry[offset_field]:
            return
        yield entry


def _unpack(path: Path, data: bytes, layout: struct.Struct) -> Iterator[tuple[int, ...]]:
    if len(data) % layout.size:
        raise KcliError(f"{path} is damaged: it is not made of entries of {layout.size} bytes.")
    return layout.iter_unpack(data)
