"""Heartbeat. v3 adds static members."""

from kcli.broker.requests.api import RequestContext, api, top_level_error
from kcli.broker.requests.rights import GROUP, READ, Right
from kcli.protocol.errors import ErrorCode
from kcli.protocol.messages.heartbeat import HeartbeatRequest, HeartbeatResponse


@api(
    HeartbeatRequest,
    versions=(0, 4),
    rights=[Right(READ, GROUP, "group_id")],
    error_response=top_level_error,
)
def handle(ctx: RequestContext, request: HeartbeatRequest) -> HeartbeatResponse:
    if not request.group_id:
        return HeartbeatResponse(error_code=ErrorCode.INVALID_GROUP_ID)
    shard = ctx.broker.groups.shard_for(request.group_id)
    if shard is ErrorCode.COORDINATOR_LOAD_IN_PROGRESS:
        # Sessions start afresh after loading, so there is no cause to disturb the member.
        return HeartbeatResponse()
    if isinstance(shard, ErrorCode):
        return HeartbeatResponse(error_code=shard)
    error = shard.manager_of(request.group_id).classic_heartbeat(request)
    return HeartbeatResponse(error_code=error)
