"""Where each leader epoch begins in a log."""

import struct
from bisect import bisect_right
from operator import itemgetter

_ENTRY = struct.Struct(">iq")


class Epochs:
    """Pairs of epoch and first offset, both rising."""

    def __init__(self, encoded: bytes = b"") -> None:
        self._entries: list[tuple[int, int]] = list(_ENTRY.iter_unpack(encoded))
        self.latest = self._entries[-1][0] if self._entries else -1

    def encode(self) -> bytes:
        return b"".join(_ENTRY.pack(*entry) for entry in self._entries)

    def begin(self, epoch: int, offset: int) -> None:
        """Record the first batch of an epoch that is later than `latest`."""
        self._entries.append((epoch, offset))
        self.latest = epoch

    def first_offsets(self) -> set[int]:
        return {offset for _, offset in self._entries}

    def at(self, offset: int) -> int:
        """Return the epoch in which `offset` was written, or -1."""
        later = bisect_right(self._entries, offset, key=itemgetter(1))
        return self._entries[later - 1][0] if later else -1

    def end_of(self, epoch: int, log_end: int) -> tuple[int, int]:
        """Return the latest epoch up to `epoch`, and the offset at which a later one begins."""
        if epoch == self.latest:  # As nearly every fetch asks.
            return epoch, log_end
        later = bisect_right(self._entries, epoch, key=itemgetter(0))
        found = self._entries[later - 1][0] if later else epoch
        return found, self._entries[later][1] if later < len(self._entries) else log_end
