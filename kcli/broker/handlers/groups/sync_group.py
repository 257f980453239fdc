"""SyncGroup. v3 adds static members; v5 names the protocol, to have it checked."""

from kcli.broker.requests.api import RequestContext, api, top_level_error
from kcli.broker.requests.rights import GROUP, READ, Right
from kcli.common.pending import Pending
from kcli.protocol.errors import ErrorCode
from kcli.protocol.messages.sync_group import SyncGroupRequest, SyncGroupResponse


@api(
    SyncGroupRequest,
    versions=(0, 5),
    rights=[Right(READ, GROUP, "group_id")],
    error_response=top_level_error,
)
def handle(
    ctx: RequestContext, request: SyncGroupRequest
) -> SyncGroupResponse | Pending[SyncGroupResponse]:
    if ctx.version >= 5 and None in (request.protocol_type, request.protocol_name):
        return SyncGroupResponse(error_code=ErrorCode.INCONSISTENT_GROUP_PROTOCOL)
    if not request.group_id:
        return SyncGroupResponse(error_code=ErrorCode.INVALID_GROUP_ID)
    shard = ctx.broker.groups.shard_for(request.group_id)
    if shard is ErrorCode.COORDINATOR_LOAD_IN_PROGRESS:
        # The generation that the member joined was never stored, so it must join again.
        return SyncGroupResponse(error_code=ErrorCode.REBALANCE_IN_PROGRESS)
    if isinstance(shard, ErrorCode):
        return SyncGroupResponse(error_code=shard)
    return shard.manager_of(request.group_id).classic_sync(request)
