"""The follower's side of replication: fetchers, each of which copies from one leader.

Where the leader says that the logs diverge, the follower truncates by leader epoch (KIP-101,
KIP-279), and never to its high watermark.
"""

import logging
from collections.abc import Iterator
from itertools import count

from kcli.broker.lifecycle import BrokerLifecycle
from kcli.broker.network import Connect, Link
from kcli.broker.refusals import refusal_for
from kcli.broker.replication.partition import Partition
from kcli.broker.replication.quota import RECHECK_MS, ReplicationQuota
from kcli.common.clock import Alarm, Clock
from kcli.common.topic_partition import TopicIdPartition
from kcli.config.node import NodeConfig
from kcli.protocol.errors import ErrorCode
from kcli.protocol.internal.replica_fetch import (
    ReplicaFetchPartition,
    ReplicaFetchRequest,
    ReplicaFetchResponse,
    ReplicaPartitionData,
)
from kcli_storage.errors import StorageError

logger = logging.getLogger(__name__)

REPLY_TIMEOUT_MS = 5000
# Most errors mean that the leader is a moment behind us in the metadata log.
FIRST_BACKOFF_MS = 5


class ReplicaFetcher:
    """A broker's fetchers share `sequence`, which outlives each of them."""

    def __init__(
        self,
        config: NodeConfig,
        clock: Clock,
        link: Link,
        quota: ReplicationQuota,
        lifecycle: BrokerLifecycle,
        sequence: Iterator[int],
    ) -> None:
        self.partitions: dict[TopicIdPartition, Partition] = {}
        self._config, self._clock, self._link = config, clock, link
        self._quota, self._lifecycle, self._sequence = quota, lifecycle, sequence
        self._unsent: dict[TopicIdPartition, None] = {}
        self._flushing: set[TopicIdPartition] = set()
        self._failures: dict[TopicIdPartition | None, int] = {}  # None counts the link's.
        self._in_flight = 0
        self._leader_broker_epoch = -1
        self._send = Alarm(clock, self._fetch)

    def follow(self, partition: Partition) -> None:
        """Start to copy a partition, or start again in a new leader epoch."""
        self.partitions[partition.key] = partition
        self._failures.pop(partition.key, None)
        self._enqueue(partition.key)

    def forget(self, key: TopicIdPartition) -> None:
        del self.partitions[key]
        self._failures.pop(key, None)

    def close(self) -> None:
        self.partitions.clear()
        self._link.close()

    def _enqueue(self, key: TopicIdPartition) -> None:
        self._unsent[key] = None
        self._send.set()

    def _delay(self, key: TopicIdPartition, delay_ms: int) -> None:
        self._clock.call_later(delay_ms, lambda: self._enqueue(key))

    def _backoff_ms(self, key: TopicIdPartition | None) -> int:
        failures = self._failures[key] = min(self._failures.get(key, 0) + 1, 30)
        return min(FIRST_BACKOFF_MS << failures - 1, self._config.replica_fetch_backoff_ms)

    def _fetch(self) -> None:
        keys, self._unsent = self._unsent, {}
        wanted = [position for key in keys if (position := self._position(key))]
        if not self.partitions or (self._in_flight and not wanted):
            return
        request = ReplicaFetchRequest(
            broker_id=self._lifecycle.id,
            broker_epoch=self._lifecycle.epoch,
            sequence=next(self._sequence),
            max_wait_ms=self._config.replica_fetch_wait_max_ms,
            max_bytes=self._config.replica_fetch_response_max_bytes,
            partitions=wanted,
        )
        self._in_flight += 1
        self._link.call(request, request.max_wait_ms + REPLY_TIMEOUT_MS).then(self._receive)

    def _position(self, key: TopicIdPartition) -> ReplicaFetchPartition | None:
        partition = self.partitions.get(key)
        if partition is None or key in self._flushing:
            return None
        max_bytes = self._config.replica_fetch_max_bytes
        if self._is_throttled(partition):
            if not (allowance := self._quota.allowance()):
                self._delay(key, RECHECK_MS)
                return None
            max_bytes = min(max_bytes, allowance)
        return ReplicaFetchPartition(
            topic_id=key[0],
            index=key[1],
            leader_epoch=partition.state.leader_epoch,
            offset=partition.log.end_offset,
            last_epoch=partition.log.latest_epoch,
            start_offset=partition.log.start_offset,
            max_bytes=max_bytes,
        )

    def _is_throttled(self, partition: Partition) -> bool:
        listed, own = partition.config.follower_throttled_replicas, self._lifecycle.id
        return self._quota.covers(listed, partition.state, own, own)

    def _receive(self, response: ReplicaFetchResponse | None) -> None:
        self._in_flight -= 1
        if response is None or response.error_code:
            self._unsent = dict.fromkeys(self.partitions)
            self._send.set(self._backoff_ms(None))
            return
        self._failures.pop(None, None)
        if self._leader_broker_epoch not in (-1, response.leader_broker_epoch):
            self._unsent = dict.fromkeys(self.partitions)
        self._leader_broker_epoch = response.leader_broker_epoch
        for data in response.partitions:
            partition = self.partitions.get((data.topic_id, data.index))
            asked = (data.leader_epoch, data.offset)
            if partition and asked == (partition.state.leader_epoch, partition.log.end_offset):
                self._process(partition, data)
        self._send.set()

    def _process(self, partition: Partition, data: ReplicaPartitionData) -> None:
        key = partition.key
        try:
            if data.diverging_end >= 0:
                partition.truncate(data.diverging_epoch, data.diverging_end)
                logger.info("Cut %s back to offset %d", partition, partition.log.end_offset)
                self._unsent[key] = None
            elif data.error_code == ErrorCode.OFFSET_OUT_OF_RANGE and data.start_offset >= 0:
                partition.restart_at(data.start_offset)
                self._unsent[key] = None
            elif data.error_code:
                self._delay(key, self._backoff_ms(key))
            else:
                if len(data.records):
                    self._append(partition, data)
                partition.follow_high_watermark(data.high_watermark)
                if data.start_offset >= 0:
                    partition.log.advance_start(min(data.start_offset, partition.high_watermark))
                    self._unsent[key] = None
        except StorageError as error:
            if refusal_for(error).code is not ErrorCode.KAFKA_STORAGE_ERROR:
                logger.warning("Cannot copy %s: %s", partition, error)
            self._delay(key, self._backoff_ms(key))

    def _append(self, partition: Partition, data: ReplicaPartitionData) -> None:
        key = partition.key
        partition.log.append_replicated(data.records)
        self._failures.pop(key, None)
        if self._is_throttled(partition):
            self._quota.spend(len(data.records))
        if flushed := partition.flush_if_due():
            # The next fetch is the acknowledgement, so it waits for the disk.
            self._flushing.add(key)
            flushed.then(lambda _: self._flushed(key))
        else:
            self._unsent[key] = None

    def _flushed(self, key: TopicIdPartition) -> None:
        self._flushing.discard(key)
        self._enqueue(key)


