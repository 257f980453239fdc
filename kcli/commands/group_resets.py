"""`kafka-consumer-groups --reset-offsets`: flags to a plan, and the plan to output."""

import time
from collections.abc import Iterator
from typing import Any

import click

from kcli.client.admin import Admin, resets
from kcli.client.admin.groups import GroupDescription
from kcli.client.admin.resets import GroupReset, Move, Strategy
from kcli.client.types import TopicPartition, name_some
from kcli.commands.checks import given
from kcli.commands.columns import Column, aligned
from kcli.commands.flag_values import merge_selection
from kcli.commands.progress import Progress
from kcli.commands.render import Renderer, Styled, Table, note, warn
from kcli.errors import KcliError

_COLUMNS = (
    Column("GROUP", 15, grows=True),
    Column("TOPIC", 15, grows=True),
    Column("PARTITION", 10),
    Column("NEW-OFFSET"),
)
_ADJUSTMENTS = {
    resets.BEFORE_START: "the offset is before the start of {}, so the start is used",
    resets.PAST_END: "the offset is past the end of {}, so the end is used",
    resets.NO_LATER_RECORD: "no record is that late in {}, so the end is used",
    resets.NO_COMMIT: "nothing is committed in {}, so the end is used",
}


def reset(
    admin: Admin, out: Renderer, named: list[str] | None, flags: dict[str, Any]
) -> list[KcliError]:
    """Reset the `named` groups, all or none. Or reset every group, but for the active ones."""
    if flags["export"] and out.mode == "json":
        raise click.UsageError("--export prints CSV, so it cannot be used with --output json.")
    strategy = _strategy(flags, named)
    names = [listing.group for listing in admin.groups.find()] if named is None else named
    if isinstance(strategy, resets.ToOffsets):
        strategy = _without_padding(strategy, names, flags["from_file"])
        names = _groups_in_file(strategy, names, flags)
    groups = _describe(admin, names, flags["wait"])
    failures = [_refusal(group, flags["wait"]) for group in groups if group.is_active]
    if failures and named is not None:
        return failures
    groups = [group for group in groups if not group.is_active]
    plan = resets.plan_reset(admin, groups, strategy, merge_selection(flags["topics"]) or None)
    if flags["execute"]:
        plan = _execute(admin, plan, failures)
    if plan or not failures:
        _explain(plan)
        if flags["export"]:
            _export(plan, with_group=named is None or len(named) > 1)
        else:
            _show(out, plan, flags["execute"])
        if not flags["execute"]:
            note("This was a dry run: nothing has changed. Use --execute to reset the offsets.")
        elif out.mode == "table" and any(reset.moves for reset in plan):
            note("The old offsets are saved: --reset-offsets --undo --execute restores them.")
    return failures


def _describe(admin: Admin, names: list[str], wait_s: float | None) -> list[GroupDescription]:
    groups = list(admin.groups.describe(names).values())
    if wait_s and (active := name_some(group.group for group in groups if group.is_active)):
        note(f"Waiting up to {wait_s:g} s for the members of {active} to leave.")
        return resets.wait_until_idle(admin, names, wait_s)
    return groups


def _refusal(group: GroupDescription, waited_s: float | None) -> KcliError:
    error = resets.active_group_error(group)
    if error.hint and waited_s is None:
        error.hint += "\nOr add --wait 30s, to wait for them to leave."
    return error


def _strategy(flags: dict[str, Any], named: list[str] | None) -> Strategy:
    if flags["undo"] is not None:
        return resets.Undo(flags["undo"])
    if flags["to_group"] is not None:
        return resets.ToGroup(flags["to_group"])
    if flags["to_offset"] is not None:
        return resets.ToOffset(flags["to_offset"])
    if flags["shift_by"] is not None:
        return resets.ShiftBy(flags["shift_by"])
    if flags["from_file"] is not None:
        return _from_file(flags["from_file"], named)
    if found := given("--to-datetime", "--by-duration"):
        try:
            return resets.ToTime(_timestamp_ms(flags["to_datetime"], flags["by_duration"]))
        except ValueError as error:
            raise click.BadParameter(f"{error}.", param_hint=found) from None
    if flags["to_earliest"]:
        return resets.ToEarliest()
    return resets.ToLatest() if flags["to_latest"] else resets.ToCurrent()


def _timestamp_ms(datetime: str | None, duration: str) -> int:
    from kcli.formats.times import parse_datetime, parse_duration_ms

    if datetime is None:
        ago_ms = parse_duration_ms(duration)
        if ago_ms < 0:
            raise ValueError(f"the duration {duration!r} is negative, which would be in the future")
        return time.time_ns() // 1_000_000 - ago_ms
    moment = parse_datetime(datetime)
    if not moment.has_zone:
        note(f"{datetime} names no time zone, so it is read as UTC.")
    return moment.timestamp_ms


