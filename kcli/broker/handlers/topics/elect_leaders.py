from kcli.broker.requests.api import Context, api
from kcli.protocol.errors import KafkaError
from kcli.protocol.messages.elect_leaders import (
    ElectLeadersRequest,
    ElectLeadersResponse,
    PartitionResult,
    ReplicaElectionResult,
)


@api(ElectLeadersRequest, 0, 2)
async def handle(ctx: Context, request: ElectLeadersRequest) -> ElectLeadersResponse:
    """Have the controller hold elections. v0 has only preferred ones, and no overall error."""
    try:
        return await ctx.broker.controllers.forward(request)
    except KafkaError as error:
        results = [
            ReplicaElectionResult(
                topic=topic.topic,
                partition_result=[
                    PartitionResult(
                        partition_id=index, error_code=error.code, error_message=error.message
                    )
                    for index in topic.partitions
                ],
            )
            for topic in request.topic_partitions or ()
        ]
        return ElectLeadersResponse(error_code=error.code, replica_election_results=results)
