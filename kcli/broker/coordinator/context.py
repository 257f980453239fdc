"""What the runtime gives a shard: writes, replies that wait for the commit, and timers."""

from collections.abc import Sequence
from functools import partial

from kcli.broker.coordinator.partition_writer import PartitionWriter
from kcli.broker.coordinator.timer import CoordinatorTimer
from kcli.common.clock import Clock, Timer
from kcli.common.pending import Pending
from kcli.protocol.errors import ErrorCode
from kcli_storage.records.batch import TRANSACTIONAL, restamp
from kcli_storage.records.codec import Record, encode_batch

CoordinatorRecord = tuple[bytes, bytes | None]  # A key and a value. With none, it is a tombstone.

TOO_LARGE = (ErrorCode.MESSAGE_TOO_LARGE, ErrorCode.RECORD_LIST_TOO_LARGE)

# A client must hear of the coordinator's trouble, not of a partition that it never asked about.
_CLIENT_ERRORS = {
    ErrorCode.UNKNOWN_TOPIC_OR_PARTITION: ErrorCode.COORDINATOR_NOT_AVAILABLE,
    ErrorCode.NOT_ENOUGH_REPLICAS: ErrorCode.COORDINATOR_NOT_AVAILABLE,
    ErrorCode.NOT_ENOUGH_REPLICAS_AFTER_APPEND: ErrorCode.COORDINATOR_NOT_AVAILABLE,
    ErrorCode.REQUEST_TIMED_OUT: ErrorCode.COORDINATOR_NOT_AVAILABLE,
    ErrorCode.NOT_LEADER_OR_FOLLOWER: ErrorCode.NOT_COORDINATOR,
    ErrorCode.KAFKA_STORAGE_ERROR: ErrorCode.NOT_COORDINATOR,
    ErrorCode.MESSAGE_TOO_LARGE: ErrorCode.UNKNOWN_SERVER_ERROR,
    ErrorCode.RECORD_LIST_TOO_LARGE: ErrorCode.UNKNOWN_SERVER_ERROR,
}


def client_error(error: ErrorCode) -> ErrorCode:
    return _CLIENT_ERRORS.get(error, error)


class CoordinatorContext:
    """A shard appends a record, and then changes its state to match.

    Whoever could see that change, or its absence, gets an answer only once it is `committed`.
    """

    def __init__(self, writer: PartitionWriter, clock: Clock, commit_timeout_ms: int) -> None:
        self.writer, self.clock = writer, clock
        self.timer = CoordinatorTimer(clock)
        self.is_closed = False
        self._commit_timeout_ms = commit_timeout_ms
        self._deferred: dict[Pending[ErrorCode], Timer] = {}

    def append(
        self, records: Sequence[CoordinatorRecord], producer: tuple[int, int] | None = None
    ) -> ErrorCode:
        """Append one batch, so that all of `records` survive or none does.

        With a producer's id and epoch, the batch is part of its transaction.
        """
        if not records:
            return ErrorCode.NONE
        wall_ms = self.clock.wall_ms()
        stamped = [Record(0, wall_ms, key, value) for key, value in records]
        if producer is None:
            return self.writer.append(encode_batch(stamped))
        sequence = self.writer.next_sequence(*producer)
        batch = encode_batch(
            stamped, producer_id=producer[0], producer_epoch=producer[1], base_sequence=sequence
        )
        return self.writer.append(restamp(batch, attributes=TRANSACTIONAL, max_timestamp=wall_ms))

    def committed(self, error: ErrorCode = ErrorCode.NONE) -> Pending[ErrorCode]:
        """Wait until all that was appended is replicated, and give the code for the client.

        An event that has failed passes its `error`, and does not wait.
        """
        if error or self.is_closed:
            return Pending.of(client_error(error or ErrorCode.NOT_COORDINATOR))
        reply: Pending[ErrorCode] = Pending()
        self.writer.when_committed(lambda outcome: reply.resolve(client_error(outcome)))
        if not reply.done:
            give_up = partial(reply.resolve, ErrorCode.COORDINATOR_NOT_AVAILABLE)
            self._deferred[reply] = self.clock.call_later(self._commit_timeout_ms, give_up)
            reply.then(lambda _: self._deferred.pop(reply).cancel())
        return reply

    def close(self) -> None:
        self.is_closed = True
        self.timer.cancel_all()
        for reply in list(self._deferred):
            reply.resolve(ErrorCode.NOT_COORDINATOR)
