"""`kafka-consumer-groups --reset-offsets`: where the flags say that offsets are to go."""

import time
from typing import Any

import click

from kcli.client.types import name_some
from kcli.commands.framework.checks import given
from kcli.commands.framework.options import merge_selection
from kcli.commands.groups.choice import GroupChoice
from kcli.commands.output.render import warn
from kcli.common.errors import KcliError, did_you_mean
from kcli.common.topic_partition import TopicPartition
from kcli.operations.groups import resets
from kcli.operations.groups.resets import Strategy, ToOffsets
from kcli.operations.selection import Selection


def strategy_of(flags: dict[str, Any], choice: GroupChoice) -> Strategy:
    """It needs no broker. An undo is only marked as one: the history has its offsets."""
    if flags["undo"] is not None:
        return resets.Undo()
    if flags["to_group"] is not None:
        return resets.ToGroup(flags["to_group"])
    if flags["to_offset"] is not None:
        return resets.ToOffset(flags["to_offset"])
    if flags["shift_by"] is not None:
        return resets.ShiftBy(flags["shift_by"])
    if flags["from_file"] is not None:
        return _from_file(flags, choice.named)
    if found := given("--to-datetime", "--by-duration"):
        try:
            return resets.ToTime(_timestamp_ms(flags["to_datetime"], flags["by_duration"]))
        except ValueError as error:
            raise click.BadParameter(f"{error}.", param_hint=found) from None
    if flags["to_earliest"]:
        return resets.ToEarliest()
    return resets.ToLatest() if flags["to_latest"] else resets.ToCurrent()


def request_of(flags: dict[str, Any], strategy: Strategy) -> str:
    """A text that is the same for a retry, though "an hour ago" is by then another time."""
    values: object = [*strategy]
    if isinstance(strategy, resets.ToTime | resets.Undo):
        values = [flags[name] for name in ("to_datetime", "by_duration", "undo")]
    elif isinstance(strategy, ToOffsets):
        values = sorted((g, *p, n) for g, rows in strategy.offsets.items() for p, n in rows.items())
    scope = sorted((t, ps and sorted(ps)) for t, ps in merge_selection(flags["topics"]).items())
    return repr((type(strategy).__name__, values, scope, flags["only_backward"]))


def fit_file(
    file: ToOffsets, names: list[str], choice: GroupChoice, flags: dict[str, Any]
) -> tuple[ToOffsets, list[KcliError]]:
    """The file's offsets for the chosen groups, and a failure for any that it cannot restore."""
    path = _file_name(flags)
    offsets = _without_padding(file, names, path)
    absent = [name for name in names if name not in offsets]
    if (absent and choice.named) or len(absent) == len(names):
        whom = f"group {name_some(absent)}" if choice.named else "any chosen group that exists"
        guess = did_you_mean(absent[0], offsets) if choice.named else None
        hint = guess or f"Its groups are {name_some(sorted(offsets))}."
        raise KcliError(f"{path} has no offsets for {whom}.", hint=hint)
    unused = sorted(offsets.keys() - set(names))
    matches = choice.pattern.matches if choice.pattern else lambda _: choice.is_all
    failures = []
    if gone := [group for group in unused if matches(group)]:
        message = f"{path} has groups that do not exist, and are not reset: {name_some(gone)}."
        failures.append(KcliError(message, hint="To create them, name each with --group."))
    if others := [group for group in unused if not matches(group)]:
        listed = name_some(others)
        warn(f"{path} also has groups that were not named, and are left alone: {listed}.")
    chosen = {name: offsets[name] for name in names if name in offsets}
    if selection := merge_selection(flags["topics"]):
        _require_within(chosen, selection, path)
    return ToOffsets(chosen), failures


def _timestamp_ms(datetime: str | None, duration: str) -> int:
    from kcli.commands.framework.time_flags import say_how_read
    from kcli.formats.times import parse_datetime, parse_duration_ms, parse_moment

    if datetime is None:
        ago_ms = parse_duration_ms(duration)
        if ago_ms < 0:
            raise ValueError(f"the duration {duration!r} is negative, which would be in the future")
        return time.time_ns() // 1_000_000 - ago_ms
    # Not every form of a moment: bare digits may as well be a date with no dashes.
    is_relative = datetime.strip().endswith(("ago", "now"))
    moment = parse_moment(datetime) if is_relative else parse_datetime(datetime)
    say_how_read(datetime, moment)
    return moment.timestamp_ms


def _file_name(flags: dict[str, Any]) -> str:
    return "Standard input" if flags["from_file"] == "-" else str(flags["from_file"])


def _from_file(flags: dict[str, Any], named: list[str]) -> ToOffsets:
    from kcli.common.text import read_standard_input
    from kcli.formats.reset_file import parse_reset_file, read_reset_file

    path = _file_name(flags)
    if flags["from_file"] == "-":
        in_file = parse_reset_file(read_standard_input(), path)
    else:
        in_file = read_reset_file(path)
    if None in in_file:
        if len(named) != 1:
            hint = "Give one --group, or begin each line with its group."
            raise KcliError(f"{path} has three columns, so it is for one group.", hint=hint)
        return ToOffsets({named[0]: in_file[None]})
    return ToOffsets({str(group): rows for group, rows in in_file.items()})


def _without_padding(
    file: ToOffsets, names: list[str], path: str
) -> dict[str, dict[TopicPartition, int]]:
    """Spaces around a group's name are padding, unless the group really has them."""
    offsets: dict[str, dict[TopicPartition, int]] = {}
    known = set(names)
    for spelled, rows in file.offsets.items():
        group = spelled if spelled in known else spelled.strip()
        for partition, offset in rows.items():
            if offsets.setdefault(group, {}).setdefault(partition, offset) != offset:
                raise KcliError(f"{path} gives group {group!r} two offsets in {partition}.")
    return offsets


def _require_within(
    offsets: dict[str, dict[TopicPartition, int]], selection: Selection, path: str
) -> None:
    """Kafka ignores --topic beside a file, and so resets more than its user meant."""
    outside = {
        p
        for rows in offsets.values()
        for p in rows
        if p.topic not in selection or p.partition not in (selection[p.topic] or [p.partition])
    }
    if outside:
        raise KcliError(
            f"{path} has offsets outside --topic: {name_some(sorted(outside))}.",
            hint="A file is applied whole. Take those lines out, or leave out --topic.",
        )
