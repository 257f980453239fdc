from kcli.broker.requests.api import Context, api
from kcli.protocol.errors import ErrorCode, KafkaError
from kcli.protocol.messages.delete_topics import (
    DeletableTopicResult,
    DeleteTopicsRequest,
    DeleteTopicsResponse,
    DeleteTopicState,
)


@api(DeleteTopicsRequest, 1, 6)
async def handle(ctx: Context, request: DeleteTopicsRequest) -> DeleteTopicsResponse:
    """Have the controller delete topics. v3 adds TOPIC_DELETION_DISABLED, and v6 topic ids."""
    request.topics += [DeleteTopicState(name=name) for name in request.topic_names]
    try:
        response = await ctx.broker.controllers.forward(request)
    except KafkaError as error:
        return DeleteTopicsResponse(
            responses=[
                DeletableTopicResult(
                    name=t.name,
                    topic_id=t.topic_id,
                    error_code=error.code,
                    error_message=error.message,
                )
                for t in request.topics
            ]
        )
    for result in response.responses:
        if result.error_code == ErrorCode.TOPIC_DELETION_DISABLED and ctx.version < 3:
            result.error_code = ErrorCode.INVALID_REQUEST
    return response
