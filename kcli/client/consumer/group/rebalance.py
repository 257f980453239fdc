"""Take up and revoke partitions on the consumer's thread, eagerly or cooperatively (KIP-429)."""

import math
from collections.abc import Callable, Collection
from typing import NamedTuple

from kcli.client.consumer.commits import Commits
from kcli.client.consumer.group.membership import GroupMembership, MembershipState
from kcli.client.consumer.positions import Positions
from kcli.client.metrics import Metrics
from kcli.common.errors import KcliError
from kcli.common.topic_partition import TopicPartition

RebalanceHook = Callable[[list[TopicPartition]], object]


class RebalanceListener(NamedTuple):
    on_assign: RebalanceHook | None
    on_revoke: RebalanceHook | None
    on_lost: RebalanceHook | None


class Rebalancer:
    """What a hook raises is passed on, but only once the partitions have changed hands."""

    def __init__(
        self,
        membership: GroupMembership,
        hooks: RebalanceListener,
        positions: Positions,
        commits: Commits,
        metrics: Metrics,
    ) -> None:
        self.membership = membership
        self._hooks, self._positions = hooks, positions
        self._commits, self._metrics = commits, metrics
        self._in_hook = False

    def refuse_in_hook(self, action: str) -> None:
        if self._in_hook:
            raise KcliError(f"A rebalance hook may not {action}.")

    def follow(self) -> None:
        membership = self.membership
        membership.polled_at = math.inf  # A poll that is under way is not late.
        if membership.error is not None:
            self._lose()
            raise membership.error
        state = membership.state
        if state is MembershipState.ASSIGNING:
            self._take_up(membership.partitions)
        elif state in (MembershipState.REVOKING, MembershipState.LOST):
            try:
                if state is MembershipState.LOST:
                    self._lose()
                else:
                    self._revoke(list(self._positions.cursors))
            finally:
                membership.rejoin()

    def hand_back(self, *, in_order: bool) -> None:
        """Tell the hooks that we are leaving. Unless `in_order`, nothing may be committed."""
        held, hooks = list(self._positions.cursors), self._hooks
        if not in_order:
            self._call(hooks.on_lost, held)
        elif self.membership.state is MembershipState.LOST or self.membership.error is not None:
            self._call(hooks.on_lost or hooks.on_revoke, held)
        else:
            self._call(hooks.on_revoke, held)

    def _take_up(self, assigned: list[TopicPartition]) -> None:
        held = set(self._positions.cursors)
        added, revoked = set(assigned) - held, held - set(assigned)
        if revoked:
            self._revoke(revoked)  # If its hook raises, the next poll goes on from here.
        self._positions.assign(assigned)
        self.membership.settle(assigned)
        self._metrics.totals["rebalance"] += 1
        self._call(self._hooks.on_assign, added, even_if_none=True)

    def _revoke(self, partitions: Collection[TopicPartition]) -> None:
        """If the hook fails, its records may not be dealt with, so their offsets are dropped."""
        dealt_with = False
        try:
            self._call(self._hooks.on_revoke, partitions)
            dealt_with = True
            self._commits.try_automatic(self._positions.known())
        finally:
            self._positions.revoke(partitions, remember=dealt_with)
            self._commits.drain()

    def _lose(self) -> None:
        held, dealt_with = list(self._positions.cursors), False
        try:
            self._call(self._hooks.on_lost or self._hooks.on_revoke, held)
            dealt_with = True
        finally:
            self._positions.revoke(held, remember=dealt_with)
            self._commits.drain()

    def _call(
        self,
        hook: RebalanceHook | None,
        partitions: Collection[TopicPartition],
        *,
        even_if_none: bool = False,
    ) -> None:
        if hook is not None and (partitions or even_if_none):
            self._in_hook = True
            try:
                hook(sorted(partitions))
            finally:
                self._in_hook = False
