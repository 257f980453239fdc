"""`kafka-consumer-groups --describe --watch` and `--wait-for-lag`."""

import json
import math
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NoReturn

from kcli.client.admin import AdminClient
from kcli.client.admin.groups import DEAD, REBALANCING, nearest_group_hint
from kcli.client.types import name_some
from kcli.commands.framework.options import merge_selection
from kcli.commands.groups.choice import GroupChoice
from kcli.commands.output.columns import Column, aligned
from kcli.commands.output.progress import ProgressBar
from kcli.commands.output.render import Renderer, jsonable, note
from kcli.commands.output.terminal import Styled, Table
from kcli.common.errors import KcliError
from kcli.formats.topic_patterns import topic_matcher
from kcli.operations.groups.backlog import Backlog, BacklogMeter, GroupBacklog

_POLL_S = 0.25
# A wait that ends at once says nothing.
_FIRST_REPORT_S, _REPORT_EVERY_S = 1.0, 10.0
_PLAIN = "GROUP TOPIC PARTITION CURRENT-OFFSET LOG-END-OFFSET LAG LAG-MS OUT/S IN/S CATCH-UP-S"


def watch(
    admin: AdminClient,
    out: Renderer,
    choice: GroupChoice,
    excluded: Sequence[str],
    interval_s: float,
) -> NoReturn:
    """Redraw a terminal until interrupted. A pipe gets a table, or a line of JSON, each time."""
    is_excluded = _any_of(excluded)

    def repeat(show: Callable[[list[GroupBacklog]], None]) -> NoReturn:
        meters: dict[str, BacklogMeter] = {}
        while True:
            started = time.monotonic()
            names = choice.in_cluster(admin)
            meters = {n: meters.get(n) or BacklogMeter(admin, n, None, is_excluded) for n in names}
            show([meter.measure() for meter in meters.values()])
            time.sleep(max(0, started + interval_s - time.monotonic()))

    if out.mode == "table":
        from kcli.commands.output.tables import live_tables

        with live_tables() as draw:
            repeat(lambda groups: draw(list(_tables(groups))))
    repeat(lambda groups: _print(out, groups))


def wait_for_lag(
    admin: AdminClient, out: Renderer, choice: GroupChoice, flags: dict[str, Any]
) -> list[KcliError]:
    """Wait until no group's lag, summed over its partitions, is above that of the flag."""
    most, wait_s = flags["wait_for_lag"], flags["wait"]
    selection, is_excluded = merge_selection(flags["topics"]) or None, _any_of(flags["excluded"])
    deadline = time.monotonic() + (math.inf if wait_s is None else wait_s)
    meters = [
        BacklogMeter(admin, group, selection, is_excluded) for group in choice.in_cluster(admin)
    ]
    report_at, reported, worst = time.monotonic() + _FIRST_REPORT_S, "", 0

    def is_behind(group: GroupBacklog) -> bool:
        # A rebalance hides the assignments, and with them any topic that has no offset yet.
        is_unsure = group.state in REBALANCING and not selection
        return group.lag is None or group.lag > most or is_unsure

    with ProgressBar("Catching up", unit="records") as progress:
        while True:
            found = [meter.measure() for meter in meters]
            behind = list(filter(is_behind, found))
            if not behind or (left_s := deadline - time.monotonic()) <= 0:
                break
            if time.monotonic() >= report_at:
                reasons = [_why_behind(admin, group, most, flags) for group in behind]
                report = "\n".join(f"Waiting: {why} {hint or ''}".rstrip() for why, hint in reasons)
                if report != reported:
                    note(report)
                report_at, reported = time.monotonic() + _REPORT_EVERY_S, report
            lag = sum(group.lag or 0 for group in found)
            worst = max(worst, lag)
            progress.update(worst - lag, total=worst)
            time.sleep(min(_POLL_S, left_s))
    out.show(plain=[], data=found)
    if out.mode == "table" and not behind:
        note("\n".join(f"Group {group.group} has a lag of {group.lag:,}." for group in found))
    reasons = [_why_behind(admin, group, most, flags) for group in behind]
    return [KcliError(f"After {wait_s or 0:g} s, {why}", hint=hint) for why, hint in reasons]


