"""The classic protocol's requests, from members that a migrating group has yet to replace.

The broker assigns, so none of them leads, and a member's generation is its member epoch.
Refusals are raised as KafkaError.
"""

from collections.abc import Iterable, Mapping

from kcli.broker.groups.classic.group import ClassicMember as ClassicGroupMember
from kcli.broker.groups.consumer import members, target_assignment
from kcli.broker.groups.consumer.current_assignment import available, reconcile
from kcli.broker.groups.consumer.group import (
    ConsumerGroup,
    ConsumerGroupMember,
    MemberState,
)
from kcli.broker.groups.consumer.target_assignment import GroupEnvironment
from kcli.broker.groups.manager import Join
from kcli.common.topic_partition import TopicIdPartition, by_topic
from kcli.metadata.image import MetadataImage
from kcli.protocol import codec, consumer
from kcli.protocol.consumer_group_records import ClassicMemberMetadata, ClassicProtocol, MemberValue
from kcli.protocol.errors import ErrorCode, KafkaError, ProtocolError
from kcli.protocol.messages.heartbeat import HeartbeatRequest
from kcli.protocol.messages.join_group import JoinGroupResponse
from kcli.protocol.messages.leave_group import MemberIdentity
from kcli.protocol.messages.sync_group import SyncGroupRequest, SyncGroupResponse


def join(call: Join, group: ConsumerGroup, env: GroupEnvironment) -> JoinGroupResponse:
    if env.config.group_consumer_migration_policy == "disabled" or not _accepts(group, call):
        raise KafkaError(ErrorCode.INCONSISTENT_GROUP_PROTOCOL)
    try:
        subscription = consumer.decode_subscription(next(iter(call.protocols.values())))
    except ProtocolError:
        raise KafkaError(ErrorCode.INCONSISTENT_GROUP_PROTOCOL) from None
    if not call.member_id and call.instance_id is None and call.must_confirm_id:
        return JoinGroupResponse(error_code=ErrorCode.MEMBER_ID_REQUIRED, member_id=call.fresh_id)
    if call.member_id and call.instance_id is not None:
        member = members.find(group, call.member_id, call.instance_id)
    else:
        member = members.admit(group, call.member_id or call.fresh_id, call.instance_id, env)
    target_assignment.update_member(group, member, metadata_of(call, subscription), env)
    owned = set(partitions_of(subscription.owned_partitions, env.image))
    member = reconcile(group, member.id, owned)
    members.keep_alive(group, member, env)
    group.rebalance_deadlines.pop(member.id, None)
    members.start_rebalance_timeout(group, member, env)
    return JoinGroupResponse(
        generation_id=member.current.epoch,
        protocol_type=consumer.PROTOCOL_TYPE,
        protocol_name=next(iter(call.protocols)),
        member_id=member.id,
    )


def _accepts(group: ConsumerGroup, call: Join) -> bool:
    """The classic members need a protocol in common, for the day that they are alone."""
    others = [protocols_of(member) for member in group.members.values() if member.metadata.classic]
    is_shared = any(all(name in other for other in others) for name in call.protocols)
    return is_shared and call.protocol_type == consumer.PROTOCOL_TYPE


def sync(
    request: SyncGroupRequest, group: ConsumerGroup, env: GroupEnvironment
) -> SyncGroupResponse:
    member = _find(group, request)
    protocol = next(iter(protocols_of(member)))
    if request.protocol_type not in (None, consumer.PROTOCOL_TYPE):
        raise KafkaError(ErrorCode.INCONSISTENT_GROUP_PROTOCOL)
    if request.protocol_name not in (None, protocol):
        raise KafkaError(ErrorCode.INCONSISTENT_GROUP_PROTOCOL)
    members.keep_alive(group, member, env)
    if (
        member.current.epoch < group.epoch
        and member.current.state is not MemberState.UNREVOKED_PARTITIONS
    ):
        members.start_rebalance_timeout(group, member, env)
        return SyncGroupResponse(error_code=ErrorCode.REBALANCE_IN_PROGRESS)
    group.rebalance_deadlines.pop(member.id, None)
    return SyncGroupResponse(
        protocol_type=consumer.PROTOCOL_TYPE,
        protocol_name=protocol,
        assignment=assignment_of(member, env.image),
    )


