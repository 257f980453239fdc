from kcli.broker.requests.api import RequestContext, api
from kcli.broker.requests.rights import GROUP, READ, TOPIC, TRANSACTIONAL_ID, WRITE, Right
from kcli.protocol.errors import ErrorCode, KafkaError
from kcli.protocol.group_records import OFFSETS_TOPIC, offsets_partition
from kcli.protocol.messages.txn_offset_commit import (
    TxnOffsetCommitRequest,
    TxnOffsetCommitResponse,
    TxnOffsetCommitResponsePartition,
    TxnOffsetCommitResponseTopic,
)


def refuse(
    ctx: RequestContext, request: TxnOffsetCommitRequest, error: KafkaError
) -> TxnOffsetCommitResponse:
    topics = [
        TxnOffsetCommitResponseTopic(
            name=topic.name,
            topic_id=topic.topic_id,
            partitions=[
                TxnOffsetCommitResponsePartition(
                    partition_index=each.partition_index, error_code=error.code
                )
                for each in topic.partitions
            ],
        )
        for topic in request.topics
    ]
    return TxnOffsetCommitResponse(topics=topics)


@api(
    TxnOffsetCommitRequest,
    versions=(0, 6),
    rights=[
        Right(WRITE, TRANSACTIONAL_ID, "transactional_id"),
        Right(READ, GROUP, "group_id"),
        Right(READ, TOPIC, "topics.name", "topics.topic_id"),
    ],
    error_response=refuse,
)
async def handle(ctx: RequestContext, request: TxnOffsetCommitRequest) -> TxnOffsetCommitResponse:
    """Save offsets that count once their transaction commits.

    v4 knows TRANSACTION_ABORTABLE, v5 needs no AddOffsetsToTxn, and v6 names topics by id.
    """
    error = await _admit(ctx, request)
    if not error:
        return await ctx.broker.groups.commit_in_transaction(request, ctx.version)
    if error is ErrorCode.TRANSACTION_ABORTABLE and ctx.version < 4:
        error = ErrorCode.INVALID_TXN_STATE
    raise KafkaError(error)


async def _admit(ctx: RequestContext, request: TxnOffsetCommitRequest) -> ErrorCode:
    from kcli.broker.transactions.verifier import Writer

    broker = ctx.broker
    if (topic := broker.image.topics.get(OFFSETS_TOPIC)) is None:
        return ErrorCode.NOT_COORDINATOR
    try:
        index = offsets_partition(request.group_id, len(topic.partitions))
        home = broker.replicas.led(OFFSETS_TOPIC, index)
    except KafkaError:
        return ErrorCode.NOT_COORDINATOR
    enlists = ctx.version >= 5
    writer = Writer(request.transactional_id, request.producer_id, request.producer_epoch, enlists)
    return (await broker.transactions.gate.admit(writer, [home])).get(home.key, ErrorCode.NONE)
