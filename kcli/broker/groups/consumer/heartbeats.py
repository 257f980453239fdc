"""ConsumerGroupHeartbeat: the one request with which a member joins, follows and leaves."""

from typing import NamedTuple

from kcli.broker.groups.consumer import members, target_assignment
from kcli.broker.groups.consumer.current_assignment import reconcile
from kcli.broker.groups.consumer.group import (
    JOIN_EPOCH,
    LEAVE_EPOCH,
    STATIC_LEAVE_EPOCH,
    ConsumerGroup,
    ConsumerGroupMember,
    CurrentAssignment,
)
from kcli.broker.groups.consumer.target_assignment import GroupEnvironment
from kcli.common.topic_partition import TopicIdPartition, by_topic
from kcli.protocol.consumer_group_records import MemberValue
from kcli.protocol.errors import ErrorCode, KafkaError
from kcli.protocol.messages.consumer_group_heartbeat import (
    ConsumerGroupHeartbeatAssignment,
    ConsumerGroupHeartbeatRequest,
    ConsumerGroupHeartbeatResponse,
    ConsumerGroupHeartbeatTopicPartitions,
)
from kcli.protocol.schema import replace

# Each step of a rebalance waits for a heartbeat, so during one the members call more often.
BUSY_INTERVAL_MS = 100


class HeartbeatCall(NamedTuple):
    request: ConsumerGroupHeartbeatRequest
    client_id: str
    client_host: str


def heartbeat(
    call: HeartbeatCall, group: ConsumerGroup, env: GroupEnvironment
) -> ConsumerGroupHeartbeatResponse:
    """Raises KafkaError."""
    request = call.request
    if request.member_epoch in (LEAVE_EPOCH, STATIC_LEAVE_EPOCH):
        return _leave(group, request, env)
    owned = None
    if request.topic_partitions is not None:
        owned = {(t.topic_id, index) for t in request.topic_partitions for index in t.partitions}
    if request.member_epoch == JOIN_EPOCH:
        before = _join(group, request, env)
    else:
        before = members.find(group, request.member_id, request.instance_id)
        _check_epoch(before.current, request.member_epoch, owned)
    target_assignment.update_member(group, before, _metadata(before.metadata, call), env)
    member = reconcile(group, before.id, owned)
    members.keep_alive(group, member, env)
    if (
        member.current.pending_revocation != before.current.pending_revocation
        or before.metadata.classic
    ):
        group.rebalance_deadlines.pop(member.id, None)
    if member.current.pending_revocation:
        members.start_rebalance_timeout(group, member, env)
    response = ConsumerGroupHeartbeatResponse(
        member_id=member.id,
        member_epoch=member.current.epoch,
        heartbeat_interval_ms=_interval_ms(group, env),
    )
    assigned = member.current.assigned
    if assigned.keys() != before.current.assigned.keys() or _may_have_missed_it(request, before):
        topics = [
            ConsumerGroupHeartbeatTopicPartitions(topic_id=t, partitions=p)
            for t, p in by_topic(sorted(assigned)).items()
        ]
        response.assignment = ConsumerGroupHeartbeatAssignment(topic_partitions=topics)
    return response


def _join(
    group: ConsumerGroup, request: ConsumerGroupHeartbeatRequest, env: GroupEnvironment
) -> ConsumerGroupMember:
    rival = group.static_member(request.instance_id)
    # A classic static member never says that it is leaving, so its successor need not wait.
    is_present = rival and rival.current.epoch != STATIC_LEAVE_EPOCH and not rival.metadata.classic
    if rival and is_present and rival.id != request.member_id:
        message = f"Instance id {request.instance_id} belongs to {rival.id}, which has not left."
        raise KafkaError(ErrorCode.UNRELEASED_INSTANCE_ID, message)
    return members.admit(group, request.member_id, request.instance_id, env)


def _leave(
    group: ConsumerGroup, request: ConsumerGroupHeartbeatRequest, env: GroupEnvironment
) -> ConsumerGroupHeartbeatResponse:
    member = members.find(group, request.member_id, request.instance_id)
    if request.member_epoch == LEAVE_EPOCH:
        target_assignment.remove_members(group, [member.id], env)
    else:
        assigned = dict.fromkeys(member.current.assigned, JOIN_EPOCH)
        current = member.current._replace(
            epoch=STATIC_LEAVE_EPOCH, assigned=assigned, pending_revocation={}
        )
        group.put(member._replace(current=current))
        group.rebalance_deadlines.pop(member.id, None)
    return ConsumerGroupHeartbeatResponse(member_id=member.id, member_epoch=request.member_epoch)


def _check_epoch(
    current: CurrentAssignment, epoch: int, owned: set[TopicIdPartition] | None
) -> None:
    if epoch == current.epoch:
        return
    # The answer that took it to the next epoch may have been lost.
    is_harmless = owned is not None and owned <= current.assigned.keys()
    if not (is_harmless and epoch == current.previous_epoch < current.epoch):
        raise KafkaError(
            ErrorCode.FENCED_MEMBER_EPOCH,
            f"The member sent epoch {epoch}, but is in epoch {current.epoch}. "
            "It must give up its partitions and join again.",
        )


def _metadata(known: MemberValue, call: HeartbeatCall) -> MemberValue:
    """A heartbeat leaves out what has not changed."""
    request, names = call.request, call.request.subscribed_topic_names
    told = {
        "instance_id": request.instance_id,
        "rack_id": request.rack_id,
        "rebalance_timeout_ms": None
        if request.rebalance_timeout_ms == -1
        else request.rebalance_timeout_ms,
        "server_assignor": request.server_assignor,
        "subscribed_topic_names": None if names is None else sorted(set(names)),
        "subscribed_topic_regex": request.subscribed_topic_regex,
    }
    changes = {name: value for name, value in told.items() if value is not None}
    client = {"client_id": call.client_id, "client_host": call.client_host}
    return replace(known, classic=None, **client, **changes)


def _may_have_missed_it(
    request: ConsumerGroupHeartbeatRequest, member: ConsumerGroupMember
) -> bool:
    """After any error, a client sends all its fields again."""
    subscription = (request.subscribed_topic_names, request.subscribed_topic_regex)
    return request.member_epoch in (JOIN_EPOCH, member.current.previous_epoch) or (
        request.rebalance_timeout_ms != -1
        and request.topic_partitions is not None
        and subscription != (None, None)
    )


def _interval_ms(group: ConsumerGroup, env: GroupEnvironment) -> int:
    usual_ms = env.config.group_consumer_heartbeat_interval_ms
    if all(
        group.is_reconciled(m) or m.current.epoch == STATIC_LEAVE_EPOCH
        for m in group.members.values()
    ):
        return usual_ms
    # A large group would otherwise keep the broker busy with heartbeats.
    return min(usual_ms, max(BUSY_INTERVAL_MS, 2 * len(group.members)))
