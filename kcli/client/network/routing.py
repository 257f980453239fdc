"""Sort partitions by the broker that leads them."""

import time
from collections.abc import Iterable
from typing import NamedTuple

from kcli.client.errors import is_retriable
from kcli.client.network.brokers import Brokers, leaderless
from kcli.common.errors import KcliError
from kcli.common.topic_partition import TopicPartition, by_topic
from kcli.protocol.errors import ErrorCode, KafkaError

_CREATION_S = 5.0


class Routes(NamedTuple):
    by_leader: dict[int, list[TopicPartition]]
    failures: dict[TopicPartition, KcliError]


def route(brokers: Brokers, partitions: Iterable[TopicPartition], *, create: bool) -> Routes:
    """Ask for each topic at most once. A partition with no leader does not hold up the others."""
    routes = Routes({}, {})
    for topic, indexes in by_topic(partitions).items():
        try:
            known = brokers.topic(topic, create=create)
        except KcliError as error:
            routes.failures.update((TopicPartition(topic, index), error) for index in indexes)
            continue
        leaders = known.leaders
        for index in indexes:
            partition = TopicPartition(topic, index)
            if index >= len(leaders):
                routes.failures[partition] = no_such_partition(partition, len(leaders))
            elif leaders[index] in brokers.nodes:
                routes.by_leader.setdefault(leaders[index], []).append(partition)
            else:
                routes.failures[partition] = leaderless(partition, known)
    return routes


def no_such_partition(partition: TopicPartition, count: int) -> KafkaError:
    message = f"Partition {partition} does not exist: its topic has partitions 0 to {count - 1}"
    return KafkaError(ErrorCode.UNKNOWN_TOPIC_OR_PARTITION, message)


def partition_count(brokers: Brokers, topic: str, *, create: bool, timeout_s: float) -> int:
    """Wait for a topic that is being created, but not for long for one that is simply missing."""
    started = time.monotonic()

    def may_pass(error: KcliError) -> bool:
        if isinstance(error, KafkaError) and error.code is ErrorCode.UNKNOWN_TOPIC_OR_PARTITION:
            error.hint = "Create it with `kafka-topics --create`."
            return time.monotonic() - started < _CREATION_S
        return is_retriable(error)

    brokers.forget_topic(topic)
    found = brokers.retry(lambda: brokers.topic(topic, create=create), timeout_s, may_pass)
    return len(found.leaders)
