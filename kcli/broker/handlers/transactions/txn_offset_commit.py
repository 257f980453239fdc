from kcli.broker.requests.api import Context, api
from kcli.protocol.errors import ErrorCode, KafkaError
from kcli.protocol.group_records import OFFSETS_TOPIC, offsets_partition
from kcli.protocol.messages.txn_offset_commit import (
    TxnOffsetCommitRequest,
    TxnOffsetCommitResponse,
    TxnOffsetCommitResponsePartition,
    TxnOffsetCommitResponseTopic,
)


@api(TxnOffsetCommitRequest, 0, 6)
async def handle(ctx: Context, request: TxnOffsetCommitRequest) -> TxnOffsetCommitResponse:
    """Save offsets that count once their transaction commits.

    v4 knows TRANSACTION_ABORTABLE, v5 needs no AddOffsetsToTxn, and v6 names topics by id.
    """
    error = await _admit(ctx, request)
    if not error:
        return await ctx.broker.groups.commit_in_transaction(request, ctx.version)
    if error is ErrorCode.TRANSACTION_ABORTABLE and ctx.version < 4:
        error = ErrorCode.INVALID_TXN_STATE
    response = TxnOffsetCommitResponse()
    for topic in request.topics:
        answers = [
            TxnOffsetCommitResponsePartition(partition_index=each.partition_index, error_code=error)
            for each in topic.partitions
        ]
        response.topics.append(
            TxnOffsetCommitResponseTopic(
                name=topic.name, topic_id=topic.topic_id, partitions=answers
            )
        )
    return response


async def _admit(ctx: Context, request: TxnOffsetCommitRequest) -> ErrorCode:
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
