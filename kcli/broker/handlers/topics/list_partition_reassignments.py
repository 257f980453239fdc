from kcli.broker.requests.api import RequestContext, api, top_level_error
from kcli.broker.requests.rights import CLUSTER, DESCRIBE, Right
from kcli.protocol.messages.list_partition_reassignments import (
    ListPartitionReassignmentsRequest,
    ListPartitionReassignmentsResponse,
    OngoingPartitionReassignment,
    OngoingTopicReassignment,
)


@api(
    ListPartitionReassignmentsRequest,
    versions=(0, 0),
    rights=[Right(DESCRIBE, CLUSTER)],
    error_response=top_level_error,
)
def handle(
    ctx: RequestContext, request: ListPartitionReassignmentsRequest
) -> ListPartitionReassignmentsResponse:
    """List moves from this broker's own metadata, so that it works with no controller."""
    wanted = {(t.name, index) for t in request.topics or () for index in t.partition_indexes}
    response = ListPartitionReassignmentsResponse()
    for topic in ctx.broker.image.topics.values():
        moving = [
            OngoingPartitionReassignment(
                partition_index=state.index,
                replicas=state.replicas,
                adding_replicas=state.adding,
                removing_replicas=state.removing,
            )
            for state in topic.partitions
            if state.original and (request.topics is None or (topic.name, state.index) in wanted)
        ]
        if moving:
            response.topics.append(OngoingTopicReassignment(name=topic.name, partitions=moving))
    return response
