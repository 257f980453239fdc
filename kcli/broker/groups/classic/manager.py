"""Carries out the decisions about a shard's classic groups: writes, timers and replies."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import TypeVar

from kcli.broker.coordinator.context import CoordinatorRecord, client_error
from kcli.broker.groups.classic import joining, membership, rebalance
from kcli.broker.groups.classic.group import ClassicGroup
from kcli.broker.groups.classic.step import Step
from kcli.broker.groups.manager import GroupManager, Join
from kcli.common.pending import Pending
from kcli.protocol.errors import ErrorCode
from kcli.protocol.group_records import (
    GroupMetadataKey,
    GroupMetadataValue,
    decode_value,
    encode_key,
    encode_value,
)
from kcli.protocol.messages.heartbeat import HeartbeatRequest
from kcli.protocol.messages.join_group import JoinGroupResponse
from kcli.protocol.messages.leave_group import MemberIdentity
from kcli.protocol.messages.sync_group import SyncGroupRequest, SyncGroupResponse

T = TypeVar("T")


class ClassicGroupManager(GroupManager[ClassicGroup]):
    """Membership is live state, of which a group's record is a snapshot.

    It also answers for the ids that no group has.
    """

    def replay(self, group_id: str, value: bytes) -> None:
        snapshot = decode_value(GroupMetadataValue, value)
        self.groups[group_id] = ClassicGroup.from_record(group_id, snapshot)

    def add_simple_group(self, group_id: str) -> None:
        """A group that has only offsets is, as in Kafka, a classic one with no record."""
        self.groups[group_id] = ClassicGroup(group_id)

    def create(self, group_id: str, replacing: Sequence[CoordinatorRecord] = ()) -> ErrorCode:
        """`replacing` is the tombstones of an empty group of another type. Its offsets stay."""
        group = ClassicGroup(group_id)
        group.state_since_wall_ms = self._clock.wall_ms()
        if not (error := self._context.append([*replacing, record(group_id, group.to_record())])):
            self.groups[group_id] = group
        return client_error(error)

    def classic_join(self, group_id: str, call: Join) -> Pending[JoinGroupResponse]:
        if group_id not in self.groups:
            error = ErrorCode.UNKNOWN_MEMBER_ID if call.member_id else self.create(group_id)
            if error:
                return Pending.of(JoinGroupResponse(error_code=error, member_id=call.member_id))
        group = self.groups[group_id]
        reply: Pending[JoinGroupResponse] = Pending()
        self._apply(group, partial(joining.join, group, call, reply.resolve, self._config))
        return reply

    def classic_sync(self, request: SyncGroupRequest) -> Pending[SyncGroupResponse]:
        if (group := self.groups.get(request.group_id)) is None:
            return Pending.of(SyncGroupResponse(error_code=ErrorCode.UNKNOWN_MEMBER_ID))
        reply: Pending[SyncGroupResponse] = Pending()
        self._apply(group, partial(membership.sync, group, request, reply.resolve))
        return reply

    def classic_heartbeat(self, request: HeartbeatRequest) -> ErrorCode:
        if (group := self.groups.get(request.group_id)) is None:
            return ErrorCode.UNKNOWN_MEMBER_ID
        return membership.heartbeat(group, request, self._clock.now_ms())

    def classic_leave(
        self, group_id: str, leavers: list[MemberIdentity]
    ) -> Pending[tuple[ErrorCode, list[ErrorCode]]]:
        if (group := self.groups.get(group_id)) is None:
            return Pending.of((ErrorCode.NONE, [ErrorCode.UNKNOWN_MEMBER_ID] * len(leavers)))
        errors = self._apply(group, partial(membership.leave, group, leavers))
        return self._context.committed().map(lambda error: (error, errors))

    def take_over(self, group: ClassicGroup) -> None:
        """Serve a group that was converted to this type. Its members join again."""
        self.groups[group.id] = group
        self._apply(group, partial(rebalance.rebalance, group))

    def hand_over(self, group_id: str) -> None:
        """Let go of a group that was converted to another type, and has its timer from there."""
        self._turn_away([self.groups.pop(group_id)], ErrorCode.REBALANCE_IN_PROGRESS)

    def tombstones(self, group_id: str) -> list[CoordinatorRecord]:
        return [record(group_id, None)]

    def on_unloaded(self) -> None:
        self._turn_away(self.groups.values(), ErrorCode.NOT_COORDINATOR)

    def _expire(self, group: ClassicGroup) -> None:
        self._apply(group, partial(rebalance.expire, group, self._config))

    def _resume(self, group: ClassicGroup) -> None:
        self._apply(group, partial(rebalance.resume, group, self._config))

    def _apply(self, group: ClassicGroup, event: Callable[[Step], T]) -> T:
        step = self._new_step()
        result = event(step)
        self._schedule(group.id, group.next_deadline_ms())
        # A reply can bring in the caller's next request at once, so the log is written first.
        errors = [self._context.append([record(group.id, save.value)]) for save in step.saves]
        for save, error in zip(step.saves, errors, strict=True):
            if save.then:
                self._context.committed(error).then(partial(self._after_save, group, save.then))
        for caller, response in step.replies:
            caller(response)
        return result

    def _after_save(
        self, group: ClassicGroup, event: Callable[[ErrorCode, Step], None], error: ErrorCode
    ) -> None:
        if not self._context.is_closed and self.groups.get(group.id) is group:
            self._apply(group, partial(event, error))

    def _turn_away(self, groups: Iterable[ClassicGroup], error: ErrorCode) -> None:
        """Answer all that the members of these groups have parked."""
        step = self._new_step()
        for group in groups:
            for member in group.members.values():
                rebalance.turn_away(member, error, step)
        for caller, response in step.replies:
            caller(response)

    def _new_step(self) -> Step:
        return Step(self._clock.now_ms(), self._clock.wall_ms())


def record(group_id: str, value: GroupMetadataValue | None) -> CoordinatorRecord:
    key = encode_key(GroupMetadataKey(group=group_id))
    return key, None if value is None else encode_value(value)
