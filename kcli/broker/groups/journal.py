"""What a coordinator needs of a partition of `__consumer_offsets` that this broker leads."""

from collections.abc import Callable, Iterator
from typing import Protocol

from kcli.protocol.errors import ErrorCode
from kcli_storage.records.batch import BatchHeader


class Journal(Protocol):
    def batches(self) -> Iterator[tuple[BatchHeader, bytes]]:
        """The whole log, also what is not yet replicated. The caller may pause between batches."""

    def append(self, batch: bytes) -> ErrorCode:
        """Append locally at once, or fail and change nothing."""

    def next_sequence(self, producer_id: int, producer_epoch: int) -> int:
        """The sequence that the log expects of a batch written on a producer's behalf."""

    def when_committed(self, done: Callable[[ErrorCode], None]) -> None:
        """Call `done` once all that is now in the log is replicated, or cannot be.

        If that already holds, it is called before this returns.
        """
