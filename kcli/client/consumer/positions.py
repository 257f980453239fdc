"""The partitions that a consumer reads and how each gets its position: Java's SubscriptionState."""

import math
import time
from collections.abc import Collection, Iterable, Mapping

from kcli.client.consumer.commit_requests import fetch_commits
from kcli.client.consumer.cursor import FetchCursor
from kcli.client.consumer.offset_fetcher import look_up, look_up_all, reset_cursor
from kcli.client.consumer.settings import ConsumerSettings
from kcli.client.errors import NetworkError, is_retriable
from kcli.client.network.brokers import Brokers
from kcli.client.network.list_offsets import LATEST
from kcli.client.network.retry import Backoff, RetryWarning
from kcli.client.network.routing import no_such_partition, partition_count
from kcli.client.records.epochs import UNKNOWN, OffsetsWithEpochs, epoch_in
from kcli.common.errors import KcliError
from kcli.common.topic_partition import TopicPartition, by_topic


class Positions:
    def __init__(self, settings: ConsumerSettings, brokers: Brokers) -> None:
        self.cursors: dict[TopicPartition, FetchCursor] = {}
        self.paused: set[TopicPartition] = set()
        self._settings, self._brokers = settings, brokers
        # Where we were before a rebalance. A group that never commits would otherwise start over.
        self._left_at: dict[TopicPartition, FetchCursor] = {}
        self._retry_at = 0.0
        self._backoff, self._retry_warning = Backoff(settings), RetryWarning()

    def known(self) -> dict[TopicPartition, int]:
        offsets = {p: c.position for p, c in self.cursors.items() if c.position is not None}
        return self.with_epochs(offsets) if self._settings.group_id else offsets

    def with_epochs(self, offsets: Mapping[TopicPartition, int]) -> OffsetsWithEpochs:
        """Add to offsets the epochs that we have seen."""
        result = OffsetsWithEpochs()
        for partition, offset in offsets.items():
            cursor = self.cursors.get(partition)
            result.put(partition, offset, cursor.epochs.before(offset) if cursor else UNKNOWN)
        return result

    def assign(self, partitions: Iterable[TopicPartition]) -> None:
        """Read just these partitions. One that is being read keeps its place."""
        cursors = {p: self.cursors.get(p) or FetchCursor(p) for p in partitions}
        self._left_at = {p: left for p, left in self._left_at.items() if p in cursors}
        self.cursors.clear()  # The fetcher holds the same dictionary.
        self.cursors.update(cursors)
        self.paused.intersection_update(cursors)

    def revoke(self, partitions: Collection[TopicPartition], *, remember: bool) -> None:
        for partition in partitions:
            cursor = self.cursors.pop(partition)
            if remember and cursor.position is not None:
                self._left_at[partition] = cursor.afresh()
        self.paused.difference_update(partitions)

    def cursor(self, partition: TopicPartition) -> FetchCursor:
        if partition not in self.cursors:
            raise KcliError(f"Partition {TopicPartition(*partition)} is not assigned to us.")
        return self.cursors[partition]

    def initialize_when_due(self) -> float:
        """Place what can be placed. Return when to try again for the rest, if any is left."""
        if all(cursor.position is not None for cursor in self.cursors.values()):
            return math.inf
        if time.monotonic() >= self._retry_at:
            try:
                self.initialize(list(self.cursors))
            except KcliError as error:
                if not is_retriable(error):
                    raise
                self._retry_warning.note(error)
                self._retry_at = time.monotonic() + self._backoff.next_s()
            else:
                self._backoff.reset()
                self._retry_warning.clear()
                return math.inf
        return self._retry_at

    def initialize(self, partitions: list[TopicPartition]) -> None:
        """Make one attempt to give each partition a position. Raises if one is left without."""
        cursors = self.cursors
        fresh = [p for p in partitions if cursors[p].position is None and cursors[p].lookup is None]
        commits: dict[TopicPartition, int] = {}
        if fresh and (group := self._settings.group_id):
            commits = fetch_commits(self._brokers, group, fresh)
        for p in fresh:
            if p in commits:
                cursors[p] = FetchCursor(p, commits[p], epoch=epoch_in(commits, p))
            elif p in self._left_at:
                cursors[p] = self._left_at[p].afresh()
            else:
                cursors[p] = reset_cursor(p, self._settings)
        while times := {p: at for p in partitions if (at := cursors[p].lookup) is not None}:
            self._look_up(times)

    def find(
        self, times: Mapping[TopicPartition, int], timeout_s: float | None = None
    ) -> dict[TopicPartition, int]:
        """Look offsets up, and move nothing. One is -1 if no record is that late."""
        timeout_s = timeout_s or self._settings.default_api_timeout_ms / 1000
        for topic, indexes in by_topic(times).items():
            count = partition_count(self._brokers, topic, create=False, timeout_s=timeout_s)
            if missing := [index for index in indexes if not 0 <= index < count]:
                raise no_such_partition(TopicPartition(topic, missing[0]), count)
        return self._brokers.retry(
            lambda: look_up_all(self._brokers, times, self._settings), timeout_s
        )

    def _look_up(self, times: dict[TopicPartition, int]) -> None:
        found = look_up(self._brokers, times, self._settings)
        failures = []
        for partition, at in times.items():
            result = found.get(partition, -1)
            if isinstance(result, KcliError):
                failures.append(result)
            elif result >= 0:
                self.cursors[partition] = FetchCursor(partition, result)
            elif at >= 0:  # No record is that late.
                self.cursors[partition] = FetchCursor(partition, lookup=LATEST)
            else:
                failures.append(NetworkError(f"The broker gave no offset for {partition}."))
        if failures:
            raise min(failures, key=is_retriable)
