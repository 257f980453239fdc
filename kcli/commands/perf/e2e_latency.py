"""kafka-e2e-latency."""

import random
import time
from typing import NamedTuple

import click

from kcli.client.admin import AdminClient
from kcli.client.consumer import Consumer
from kcli.client.producer import Producer
from kcli.client.split_properties import split_properties
from kcli.commands.connecting.cluster_choice import client_properties, connection_options
from kcli.commands.framework.checks import idle_without
from kcli.commands.framework.options import NAME, output_option, whole
from kcli.commands.framework.parsing import Tool, flag
from kcli.commands.output.render import Renderer
from kcli.commands.perf.payloads import letters
from kcli.commands.perf.reports import Latencies
from kcli.common.errors import KcliError
from kcli.formats.formatters.numbers import double_text
from kcli_storage.records.codec import Headers

_POSITIONS = (
    "--bootstrap-server",
    "--topic",
    "--num-records",
    "--producer-acks",
    "--record-size",
    "--command-config",
)
_TIMEOUT_S = 60
_REPORT_EVERY = 1000


class _AlsoByPosition(Tool):
    """Older releases of this tool had no flags."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if len(args) in (5, 6) and not any(word.startswith("-") for word in args):
            args = [f"{name}={word}" for name, word in zip(_POSITIONS, args, strict=False)]
        return super().parse_args(ctx, args)


class Probe(NamedTuple):
    key: bytes | None
    value: bytes
    headers: Headers


@click.command(
    cls=_AlsoByPosition,
    examples=[
        "kafka-e2e-latency --topic ping --num-records 5000 --producer-acks all \\\n"
        "    --record-size 100",
        "kafka-e2e-latency localhost:9092 ping 5000 all 100",
    ],
)
@flag("--topic", type=NAME, required=True, help="A topic that nothing else writes to.")
@flag("--num-records", type=whole(1), required=True, help="How many records to time.")
@flag("--producer-acks", type=click.Choice(("1", "all")), required=True, help="Sets acks.")
@flag("--record-size", type=whole(), metavar="BYTES", required=True, help="The size of a value.")
@flag("--record-key-size", type=whole(), metavar="BYTES", help="The size of a key, if any.")
@flag("--num-headers", type=whole(), default=0, help="How many headers a record has.")
@flag(
    "--record-header-key-size",
    type=whole(),
    default=0,
    metavar="BYTES",
    help="The size of a header's name.",
)
@flag(
    "--record-header-size",
    type=whole(-1),
    default=0,
    metavar="BYTES",
    help="The size of a header's value, or -1 for null.",
)
@connection_options()
@output_option
def command(
    topic: str,
    num_records: int,
    producer_acks: str,
    record_size: int,
    record_key_size: int | None,
    num_headers: int,
    record_header_key_size: int,
    record_header_size: int,
    out: Renderer,
) -> None:
    """Measure the time from sending a record to reading it, one record at a time."""
    for name in ("--record-header-key-size", "--record-header-size"):
        idle_without(name, "--num-headers")
    by_client = split_properties(client_properties())
    with AdminClient(by_client.admin) as admin:
        if not admin.topics.find([topic]):
            plan = "Will create topic with 1 partition(s) and replication factor = 1"
            out.say(f'Topic "{topic}" does not exist. {plan}')
            admin.topics.create(topic, partitions=1, replication_factor=1)
    source, latencies = random.Random(0), Latencies()

    def header() -> tuple[str, bytes | None]:
        name = letters(source, record_header_key_size).decode()
        return name, None if record_header_size < 0 else letters(source, record_header_size)

    sending = {"linger.ms": "0"} | by_client.producer | {"acks": producer_acks}
    with Producer(sending) as producer, Consumer(by_client.consumer) as consumer:
        consumer.assign(consumer.partitions_for(topic))
        consumer.seek_to_end()
        for partition in consumer.assignment():
            consumer.position(partition)  # Finds the end now, before anything is sent.
        for number in range(num_records):
            key = letters(source, record_key_size) if record_key_size else None
            probe = Probe(key, letters(source, record_size), [header() for _ in range(num_headers)])
            latency_ms = _round_trip_ms(producer, consumer, topic, probe)
            latencies.add(latency_ms)
            if number % _REPORT_EVERY == 0:
                out.say(f"{number}\t{double_text(round(latency_ms, 6))}")
    found = latencies.summary()
    ranks = f"50th = {int(found.p50_ms)}, 99th = {int(found.p99_ms)}, 99.9th = {int(found.p999_ms)}"
    lines = [f"Avg latency: {found.avg_ms:.4f} ms", f"Percentiles: {ranks}"]
    out.show(plain=lines, data={"records": num_records, "latency": found})


def _round_trip_ms(producer: Producer, consumer: Consumer, topic: str, probe: Probe) -> float:
    started = time.perf_counter()
    producer.send(topic, probe.value, key=probe.key, headers=probe.headers).result()
    records = consumer.poll(_TIMEOUT_S)
    latency_ms = (time.perf_counter() - started) * 1000
    if not records:
        raise KcliError(f"A record that was sent could not be read within {_TIMEOUT_S} s.")
    if [(record.key, record.value, list(record.headers)) for record in records] != [probe]:
        hint = "Use a topic that nothing else writes to."
        raise KcliError(f"What was read from {topic!r} is not the one record sent.", hint=hint)
    return latency_ms
