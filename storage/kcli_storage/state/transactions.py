"""A log's transactions (KIP-98): the open, the aborted, and those not yet replicated."""

import struct
from bisect import bisect_left

from kcli_storage.errors import TransactionOpenError
from kcli_storage.records.batch import TRANSACTIONAL, BatchHeader

_MAX_ENDING = 256
_PAIR = struct.Struct(">qq")
# The marker's offset, the producer id, the first offset, and the stable offset after the marker.
_ABORTED = struct.Struct(">qqqq")


class TransactionIndex:
    """`open` has the first offset of each producer's open transaction, in rising order."""

    def __init__(self, opened: bytes = b"", ending: bytes = b"", aborted: bytes = b"") -> None:
        self.open: dict[int, int] = dict(_PAIR.iter_unpack(opened))
        # First offset and marker offset, both rising, of those that ended above the last high
        # watermark given. One that lies inside a later one is left out.
        self._ending: list[tuple[int, int]] = list(_PAIR.iter_unpack(ending))
        self._aborted = bytearray(aborted)

    def encode(self) -> tuple[bytes, bytes, bytes]:
        return (
            b"".join(_PAIR.pack(*pair) for pair in self.open.items()),
            b"".join(_PAIR.pack(*pair) for pair in self._ending),
            bytes(self._aborted),
        )

    def check(self, header: BatchHeader) -> None:
        if header.producer_id in self.open and not header.attributes & TRANSACTIONAL:
            raise TransactionOpenError(
                f"Producer {header.producer_id} has had a transaction open since offset "
                f"{self.open[header.producer_id]}, and the batch is not transactional"
            )

    def end(self, producer_id: int, marker_offset: int, committed: bool) -> None:
        """Take in a marker. One for a transaction that wrote nothing here changes nothing."""
        first = self.open.pop(producer_id, None)
        if first is None:
            return
        ending = self._ending
        while ending and ending[-1][0] > first:
            ending.pop()
        ending.append((first, marker_offset))
        if len(ending) > _MAX_ENDING:  # Joining two can only hold the stable offset back.
            ending[:2] = [(ending[0][0], ending[1][1])]
        if not committed:
            stable = next(iter(self.open.values()), marker_offset + 1)
            self._aborted += _ABORTED.pack(marker_offset, producer_id, first, stable)

    def stable_offset(self, high_watermark: int) -> int:
        ending = self._ending
        while ending and ending[0][1] < high_watermark:
            del ending[0]
        stable = min(high_watermark, ending[0][0]) if ending else high_watermark
        return min(stable, next(iter(self.open.values()))) if self.open else stable

    def aborted(self, first_offset: int, end_offset: int) -> list[tuple[int, int]]:
        """Return the producer id and first offset of each aborted transaction that overlaps."""
        found = []
        for start in range(self._position_of(first_offset), len(self._aborted), _ABORTED.size):
            _, producer_id, first, stable = _ABORTED.unpack_from(self._aborted, start)
            if first < end_offset:
                found.append((producer_id, first))
            if stable >= end_offset:
                break
        return found

    def forget_aborted(self, below: int) -> None:
        """Forget the aborted transactions whose markers are under `below`."""
        del self._aborted[: self._position_of(below)]

    def _position_of(self, marker_offset: int) -> int:
        table = self._aborted
        starts = range(0, len(table), _ABORTED.size)
        place = bisect_left(
            starts, marker_offset, key=lambda at: _ABORTED.unpack_from(table, at)[0]
        )
        return place * _ABORTED.size
