"""What each action of `kafka-reassign-partitions` does and prints."""

import sys
import time
from collections.abc import Collection, Iterator
from typing import NamedTuple

from kcli.client.admin import AdminClient
from kcli.client.admin.session import SETTLE_S
from kcli.client.types import name_some
from kcli.commands.output.columns import commas
from kcli.commands.output.progress import ProgressBar
from kcli.commands.output.render import Renderer, note, warn
from kcli.commands.output.terminal import Styled, Table
from kcli.common.errors import KcliError
from kcli.common.topic_partition import by_topic
from kcli.formats.partition_files import ANY_DIR, Target, format_plan, plan_document
from kcli.operations.reassignment import moves, throttles
from kcli.operations.reassignment.moves import (
    COMPLETED,
    DIFFERENT,
    IN_PROGRESS,
    Plan,
    Status,
)
from kcli.operations.reassignment.placement import propose
from kcli.operations.selection import resolve
from kcli.protocol.errors import ErrorCode

_POLL_S = 0.1
_THROTTLES_KEPT = "Throttles are left alone, because another reassignment is in progress."
_STYLES = {COMPLETED: "green", IN_PROGRESS: "cyan", DIFFERENT: "red"}


class Start(NamedTuple):
    additional: bool
    keep_factor: bool
    throttle: int | None
    dir_throttle: int | None
    timeout_s: float


class Ending(NamedTuple):
    wait_s: float | None
    preserve_throttles: bool


def list_moves(admin: AdminClient, out: Renderer) -> None:
    ongoing = admin.partitions.reassignments()
    nothing = "No partition reassignments found."
    lines = ["Current partition reassignments:" if ongoing else nothing]
    for partition, move in ongoing.items():
        parts = (f"{name}: {commas(ids)}." for name, ids in move._asdict().items() if ids)
        lines.append(f"{partition}: {' '.join(parts)}")
    rows = [(*p, m.replicas, m.adding or None, m.removing or None) for p, m in ongoing.items()]
    table = Table(["TOPIC", "PARTITION", "REPLICAS", "ADDING", "REMOVING"], rows, empty=nothing)
    data = [partition._asdict() | move._asdict() for partition, move in ongoing.items()]
    out.show(plain=lines, tables=[table], data=data)


def generate(
    admin: AdminClient, out: Renderer, topics: list[str], brokers: list[int], use_racks: bool
) -> None:
    moves.require_live(admin, brokers)
    nodes = admin.cluster.describe().nodes
    racks = {node.id: node.rack if use_racks else None for node in nodes if node.id in brokers}
    if any(racks.values()) and (rackless := [b for b, rack in racks.items() if not rack]):
        hint = "Add --disable-rack-aware to place replicas with no regard to racks."
        raise KcliError(f"Some brokers have a rack, but not {name_some(rackless)}.", hint=hint)
    current = moves.current_plan(admin, resolve(admin, dict.fromkeys(topics)))
    placed = propose({partition: now.replicas for partition, now in current.items()}, racks)
    proposal = {p: Target(ids, [ANY_DIR] * len(ids)) for p, ids in placed.items()}
    lines = ["Current partition replica assignment", format_plan(current), ""]
    lines += ["Proposed partition reassignment configuration", format_plan(proposal)]
    data = {"current": plan_document(current), "proposed": plan_document(proposal)}
    out.show(plain=lines, data=data)


def execute(admin: AdminClient, out: Renderer, plan: Plan, start: Start, ending: Ending) -> None:
    move = moves.ReassignmentRun(
        admin, plan, additional=start.additional, keep_factor=start.keep_factor
    )
    move.start(start.throttle, start.dir_throttle)
    data: dict[str, object] = {"rollback": plan_document(move.before), "started": list(plan)}
    lines = ["Current partition replica assignment", "", format_plan(move.before), ""]
    lines.append("Save this to use as the --reassignment-json-file option during rollback")
    if start.throttle is not None:
        lines.append(f"The inter-broker throttle limit was set to {start.throttle} B/s")
    if start.dir_throttle is not None:
        lines.append(f"The replica-alter-dir throttle limit was set to {start.dir_throttle} B/s")
    lines.append(f"Successfully started partition reassignment{_s(plan)} for {commas(plan)}")
    out.say(*lines)  # At once: the way back must not be lost if what follows is cut short.
    move.start_dir_moves(start.timeout_s)
    out.say(*_dir_move_lines(move.dir_targets))
    if ending.wait_s is not None:
        verify(admin, out, plan, ending, data)
        return
    out.show(plain=[], data=data)
    if start.throttle is not None or start.dir_throttle is not None:
        warn("the throttle stays until you run --verify after the reassignment completes.")


def verify(
    admin: AdminClient,
    out: Renderer,
    plan: Plan,
    ending: Ending,
    earlier: dict[str, object] | None = None,
) -> None:
    status = _watch(admin, plan, ending.wait_s or 0)
    clears = status.is_idle and not ending.preserve_throttles
    cleared = _clear_throttles(admin, plan) if clears else []
    dir_lines = list(map(_dir_line, status.dirs))
    lines = ["Status of partition reassignment:", *map(_partition_line, status.partitions)]
    rows = [
        (*p.partition, p.replicas, p.target, Styled(p.state, _STYLES[p.state]))
        for p in status.partitions
    ]
    out.show(
        plain=[*lines, *(dir_lines or [""]), *cleared],
        tables=[
            Table(["TOPIC", "PARTITION", "REPLICAS", "TARGET", "STATE"], rows),
            Table([], [[line] for line in dir_lines + cleared]),
        ],
        data=(earlier or {}) | _status_document(status) | {"throttles_cleared": clears},
    )
    if IN_PROGRESS in status.states:
        if ending.wait_s is not None:
            hint = "It goes on. Wait again with --verify --wait, or stop it with --cancel."
            raise KcliError(f"The reassignment did not complete in {ending.wait_s:g} s.", hint=hint)
    elif DIFFERENT in status.states:
        raise KcliError("The replicas are not where the plan puts them, and are not moving.")
    elif not status.is_idle and not ending.preserve_throttles:
        note(_THROTTLES_KEPT)


