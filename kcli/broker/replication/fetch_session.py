"""The leader's side of replication: one follower's standing orders, and their deliveries."""

from collections.abc import Callable

from kcli.broker.refusals import refusal_for
from kcli.broker.replication.partition import Key, Partition
from kcli.broker.replication.quota import RECHECK_MS, ReplicationQuota
from kcli.common.clock import Alarm, Clock
from kcli.common.pending import Pending
from kcli.protocol.errors import ErrorCode, KafkaError
from kcli.protocol.internal.replica_fetch import (
    Delivery,
    Order,
    ReplicaFetchRequest,
    ReplicaFetchResponse,
)
from kcli_storage.errors import StorageError

# Finds a partition that this broker leads in a leader epoch, or raises KafkaError.
FindLed = Callable[[bytes, int, int], Partition]


class ReplicaFetchSession:
    def __init__(
        self, follower: int, clock: Clock, led: FindLed, throttle: ReplicationQuota
    ) -> None:
        self._follower, self._led, self._throttle = follower, led, throttle
        self._clock = clock
        self._newest = (-1, -1)
        self._orders: dict[Key, Order] = {}
        self._changed: dict[Key, None] = {}  # Orders worth a look, those that waited longest first.
        self._refused: list[Delivery] = []
        self._reply: Pending[ReplicaFetchResponse] = Pending.of(ReplicaFetchResponse())
        self._max_bytes = self._deadline_ms = self._own_epoch = 0
        self._look = Alarm(clock, self._deliver)

    def fetch(self, request: ReplicaFetchRequest, own_epoch: int) -> Pending[ReplicaFetchResponse]:
        if (request.broker_epoch, request.sequence) <= self._newest:
            return Pending.of(
                ReplicaFetchResponse(error_code=ErrorCode.INVALID_FETCH_SESSION_EPOCH)
            )
        if request.broker_epoch != self._newest[0]:
            self._orders.clear()
        self._newest, self._own_epoch = (request.broker_epoch, request.sequence), own_epoch
        self._reply.resolve(ReplicaFetchResponse(leader_broker_epoch=own_epoch))
        reply = self._reply = Pending()
        self._max_bytes = request.max_bytes
        self._deadline_ms = self._clock.now_ms() + request.max_wait_ms
        for order in request.orders:
            self._take(order, request.broker_epoch)
        self._deliver()
        return reply

    def changed(self, key: Key, at_once: bool) -> None:
        if key in self._orders:
            self._changed[key] = None
            if at_once and not self._reply.done:
                self._look.set()

    def _take(self, order: Order, broker_epoch: int) -> None:
        key = (order.topic_id, order.index)
        self._orders.pop(key, None)
        try:
            partition = self._partition(order)
        except KafkaError as error:
            self._refused.append(_delivery(order, error.code))
            return
        log = partition.log
        if divergence := partition.divergence(order.offset, order.last_epoch):
            refusal = _delivery(order)
            refusal.diverging_epoch, refusal.diverging_end = divergence
        elif not log.start_offset <= order.offset <= log.end_offset:
            refusal = _delivery(order, ErrorCode.OFFSET_OUT_OF_RANGE)
            refusal.start_offset = log.start_offset
        else:
            self._orders[key], self._changed[key] = order, None
            partition.follower_fetched(self._follower, broker_epoch, order)
            return
        self._refused.append(refusal)

    def _partition(self, order: Order) -> Partition:
        partition = self._led(order.topic_id, order.index, order.leader_epoch)
        if (
            self._follower not in partition.state.replicas
            or self._follower == partition.state.leader
        ):
            raise KafkaError(ErrorCode.UNKNOWN_LEADER_EPOCH)  # One of us has old metadata.
        return partition

    def _deliver(self) -> None:
        if self._reply.done:
            return
        deliveries, self._refused = self._refused, []
        is_urgent, room = bool(deliveries), self._max_bytes
        wait_ms = self._deadline_ms - self._clock.now_ms()
        seen, idle = [], []
        for key in self._changed:
            if room <= 0 and is_urgent:
                break
            if (order := self._orders.get(key)) is None:
                seen.append(key)
            elif (delivery := self._fill(order, room, room == self._max_bytes)) is None:
                wait_ms = min(wait_ms, RECHECK_MS)
            elif delivery.error_code or len(delivery.records) or delivery.start_offset >= 0:
                del self._orders[key]
                deliveries.append(delivery)
                seen.append(key)
                is_urgent, room = True, room - len(delivery.records)
            else:
                idle.append(delivery)
        if not is_urgent and wait_ms > 0:
            self._look.set(wait_ms)
            return
        for key in seen + [(each.topic_id, each.index) for each in idle]:
            del self._changed[key]
        self._reply.resolve(
            ReplicaFetchResponse(leader_broker_epoch=self._own_epoch, deliveries=deliveries + idle)
        )

    def _fill(self, order: Order, room: int, is_first: bool) -> Delivery | None:
        """Return None if records are there but must wait, for the throttle or for room."""
        try:
            partition = self._partition(order)
            log, state, delivery = partition.log, partition.state, _delivery(order)
            delivery.high_watermark = partition.high_watermark
            if order.start_offset < log.start_offset:
                delivery.start_offset = log.start_offset
            if order.offset == log.end_offset:
                return delivery
            limit = min(room, order.max_bytes)
            listed = partition.config.leader_throttled_replicas
            is_throttled = self._throttle.covers(listed, state, state.leader, self._follower)
            if is_throttled and not (limit := min(limit, self._throttle.allowance())):
                return None
            if (records := log.read(order.offset, limit, log.end_offset, is_first)) is None:
                return None
        except (KafkaError, StorageError) as error:
            return _delivery(order, refusal_for(error).code)
        if is_throttled:
            self._throttle.spend(len(records))
        delivery.records = records
        return delivery


def _delivery(order: Order, error_code: int = 0) -> Delivery:
    return Delivery(
        topic_id=order.topic_id,
        index=order.index,
        leader_epoch=order.leader_epoch,
        offset=order.offset,
        error_code=error_code,
    )
