"""The consumer, as its users see it."""

import math
import re
import sys
import time
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, Generic, Self

from kcli.client.consumer import commit_requests
from kcli.client.consumer.commit_requests import OnCommit
from kcli.client.consumer.commits import Commits
from kcli.client.consumer.cursor import FetchCursor
from kcli.client.consumer.fetcher import Fetcher
from kcli.client.consumer.positions import Positions
from kcli.client.consumer.settings import ConsumerSettings
from kcli.client.errors import DeserializationError
from kcli.client.metrics import Metrics
from kcli.client.network.brokers import Brokers
from kcli.client.network.list_offsets import EARLIEST, LATEST
from kcli.client.network.routing import partition_count
from kcli.client.network.wakeup import Wakeup
from kcli.client.records.reported import ConsumerBatch, ConsumerRecord, GroupMetadata, K, V
from kcli.client.types import checked_offset, checked_offsets, checked_partition, listed
from kcli.common.errors import KcliError
from kcli.common.topic_partition import TopicPartition
from kcli.protocol.errors import KafkaError

if TYPE_CHECKING:  # Groups and plugins are imported when they are asked for.
    from kcli.client.consumer.group.membership import GroupMembership
    from kcli.client.consumer.group.rebalance import RebalanceHook, Rebalancer
    from kcli.client.consumer.group.subscription import TopicSubscription
    from kcli.client.consumer.plugins import ConsumerPlugins
    from kcli.client.hooks import Deserializer


