"""Membership under `group.protocol=consumer`, where the coordinator assigns partitions (KIP-848).

There is one request, the heartbeat. It says what we hold, and its answer what we should hold.
"""

import math
import os
import time
from collections.abc import Iterable

from kcli.client.consumer.commit_requests import Generation
from kcli.client.consumer.group.membership import GroupMembership, MembershipState
from kcli.client.consumer.group.subscription import partition_counts
from kcli.client.errors import UnsupportedError
from kcli.common.topic_partition import TopicPartition
from kcli.protocol.ids import format_id
from kcli.protocol.messages.consumer_group_heartbeat import (
    ConsumerGroupHeartbeatRequest,
    ConsumerGroupHeartbeatResponse,
    ConsumerGroupHeartbeatTopicPartitions,
)

_JOINING, _LEAVING, _LEAVING_FOR_NOW = 0, -1, -2
# After a change, heartbeats start this close together, since another is likely to follow.
_QUICK_HEARTBEAT_S = 0.05

# A topic's id, and a partition of it.
_Slot = tuple[bytes, int]


class ServerAssignedMembership(GroupMembership):
    def _prepare(self) -> None:
        self._member_id = format_id(os.urandom(16))
        self._names: dict[bytes, str] = {}
        self._topics: tuple[str, ...] | None = None
        self._start_over()

    def _start_over(self) -> None:
        self._epoch = _JOINING
        # What the coordinator wants, what polls were last offered, and what they may be reading.
        self._target: set[_Slot] | None = None
        self._offered: set[_Slot] | None = None
        self._claimed: set[_Slot] = set()
        self._heartbeat_at, self._pause_s = 0.0, _QUICK_HEARTBEAT_S

    def _step(self, state: MembershipState) -> float:
        now = time.monotonic()
        if state is MembershipState.LOST:
            return math.inf
        if self._is_poll_late(now) and state is not MembershipState.JOINING:
            self._leave_for_late_poll()
            return 0
        if self._topics is None or now >= self._coordinator.topics_due_at:
            self._resolve_topics()
        if (
            state is MembershipState.STABLE
            and self._offered is not None
            and self._claimed != self._offered
        ):
            self._claimed, self._heartbeat_at = (
                self._offered,
                0.0,
            )  # Others wait for what we let go.
        if now >= self._heartbeat_at:
            self._heartbeat()
        if state is not MembershipState.ASSIGNING and self._target not in (None, self._offered):
            self._offer(state)
        return min(self._heartbeat_at, self._coordinator.topics_due_at) - time.monotonic()

    def _lose(self) -> None:
        self._start_over()
        super()._lose()

    def _leave(self) -> None:
        if self._topics is not None:
            epoch = _LEAVING if self._settings.instance_id is None else _LEAVING_FOR_NOW
            self._coordinator.check(self._coordinator.call_now(self._request(epoch)).error_code)
            self._start_over()

    def _resolve_topics(self) -> None:
        settings, subscription = self._settings, self._subscription
        topics = subscription.resolve(self._brokers, settings)
        create = settings.create_topics and self._topics is None and not subscription.matches
        counts = partition_counts(self._brokers, topics, topics, create=create)
        self._coordinator.schedule_check(topics, counts)
        if topics != self._topics:
            self._topics, self._heartbeat_at, self._pause_s = topics, 0.0, _QUICK_HEARTBEAT_S

    def _request(self, epoch: int) -> ConsumerGroupHeartbeatRequest:
        return ConsumerGroupHeartbeatRequest(
            group_id=self._settings.group_id or "",
            member_id=self._member_id,
            member_epoch=epoch,
            instance_id=self._settings.instance_id,
        )

    def _heartbeat(self) -> None:
        """Every field is sent every time, so that a lost answer needs no special care."""
        request = self._request(self._epoch)
        request.rebalance_timeout_ms = self._settings.max_poll_interval_ms
        request.subscribed_topic_names = list(self._topics or ())
        request.server_assignor = self._settings.remote_assignor
        request.topic_partitions = _by_topic_id(self._claimed)
        try:
            response = self._coordinator.call(request)
        except UnsupportedError as error:
            error.hint = "Leave out group.protocol=consumer, which needs Kafka 4.0 or later."
            raise
        self._coordinator.check(response.error_code, response.error_message)
        self._take_answer(response)

    def _take_answer(self, response: ConsumerGroupHeartbeatResponse) -> None:
        self._epoch, self._member_id = response.member_epoch, response.member_id or self._member_id
        self.generation = Generation(self._epoch, self._member_id, self._settings.instance_id)
        if response.assignment is not None:
            topics = response.assignment.topic_partitions
            target = {(topic.topic_id, index) for topic in topics for index in topic.partitions}
            if target != self._target:
                self._target, self._pause_s = target, _QUICK_HEARTBEAT_S
        pause_s = min(self._pause_s, max(response.heartbeat_interval_ms / 1000, _QUICK_HEARTBEAT_S))
        self._heartbeat_at, self._pause_s = time.monotonic() + pause_s, pause_s * 1.5

    def _offer(self, state: MembershipState) -> None:
        """Hand polls the target, but for topics whose names our metadata does not have yet."""
        target = self._target or set()
        if any(topic_id not in self._names for topic_id, _ in target):
            topics = self._brokers.refresh(self._topics or ()).topics
            self._names |= {t.topic_id: t.name for t in topics if t.name and not t.error_code}
        known = {slot for slot in target if slot[0] in self._names}
        if known != self._offered:
            self._offered, self._claimed = known, self._claimed | known
            self.partitions = sorted(TopicPartition(self._names[t], index) for t, index in known)
            self._move(state, MembershipState.ASSIGNING)


def _by_topic_id(slots: Iterable[_Slot]) -> list[ConsumerGroupHeartbeatTopicPartitions]:
    topics: dict[bytes, list[int]] = {}
    for topic_id, index in sorted(slots):
        topics.setdefault(topic_id, []).append(index)
    return [
        ConsumerGroupHeartbeatTopicPartitions(topic_id=t, partitions=indexes)
        for t, indexes in topics.items()
    ]
