"""One file of a log, and the lookups within it."""

import logging
from pathlib import Path

from fastcrc.crc32 import iscsi as crc32c

from kcli_storage.config import LogConfig
from kcli_storage.errors import CorruptBatchError, DiskError
from kcli_storage.records.batch import LENGTH_END, BatchHeader
from kcli_storage.segment.files import OpenFiles, SegmentFile
from kcli_storage.segment.index import SegmentIndex
from kcli_storage.segment.scan import damage, scan
from kcli_storage.segment.slices import FileSlice
from kcli_storage.segment.summary import (
    SUFFIXES,
    SegmentSummary,
    StateSnapshot,
    index_crc,
    read_snapshot,
    read_summary,
)
from kcli_storage.state.log_state import LogState

logger = logging.getLogger(__name__)

# Index entries are 32-bit, which bounds a segment's offsets and positions.
MAX_SPAN = 2**31 - 1

_MAX_BOOKMARKS = 32
_DEFAULT_INTERVAL = LogConfig().index_interval_bytes


class Segment:
    """The batches from `base_offset` up to `end_offset`. Its index is loaded on first use."""

    def __init__(
        self, folder: Path, base_offset: int, open_files: OpenFiles, size: int = 0
    ) -> None:
        self.base_offset = self.end_offset = base_offset
        self.file = SegmentFile(folder / f"{base_offset:020}.log", open_files, size)
        self.first_timestamp = -1
        # How much of the file is known to be on disk (-1: not even its name), and is summarised.
        self.flushed_size = -1
        self.summarised_size = 0
        # How much of it an earlier run wrote and this one has not read, and the part of that which
        # has been checked since.
        self.unchecked_size = 0
        self._checked = range(0)
        # Taken when the segment is sealed, and held until a flush saves it.
        self.unsaved: StateSnapshot | None = None
        self._index = None if size else SegmentIndex(base_offset)
        self._max_timestamp: int | None = None
        # Positions by offset where recent reads ended, which is where the next ones begin.
        self._bookmarks: dict[int, int] = {}

    @property
    def index(self) -> SegmentIndex:
        if self._index is None:
            self._index = self._load_index()
        return self._index

    @property
    def max_timestamp(self) -> int:
        if self._index is None and self._max_timestamp is None:
            summary = self.summary()
            if summary and summary.size == self.file.size:
                self._max_timestamp = summary.max_timestamp
        if self._index is None and self._max_timestamp is not None:
            return self._max_timestamp
        return self.index.max_timestamp

    def last_written_ms(self) -> int:
        """Return the latest timestamp or, if no record has one, when the file was changed."""
        if self.max_timestamp >= 0:
            return self.max_timestamp
        try:
            return self.file.path.stat().st_mtime_ns // 1_000_000
        except OSError as error:
            raise DiskError("read", self.file.path, error) from error

    def is_full(
        self, header: BatchHeader, base_offset: int, now_ms: int, config: LogConfig
    ) -> bool:
        """Whether a batch belongs in a new segment."""
        index, size = self.index, self.file.size
        if not size:
            return False
        if self.first_timestamp < 0:
            self.first_timestamp = now_ms
        timestamp = header.max_timestamp
        age_ms = (timestamp if timestamp >= 0 else now_ms) - self.first_timestamp
        if config.segment_jitter_ms:
            # As good as random across partitions, and the same after a restart.
            jitter_ms = min(config.segment_jitter_ms, config.segment_ms)
            age_ms += crc32c(bytes(self.file.path)) % jitter_ms
        size += header.length + LENGTH_END
        return (
            size > config.segment_bytes
            or size > MAX_SPAN
            or age_ms > config.segment_ms
            or index.size >= config.segment_index_bytes
            or base_offset + header.last_offset_delta - self.base_offset > MAX_SPAN
        )

    def add(self, header: BatchHeader, base_offset: int, position: int, interval: int) -> None:
        """Take in a batch that is in the file. `index` must have been loaded before it was."""
        last_offset = base_offset + header.last_offset_delta
        self.index.add(header, last_offset, position, interval)
        self.end_offset = last_offset + 1
        if not position:
            self.first_timestamp = header.max_timestamp

    def read(self, offset: int, max_bytes: int, below: int, at_least_one: bool) -> FileSlice | None:
        """Return whole batches from the one that holds `offset` to the last one under `below`."""
        start = self.position_of(offset)
        end = self.position_of(below)
        if end - start > max_bytes and end > start:
            end, below = self._boundary(start, start + max_bytes, at_least_one)
            self._bookmark(below, end)
        elif below >= self.end_offset and end > start:
            below = self.end_offset
            self._bookmark(below, end)
        if self.unchecked_size:
            self.check(start, max(start, end))
        return self.file.slice(start, end - start, below) if end > start else None

    def check(self, start: int, end: int) -> None:
        """Raise DamagedLogError if an earlier run's batches between two positions have changed.

        No CRC covers a batch's offset or epoch, so the batches on both sides are read too.
        """
        index, checked = self.index, self._checked
        first = position = index.before_position(index.before_position(start - 1) - 1)
        if first in checked:
            first, position = checked.start, checked.stop
        if position > end or position >= self.unchecked_size:
            return
        offset, epoch = self.base_offset, -1
        for position, header in scan(self.file, position, check=True):  # noqa: B020
            base_offset, end_offset = header.base_offset, header.end_offset
            if not offset <= base_offset < end_offset <= self.end_offset:
                raise damage(self.file, position, f"Its offset, {base_offset}, is out of order")
            if header.leader_epoch < epoch:
                raise damage(self.file, position, "Its leader epoch is out of order")
            if position > end:
                break
            offset, epoch = end_offset, header.leader_epoch
        else:
            position = self.file.size
        self._checked = range(first, position)
        if not first and position >= self.unchecked_size:
            self.unchecked_size = 0

    def position_of(self, offset: int) -> int:
        """Return where the first batch that reaches `offset` starts, or else the file's size."""
        if offset >= self.end_offset:
            return self.file.size
        if (known := self._bookmarks.get(offset)) is not None:
            return known
        for position, header in scan(self.file, self.index.before_offset(offset)):
            if header.base_offset + header.last_offset_delta >= offset:
                self._bookmark(offset, position)
                return position
        return self.file.size

    def snapshot(self, state: LogState) -> StateSnapshot:
        """Describe the segment as it is now. It must be the log's last."""
        offsets, times = self.index.encode()
        summary = SegmentSummary(
            self.file.size,
            self.end_offset,
            self.first_timestamp,
            self.index.max_timestamp,
            index_crc(offsets, times),
            state.encode(),
        )
        return StateSnapshot(summary, offsets, times)

    def summary(self) -> SegmentSummary | None:
        if unsaved := self.unsaved:
            return unsaved.summary
        try:
            return read_summary(self.file.path)
        except OSError as error:
            raise DiskError("read the summary of", self.file.path, error) from error

    def rewind(self, summary: SegmentSummary | None) -> None:
        """Forget all that `summary` does not cover, so that the rest can be taken in again."""
        self._bookmarks.clear()
        self._index = self._max_timestamp = None
        if summary is None:
            self.end_offset, self.first_timestamp = self.base_offset, -1
            self._index = SegmentIndex(self.base_offset)
            return
        self.end_offset, self.first_timestamp = summary.end_offset, summary.first_timestamp
        if summary.size < self.file.size:
            self._index = self._load_index(summary.size)

    def unload_index(self) -> None:
        """Free the index of a sealed segment."""
        self._bookmarks.clear()
        if self._index is not None:
            self._max_timestamp, self._index = self._index.max_timestamp, None

    def remove_summary(self) -> None:
        self.unsaved, self.summarised_size = None, 0
        for suffix in SUFFIXES:
            self.file.path.with_suffix(suffix).unlink(missing_ok=True)

    def remove(self) -> None:
        """Delete the files. The summary goes first, so that it never describes a successor."""
        self.remove_summary()
        self.file.close()
        self.file.path.unlink(missing_ok=True)

    def _boundary(self, start: int, limit: int, at_least_one: bool) -> tuple[int, int]:
        """Return the position and offset after the last batch between `start` and `limit`."""
        for position, header in scan(self.file, max(start, self.index.before_position(limit))):
            end = position + header.length + LENGTH_END
            if end > limit:
                if position == start and at_least_one:
                    return end, header.end_offset
                return position, header.base_offset
        return self.file.size, self.end_offset

    def _bookmark(self, offset: int, position: int) -> None:
        if len(self._bookmarks) >= _MAX_BOOKMARKS:
            self._bookmarks.clear()
        self._bookmarks[offset] = position

    def _load_index(self, size: int | None = None) -> SegmentIndex:
        """Return the index of the first `size` bytes, or of all."""
        size = self.file.size if size is None else size
        if not size:
            return SegmentIndex(self.base_offset)
        try:
            snapshot = self.unsaved or read_snapshot(self.file.path)
        except OSError as error:
            raise DiskError("read the indexes of", self.file.path, error) from error
        if snapshot and snapshot.summary.size == size:
            return SegmentIndex(self.base_offset, snapshot.offsets, snapshot.times)
        return self._rebuild_index(size)

    def _rebuild_index(self, size: int) -> SegmentIndex:
        index = SegmentIndex(self.base_offset)
        next_offset = self.base_offset
        try:
            for position, header in scan(self.file, 0):
                if not next_offset <= header.base_offset <= header.last_offset < self.end_offset:
                    raise damage(self.file, position, "Its offsets are out of order")
                index.add(header, header.last_offset, position, _DEFAULT_INTERVAL)
                next_offset = header.end_offset
                if position + header.size >= size:
                    break
        except CorruptBatchError as error:
            logger.error("%s. The file is left as it is", error)
        return index
