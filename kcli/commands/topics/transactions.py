"""kafka-transactions."""

import time
from typing import Any

import click

from kcli.client.admin import AdminClient
from kcli.client.admin.transactions import ProducerState, TransactionDescription
from kcli.client.types import name_some
from kcli.commands.connecting.admin_connection import connect_admin
from kcli.commands.connecting.cluster_choice import connection_options
from kcli.commands.framework.checks import exactly_one, given, only_with, requires_all
from kcli.commands.framework.options import LONG, NAME, output_option, whole
from kcli.commands.framework.parsing import Function, flag, toolbox
from kcli.commands.output.columns import commas, tabbed
from kcli.commands.output.render import Renderer, note
from kcli.commands.output.terminal import Table, facts_table
from kcli.common.errors import KcliError, did_you_mean
from kcli.common.topic_partition import TopicPartition
from kcli.config.settings import LONG_MAX
from kcli.operations.selection import resolve
from kcli.protocol.apis import ApiKey
from kcli.protocol.errors import ErrorCode, KafkaError

_MINUTE_MS = 60_000
_DESCRIBE_HEADINGS = (
    *("CoordinatorId", "TransactionalId", "ProducerId", "ProducerEpoch", "TransactionState"),
    *("TransactionTimeoutMs", "CurrentTransactionStartTimeMs", "TransactionDurationMs"),
    "TopicPartitions",
)
_PRODUCER_HEADINGS = (
    *("ProducerId", "ProducerEpoch", "LatestCoordinatorEpoch", "LastSequence", "LastTimestamp"),
    "CurrentTransactionStartOffset",
)
_HANGING_HEADINGS = (
    *("Topic", "Partition", "ProducerId", "ProducerEpoch", "CoordinatorEpoch", "StartOffset"),
    *("LastTimestamp", "Duration(min)"),
)


def shared_options(function: Function) -> Function:
    """Kafka takes these before the verb. They work after it too."""
    return connection_options()(output_option(function))


def partition_options(function: Function) -> Function:
    topic = flag("--topic", type=NAME, required=True, help="The topic.")
    return topic(flag("--partition", type=whole(), required=True, help="Its partition.")(function))


@toolbox(
    examples=[
        "kafka-transactions list",
        "kafka-transactions describe --transactional-id billing-1",
        "kafka-transactions find-hanging --topic orders",
        "kafka-transactions abort --topic orders --partition 0 --start-offset 550",
    ]
)
@shared_options
def command(out: Renderer) -> None:
    """Inspect transactions, and end those that hang."""
    click.get_current_context().obj = out


@command.command("list", examples=["kafka-transactions list --duration-filter 60000"])
@flag(
    "--duration-filter", type=LONG, metavar="MS", help="Only those that began longer ago than this."
)
@flag("--transactional-id-pattern", metavar="REGEX", help="Only the ids that this matches.")
@shared_options
def list_(duration_filter: int | None, transactional_id_pattern: str | None, out: Renderer) -> None:
    """List the transactional ids, with the state of each."""
    with connect_admin() as admin:
        found = admin.transactions.find(
            pattern=transactional_id_pattern, longer_than_ms=duration_filter
        )
    columns = ["TRANSACTIONAL ID", "COORDINATOR", "PRODUCER", "STATE"]
    _chosen(out).show(
        plain=tabbed(["TransactionalId", "Coordinator", "ProducerId", "TransactionState"], found),
        tables=[Table(columns, found, empty="No transactions.")],
        data=found,
    )


@command.command("describe", examples=["kafka-transactions describe --transactional-id billing-1"])
@flag("--transactional-id", type=NAME, required=True, help="The id to describe.")
@shared_options
def describe(transactional_id: str, out: Renderer) -> None:
    """Show the latest transaction of a transactional id."""
    with connect_admin() as admin:
        found = admin.transactions.describe(transactional_id)
        if found is None:
            raise _no_such_id(admin, transactional_id)
    age_ms = None if found.start_time_ms is None else _ms_since(found.start_time_ms)
    row = (found.coordinator, found.transactional_id, found.producer_id, found.producer_epoch)
    progress = (found.state, found.timeout_ms, found.start_time_ms, age_ms)
    facts = {
        "State": found.state,
        "Began": None if age_ms is None else f"{age_ms / 1000:,.1f} s ago",
        "Timeout": f"{found.timeout_ms / 1000:,g} s",
        "Producer": f"{found.producer_id}, epoch {found.producer_epoch}",
        "Coordinator": f"broker {found.coordinator}",
        "Partitions": ", ".join(map(str, found.partitions)) or None,
    }
    _chosen(out).show(
        plain=tabbed(_DESCRIBE_HEADINGS, [(*row, *progress, commas(found.partitions))]),
        tables=[facts_table(facts.items(), transactional_id)],
        data=found,
    )


