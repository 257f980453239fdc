"""Partitions that have stopped because their logs are damaged."""

from collections.abc import Iterable
from typing import NamedTuple

from kcli.protocol.messages.metadata import MetadataResponse


class DamagedPartition(NamedTuple):
    topic: str
    partition: int
    brokers: list[int]


def damaged_partitions(view: MetadataResponse) -> list[DamagedPartition]:
    """A replica that is offline on a broker that is live is a damaged one."""
    live = {broker.node_id for broker in view.brokers}
    return sorted(
        DamagedPartition(topic.name or "", each.partition_index, brokers)
        for topic in view.topics
        for each in topic.partitions
        if (brokers := [node for node in each.offline_replicas if node in live])
    )


def describe_damage(partitions: Iterable[tuple[str, int]]) -> str:
    return (
        f"These partitions are damaged, and stay offline: {name_some(partitions)}. "
        "The brokers' logs name the files. Restore those and restart, or go on with what can be "
        "read: kafka-leader-election --election-type unclean --topic TOPIC --partition N"
    )


def name_some(partitions: Iterable[tuple[str, int]]) -> str:
    ordered = sorted(partitions, key=lambda each: (each[0].startswith("__"), each))
    names = ", ".join(f"{topic}-{index}" for topic, index in ordered[:5])
    return names + (f" and {len(ordered) - 5} more" if len(ordered) > 5 else "")
