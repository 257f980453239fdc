"""The table of tools, and the entry points. A tool's module is imported only when it runs."""

import gc
from collections.abc import Callable
from functools import partial
from importlib import import_module
from types import SimpleNamespace
from typing import TYPE_CHECKING, NamedTuple, NoReturn

if TYPE_CHECKING:
    import click


class Entry(NamedTuple):
    """A tool: `kcli NAME`, and `kafka-NAME` if Apache Kafka has it."""

    name: str
    module: str  # In this package; it has a `command`.
    help: str
    aliases: tuple[str, ...] = ()
    in_kafka: bool = True

    def load(self) -> "click.Command":
        command: click.Command = import_module(f"kcli.commands.{self.module}").command
        return command


TOOLS = (
    Entry("cluster", "cluster.cluster", "Start, stop and inspect a local cluster.", in_kafka=False),
    Entry("topics", "topics.topics", "Create, list, describe, grow and delete topics."),
    Entry("console-producer", "console.console_producer", "Send lines to a topic.", ("produce",)),
    Entry("console-consumer", "console.console_consumer", "Print a topic's records.", ("consume",)),
    Entry("copy", "transfer.copy", "Copy topics between clusters.", in_kafka=False),
    Entry("dump", "transfer.dump", "Write topics to a file, with their shape.", in_kafka=False),
    Entry("load", "transfer.load", "Load topics from a dump.", in_kafka=False),
    Entry("consumer-groups", "groups.consumer_groups", "Inspect groups, and reset their offsets."),
    Entry("get-offsets", "topics.get_offsets", "Look up the offsets of partitions."),
    Entry("configs", "configs.configs", "Show and change settings and quotas."),
    Entry("groups", "groups.groups", "List groups of every type."),
    Entry("delete-records", "topics.delete_records", "Delete the oldest records of partitions."),
    Entry("transactions", "topics.transactions", "Inspect transactions, and end those that hang."),
    Entry("log-dirs", "topics.log_dirs", "Show how much disk the replicas take."),
    Entry("dump-log", "topics.dump_log", "Print and check the files of a log."),
    Entry(
        "broker-api-versions",
        "cluster.broker_api_versions",
        "Show the API versions of each broker.",
    ),
    Entry("reassign-partitions", "topics.reassign_partitions", "Move replicas between brokers."),
    Entry("leader-election", "topics.leader_election", "Elect the leaders of partitions."),
    Entry("metadata-quorum", "cluster.metadata_quorum", "Describe the controllers' quorum."),
    Entry("producer-perf-test", "perf.producer_perf_test", "Measure how fast records are sent."),
    Entry("consumer-perf-test", "perf.consumer_perf_test", "Measure how fast records are read."),
    Entry("e2e-latency", "perf.e2e_latency", "Measure the time from sending to reading."),
    Entry("verifiable-producer", "perf.verifiable_producer", "Send numbers, and report each."),
    Entry(
        "verifiable-consumer", "perf.verifiable_consumer", "Read in a group, and report each step."
    ),
    Entry("pipeline", "pipeline.pipeline", "Stream topics into a sink, on Spark.", in_kafka=False),
    Entry("sql", "pipeline.sql", "Query topics as tables, with SQL.", in_kafka=False),
    Entry("ui", "ui", "Look into a cluster from a browser.", in_kafka=False),
    Entry("server", "cluster.server", "Run one node in the foreground.", in_kafka=False),
    Entry("storage", "cluster.storage", "Format and inspect a node's data directories."),
    Entry("completions", "completions", "Print a shell's completion script.", in_kafka=False),
    Entry("home", "cluster.home", "Write a folder shaped like a Kafka download.", in_kafka=False),
)
# What is installed as `kafka-NAME`. Kafka's `cluster` tool is only a part of `kcli cluster`.
KAFKA_TOOLS = (
    *(entry for entry in TOOLS if entry.in_kafka),
    Entry("cluster", "cluster.cluster_admin", "Show a cluster's id and endpoints."),
)


def build_kcli() -> "click.Group":
    from kcli.commands.root import Kcli

    return Kcli(
        "kcli",
        help="Kafka for a developer's machine: a broker, local clusters and the console tools.",
        examples=[
            "kcli cluster start",
            "kcli topics --create --topic orders --partitions 3",
            "seq 10 | kcli produce --topic orders",
            "kcli consume --topic orders --from-beginning",
        ],
    )


def _enter(load: Callable[[], "click.Command"], name: str) -> NoReturn:
    # Click is imported only here, with the collector off. `run` turns it on again.
    gc.disable()
    from kcli.commands.framework.exits import run

    run(load, name)


def main() -> NoReturn:
    _enter(build_kcli, "kcli")


# The entry point of `kafka-NAME` is `kafka.MODULE`, without its folder.
kafka = SimpleNamespace(
    **{
        entry.module.rpartition(".")[2]: partial(_enter, entry.load, f"kafka-{entry.name}")
        for entry in KAFKA_TOOLS
    }
)
