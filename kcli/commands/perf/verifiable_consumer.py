"""kafka-verifiable-consumer."""

from collections.abc import Iterable

import click

from kcli.client.consumer import Consumer
from kcli.client.records.reported import ConsumerBatch
from kcli.commands.connecting.cluster_choice import client_properties, connection_options
from kcli.commands.framework.options import LONG, NAME, whole
from kcli.commands.framework.parsing import flag, tool
from kcli.commands.framework.stopping import Stop
from kcli.commands.output.render import warn
from kcli.commands.perf.verifiable_events import emit, json_only
from kcli.common.errors import KcliError
from kcli.common.topic_partition import TopicPartition

_POLL_RECORDS = 500
# The properties that only one group protocol takes.
_ONLY_FOR = {
    "group.remote.assignor": "consumer",
    "partition.assignment.strategy": "classic",
    "session.timeout.ms": "classic",
}


@tool(
    examples=[
        "kafka-verifiable-consumer --topic checks --group-id audit --max-messages 1000",
        "kafka-verifiable-consumer --topic checks --group-id audit --verbose",
    ]
)
@flag("--topic", type=NAME, required=True, help="The topic to read.")
@flag("--group-id", type=NAME, required=True, help="The group to read in.")
@flag("--group-instance-id", type=NAME, help="A name that keeps its partitions across a restart.")
@flag(
    "--group-protocol",
    type=click.Choice(("classic", "consumer"), case_sensitive=False),
    help="How the group is run. By default, classic.",
)
@flag("--group-remote-assignor", metavar="NAME", help="The assignor of a consumer-protocol group.")
@flag("--assignment-strategy", metavar="CLASS", help="The assignor of a classic group.")
@flag("--session-timeout", type=whole(1), metavar="MS", help="Sets session.timeout.ms.")
@flag("--max-messages", type=LONG, default=-1, help="Stop after this many. By default, never.")
@flag("--verbose", is_flag=True, help="Print a line for each record too.")
@flag("--enable-autocommit", is_flag=True, help="Commit on a timer, not after each poll.")
@flag(
    "--reset-policy",
    metavar="POLICY",
    help="Where to start if nothing is committed: earliest (the default), latest or none.",
)
@flag(
    "--close-timeout",
    type=whole(),
    default=30_000,
    metavar="MS",
    help="The time for a last automatic commit. By default 30000.",
)
@connection_options(older_bootstrap=["--broker-list"], older_config=["--consumer.config"])
@json_only
def command(
    topic: str,
    group_id: str,
    group_instance_id: str | None,
    group_protocol: str | None,
    group_remote_assignor: str | None,
    assignment_strategy: str | None,
    session_timeout: int | None,
    max_messages: int,
    verbose: bool,
    enable_autocommit: bool,
    reset_policy: str | None,
    close_timeout: int,
) -> None:
    """Read in a group, and print a JSON line for each rebalance, poll and commit."""
    flags = {
        "group.id": group_id,
        "group.instance.id": group_instance_id,
        "group.protocol": group_protocol,
        "group.remote.assignor": group_remote_assignor,
        "partition.assignment.strategy": assignment_strategy,
        "session.timeout.ms": session_timeout,
        "enable.auto.commit": str(enable_autocommit).lower(),
        "auto.offset.reset": reset_policy,
    }
    properties = _properties({name: str(v) for name, v in flags.items() if v is not None})
    consumer = Consumer(properties)
    most = int(properties.get("max.poll.records", _POLL_RECORDS))
    with Stop(consumer.wakeup) as stop:
        try:
            emit("startup_complete")
            consumer.subscribe(
                [topic],
                on_assign=lambda partitions: _moved("partitions_assigned", partitions),
                on_revoke=lambda partitions: _moved("partitions_revoked", partitions),
            )
            count = 0
            while count != max_messages and not stop.requested:
                wanted = most if max_messages < 0 else min(most, max_messages - count)
                if batches := consumer.poll_batches(max_records=wanted):
                    count += sum(map(len, batches))
                    offsets = _received(batches, verbose)
                    if not enable_autocommit:
                        _commit(consumer, offsets)
            if stop.requested:
                emit("shutdown_requested")
        except BaseException:
            consumer.close(commit=False)
            raise
        consumer.close(close_timeout / 1000)
        emit("shutdown_complete")


def _properties(flags: dict[str, str]) -> dict[str, str]:
    properties = client_properties({"auto.offset.reset": "earliest"}, flags)
    protocol = properties.get("group.protocol", "classic").strip().lower()
    for name, needed in _ONLY_FOR.items():
        if name in flags and needed != protocol:
            warn(f"{name} has no effect with the {protocol} group protocol.")
            del properties[name]
    return properties


def _moved(event: str, partitions: Iterable[TopicPartition]) -> None:
    emit(event, partitions=[partition._asdict() for partition in partitions])


def _received(batches: list[ConsumerBatch], verbose: bool) -> dict[TopicPartition, int]:
    """Report a poll, and return the offsets to commit."""
    read: dict[TopicPartition, list[int]] = {}
    for batch in batches:
        partition = TopicPartition(batch.topic, batch.partition)
        read.setdefault(partition, []).extend(batch.offsets)
        for record in batch.records() if verbose else ():
            texts = {"key": _text(record.key), "value": _text(record.value)}
            emit("record_data", **texts, **partition._asdict(), offset=record.offset)
    summaries = [
        p._asdict() | {"count": len(offsets), "minOffset": offsets[0], "maxOffset": offsets[-1]}
        for p, offsets in read.items()
    ]
    emit("records_consumed", count=sum(map(len, batches)), partitions=summaries)
    return {partition: offsets[-1] + 1 for partition, offsets in read.items()}


def _commit(consumer: Consumer, offsets: dict[TopicPartition, int]) -> None:
    listed = [partition._asdict() | {"offset": offset} for partition, offset in offsets.items()]
    try:
        consumer.commit(offsets)
    except KcliError as error:
        emit("offsets_committed", offsets=listed, error=str(error), success=False)
    else:
        emit("offsets_committed", offsets=listed, success=True)


def _text(data: bytes | None) -> str | None:
    return None if data is None else data.decode(errors="replace")
