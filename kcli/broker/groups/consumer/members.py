"""Who is in a consumer group, whichever protocol they speak. Refusals are raised as KafkaError."""

from kcli.broker.groups.consumer.group import (
    AWAY,
    JOINING,
    ConsumerGroup,
    ConsumerGroupMember,
    Progress,
)
from kcli.broker.groups.consumer.target_assignment import Scene, remove_members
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
    group: ConsumerGroup, member_id: str, instance_id: str | None, scene: Scene
) -> ConsumerGroupMember:
    """A static member takes over the place and the partitions of its last incarnation."""
    former = group.static_member(instance_id)
    if former and (former.id != member_id or former.holding.epoch == AWAY):
        if member_id != former.id and member_id in group.members:
            raise KafkaError(ErrorCode.INVALID_REQUEST, f"Member id {member_id} is in use.")
        group.drop(former.id)
        holding = former.holding._replace(epoch=JOINING, previous_epoch=JOINING)
        return group.put(former._replace(id=member_id, holding=holding))
    if member_id in group.members:
        return group.members[member_id]
    if len(group.members) >= (most := scene.config.group_consumer_max_size):
        message = f"The group has {most} members, which is group.consumer.max.size."
        raise KafkaError(ErrorCode.GROUP_MAX_SIZE_REACHED, message)
    return group.put(ConsumerGroupMember(member_id, MemberValue()))


def keep_alive(group: ConsumerGroup, member: ConsumerGroupMember, scene: Scene) -> None:
    classic, default_ms = member.profile.classic, scene.config.group_consumer_session_timeout_ms
    group.sessions[member.id] = scene.now_ms + (
        classic.session_timeout_ms if classic else default_ms
    )


def start_duty(group: ConsumerGroup, member: ConsumerGroupMember, scene: Scene) -> None:
    """Give a member its rebalance timeout to do what it was told, unless that is running."""
    group.duties.setdefault(member.id, scene.now_ms + member.profile.rebalance_timeout_ms)


def expire(group: ConsumerGroup, scene: Scene) -> None:
    deadlines = (*group.sessions.items(), *group.duties.items())
    remove_members(group, sorted({id for id, due_ms in deadlines if due_ms <= scene.now_ms}), scene)


def resume(group: ConsumerGroup, scene: Scene) -> None:
    """Give everyone their full time, after a stretch in which the coordinator could not hear."""
    group.duties.clear()
    for member in group.members.values():
        keep_alive(group, member, scene)
        if member.holding.progress is Progress.UNREVOKED and member.holding.revoking:
            start_duty(group, member, scene)
