"""One replica on this broker: its log, its high watermark, and the requests that wait on them."""

from collections import deque
from collections.abc import Callable
from typing import Protocol

from kcli.broker.logs import LogManager
from kcli.broker.replication.leadership import Leadership
from kcli.common.clock import Clock
from kcli.common.pending import Pending
from kcli.common.topic_partition import TopicIdPartition
from kcli.config.settings import LONG_MAX
from kcli.config.topic import TopicConfig
from kcli.metadata.records import PartitionRecord
from kcli.protocol.codec import Buffer
from kcli.protocol.errors import ErrorCode, KafkaError
from kcli_storage.log.log import Appended, Log


class PartitionHost(Protocol):
    """What a partition needs of the broker that holds it."""

    clock: Clock
    logs: LogManager
    max_lag_ms: int

    @property
    def broker_id(self) -> int: ...

    def is_live(self, broker_id: int, broker_epoch: int | None = None) -> bool: ...

    def isr_proposed(self, partition: "Partition") -> None: ...

    def tell_followers(self, partition: "Partition", at_once: bool) -> None: ...


class Partition:
    def __init__(
        self,
        host: PartitionHost,
        topic: str,
        state: PartitionRecord,
        config: TopicConfig,
        log: Log,
        high_watermark: int,
    ) -> None:
        self.topic, self.state, self.config, self.log = topic, state, config, log
        self.key: TopicIdPartition = (state.topic_id, state.index)
        self.high_watermark = high_watermark
        self.leadership: Leadership | None = None
        # Called when there is more to read, or this broker stops leading.
        self.watchers: dict[Callable[[], None], None] = {}
        self._host = host
        self._waiting: deque[tuple[int, Pending[ErrorCode]]] = deque()
        self._follower_starts: dict[int, int] = {}
        self._deleting: list[tuple[int, Pending[ErrorCode]]] = []
        self._flush_is_scheduled = False

    def __str__(self) -> str:
        return f"{self.topic}-{self.state.index}"

    def update(self, state: PartitionRecord, config: TopicConfig) -> None:
        """Take the role that the metadata gives."""
        host, old = self._host, self.leadership
        self.state, self.config = state, config
        if state.leader != host.broker_id:
            self.resign()
            return
        if old is None or old.state.leader_epoch != state.leader_epoch:
            is_unbroken = old is not None and old.state.leader_epoch + 1 == state.leader_epoch
            if not is_unbroken:
                self.resign()
            epoch_start_offset = (
                old.epoch_start_offset if old and is_unbroken else self.log.end_offset
            )
            self.leadership = Leadership(state, epoch_start_offset, host.max_lag_ms)
            host.tell_followers(self, at_once=False)
        assert self.leadership
        self.leadership.update(state, config.min_insync_replicas, host.clock.now_ms())
        self._advance(self.leadership)
        if len(state.replicas) > 1 or self._deleting:
            self.brokers_changed()
        if not self.leadership.has_min_isr:
            self._fail_waiting(ErrorCode.NOT_ENOUGH_REPLICAS_AFTER_APPEND)

    def resign(self) -> None:
        if self.leadership:
            self.leadership = None
            self._fail_waiting(ErrorCode.NOT_LEADER_OR_FOLLOWER)
            while self._deleting:
                self._deleting.pop()[1].resolve(ErrorCode.NOT_LEADER_OR_FOLLOWER)
            self._follower_starts.clear()
            self._host.tell_followers(self, at_once=False)
            self._wake_readers()

    # As leader

    @property
    def knows_its_end(self) -> bool:
        """False while a new leader's high watermark may be behind the last leader's (KIP-207)."""
        return (
            self.leadership is not None
            and self.high_watermark >= self.leadership.epoch_start_offset
        )

    @property
    def stable_offset(self) -> int:
        """Where a `read_committed` consumer must stop."""
        return self.log.stable_offset(self.high_watermark)

    @property
    def low_watermark(self) -> int:
        """The least log start among the live replicas."""
        others = (
            b for b in self.state.replicas if b != self.state.leader and self._host.is_live(b)
        )
        return min([self.log.start_offset, *(self._follower_starts.get(b, 0) for b in others)])

    def append(self, batch: Buffer, *, needs_min_isr: bool) -> Appended:
        """Raises KafkaError or StorageError, and then has changed nothing."""
        leadership, old_end = self._writable(needs_min_isr), self.log.end_offset
        appended = self.log.append(batch, self.state.leader_epoch, self._host.clock.wall_ms())
        self._announce(leadership, old_end)
        return appended

    def append_marker(
        self, producer_id: int, producer_epoch: int, committed: bool, coordinator_epoch: int
    ) -> Appended:
        """End a transaction here. Raises as `append` does."""
        leadership, old_end = self._writable(needs_min_isr=True), self.log.end_offset
        appended = self.log.append_marker(
            producer_id,
            producer_epoch,
            committed,
            coordinator_epoch,
            self.state.leader_epoch,
            self._host.clock.wall_ms(),
        )
        self._announce(leadership, old_end)
        return appended

    def delete_before(self, offset: int) -> Pending[ErrorCode]:
        """Move the log start. Resolves once live followers have too. Raises as `append` does."""
        self._writable(needs_min_isr=False)
        if not 0 <= offset <= self.high_watermark:
            raise KafkaError(ErrorCode.OFFSET_OUT_OF_RANGE)
        self.log.advance_start(offset)
        self._host.tell_followers(self, at_once=True)
        self._wake_readers()
        deleted: Pending[ErrorCode] = Pending()
        self._deleting.append((offset, deleted))
        self._check_deleted()
        return deleted

    def settled(self, end_offset: int, *, replicated: bool) -> Pending[ErrorCode] | None:
        """Return what a write must wait for before it is acknowledged, if anything."""
        flushed = self.flush_if_due()
        committed = self._committed(end_offset) if replicated else None
        if flushed and committed:
            return Pending.gather([flushed, committed]).map(max)
        return flushed or committed

    def follower_fetched(
        self, broker: int, broker_epoch: int, offset: int, start_offset: int
    ) -> None:
        assert self.leadership
        now = self._host.clock.now_ms()
        self.leadership.fetched(broker, broker_epoch, offset, self.log.end_offset, now)
        self._follower_starts[broker] = start_offset
        self._advance(self.leadership)
        if self._deleting or broker not in self.state.isr:
            self.brokers_changed()

    def brokers_changed(self) -> None:
        """Look again at what depends on which followers are live, and how far they are."""
        host, log_end = self._host, self.log.end_offset
        if self.leadership and self.leadership.expand_isr(
            log_end, self.high_watermark, host.is_live, host.clock.now_ms()
        ):
            host.isr_proposed(self)
        self._check_deleted()

    def shrink_isr(self) -> None:
        now = self._host.clock.now_ms()
        if self.leadership and self.leadership.shrink_isr(self.log.end_offset, now):
            self._host.isr_proposed(self)

    def end_of_epoch(self, epoch: int) -> tuple[int, int]:
        """The log's answer, but the present epoch counts even before it has a record."""
        if epoch == self.state.leader_epoch:
            return epoch, self.log.end_offset
        return self.log.end_of_epoch(epoch)

    def divergence(self, offset: int, last_epoch: int) -> tuple[int, int] | None:
        """If a reader has records that this log lacks: the nearest epoch here, and its end."""
        if last_epoch < 0 or offset < self.log.start_offset:
            return None
        epoch, end = self.log.end_of_epoch(last_epoch)
        return (epoch, end) if epoch < last_epoch or end < offset else None

    # As follower

    def follow_high_watermark(self, leaders: int) -> None:
        if (reached := min(leaders, self.log.end_offset)) > self.high_watermark:
            self.high_watermark = reached
            self._host.logs.changed()

    def truncate(self, diverging_epoch: int, diverging_end: int) -> None:
        """Cut what the leader, whose log has that epoch up to that offset, cannot also have."""
        self.log.truncate(min(diverging_end, self.log.end_of_epoch(diverging_epoch)[1]))
        self.high_watermark = min(self.high_watermark, self.log.end_offset)

    def restart_at(self, offset: int) -> None:
        self.log.restart_at(offset)
        self.high_watermark = offset

    # In either role

    def flush_if_due(self) -> Pending[ErrorCode] | None:
        """Apply flush.messages and flush.ms after a write. Returns the flush to wait for."""
        config, log = self.config, self.log
        if log.end_offset - log.flushed_offset >= config.flush_messages or not config.flush_ms:
            return self._host.logs.flush(log).map(
                lambda error: ErrorCode.KAFKA_STORAGE_ERROR if error else ErrorCode.NONE
            )
        if config.flush_ms != LONG_MAX and not self._flush_is_scheduled:
            self._flush_is_scheduled = True
            self._host.clock.call_later(config.flush_ms, self._flush_on_time)
        return None

    def close(self) -> None:
        self.resign()
        self._flush_is_scheduled = False

    def _flush_on_time(self) -> None:
        if self._flush_is_scheduled:
            self._flush_is_scheduled = False
            self._host.logs.flush(self.log)

    def _writable(self, needs_min_isr: bool) -> Leadership:
        if self.leadership is None:
            raise KafkaError(ErrorCode.NOT_LEADER_OR_FOLLOWER)
        if needs_min_isr and not self.leadership.has_min_isr:
            raise KafkaError(
                ErrorCode.NOT_ENOUGH_REPLICAS,
                f"{self} has {len(self.state.isr)} in-sync replicas, "
                f"and min.insync.replicas is {self.config.min_insync_replicas}.",
            )
        return self.leadership

    def _announce(self, leadership: Leadership, old_end: int) -> None:
        if len(self.state.replicas) > 1:
            leadership.appended(old_end, self._host.clock.now_ms())
            self._host.tell_followers(self, at_once=True)
        self._advance(leadership)

    def _check_deleted(self) -> None:
        for entry in [each for each in self._deleting if each[0] <= self.low_watermark]:
            self._deleting.remove(entry)
            entry[1].resolve(ErrorCode.NONE)

    def _committed(self, end_offset: int) -> Pending[ErrorCode] | None:
        if self.leadership is None:
            return Pending.of(ErrorCode.NOT_LEADER_OR_FOLLOWER)
        if end_offset <= self.high_watermark:
            return None
        if not self.leadership.has_min_isr:
            return Pending.of(ErrorCode.NOT_ENOUGH_REPLICAS_AFTER_APPEND)
        committed: Pending[ErrorCode] = Pending()
        self._waiting.append((end_offset, committed))
        return committed

    def _advance(self, leadership: Leadership) -> None:
        reached = leadership.high_watermark(self.log.end_offset)
        if reached <= self.high_watermark:
            return
        self.high_watermark = reached
        self._host.logs.changed()
        if len(self.state.replicas) > 1:
            self._host.tell_followers(self, at_once=False)
        while self._waiting and self._waiting[0][0] <= reached:
            self._waiting.popleft()[1].resolve(ErrorCode.NONE)
        self._wake_readers()

    def _fail_waiting(self, code: ErrorCode) -> None:
        waiting, self._waiting = self._waiting, deque()
        for _, committed in waiting:
            committed.resolve(code)

    def _wake_readers(self) -> None:
        for wake in list(self.watchers):
            wake()
