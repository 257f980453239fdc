"""Walks through the batches of a segment file."""

import mmap
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import cast

from kcli_storage.errors import CorruptBatchError, DamagedLogError, InvalidBatchError
from kcli_storage.records.batch import (
    HEADER_BYTES,
    LENGTH_END,
    MAGIC,
    MAGIC_AT,
    BatchHeader,
    check_crc,
    read_header,
)
from kcli_storage.segment.files import SegmentFile

_HEADER_CHUNK_BYTES = 8192
_CHECK_CHUNK_BYTES = 256 * 1024


def scan(
    file: SegmentFile, position: int, *, check: bool = False
) -> Iterator[tuple[int, BatchHeader]]:
    """Yield each batch's position and header. With `check`, read it all and verify its CRC.

    Raises DamagedLogError, naming the file and the position, at the first bad batch.
    """
    chunk_bytes = _CHECK_CHUNK_BYTES if check else _HEADER_CHUNK_BYTES
    chunk, chunk_start = memoryview(b""), position
    while position < file.size:
        left = file.size - position
        try:
            if position + HEADER_BYTES > chunk_start + len(chunk):
                chunk, chunk_start = (
                    memoryview(file.read(position, min(chunk_bytes, left))),
                    position,
                )
            header = read_header(chunk, position - chunk_start)
            size = header.length + LENGTH_END
            if size > left:
                raise CorruptBatchError(f"The batch has {left} of its {size} bytes")
            if check:
                if position + size > chunk_start + len(chunk):
                    wanted = min(max(size + HEADER_BYTES, chunk_bytes), left)
                    chunk, chunk_start = memoryview(file.read(position, wanted)), position
                check_crc(chunk[position - chunk_start : position - chunk_start + size])
        except (CorruptBatchError, InvalidBatchError) as error:
            raise damage(file, position, str(error)) from None
        yield position, header
        position += size


def damage(file: SegmentFile, position: int, reason: str) -> DamagedLogError:
    return DamagedLogError(f"{file.path} has a bad batch at byte {position}. {reason}")


@contextmanager
def mapped(path: Path) -> Iterator[bytes]:
    """Let a whole file be searched and sliced, without reading it into memory."""
    if not path.stat().st_size:
        yield b""
        return
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        yield cast(bytes, data)


def sound_batches(data: bytes, position: int) -> Iterator[tuple[int, BatchHeader]]:
    """Yield each batch that matches its CRC, passing over whatever lies between them."""
    while (magic_at := data.find(bytes([MAGIC]), position + MAGIC_AT)) >= 0:
        position = magic_at - MAGIC_AT
        try:
            header = read_header(data, position)
            if header.size > len(data) - position or header.record_count < 0:
                raise CorruptBatchError
            check_crc(data[position : position + header.size])
        except CorruptBatchError:
            position += 1
        else:
            yield position, header
            position += header.size
