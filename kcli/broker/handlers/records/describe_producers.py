from kcli.broker.requests.api import RequestContext, api
from kcli.broker.requests.rights import READ, TOPIC, Right
from kcli.protocol.errors import KafkaError
from kcli.protocol.messages.describe_producers import (
    DescribeProducersProducerState,
    DescribeProducersRequest,
    DescribeProducersResponse,
    PartitionResponse,
    TopicResponse,
)


def refuse(
    ctx: RequestContext, request: DescribeProducersRequest, error: KafkaError
) -> DescribeProducersResponse:
    topics = [
        TopicResponse(
            name=topic.name,
            partitions=[
                PartitionResponse(
                    partition_index=index, error_code=error.code, error_message=error.message
                )
                for index in topic.partition_indexes
            ],
        )
        for topic in request.topics
    ]
    return DescribeProducersResponse(topics=topics)


@api(
    DescribeProducersRequest,
    versions=(0, 0),
    rights=[Right(READ, TOPIC, "topics.name")],
    error_response=refuse,
)
def handle(ctx: RequestContext, request: DescribeProducersRequest) -> DescribeProducersResponse:
    """List the idempotent producers that partitions remember, and their open transactions."""
    return DescribeProducersResponse(
        topics=[
            TopicResponse(
                name=topic.name,
                partitions=[_describe(ctx, topic.name, index) for index in topic.partition_indexes],
            )
            for topic in request.topics
        ]
    )


def _describe(ctx: RequestContext, topic: str, index: int) -> PartitionResponse:
    try:
        partition = ctx.broker.replicas.local(topic, index)
    except KafkaError as error:
        return PartitionResponse(partition_index=index, error_code=error.code)
    producers = [
        DescribeProducersProducerState(
            producer_id=producer.producer_id,
            producer_epoch=producer.producer_epoch,
            last_sequence=producer.last_sequence,
            last_timestamp=producer.last_timestamp,
            coordinator_epoch=producer.coordinator_epoch,
            current_txn_start_offset=producer.transaction_start,
        )
        for producer in partition.log.producers()
    ]
    return PartitionResponse(partition_index=index, active_producers=producers)
