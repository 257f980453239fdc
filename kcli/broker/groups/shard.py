"""Carries out the decisions for one partition of `__consumer_offsets`: writes, timers, replies."""

from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import TYPE_CHECKING, TypeVar

from kcli.broker.coordinator import loader
from kcli.broker.coordinator.context import Ledger
from kcli.broker.groups.classic import joining, membership, rebalance
from kcli.broker.groups.classic.group import ClassicGroup, ClassicGroupState, Committer, Offsets
from kcli.broker.groups.classic.joining import Join
from kcli.broker.groups.classic.step import Step
from kcli.broker.groups.journal import Journal
from kcli.broker.groups.offsets.manager import Entry, Shard, offset_entry
from kcli.common.clock import Clock, Timer
from kcli.common.pending import Pending
from kcli.common.topic_partition import TopicPartition
from kcli.config.node import NodeConfig
from kcli.protocol.errors import ErrorCode
from kcli.protocol.group_records import GroupMetadataKey
from kcli.protocol.messages.heartbeat import HeartbeatRequest
from kcli.protocol.messages.join_group import JoinGroupResponse
from kcli.protocol.messages.leave_group import MemberIdentity
from kcli.protocol.messages.sync_group import SyncGroupRequest, SyncGroupResponse

if TYPE_CHECKING:
    from kcli.broker.groups.consumer.manager import ConsumerGroups

T = TypeVar("T")

# A timer this late means that the node was suspended, and the members' silence is our own.
SUSPENDED_MS = 1000


