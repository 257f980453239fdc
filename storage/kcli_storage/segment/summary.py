"""A segment's `.summary`: what reading its flushed part would teach, so that nobody has to."""

import os
import struct
from pathlib import Path
from typing import NamedTuple

from fastcrc.crc32 import iscsi as crc32c

from kcli_storage.disk import read_if_present

SUFFIXES = (".summary", ".index", ".timeindex")
# `OFFSET.start` says that retention dropped all under OFFSET. It is the last summary from there.
START = ".start"

_EXTENT = struct.Struct(">4xqq")
_FIELDS = struct.Struct(">qqqqI")
_SEED = 1  # Of the checksum. With another for each layout, a summary of another layout is ignored.


class SegmentSummary(NamedTuple):
    """The first `size` bytes of a segment, and the whole log's state up to there."""

    size: int
    end_offset: int
    first_timestamp: int
    max_timestamp: int
    index_crc: int
    state: bytes


class StateSnapshot(NamedTuple):
    """A summary with its indexes. It may be saved once the bytes that it describes are flushed."""

    summary: SegmentSummary
    offsets: bytes
    times: bytes

    def save(self, segment_path: Path) -> None:
        """Write the files. Checksums expose a torn one, so none needs flushing."""
        if self.offsets:  # A segment too small for an entry is simply read.
            segment_path.with_suffix(".index").write_bytes(self.offsets)
            segment_path.with_suffix(".timeindex").write_bytes(self.times)
        content = _FIELDS.pack(*self.summary[:-1]) + self.summary.state
        segment_path.with_suffix(".summary").write_bytes(
            crc32c(content, _SEED).to_bytes(4) + content
        )


def index_crc(offsets: bytes, times: bytes) -> int:
    return crc32c(times, crc32c(offsets))


def read_summary(segment_path: Path, suffix: str = ".summary") -> SegmentSummary | None:
    """Return a segment's summary, unless it is missing or damaged."""
    data = read_if_present(segment_path.with_suffix(suffix))
    content = data[4:]
    if len(content) < _FIELDS.size or crc32c(content, _SEED) != int.from_bytes(data[:4]):
        return None
    return SegmentSummary._make((*_FIELDS.unpack_from(content), content[_FIELDS.size :]))


def read_extent(segment_path: Path) -> tuple[int, int] | None:
    """Return the size and end offset that a summary claims, without checking it."""
    try:
        fd = os.open(f"{str(segment_path)[:-3]}summary", os.O_RDONLY)
    except FileNotFoundError:
        return None
    try:
        data = os.read(fd, _EXTENT.size)
    finally:
        os.close(fd)
    return _EXTENT.unpack(data) if len(data) == _EXTENT.size else None


def start_marks(folder: Path) -> list[Path]:
    """Return a log's `.start` files, oldest first."""
    return sorted(folder.glob("[0-9]" * 20 + START))


def read_snapshot(segment_path: Path) -> StateSnapshot | None:
    """Return a segment's summary and indexes, if all are there and belong together."""
    if (summary := read_summary(segment_path)) is None:
        return None
    offsets = read_if_present(segment_path.with_suffix(".index"))
    times = read_if_present(segment_path.with_suffix(".timeindex"))
    matches = index_crc(offsets, times) == summary.index_crc
    return StateSnapshot(summary, offsets, times) if matches else None
