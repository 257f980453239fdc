from kcli.broker.requests.api import Context, api
from kcli.protocol.errors import KafkaError
from kcli.protocol.messages.alter_partition_reassignments import (
    AlterPartitionReassignmentsRequest,
    AlterPartitionReassignmentsResponse,
)


@api(AlterPartitionReassignmentsRequest, 0, 1)
async def handle(
    ctx: Context, request: AlterPartitionReassignmentsRequest
) -> AlterPartitionReassignmentsResponse:
    """Have the controller start or cancel moves of replicas."""
    try:
        return await ctx.broker.controllers.forward(request)
    except KafkaError as error:
        return AlterPartitionReassignmentsResponse(
            error_code=error.code, error_message=error.message
        )
