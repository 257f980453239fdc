"""The leader's side of replication: one follower's fetch session (KIP-227).

The session keeps the follower's position in each partition, so an idle partition costs nothing.
A fetch also carries the follower's last epoch, by which the leader finds divergence (KIP-595).
"""

from collections.abc import Callable

from kcli.broker.refusals import refusal_for
from kcli.broker.replication.partition import Partition
from kcli.broker.replication.quota import RECHECK_MS, ReplicationQuota
from kcli.common.clock import Alarm, Clock
from kcli.common.pending import Pending
from kcli.common.topic_partition import TopicIdPartition
from kcli.protocol.errors import ErrorCode, KafkaError
from kcli.protocol.internal.replica_fetch import (
    ReplicaFetchPartition,
    ReplicaFetchRequest,
    ReplicaFetchResponse,
    ReplicaPartitionData,
)
from kcli_storage.errors import StorageError

# Finds a partition that this broker leads in a leader epoch, or raises KafkaError.
FindLed = Callable[[bytes, int, int], Partition]


class ReplicaFetchSession:
    def __init__(self, follower: int, clock: Clock, led: FindLed, quota: ReplicationQuota) -> None:
        self._follower, self._led, self._quota = follower, led, quota
        self._clock = clock
        self._newest = (-1, -1)
        self._cached: dict[TopicIdPartition, ReplicaFetchPartition] = {}
        self._changed: dict[TopicIdPartition, None] = {}  # Longest waiting first.
        self._refused: list[ReplicaPartitionData] = []
        self._reply: Pending[ReplicaFetchResponse] = Pending.of(ReplicaFetchResponse())
        self._max_bytes = self._deadline_ms = self._own_epoch = 0
        self._retry = Alarm(clock, self._try_complete)

    def fetch(self, request: ReplicaFetchRequest, own_epoch: int) -> Pending[ReplicaFetchResponse]:
        if (request.broker_epoch, request.sequence) <= self._newest:
            return Pending.of(
                ReplicaFetchResponse(error_code=ErrorCode.INVALID_FETCH_SESSION_EPOCH)
            )
        if request.broker_epoch != self._newest[0]:
            self._cached.clear()
        self._newest, self._own_epoch = (request.broker_epoch, request.sequence), own_epoch
        self._reply.resolve(ReplicaFetchResponse(leader_broker_epoch=own_epoch))
        reply = self._reply = Pending()
        self._max_bytes = request.max_bytes
        self._deadline_ms = self._clock.now_ms() + request.max_wait_ms
        for wanted in request.partitions:
            self._add(wanted, request.broker_epoch)
        self._try_complete()
        return reply

    def changed(self, key: TopicIdPartition, at_once: bool) -> None:
        if key in self._cached:
            self._changed[key] = None
            if at_once and not self._reply.done:
                self._retry.set()

    def _add(self, wanted: ReplicaFetchPartition, broker_epoch: int) -> None:
        key = (wanted.topic_id, wanted.index)
        self._cached.pop(key, None)
        try:
            partition = self._partition(wanted)
        except KafkaError as error:
            self._refused.append(_partition_data(wanted, error.code))
            return
        log = partition.log
        if divergence := partition.divergence(wanted.offset, wanted.last_epoch):
            refusal = _partition_data(wanted)
            refusal.diverging_epoch, refusal.diverging_end = divergence
        elif not log.start_offset <= wanted.offset <= log.end_offset:
            refusal = _partition_data(wanted, ErrorCode.OFFSET_OUT_OF_RANGE)
            refusal.start_offset = log.start_offset
        else:
            self._cached[key], self._changed[key] = wanted, None
            partition.follower_fetched(
                self._follower, broker_epoch, wanted.offset, wanted.start_offset
            )
            return
        self._refused.append(refusal)

    def _partition(self, wanted: ReplicaFetchPartition) -> Partition:
        partition = self._led(wanted.topic_id, wanted.index, wanted.leader_epoch)
        if (
            self._follower not in partition.state.replicas
            or self._follower == partition.state.leader
        ):
            raise KafkaError(ErrorCode.UNKNOWN_LEADER_EPOCH)  # One of us has old metadata.
        return partition

    def _try_complete(self) -> None:
        if self._reply.done:
            return
        responses, self._refused = self._refused, []
        is_urgent, room = bool(responses), self._max_bytes
        wait_ms = self._deadline_ms - self._clock.now_ms()
        seen, idle = [], []
        for key in self._changed:
            if room <= 0 and is_urgent:
                break
            if (wanted := self._cached.get(key)) is None:
                seen.append(key)
            elif (data := self._read(wanted, room, room == self._max_bytes)) is None:
                wait_ms = min(wait_ms, RECHECK_MS)
            elif data.error_code or len(data.records) or data.start_offset >= 0:
                del self._cached[key]
                responses.append(data)
                seen.append(key)
                is_urgent, room = True, room - len(data.records)
            else:
                idle.append(data)
        if not is_urgent and wait_ms > 0:
            self._retry.set(wait_ms)
            return
        for key in seen + [(each.topic_id, each.index) for each in idle]:
            del self._changed[key]
        self._reply.resolve(
            ReplicaFetchResponse(leader_broker_epoch=self._own_epoch, partitions=responses + idle)
        )

    def _read(
        self, wanted: ReplicaFetchPartition, room: int, is_first: bool
    ) -> ReplicaPartitionData | None:
        """Return None if records are there but must wait, for the quota or for room."""
        try:
            partition = self._partition(wanted)
            log, state, data = partition.log, partition.state, _partition_data(wanted)
            data.high_watermark = partition.high_watermark
            if wanted.start_offset < log.start_offset:
                data.start_offset = log.start_offset
            if wanted.offset == log.end_offset:
                return data
            limit = min(room, wanted.max_bytes)
            listed = partition.config.leader_throttled_replicas
            is_throttled = self._quota.covers(listed, state, state.leader, self._follower)
            if is_throttled and not (limit := min(limit, self._quota.allowance())):
                return None
            if (records := log.read(wanted.offset, limit, log.end_offset, is_first)) is None:
                return None
        except (KafkaError, StorageError) as error:
            return _partition_data(wanted, refusal_for(error).code)
        if is_throttled:
            self._quota.spend(len(records))
        data.records = records
        return data


def _partition_data(wanted: ReplicaFetchPartition, error_code: int = 0) -> ReplicaPartitionData:
    return ReplicaPartitionData(
        topic_id=wanted.topic_id,
        index=wanted.index,
        leader_epoch=wanted.leader_epoch,
        offset=wanted.offset,
        error_code=error_code,
    )
