"""The settings that slow a reassignment down (KIP-73)."""

from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from kcli.client.admin import AdminClient
from kcli.common.topic_partition import TopicPartition, by_topic

_REPLICATION_RATES = ("leader.replication.throttled.rate", "follower.replication.throttled.rate")
_DIR_MOVE_RATE = "replica.alter.log.dirs.io.max.bytes.per.second"
_SENDERS = "leader.replication.throttled.replicas"
_RECEIVERS = "follower.replication.throttled.replicas"


class ReplicaCopy(NamedTuple):
    """The brokers that have a partition, and those that are to get it."""

    sources: list[int]
    destinations: list[int]


def limit_replication(
    admin: AdminClient, copies: Mapping[TopicPartition, ReplicaCopy], rate: int
) -> None:
    for topic, indexes in by_topic(copies).items():
        of_topic = {index: copies[TopicPartition(topic, index)] for index in indexes}
        changes = {
            _SENDERS: _replicas((i, copy.sources) for i, copy in of_topic.items()),
            _RECEIVERS: _replicas((i, copy.destinations) for i, copy in of_topic.items()),
        }
        admin.configs.alter("topic", topic, changes, wait=False)
    involved = {broker for copy in copies.values() for broker in copy.sources + copy.destinations}
    for node in admin.cluster.describe().nodes:
        if node.id in involved:
            _alter_broker(admin, node.id, dict.fromkeys(_REPLICATION_RATES, str(rate)))


def limit_dir_moves(admin: AdminClient, brokers: Collection[int], rate: int) -> None:
    for broker in sorted(brokers):
        _alter_broker(admin, broker, {_DIR_MOVE_RATE: str(rate)})


def clear(admin: AdminClient, topics: Collection[str]) -> list[int]:
    """Lift the throttles of these topics and of every live broker. Return the brokers' ids."""
    brokers = [node.id for node in admin.cluster.describe().nodes]
    for broker in brokers:
        _alter_broker(admin, broker, dict.fromkeys((*_REPLICATION_RATES, _DIR_MOVE_RATE)))
    for topic in topics:
        admin.configs.alter("topic", topic, {_SENDERS: None, _RECEIVERS: None}, wait=False)
    return brokers


def _alter_broker(admin: AdminClient, broker: int, changes: Mapping[str, object]) -> None:
    admin.configs.alter("broker", str(broker), changes, wait=False)


def _replicas(brokers_by_partition: Iterable[tuple[int, list[int]]]) -> str:
    pairs = sorted((index, broker) for index, brokers in brokers_by_partition for broker in brokers)
    return ",".join(f"{index}:{broker}" for index, broker in pairs)
