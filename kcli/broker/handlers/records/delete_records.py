from kcli.broker.refusals import refusal_for
from kcli.broker.replication.partition import Partition
from kcli.broker.requests.api import RequestContext, api
from kcli.broker.requests.rights import DELETE, TOPIC, Right
from kcli.common.clock import with_deadline
from kcli.common.pending import Pending
from kcli.metadata.topics import INTERNAL_TOPICS
from kcli.protocol.errors import ErrorCode, KafkaError
from kcli.protocol.messages.delete_records import (
    DeleteRecordsPartition,
    DeleteRecordsPartitionResult,
    DeleteRecordsRequest,
    DeleteRecordsResponse,
    DeleteRecordsTopicResult,
)
from kcli_storage.errors import StorageError

HIGH_WATERMARK = -1


def refuse(
    ctx: RequestContext, request: DeleteRecordsRequest, error: KafkaError
) -> DeleteRecordsResponse:
    topics = [
        DeleteRecordsTopicResult(
            name=topic.name,
            partitions=[
                DeleteRecordsPartitionResult(
                    partition_index=each.partition_index, low_watermark=-1, error_code=error.code
                )
                for each in topic.partitions
            ],
        )
        for topic in request.topics
    ]
    return DeleteRecordsResponse(topics=topics)


@api(
    DeleteRecordsRequest,
    versions=(0, 2),
    rights=[Right(DELETE, TOPIC, "topics.name")],
    error_response=refuse,
)
def handle(ctx: RequestContext, request: DeleteRecordsRequest) -> Pending[DeleteRecordsResponse]:
    """Move partitions' starts, and answer once their live replicas have all done so."""
    response = DeleteRecordsResponse()
    waits = []
    for topic in request.topics:
        results = []
        for wanted in topic.partitions:
            result = DeleteRecordsPartitionResult(
                partition_index=wanted.partition_index, low_watermark=-1
            )
            try:
                waits.append(_delete(ctx, topic.name, wanted, result, request.timeout_ms))
            except (KafkaError, StorageError) as error:
                result.error_code = refusal_for(error).code
            results.append(result)
        response.topics.append(DeleteRecordsTopicResult(name=topic.name, partitions=results))
    return Pending.gather(waits).map(lambda _: response)


def _delete(
    ctx: RequestContext,
    topic: str,
    wanted: DeleteRecordsPartition,
    result: DeleteRecordsPartitionResult,
    timeout_ms: int,
) -> Pending[None]:
    partition = _deletable(ctx, topic, wanted.partition_index)
    offset = partition.high_watermark if wanted.offset == HIGH_WATERMARK else wanted.offset

    def answer(code: ErrorCode) -> None:
        result.error_code = code
        if partition.leadership:
            result.low_watermark = partition.low_watermark

    deleted = partition.delete_before(offset)
    late = ErrorCode.REQUEST_TIMED_OUT
    return with_deadline(ctx.broker.clock, deleted, max(0, timeout_ms), late).map(answer)


def _deletable(ctx: RequestContext, topic: str, index: int) -> Partition:
    if topic in INTERNAL_TOPICS and ctx.broker.image.topics.partition(topic, index):
        raise KafkaError(ErrorCode.INVALID_TOPIC_EXCEPTION)
    partition = ctx.broker.replicas.led(topic, index)
    if partition.config.compacted and "delete" not in partition.config.cleanup_policy:
        raise KafkaError(ErrorCode.POLICY_VIOLATION)
    return partition
