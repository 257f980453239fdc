"""kafka-verifiable-producer."""

import time
from functools import partial

import click

from kcli.client.producer import Delivery, Producer
from kcli.commands.connecting.cluster_choice import client_properties, connection_options
from kcli.commands.framework.options import LONG, NAME, whole
from kcli.commands.framework.parsing import flag, tool
from kcli.commands.framework.stopping import Stop
from kcli.commands.perf.pacing import Throttle, Watcher
from kcli.commands.perf.reports import per_second
from kcli.commands.perf.verifiable_events import emit, json_only
from kcli.common.errors import KcliError
from kcli.config.settings import INT_MAX, LONG_MAX
from kcli.protocol.errors import KafkaError


class _Outcomes:
    """Prints what became of each record."""

    def __init__(self, topic: str) -> None:
        self.acked = 0
        self._topic = topic

    def settled(self, key: str | None, value: str, delivery: Delivery) -> None:
        if delivery.error is not None:
            self.failed(key, value, delivery.error)
            return
        topic, partition, offset, _ = delivery.result()
        self.acked += 1
        place = {"offset": offset, "topic": topic, "partition": partition}
        emit("producer_send_success", key=key, value=value, **place)

    def failed(self, key: str | None, value: str, error: KcliError) -> None:
        kind = error.code.name if isinstance(error, KafkaError) else type(error).__name__
        cause = {"exception": kind, "message": str(error)}
        emit("producer_send_error", topic=self._topic, key=key, value=value, **cause)


@tool(
    examples=[
        "kafka-verifiable-producer --topic checks --max-messages 1000 > sent.jsonl",
        "kafka-verifiable-producer --topic checks --throughput 10 --repeating-keys 3",
    ]
)
@flag("--topic", type=NAME, required=True, help="The topic to send to.")
@flag("--max-messages", type=LONG, default=-1, help="Stop after this many. By default, never.")
@flag("--throughput", type=whole(-1), default=-1, help="Records a second. By default, no limit.")
@flag("--acks", type=click.Choice(("0", "1", "-1")), help="Sets acks. By default -1, for all.")
@flag("--value-prefix", type=whole(-INT_MAX - 1), help="Start each value with this and a dot.")
@flag("--repeating-keys", type=whole(1), help="Use the numbers below this as keys, in turn.")
@flag(
    "--message-create-time",
    type=whole(-1, LONG_MAX // 2),
    default=-1,
    metavar="MS",
    help="Start the records' clock at this time since the epoch.",
)
@connection_options(older_bootstrap=["--broker-list"], older_config=["--producer.config"])
@json_only
def command(
    topic: str,
    max_messages: int,
    throughput: int,
    acks: str | None,
    value_prefix: int | None,
    repeating_keys: int | None,
    message_create_time: int,
) -> None:
    """Send the numbers from 0, and print a JSON line for each that is acknowledged or fails.

    A record is tried once, unless --command-config sets retries.
    """
    if throughput == 0:
        raise click.UsageError("--throughput must be above 0, or -1 for no limit.")
    producer = Producer(client_properties({"retries": "0"}, {"acks": acks} if acks else {}))
    outcomes, sent, started = _Outcomes(topic), 0, time.monotonic()
    prefix = "" if value_prefix is None else f"{value_prefix}."
    with Stop() as stop:
        with Watcher(producer, stop) as watcher:
            producer.partitions_for(topic)
            emit("startup_complete")
            throttle = Throttle(throughput, stop)
            while sent != max_messages and throttle.allow(sent, 1):
                key = str(sent % repeating_keys) if repeating_keys else None
                value = f"{prefix}{sent}"
                timestamp = message_create_time + int((time.monotonic() - started) * 1000)
                sent += 1
                try:
                    delivery = producer.send(
                        topic,
                        value.encode(),
                        key=None if key is None else key.encode(),
                        timestamp=None if message_create_time < 0 else timestamp,
                    )
                except KcliError as error:
                    outcomes.failed(key, value, error)
                else:
                    watcher.watch(delivery, partial(outcomes.settled, key, value, delivery))
        emit("shutdown_complete")
        rate = per_second(outcomes.acked, time.monotonic() - started)
        counts = {"sent": sent, "acked": outcomes.acked}
        emit("tool_data", **counts, target_throughput=throughput, avg_throughput=rate)
        if outcomes.acked < sent:
            raise KcliError(f"{sent - outcomes.acked} of {sent} records were not delivered.")
