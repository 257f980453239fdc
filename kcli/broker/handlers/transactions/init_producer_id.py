from kcli.broker.handlers.transactions.fencing import for_version
from kcli.broker.requests.api import Context, api
from kcli.protocol.errors import ErrorCode
from kcli.protocol.messages.init_producer_id import InitProducerIdRequest, InitProducerIdResponse


@api(InitProducerIdRequest, 0, 5)
async def handle(ctx: Context, request: InitProducerIdRequest) -> InitProducerIdResponse:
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