class Consumer(Generic[K, V]):
    """Reads the partitions that it is assigned, by its caller or by its group.

    It takes Kafka's consumer properties, and connects when it is first used. It is for one thread,
    but for `wakeup`. Close it, or use it in `with`, so that it commits and leaves its group.
    """

    def __init__(
        self,
        properties: Mapping[str, object] | None = None,
        *,
        key_deserializer: "Deserializer[K] | Callable[[bytes], K] | None" = None,
        value_deserializer: "Deserializer[V] | Callable[[bytes], V] | None" = None,
        interceptors: Iterable[object] = (),
    ) -> None:
        self._settings = settings = ConsumerSettings(properties)
        self._plugins: ConsumerPlugins | None = None
        if key_deserializer is not None or value_deserializer is not None or interceptors:
            from kcli.client.consumer import plugins

            self._plugins = plugins.ConsumerPlugins(
                key_deserializer, value_deserializer, interceptors
            )
        self._brokers, self._wakeup = Brokers(settings), Wakeup()
        counted = ("records-consumed", "bytes-consumed", "fetch", "commit", "rebalance")
        self._metrics = Metrics(counted, ("commit-latency",))
        self._positions = Positions(settings, self._brokers)
        self._commits = Commits(settings, self._brokers, self._metrics, self._wakeup.wake)
        if self._plugins is not None:
            self._commits.on_commit = self._plugins.on_commit
        self._fetcher: Fetcher | None = None
        self._rebalancer: Rebalancer | None = None
        self._woken = self._closed = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        # After an exception, the records of the last poll may not have been dealt with.
        self.close(commit=kind is None)

    # What to read

    def subscribe(
        self,
        topics: Iterable[str] = (),
        *,
        pattern: str | re.Pattern[str] | Callable[[str], object] | None = None,
        on_assign: "RebalanceHook | None" = None,
        on_revoke: "RebalanceHook | None" = None,
        on_lost: "RebalanceHook | None" = None,
    ) -> None:
        """Share topics with our group, in place of what we read before.

        A `pattern` picks them instead: a regular expression for whole names, or a test of a name.
        Polls give the hooks the partitions that come, that are about to go, and that have gone
        without notice. `on_lost` defaults to `on_revoke`.
        """
        from kcli.client.consumer.group.rebalance import RebalanceListener, Rebalancer
        from kcli.client.consumer.group.subscription import TopicSubscription

        self._settings.group("Subscribing")
        names = tuple(sorted(listed(topics)))
        if bool(names) == (pattern is not None):
            raise ValueError("Subscribe to either some topics or a pattern")
        matches = pattern if pattern is None or callable(pattern) else re.compile(pattern).fullmatch
        self._connect()
        self.unsubscribe()
        self._commits.membership = membership = self._join(TopicSubscription(names, matches))
        hooks = RebalanceListener(on_assign, on_revoke, on_lost)
        self._rebalancer = Rebalancer(
            membership, hooks, self._positions, self._commits, self._metrics
        )

    def assign(self, partitions: Iterable[TopicPartition]) -> None:
        """Read these partitions, with no group to share them."""
        wanted = list(map(checked_partition, partitions))
        if self._rebalancer is not None:
            self.unsubscribe()
        self._commits.try_automatic(self.positions())
        self._positions.assign(wanted)

    def unsubscribe(self) -> None:
        """Stop reading, and leave the group."""
        self._refuse_in_hook("change what is read")
        try:
            if self._rebalancer is not None:
                self._rebalancer.hand_back(in_order=True)
            self._commits.try_automatic(self.positions())
            self._commits.drain()
        finally:
            self._leave()

    def pause(self, *partitions: TopicPartition) -> None:
        """Have polls pass over these partitions, or all, until they are resumed or revoked."""
        self._positions.paused.update(cursor.partition for cursor in self._cursors(partitions))

    def resume(self, *partitions: TopicPartition) -> None:
        for cursor in self._cursors(partitions):
            if cursor.partition in self._positions.paused:
                self._positions.paused.remove(cursor.partition)
                self._connect().offer(cursor)

    def paused(self) -> list[TopicPartition]:
        return sorted(self._positions.paused)

    def assignment(self) -> list[TopicPartition]:
        return sorted(self._positions.cursors)

    def partitions_for(self, topic: str) -> list[TopicPartition]:
        """Ask for a topic's partitions. The broker may create it, if our properties allow."""
        self._connect()
        create, timeout_ms = self._settings.create_topics, self._settings.default_api_timeout_ms
        count = partition_count(self._brokers, topic, create=create, timeout_s=timeout_ms / 1000)
        return [TopicPartition(topic, index) for index in range(count)]

    # Reading

    def poll(self, timeout_s: float | None = None) -> list[ConsumerRecord[K, V]]:
        """Return up to `max.poll.records`, or none after `timeout_s` or a `wakeup`.

        The list also ends after about 8 MiB, and at a record that cannot be read, which the next
        poll raises.
        """
        batches = self.poll_batches(timeout_s, max_records=self._settings.max_poll_records)
        records: list[ConsumerRecord[Any, Any]] = []
        for index, batch in enumerate(batches):
            try:
                if self._plugins is None:
                    records += batch.records()
                else:
                    self._plugins.deserialize(batch.records(), records)
            except (KafkaError, DeserializationError) as error:
                self._put_back(
                    batches[index:],
                    error.offset if isinstance(error, DeserializationError) else batch.offsets[0],
                )
                if not records:
                    raise
                break
        return self._plugins.intercept(records) if self._plugins and records else records

    def poll_batches(
        self, timeout_s: float | None = None, *, max_records: int | None = None
    ) -> list[ConsumerBatch]:
        """Like `poll`, but return bytes, and up to `max_records` or else any number."""
        if max_records is not None and max_records < 1:
            raise ValueError("max_records must be at least 1")
        deadline = math.inf if timeout_s is None else time.monotonic() + timeout_s
        self._refuse_in_hook("poll")
        fetcher, rebalancer, is_last_try = self._connect(), self._rebalancer, False
        if timeout_s is None and not (rebalancer or self._positions.cursors):
            raise KcliError("This poll would wait for ever: subscribe or assign first.")
        try:
            while not self._woken:
                if rebalancer is not None:
                    rebalancer.follow()
                commit_at = self._commits.when_due(self.positions)
                due_at = min(commit_at, self._positions.initialize_when_due())
                if (batches := fetcher.take(max_records or sys.maxsize)) or is_last_try:
                    self._metrics.totals["records-consumed"] += sum(map(len, batches))
                    return batches
                fetcher.fetch(min(due_at, deadline) - time.monotonic())
                is_last_try = time.monotonic() >= deadline
            self._woken = False
            return []
        finally:
            if rebalancer is not None:
                rebalancer.membership.polled_at = time.monotonic()

    def wakeup(self) -> None:
        """End the current poll, or the next, with no records. For any thread or signal handler."""
        self._woken = True
        self._wakeup.wake()

    # Offsets

    def position(self, partition: TopicPartition) -> int:
        """The offset from which the next poll reads an assigned partition."""
        if (position := self._positions.cursor(partition).position) is not None:
            return position
        self._connect()
        self._brokers.retry(lambda: self._positions.initialize([TopicPartition(*partition)]))
        return self.position(partition)

    def seek(self, partition: TopicPartition, offset: int) -> None:
        checked_offset(offset)
        cursor = self._positions.cursor(partition)
        if not cursor.skip_to(offset):
            self._positions.cursors[partition] = cursor.moved_to(offset)

    def seek_to_beginning(self, *partitions: TopicPartition) -> None:
        """Move these partitions, or all. The offsets are looked up when they are next needed."""
        self._seek_to(EARLIEST, partitions)

    def seek_to_end(self, *partitions: TopicPartition) -> None:
        """Move these partitions, or all. The offsets are looked up when they are next needed."""
        self._seek_to(LATEST, partitions)

    def positions(self) -> dict[TopicPartition, int]:
        """The offsets after all that polls have returned, which `commit()` would save."""
        return self._positions.known()

    def beginning_offsets(self, partitions: Iterable[TopicPartition]) -> dict[TopicPartition, int]:
        return self._find(dict.fromkeys(partitions, EARLIEST))

    def end_offsets(self, partitions: Iterable[TopicPartition]) -> dict[TopicPartition, int]:
        """The offset after each partition's last record that our `isolation.level` can read."""
        return self._find(dict.fromkeys(partitions, LATEST))

    def offsets_for_times(
        self, times: Mapping[TopicPartition, int]
    ) -> dict[TopicPartition, int | None]:
        """The first offset whose timestamp is that late, or None if no record's is."""
        if any(not 0 <= time_ms < 1 << 63 for time_ms in times.values()):
            raise ValueError("A timestamp is a count of milliseconds from 0")
        return {p: offset if offset >= 0 else None for p, offset in self._find(times).items()}

    def commit(self, offsets: Mapping[TopicPartition, int] | None = None) -> None:
        """Save the offsets to read next: by default, those after all that polls have returned."""
        self._connect()
        self._commits.commit(self._to_commit(offsets))

    def commit_async(
        self,
        offsets: Mapping[TopicPartition, int] | None = None,
        *,
        on_commit: OnCommit | None = None,
    ) -> None:
        """Commit without waiting. A later poll, commit or close calls `on_commit(offsets, error)`.

        Commits of every kind take effect in the order in which they were made.
        """
        self._connect()
        self._commits.commit_later(self._to_commit(offsets), on_commit)

    def committed(self, partitions: Iterable[TopicPartition]) -> dict[TopicPartition, int]:
        """Return the group's offsets, for those of `partitions` that have one."""
        group, wanted = self._settings.group("Reading commits"), list(partitions)
        self._connect()
        return self._brokers.retry(
            lambda: commit_requests.fetch_commits(self._brokers, group, wanted)
        )

    def group_metadata(self) -> GroupMetadata:
        """Who we are in our group, for `Producer.send_offsets_to_transaction`."""
        generation = (
            self._rebalancer.membership.commit_generation()
            if self._rebalancer
            else commit_requests.Generation()
        )
        return GroupMetadata(self._settings.group("A transaction"), *generation)

    def metrics(self) -> dict[str, float]:
        """Figures since the consumer was made, under Java's names. Times are in milliseconds."""
        cursors = list(self._positions.cursors.values())
        lags = [c.end_offset - c.position for c in cursors if c.position is not None]
        gauges = {"assigned-partitions": len(cursors), "records-lag-max": max([0, *lags])}
        return self._metrics.read() | gauges

    def close(self, timeout_s: float | None = None, *, commit: bool = True) -> None:
        """Leave the group and disconnect. Raises if a last automatic commit fails."""
        if self._closed:
            return
        self._refuse_in_hook("close the consumer")
        try:
            if self._rebalancer is not None:
                self._rebalancer.hand_back(in_order=commit)
            if commit:
                self._commits.automatic(self.positions(), timeout_s)
            self._commits.drain(timeout_s)
        finally:
            self._closed = True
            self._commits.close()
            self._leave()
            for part in (self._fetcher, self._brokers, self._wakeup, self._plugins):
                if part is not None:
                    part.close()

    def _connect(self) -> Fetcher:
        if self._closed:
            raise KcliError("The consumer is closed.")
        if self._fetcher is None:
            self._brokers.retry(self._brokers.refresh)
            self._fetcher = Fetcher(
                self._settings, self._positions, self._brokers.twin(), self._wakeup, self._metrics
            )
        return self._fetcher

    def _join(self, subscription: "TopicSubscription") -> "GroupMembership":
        kind: type[GroupMembership]
        if self._settings.server_assigns:
            from kcli.client.consumer.group.server_assigned import ServerAssignedMembership

            kind = ServerAssignedMembership
        else:
            from kcli.client.consumer.group.classic import ClassicMembership

            kind = ClassicMembership
        membership = kind(self._settings, subscription, self._brokers.twin(), self._wakeup.wake)
        membership.start()
        return membership

    def _leave(self) -> None:
        if self._rebalancer is not None:
            self._rebalancer.membership.stop()
        self._rebalancer = self._commits.membership = None
        self._positions.assign(())

    def _refuse_in_hook(self, action: str) -> None:
        if self._rebalancer is not None:
            self._rebalancer.refuse_in_hook(action)

    def _cursors(self, partitions: Iterable[TopicPartition]) -> list[FetchCursor]:
        return [self._positions.cursor(p) for p in partitions or self.assignment()]

    def _to_commit(self, offsets: Mapping[TopicPartition, int] | None) -> dict[TopicPartition, int]:
        if offsets is None:
            return self.positions()
        return self._positions.with_epochs(checked_offsets(offsets))

    def _seek_to(self, end: int, partitions: Iterable[TopicPartition]) -> None:
        for cursor in self._cursors(partitions):
            self._positions.cursors[cursor.partition] = FetchCursor(cursor.partition, lookup=end)

    def _find(self, times: Mapping[TopicPartition, int]) -> dict[TopicPartition, int]:
        self._connect()
        return self._positions.find({checked_partition(p): at for p, at in times.items()})

    def _put_back(self, batches: list[ConsumerBatch], first_offset: int) -> None:
        """Have the next poll return these again, from an offset in the first."""
        for batch in reversed(batches):
            start = first_offset if batch is batches[0] else batch.offsets[0]
            cursor = self._positions.cursor(TopicPartition(batch.topic, batch.partition))
            cursor.put_back(batch, start)
            self._connect().offer(cursor)
            self._metrics.totals["records-consumed"] -= len(batch) - batch.offsets.index(start)
