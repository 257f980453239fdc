"""kafka-consumer-perf-test."""

import os
import time
from collections.abc import Callable, Iterator
from typing import NamedTuple

from kcli.client.consumer import Consumer
from kcli.commands.connecting.cluster_choice import client_properties, connection_options
from kcli.commands.console.flags import Pairs
from kcli.commands.framework.checks import exactly_one, idle_without
from kcli.commands.framework.exits import tune_for_bulk
from kcli.commands.framework.options import NAME, KeyValue, Parsed, output_option, retired, whole
from kcli.commands.framework.parsing import flag, tool
from kcli.commands.framework.stopping import Stop
from kcli.commands.output.render import Renderer, warn
from kcli.commands.perf.reports import MEGABYTE, metric_lines, per_second
from kcli.config.settings import LONG_MAX
from kcli.formats.formatters.date_patterns import date_formatter
from kcli.formats.topic_patterns import topic_matcher

_DEFAULTS = {"client.id": "perf-consumer-client", "check.crcs": "false"}
_COLUMNS = (
    "data.consumed.in.MB, MB.sec, data.consumed.in.nMsg, nMsg.sec, "
    "rebalance.time.ms, fetch.time.ms, fetch.MB.sec, fetch.nMsg.sec"
)
_POLL_S = 0.1


class ConsumerTotals(NamedTuple):
    """What has been read by a time, and how much of the time until then had no partitions."""

    at: float
    records: int = 0
    bytes: int = 0
    rebalance_s: float = 0.0


class Figures(NamedTuple):
    """In the order of the columns. The amounts are totals, and the rest is for one period."""

    mb: float
    mb_per_sec: float
    records: int
    records_per_sec: float
    rebalance_ms: int
    fetch_ms: int
    fetch_mb_per_sec: float
    fetch_records_per_sec: float

    def __str__(self) -> str:
        return ", ".join(f"{x:.4f}" if isinstance(x, float) else str(x) for x in self)


def _figures(start: ConsumerTotals, end: ConsumerTotals) -> Figures:
    seconds, rebalance_s = end.at - start.at, end.rebalance_s - start.rebalance_s
    mb, records = (end.bytes - start.bytes) / MEGABYTE, end.records - start.records
    fetch_s = max(0, seconds - rebalance_s)
    return Figures(
        end.bytes / MEGABYTE,
        per_second(mb, seconds),
        end.records,
        per_second(records, seconds),
        round(rebalance_s * 1000),
        round(fetch_s * 1000),
        per_second(mb, fetch_s),
        per_second(records, fetch_s),
    )


