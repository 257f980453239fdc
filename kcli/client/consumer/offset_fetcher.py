"""Look offsets up in logs, by time (KIP-79) or leader epoch (KIP-320). Each call is one attempt."""

import time
from collections.abc import Mapping

from kcli.client.consumer.cursor import FetchCursor
from kcli.client.consumer.settings import ConsumerSettings
from kcli.client.errors import is_retriable
from kcli.client.network.brokers import Brokers
from kcli.client.network.list_offsets import CONSUMER, EARLIEST, LATEST, list_offsets
from kcli.client.network.routing import route
from kcli.common.errors import KcliError
from kcli.common.topic_partition import TopicPartition, by_topic
from kcli.protocol.errors import ErrorCode, KafkaError


def reset_cursor(partition: TopicPartition, settings: ConsumerSettings) -> FetchCursor:
    """The cursor that `auto.offset.reset` gives a partition with no usable offset."""
    if settings.look_back_ms is not None:
        since_ms = time.time_ns() // 1_000_000 - settings.look_back_ms
        return FetchCursor(partition, lookup=max(since_ms, 0))
    if settings.reset_policy == "none":
        raise KafkaError(
            ErrorCode.OFFSET_OUT_OF_RANGE,
            f"Partition {partition} has no committed offset, and auto.offset.reset is none",
        )
    return FetchCursor(
        partition, lookup=EARLIEST if settings.reset_policy == "earliest" else LATEST
    )


def look_up(
    brokers: Brokers, times: Mapping[TopicPartition, int], settings: ConsumerSettings
) -> dict[TopicPartition, int | KcliError]:
    """Give each partition its offset, which is -1 if no record is that late, or its failure."""
    routes = route(brokers, times, create=settings.create_topics)
    found: dict[TopicPartition, int | KcliError] = dict(routes.failures)
    for node_id, partitions in routes.by_leader.items():
        try:
            answers = list_offsets(
                brokers,
                node_id,
                {partition: times[partition] for partition in partitions},
                timeout_ms=settings.request_timeout_ms,
                read_committed=settings.read_committed,
            )
        except KcliError as error:
            found |= dict.fromkeys(partitions, error)
            continue
        for partition, code, offset in answers:
            message = f"Cannot look up an offset of {partition}"
            found[partition] = KafkaError(code, message) if code else offset
    for partition, result in found.items():
        if isinstance(result, KcliError):
            brokers.forget_topic(partition.topic)
    return found


def look_up_all(
    brokers: Brokers, times: Mapping[TopicPartition, int], settings: ConsumerSettings
) -> dict[TopicPartition, int]:
    """Like `look_up`, but raise a failure: one that is not worth retrying, if there is one."""
    found = look_up(brokers, times, settings)
    if failures := [result for result in found.values() if isinstance(result, KcliError)]:
        raise min(failures, key=is_retriable)
    return {p: result for p, result in found.items() if isinstance(result, int)}


def epoch_ends(
    brokers: Brokers, node_id: int, leader_epochs: Mapping[FetchCursor, int]
) -> dict[FetchCursor, tuple[int, int]]:
    """Ask a new leader for its latest epoch up to each cursor's last, and where that one ends."""
    # Only a change of leader needs these.
    from kcli.protocol.messages import offset_for_leader_epoch as messages

    cursors = {cursor.partition: cursor for cursor in leader_epochs}
    request = messages.OffsetForLeaderEpochRequest(replica_id=CONSUMER)
    for topic, indexes in by_topic(cursors).items():
        wanted = [
            messages.OffsetForLeaderPartition(
                partition=cursor.partition.partition,
                current_leader_epoch=leader_epochs[cursor],
                leader_epoch=cursor.last_epoch,
            )
            for cursor in (cursors[TopicPartition(topic, index)] for index in indexes)
        ]
        request.topics.append(messages.OffsetForLeaderTopic(topic=topic, partitions=wanted))
    ends = {}
    for entry in brokers.call(node_id, request).topics:
        for answer in entry.partitions:
            partition = TopicPartition(entry.topic, answer.partition)
            if answer.error_code:
                raise KafkaError(answer.error_code, f"Cannot fetch from {partition}")
            ends[cursors[partition]] = answer.leader_epoch, answer.end_offset
    return ends
