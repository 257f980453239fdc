"""The name of a partition, for clients and brokers alike."""

from collections.abc import Iterable
from typing import NamedTuple, TypeVar

# A topic's name, or its id.
Topic = TypeVar("Topic", str, bytes)
TopicIdPartition = tuple[bytes, int]


class TopicPartition(NamedTuple):
    topic: str
    partition: int

    def __str__(self) -> str:
        return f"{self.topic}-{self.partition}"


def by_topic(partitions: Iterable[tuple[Topic, int]]) -> dict[Topic, list[int]]:
    """Group partitions as requests carry them."""
    topics: dict[Topic, list[int]] = {}
    for topic, partition in partitions:
        topics.setdefault(topic, []).append(partition)
    return topics
