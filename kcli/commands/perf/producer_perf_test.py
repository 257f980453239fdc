"""kafka-producer-perf-test."""

import os
from collections.abc import Iterator

import click

from kcli.client.producer import Producer
from kcli.commands.connecting.cluster_choice import client_properties, connection_options
from kcli.commands.console.flags import Pairs, property_flag
from kcli.commands.framework.checks import exactly_one, given, requires
from kcli.commands.framework.exits import tune_for_bulk
from kcli.commands.framework.options import LONG, NAME, KeyValue, output_option, whole
from kcli.commands.framework.parsing import flag, tool
from kcli.commands.framework.stopping import Stop
from kcli.commands.output.render import Renderer
from kcli.commands.perf.pacing import RATE
from kcli.commands.perf.payloads import Payloads, read_payloads
from kcli.commands.perf.reports import metric_lines
from kcli.commands.perf.sending import Load, Summary, Tally
from kcli.common.errors import KcliError
from kcli.config.settings import LONG_MAX

_TRANSACTION_MS = 3000


@tool(
    examples=[
        "kafka-producer-perf-test --topic load --num-records 1000000 \\\n"
        "    --record-size 100 --throughput -1",
        "kafka-producer-perf-test --topic load --num-records 5000 --throughput 500 \\\n"
        "    --payload-file samples.txt --command-property acks=1 linger.ms=0",
    ]
)
@flag("--topic", type=NAME, required=True, help="The topic to send to.")
@flag("--num-records", type=whole(1, LONG_MAX), required=True, help="How many records to send.")
@flag("--throughput", type=RATE, required=True, help="Records a second, or -1 for no limit.")
@flag("--record-size", type=whole(1), metavar="BYTES", help="Send random letters of this size.")
@flag("--payload-file", metavar="FILE", help="Send values picked at random from this text file.")
@flag("--payload-delimiter", metavar="REGEX", default=r"\n", help="What lies between its values.")
@flag("--payload-monotonic", is_flag=True, help="Send the numbers from 0.")
@flag(
    "--key-distribution",
    type=click.Choice(("none", "range", "random"), case_sensitive=False),
    default="none",
    help="No keys, or those of --record-key-range in turn or at random.",
)
@flag("--record-key-range", type=whole(1), help="Keys are the numbers below this.")
@flag("--random-seed", type=LONG, default=0, help="The seed of keys and values. By default 0.")
@flag(
    "--warmup-records",
    type=whole(0, LONG_MAX),
    default=0,
    help="Also report the steady state, which leaves out this many records.",
)
@flag(
    "--reporting-interval",
    type=whole(1, LONG_MAX),
    default=5000,
    metavar="MS",
    help="The time between reports. By default 5000.",
)
@flag("--transactional-id", type=NAME, help="Send in transactions, with this id.")
@flag(
    "--transaction-duration-ms",
    type=whole(1, LONG_MAX),
    metavar="MS",
    help=f"Send in transactions, each this long. By default {_TRANSACTION_MS}.",
)
@flag("--print-metrics", is_flag=True, help="End with a table of totals and rates.")
@connection_options(older_config=["--producer.config"])
@property_flag("--command-property", "--producer-props", "Producer properties. They beat the file.")
@click.argument("more_properties", nargs=-1, type=KeyValue(), metavar="[KEY=VALUE]...")
@output_option
def command(
    topic: str,
    num_records: int,
    throughput: float,
    record_size: int | None,
    payload_file: str | None,
    payload_delimiter: str,
    payload_monotonic: bool,
    key_distribution: str,
    record_key_range: int | None,
    random_seed: int,
    warmup_records: int,
    reporting_interval: int,
    transactional_id: str | None,
    transaction_duration_ms: int | None,
    print_metrics: bool,
    command_property: Pairs,
    more_properties: Pairs,
    out: Renderer,
) -> None:
    """Measure how fast records can be sent, and how long they wait to be acknowledged."""
    exactly_one("--record-size", "--payload-file", "--payload-monotonic")
    requires("--payload-delimiter", "--payload-file")
    if more_properties and not given("--command-property"):
        raise click.UsageError("KEY=VALUE must follow --command-property.")
    if warmup_records >= num_records:
        raise click.UsageError("--warmup-records must be less than --num-records.")
    if (key_distribution == "none") != (record_key_range is None):
        raise click.UsageError("--record-key-range goes with --key-distribution range or random.")
    overrides = dict((*command_property, *more_properties))
    properties = client_properties({"client.id": "perf-producer-client"}, overrides)
    if transactional_id is not None:
        properties["transactional.id"] = transactional_id
    if transaction_duration_ms is not None:
        properties.setdefault("transactional.id", f"performance-producer-{os.urandom(16).hex()}")
    elif properties.get("transactional.id"):
        transaction_duration_ms = _TRANSACTION_MS
    samples = None
    if payload_file is not None:
        samples = read_payloads(payload_file, payload_delimiter)
        out.say(f"Reading payloads from: {os.path.abspath(payload_file)}")  # noqa: PTH100
        out.say(f"Number of records read: {len(samples)}")
    payloads = Payloads(random_seed, record_size, samples, key_distribution, record_key_range or 0)
    if warmup_records:
        later = "Steady state results will print after the complete test summary."
        out.say(f"Warmup first {warmup_records} records. {later}")
    tune_for_bulk()
    with Stop() as stop:
        tally = Tally(warmup_records, reporting_interval / 1000, out.say)
        load = Load(topic, num_records, throughput, payloads, transaction_duration_ms)
        load.send(Producer(properties), tally, stop)
        _report(tally, properties["client.id"] if print_metrics else None, out)
        if tally.error is not None:
            message = f"{tally.failed} records were not delivered. {tally.error}"
            raise KcliError(message, hint=tally.error.hint)


def _report(tally: Tally, metrics_of: str | None, out: Renderer) -> None:
    total, steady = tally.total.summary(), tally.steady and tally.steady.summary()

    def lines() -> Iterator[str]:
        yield _line(total, "")
        if steady:
            yield _line(steady, " steady state")
        if metrics_of is not None:
            metrics = {
                "record-send-total": total.records,
                "record-send-rate": total.records_per_sec,
                "record-error-total": tally.failed,
                "record-latency-avg": total.latency.avg_ms,
                "record-latency-max": total.latency.max_ms,
            }
            yield from metric_lines("producer-metrics", metrics_of, metrics)

    out.show(plain=lines(), data=total._asdict() | {"failed": tally.failed, "steady_state": steady})


def _line(summary: Summary, kind: str) -> str:
    average, most, p50, p95, p99, p999 = summary.latency
    return (
        f"{summary.records}{kind} records sent, {summary.records_per_sec:f} records/sec "
        f"({summary.mb_per_sec:.2f} MB/sec), {average:.2f} ms avg latency, "
        f"{most:.2f} ms max latency, {int(p50)} ms 50th, {int(p95)} ms 95th, "
        f"{int(p99)} ms 99th, {int(p999)} ms 99.9th."
    )
