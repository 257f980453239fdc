"""The replicas on this broker, kept in step with the metadata."""

from collections.abc import Callable, Iterator
from functools import partial

from kcli.broker.lifecycle import BrokerLifecycle
from kcli.broker.logs import LogManager
from kcli.broker.network import Connect
from kcli.broker.refusals import refusal_for
from kcli.broker.replication.alter_partition import AlterPartitionManager
from kcli.broker.replication.damage import DamagedReplicas
from kcli.broker.replication.fetch_session import ReplicaFetchSession
from kcli.broker.replication.fetcher import ReplicaFetcherManager
from kcli.broker.replication.partition import Partition
from kcli.broker.replication.quota import ReplicationQuota
from kcli.broker.topic_settings import TopicSettings
from kcli.common.clock import Alarm, Clock
from kcli.common.pending import Pending
from kcli.common.topic_partition import TopicIdPartition
from kcli.config.node import NodeConfig
from kcli.config.topic import TopicConfig
from kcli.metadata.part import MetadataDelta
from kcli.metadata.records import NO_LEADER, PartitionRecord
from kcli.metadata.topics import TopicImage
from kcli.protocol.errors import ErrorCode, KafkaError
from kcli.protocol.internal.control import LogEnd
from kcli.protocol.internal.replica_fetch import ReplicaFetchRequest, ReplicaFetchResponse
from kcli_storage.config import LogConfig
from kcli_storage.errors import DamagedLogError, StorageError

OPEN_RETRY_MS = 1000


