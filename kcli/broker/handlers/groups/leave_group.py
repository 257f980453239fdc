"""LeaveGroup. From v3 a request removes several members, and each has its own error."""

from kcli.broker.requests.api import RequestContext, api, top_level_error
from kcli.broker.requests.rights import GROUP, READ, Right
from kcli.common.pending import Pending
from kcli.protocol.errors import ErrorCode
from kcli.protocol.messages.leave_group import (
    LeaveGroupRequest,
    LeaveGroupResponse,
    MemberIdentity,
    MemberResponse,
)


@api(
    LeaveGroupRequest,
    versions=(0, 5),
    rights=[Right(READ, GROUP, "group_id")],
    error_response=top_level_error,
)
def handle(
    ctx: RequestContext, request: LeaveGroupRequest
) -> LeaveGroupResponse | Pending[LeaveGroupResponse]:
    if not request.group_id:
        return LeaveGroupResponse(error_code=ErrorCode.INVALID_GROUP_ID)
    shard = ctx.broker.groups.shard_for(request.group_id)
    if isinstance(shard, ErrorCode):
        return LeaveGroupResponse(error_code=shard)
    leavers = request.members if ctx.version >= 3 else [MemberIdentity(member_id=request.member_id)]

    def respond(outcome: tuple[ErrorCode, list[ErrorCode]]) -> LeaveGroupResponse:
        error, errors = outcome
        if error or ctx.version < 3:
            return LeaveGroupResponse(error_code=error or errors[0])
        members = [
            MemberResponse(
                member_id=each.member_id, group_instance_id=each.group_instance_id, error_code=code
            )
            for each, code in zip(leavers, errors, strict=True)
        ]
        return LeaveGroupResponse(members=members)

    return shard.manager_of(request.group_id).classic_leave(request.group_id, leavers).map(respond)
