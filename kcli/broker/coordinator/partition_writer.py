"""A partition of an internal topic, as the coordinator that owns it sees it."""

from collections.abc import Callable, Iterator

from kcli.broker.refusals import refusal_for
from kcli.broker.replication.partition import Partition
from kcli.protocol.errors import ErrorCode, KafkaError
from kcli_storage.errors import StorageError
from kcli_storage.records.batch import BatchHeader


class PartitionJournal:
    def __init__(self, partition: Partition) -> None:
        self._partition = partition
        self.leader_epoch = partition.state.leader_epoch

    def batches(self) -> Iterator[tuple[BatchHeader, bytes]]:
        return self._partition.log.batches(self._partition.log.start_offset)

    def append(self, batch: bytes) -> ErrorCode:
        try:
            self._partition.append(batch, needs_min_isr=True)
        except (KafkaError, StorageError) as error:
            return refusal_for(error).code
        return ErrorCode.NONE

    def next_sequence(self, producer_id: int, producer_epoch: int) -> int:
        known = self._partition.log.producer(producer_id)
        if known is None or known.producer_epoch != producer_epoch:
            return 0
        return (known.last_sequence + 1) % 2**31

    def when_committed(self, done: Callable[[ErrorCode], None]) -> None:
        settled = self._partition.settled(self._partition.log.end_offset, replicated=True)
        if settled is None:
            done(ErrorCode.NONE)
        else:
            settled.then(done)
