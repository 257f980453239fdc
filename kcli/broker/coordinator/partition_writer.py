"""All that a coordinator needs of a partition that this broker leads."""

from collections.abc import Callable, Iterator

from kcli.broker.refusals import refusal_for
from kcli.broker.replication.partition import Partition
from kcli.protocol.errors import ErrorCode, KafkaError
from kcli_storage.errors import StorageError
from kcli_storage.records.batch import BatchHeader


class PartitionWriter:
    """A partition in one leader epoch. Coordinators have no other way to a log."""

    def __init__(self, partition: Partition) -> None:
        self._partition = partition
        self.leader_epoch = partition.state.leader_epoch

    def batches(self) -> Iterator[tuple[BatchHeader, bytes]]:
        """The whole log, also what is not yet replicated. The caller may pause between batches."""
        return self._partition.log.batches(self._partition.log.start_offset)

    def append(self, batch: bytes) -> ErrorCode:
        """Append locally at once, or fail and change nothing."""
        try:
            self._partition.append(batch, needs_min_isr=True)
        except (KafkaError, StorageError) as error:
            return refusal_for(error).code
        return ErrorCode.NONE

    def next_sequence(self, producer_id: int, producer_epoch: int) -> int:
        """The sequence that the log expects of a batch written on a producer's behalf."""
        known = self._partition.log.producer(producer_id)
        if known is None or known.producer_epoch != producer_epoch:
            return 0
        return (known.last_sequence + 1) % 2**31

    def when_committed(self, done: Callable[[ErrorCode], None]) -> None:
        """Call `done` once all that is now in the log is replicated, or cannot be.

        If that already holds, it is called before this returns.
        """
        settled = self._partition.settled(self._partition.log.end_offset, replicated=True)
        if settled is None:
            done(ErrorCode.NONE)
        else:
            settled.then(done)
