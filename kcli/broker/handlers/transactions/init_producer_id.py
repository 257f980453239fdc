from kcli.broker.handlers.transactions.fencing import for_version
from kcli.broker.requests.api import RequestContext, api
from kcli.broker.requests.rights import (
    CLUSTER,
    IDEMPOTENT_WRITE,
    TOPIC,
    TRANSACTIONAL_ID,
    WRITE,
    Right,
)
from kcli.protocol.errors import ErrorCode, KafkaError
from kcli.protocol.messages.init_producer_id import InitProducerIdRequest, InitProducerIdResponse


def refuse(
    ctx: RequestContext, request: InitProducerIdRequest, error: KafkaError
) -> InitProducerIdResponse:
    return InitProducerIdResponse(error_code=error.code, producer_epoch=-1)


@api(
    InitProducerIdRequest,
    versions=(0, 5),
    rights=[
        Right(WRITE, TRANSACTIONAL_ID, "transactional_id"),
        Right(
            IDEMPOTENT_WRITE,
            CLUSTER,
            when=lambda _, asked, __: asked.transactional_id is None,
            unless=Right(WRITE, TOPIC),
        ),
    ],
    error_response=refuse,
)
async def handle(ctx: RequestContext, request: InitProducerIdRequest) -> InitProducerIdResponse:
    """Give a producer its id and epoch. From v3 it may say which it had; v6 is for 2PC."""
    claimed = request.producer_id, request.producer_epoch
    if (request.producer_id == -1) != (request.producer_epoch == -1):
        return InitProducerIdResponse(error_code=ErrorCode.INVALID_REQUEST, producer_epoch=-1)
    if request.transactional_id is None:
        return InitProducerIdResponse(producer_id=ctx.broker.new_producer_id(), producer_epoch=0)
    error, producer = await ctx.broker.transactions.coordinator.init(
        request.transactional_id, claimed, request.transaction_timeout_ms
    )
    return InitProducerIdResponse(
        error_code=for_version(error, ctx.version, fenced_since=4),
        producer_id=producer.id,
        producer_epoch=producer.epoch,
    )
