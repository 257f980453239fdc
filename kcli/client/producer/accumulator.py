"""The records that a producer holds. The caller's threads and the sender meet here."""

import threading
import time
from collections.abc import Callable

from kcli.client.errors import DeadlineError
from kcli.client.producer.batches import RecordRun
from kcli.client.producer.deliveries import DeliveryOutcome, Unheard
from kcli.client.producer.partitioner import StickyPartitioner, partition_for, partitions_for
from kcli.client.producer.queues import Budget, PartitionQueue, ProducerIdentity
from kcli.client.producer.settings import ProducerSettings
from kcli.common.errors import KcliError
from kcli.common.topic_partition import TopicPartition
from kcli_storage.records.batch import HEADER_BYTES
from kcli_storage.records.codec import Headers


class RecordAccumulator:
    """Hold `changed` to use any of it, or any of its queues. It is notified as batches end."""

    def __init__(self, settings: ProducerSettings, wake_sender: Callable[[], None]) -> None:
        self.lock = threading.Lock()  # The lock of `changed`, which is quicker to take directly.
        self.changed = threading.Condition(self.lock)
        self.topics: dict[str, StickyPartitioner] = {}
        # The queues that may hold something, so that idle partitions cost the sender nothing.
        self.active: dict[TopicPartition, PartitionQueue] = {}
        # Why no more records are taken.
        self.closed: KcliError | None = None
        self.hurried_at = -1.0
        self._settings, self._wake_sender = settings, wake_sender
        self._queues: dict[tuple[str, int], PartitionQueue] = {}
        self.budget = Budget()
        if settings.transactional_id is None:
            self.budget.unheard = Unheard()

    def learn(self, topic: str, partition_count: int) -> None:
        if topic not in self.topics or len(self.topics[topic].leaders) < partition_count:
            self.topics[topic] = StickyPartitioner(partition_count, self._settings.batch_bytes)

    def make_room(self, size: int) -> None:
        """Wait until `size` more bytes fit, or the buffer is empty. Raises DeadlineError."""
        if self.budget.used + size > self._settings.buffer_bytes:
            self._hurry()
            self._wait_for_room(size)
        if self.closed is not None:
            raise self.closed

    def add(
        self,
        topic: str,
        partition: int | None,
        record: tuple[int, bytes | None, bytes | None, Headers],
        size: int,
        outcome: DeliveryOutcome,
    ) -> None:
        """Add one record, given as its timestamp, key, value and headers."""
        timestamp, key, value, headers = record
        if partition is None:
            sticky = self.topics[topic]
            if key is None or self._settings.ignore_keys:
                partition = sticky.current()
                sticky.spend(size)
            else:
                partition = partition_for(key, len(sticky.leaders))
        queue = self._queue(topic, partition)
        batch = queue.batch_with_room(size, timestamp, time.monotonic())
        self.budget.used += batch.add(timestamp, key, value, headers, outcome)
        if batch.count == 1:
            self._wake_sender()

    def add_run(
        self,
        topic: str,
        partition: int | None,
        run: RecordRun,
        timestamp: int,
        outcome: DeliveryOutcome,
    ) -> None:
        sticky = self.topics[topic]
        if partition is not None or len(sticky.leaders) == 1:
            self._fill(self._queue(topic, partition or 0), run, timestamp, outcome)
        elif run.keys is None or self._settings.ignore_keys:
            start = 0
            while start < len(run.values):
                queue = self._queue(topic, sticky.current())
                piece = run.piece(start, sticky.room - HEADER_BYTES)
                self._fill(queue, piece, timestamp, outcome)
                start += len(piece.values)
                sticky.spend(piece.size if start == len(run.values) else sticky.room)
        else:
            by_partition: list[list[int]] = [[] for _ in sticky.leaders]
            for index, home in enumerate(partitions_for(run.keys, len(by_partition))):
                by_partition[home].append(index)
            for home, indexes in enumerate(by_partition):
                if indexes:
                    part = RecordRun(
                        [run.keys[i] for i in indexes], [run.values[i] for i in indexes]
                    )
                    self._fill(self._queue(topic, home), part, timestamp, outcome)
        self._wake_sender()

    def refuse(self, outcome: DeliveryOutcome, error: KcliError, count: int = 1) -> None:
        """Fail records that never entered a batch."""
        self.budget.note_failure(count, error)
        outcome._fail(count, error, self.budget.unheard)
        self.changed.notify_all()

    def flush(self, timeout_s: float | None) -> bool:
        """Send what is held now without lingering. False if it is not all done in time."""
        self._hurry()
        now = self.hurried_at
        queues = list(self.active.values())
        return self.changed.wait_for(
            lambda: all(not q.batches or q.batches[0].created_at > now for q in queues), timeout_s
        )

    def abort(self, error: KcliError) -> None:
        """Fail every record that is held, and take no more."""
        self.closed = self.closed or error
        self.fail_all(error)

    def fail_all(self, error: KcliError) -> None:
        for queue in self.active.values():
            queue.abort(error)
        self.changed.notify_all()

    def is_quiet(self) -> bool:
        """Whether every request has had its answer, even one whose records have failed."""
        return not any(queue.in_flight for queue in self._queues.values())

    def has_gap(self) -> bool:
        return any(queue.has_gap for queue in self._queues.values())

    def adopt(self, identity: ProducerIdentity) -> None:
        for queue in self._queues.values():
            queue.adopt(identity)

    def _wait_for_room(self, size: int) -> None:
        settings, budget, limit = self._settings, self.budget, self._settings.buffer_bytes
        since = time.monotonic()
        while not self.changed.wait_for(
            lambda: not budget.used or budget.used + size <= limit,
            min(settings.max_block_ms / 1000, threading.TIMEOUT_MAX),
        ):
            retry_error = next(
                filter(None, (queue.retry_error for queue in self.active.values())), None
            )
            cause = retry_error or settings.throttling.as_cause(since)
            if retry_error or not (cause and settings.block_outwaits_quotas):
                raise DeadlineError(
                    f"The producer's buffer.memory ({limit}) stayed full for max.block.ms "
                    f"({settings.max_block_ms}). {cause or 'The brokers are not answering.'}",
                    hint=cause.hint if cause else None,
                ) from cause
            since = time.monotonic()

    def _hurry(self) -> None:
        self.hurried_at = time.monotonic()
        self._wake_sender()

    def _queue(self, topic: str, partition: int) -> PartitionQueue:
        if (queue := self._queues.get((topic, partition))) is None:
            queue = PartitionQueue(TopicPartition(topic, partition), self._settings, self.budget)
            self._queues[topic, partition] = queue
        self.active[queue.partition] = queue
        return queue

    def _fill(
        self, queue: PartitionQueue, run: RecordRun, timestamp: int, outcome: DeliveryOutcome
    ) -> None:
        start = 0
        while start < len(run.values):
            piece = run.piece(start, queue.batch_bytes - HEADER_BYTES)
            batch = queue.batch_with_room(piece.size, timestamp, time.monotonic())
            self.budget.used += batch.add_run(timestamp, piece, outcome)
            start += len(piece.values)
