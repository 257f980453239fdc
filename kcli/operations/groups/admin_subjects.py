"""The two subjects to which the public `Admin` adds workflows."""

from collections.abc import Collection
from typing import Literal

from kcli.client.admin import AdminClient
from kcli.client.admin.group_offsets import GroupOffsets
from kcli.client.admin.groups import Groups
from kcli.client.types import listed
from kcli.common.topic_partition import TopicPartition
from kcli.operations.groups import resets
from kcli.operations.groups.history import forget_resets
from kcli.operations.groups.lag import measure_lag
from kcli.operations.groups.reset_runs import execute_reset


class GroupsWithHistory(Groups):
    def delete(self, group: str) -> None:
        """Delete a group that has no members, with its offsets and its history of resets."""
        super().delete(group)
        forget_resets(self._session, group)


class GroupOffsetsWithResets(GroupOffsets):
    def __init__(self, admin: AdminClient) -> None:
        super().__init__(admin.session)
        self._admin = admin

    def lag(self, group: str) -> dict[TopicPartition, int | None]:
        """How far each offset is from its log's end. None if either is not known."""
        rows = measure_lag(self._admin, self._admin.groups.describe([group]).values())[group]
        return {row.partition: row.lag for row in sorted(rows, key=lambda row: row.partition)}

    def reset(
        self,
        group: str,
        to: Literal["earliest", "latest"] | int,
        *,
        topics: Collection[str] | None = None,
        dry_run: bool = False,
    ) -> list[resets.Move]:
        """Move a group that has no members to one end of the logs, or to a time in milliseconds.

        It covers `topics`, or else each partition with a commit. It is saved in the history of
        resets, from which kafka-consumer-groups can undo it.
        """
        ends: dict[object, resets.Strategy] = {
            "earliest": resets.ToEarliest(),
            "latest": resets.ToLatest(),
        }
        if to not in ends and not (isinstance(to, int) and 0 <= to < 1 << 63):
            raise ValueError(f"A reset goes to earliest, latest or milliseconds, not to {to!r}")
        strategy = resets.ToTime(to) if isinstance(to, int) else ends[to]
        selection = None if topics is None else dict.fromkeys(listed(topics))
        described = self._admin.groups.describe([group]).values()
        (reset,) = resets.plan_reset(self._admin, described, strategy, selection)
        if not reset.moves:
            raise resets.nothing_to_reset_error(self._admin, reset)
        if not dry_run:
            execute_reset(self._admin, reset)
        return reset.moves
