from kcli.broker.handlers.transactions.fencing import for_version
from kcli.broker.requests.api import RequestContext, api, top_level_error
from kcli.broker.requests.rights import GROUP, READ, TRANSACTIONAL_ID, WRITE, Right
from kcli.common.topic_partition import TopicPartition
from kcli.protocol.errors import ErrorCode
from kcli.protocol.group_records import OFFSETS_TOPIC
from kcli.protocol.messages.add_offsets_to_txn import (
    AddOffsetsToTxnRequest,
    AddOffsetsToTxnResponse,
)


@api(
    AddOffsetsToTxnRequest,
    versions=(0, 4),
    rights=[Right(WRITE, TRANSACTIONAL_ID, "transactional_id"), Right(READ, GROUP, "group_id")],
    error_response=top_level_error,
)
async def handle(ctx: RequestContext, request: AddOffsetsToTxnRequest) -> AddOffsetsToTxnResponse:
    """Enlist the partition that holds a group's offsets."""
    broker = ctx.broker
    if OFFSETS_TOPIC not in broker.image.topics:
        await broker.auto_creator.create([OFFSETS_TOPIC])
    if (index := broker.groups.runtime.partition_for(request.group_id)) is None:
        return AddOffsetsToTxnResponse(error_code=ErrorCode.COORDINATOR_NOT_AVAILABLE)
    partition = TopicPartition(OFFSETS_TOPIC, index)
    producer = request.producer_id, request.producer_epoch
    errors = await broker.transactions.coordinator.add(
        request.transactional_id, producer, [partition]
    )
    error = for_version(errors[partition], ctx.version, fenced_since=2)
    return AddOffsetsToTxnResponse(error_code=error)
