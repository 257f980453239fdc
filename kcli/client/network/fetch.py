"""Fetch requests: the consumer's, and those that take one look at a log."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from kcli.client.network.brokers import Brokers
from kcli.client.network.connection import Versions
from kcli.client.throttling import over_quota
from kcli.common.topic_partition import TopicPartition
from kcli.protocol.errors import KafkaError
from kcli.protocol.ids import NO_ID
from kcli.protocol.messages.fetch import FetchPartition, FetchRequest, FetchTopic, PartitionData

# From version 13 on, a topic is named by its id (KIP-516).
_BY_NAME, _BY_NAME_OR_ID = (4, 12), (4, 17)
_UNLIMITED = 2**31 - 1


class FetchPosition(NamedTuple):
    """With `leader_epoch`, only the leader of that epoch answers (KIP-320)."""

    partition: TopicPartition
    offset: int
    topic_id: bytes = NO_ID
    leader_epoch: int = -1


def fetch_request(
    positions: Iterable[FetchPosition],
    *,
    partition_max_bytes: int,
    max_bytes: int,
    read_committed: bool,
    max_wait_ms: int = 0,
    min_bytes: int = 0,
) -> tuple[FetchRequest, Versions]:
    """Return the request, and the versions that can carry it.

    A broker fills its response in the order of `positions`. The first batch that it finds comes
    whole, whatever the limits (KIP-74).
    """
    topics: dict[str, FetchTopic] = {}
    for (name, index), offset, topic_id, leader_epoch in positions:
        if name not in topics:
            topics[name] = FetchTopic(topic=name, topic_id=topic_id)
        wanted = FetchPartition(
            partition=index,
            current_leader_epoch=leader_epoch,
            fetch_offset=offset,
            partition_max_bytes=partition_max_bytes,
        )
        topics[name].partitions.append(wanted)
    request = FetchRequest(
        max_wait_ms=max_wait_ms,
        min_bytes=min_bytes,
        max_bytes=max_bytes,
        isolation_level=int(read_committed),
        topics=list(topics.values()),
    )
    lacks_an_id = any(topic.topic_id == NO_ID for topic in request.topics)
    return request, _BY_NAME if lacks_an_id else _BY_NAME_OR_ID


def fetch_now(
    brokers: Brokers,
    leader: int,
    offsets: Mapping[TopicPartition, int],
    *,
    partition_max_bytes: int,
    max_bytes: int = _UNLIMITED,
    read_committed: bool = False,
) -> dict[TopicPartition, PartitionData]:
    """Make one attempt, which waits for no records. A partition's error is in its answer."""
    request, versions = fetch_request(
        (FetchPosition(partition, offset) for partition, offset in offsets.items()),
        partition_max_bytes=partition_max_bytes,
        max_bytes=max_bytes,
        read_committed=read_committed,
    )
    response = brokers.call(leader, request, versions)
    if response.throttle_time_ms and not response.responses:
        # A fetch that is over its quota gets no partitions, which is not to say no records.
        connection = brokers.connection(leader)
        raise over_quota(f"The broker at {connection.address}", connection.throttled_until)
    if response.error_code:
        raise KafkaError(response.error_code, f"Broker {leader} refused a fetch")
    return {
        TopicPartition(topic.topic, answer.partition_index): answer
        for topic in response.responses
        for answer in topic.partitions
    }
