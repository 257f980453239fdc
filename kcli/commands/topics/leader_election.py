"""kafka-leader-election."""

from typing import Literal

import click

from kcli.commands.connecting.admin_connection import connect_admin
from kcli.commands.connecting.cluster_choice import connection_options
from kcli.commands.framework.checks import exactly_one, only_with, requires
from kcli.commands.framework.exits import exit_if_any
from kcli.commands.framework.options import NAME, output_option, whole
from kcli.commands.framework.parsing import flag, tool
from kcli.commands.output.render import Renderer
from kcli.commands.output.terminal import Styled, Table
from kcli.common.topic_partition import TopicPartition, by_topic
from kcli.formats.partition_files import read_partitions
from kcli.operations.selection import resolve


@tool(
    examples=[
        "kafka-leader-election --election-type preferred --all-topic-partitions",
        "kafka-leader-election --election-type unclean --topic orders --partition 0",
    ]
)
@flag(
    "--election-type",
    "kind",
    type=click.Choice(["preferred", "unclean"], case_sensitive=False),
    required=True,
    help="preferred: make each partition's first replica its leader. unclean: give a partition "
    "with no leader one that may lack acknowledged records.",
)
@flag("--all-topic-partitions", is_flag=True, help="Every partition that needs the election.")
@flag("--topic", type=NAME, help="The topic of one partition.")
@flag("--partition", type=whole(), help="That partition's number.")
@flag(
    "--path-to-json-file",
    "path",
    metavar="FILE",
    help='The partitions: {"partitions": [{"topic": "t", "partition": 0}]}.',
)
@connection_options(older_config=["--admin.config"])
@output_option
def command(
    kind: Literal["preferred", "unclean"],
    all_topic_partitions: bool,
    topic: str,
    partition: int,
    path: str | None,
    out: Renderer,
) -> None:
    """Elect the leaders of partitions."""
    exactly_one("--all-topic-partitions", "--topic", "--path-to-json-file")
    requires("--topic", "--partition")
    only_with("--partition", "--topic")
    if path is None:
        partitions = None if all_topic_partitions else [TopicPartition(topic, partition)]
    else:
        partitions = read_partitions(path)
    with connect_admin() as admin:
        if partitions:
            resolve(admin, by_topic(partitions))  # A slip in a file elects nobody.
        elected, not_needed, failures = admin.partitions.elect_leaders(kind, partitions)
    outcomes = (
        (f"Successfully completed leader election ({kind.upper()})", elected),
        ("Valid replica already elected", not_needed),
    )
    rows: list[tuple[object, ...]] = [(*p, Styled("elected", "green")) for p in elected]
    rows += [(*p, "not needed") for p in not_needed]
    empty = "" if failures else "No partition needs this election."
    out.show(
        plain=[f"{text} for partitions {', '.join(map(str, ps))}" for text, ps in outcomes if ps],
        tables=[Table(["TOPIC", "PARTITION", "ELECTION"], rows, empty=empty)],
        data={"elected": elected, "not_needed": not_needed},
    )
    exit_if_any(failures.values())