def cancel(admin: AdminClient, out: Renderer, plan: Plan, ending: Ending, timeout_s: float) -> None:
    active = [partition for partition in admin.partitions.reassignments() if partition in plan]
    failures = admin.partitions.reassign(dict.fromkeys(active)) if active else {}
    for error in failures.values():
        if error.code != ErrorCode.NO_REASSIGNMENT_IN_PROGRESS:
            raise error
    cancelled = [partition for partition in active if partition not in failures]
    if cancelled:
        what = f"reassignment{_s(cancelled)} for: {commas(cancelled)}"
        out.say(f"Successfully cancelled partition {what}")
    else:
        out.say("None of the specified partition reassignments are active.")
    # A move between directories is cancelled by a move to where the replica still is.
    staying: moves.DirTargets = {}
    for copy in moves.dir_statuses(admin, plan):
        if copy.future and copy.current:
            staying.setdefault(copy.broker, {})[copy.partition] = copy.current
    for broker, targets in staying.items():
        moves.move_dirs(admin, broker, targets, timeout_s)
    lines = list(_dir_move_lines(staying)) or ["None of the specified partition moves are active."]
    cleared = []
    if not ending.preserve_throttles:
        if admin.partitions.reassignments().keys() - plan.keys():
            note(_THROTTLES_KEPT)
        else:
            cleared = _clear_throttles(admin, plan)
    out.show(
        plain=lines + cleared, data={"cancelled": cancelled, "throttles_cleared": bool(cleared)}
    )


def _watch(admin: AdminClient, plan: Plan, wait_s: float) -> Status:
    """Return the plan's status once nothing of it moves, or when the time is up."""
    deadline = time.monotonic() + wait_s
    settled_at = time.monotonic() + SETTLE_S / 2
    most_bytes = 0
    with ProgressBar("Copying replicas", unit="bytes") as progress:
        while (status := moves.status(admin, plan)).states != {COMPLETED}:
            now = time.monotonic()
            if IN_PROGRESS in status.states:
                # A broker shows the outcome a moment after the controller has ended the move.
                settled_at = now + SETTLE_S
            if now >= (deadline if IN_PROGRESS in status.states else settled_at):
                break
            if sys.stderr.isatty():  # Measuring asks every broker, so do it only to be seen.
                ongoing = {p: m for p, m in admin.partitions.reassignments().items() if p in plan}
                copied, needed = moves.copied_bytes(admin, ongoing)
                most_bytes = max(most_bytes, needed)
                progress.update(most_bytes - needed + copied, total=most_bytes or None)
            time.sleep(_POLL_S)
    return status


def _clear_throttles(admin: AdminClient, plan: Plan) -> list[str]:
    topics = list(admin.topics.find(by_topic(plan)))
    brokers = throttles.clear(admin, topics)
    return [
        f"Clearing broker-level throttles on broker{_s(brokers)} {commas(brokers)}",
        f"Clearing topic-level throttles on topic{_s(topics)} {commas(topics)}",
    ]


def _s(things: Collection[object]) -> str:
    return "" if len(things) == 1 else "s"


def _dir_move_lines(targets: moves.DirTargets) -> Iterator[str]:
    for broker, paths in sorted(targets.items()):
        for partition, path in sorted(paths.items()):
            what = f"to {path} for replica {partition} with broker {broker} "
            yield f"Successfully started moving log directory {what}"


def _partition_line(status: moves.PartitionStatus) -> str:
    if status.state == DIFFERENT:
        return (
            f"There is no active reassignment of partition {status.partition}, but replica set is "
            f"{commas(status.replicas)} rather than {commas(status.target)}."
        )
    state = "completed" if status.state == COMPLETED else "still in progress"
    return f"Reassignment of partition {status.partition} is {state}."


def _dir_line(status: moves.DirStatus) -> str:
    broker, partition, current, future, target = status
    if current is None:
        return (
            f"Partition {partition} is not found in any live log dir on broker {broker}. "
            "There is likely an offline log directory on the broker."
        )
    if future == target:
        return f"Reassignment of replica {partition}-{broker} is still in progress."
    if status.state == COMPLETED:
        return f"Reassignment of replica {partition}-{broker} completed successfully."
    subject = f"Partition {partition} on broker {broker}"
    if future is None:
        return f"{subject} is not being moved from log dir {current} to {target}."
    return f"{subject} is being moved to log dir {future} instead of {target}."


def _status_document(status: Status) -> dict[str, object]:
    return {
        "complete": status.states == {COMPLETED},
        "partitions": [
            p.partition._asdict() | {"state": p.state, "replicas": p.replicas, "target": p.target}
            for p in status.partitions
        ],
        "log_dirs": [
            d.partition._asdict()
            | {"broker": d.broker, "state": d.state, "log_dir": d.current, "target": d.target}
            for d in status.dirs
        ],
    }
