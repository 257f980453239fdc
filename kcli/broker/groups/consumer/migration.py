"""Turns a classic group into a consumer group and back, while its members carry on (KIP-848)."""

from kcli.broker.groups.classic.group import ClassicGroup, ClassicGroupState, ClassicMember
from kcli.broker.groups.consumer import classic_members, members
from kcli.broker.groups.consumer.group import (
    ConsumerGroup,
    ConsumerGroupMember,
    CurrentAssignment,
)
from kcli.broker.groups.consumer.target_assignment import GroupEnvironment
from kcli.common.topic_partition import TopicIdPartition
from kcli.protocol import consumer
from kcli.protocol.errors import ErrorCode, KafkaError, ProtocolError

# Their members need nothing from an assignment but its partitions, whatever else it carries.
_PLAIN_ASSIGNORS = ("range", "roundrobin", "sticky", "cooperative-sticky")


def upgrade(classic: ClassicGroup, env: GroupEnvironment) -> ConsumerGroup:
    """Raises KafkaError."""
    group = ConsumerGroup(classic.id)
    if not classic.members:
        return group
    policy = env.config.group_consumer_migration_policy
    if policy not in ("bidirectional", "upgrade"):
        raise _refusal(classic, f"group.consumer.migration.policy is {policy}")
    if classic.protocol_type != consumer.PROTOCOL_TYPE:
        raise _refusal(classic, "they are not consumers")
    if len(classic.members) > env.config.group_consumer_max_size:
        raise _refusal(classic, "they are more than group.consumer.max.size")
    group.epoch = group.assignment_epoch = max(classic.generation, 1)
    claimed: set[TopicIdPartition] = set()
    for member in classic.members.values():
        claimed.update(group.put(_upgraded(classic, member, group.epoch, claimed, env)).target)
    members.resume(group, env)
    return group


def _upgraded(
    classic: ClassicGroup,
    member: ClassicMember,
    epoch: int,
    claimed: set[TopicIdPartition],
    env: GroupEnvironment,
) -> ConsumerGroupMember:
    try:
        subscription = consumer.decode_subscription(next(iter(member.protocols.values())))
        assignment = consumer.decode_assignment(member.assignment)
    except ProtocolError:
        raise _refusal(classic, "their subscriptions or assignments cannot be read") from None
    if assignment.user_data and classic.protocol not in _PLAIN_ASSIGNORS:
        raise _refusal(classic, "their assignor sends data of its own")
    # In a rebalance the last assignment may be gone, while cooperative members still have it.
    topics = assignment.assigned_partitions if member.assignment else subscription.owned_partitions
    held = sorted(set(classic_members.partitions_of(topics, env.image)) - claimed)
    current = CurrentAssignment(epoch, epoch, assigned=dict.fromkeys(held, epoch))
    return ConsumerGroupMember(
        member.id, classic_members.metadata_of(member, subscription), current, tuple(held)
    )


def _refusal(classic: ClassicGroup, cause: str) -> KafkaError:
    message = (
        f"Group {classic.id} has members of the classic protocol, and cannot migrate: {cause}."
    )
    return KafkaError(ErrorCode.GROUP_ID_NOT_FOUND, message)


def downgrade(group: ConsumerGroup, env: GroupEnvironment) -> ClassicGroup | None:
    """The classic group that takes over once only classic members are left, if it may."""
    if not group.members or not all(each.metadata.classic for each in group.members.values()):
        return None
    if env.config.group_consumer_migration_policy not in ("bidirectional", "downgrade"):
        return None
    if len(group.members) > env.config.group_max_size:
        return None
    classic = ClassicGroup(group.id)
    classic.state, classic.state_since_wall_ms = ClassicGroupState.STABLE, env.wall_ms
    # The latest epoch that a member was told. Those in it hear of the rebalance, and lose nothing.
    classic.generation = max(member.current.epoch for member in group.members.values())
    classic.protocol_type = consumer.PROTOCOL_TYPE
    for member in group.members.values():
        classic.add(_downgraded(member, env))
    classic.protocol = classic.elect_protocol()
    classic.subscriptions = [classic.subscription_of(each) for each in classic.members.values()]
    return classic


def _downgraded(member: ConsumerGroupMember, env: GroupEnvironment) -> ClassicMember:
    metadata = member.metadata
    assert metadata.classic
    classic = ClassicMember(
        member.id, metadata.instance_id, metadata.client_id, metadata.client_host
    )
    classic.session_timeout_ms = metadata.classic.session_timeout_ms
    classic.rebalance_timeout_ms = metadata.rebalance_timeout_ms
    classic.protocols = dict(classic_members.protocols_of(member))
    classic.assignment = classic_members.assignment_of(member, env.image)
    classic.keep_alive(env.now_ms)
    return classic
