"""A segment's sparse indexes, held in memory in the format of Kafka's index files."""

import struct
from bisect import bisect_left

from kcli_storage.records.batch import BatchHeader

_OFFSET_ENTRY = struct.Struct(">ii")  # A batch's last offset, and its position.
_TIME_ENTRY = struct.Struct(">qi")  # The latest timestamp so far, and its batch's last offset.


class SegmentIndex:
    """Finds a position at or shortly before a wanted batch. Entries hold relative offsets."""

    def __init__(self, base_offset: int, offsets: bytes = b"", times: bytes = b"") -> None:
        self._base_offset = base_offset
        self._offsets = bytearray(offsets)
        self._times = bytearray(times)
        self._last_position = _last(self._offsets, _OFFSET_ENTRY, (0, 0))[1]
        self._last_timestamp, self._offset_of_max = _last(self._times, _TIME_ENTRY, (-1, 0))
        self.max_timestamp = self._last_timestamp
        self.size = max(len(offsets), len(times) + _TIME_ENTRY.size)

    def encode(self) -> tuple[bytes, bytes]:
        """Return the offset index, and the time index ending in the latest timestamp."""
        return bytes(self._offsets), bytes(self._times) + self._next_time_entry()

    def add(self, header: BatchHeader, last_offset: int, position: int, interval: int) -> None:
        """Take in a batch. It gets an entry if more than `interval` bytes have had none."""
        if header.max_timestamp > self.max_timestamp and header.record_count:
            self.max_timestamp = header.max_timestamp
            self._offset_of_max = last_offset - self._base_offset
        if position - self._last_position > interval:
            self._offsets += _OFFSET_ENTRY.pack(last_offset - self._base_offset, position)
            self._times += self._next_time_entry()
            self._last_position, self._last_timestamp = position, self.max_timestamp
            self.size = max(len(self._offsets), len(self._times) + _TIME_ENTRY.size)

    def before_offset(self, offset: int) -> int:
        """Return a position that is not past the batch that holds `offset`."""
        return self._position_before(0, offset - self._base_offset + 1)

    def before_position(self, position: int) -> int:
        """Return the position of a batch that starts at or before `position`."""
        return self._position_before(1, position + 1)

    def before_time(self, timestamp: int) -> int:
        """Return a position that is not past the first batch to reach `timestamp`."""
        earlier = _count_below(self._times, _TIME_ENTRY, 0, timestamp) * _TIME_ENTRY.size
        reached = self._offset_of_max
        if earlier < len(self._times):
            reached = _TIME_ENTRY.unpack_from(self._times, earlier)[1]
        # Had the time been reached by the offset entry before, it would have a time entry there.
        return self._position_before(0, reached)

    def max_timestamp_before(self, offset: int) -> int:
        """Return the latest timestamp below `offset`, as far as `before_offset(offset - 1)`."""
        count = _count_below(self._times, _TIME_ENTRY, 1, offset - self._base_offset)
        return _field(self._times, _TIME_ENTRY, count - 1, 0) if count else -1

    def _position_before(self, field: int, bound: int) -> int:
        count = _count_below(self._offsets, _OFFSET_ENTRY, field, bound)
        return _field(self._offsets, _OFFSET_ENTRY, count - 1, 1) if count else 0

    def _next_time_entry(self) -> bytes:
        if self.max_timestamp == self._last_timestamp:
            return b""
        return _TIME_ENTRY.pack(self.max_timestamp, self._offset_of_max)


def _field(table: bytearray, entry: struct.Struct, row: int, field: int) -> int:
    value: int = entry.unpack_from(table, row * entry.size)[field]
    return value


def _count_below(table: bytearray, entry: struct.Struct, field: int, bound: int) -> int:
    starts = range(0, len(table), entry.size)
    return bisect_left(starts, bound, key=lambda start: entry.unpack_from(table, start)[field])


def _last(table: bytearray, entry: struct.Struct, default: tuple[int, int]) -> tuple[int, ...]:
    return entry.unpack_from(table, len(table) - entry.size) if table else default
