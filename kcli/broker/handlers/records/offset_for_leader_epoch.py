from kcli.broker.requests.api import Context, api
from kcli.protocol.errors import KafkaError
from kcli.protocol.messages.offset_for_leader_epoch import (
    OffsetForLeaderEpochEndOffset,
    OffsetForLeaderEpochRequest,
    OffsetForLeaderEpochResponse,
    OffsetForLeaderPartition,
    OffsetForLeaderTopicResult,
)


@api(OffsetForLeaderEpochRequest, 2, 4)
def handle(ctx: Context, request: OffsetForLeaderEpochRequest) -> OffsetForLeaderEpochResponse:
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
    ctx: Context, topic: str, wanted: OffsetForLeaderPartition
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
