from kcli.broker.requests.api import Context, api
from kcli.protocol.errors import KafkaError
from kcli.protocol.messages.alter_configs import (
    AlterConfigsRequest,
    AlterConfigsResourceResponse,
    AlterConfigsResponse,
)


@api(AlterConfigsRequest, 0, 2)
async def handle(ctx: Context, request: AlterConfigsRequest) -> AlterConfigsResponse:
    """Have the controller replace all the settings of topics and brokers."""
    try:
        return await ctx.broker.controllers.forward(request)
    except KafkaError as error:
        return AlterConfigsResponse(
            responses=[
                AlterConfigsResourceResponse(
                    error_code=error.code,
                    error_message=error.message,
                    resource_type=resource.resource_type,
                    resource_name=resource.resource_name,
                )
                for resource in request.resources
            ]
        )
