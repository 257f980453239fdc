"""ListOffsets requests: a log's ends, and the first offset at or after a time (KIP-79)."""

from collections.abc import Mapping

from kcli.client.network.brokers import Brokers
from kcli.client.network.connection import ANY_VERSION
from kcli.common.topic_partition import TopicPartition, by_topic
from kcli.protocol.messages.list_offsets import (
    ListOffsetsPartition,
    ListOffsetsRequest,
    ListOffsetsTopic,
)

# Times that name a place in the log.
LATEST = -1
EARLIEST = -2
MAX_TIMESTAMP = -3
EARLIEST_LOCAL = -4
LATEST_TIERED = -5
EARLIEST_PENDING_UPLOAD = -6

# An older broker would read these as ordinary times.
_FIRST_VERSION = {
    MAX_TIMESTAMP: 7,
    EARLIEST_LOCAL: 8,
    LATEST_TIERED: 9,
    EARLIEST_PENDING_UPLOAD: 11,
}

# Who asks. A debugger is told a leader's own end, which counts what its followers do not have yet.
CONSUMER, DEBUGGER = -1, -2


def list_offsets(
    brokers: Brokers,
    leader: int,
    times: Mapping[TopicPartition, int],
    *,
    timeout_ms: int,
    read_committed: bool = False,
    replica_id: int = CONSUMER,
) -> list[tuple[TopicPartition, int, int]]:
    """Make one attempt. Return each partition's error code and offset, -1 if no record fits."""
    request = ListOffsetsRequest(
        replica_id=replica_id, isolation_level=int(read_committed), timeout_ms=timeout_ms
    )
    for name, indexes in by_topic(times).items():
        wanted = [
            ListOffsetsPartition(
                partition_index=index, timestamp=times[TopicPartition(name, index)]
            )
            for index in indexes
        ]
        request.topics.append(ListOffsetsTopic(name=name, partitions=wanted))
    since = max(_FIRST_VERSION.get(time, 1) for time in set(times.values()))
    return [
        (TopicPartition(topic.name, answer.partition_index), answer.error_code, answer.offset)
        for topic in brokers.call(leader, request, (since, ANY_VERSION[1])).topics
        for answer in topic.partitions
    ]
