from kcli.broker.requests.api import Context, api
from kcli.protocol.errors import KafkaError
from kcli.protocol.messages.describe_quorum import DescribeQuorumRequest, DescribeQuorumResponse


@api(DescribeQuorumRequest, 0, 2)
async def handle(ctx: Context, request: DescribeQuorumRequest) -> DescribeQuorumResponse:
    """Have the active controller describe its quorum."""
    try:
        return await ctx.broker.controllers.forward(request)
    except KafkaError as error:
        return DescribeQuorumResponse(error_code=error.code, error_message=error.message)
