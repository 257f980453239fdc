"""A voter's state as it must be on disk, and what of it is not there yet.

A snapshot takes the place of the log's start, as in KRaft (KIP-630).
"""

from kcli.protocol.internal.control import RaftEntry, Snapshot
from kcli.protocol.schema import Int32, Int64, Struct, wire

NOBODY = -1


class Write(Struct):
    """One atomic change to a voter's disk. A write with a snapshot replaces all before it."""

    term: Int32
    voted_for: Int32
    snapshot: Snapshot | None = None
    first_index: Int64  # The entries replace the log from here on.
    entries: list[RaftEntry] = wire()


class RaftLog:
    """The term, the vote, a snapshot and the entries after it. The first index is 1."""

    def __init__(self, writes: list[Write]) -> None:
        self.term, self.voted_for = 0, NOBODY
        self.snapshot = Snapshot()
        self._entries: list[RaftEntry] = []
        for write in writes:
            self.term, self.voted_for = write.term, write.voted_for
            self.snapshot = write.snapshot or self.snapshot
            self._entries[write.first_index - self.snapshot.index - 1 :] = write.entries
        self.saved_index = self.last_index
        self._written_index = self.last_index  # Handed to the disk, if not yet synced.
        self._written = (self.term, self.voted_for, self.snapshot.index)

    @property
    def last_index(self) -> int:
        return self.snapshot.index + len(self._entries)

    @property
    def last_term(self) -> int:
        return self._entries[-1].term if self._entries else self.snapshot.term

    def term_at(self, index: int) -> int | None:
        if index == self.snapshot.index:
            return self.snapshot.term
        in_log = self.snapshot.index < index <= self.last_index
        return self._entries[index - self.snapshot.index - 1].term if in_log else None

    def between(self, after: int, last: int) -> list[RaftEntry]:
        assert after >= self.snapshot.index
        return self._entries[after - self.snapshot.index : last - self.snapshot.index]

    def put(self, index: int, entry: RaftEntry) -> None:
        """Make `entry` the last one, at `index`."""
        self._entries[index - self.snapshot.index - 1 :] = [entry]
        self._written_index = min(self._written_index, index - 1)
        self.saved_index = min(self.saved_index, index - 1)

    def install(self, snapshot: Snapshot) -> None:
        """Replace the log up to the snapshot, and all of it if the two disagree."""
        if self.term_at(snapshot.index) == snapshot.term:
            self._entries = self.between(snapshot.index, self.last_index)
        else:
            self._entries = []
            self.saved_index = self._written_index = 0
        self.snapshot = snapshot

    def take_write(self) -> Write | None:
        """Return what the disk lacks. Call `saved` when it is synced, before taking the next."""
        state = (self.term, self.voted_for, self.snapshot.index)
        if state == self._written and self._written_index == self.last_index:
            return None
        new_snapshot = self.snapshot.index != self._written[2]
        after = self.snapshot.index if new_snapshot else self._written_index
        self._written, self._written_index = state, self.last_index
        return Write(
            term=self.term,
            voted_for=self.voted_for,
            snapshot=self.snapshot if new_snapshot else None,
            first_index=after + 1,
            entries=self.between(after, self.last_index),
        )

    def saved(self) -> None:
        self.saved_index = self._written_index
