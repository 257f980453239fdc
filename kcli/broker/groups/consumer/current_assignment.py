"""Reconciliation (KIP-848): a member's way to its target, on which no two share a partition."""

from collections.abc import Set

from kcli.broker.groups.consumer.group import (
    ConsumerGroup,
    ConsumerGroupMember,
    CurrentAssignment,
    Held,
    MemberState,
)
from kcli.common.topic_partition import TopicIdPartition


def reconcile(
    group: ConsumerGroup, member_id: str, owned: Set[TopicIdPartition] | None
) -> ConsumerGroupMember:
    """Take the member's next step. `owned` is what it says it has, or None if it does not say."""
    member = group.members[member_id]
    if group.is_reconciled(member):
        return member
    current, target = member.current, set(member.target)
    if _still_owns(owned, current.pending_revocation):
        return member
    kept = {each: epoch for each, epoch in current.assigned.items() if each in target}
    lost = {each: epoch for each, epoch in current.assigned.items() if each not in target}
    if _still_owns(owned, lost):
        current = current._replace(
            state=MemberState.UNREVOKED_PARTITIONS, assigned=kept, pending_revocation=lost
        )
        return group.put(member._replace(current=current))
    epoch = group.assignment_epoch
    assigned = dict.fromkeys(available(group, member), epoch) | kept
    current = CurrentAssignment(
        epoch=epoch,
        previous_epoch=current.previous_epoch if epoch == current.epoch else current.epoch,
        state=MemberState.STABLE
        if len(assigned) == len(target)
        else MemberState.UNRELEASED_PARTITIONS,
        assigned=assigned,
    )
    return group.put(member._replace(current=current))


def available(group: ConsumerGroup, member: ConsumerGroupMember) -> list[TopicIdPartition]:
    """The part of a member's target that nobody else holds."""
    taken = group.held_by_others(member)
    return [each for each in member.target if each not in taken]


def _still_owns(owned: Set[TopicIdPartition] | None, partitions: Held) -> bool:
    return bool(partitions) and (owned is None or not owned.isdisjoint(partitions))
