"""Planning a reset of groups' offsets (KIP-122). A plan changes nothing until it is executed."""

import time
from collections.abc import Collection, Mapping
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import NamedTuple

from kcli.client.admin import AdminClient
from kcli.client.admin.group_offsets import Committed
from kcli.client.admin.groups import GroupDescription, nearest_group_hint
from kcli.client.network.list_offsets import EARLIEST, LATEST
from kcli.client.types import name_some
from kcli.common.errors import KcliError
from kcli.common.topic_partition import TopicPartition, by_topic
from kcli.operations.groups.history import SavedReset
from kcli.operations.selection import Selection, resolve
from kcli.protocol.errors import ErrorCode, KafkaError

# Why a new offset is not the one that was asked for.
BEFORE_START = "before-start"
PAST_END = "past-end"
NO_LATER_RECORD = "no-later-record"
NO_COMMIT = "no-commit"
NOT_BACKWARD = "not-backward"

_POLL_S = 0.2


class ToEarliest(NamedTuple):
    """To the start of the log."""


class ToLatest(NamedTuple):
    """To the end of the log."""


class ToCurrent(NamedTuple):
    """To the committed offset, or to the end where there is none."""


class ToOffset(NamedTuple):
    offset: int


class ShiftBy(NamedTuple):
    records: int


class ToTime(NamedTuple):
    """To the first record at or after a time, or to the end if there is none."""

    timestamp_ms: int


class ToOffsets(NamedTuple):
    """To given offsets, by group. They also say which partitions are reset."""

    offsets: Mapping[str, Mapping[TopicPartition, int]]


class ToGroup(NamedTuple):
    """To another group's offsets, in those of the selected partitions where it has one."""

    group: str


class Undo(NamedTuple):
    """To the offsets that the latest reset replaced, or the `number`th latest."""

    number: int = 1


class ToSaved(NamedTuple):
    """To the offsets that these resets replaced, by group, as `undo.choose` finds them."""

    saved: Mapping[str, SavedReset]


_ToPlace = ToEarliest | ToLatest | ToCurrent | ToOffset | ShiftBy | ToTime
Strategy = _ToPlace | ToOffsets | ToGroup | Undo | ToSaved
# Offsets by group. None takes a group's offset away.
_Targets = Mapping[str, Mapping[TopicPartition, int | None]]


class Move(NamedTuple):
    """There is no `new_offset` where the group is to be left with none.

    `replayed` and `skipped` count offsets that are still in the log, so compaction and
    transaction markers can make the records fewer. They are None if either offset is. Where the
    group had no offset, `passed` counts those before the new one.
    """

    partition: TopicPartition
    old_offset: int | None
    new_offset: int | None
    adjustment: str | None = None
    replayed: int | None = None
    skipped: int | None = None
    passed: int | None = None

    @property
    def unread(self) -> int:
        """How many records the group has not read, and after this move never will."""
        return self.skipped or self.passed or 0


class GroupReset(NamedTuple):
    group: str
    is_new: bool
    moves: list[Move]
    how: str = ""
    metadata: Mapping[TopicPartition, str] | None = None  # To be committed with the offsets.
    carried_from: int | None = None  # See `SavedReset`.


def plan_reset(
    admin: AdminClient,
    groups: Collection[GroupDescription],
    strategy: Strategy,
    selection: Selection | None = None,
    *,
    only_backward: bool = False,
) -> list[GroupReset]:
    """Work out every new offset, or raise. With no `selection`, take all that each has committed.

    Offsets outside a partition's log move to its nearer end. A group with members, a partition
    that is missing or offline, and a shift from no offset each fail the whole plan. With
    `only_backward`, a partition stays as it is if its move would leave records unread.
    """
    for group in groups:
        if group.is_active:
            raise active_group_error(group)
    fetched = admin.group_offsets.fetch([group.group for group in groups])
    committed = {g: {p: c.offset for p, c in offsets.items()} for g, offsets in fetched.items()}
    if isinstance(strategy, Undo):
        from kcli.operations.groups.undo import choose_exactly  # Most resets undo nothing.

        strategy = ToSaved(choose_exactly(admin, committed, strategy.number))
    targets = _targets(admin, committed, strategy, selection)
    scopes = _scopes(admin, committed, targets, selection)
    if isinstance(strategy, ShiftBy):
        _require_commits(scopes, committed)
    logs = _Logs(admin, {partition for scope in scopes.values() for partition in scope})
    plan = []
    for group in groups:
        name = group.group
        moves = []
        for partition in scopes[name]:
            old = committed[name].get(partition)
            if targets is None:
                new, adjustment = _destination(strategy, logs, partition, old)
            else:
                target = targets[name][partition]
                new, adjustment = (None, None) if target is None else logs.clamp(partition, target)
            move = logs.move(partition, old, new, adjustment)
            if only_backward and move.unread:
                stays = None if old is None else logs.clamp(partition, old)[0]
                move = logs.move(partition, old, stays, NOT_BACKWARD)
            moves.append(move)
        metadata = _metadata(strategy, name, fetched[name], moves)
        plan.append(GroupReset(name, not group.exists, moves, _in_words(strategy), metadata))
    return plan


