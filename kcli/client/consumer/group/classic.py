"""Membership under `group.protocol=classic`, where one of the members assigns the partitions."""

import math
import time

from kcli.client.consumer.commit_requests import Generation
from kcli.client.consumer.group.coordinator_channel import CoordinatorChannel
from kcli.client.consumer.group.membership import GroupMembership, MembershipState
from kcli.client.consumer.group.subscription import (
    TopicSubscription,
    decode_assigned,
    encode_subscription,
    members_of,
    partition_counts,
    perform_assignment,
)
from kcli.client.consumer.settings import ConsumerSettings
from kcli.client.network.brokers import Brokers
from kcli.common.topic_partition import TopicPartition
from kcli.protocol import consumer as blobs
from kcli.protocol.errors import ErrorCode
from kcli.protocol.messages.heartbeat import HeartbeatRequest
from kcli.protocol.messages.join_group import (
    JoinGroupRequest,
    JoinGroupRequestProtocol,
    JoinGroupResponse,
)
from kcli.protocol.messages.leave_group import LeaveGroupRequest, MemberIdentity
from kcli.protocol.messages.sync_group import SyncGroupRequest


class ClassicRequests:
    """A member's requests. Each method makes one attempt, and a refusal is a KafkaError."""

    def __init__(
        self, settings: ConsumerSettings, brokers: Brokers, coordinator: CoordinatorChannel
    ) -> None:
        self._settings, self._brokers, self._coordinator = settings, brokers, coordinator
        self._group = settings.group_id or ""
        self.generation = Generation(instance_id=settings.instance_id)
        self._topics: tuple[str, ...] = ()
        # The topics whose partitions we assigned as the leader, and their counts at the time.
        self._assigned_topics: set[str] = set()
        self._counts: dict[str, int] = {}

    def join(
        self, subscription: TopicSubscription, held: list[TopicPartition], held_since: int
    ) -> list[TopicPartition]:
        """Enter the next generation, still holding `held`, and return our partitions in it."""
        settings, brokers = self._settings, self._brokers
        topics = subscription.resolve(brokers, settings)
        # Only a topic that is new to us may be created: one that was deleted should stay so.
        create = settings.create_topics and topics != self._topics and not subscription.matches
        self._counts = partition_counts(brokers, topics, topics, create=create)
        self._topics, self._assigned_topics = topics, set()
        joined = self._enter(held, held_since)
        sync = SyncGroupRequest(
            group_id=self._group,
            generation_id=joined.generation_id,
            member_id=joined.member_id,
            group_instance_id=settings.instance_id,
            protocol_type=blobs.PROTOCOL_TYPE,
            protocol_name=joined.protocol_name,
        )
        if joined.leader == joined.member_id:
            members = members_of(joined)
            self._assigned_topics = {topic for member in members for topic in member.topics}
            self._counts = partition_counts(brokers, self._assigned_topics, topics)
            if not joined.skip_assignment:
                sync.assignments = perform_assignment(
                    joined.protocol_name or "", members, self._counts
                )
        synced = self._coordinator.call(sync, settings.max_poll_interval_ms / 1000)
        self._check(synced.error_code)
        self._coordinator.schedule_check(self._topics, self._counts)
        return decode_assigned(synced.assignment)

    def heartbeat(self) -> None:
        request = HeartbeatRequest(
            group_id=self._group,
            generation_id=self.generation.id,
            member_id=self.generation.member_id,
            group_instance_id=self._settings.instance_id,
        )
        self._check(self._coordinator.call(request).error_code)

    def topics_changed(self, subscription: TopicSubscription) -> bool:
        """Whether a pattern matches other topics now, or the partitions that we assigned did."""
        if subscription.resolve(self._brokers, self._settings) != self._topics:
            return True
        counts = partition_counts(
            self._brokers, {*self._topics, *self._assigned_topics}, self._topics
        )
        self._coordinator.schedule_check(self._topics, counts)
        return bool(self._assigned_topics) and counts != self._counts

    def leave(self) -> None:
        """Give up our place at once. A static member keeps it until its session ends."""
        member_id = self.generation.member_id
        if member_id and self._settings.instance_id is None:
            members = [MemberIdentity(member_id=member_id)]
            request = LeaveGroupRequest(group_id=self._group, member_id=member_id, members=members)
            self._check(self._coordinator.call_now(request).error_code)
            self._forget_id()

    def _enter(self, held: list[TopicPartition], held_since: int) -> JoinGroupResponse:
        settings = self._settings
        protocols = [
            JoinGroupRequestProtocol(
                name=name, metadata=encode_subscription(name, self._topics, held, held_since)
            )
            for name in settings.assignors
        ]
        while True:
            request = JoinGroupRequest(
                group_id=self._group,
                session_timeout_ms=settings.session_timeout_ms,
                rebalance_timeout_ms=settings.max_poll_interval_ms,
                member_id=self.generation.member_id,
                group_instance_id=settings.instance_id,
                protocol_type=blobs.PROTOCOL_TYPE,
                protocols=protocols,
            )
            joined = self._coordinator.call(request, settings.max_poll_interval_ms / 1000)
            if joined.error_code != ErrorCode.MEMBER_ID_REQUIRED:
                self._check(joined.error_code)
            self.generation = Generation(
                joined.generation_id, joined.member_id, settings.instance_id
            )
            if not joined.error_code:
                return joined

    def _check(self, code: int) -> None:
        if code == ErrorCode.UNKNOWN_MEMBER_ID:
            self._forget_id()
        self._coordinator.check(code)

    def _forget_id(self) -> None:
        self.generation = Generation(instance_id=self._settings.instance_id)


class ClassicMembership(GroupMembership):
    def _prepare(self) -> None:
        self._member = ClassicRequests(self._settings, self._brokers, self._coordinator)

    def _step(self, state: MembershipState) -> float:
        member, now = self._member, time.monotonic()
        interval_s = self._settings.heartbeat_interval_ms / 1000
        topics_due_at = (
            self._coordinator.topics_due_at if state is MembershipState.STABLE else math.inf
        )
        if state is MembershipState.LOST:
            return math.inf
        if state is MembershipState.JOINING:
            held_since = self.generation.id if self._held else -1
            self.partitions = member.join(self._subscription, self._held, held_since)
            self.generation = member.generation
            self._heartbeat_at = time.monotonic() + interval_s
            self._move(state, MembershipState.ASSIGNING)
        elif self._is_poll_late(now):
            self._leave_for_late_poll()
        elif now >= self._heartbeat_at:
            self._heartbeat_at = now + interval_s
            member.heartbeat()
        elif now < topics_due_at:
            return min(self._heartbeat_at, topics_due_at) - now
        elif member.topics_changed(self._subscription):
            self._rebalance(state)
        return 0

    def _leave(self) -> None:
        self._member.leave()
