"""Carries out the decisions about one shard's consumer groups."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from kcli.broker.coordinator import loader
from kcli.broker.groups.classic import rebalance
from kcli.broker.groups.classic.group import ClassicGroup
from kcli.broker.groups.classic.joining import Join
from kcli.broker.groups.consumer import classic_members, heartbeats, members, migration, records
from kcli.broker.groups.consumer.group import JOINING, ConsumerGroup
from kcli.broker.groups.consumer.target_assignment import Scene
from kcli.broker.groups.offsets.manager import Entry
from kcli.common.pending import Pending
from kcli.protocol.errors import ErrorCode, KafkaError
from kcli.protocol.group_records import GroupMetadataKey
from kcli.protocol.messages.consumer_group_heartbeat import (
    ConsumerGroupHeartbeatRequest,
    ConsumerGroupHeartbeatResponse,
)
from kcli.protocol.messages.heartbeat import HeartbeatRequest
from kcli.protocol.messages.join_group import JoinGroupResponse
from kcli.protocol.messages.leave_group import MemberIdentity
from kcli.protocol.messages.sync_group import SyncGroupRequest, SyncGroupResponse
from kcli_storage.errors import DiskError

if TYPE_CHECKING:
    from kcli.broker.groups.shard import GroupCoordinatorShard

T = TypeVar("T")
Event = Callable[[ConsumerGroup, Scene], T]

RETRY_MS = 1000
_MAX_MESSAGE = 2000  # Messages quote ids, and must still fit a string of the protocol.


class ConsumerGroups:
    def __init__(self, owner: "GroupCoordinatorShard") -> None:
        self._owner, self._ledger, self._groups = owner, owner.ledger, owner.shard.groups

    def heartbeat(
        self, request: ConsumerGroupHeartbeatRequest, client_id: str, client_host: str
    ) -> Pending[ConsumerGroupHeartbeatResponse]:
        def refusal(error: KafkaError) -> ConsumerGroupHeartbeatResponse:
            message = error.message[:_MAX_MESSAGE]
            return ConsumerGroupHeartbeatResponse(error_code=error.code, error_message=message)

        group = self._groups.get(request.group_id)
        if request.member_epoch != JOINING and not isinstance(group, ConsumerGroup):
            message = f"There is no consumer group {request.group_id}."
            return Pending.of(refusal(KafkaError(ErrorCode.GROUP_ID_NOT_FOUND, message)))
        event = partial(heartbeats.heartbeat, heartbeats.Beat(request, client_id, client_host))
        return self._answer(request.group_id, event, refusal)

    def classic_join(self, group_id: str, call: Join) -> Pending[JoinGroupResponse]:
        return self._answer(
            group_id,
            partial(classic_members.join, call),
            lambda error: JoinGroupResponse(error_code=error.code, member_id=call.member_id),
        )

    def classic_sync(self, request: SyncGroupRequest) -> Pending[SyncGroupResponse]:
        event = partial(classic_members.sync, request)
        return self._answer(request.group_id, event, lambda e: SyncGroupResponse(error_code=e.code))

    def classic_heartbeat(self, request: HeartbeatRequest) -> ErrorCode:
        try:
            return self._change(request.group_id, partial(classic_members.heartbeat, request))
        except KafkaError as error:
            return error.code

    def classic_leave(
        self, group_id: str, leavers: list[MemberIdentity]
    ) -> Pending[tuple[ErrorCode, list[ErrorCode]]]:
        def leave(group: ConsumerGroup, scene: Scene) -> tuple[ErrorCode, list[ErrorCode]]:
            return ErrorCode.NONE, classic_members.leave(leavers, group, scene)

        return self._answer(group_id, leave, lambda error: (error.code, []))

    def resume(self, group: ConsumerGroup) -> None:
        members.resume(group, self._scene())
        self._owner.set_timer(group.id, group.next_deadline_ms())

    def expire(self, group: ConsumerGroup) -> None:
        try:
            self._change(group.id, members.expire)
        except KafkaError:
            self._owner.set_timer(group.id, self._owner.clock.now_ms() + RETRY_MS)

    def delete(self, group: ConsumerGroup) -> ErrorCode:
        if not (error := self._ledger.append(records.tombstones(group))):
            del self._groups[group.id]
        return error

    def give_way_to(self, classic: ClassicGroup) -> ErrorCode:
        """Replace an empty consumer group."""
        wall_ms = self._owner.clock.wall_ms()
        if not (error := self._ledger.append(_records(self._groups[classic.id], classic, wall_ms))):
            self._groups[classic.id] = classic
        return loader.client_error(error)

    def _answer(
        self, group_id: str, event: Event[T], refusal: Callable[[KafkaError], T]
    ) -> Pending[T]:
        """Even an answer that wrote nothing may show what is not yet replicated, so it waits."""
        try:
            answer = self._change(group_id, event)
        except KafkaError as error:
            return Pending.of(refusal(error))
        return self._ledger.committed().map(lambda e: refusal(KafkaError(e)) if e else answer)

    def _change(self, group_id: str, event: Event[T]) -> T:
        """Raises KafkaError, and then has changed nothing."""
        old, scene = self._groups.get(group_id), self._scene()
        if isinstance(old, ClassicGroup):
            draft = migration.upgrade(old, scene)
        else:
            draft = old.draft() if old else ConsumerGroup(group_id)
        try:
            result = event(draft, scene)
        except DiskError as cause:  # RE2 is imported for the first pattern.
            raise KafkaError(ErrorCode.COORDINATOR_NOT_AVAILABLE, str(cause)) from cause
        new = migration.downgrade(draft, scene) or draft
        if error := self._ledger.append(_records(old, new, scene.wall_ms)):
            raise KafkaError(loader.client_error(error))
        self._groups[group_id] = new
        self._owner.set_timer(group_id, new.next_deadline_ms())
        if isinstance(new, ClassicGroup):
            self._owner.decide(new, partial(rebalance.rebalance, new))
        elif isinstance(old, ClassicGroup):
            self._owner.turn_away([old], ErrorCode.REBALANCE_IN_PROGRESS)
        return result

    def _scene(self) -> Scene:
        owner = self._owner
        return Scene(owner.config, owner.shard.image, owner.clock.now_ms(), owner.clock.wall_ms())


def _records(
    old: ClassicGroup | ConsumerGroup | None, new: ClassicGroup | ConsumerGroup, wall_ms: int
) -> list[loader.RawRecord]:
    if isinstance(new, ClassicGroup):
        assert isinstance(old, ConsumerGroup)
        entry = Entry(GroupMetadataKey(group=new.id), new.to_record())
        return [*records.tombstones(old), loader.encode(entry)]
    if isinstance(old, ClassicGroup):
        entry = Entry(GroupMetadataKey(group=new.id), None)
        return [loader.encode(entry), *records.difference(None, new, wall_ms)]
    return list(records.difference(old, new, wall_ms))