def wait_until_idle(
    admin: AdminClient, groups: Collection[str], wait_s: float
) -> list[GroupDescription]:
    """Describe groups once none of them has members, or when the time is up."""
    deadline = time.monotonic() + wait_s
    while True:
        described = list(admin.groups.describe(groups).values())
        left_s = deadline - time.monotonic()
        if left_s <= 0 or not any(group.is_active for group in described):
            return described
        time.sleep(min(_POLL_S, left_s))


def nothing_to_reset_error(admin: AdminClient, reset: GroupReset) -> KcliError:
    why = "does not exist" if reset.is_new else "has no committed offsets"
    if reset.moves and not reset.is_new:
        why += f" in {name_some(by_topic(move.partition for move in reset.moves))}"
    hint = nearest_group_hint(admin.groups, reset.group)
    return KcliError(f"Group {reset.group!r} {why}, so there is nothing to reset.", hint=hint)


def active_group_error(group: GroupDescription) -> KafkaError:
    members = name_some(f"{m.client_id} at {m.host.lstrip('/')} ({m.id})" for m in group.members)
    message = f"Cannot reset group {group.group!r}: it is {group.state}, with active members"
    hint = f"Stop its consumers first: {members}." if members else None
    return KafkaError(ErrorCode.NON_EMPTY_GROUP, message, hint=hint)


class _Logs:
    """The bounds of the partitions in a plan, each read once for all groups."""

    def __init__(self, admin: AdminClient, partitions: Collection[TopicPartition]) -> None:
        self._admin, self._partitions = admin, partitions
        # Before any time is looked up, so that a record that arrives in between is not skipped.
        self.ends = self._bound(LATEST)
        self._at_time: dict[int, dict[TopicPartition, int | None]] = {}

    @cached_property
    def starts(self) -> dict[TopicPartition, int]:
        return self._bound(EARLIEST)

    def at_time(self, timestamp_ms: int) -> dict[TopicPartition, int | None]:
        if timestamp_ms not in self._at_time:
            # Negative times have other meanings on the wire.
            found = self._admin.offsets.all_at(self._partitions, max(0, timestamp_ms))
            self._at_time[timestamp_ms] = found
        return self._at_time[timestamp_ms]

    def clamp(self, partition: TopicPartition, offset: int) -> tuple[int, str | None]:
        if offset > self.ends[partition]:
            return self.ends[partition], PAST_END
        if offset < self.starts[partition]:
            return self.starts[partition], BEFORE_START
        return offset, None

    def move(
        self, partition: TopicPartition, old: int | None, new: int | None, adjustment: str | None
    ) -> Move:
        move = Move(partition, old, new, adjustment)
        if new is None:
            return move
        change = self.clamp(partition, new)[0] - self.clamp(partition, old or 0)[0]
        if old is None:
            return move._replace(passed=change)
        return move._replace(replayed=max(0, -change), skipped=max(0, change))

    def _bound(self, time: int) -> dict[TopicPartition, int]:
        found = self._admin.offsets.all_at(self._partitions, time)
        if unknown := sorted(p for p, offset in found.items() if offset is None):
            raise KcliError(f"The broker gave no offset for {name_some(unknown)}.")
        return {partition: offset for partition, offset in found.items() if offset is not None}


def _targets(
    admin: AdminClient, groups: Collection[str], strategy: Strategy, selection: Selection | None
) -> _Targets | None:
    """The offsets of a strategy that brings its own."""
    match strategy:
        case ToOffsets(offsets):
            return offsets
        case ToGroup(other):
            return dict.fromkeys(groups, _offsets_of(admin, other, selection))
        case ToSaved(saved):
            return {group: _replaced(admin, saved[group]) for group in groups}
    return None


