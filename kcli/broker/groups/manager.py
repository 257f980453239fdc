"""What a shard needs of each type of group: its events, its timers and its records."""

from abc import ABC, abstractmethod
from typing import Generic, NamedTuple, TypeVar

from kcli.broker.coordinator.context import CoordinatorContext, CoordinatorRecord
from kcli.broker.groups.group import Group
from kcli.common.pending import Pending
from kcli.config.node import NodeConfig
from kcli.protocol.errors import ErrorCode
from kcli.protocol.messages.heartbeat import HeartbeatRequest
from kcli.protocol.messages.join_group import JoinGroupResponse
from kcli.protocol.messages.leave_group import MemberIdentity
from kcli.protocol.messages.sync_group import SyncGroupRequest, SyncGroupResponse

G = TypeVar("G", bound=Group)

# A timer this late means that the node was suspended, and the members' silence is our own.
SUSPENDED_MS = 1000


class Join(NamedTuple):
    member_id: str
    instance_id: str | None
    client_id: str
    client_host: str
    session_timeout_ms: int
    rebalance_timeout_ms: int
    protocol_type: str
    protocols: dict[str, bytes]
    fresh_id: str  # The id that the member gets if it has none.
    must_confirm_id: bool  # Its client understands MEMBER_ID_REQUIRED.
    can_skip_assignment: bool


class GroupManager(ABC, Generic[G]):
    """Holds a shard's groups of one type. No id is in two managers.

    A classic client may name any group, so every type answers the classic protocol.
    """

    def __init__(self, context: CoordinatorContext, config: NodeConfig) -> None:
        self.groups: dict[str, G] = {}
        self._context, self._clock, self._config = context, context.clock, config

    @abstractmethod
    def classic_join(self, group_id: str, call: Join) -> Pending[JoinGroupResponse]: ...

    @abstractmethod
    def classic_sync(self, request: SyncGroupRequest) -> Pending[SyncGroupResponse]: ...

    @abstractmethod
    def classic_heartbeat(self, request: HeartbeatRequest) -> ErrorCode: ...

    @abstractmethod
    def classic_leave(
        self, group_id: str, leavers: list[MemberIdentity]
    ) -> Pending[tuple[ErrorCode, list[ErrorCode]]]:
        """Returns the request's error, and each leaver's."""

    @abstractmethod
    def tombstones(self, group_id: str) -> list[CoordinatorRecord]:
        """The records that delete a group, but not its offsets."""

    def remove(self, group_id: str) -> None:
        """Forget a group whose tombstones are in the log."""
        del self.groups[group_id]
        self._context.timer.cancel(group_id)

    def on_loaded(self) -> None:
        for group in list(self.groups.values()):
            if not group.is_empty:
                self._resume(group)

    def on_unloaded(self) -> None:
        """Answer the requests that members have parked."""

    @abstractmethod
    def _expire(self, group: G) -> None:
        """Act on every deadline that has passed."""

    @abstractmethod
    def _resume(self, group: G) -> None:
        """Start the deadlines afresh, after a stretch in which the coordinator could not hear."""

    def _schedule(self, group_id: str, due_ms: int | None) -> None:
        self._context.timer.schedule(group_id, due_ms, self._on_timeout)

    def _on_timeout(self, group_id: str, late_ms: int) -> None:
        act = self._resume if late_ms > SUSPENDED_MS else self._expire
        act(self.groups[group_id])