@tool(
    examples=[
        "kafka-consumer-perf-test --topic load --num-records 1000000",
        "kafka-consumer-perf-test --topic load --num-records 1000000 --output json",
    ]
)
@flag("--topic", type=NAME, help="The topic to read.")
@flag("--include", metavar="REGEX", help="Read each topic that matches.")
@flag(
    "--num-records",
    older=["--messages"],
    type=whole(0, LONG_MAX),
    required=True,
    help="How many records to read.",
)
@flag("--group", type=NAME, help="The group to read in. By default, a new one.")
@flag("--from-latest", is_flag=True, help="Start at the end, if nothing is committed.")
@flag(
    "--timeout",
    type=whole(0, LONG_MAX),
    default=10_000,
    metavar="MS",
    help="Stop when no record comes for this long. By default 10000.",
)
@flag("--fetch-size", type=whole(), metavar="BYTES", help="Sets max.partition.fetch.bytes.")
@flag("--socket-buffer-size", type=whole(-1), metavar="BYTES", help="Sets receive.buffer.bytes.")
@flag("--show-detailed-stats", is_flag=True, help="Print a row at each interval, not at the end.")
@flag(
    "--reporting-interval",
    type=whole(1, LONG_MAX),
    default=5000,
    metavar="MS",
    help="The time between such rows. By default 5000.",
)
@flag(
    "--date-format",
    type=Parsed(date_formatter, "pattern"),
    default="yyyy-MM-dd HH:mm:ss:SSS",
    help="A Java date pattern. By default yyyy-MM-dd HH:mm:ss:SSS.",
)
@flag("--hide-header", is_flag=True, help="Leave out the names of the columns.")
@flag("--print-metrics", is_flag=True, help="End with a table of totals and rates.")
@connection_options(older_bootstrap=["--broker-list"], older_config=["--consumer.config"])
@flag(
    "--command-property",
    type=KeyValue(),
    multiple=True,
    metavar="KEY=VALUE",
    help="A consumer property. It beats the file.",
)
@retired("--threads", takes_value=True)
@retired("--num-fetch-threads", takes_value=True)
@output_option
def command(
    topic: str | None,
    include: str | None,
    num_records: int,
    group: str | None,
    from_latest: bool,
    timeout: int,
    fetch_size: int | None,
    socket_buffer_size: int | None,
    show_detailed_stats: bool,
    reporting_interval: int,
    date_format: Callable[[float], str],
    hide_header: bool,
    print_metrics: bool,
    command_property: Pairs,
    out: Renderer,
) -> None:
    """Measure how fast a member of a group can read records."""
    exactly_one("--topic", "--include")
    idle_without("--reporting-interval", "--show-detailed-stats")
    flags = {
        "group.id": group,
        "max.partition.fetch.bytes": fetch_size,
        "receive.buffer.bytes": socket_buffer_size,
        "auto.offset.reset": "latest" if from_latest else None,
    }
    new_group = f"perf-consumer-{int.from_bytes(os.urandom(4))}"
    properties = client_properties(
        _DEFAULTS | {"group.id": new_group, "auto.offset.reset": "earliest"},
        dict(command_property) | {name: str(v) for name, v in flags.items() if v is not None},
    )
    matches = None if include is None else topic_matcher(include)
    tune_for_bulk()
    consumer = Consumer(properties)
    with Stop(consumer.wakeup) as stop:
        start = end = last = ConsumerTotals(time.time())
        intervals = []
        with consumer:
            consumer.subscribe(topic or (), pattern=matches)
            if not hide_header:
                times = "time, threadId" if show_detailed_stats else "start.time, end.time"
                out.say(f"{times}, {_COLUMNS}")
            for end in _read(consumer, start, num_records, timeout, stop):
                is_due = end.at - last.at >= reporting_interval / 1000 or end.records == num_records
                if show_detailed_stats and is_due and end.records > last.records:
                    intervals.append(_figures(last, end))
                    out.say(f"{date_format(end.at)}, 0, {intervals[-1]}")
                    last = end
        whole_run = _figures(start, end)
        row = f"{date_format(start.at)}, {date_format(end.at)}, {whole_run}"
        lines = [] if show_detailed_stats else [row]
        if print_metrics:
            lines += _metrics(properties["client.id"], whole_run)
        times_ms = {"start_ms": int(start.at * 1000), "end_ms": int(end.at * 1000)}
        out.show(plain=lines, data=times_ms | whole_run._asdict() | {"intervals": intervals})


def _read(
    consumer: Consumer, totals: ConsumerTotals, wanted: int, timeout_ms: int, stop: Stop
) -> Iterator[ConsumerTotals]:
    """Yield the totals after each poll."""
    heard_at = totals.at
    while totals.records < wanted and not stop.requested:
        _, records, size, rebalance_s = totals
        is_joining = not consumer.assignment()
        # Short polls tell the end of a rebalance from the wait for the first records.
        wait_s = 0.005 if is_joining else _POLL_S
        batches = consumer.poll_batches(wait_s, max_records=wanted - records)
        if is_joining:
            rebalance_s += time.time() - totals.at
        for batch in batches:
            records += len(batch)
            size += sum(len(r.key or b"") + len(r.value or b"") for r in batch.records())
        totals = ConsumerTotals(time.time(), records, size, rebalance_s)
        yield totals
        if batches:
            heard_at = totals.at
        elif totals.at - heard_at > timeout_ms / 1000:
            warn(f"Read {records} of {wanted} records: no more came in --timeout {timeout_ms} ms.")
            return


def _metrics(client_id: str, figures: Figures) -> Iterator[str]:
    metrics = {
        "records-consumed-total": figures.records,
        "records-consumed-rate": figures.records_per_sec,
        "bytes-consumed-total": figures.mb * MEGABYTE,
        "bytes-consumed-rate": figures.mb_per_sec * MEGABYTE,
    }
    return metric_lines("consumer-fetch-manager-metrics", client_id, metrics)