def heartbeat(request: HeartbeatRequest, group: ConsumerGroup, env: GroupEnvironment) -> ErrorCode:
    """A classic member takes each step of its reconciliation by joining again."""
    member_id = _find(group, request).id
    target_assignment.refresh(group, env)
    member = group.members[member_id]
    members.keep_alive(group, member, env)
    current = member.current
    is_waiting = (
        current.epoch == group.epoch
        and current.state is MemberState.UNRELEASED_PARTITIONS
        and len(available(group, member)) < len(member.target)
    )
    if is_waiting or group.is_reconciled(member):
        return ErrorCode.NONE
    members.start_rebalance_timeout(group, member, env)
    return ErrorCode.REBALANCE_IN_PROGRESS


def leave(
    leavers: list[MemberIdentity], group: ConsumerGroup, env: GroupEnvironment
) -> list[ErrorCode]:
    """An administrator may remove members of either protocol this way."""
    errors, leaving = [], {}
    for leaver in leavers:
        static = group.static_member(leaver.group_instance_id)
        member_id = leaver.member_id or (static.id if static else "")
        try:
            leaving[member_id] = members.find(group, member_id, leaver.group_instance_id)
        except KafkaError as error:
            errors.append(error.code)
        else:
            errors.append(ErrorCode.NONE)
    target_assignment.remove_members(group, list(leaving), env)
    return errors


def _find(
    group: ConsumerGroup, request: SyncGroupRequest | HeartbeatRequest
) -> ConsumerGroupMember:
    member = members.find(group, request.member_id, request.group_instance_id)
    if not member.metadata.classic:
        raise KafkaError(ErrorCode.UNKNOWN_MEMBER_ID)
    if request.generation_id != member.current.epoch:
        raise KafkaError(ErrorCode.ILLEGAL_GENERATION)
    return member


def metadata_of(who: Join | ClassicGroupMember, subscription: consumer.Subscription) -> MemberValue:
    protocols = [ClassicProtocol(name=name, metadata=data) for name, data in who.protocols.items()]
    return MemberValue(
        instance_id=who.instance_id,
        rack_id=subscription.rack_id,
        client_id=who.client_id,
        client_host=who.client_host,
        subscribed_topic_names=sorted(set(subscription.topics)),
        rebalance_timeout_ms=who.rebalance_timeout_ms,
        classic=ClassicMemberMetadata(
            session_timeout_ms=who.session_timeout_ms, supported_protocols=protocols
        ),
    )


def protocols_of(member: ConsumerGroupMember) -> Mapping[str, bytes]:
    assert member.metadata.classic
    return {each.name: each.metadata for each in member.metadata.classic.supported_protocols}


def partitions_of(
    topics: Iterable[consumer.TopicPartitions], image: MetadataImage
) -> list[TopicIdPartition]:
    return [
        (image.topics[each.topic].id, index)
        for each in topics
        if each.topic in image.topics
        for index in each.partitions
    ]


def assignment_of(member: ConsumerGroupMember, image: MetadataImage) -> bytes:
    """What a classic leader would have sent, in the version of the member's subscription."""
    topics = [
        consumer.TopicPartitions(topic=image.topics.by_id[topic_id].name, partitions=indexes)
        for topic_id, indexes in by_topic(sorted(member.current.assigned)).items()
        if topic_id in image.topics.by_id
    ]
    version = codec.read_int16(next(iter(protocols_of(member).values())), "Subscription")
    version = max(0, min(version, consumer.NEWEST_VERSION))
    return consumer.encode_blob(consumer.Assignment(assigned_partitions=topics), version)
