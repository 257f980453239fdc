from kcli.broker.requests.api import Context, api
from kcli.protocol.errors import KafkaError
from kcli.protocol.messages.alter_client_quotas import (
    AlterClientQuotasEntryData,
    AlterClientQuotasRequest,
    AlterClientQuotasResponse,
)


@api(AlterClientQuotasRequest, 0, 1)
async def handle(ctx: Context, request: AlterClientQuotasRequest) -> AlterClientQuotasResponse:
    """Have the controller set or remove the byte rates of client ids."""
    try:
        return await ctx.broker.controllers.forward(request)
    except KafkaError as error:
        return AlterClientQuotasResponse(
            entries=[
                AlterClientQuotasEntryData(
                    error_code=error.code, error_message=error.message, entity=entry.entity
                )
                for entry in request.entries
            ]
        )