def _from_file(path: str, named: list[str] | None) -> resets.ToOffsets:
    from kcli.formats.reset_file import read_reset_file

    in_file = read_reset_file(path)
    if None in in_file:
        if named is None or len(named) > 1:
            hint = "Give one --group, or begin each line with its group."
            raise KcliError(f"{path} has three columns, so it is for one group.", hint=hint)
        return resets.ToOffsets({named[0]: in_file[None]})
    return resets.ToOffsets({str(group): rows for group, rows in in_file.items()})


def _without_padding(file: resets.ToOffsets, names: list[str], path: str) -> resets.ToOffsets:
    """Spaces around a group's name are padding, unless the group really has them."""
    offsets: dict[str, dict[TopicPartition, int]] = {}
    for spelled, rows in file.offsets.items():
        group = spelled if spelled in names else spelled.strip()
        for partition, offset in rows.items():
            if offsets.setdefault(group, {}).setdefault(partition, offset) != offset:
                raise KcliError(f"{path} gives group {group!r} two offsets in {partition}.")
    return resets.ToOffsets(offsets)


def _groups_in_file(file: resets.ToOffsets, names: list[str], flags: dict[str, Any]) -> list[str]:
    path, listed = flags["from_file"], name_some(sorted(file.offsets))
    absent = [name for name in names if name not in file.offsets]
    if (absent and not flags["all_groups"]) or len(absent) == len(names):
        whom = "any existing group" if flags["all_groups"] else f"group {name_some(absent)}"
        raise KcliError(f"{path} has no offsets for {whom}.", hint=f"Its groups are {listed}.")
    if unused := sorted(file.offsets.keys() - set(names)):
        why = "do not exist" if flags["all_groups"] else "were not named"
        warn(f"{path} also has groups that {why}, and are left alone: {name_some(unused)}.")
    if flags["topics"]:
        warn("--topic has no effect with --from-file: the file says which partitions to reset.")
    return [name for name in names if name in file.offsets]


def _execute(admin: Admin, plan: list[GroupReset], failures: list[KcliError]) -> list[GroupReset]:
    """Return the part of the plan that was carried out. The first failure ends it."""
    with Progress("Resetting", total=len(plan), unit="groups") as progress:
        for done, group in enumerate(plan):
            try:
                resets.execute_reset(admin, group)
            except KcliError as error:
                failures.append(error)
                if untouched := name_some(later.group for later in plan[done + 1 :]):
                    failures.append(KcliError(f"These groups were not reset: {untouched}."))
                return plan[:done]
            progress.advance()
    return plan


def _explain(plan: list[GroupReset]) -> None:
    for group, is_new, moves, _ in plan:
        if not moves:
            why = "does not exist" if is_new else "has no committed offsets"
            warn(f"group {group!r} {why}, so there is nothing to reset.")
        elif is_new:
            note(f"Group {group!r} is new: a reset creates it.")
        for adjustment, sentence in _ADJUSTMENTS.items():
            if adjusted := [move.partition for move in moves if move.adjustment == adjustment]:
                warn(f"group {group!r}: {sentence.format(name_some(adjusted))}.")


def _rows(plan: list[GroupReset]) -> Iterator[tuple[str, str, int, int | None]]:
    for group, _, moves, _ in plan:
        yield from ((group, *move.partition, move.new_offset) for move in moves)


def _export(plan: list[GroupReset], *, with_group: bool) -> None:
    from kcli.formats.reset_file import format_row

    lines = [
        format_row(*(row if with_group else row[1:])) for row in _rows(plan) if row[3] is not None
    ]
    Renderer("plain").show(plain=[*lines, ""], data=None)


def _show(out: Renderer, plan: list[GroupReset], executed: bool) -> None:
    columns = ["TOPIC", "PARTITION", "OLD OFFSET", "NEW OFFSET", "RECORDS"]
    offsets = [
        {"group": group, **move.partition._asdict()}
        | {"old_offset": move.old_offset, "new_offset": move.new_offset}
        | {"adjustment": move.adjustment, "replayed": move.replayed, "skipped": move.skipped}
        for group, _, moves, _ in plan
        for move in moves
    ]
    out.show(
        plain=["", *aligned(_COLUMNS, list(_rows(plan)))] if plan else [""],
        tables=[Table(columns, list(map(_table_row, r.moves)), _title(r, executed)) for r in plan],
        data={"executed": executed, "offsets": offsets},
    )


def _title(reset: GroupReset, executed: bool) -> str:
    title = f"Reset group {reset.group}" if executed else f"Dry run for group {reset.group}"
    if all(move.replayed is None for move in reset.moves):
        return title
    replayed = sum(move.replayed or 0 for move in reset.moves)
    skipped = sum(move.skipped or 0 for move in reset.moves)
    return f"{title}: {replayed:,} to replay, {skipped:,} to skip"


def _table_row(move: Move) -> list[object]:
    effect = None if move.replayed is None else Styled("unchanged", "dim")
    if move.replayed:
        effect = Styled(f"{move.replayed:,} replayed", "yellow")
    elif move.skipped:
        effect = Styled(f"{move.skipped:,} skipped", "red")
    return [*move.partition, move.old_offset, Styled(move.new_offset, "bold"), effect]