@command.command(
    "describe-producers",
    examples=["kafka-transactions describe-producers --topic orders --partition 0"],
)
@partition_options
@flag("--broker-id", type=whole(), help="Ask this broker's replica instead of the leader.")
@shared_options
def describe_producers(topic: str, partition: int, broker_id: int | None, out: Renderer) -> None:
    """Show the producers that a partition remembers."""
    with connect_admin() as admin:
        partitions = resolve(admin, {topic: [partition]})
        found = admin.transactions.producers(partitions, broker_id=broker_id)
    rows = [
        (s.producer_id, s.producer_epoch, s.last_sequence, _idle(s), s.start_offset) for s in found
    ]
    columns = ["PRODUCER", "EPOCH", "SEQUENCE", "LAST WRITE", "OPEN FROM OFFSET"]
    _chosen(out).show(
        plain=tabbed(_PRODUCER_HEADINGS, [state[2:] for state in found]),
        tables=[Table(columns, rows, empty="No producers.")],
        data=found,
    )


@command.command("find-hanging", examples=["kafka-transactions find-hanging --broker-id 1"])
@flag("--broker-id", type=whole(), help="Search this broker's replicas.")
@flag("--topic", type=NAME, help="Search this topic.")
@flag("--partition", type=whole(), help="Search only this partition of it.")
@flag(
    "--max-transaction-timeout",
    type=whole(),
    default=15,
    metavar="MINUTES",
    help="How long a transaction must have been idle. By default 15.",
)
@shared_options
def find_hanging(out: Renderer, broker_id: int | None, **flags: Any) -> None:
    """Find transactions that are open in a partition, and that no coordinator will end."""
    if not given("--topic", "--broker-id"):
        raise click.UsageError("find-hanging requires --topic or --broker-id, to bound the search.")
    only_with("--partition", "--topic")
    idle_ms = flags["max_transaction_timeout"] * _MINUTE_MS
    with connect_admin() as admin:
        partitions = _to_search(admin, flags["topic"], flags["partition"], broker_id)
        found = admin.transactions.hanging(partitions, idle_ms, broker_id=broker_id)
    lines = [
        (*s[:5], s.start_offset, s.last_timestamp_ms, _ms_since(s.last_timestamp_ms) // _MINUTE_MS)
        for s in found
    ]
    rows = [(s.topic, s.partition, s.producer_id, s.start_offset, _idle(s)) for s in found]
    columns = ["TOPIC", "PARTITION", "PRODUCER", "START OFFSET", "LAST WRITE"]
    _chosen(out).show(
        plain=tabbed(_HANGING_HEADINGS, lines),
        tables=[Table(columns, rows, empty="No transaction is hanging.")],
        data=found,
    )


@command.command(
    "abort", examples=["kafka-transactions abort --topic orders --partition 0 --start-offset 550"]
)
@partition_options
@flag("--start-offset", type=whole(0, LONG_MAX), help="Where the transaction began.")
@flag("--producer-id", type=whole(0, LONG_MAX), help="Its producer, instead of --start-offset.")
@flag("--producer-epoch", type=whole(0, 32_767), help="With --producer-id, its epoch.")
@flag("--coordinator-epoch", type=whole(-1), help="With --producer-id, its coordinator's epoch.")
@shared_options
def abort(topic: str, partition: int, out: Renderer, **flags: Any) -> None:
    """Abort a transaction: in one partition if it hangs, and otherwise as a whole."""
    exactly_one("--start-offset", "--producer-id")
    requires_all("--producer-id", "--producer-epoch", "--coordinator-epoch")
    for name in ("--producer-epoch", "--coordinator-epoch"):
        only_with(name, "--producer-id")
    place = TopicPartition(topic, partition)
    producer = flags["producer_id"], flags["producer_epoch"], flags["coordinator_epoch"]
    with connect_admin() as admin:
        if flags["start_offset"] is not None:
            state = _open_at(admin, place, flags["start_offset"])
            producer = state.producer_id, state.producer_epoch, state.coordinator_epoch
        live = None
        if admin.session.serves(ApiKey.DESCRIBE_PRODUCERS):
            _require_open(admin, place, producer[0], producer[1])
            live = _known_to_coordinator(admin, place, producer[0])
        if live:
            # Aborted here alone, it could still commit, and its producer never learn of the loss.
            admin.transactions.terminate(live.transactional_id)
        else:
            admin.transactions.abort(place, *producer)
    _chosen(out).show(plain=[], data=place._asdict() | {"producer_id": producer[0]})
    places = name_some(live.partitions) if live else place
    note(f"Aborted the transaction of producer {producer[0]} in {places}.")
    if live:
        note(f"It was not hanging, so the producer of {live.transactional_id!r} is fenced.")


@command.command(
    "forceTerminateTransaction",
    examples=["kafka-transactions forceTerminateTransaction --transactionalId billing-1"],
)
@flag(
    "--transactionalId",
    "name",
    older=["--transactional-id"],
    type=NAME,
    required=True,
    help="The transactional id.",
)
@shared_options
def force_terminate(name: str, out: Renderer) -> None:
    """Fence the producer of a transactional id, and abort its open transaction."""
    with connect_admin() as admin:
        # Fencing an id would create it.
        if admin.transactions.describe(name) is None:
            raise _no_such_id(admin, name)
        admin.transactions.terminate(name)
    _chosen(out).show(plain=[], data={"transactional_id": name, "terminated": True})
    note(f"Fenced the producer of {name!r}: it has no open transaction now.")


def _chosen(out: Renderer) -> Renderer:
    """The `--output` that follows the verb, or else the one before it."""
    return out if given("--output") else click.get_current_context().obj or out


def _to_search(
    admin: AdminClient, topic: str | None, partition: int | None, broker_id: int | None
) -> list[TopicPartition]:
    names = admin.topics.find() if topic is None else [topic]
    found = resolve(admin, dict.fromkeys(names, None if partition is None else [partition]))
    return [p for p, entry in found.items() if broker_id is None or broker_id in entry.replicas]


def _open_at(admin: AdminClient, partition: TopicPartition, offset: int) -> ProducerState:
    found = {s.start_offset: s for s in admin.transactions.producers([partition])}
    if offset not in found:
        others = commas(sorted(start for start in found if start is not None))
        hint = f"Its open transactions start at {others}." if others else None
        raise KcliError(f"No open transaction starts at offset {offset} of {partition}.", hint=hint)
    return found[offset]


def _require_open(
    admin: AdminClient, partition: TopicPartition, producer_id: int, epoch: int
) -> None:
    """A broker writes a marker for any producer, whether or not it ends anything."""
    found = [s for s in admin.transactions.producers([partition]) if s.start_offset is not None]
    if not any(s.producer_id == producer_id and s.producer_epoch <= epoch for s in found):
        others = name_some(f"{s.producer_id} at epoch {s.producer_epoch}" for s in found)
        raise KcliError(
            f"Producer {producer_id} has no open transaction in {partition} at epoch {epoch}.",
            hint=f"The producers that have one are {others}." if others else None,
        )


def _known_to_coordinator(
    admin: AdminClient, partition: TopicPartition, producer_id: int
) -> TransactionDescription | None:
    """The producer's open transaction there, unless it hangs. One that is committing is refused."""
    for listing in admin.transactions.find(producer_ids=[producer_id]):
        found = admin.transactions.describe(listing.transactional_id)
        if found is None or partition not in found.partitions:
            continue
        if found.state == "PrepareCommit":
            raise KcliError(
                f"The transaction of {found.transactional_id!r} is being committed, "
                "so an abort would lose a part of it."
            )
        if found.state == "Ongoing":
            return found
    return None


def _no_such_id(admin: AdminClient, name: str) -> KafkaError:
    hint = did_you_mean(name, (listing.transactional_id for listing in admin.transactions.find()))
    message = f"Transactional id {name!r} does not exist"
    return KafkaError(ErrorCode.TRANSACTIONAL_ID_NOT_FOUND, message, hint=hint)


def _ms_since(timestamp_ms: int) -> int:
    return time.time_ns() // 1_000_000 - timestamp_ms


def _idle(state: ProducerState) -> str | None:
    known = state.last_timestamp_ms >= 0
    return f"{_ms_since(state.last_timestamp_ms) // 1000:,} s ago" if known else None
