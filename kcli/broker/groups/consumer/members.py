"""Who is in a consumer group, whichever protocol they speak. Refusals are raised as KafkaError."""

from kcli.broker.groups.consumer.group import (
    JOIN_EPOCH,
    STATIC_LEAVE_EPOCH,
    ConsumerGroup,
    ConsumerGroupMember,
    MemberState,
)
from kcli.broker.groups.consumer.target_assignment import GroupEnvironment, remove_members
from kcli.protocol.consumer_group_records import MemberValue
from kcli.protocol.errors import ErrorCode, KafkaError


def find(group: ConsumerGroup, member_id: str, instance_id: str | None) -> ConsumerGroupMember:
    member = (
        group.members.get(member_id) if instance_id is None else group.static_member(instance_id)
    )
    if member is None:
        who = f"Member {member_id}" if instance_id is None else f"Instance {instance_id}"
        raise KafkaError(ErrorCode.UNKNOWN_MEMBER_ID, f"{who} is not in group {group.id}.")
    if member.id != member_id:
        message = f"Instance id {instance_id} now belongs to member {member.id}."
        raise KafkaError(ErrorCode.FENCED_INSTANCE_ID, message)
    return member


def admit(
    group: ConsumerGroup, member_id: str, instance_id: str | None, env: GroupEnvironment
) -> ConsumerGroupMember:
    """A static member takes over the place and the partitions of its last incarnation."""
    former = group.static_member(instance_id)
    if former and (former.id != member_id or former.current.epoch == STATIC_LEAVE_EPOCH):
        if member_id != former.id and member_id in group.members:
            raise KafkaError(ErrorCode.INVALID_REQUEST, f"Member id {member_id} is in use.")
        group.drop(former.id)
        current = former.current._replace(epoch=JOIN_EPOCH, previous_epoch=JOIN_EPOCH)
        return group.put(former._replace(id=member_id, current=current))
    if member_id in group.members:
        return group.members[member_id]
    if len(group.members) >= (most := env.config.group_consumer_max_size):
        message = f"The group has {most} members, which is group.consumer.max.size."
        raise KafkaError(ErrorCode.GROUP_MAX_SIZE_REACHED, message)
    return group.put(ConsumerGroupMember(member_id, MemberValue()))


def keep_alive(group: ConsumerGroup, member: ConsumerGroupMember, env: GroupEnvironment) -> None:
    classic, default_ms = member.metadata.classic, env.config.group_consumer_session_timeout_ms
    group.session_deadlines[member.id] = env.now_ms + (
        classic.session_timeout_ms if classic else default_ms
    )


def start_rebalance_timeout(
    group: ConsumerGroup, member: ConsumerGroupMember, env: GroupEnvironment
) -> None:
    """Give a member its rebalance timeout to do what it was told, unless that is running."""
    group.rebalance_deadlines.setdefault(
        member.id, env.now_ms + member.metadata.rebalance_timeout_ms
    )


def expire(group: ConsumerGroup, env: GroupEnvironment) -> None:
    deadlines = (*group.session_deadlines.items(), *group.rebalance_deadlines.items())
    remove_members(group, sorted({id for id, due_ms in deadlines if due_ms <= env.now_ms}), env)


def resume(group: ConsumerGroup, env: GroupEnvironment) -> None:
    """Give everyone their full time, after a stretch in which the coordinator could not hear."""
    group.rebalance_deadlines.clear()
    for member in group.members.values():
        keep_alive(group, member, env)
        if (
            member.current.state is MemberState.UNREVOKED_PARTITIONS
            and member.current.pending_revocation
        ):
            start_rebalance_timeout(group, member, env)
