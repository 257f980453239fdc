from kcli.broker.handlers.transactions.fencing import for_version
from kcli.broker.requests.api import RequestContext, api, top_level_error
from kcli.broker.requests.rights import TRANSACTIONAL_ID, WRITE, Right
from kcli.protocol.messages.end_txn import EndTxnRequest, EndTxnResponse


@api(
    EndTxnRequest,
    versions=(0, 5),
    rights=[Right(WRITE, TRANSACTIONAL_ID, "transactional_id")],
    error_response=top_level_error,
)
async def handle(ctx: RequestContext, request: EndTxnRequest) -> EndTxnResponse:
    """Commit or abort. v5 gives the producer a new epoch for its next transaction."""
    error, successor = await ctx.broker.transactions.coordinator.end(
        request.transactional_id,
        (request.producer_id, request.producer_epoch),
        commit=request.committed,
        bump=ctx.version >= 5,
    )
    return EndTxnResponse(
        error_code=for_version(error, ctx.version, fenced_since=2),
        producer_id=successor.id,
        producer_epoch=successor.epoch,
    )
