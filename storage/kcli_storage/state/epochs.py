"""Where each leader epoch begins in a log (KIP-101)."""

import struct
from bisect import bisect_left, bisect_right
from collections.abc import Container
from itertools import pairwise
from operator import itemgetter

_ENTRY = struct.Struct(">iq")
# Compaction keeps these many, records or none, for a replica that comes back with a shorter log.
RECENT = 32


class LeaderEpochCache:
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

    def first_offsets(self, *, only_recent: bool) -> set[int]:
        return {offset for _, offset in self._entries[-RECENT if only_recent else 0 :]}

    def forget_before(self, offset: int) -> None:
        """Drop the epochs that ended under `offset`, which is the log's start."""
        del self._entries[: max(0, bisect_left(self._entries, offset, key=itemgetter(1)) - 1)]

    def forget_empty(self, below: int, left: Container[int]) -> None:
        """Drop the epochs that ended by `below`, unless they have a batch `left`."""
        pairs = pairwise(self._entries)
        kept = [entry for entry, (_, end) in pairs if end > below or entry[0] in left]
        self._entries[:-1] = kept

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
