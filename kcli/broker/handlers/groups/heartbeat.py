"""Heartbeat. v3 adds static members."""

from kcli.broker.requests.api import Context, api
from kcli.protocol.errors import ErrorCode
from kcli.protocol.messages.heartbeat import HeartbeatRequest, HeartbeatResponse


@api(HeartbeatRequest, 0, 4)
def handle(ctx: Context, request: HeartbeatRequest) -> HeartbeatResponse:
    if not request.group_id:
        return HeartbeatResponse(error_code=ErrorCode.INVALID_GROUP_ID)
    owner = ctx.broker.groups.owner_of(request.group_id)
    if owner is ErrorCode.COORDINATOR_LOAD_IN_PROGRESS:
        # Sessions start afresh after loading, so there is no cause to disturb the member.
        return HeartbeatResponse()
    error = owner if isinstance(owner, ErrorCode) else owner.heartbeat(request)
    return HeartbeatResponse(error_code=error)
