from kcli.broker.requests.api import RequestContext, api
from kcli.broker.requests.rights import CLUSTER, CLUSTER_ACTION, DESCRIBE, TOPIC, Right
from kcli.protocol.errors import KafkaError
from kcli.protocol.messages.offset_for_leader_epoch import (
    OffsetForLeaderEpochEndOffset,
    OffsetForLeaderEpochRequest,
    OffsetForLeaderEpochResponse,
    OffsetForLeaderPartition,
    OffsetForLeaderTopicResult,
)


def refuse(
    ctx: RequestContext, request: OffsetForLeaderEpochRequest, error: KafkaError
) -> OffsetForLeaderEpochResponse:
    topics = [
        OffsetForLeaderTopicResult(
            topic=topic.topic,
            partitions=[
                OffsetForLeaderEpochEndOffset(partition=each.partition, error_code=error.code)
                for each in topic.partitions
            ],
        )
        for topic in request.topics
    ]
    return OffsetForLeaderEpochResponse(topics=topics)


@api(
    OffsetForLeaderEpochRequest,
    versions=(2, 4),
    rights=[Right(DESCRIBE, TOPIC, "topics.topic", unless=Right(CLUSTER_ACTION, CLUSTER))],
    error_response=refuse,
)
def handle(
    ctx: RequestContext, request: OffsetForLeaderEpochRequest
) -> OffsetForLeaderEpochResponse:
    """Say where an epoch ends, so that a consumer can tell if its position was truncated."""
    return OffsetForLeaderEpochResponse(
        topics=[
            OffsetForLeaderTopicResult(
                topic=topic.topic,
                partitions=[_find(ctx, topic.topic, wanted) for wanted in topic.partitions],
            )
            for topic in request.topics
        ]
    )


def _find(
    ctx: RequestContext, topic: str, wanted: OffsetForLeaderPartition
) -> OffsetForLeaderEpochEndOffset:
    result = OffsetForLeaderEpochEndOffset(partition=wanted.partition)
    try:
        partition = ctx.broker.replicas.led(topic, wanted.partition, wanted.current_leader_epoch)
    except KafkaError as error:
        result.error_code = error.code
        return result
    if 0 <= wanted.leader_epoch <= partition.state.leader_epoch:
        result.leader_epoch, result.end_offset = partition.end_of_epoch(wanted.leader_epoch)
    return result
