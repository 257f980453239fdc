"""Carrying out a plan of resets, so that it can be undone and so that a retry does no harm."""

import contextlib
import re
import time
from collections.abc import Collection, Iterator, Mapping, Sequence

from kcli.client.admin import AdminClient
from kcli.common.errors import KcliError
from kcli.common.topic_partition import TopicPartition
from kcli.operations.groups.history import ResetHistory, SavedOffset, SavedReset, digest
from kcli.operations.groups.resets import NOT_BACKWARD, GroupReset
from kcli.protocol.errors import KafkaError

_Offsets = Mapping[TopicPartition, int | None]


class ResetRun:
    """One attempt at a reset.

    `whom` is any text that says how its groups were chosen, and `request` any that says what it
    is to do with them. A retry gives the same texts, and the same `reset_id` if there is one.
    """

    def __init__(
        self, admin: AdminClient, *, whom: str, request: str = "", reset_id: str | None = None
    ) -> None:
        self._admin, self._history = admin, ResetHistory(admin)
        self._whom, self._request, self._reset_id = digest(whom), digest(request), reset_id
        self.made: dict[str, SavedReset] = {}
        self._never_made: dict[str, SavedReset] = {}

    def alone(self) -> contextlib.AbstractContextManager[None]:
        """Keep other attempts with this id out, from before `still_to_do` to after `execute`."""
        if self._reset_id is None:
            return contextlib.nullcontext()
        return self._history.lock(self._reset_id)

    def still_to_do(self, groups: Collection[str]) -> list[str]:
        """Leave out the groups that an attempt with this id has reset, and put them in `made`."""
        for group in groups:
            if self._reset_id and (saved := self._history.named(group, self._reset_id)):
                if saved.is_pending and not self._took_effect(saved):
                    self._never_made[group] = saved
                elif saved.request == self._request:
                    self.made[group] = saved
                else:
                    raise KcliError(
                        f"The id {self._reset_id!r} belongs to a different reset of group "
                        f"{group!r}: {saved.how}.",
                        hint="Give this one an id of its own.",
                    )
        return [group for group in groups if group not in self.made]

    def execute(self, plan: Sequence[GroupReset]) -> Iterator[GroupReset]:
        """Save and commit each group's part in turn, and yield it when it is done."""
        for saved in self.made.values():
            if saved.is_pending:
                self._history.save(saved._replace(is_pending=False))
        for saved in self._never_made.values():
            self._history.discard(saved)
        moving = [reset for reset in plan if reset.moves]
        repeated = {r.group: earlier for r in moving if (earlier := self._repeated(r))}
        rest = [reset for reset in moving if reset.group not in repeated]
        stamp = self._stamp_to_finish([*self.made.values(), *repeated.values()], rest)
        if rest and stamp is None:
            repeated = {}  # It is a new reset, and so each of its groups has a part in it.
        stamp = stamp or self._history.new_stamp(reset.group for reset in moving)
        for reset in plan:
            if reset.group in repeated:
                self._commit(reset)
            elif reset.moves:
                self._save_and_commit(reset, stamp)
            yield reset

    def _latest(self, group: str) -> SavedReset | None:
        try:
            return self._history.get(group)
        except KcliError:
            return None  # A damaged entry need not stand in the way of a new one.

    def _repeated(self, reset: GroupReset) -> SavedReset | None:
        """The group's latest reset, if this one does the same again and changes nothing."""
        if self._reset_id or any(move.old_offset != move.new_offset for move in reset.moves):
            return None
        latest = self._latest(reset.group)
        if latest is None or _kind(latest.how) != _kind(reset.how):
            return None
        return latest if latest.new == {m.partition: m.new_offset for m in reset.moves} else None

    def _stamp_to_finish(self, done: list[SavedReset], rest: list[GroupReset]) -> int | None:
        """The stamp of an earlier attempt that reset some groups, and never got to the rest."""
        stamps = {saved.stamp for saved in done}
        if len(stamps) != 1 or any(saved.whom != self._whom for saved in done):
            return None
        [stamp] = stamps
        for reset in rest:
            if self._history.last_stamp([reset.group]) < stamp:
                continue
            # It may have been killed between saving this group's part and committing it.
            latest = self._latest(reset.group)
            old = {move.partition: move.old_offset for move in reset.moves}
            if latest is None or (latest.stamp, latest.old) != (stamp, old):
                return None
        return stamp

    def _save_and_commit(self, reset: GroupReset, stamp: int) -> None:
        new = {move.partition: move.new_offset for move in reset.moves}
        before = self._admin.group_offsets.fetch([reset.group])[reset.group]
        old = {p: before[p].offset if p in before else None for p in new}
        metadata = {p: entry.metadata for p, entry in before.items()}
        topics = self._admin.topics.find({partition.topic for partition in new})
        ids = {name: topic.id for name, topic in topics.items()}
        saved = SavedReset(
            group=reset.group,
            stamp=stamp,
            time_ms=time.time_ns() // 1_000_000,
            how=reset.how,
            offsets=[
                SavedOffset(*p, ids.get(p.topic), old[p], new[p], metadata.get(p, "")) for p in new
            ],
            reset_id=self._reset_id,
            whom=self._whom,
            request=self._request,
            is_pending=self._reset_id is not None,
            carried_from=reset.carried_from,
        )
        self._history.save(saved)
        try:
            self._commit(reset)
        except KafkaError:
            with contextlib.suppress(KcliError):
                now = self._committed(reset.group, new)
                if not any(now[p] == new[p] != old[p] for p in new):
                    self._history.discard(saved)
            raise
        if saved.is_pending:
            with contextlib.suppress(KcliError):  # It is made, and a retry can tell by the offsets.
                self._history.save(saved._replace(is_pending=False))

    def _commit(self, reset: GroupReset) -> None:
        moves = [
            m for m in reset.moves if m.adjustment != NOT_BACKWARD or m.old_offset != m.new_offset
        ]
        offsets = self._admin.group_offsets
        if kept := {m.partition: m.new_offset for m in moves if m.new_offset is not None}:
            offsets.commit(reset.group, kept, metadata=reset.metadata)
        dropped = [m.partition for m in moves if m.new_offset is None and m.old_offset is not None]
        for error in (offsets.delete(reset.group, dropped) if dropped else {}).values():
            raise error

    def _took_effect(self, saved: SavedReset) -> bool:
        now = self._committed(saved.group, saved.new)
        if now not in (saved.old, saved.new):
            raise KcliError(
                f"The reset {self._reset_id!r} of group {saved.group!r} was interrupted, and the "
                "offsets are now neither the old ones nor the new.",
                hint="--history shows both. Choose where the group is to be, under another id.",
            )
        return now == saved.new

    def _committed(self, group: str, partitions: Collection[TopicPartition]) -> _Offsets:
        found = self._admin.group_offsets.fetch([group])[group]
        return {p: found[p].offset if p in found else None for p in partitions}


def execute_reset(admin: AdminClient, reset: GroupReset) -> None:
    """Save a group's offsets in its history, then commit its part of a plan.

    The broker refuses it if a member has joined since.
    """
    for _ in ResetRun(admin, whom=repr([reset.group])).execute([reset]):
        pass


def _kind(how: str) -> str:
    """The time of "an hour ago" differs from one attempt to the next."""
    return re.sub(r"^to time .*", "to time", how)