class GroupCoordinatorShard:
    """Serves the groups of one loaded shard until it is closed."""

    def __init__(self, shard: Shard, journal: Journal, config: NodeConfig, clock: Clock) -> None:
        self.shard, self.config, self.clock = shard, config, clock
        self.ledger = Ledger(shard, journal, config, clock)
        self._timers: dict[str, tuple[int, Timer]] = {}

    @cached_property
    def consumers(self) -> "ConsumerGroups":
        from kcli.broker.groups.consumer.manager import ConsumerGroups

        return ConsumerGroups(self)

    def load(self) -> Iterator[None]:
        """Replay the journal, as `loader.load` does, and import all that its groups need."""
        yield from loader.load(self.ledger.journal, self.shard)
        if not all(isinstance(group, ClassicGroup) for group in self.shard.groups.values()):
            _ = self.consumers

    def open(self) -> None:
        for group in list(self.shard.groups.values()):
            if group.members:
                self._wake(group.id, resume=True)
        self.delete_orphans()

    def close(self) -> None:
        for _, timer in self._timers.values():
            timer.cancel()
        self._timers.clear()
        self.ledger.close()
        classic = [group for group in self.shard.groups.values() if isinstance(group, ClassicGroup)]
        self.turn_away(classic, ErrorCode.NOT_COORDINATOR)
        # It refers back, and would keep the whole shard until a full collection.
        vars(self).pop("consumers", None)

    def turn_away(self, groups: list[ClassicGroup], error: ErrorCode) -> None:
        """Answer all that the members of these groups have parked."""
        step = self._new_step()
        for group in groups:
            for member in group.members.values():
                rebalance.turn_away(member, error, step)
        for caller, response in step.replies:
            caller(response)

    def join(self, group_id: str, call: Join) -> Pending[JoinGroupResponse]:
        if not isinstance(group := self.shard.groups.get(group_id), ClassicGroup):
            if group and group.members:
                return self.consumers.classic_join(group_id, call)
            error = ErrorCode.UNKNOWN_MEMBER_ID if call.member_id else self._create(group_id)
            if error:
                return Pending.of(JoinGroupResponse(error_code=error, member_id=call.member_id))
            return self.join(group_id, call)
        reply: Pending[JoinGroupResponse] = Pending()
        self.decide(group, partial(joining.join, group, call, reply.resolve, self.config))
        return reply

    def sync(self, request: SyncGroupRequest) -> Pending[SyncGroupResponse]:
        if (group := self.shard.groups.get(request.group_id)) is None:
            return Pending.of(SyncGroupResponse(error_code=ErrorCode.UNKNOWN_MEMBER_ID))
        if not isinstance(group, ClassicGroup):
            return self.consumers.classic_sync(request)
        reply: Pending[SyncGroupResponse] = Pending()
        self.decide(group, partial(membership.sync, group, request, reply.resolve))
        return reply

    def heartbeat(self, request: HeartbeatRequest) -> ErrorCode:
        if (group := self.shard.groups.get(request.group_id)) is None:
            return ErrorCode.UNKNOWN_MEMBER_ID
        if not isinstance(group, ClassicGroup):
            return self.consumers.classic_heartbeat(request)
        return membership.heartbeat(group, request, self.clock.now_ms())

    def leave(
        self, group_id: str, leavers: list[MemberIdentity]
    ) -> Pending[tuple[ErrorCode, list[ErrorCode]]]:
        """Returns the request's error, and each leaver's."""
        if (group := self.shard.groups.get(group_id)) is None:
            return Pending.of((ErrorCode.NONE, [ErrorCode.UNKNOWN_MEMBER_ID] * len(leavers)))
        if not isinstance(group, ClassicGroup):
            return self.consumers.classic_leave(group_id, leavers)
        errors = self.decide(group, partial(membership.leave, group, leavers))
        return self.ledger.committed().map(lambda error: (error, errors))

    def commit(self, group_id: str, committer: Committer, offsets: Offsets) -> Pending[ErrorCode]:
        entries = [offset_entry(group_id, key, value) for key, value in offsets.items()]
        error = self.shard.check_commit(group_id, committer, offsets, self.clock.now_ms())
        return self.ledger.finish(error or self.ledger.write(entries, committer.producer))

    def fetch(
        self, group_id: str, wanted: list[TopicPartition] | None
    ) -> Pending[tuple[ErrorCode, Offsets]]:
        offsets = self.shard.offsets(group_id, wanted)
        return self.ledger.committed().map(lambda error: (error, self.shard.current(offsets)))

    def delete_offsets(
        self, group_id: str, partitions: list[TopicPartition]
    ) -> Pending[tuple[ErrorCode, set[str]]]:
        """Returns the request's error, and the topics that the group is still reading."""
        error, tombstones, in_use = self.shard.delete_offsets(group_id, partitions)
        error = error or self.ledger.erase(tombstones)
        return self.ledger.finish(error).map(lambda error: (error, in_use))

    def delete_group(self, group_id: str) -> Pending[ErrorCode]:
        error, tombstones = self.shard.delete_group(group_id)
        return self.ledger.finish(error or self._forget(group_id, tombstones))

    def delete_orphans(self) -> None:
        # If this fails they stay hidden, and go at the next try.
        self.ledger.erase(self.shard.delete_orphans())

    def delete_expired(self) -> None:
        """Drop old offsets, and empty groups that have none. What fails goes at the next try."""
        retention_ms, wall_ms = self.config.offsets_retention_minutes * 60_000, self.clock.wall_ms()
        for group_id, group in list(self.shard.groups.items()):
            self.ledger.erase(self.shard.delete_expired(group_id, retention_ms, wall_ms))
            is_idle = group.state is ClassicGroupState.EMPTY and group.next_deadline_ms() is None
            if is_idle and not self.shard.partitions(group_id):
                self._forget(group_id, [])

    def _forget(self, group_id: str, tombstones: list[Entry]) -> ErrorCode:
        """Write `tombstones`, and then the group's own."""
        group = self.shard.groups[group_id]
        if isinstance(group, ClassicGroup):
            error = self.ledger.erase([*tombstones, Entry(GroupMetadataKey(group=group_id), None)])
        else:
            error = self.ledger.erase(tombstones) or self.consumers.delete(group)
        if not error:
            self.set_timer(group_id, None)
        return error

    def _create(self, group_id: str) -> ErrorCode:
        """Make a classic group. It takes the place of an empty consumer group, and its offsets."""
        group = ClassicGroup(group_id)
        group.state_since_wall_ms = self.clock.wall_ms()
        if group_id in self.shard.groups:
            return self.consumers.give_way_to(group)
        entry = Entry(GroupMetadataKey(group=group_id), group.to_record())
        return loader.client_error(self.ledger.write([entry]))

    def _new_step(self) -> Step:
        return Step(self.clock.now_ms(), self.clock.wall_ms())

    def decide(self, group: ClassicGroup, event: Callable[[Step], T]) -> T:
        step = self._new_step()
        result = event(step)
        self.set_timer(group.id, group.next_deadline_ms())
        # A reply can bring in the caller's next request at once, so the log is written first.
        key = GroupMetadataKey(group=group.id)
        errors = [
            self.ledger.append([loader.encode(Entry(key, save.value))]) for save in step.saves
        ]
        for save, error in zip(step.saves, errors, strict=True):
            if save.then:
                self.ledger.finish(error).then(partial(self._after_save, group, save.then))
        for caller, response in step.replies:
            caller(response)
        return result

    def _after_save(
        self, group: ClassicGroup, event: Callable[[ErrorCode, Step], None], error: ErrorCode
    ) -> None:
        if not self.ledger.closed and self.shard.groups.get(group.id) is group:
            self.decide(group, partial(event, error))

    def set_timer(self, group_id: str, due_ms: int | None) -> None:
        if group_id in self._timers:
            if self._timers[group_id][0] == due_ms:
                return
            self._timers.pop(group_id)[1].cancel()
        if due_ms is not None:
            now_ms = self.clock.now_ms()
            due_ms = max(due_ms, now_ms)
            timer = self.clock.call_later(due_ms - now_ms, partial(self._on_timer, group_id))
            self._timers[group_id] = due_ms, timer

    def _on_timer(self, group_id: str) -> None:
        due_ms, _ = self._timers.pop(group_id)
        self._wake(group_id, resume=self.clock.now_ms() - due_ms > SUSPENDED_MS)

    def _wake(self, group_id: str, *, resume: bool) -> None:
        """Act on a group's deadlines, or else start them afresh."""
        group = self.shard.groups[group_id]
        if isinstance(group, ClassicGroup):
            event = rebalance.resume if resume else rebalance.expire
            self.decide(group, partial(event, group, self.config))
        elif resume:
            self.consumers.resume(group)
        else:
            self.consumers.expire(group)
