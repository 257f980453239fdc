"""What a consumer group is at one moment (KIP-848)."""

import copy
from collections import Counter
from collections.abc import Mapping
from enum import IntEnum
from types import MappingProxyType
from typing import NamedTuple, Self

from kcli.broker.groups.group import Committer, Group, Offsets
from kcli.protocol import consumer
from kcli.protocol.consumer_group_records import MemberValue
from kcli.protocol.errors import ErrorCode

Partition = tuple[bytes, int]  # A topic's id, and an index.
Held = Mapping[Partition, int]  # With the member epoch in which each was handed over.

JOINING, LEAVING, AWAY = 0, -1, -2  # Member epochs. A static member is away while it restarts.


class Progress(IntEnum):
    STABLE = 0
    UNREVOKED = 1  # It must give partitions up before it may enter the next epoch.
    UNRELEASED = 2  # It waits for partitions that others have yet to give up.


class Holding(NamedTuple):
    epoch: int = JOINING
    previous_epoch: int = -1
    progress: Progress = Progress.STABLE
    assigned: Held = MappingProxyType({})
    revoking: Held = MappingProxyType({})


class ConsumerGroupMember(NamedTuple):
    id: str
    profile: MemberValue
    holding: Holding = Holding()
    target: tuple[Partition, ...] = ()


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
        self.topics_hash = 0
        self.members: dict[str, ConsumerGroupMember] = {}
        self.matches: dict[str, list[str]] = {}  # The topics of each regular expression.
        # The rest is not stored.
        self.image_offset = -1  # When `matches` and `topics_hash` were last checked.
        self.sessions: dict[str, int] = {}  # When each ends.
        self.duties: dict[str, int] = {}  # When a member must have revoked, joined or synced.

    def draft(self) -> Self:
        draft = copy.copy(self)
        draft.members = dict(self.members)
        draft.sessions, draft.duties = dict(self.sessions), dict(self.duties)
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
        holding = member.holding
        return holding.progress is Progress.STABLE and holding.epoch == self.assignment_epoch

    def put(self, member: ConsumerGroupMember) -> ConsumerGroupMember:
        self.members[member.id] = member
        return member

    def drop(self, member_id: str) -> None:
        del self.members[member_id]
        self.sessions.pop(member_id, None)
        self.duties.pop(member_id, None)

    def static_member(self, instance_id: str | None) -> ConsumerGroupMember | None:
        members = () if instance_id is None else self.members.values()
        return next((each for each in members if each.profile.instance_id == instance_id), None)

    def topics_of(self, member: ConsumerGroupMember) -> list[str]:
        matched = self.matches.get(member.profile.subscribed_topic_regex or "", ())
        return [*member.profile.subscribed_topic_names, *matched]

    def subscribed_topics(self) -> set[str]:
        return {name for member in self.members.values() for name in self.topics_of(member)}

    def assignor(self, default: str) -> str:
        """The one that most members ask for."""
        votes = Counter(member.profile.server_assignor for member in self.members.values())
        return min(filter(None, votes), key=lambda name: (-votes[name], name), default=default)

    def held_by_others(self, member: ConsumerGroupMember) -> set[Partition]:
        held: set[Partition] = set()
        for other in self.members.values():
            if other.id != member.id:
                held.update(other.holding.assigned, other.holding.revoking)
        return held

    def next_deadline_ms(self) -> int | None:
        return min((*self.sessions.values(), *self.duties.values()), default=None)

    def expiry_base_ms(self) -> int:
        return -1 if self.members else self.assigned_wall_ms

    def validate_offset_commit(
        self, committer: Committer, offsets: Offsets, now_ms: int
    ) -> ErrorCode:
        """An earlier epoch will do for partitions that the member has had ever since."""
        if (member := self.members.get(committer.member_id)) is None:
            return ErrorCode.UNKNOWN_MEMBER_ID
        if not (committer.knows_epochs or member.profile.classic):
            return ErrorCode.UNSUPPORTED_VERSION
        epoch, holding = committer.generation, member.holding
        if epoch == holding.epoch:
            return ErrorCode.NONE
        held = {**holding.revoking, **holding.assigned}
        since = (held.get((value.topic_id, index)) for (_, index), value in offsets.items())
        if epoch < holding.epoch and all(each is not None and each <= epoch for each in since):
            return ErrorCode.NONE
        return _stale(member)

    def validate_offset_fetch(self, member_id: str | None, epoch: int) -> ErrorCode:
        if member_id is None and epoch < 0:
            return ErrorCode.NONE
        if (member := self.members.get(member_id or "")) is None:
            return ErrorCode.UNKNOWN_MEMBER_ID
        return ErrorCode.NONE if epoch == member.holding.epoch else _stale(member)

    def validate_offset_delete(self) -> ErrorCode:
        return ErrorCode.NONE


def _stale(member: ConsumerGroupMember) -> ErrorCode:
    return ErrorCode.ILLEGAL_GENERATION if member.profile.classic else ErrorCode.STALE_MEMBER_EPOCH
