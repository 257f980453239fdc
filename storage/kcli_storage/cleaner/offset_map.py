"""Where each key was last written, in a fixed amount of memory."""

import mmap
from collections.abc import Iterable

from kcli_storage.records.codec import Record

MAX_SLOTS = 3 * 2**20  # Of 16 bytes each.

_LOAD = 0.7
_OFFSET_MASK = 2**32 - 1


class OffsetMap:
    """An open-addressed table of the keys' 128-bit murmur3 hashes.

    A slot has 96 bits of a hash and 32 of an offset; the other bits choose the slot. A dict
    would take seven times the memory, and stall the thread each time it grew.
    """

    def __init__(self, first_offset: int, end_offset: int, max_slots: int = MAX_SLOTS) -> None:
        import mmh3

        self._hash = mmh3.mmh3_x64_128_utupledigest
        self._slots = min(max_slots, 2 * (end_offset - first_offset) + 2)
        self._room = int(self._slots * _LOAD)
        self._before = first_offset - 1  # A slot of zeros is free.
        # Unlike an array, a map costs nothing until it is used, and goes back to the system.
        self._words = memoryview(mmap.mmap(-1, 16 * self._slots, mmap.MAP_PRIVATE)).cast("Q")

    def put(self, records: Iterable[Record]) -> int | None:
        """Note records in the log's order. Returns the offset of the first with no room, if any."""
        words = self._words
        for offset, _, key, _, _ in records:
            if key is None or offset <= self._before:
                continue
            place, high, low = self._find(key)
            if offset - self._before > _OFFSET_MASK:
                return offset
            if not words[place + 1]:
                if not self._room:
                    return offset
                self._room -= 1
                words[place] = high
            words[place + 1] = low | offset - self._before
        return None

    def latest(self, key: bytes) -> int:
        """Return the key's last offset, or -1."""
        word = self._words[self._find(key)[0] + 1]
        return self._before + (word & _OFFSET_MASK) if word else -1

    def _find(self, key: bytes) -> tuple[int, int, int]:
        """Return the place of the key's slot, or of a free one, and the two parts of its hash."""
        words, slots = self._words, self._slots
        high, low = self._hash(key)
        place = low % slots * 2
        low &= ~_OFFSET_MASK
        while (word := words[place + 1]) and (words[place] != high or word & ~_OFFSET_MASK != low):
            place = (place or 2 * slots) - 2
        return place, high, low
