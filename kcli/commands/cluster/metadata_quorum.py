"""kafka-metadata-quorum."""

import json
import time
from collections.abc import Iterator
from typing import NoReturn

import click

from kcli.client.admin.cluster import Quorum, QuorumReplica
from kcli.commands.connecting.admin_connection import connect_admin, controller_option
from kcli.commands.connecting.cluster_choice import connection_options
from kcli.commands.framework.checks import exactly_one, only_with
from kcli.commands.framework.options import output_option
from kcli.commands.framework.parsing import flag, toolbox
from kcli.commands.output.columns import tabbed
from kcli.commands.output.render import Renderer
from kcli.commands.output.terminal import Table, facts_table
from kcli.common.errors import KcliError
from kcli.protocol.ids import NO_ID, format_id

EXAMPLES = [
    "kafka-metadata-quorum describe --status",
    "kafka-metadata-quorum --bootstrap-server localhost:9092 describe --replication",
]
_HEADINGS = (
    "NodeId",
    "DirectoryId",
    "LogEndOffset",
    "Lag",
    "LastFetchTimestamp",
    "LastCaughtUpTimestamp",
    "Status",
)


@toolbox(examples=EXAMPLES)
@connection_options()
@controller_option()
def command() -> None:
    """Describe the quorum of controllers that keeps the cluster's metadata."""


@command.command("describe", examples=EXAMPLES)
@flag("--status", is_flag=True, help="Show the leader, the voters and the observers.")
@flag("--replication", is_flag=True, help="Show how far each node has copied the metadata.")
@flag("--human-readable", is_flag=True, help="Show how long ago, instead of timestamps.")
@connection_options()
@controller_option()
@output_option
def describe(status: bool, replication: bool, human_readable: bool, out: Renderer) -> None:
    """Describe the quorum."""
    exactly_one("--status", "--replication")
    only_with("--human-readable", "--replication")
    with connect_admin() as admin:
        quorum = admin.cluster.quorum()
        cluster_id = admin.cluster.describe().id
    data = {
        "cluster_id": cluster_id,
        "leader_id": quorum.leader_id,
        "leader_epoch": quorum.leader_epoch,
        "high_watermark": quorum.high_watermark,
        "nodes": [
            r._asdict() | {"role": role.lower(), "lag": lag} for r, role, lag in _nodes(quorum)
        ],
    }
    if replication:
        out.show(
            plain=_replication_lines(quorum, human_readable), tables=[_table(quorum)], data=data
        )
        return
    facts = _facts(cluster_id, quorum)
    members = {"CurrentVoters": quorum.voters, "CurrentObservers": quorum.observers}
    lines = facts | {name: f"[{', '.join(map(_spell, nodes))}]" for name, nodes in members.items()}
    cells = facts | {name: [node.id for node in nodes] or None for name, nodes in members.items()}
    out.show(
        plain=[f"{name + ':':<24}{value}" for name, value in lines.items()],
        tables=[facts_table(cells.items())],
        data=data,
    )


@command.command("add-controller")
@flag("--dry-run", is_flag=True, hidden=True)
def add_controller(**_: object) -> None:
    """Not supported: the set of controllers is fixed."""
    _refuse()


@command.command("remove-controller")
@flag("--controller-id", "-i", hidden=True)
@flag("--controller-directory-id", "-d", hidden=True)
@flag("--unregister", is_flag=True, hidden=True)
@flag("--dry-run", is_flag=True, hidden=True)
def remove_controller(**_: object) -> None:
    """Not supported: the set of controllers is fixed."""
    _refuse()


def _refuse() -> NoReturn:
    raise KcliError(
        f"{click.get_current_context().info_name} is not supported: kcli does not change the "
        "members of a quorum, and its own clusters keep the controllers that they started with.",
        hint="Start a new cluster with `kcli cluster start --controllers N`. "
        "For Apache Kafka's dynamic quorums, use Kafka's own tool.",
    )


def _leader(quorum: Quorum) -> QuorumReplica:
    for voter in quorum.voters:
        if voter.id == quorum.leader_id:
            return voter
    raise KcliError("The quorum has no leader: a majority of its controllers must be running.")


def _nodes(quorum: Quorum) -> Iterator[tuple[QuorumReplica, str, int]]:
    """Each node with its role and its lag, the leader first."""
    leader = _leader(quorum)
    followers = [voter for voter in quorum.voters if voter is not leader]
    for role, nodes in (
        ("Leader", [leader]),
        ("Follower", followers),
        ("Observer", quorum.observers),
    ):
        yield from ((node, role, leader.log_end_offset - node.log_end_offset) for node in nodes)


def _facts(cluster_id: str | None, quorum: Quorum) -> dict[str, object]:
    leader = _leader(quorum)
    slowest = min([leader, *quorum.voters], key=lambda voter: voter.log_end_offset)
    if slowest is leader:
        lag_ms = 0
    elif leader.last_caught_up_ms is None or slowest.last_caught_up_ms is None:
        lag_ms = -1
    else:
        lag_ms = leader.last_caught_up_ms - slowest.last_caught_up_ms
    return {
        "ClusterId": cluster_id,
        "LeaderId": quorum.leader_id,
        "LeaderEpoch": quorum.leader_epoch,
        "HighWatermark": quorum.high_watermark,
        "MaxFollowerLag": leader.log_end_offset - slowest.log_end_offset,
        "MaxFollowerLagTimeMs": lag_ms,
    }


def _spell(node: QuorumReplica) -> str:
    fields = {"directoryId": node.directory_id, "endpoints": node.endpoints}
    return json.dumps({"id": node.id} | {name: value for name, value in fields.items() if value})


def _ago_ms(timestamp_ms: int) -> int:
    return max(0, time.time_ns() // 1_000_000 - timestamp_ms)


def _replication_lines(quorum: Quorum, human_readable: bool) -> Iterator[str]:
    def when(timestamp_ms: int | None) -> object:
        if timestamp_ms is None:
            return -1
        return f"{_ago_ms(timestamp_ms)} ms ago" if human_readable else timestamp_ms

    rows = []
    for node, role, lag in _nodes(quorum):
        times = when(node.last_fetch_ms), when(node.last_caught_up_ms)
        directory_id = node.directory_id or format_id(NO_ID)
        rows.append((node.id, directory_id, node.log_end_offset, lag, *times, role))
    return tabbed(_HEADINGS, rows)


def _table(quorum: Quorum) -> Table:
    def when(timestamp_ms: int | None) -> str | None:
        return None if timestamp_ms is None else f"{_ago_ms(timestamp_ms) / 1000:.1f} s ago"

    rows = [
        (n.id, role, n.log_end_offset, lag, when(n.last_fetch_ms), when(n.last_caught_up_ms))
        for n, role, lag in _nodes(quorum)
    ]
    return Table(["NODE", "ROLE", "LOG END", "LAG", "LAST FETCH", "LAST CAUGHT UP"], rows)
