from kcli.broker.requests.api import Context, api
from kcli.protocol.errors import KafkaError
from kcli.protocol.messages.unregister_broker import (
    UnregisterBrokerRequest,
    UnregisterBrokerResponse,
)


@api(UnregisterBrokerRequest, 0, 0)
async def handle(ctx: Context, request: UnregisterBrokerRequest) -> UnregisterBrokerResponse:
    """Have the controller forget a stopped broker."""
    try:
        return await ctx.broker.controllers.forward(request)
    except KafkaError as error:
        return UnregisterBrokerResponse(error_code=error.code, error_message=error.message)
