from kcli.broker.requests.api import Context, api
from kcli.protocol.errors import KafkaError
from kcli.protocol.messages.create_partitions import (
    CreatePartitionsRequest,
    CreatePartitionsResponse,
    CreatePartitionsTopicResult,
)


@api(CreatePartitionsRequest, 0, 3)
async def handle(ctx: Context, request: CreatePartitionsRequest) -> CreatePartitionsResponse:
    """Have the controller grow topics."""
    try:
        return await ctx.broker.controllers.forward(request)
    except KafkaError as error:
        return CreatePartitionsResponse(
            results=[
                CreatePartitionsTopicResult(
                    name=t.name, error_code=error.code, error_message=error.message
                )
                for t in request.topics
            ]
        )