class ReplicaManager:
    """Calls `on_epoch` with a partition that it has begun or ceased to lead, or leads anew."""

    def __init__(
        self,
        config: NodeConfig,
        clock: Clock,
        connect: Connect,
        logs: LogManager,
        lifecycle: BrokerLifecycle,
        on_epoch: Callable[[Partition], None],
    ) -> None:
        self.clock, self.logs = clock, logs
        self.max_lag_ms = config.replica_lag_time_max_ms
        self.settings = TopicSettings(config, lifecycle)
        self._lifecycle, self._image, self._on_epoch = lifecycle, lifecycle.image, on_epoch
        self._topics: dict[bytes, dict[int, Partition]] = {}
        self._leaderless: dict[TopicIdPartition, Partition] = {}
        self._unopened: dict[bytes, KafkaError] = {}  # Topics with a log that could not be made.
        self._damaged = DamagedReplicas(logs)
        self._has_started = False
        self._fetch_sessions: dict[int, ReplicaFetchSession] = {}
        self._leader_quota = ReplicationQuota(clock)
        self._fetchers = ReplicaFetcherManager(config, clock, connect, lifecycle)
        self._alter_partition = AlterPartitionManager(clock, lifecycle)
        self._report_ends = Alarm(clock, lifecycle.beat_now)
        self._lag_check = Alarm(clock, self._check_lag)
        self._open_retry = Alarm(clock, lambda: self.reconcile(MetadataDelta()))
        logs.high_watermarks = lambda: {
            (each.topic, each.state.index): each.high_watermark for each in self
        }
        self._check_lag()

    def __iter__(self) -> Iterator[Partition]:
        return (each for partitions in self._topics.values() for each in partitions.values())

    @property
    def broker_id(self) -> int:
        return self._lifecycle.id

    def local(self, topic: str | bytes, index: int) -> Partition:
        """Find a replica by its topic's name or id. Raises KafkaError."""
        try:
            topic_id = self._image.topics[topic].id if isinstance(topic, str) else topic
            return self._topics[topic_id][index]
        except KeyError:
            if partition := self.open_now(topic, index):
                return partition
            raise self._why_absent(topic, index) from None

    def open_now(self, topic: str | bytes, index: int) -> Partition | None:
        """Try again to open a replica that is asked for, so that freed room goes to it first."""
        state = self._image.topics.partition(topic, index) if self._unopened else None
        if not state or state.topic_id not in self._unopened or state.leader != self.broker_id:
            return None
        partitions, found = self._topics[state.topic_id], self._image.topics.by_id[state.topic_id]
        if index not in partitions:
            self._open(found, state, *self.settings.of(found.name), is_wanted=True)
        return partitions.get(index)

    def led(self, topic: str | bytes, index: int, leader_epoch: int = -1) -> Partition:
        """Find a partition that this broker leads, in `leader_epoch` if that is given."""
        partition = self.local(topic, index)
        if leader_epoch >= 0 and leader_epoch != partition.state.leader_epoch:
            is_old = leader_epoch < partition.state.leader_epoch
            raise KafkaError(
                ErrorCode.FENCED_LEADER_EPOCH if is_old else ErrorCode.UNKNOWN_LEADER_EPOCH
            )
        if partition.leadership is None:
            raise KafkaError(ErrorCode.NOT_LEADER_OR_FOLLOWER)
        return partition

    def fetch_for_follower(self, request: ReplicaFetchRequest) -> Pending[ReplicaFetchResponse]:
        follower = request.broker_id
        if follower not in self._fetch_sessions:
            if follower not in self._image.brokers:
                return Pending.of(
                    ReplicaFetchResponse(error_code=ErrorCode.BROKER_ID_NOT_REGISTERED)
                )
            self._fetch_sessions[follower] = ReplicaFetchSession(
                follower, self.clock, self.led, self._leader_quota
            )
        return self._fetch_sessions[follower].fetch(request, self._lifecycle.epoch)

    def log_ends(self) -> list[LogEnd]:
        sound = [
            LogEnd(
                topic_id=topic_id,
                index=index,
                leader_epoch=each.state.leader_epoch,
                last_epoch=each.log.latest_epoch,
                end_offset=each.log.end_offset,
                size_bytes=each.log.size_bytes,
            )
            for (topic_id, index), each in self._leaderless.items()
        ]
        return [*sound, *self._damaged.log_ends(self.broker_id)]

    def reconcile(self, delta: MetadataDelta) -> None:
        image = self._image
        if not self._has_started:
            self._has_started = True
            self.logs.sort_out(image, self.broker_id)
        if delta.configs:
            throttles = self.settings.throttles()
            self._leader_quota.set_rate(throttles.leader_rate)
            self._fetchers.quota.set_rate(throttles.follower_rate)
        ids = {**delta.topics, **self._unopened, **(self._topics if delta.configs else {})}
        self._unopened = {}
        # Deletions come first, as a new topic may have the name of one.
        for topic_id in [each for each in ids if each not in image.topics.by_id]:
            for partition in self._topics.pop(topic_id, {}).values():
                self._remove(partition)
            self._damaged.forget(topic_id)
        for topic in filter(None, map(image.topics.by_id.get, ids)):
            self._reconcile_topic(topic)
        self._fetchers.refresh()
        for partition in self if delta.brokers else ():
            partition.brokers_changed()
        if delta.brokers and (self._leaderless or self._damaged):
            self._report_ends.set()  # Only a live broker's report counts.

    # What partitions need

    def is_live(self, broker_id: int, broker_epoch: int | None = None) -> bool:
        image = self._image
        return image.brokers.is_live(broker_id) and broker_epoch in (
            None,
            image.brokers[broker_id].epoch,
        )

    def isr_proposed(self, partition: Partition) -> None:
        self._alter_partition.proposed(partition)

    def tell_followers(self, partition: Partition, at_once: bool) -> None:
        for session in self._fetch_sessions.values():
            session.changed(partition.key, at_once)

    def _why_absent(self, topic: str | bytes, index: int) -> KafkaError:
        state = self._image.topics.partition(topic, index)
        if state is None:
            is_unknown_id = isinstance(topic, bytes) and topic not in self._image.topics.by_id
            code = (
                ErrorCode.UNKNOWN_TOPIC_ID
                if is_unknown_id
                else ErrorCode.UNKNOWN_TOPIC_OR_PARTITION
            )
            return KafkaError(code)
        if state.leader == self.broker_id and (cause := self._unopened.get(state.topic_id)):
            return KafkaError(cause.code, cause.message)
        if state.leader in (NO_LEADER, self.broker_id) and (cause := self._damaged.refusal(state)):
            return cause
        return KafkaError(ErrorCode.NOT_LEADER_OR_FOLLOWER)

    def _reconcile_topic(self, topic: TopicImage) -> None:
        config, log_config = self.settings.of(topic.name)
        partitions = self._topics.setdefault(topic.id, {})
        for state in topic.partitions:
            partition = partitions.get(state.index)
            if self.broker_id not in state.replicas:
                if partition:
                    self._remove(partitions.pop(state.index))
                elif self._damaged:
                    self._damaged.forget(topic.id, state.index)
            elif partition is None:
                self._open(topic, state, config, log_config)
            elif partition.state is not state or partition.config is not config:
                partition.log.config = log_config
                self._update(partition, state, config, partition.state.leader_epoch)

    def _open(
        self,
        topic: TopicImage,
        state: PartitionRecord,
        config: TopicConfig,
        log_config: LogConfig,
        *,
        is_wanted: bool = False,
    ) -> None:
        try:
            if self._damaged.holds_back(topic.name, state, self.broker_id):
                self._report_ends.set()
                return
            log, high_watermark = self.logs.open(
                (topic.name, state.index), topic.id, log_config, is_wanted=is_wanted
            )
        except StorageError as error:
            self._unopened[topic.id] = refusal_for(error)
            self._open_retry.set(OPEN_RETRY_MS)
            return
        partition = Partition(self, topic.name, state, config, log, high_watermark)
        self._topics[topic.id][state.index] = partition
        log.on_fault = partial(self._on_fault, partition.key)
        self._update(partition, state, config, None)

    def _on_fault(self, key: TopicIdPartition, error: StorageError) -> None:
        self.clock.call_later(0, partial(self._stop, key, error))  # Once the log's user is done.

    def _stop(self, key: TopicIdPartition, error: StorageError) -> None:
        """Take a replica out of service: for damage, or until its log can be opened again."""
        if (partition := self._topics.get(key[0], {}).get(key[1])) is None:
            return
        self.logs.keep_high_watermark(partition.log, partition.high_watermark)
        self._close(self._topics[key[0]].pop(key[1]))
        self._fetchers.refresh()
        if isinstance(error, DamagedLogError):
            self._damaged.stop(partition, str(error))
            self._report_ends.set()
        else:
            self._unopened[key[0]] = refusal_for(error)
            self._open_retry.set(OPEN_RETRY_MS)

    def _update(
        self,
        partition: Partition,
        state: PartitionRecord,
        config: TopicConfig,
        old_epoch: int | None,
    ) -> None:
        partition.update(state, config)
        if state.leader_epoch == old_epoch:
            return
        self._detach(partition)
        if state.leader == NO_LEADER:
            self._leaderless[partition.key] = partition
            self._report_ends.set()
        elif state.leader != self.broker_id:
            self._fetchers.follow(partition)
        self._on_epoch(partition)

    def _detach(self, partition: Partition) -> None:
        self._fetchers.forget(partition.key)
        self._leaderless.pop(partition.key, None)

    def _close(self, partition: Partition) -> None:
        self._detach(partition)
        partition.close()
        self._on_epoch(partition)

    def _remove(self, partition: Partition) -> None:
        self._close(partition)
        self.logs.remove(partition.log)

    def _check_lag(self) -> None:
        for partition in self:
            if len(partition.state.isr) > 1:
                partition.shrink_isr()
        self._lag_check.set(max(1, self.max_lag_ms // 2))
