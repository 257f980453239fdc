"""Carrying out a reassignment plan: checked as a whole, then started, watched or cancelled."""

import time
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from kcli.client.admin import AdminClient
from kcli.client.admin.log_dirs import BrokerDirs
from kcli.client.admin.partitions import Reassignment
from kcli.client.errors import UnsupportedError
from kcli.client.types import name_some
from kcli.common.errors import KcliError
from kcli.common.topic_partition import TopicPartition, by_topic
from kcli.formats.partition_files import ANY_DIR, Target
from kcli.operations.reassignment import throttles
from kcli.operations.selection import resolve
from kcli.protocol.errors import ErrorCode, KafkaError
from kcli.protocol.messages.alter_replica_log_dirs import AlterReplicaLogDirsRequest

COMPLETED, IN_PROGRESS, DIFFERENT = "completed", "in-progress", "different"


Plan = Mapping[TopicPartition, Target]
# Directories by broker, then by partition.
DirTargets = dict[int, dict[TopicPartition, str]]


class PartitionStatus(NamedTuple):
    partition: TopicPartition
    state: str
    replicas: list[int]
    target: list[int]


class DirStatus(NamedTuple):
    broker: int
    partition: TopicPartition
    current: str | None
    future: str | None
    target: str

    @property
    def state(self) -> str:
        if self.future is not None:
            return IN_PROGRESS
        return COMPLETED if self.current == self.target else DIFFERENT


class Status(NamedTuple):
    """`is_idle` is false while anything moves, even outside the plan."""

    partitions: list[PartitionStatus]
    dirs: list[DirStatus]
    is_idle: bool

    @property
    def states(self) -> set[str]:
        return {p.state for p in self.partitions} | {d.state for d in self.dirs}


class ReassignmentRun:
    """A plan that the cluster can carry out. Making one checks it, and changes nothing."""

    def __init__(
        self, admin: AdminClient, plan: Plan, *, additional: bool = False, keep_factor: bool = False
    ) -> None:
        self._admin, self.plan = admin, plan
        self._ongoing = admin.partitions.reassignments()
        if self._ongoing and not additional:
            raise KafkaError(
                ErrorCode.REASSIGNMENT_IN_PROGRESS,
                f"A reassignment is already in progress, of {name_some(self._ongoing)}",
                hint="Add --additional to start this one beside it, or to change its throttle.",
            )
        require_live(admin, {broker for target in plan.values() for broker in target.replicas})
        self.before = current_plan(admin, plan)
        self.dir_targets = _dir_targets(plan)
        if keep_factor:
            self._require_same_factor()
        self._movable = {b for b, dirs in self.dir_targets.items() if self._check_dirs(b, dirs)}

    def start(self, throttle: int | None = None, dir_throttle: int | None = None) -> None:
        """Throttle, then start. If the controller refuses a part, the rest is taken back."""
        try:
            if throttle is not None:
                throttles.limit_replication(self._admin, self._copies(), throttle)
            if dir_throttle is not None:
                throttles.limit_dir_moves(self._admin, self._movable, dir_throttle)
            failures = self._admin.partitions.reassign(
                {p: t.replicas for p, t in self.plan.items()}
            )
            if failures:
                accepted = [partition for partition in self.plan if partition not in failures]
                self._take_back(accepted)
                raise failures[min(failures)]
        except KafkaError as error:
            # After a timeout the move may yet start, and would need its throttle.
            throttled = throttle is not None or dir_throttle is not None
            if throttled and not self._ongoing and error.code != ErrorCode.REQUEST_TIMED_OUT:
                throttles.clear(self._admin, by_topic(self.plan))
            raise

    def start_dir_moves(self, timeout_s: float) -> None:
        """A broker can move only a replica that it has, so one that is new to it is waited for."""
        for broker in sorted(self._movable):
            move_dirs(self._admin, broker, self.dir_targets[broker], timeout_s)

    def _origin(self, partition: TopicPartition) -> list[int]:
        ongoing = self._ongoing.get(partition)
        return ongoing.origin if ongoing else self.before[partition].replicas

    def _copies(self) -> dict[TopicPartition, throttles.ReplicaCopy]:
        """Throttles are set for a whole topic at once, so they must cover the moves under way."""
        copies = {
            p: throttles.ReplicaCopy(move.origin, move.adding) for p, move in self._ongoing.items()
        }
        for partition, target in self.plan.items():
            origin = self._origin(partition)
            copies[partition] = throttles.ReplicaCopy(
                origin, [b for b in target.replicas if b not in origin]
            )
        return copies

    def _take_back(self, partitions: list[TopicPartition]) -> None:
        earlier = {p: move.target for p, move in self._ongoing.items()}
        targets = {p: earlier.get(p, self.before[p].replicas) for p in partitions}
        if targets and (stuck := self._admin.partitions.reassign(targets)):
            raise KcliError(f"The plan was refused, but {name_some(stuck)} started all the same.")

    def _require_same_factor(self) -> None:
        for partition, target in self.plan.items():
            ongoing = self._ongoing.get(partition)
            factor = len(ongoing.target if ongoing else self.before[partition].replicas)
            if len(target.replicas) != factor:
                change = f"from {factor} to {len(target.replicas)}"
                message = f"The plan would change the replication factor of {partition} {change}"
                raise KafkaError(ErrorCode.INVALID_REPLICATION_FACTOR, message)

    def _check_dirs(self, broker: int, targets: Mapping[TopicPartition, str]) -> bool:
        """Return whether the broker is to be asked for these. One that cannot must not need to."""
        dirs = self._admin.log_dirs.describe(broker, targets)
        if unknown := sorted(set(targets.values()) - set(dirs.paths)):
            message = f"Broker {broker} has no log directory {unknown[0]}"
            hint = f'Use "{ANY_DIR}", or one of: {", ".join(dirs.paths)}'
            raise KafkaError(ErrorCode.LOG_DIR_NOT_FOUND, message, hint=hint)
        if _can_move_dirs(self._admin, broker):
            return True
        elsewhere = [p for p, path in targets.items() if _dir_of(dirs, p) != path]
        if elsewhere and len(dirs.paths) > 1:
            raise UnsupportedError(
                f"Broker {broker} cannot put {name_some(elsewhere)} in a chosen log directory: "
                "it does not serve AlterReplicaLogDirs",
                hint=f'Use "{ANY_DIR}" in "log_dirs".',
            )
        return False