def _offsets_of(
    admin: AdminClient, group: str, selection: Selection | None
) -> dict[TopicPartition, int]:
    offsets = {p: c.offset for p, c in admin.group_offsets.fetch([group])[group].items()}
    if not offsets:
        hint = nearest_group_hint(admin.groups, group)
        raise KcliError(f"Group {group!r} has no offsets to take, or does not exist.", hint=hint)
    if selection is None:
        return offsets
    offsets = {p: offsets[p] for p in resolve(admin, selection) if p in offsets}
    if lacking := sorted(selection.keys() - by_topic(offsets).keys()):
        raise KcliError(f"Group {group!r} has no offsets to take in {name_some(lacking)}.")
    return offsets


def _replaced(admin: AdminClient, saved: SavedReset) -> dict[TopicPartition, int | None]:
    """Offsets mean nothing in a new topic of the same name."""
    topics = admin.topics.find({entry.topic for entry in saved.offsets})
    for entry in saved.offsets:
        if entry.topic not in topics or entry.topic_id not in (None, topics[entry.topic].id):
            raise KcliError(
                f"Cannot undo the reset of group {saved.group!r}: "
                f"topic {entry.topic!r} has been deleted since.",
                hint="The group's history still shows the offsets.",
            )
    return saved.old


def _metadata(
    strategy: Strategy, group: str, committed: Mapping[TopicPartition, Committed], moves: list[Move]
) -> dict[TopicPartition, str]:
    """What a consumer left with an offset, such as a stream's time, holds only for that offset."""
    if isinstance(strategy, ToSaved):
        saved = strategy.saved[group].offsets
        return {TopicPartition(o.topic, o.partition): o.old_metadata for o in saved}
    unmoved = {move.partition for move in moves if move.old_offset == move.new_offset}
    return {p: entry.metadata for p, entry in committed.items() if p in unmoved}


def _scopes(
    admin: AdminClient,
    committed: Mapping[str, Mapping[TopicPartition, int]],
    targets: _Targets | None,
    selection: Selection | None,
) -> dict[str, list[TopicPartition]]:
    if targets is not None:
        scopes = {group: sorted(targets.get(group, ())) for group in committed}
        resolve(admin, by_topic({partition for scope in scopes.values() for partition in scope}))
        return scopes
    if selection is None:
        return {group: sorted(offsets) for group, offsets in committed.items()}
    selected = resolve(admin, selection)
    return {group: list(selected) for group in committed}


def _require_commits(
    scopes: Mapping[str, list[TopicPartition]],
    committed: Mapping[str, Mapping[TopicPartition, int]],
) -> None:
    for group, scope in scopes.items():
        if missing := [partition for partition in scope if partition not in committed[group]]:
            raise KcliError(
                f"Cannot shift group {group!r}: no committed offset in {name_some(missing)}.",
                hint="Choose only partitions that have one, or reset to a fixed place.",
            )


def _destination(
    strategy: Strategy, logs: _Logs, partition: TopicPartition, old: int | None
) -> tuple[int | None, str | None]:
    end = logs.ends[partition]
    match strategy:
        case ToEarliest():
            return logs.starts[partition], None
        case ToCurrent():
            return (end, NO_COMMIT) if old is None else (old, None)
        case ToTime(timestamp_ms):
            found = logs.at_time(timestamp_ms)[partition]
            return (end, NO_LATER_RECORD) if found is None else (found, None)
        case ToOffset(offset):
            return logs.clamp(partition, offset)
        case ShiftBy(records):
            assert old is not None
            return logs.clamp(partition, old + records)
    assert isinstance(strategy, ToLatest)
    return end, None


def _in_words(strategy: Strategy) -> str:
    match strategy:
        case ToEarliest():
            return "to earliest"
        case ToLatest():
            return "to latest"
        case ToCurrent():
            return "to current"
        case ToOffset(offset):
            return f"to offset {offset}"
        case ShiftBy(records):
            return f"shift by {records}"
        case ToTime(timestamp_ms):
            return f"to time {_spell_time(timestamp_ms)}"
        case ToOffsets():
            return "to given offsets"
        case ToGroup(group):
            return f"to group {group}"
        case Undo() | ToSaved():
            return "undo"


def _spell_time(timestamp_ms: int) -> str:
    try:
        moment = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(milliseconds=timestamp_ms)
    except OverflowError:
        return str(timestamp_ms)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")
