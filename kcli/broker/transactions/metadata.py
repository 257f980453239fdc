"""What a coordinator knows of one transactional id."""

from enum import IntEnum
from typing import NamedTuple

from kcli.common.topic_partition import TopicPartition


class TxnState(IntEnum):
    """The numbers are Kafka's, and are on disk."""

    EMPTY = 0
    ONGOING = 1
    PREPARE_COMMIT = 2
    PREPARE_ABORT = 3
    COMPLETE_COMMIT = 4
    COMPLETE_ABORT = 5

    @property
    def label(self) -> str:
        return self.name.title().replace("_", "")

    @property
    def is_ending(self) -> bool:
        """Whether the outcome is decided, and some partitions may not have heard of it."""
        return self in (TxnState.PREPARE_COMMIT, TxnState.PREPARE_ABORT)


class ProducerIdAndEpoch(NamedTuple):
    id: int
    epoch: int


NO_PRODUCER = ProducerIdAndEpoch(-1, -1)


class TransactionMetadata(NamedTuple):
    """Times are since the epoch, as they must outlive the coordinator."""

    producer: ProducerIdAndEpoch
    timeout_ms: int
    updated_ms: int
    state: TxnState = TxnState.EMPTY
    partitions: tuple[TopicPartition, ...] = ()
    started_ms: int = -1
    # Who the producer was before its last bump, for as long as it may not have heard of that.
    before_bump: ProducerIdAndEpoch = NO_PRODUCER
    # The id that takes over once the markers are written, if they use up the last epoch.
    next_producer_id: int = -1
    # 2 if the markers carry a later epoch than the records that they end.
    version: int = 0

    @property
    def successor(self) -> ProducerIdAndEpoch:
        """Who may begin the next transaction."""
        return (
            self.producer
            if self.next_producer_id < 0
            else ProducerIdAndEpoch(self.next_producer_id, 0)
        )