def _any_of(patterns: Sequence[str]) -> Callable[[str], bool]:
    matchers = list(map(topic_matcher, patterns))
    return lambda topic: any(matches(topic) for matches in matchers)


def _why_behind(
    admin: AdminClient, group: GroupBacklog, most: int, flags: dict[str, Any]
) -> tuple[str, str | None]:
    """What holds a group up, and the next step."""
    name = f"group {group.group!r}"
    if group.state == DEAD:
        return f"{name} does not exist.", nearest_group_hint(admin.groups, group.group)
    if not group.partitions:
        return f"{name} has no offsets{' that are not excluded' * bool(flags['excluded'])}.", None
    if group.lag is None:
        offline = name_some(_name(row) for row in group.partitions if row.lag is None)
        return f"{name} has an unknown lag: {offline} cannot be read.", None
    if group.lag <= most:
        return f"{name} is rebalancing, so the topics that it reads are not known.", None
    rows = [row for row in _worst_first(group.partitions) if row.lag]
    where = name_some(f"{_name(row)} ({row.lag:,})" for row in rows)
    hints = [] if group.member_count else ["It has no active members."]
    committed = {row.topic for row in group.partitions if row.offset is not None}
    if never := sorted({row.topic for row in rows} - committed):
        hints.append(f"It has never committed in {name_some(never)}.")
        if not flags["topics"]:
            hints.append(f"If it never will, as with a changelog, add --exclude-topic {never[0]}.")
    return f"{name} still has a lag of {group.lag:,}, in {where}.", " ".join(hints) or None


def _print(out: Renderer, groups: list[GroupBacklog]) -> None:
    if out.mode == "json":
        sample = {"time_ms": time.time_ns() // 1_000_000, "groups": jsonable(groups)}
        sys.stdout.write(json.dumps(sample) + "\n")
        sys.stdout.flush()
        return
    rows = [
        [group.group, *(f"{cell:.1f}" if isinstance(cell, float) else cell for cell in row)]
        for group in groups
        for row in group.partitions
    ]
    columns = [Column(name, len(name), grows=True) for name in _PLAIN.split()]
    out.show(plain=["", *aligned(columns, rows)], data=None)


def _tables(groups: list[GroupBacklog]) -> Iterator[Table]:
    """The partitions that are furthest behind come first, as a screen may not hold them all."""
    columns = ["PARTITION", "OFFSET", "LAG", "BEHIND", "IN/S", "OUT/S", "CATCH-UP"]
    for group in groups:
        rows = [[_name(row), row.offset, *_cells(row)] for row in _worst_first(group.partitions)]
        if len(rows) > 1:
            rows.insert(0, [Styled("all", "bold"), None, *_cells(group)])
        members = f"{group.member_count or 'no'} member{'' if group.member_count == 1 else 's'}"
        state = "does not exist yet" if group.state == DEAD else f"{group.state}, {members}"
        yield Table(columns, rows, f"Group {group.group}: {state}", empty="No offsets.")
    yield Table([], [], empty=f"{time.strftime('%H:%M:%S')}. Ctrl-C ends this.")


def _cells(row: Backlog | GroupBacklog) -> list[object]:
    catch_up: object = _span(row.catch_up_s) if row.lag else None
    if row.lag and row.catch_up_s is None and row.consumed_per_s is not None:
        catch_up = Styled("not gaining" if row.consumed_per_s else "stalled", "red")
    rates = [None if r is None else round(r, 1) for r in (row.produced_per_s, row.consumed_per_s)]
    behind = _span(row.lag_ms / 1000) if row.lag and row.lag_ms is not None else None
    return [Styled(row.lag, "yellow" if row.lag else "dim"), behind, *rates, catch_up]


def _span(seconds: float | None) -> str | None:
    if seconds is None:
        return None
    for large, small, size, part in (
        ("d", "h", 86_400, 3600),
        ("h", "m", 3600, 60),
        ("m", "s", 60, 1),
    ):
        if seconds >= size:
            return f"{seconds // size:.0f}{large}{seconds % size // part:02.0f}{small}"
    return f"{seconds:.1f}s"


def _worst_first(rows: list[Backlog]) -> list[Backlog]:
    return sorted(rows, key=lambda row: -(row.lag or 0))


def _name(row: Backlog) -> str:
    return f"{row.topic}-{row.partition}"