class ReplicaFetcherManager:
    """Keeps a fetcher for each broker that leads a partition which this one follows."""

    def __init__(
        self, config: NodeConfig, clock: Clock, connect: Connect, lifecycle: BrokerLifecycle
    ) -> None:
        self.quota = ReplicationQuota(clock)
        self._config, self._clock, self._connect = config, clock, connect
        self._lifecycle = lifecycle
        self._sequence = count()
        self._by_leader: dict[int, ReplicaFetcher] = {}
        self._leader_epochs: dict[int, int] = {}
        self._leaders: dict[TopicIdPartition, int] = {}

    def follow(self, partition: Partition) -> None:
        leader = partition.state.leader
        self.forget(partition.key)
        if leader not in self._by_leader:
            self._open(leader)
        self._by_leader[leader].follow(partition)
        self._leaders[partition.key] = leader

    def forget(self, key: TopicIdPartition) -> None:
        if (leader := self._leaders.pop(key, None)) is not None:
            self._by_leader[leader].forget(key)

    def refresh(self) -> None:
        """After a change of metadata: drop idle fetchers, and reconnect to restarted leaders."""
        for leader, fetcher in list(self._by_leader.items()):
            partitions = list(fetcher.partitions.values())
            if (
                partitions
                and self._lifecycle.image.brokers[leader].epoch == self._leader_epochs[leader]
            ):
                continue
            del self._by_leader[leader]
            fetcher.close()
            if partitions:
                self._open(leader)
            for partition in partitions:
                self._by_leader[leader].follow(partition)

    def _open(self, leader: int) -> None:
        broker = self._lifecycle.image.brokers[leader]
        endpoint = broker.endpoint(self._config.inter_broker_listener) or broker.endpoints[0]
        link = self._connect((endpoint.host, endpoint.port))
        self._leader_epochs[leader] = broker.epoch
        self._by_leader[leader] = ReplicaFetcher(
            self._config, self._clock, link, self.quota, self._lifecycle, self._sequence
        )
