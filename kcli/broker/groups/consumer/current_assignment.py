"""How a member gets from what it has to its target, so that no partition ever has two owners."""

from collections.abc import Set

from kcli.broker.groups.consumer.group import (
    ConsumerGroup,
    ConsumerGroupMember,
    Held,
    Holding,
    Partition,
    Progress,
)


def reconcile(
    group: ConsumerGroup, member_id: str, owned: Set[Partition] | None
) -> ConsumerGroupMember:
    """Take the member's next step. `owned` is what it says it has, or None if it does not say."""
    member = group.members[member_id]
    if group.is_reconciled(member):
        return member
    holding, target = member.holding, set(member.target)
    if _still_owns(owned, holding.revoking):
        return member
    kept = {each: epoch for each, epoch in holding.assigned.items() if each in target}
    lost = {each: epoch for each, epoch in holding.assigned.items() if each not in target}
    if _still_owns(owned, lost):
        holding = holding._replace(progress=Progress.UNREVOKED, assigned=kept, revoking=lost)
        return group.put(member._replace(holding=holding))
    epoch = group.assignment_epoch
    assigned = dict.fromkeys(available(group, member), epoch) | kept
    holding = Holding(
        epoch=epoch,
        previous_epoch=holding.previous_epoch if epoch == holding.epoch else holding.epoch,
        progress=Progress.STABLE if len(assigned) == len(target) else Progress.UNRELEASED,
        assigned=assigned,
    )
    return group.put(member._replace(holding=holding))


def available(group: ConsumerGroup, member: ConsumerGroupMember) -> list[Partition]:
    """The part of a member's target that nobody else holds."""
    taken = group.held_by_others(member)
    return [each for each in member.target if each not in taken]


def _still_owns(owned: Set[Partition] | None, partitions: Held) -> bool:
    return bool(partitions) and (owned is None or not owned.isdisjoint(partitions))
