"""ListGroups: this broker's groups. v4 filters by state, and v5 by type."""

from kcli.broker.requests.api import RequestContext, api, top_level_error
from kcli.broker.requests.rights import CLUSTER, DESCRIBE, GROUP, Right
from kcli.protocol.errors import ErrorCode
from kcli.protocol.messages.list_groups import ListedGroup, ListGroupsRequest, ListGroupsResponse


@api(
    ListGroupsRequest,
    versions=(0, 5),
    rights=[Right(DESCRIBE, GROUP, shown=("groups.group_id",), unless=Right(DESCRIBE, CLUSTER))],
    error_response=top_level_error,
)
def handle(ctx: RequestContext, request: ListGroupsRequest) -> ListGroupsResponse:
    groups = ctx.broker.groups.all_groups()
    if isinstance(groups, ErrorCode):
        return ListGroupsResponse(error_code=groups)
    types = {name.lower() for name in request.types_filter}
    states = {state.strip().lower() for state in request.states_filter}
    listed = [
        ListedGroup(
            group_id=group.id,
            protocol_type=group.protocol_type or "",
            group_state=group.state_name,
            group_type=group.type,
        )
        for group in groups
        if (not states or group.state_name.lower() in states) and (not types or group.type in types)
    ]
    return ListGroupsResponse(groups=listed)
