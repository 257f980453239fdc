"""Reads ranges of partitions forwards or backwards, a batch at a time."""

from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

from kcli.client.network.brokers import Brokers
from kcli.client.network.fetch import fetch_now
from kcli.client.records.reported import unreadable
from kcli.client.records.unpacking import split_fetched
from kcli.common.topic_partition import TopicPartition
from kcli.protocol.errors import KafkaError
from kcli_storage.errors import StorageError
from kcli_storage.records.batch import BatchHeader

_RESPONSE_BYTES = 8 << 20
_LEAST_BYTES, _MOST_BYTES = 4 << 10, 1 << 20
# Of what is fetched from many cursors at once, only this much is kept.
_HELD_BYTES = 64 << 20


class RawBatch(NamedTuple):
    header: BatchHeader
    data: memoryview


class PartitionCursor:
    """The offsets from `low` up to `high` of one partition, which are still to be read.

    `batches` are those fetched and not yet read, with the next one last. They can be dropped.
    """

    def __init__(self, partition: TopicPartition, low: int, high: int, *, backwards: bool) -> None:
        self.partition, self.low, self.high, self.backwards = partition, low, high, backwards
        self.batches: list[RawBatch] = []
        self.next_timestamp = 0
        self._batch_range = (0, 0)
        # A log can only be fetched forwards. So going back guesses how many offsets fit a fetch.
        self._span = 1

    @property
    def left(self) -> int:
        return max(0, self.high - self.low)

    @property
    def position(self) -> int:
        return self.high if self.backwards else self.low

    @property
    def fetch_offset(self) -> int:
        return max(self.low, self.high - self._span) if self.backwards else self.low

    def pass_over(self, first: int, end: int) -> None:
        """Count the offsets from `first` up to `end` as read, with all that come before them."""
        if self.backwards:
            self.high = max(self.low, min(self.high, first))
        else:
            self.low = min(self.high, max(self.low, end))

    def next_batch(self) -> RawBatch:
        batch = self.batches.pop()
        self._batch_range = batch.header.base_offset, batch.header.end_offset
        self._look_ahead()
        return batch

    def finish_batch(self) -> None:
        self.pass_over(*self._batch_range)

    def receive(self, data: memoryview) -> None:
        """Take what was fetched from `fetch_offset`. With no batches after it, fetch again."""
        start = self.fetch_offset
        try:
            fetched = [RawBatch(*pair) for pair in split_fetched(data)]
        except StorageError as error:
            raise unreadable(self.partition, error) from None
        reached = fetched[-1].header.end_offset if fetched else self.high
        if self.backwards and reached < self.high:
            self._span = max(1, min(reached - start, self.high - reached))
            return
        wanted = [batch for batch in fetched if batch.header.base_offset < self.high]
        if not wanted:  # Compaction has left nothing there.
            self.pass_over(start, self.high)
            self._span *= 4
        elif self.backwards:
            offsets = self.high - min(start, wanted[0].header.base_offset)
            has_room = sum(len(batch.data) for batch in wanted) < _MOST_BYTES // 8
            self._span = offsets * 4 if has_room else offsets
        self.batches = wanted if self.backwards else wanted[::-1]
        self._look_ahead()

    def _look_ahead(self) -> None:
        if self.batches:
            header = self.batches[-1].header
            is_last = self.backwards or header.log_append_time
            self.next_timestamp = header.max_timestamp if is_last else header.first_timestamp


def fill(brokers: Brokers, cursors: Sequence[PartitionCursor]) -> None:
    """Learn the `next_timestamp` of each of one topic's cursors that has anything left."""
    waiting = [cursor for cursor in cursors if cursor.left]
    limit = _MOST_BYTES if len(waiting) == 1 else _LEAST_BYTES
    held = 0

    def attempt() -> None:
        nonlocal waiting, held, limit
        while waiting:
            leader = brokers.leader(waiting[0].partition)
            alike = (cursor for cursor in waiting if brokers.leader(cursor.partition) == leader)
            led = list(islice(alike, _RESPONSE_BYTES // limit))
            answers = _fetch(brokers, leader, led, limit)
            # A batch over the limit is left out, but a response's first is always whole.
            served = [cursor for cursor in led if _has_batch(answers[cursor])] or led
            if len(served) < len(led):
                limit = min(limit * 4, _MOST_BYTES)
            for cursor in served:
                cursor.receive(answers[cursor])
            done = {cursor for cursor in served if cursor.batches or not cursor.left}
            waiting = [cursor for cursor in waiting if cursor not in done]
            held += sum(len(answer) for answer in answers.values())
            if held > _HELD_BYTES and len(cursors) > 1:
                for cursor in done:
                    cursor.batches = []

    brokers.retry(attempt)


def _has_batch(data: memoryview) -> bool:
    return len(data) >= 12 and len(data) >= 12 + int.from_bytes(data[8:12])


def _fetch(
    brokers: Brokers, leader: int, cursors: list[PartitionCursor], limit: int
) -> dict[PartitionCursor, memoryview]:
    offsets = {cursor.partition: cursor.fetch_offset for cursor in cursors}
    answers = fetch_now(
        brokers, leader, offsets, partition_max_bytes=limit, max_bytes=_RESPONSE_BYTES
    )
    for partition, answer in answers.items():
        if answer.error_code:
            brokers.forget_topic(partition.topic)
            raise KafkaError(answer.error_code, f"Cannot fetch from {partition}")
    records = {partition: answer.records for partition, answer in answers.items()}
    return {cursor: memoryview(records.get(cursor.partition) or b"") for cursor in cursors}