def require_live(admin: AdminClient, brokers: Collection[int]) -> None:
    live = [node.id for node in admin.cluster.describe().nodes]
    if unknown := sorted(set(brokers) - set(live)):
        message = (
            f"Unknown broker id {name_some(unknown)}: the live brokers are {name_some(live, 30)}"
        )
        raise KafkaError(ErrorCode.INVALID_REPLICA_ASSIGNMENT, message)


def current_plan(
    admin: AdminClient, partitions: Collection[TopicPartition]
) -> dict[TopicPartition, Target]:
    """Where partitions are now, as a plan that would bring them back."""
    states = resolve(admin, by_topic(partitions))
    dirs = {
        node.id: admin.log_dirs.describe(node.id, held)
        for node in admin.cluster.describe().nodes
        if (held := [p for p, state in states.items() if node.id in state.replicas])
    }
    # A broker that has several directories and cannot choose among them would refuse a named one.
    dirs = {b: d for b, d in dirs.items() if len(d.paths) == 1 or _can_move_dirs(admin, b)}
    return {
        p: Target(state.replicas, [_dir_of(dirs.get(b), p) or ANY_DIR for b in state.replicas])
        for p, state in states.items()
    }


def status(admin: AdminClient, plan: Plan) -> Status:
    ongoing = admin.partitions.reassignments()
    states = resolve(admin, by_topic(plan))
    partitions = []
    for partition, target in plan.items():
        if partition in ongoing:
            state, replicas = IN_PROGRESS, ongoing[partition].replicas
        else:
            replicas = states[partition].replicas
            state = COMPLETED if replicas == target.replicas else DIFFERENT
        partitions.append(PartitionStatus(partition, state, replicas, target.replicas))
    dirs = list(dir_statuses(admin, plan))
    return Status(partitions, dirs, not ongoing and all(d.future is None for d in dirs))


def dir_statuses(admin: AdminClient, plan: Plan) -> Iterator[DirStatus]:
    dir_targets = _dir_targets(plan)
    live = {node.id for node in admin.cluster.describe().nodes} if dir_targets else set()
    for broker, targets in sorted(dir_targets.items()):
        dirs = (
            admin.log_dirs.describe(broker, targets) if broker in live else BrokerDirs([], {}, {})
        )
        for partition, path in sorted(targets.items()):
            future = dirs.future[partition].log_dir if partition in dirs.future else None
            yield DirStatus(broker, partition, _dir_of(dirs, partition), future, path)


def copied_bytes(
    admin: AdminClient, moves: Mapping[TopicPartition, Reassignment]
) -> tuple[int, int]:
    """How much the new replicas of these moves have, and how much they need."""
    sizes: dict[tuple[TopicPartition, int], int] = {}
    for node in admin.cluster.describe().nodes:
        if held := [partition for partition, move in moves.items() if node.id in move.replicas]:
            placed = admin.log_dirs.describe(node.id, held).current
            sizes |= {(partition, node.id): copy.size_bytes for partition, copy in placed.items()}
    copied = needed = 0
    for partition, move in moves.items():
        copied += sum(sizes.get((partition, broker), 0) for broker in move.adding)
        needed += len(move.adding) * max(sizes.get((partition, b), 0) for b in move.replicas)
    return copied, needed


def move_dirs(
    admin: AdminClient, broker: int, targets: Mapping[TopicPartition, str], timeout_s: float
) -> None:
    deadline = time.monotonic() + timeout_s
    while failures := admin.log_dirs.move(broker, targets):
        for error in failures.values():
            if not error.retriable or time.monotonic() > deadline:
                raise error
        targets = {partition: targets[partition] for partition in failures}
        time.sleep(0.1)


def _can_move_dirs(admin: AdminClient, broker: int) -> bool:
    """Whether a broker moves replicas between its directories. kcli's do not."""
    session = admin.session
    connection = session.retry(lambda: session.brokers.connection(broker))
    return connection.serves(AlterReplicaLogDirsRequest)


def _dir_targets(plan: Plan) -> DirTargets:
    targets: DirTargets = {}
    for partition, target in plan.items():
        for broker, path in zip(target.replicas, target.log_dirs, strict=True):
            if path != ANY_DIR:
                targets.setdefault(broker, {})[partition] = path
    return targets


def _dir_of(dirs: BrokerDirs | None, partition: TopicPartition) -> str | None:
    return dirs.current[partition].log_dir if dirs and partition in dirs.current else None
