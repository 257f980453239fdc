"""What a consumer group is at one moment (KIP-848)."""

import copy
from collections import Counter
from collections.abc import Mapping
from enum import IntEnum
from types import MappingProxyType
from typing import NamedTuple, Self

from kcli.broker.groups.group import Committer, Group, Offsets
from kcli.common.topic_partition import TopicIdPartition
from kcli.protocol import consumer
from kcli.protocol.consumer_group_records import MemberValue
from kcli.protocol.errors import ErrorCode

Held = Mapping[TopicIdPartition, int]  # With the member epoch in which each was handed over.

# Member epochs with a meaning of their own. A static member has the last while it restarts.
JOIN_EPOCH, LEAVE_EPOCH, STATIC_LEAVE_EPOCH = 0, -1, -2


class MemberState(IntEnum):
    STABLE = 0
    UNREVOKED_PARTITIONS = 1  # It must give partitions up before it may enter the next epoch.
    UNRELEASED_PARTITIONS = 2  # It waits for partitions that others have yet to give up.


class CurrentAssignment(NamedTuple):
    epoch: int = JOIN_EPOCH
    previous_epoch: int = -1
    state: MemberState = MemberState.STABLE
    assigned: Held = MappingProxyType({})
    pending_revocation: Held = MappingProxyType({})


class ConsumerGroupMember(NamedTuple):
    id: str
    metadata: MemberValue
    current: CurrentAssignment = CurrentAssignment()
    target: tuple[TopicIdPartition, ...] = ()


class ConsumerGroup(Group):
    """An event changes a `draft`, which replaces the group once the difference is in the log.

    So members, and all that they refer to, are replaced and never changed.
    """

    protocol_type = consumer.PROTOCOL_TYPE
    type = "consumer"

    def __init__(self, id: str) -> None:
        self.id = id
        self.epoch = 1  # Rises with every change that calls for new targets.
        self.assignment_epoch = 1  # The epoch that the members' targets were made for.
        self.assigned_wall_ms = 0
        self.metadata_hash = 0
        self.members: dict[str, ConsumerGroupMember] = {}
        self.resolved_regexes: dict[str, list[str]] = {}  # The topics of each regular expression.
        # The rest is not stored.
        self.image_offset = -1  # When `resolved_regexes` and `metadata_hash` were last checked.
        self.session_deadlines: dict[str, int] = {}
        self.rebalance_deadlines: dict[str, int] = {}  # To have revoked, joined or synced.

    def draft(self) -> Self:
        draft = copy.copy(self)
        draft.members = dict(self.members)
        draft.session_deadlines, draft.rebalance_deadlines = (
            dict(self.session_deadlines),
            dict(self.rebalance_deadlines),
        )
        return draft

    @property
    def state_name(self) -> str:
        if not self.members:
            return "Empty"
        if self.epoch > self.assignment_epoch:
            return "Assigning"
        return "Stable" if all(map(self.is_reconciled, self.members.values())) else "Reconciling"

    @property
    def is_empty(self) -> bool:
        return not self.members

    def is_reconciled(self, member: ConsumerGroupMember) -> bool:
        current = member.current
        return current.state is MemberState.STABLE and current.epoch == self.assignment_epoch

    def put(self, member: ConsumerGroupMember) -> ConsumerGroupMember:
        self.members[member.id] = member
        return member

    def drop(self, member_id: str) -> None:
        del self.members[member_id]
        self.session_deadlines.pop(member_id, None)
        self.rebalance_deadlines.pop(member_id, None)

    def static_member(self, instance_id: str | None) -> ConsumerGroupMember | None:
        members = () if instance_id is None else self.members.values()
        return next((each for each in members if each.metadata.instance_id == instance_id), None)

    def topics_of(self, member: ConsumerGroupMember) -> list[str]:
        matched = self.resolved_regexes.get(member.metadata.subscribed_topic_regex or "", ())
        return [*member.metadata.subscribed_topic_names, *matched]

    def subscribed_topics(self) -> set[str]:
        return {name for member in self.members.values() for name in self.topics_of(member)}

    def assignor(self, default: str) -> str:
        """The one that most members ask for."""
        votes = Counter(member.metadata.server_assignor for member in self.members.values())
        return min(filter(None, votes), key=lambda name: (-votes[name], name), default=default)

    def held_by_others(self, member: ConsumerGroupMember) -> set[TopicIdPartition]:
        held: set[TopicIdPartition] = set()
        for other in self.members.values():
            if other.id != member.id:
                held.update(other.current.assigned, other.current.pending_revocation)
        return held

    def next_deadline_ms(self) -> int | None:
        return min(
            (*self.session_deadlines.values(), *self.rebalance_deadlines.values()), default=None
        )

    def expiry_base_ms(self) -> int:
        return -1 if self.members else self.assigned_wall_ms

    def validate_offset_commit(
        self, committer: Committer, offsets: Offsets, now_ms: int
    ) -> ErrorCode:
        """An earlier epoch will do for partitions that the member has had ever since."""
        if (member := self.members.get(committer.member_id)) is None:
            return ErrorCode.UNKNOWN_MEMBER_ID
        if not (committer.knows_epochs or member.metadata.classic):
            return ErrorCode.UNSUPPORTED_VERSION
        epoch, current = committer.generation, member.current
        if epoch == current.epoch:
            return ErrorCode.NONE
        held = {**current.pending_revocation, **current.assigned}
        since = (held.get((value.topic_id, index)) for (_, index), value in offsets.items())
        if epoch < current.epoch and all(each is not None and each <= epoch for each in since):
            return ErrorCode.NONE
        return _stale(member)

    def validate_offset_fetch(self, member_id: str | None, epoch: int) -> ErrorCode:
        if member_id is None and epoch < 0:
            return ErrorCode.NONE
        if (member := self.members.get(member_id or "")) is None:
            return ErrorCode.UNKNOWN_MEMBER_ID
        return ErrorCode.NONE if epoch == member.current.epoch else _stale(member)

    def validate_offset_delete(self) -> ErrorCode:
        return ErrorCode.NONE


def _stale(member: ConsumerGroupMember) -> ErrorCode:
    return ErrorCode.ILLEGAL_GENERATION if member.metadata.classic else ErrorCode.STALE_MEMBER_EPOCH
